"""Reading a reply as models really write it, and no further: nothing is guessed."""

import json
import re
from typing import Any

from .calls import Reply, Request, Schema

_THINKING = re.compile(r"^.*</think(?:ing)?>|<think(?:ing)?>.*$", re.DOTALL | re.IGNORECASE)
_OBJECT_START = re.compile(r'\{\s*"')
_DECORATION = re.compile(r"""^[\s*"'(\[]*(?:option\s+)?|[\s*"')\].:]*$""", re.IGNORECASE)
_DECODER = json.JSONDecoder(strict=False)
MAX_OBJECTS = 100


class InvalidReply(ValueError):
    """The message goes back to the model, so it never repeats the model's own words."""


def read_reply(reply: Reply, request: Request) -> Any:
    if reply.truncated:
        raise InvalidReply("it was cut off at the token limit")
    # The last one: an object in a preamble is a draft, or an echo of the instructions.
    found = _objects(_THINKING.sub("", reply.text))
    if not found:
        raise InvalidReply("it held no complete JSON object" if reply.text.strip() else "it was empty")
    return request.read({str(name).strip().lower(): value for name, value in found[-1].items()})


def _objects(text: str) -> list[dict[str, Any]]:
    found: list[dict[str, Any]] = []
    position = 0
    for _ in range(MAX_OBJECTS):
        if not (start := _OBJECT_START.search(text, position)):
            return found
        try:
            value, position = _DECODER.raw_decode(text, start.start())
            found.append(value)
        except json.JSONDecodeError as error:
            found.clear()  # what came before a broken object was not the model's last word
            position = max(error.pos, start.end())
        except (RecursionError, ValueError):
            break
    return []


def conform(value: Any, schema: Schema, name: str = "the reply") -> Any:
    """The value in the schema's own terms: `"b."` becomes `"B"`, and `"4"` becomes `4`."""
    if "enum" in schema:
        bare = _DECORATION.sub("", value).casefold() if isinstance(value, str) and len(value) < 200 else value
        for allowed in schema["enum"]:
            if value == allowed or bare == str(allowed).casefold():
                return allowed
        raise InvalidReply(f"{name} must be one of {', '.join(map(str, schema['enum']))}")
    match schema["type"], value:
        case "object", dict():
            return {key: conform(value.get(key), part, f'"{key}"') for key, part in schema["properties"].items()}
        case "array", list() if len(value) >= schema.get("minItems", 0):
            return [conform(entry, schema["items"], f"each entry of {name}") for entry in value]
        case "string", str() if len(value.strip()) >= schema.get("minLength", 0):
            return value.strip().encode(errors="replace").decode()  # JSON allows half a surrogate pair
        case "boolean", bool():
            return value
        case "integer", _ if re.fullmatch(r"-?\d{1,9}(\.0)?", str(value).strip()):
            number = int(float(value))
            if schema.get("minimum", number) <= number <= schema.get("maximum", number):
                return number
    bounds = f" from {schema['minimum']} to {schema['maximum']}" if {"minimum", "maximum"} <= set(schema) else ""
    raise InvalidReply(f"{name} is missing or not a valid {schema['type']}{bounds}")
