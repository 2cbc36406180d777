"""Loading a scenario: the file, then --data and --model, then --set, then each arm's changes."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from ..environments.config import Origin, overridden
from ..environments.data import Source, as_source
from ..environments.errors import InputError
from ..simulation import Settings
from ..simulation.overrides import with_changes
from ..simulation.settings import with_twins
from .document import Document, parse, read_document
from .schema import Scenario
from .shipped import find

S = TypeVar("S", bound=Settings)
SAMPLING = ("history", "arrivals", "seed", "min_per_user", "min_per_item", "follow_friends", "unused_items")


def load(
    scenario: str | Path,
    overrides: Mapping[str, Any] | Sequence[str] = (),
    *,
    data: Source | None = None,
    model: str | None = None,
) -> Scenario:
    """A file or a shipped name. `overrides` maps dotted keys to values, or lists `KEY=VALUE` texts."""
    document = read_document(find(scenario))
    typed = dict(overrides) if isinstance(overrides, Mapping) else dict(map(_assignment, overrides))
    data = None if data is None else as_source(data)
    origin = Origin(document.path.parent, frozenset(_texts([typed, str(data), (model or "").partition("/")[2]])))
    checker = _Checker(document, typed, origin)
    layered = partial(_layered, origin=origin, mind_files=checker.mind_files)
    values = layered({"name": document.path.stem}, document.values)
    if data is not None:
        values["data"] = _other_source(values.get("data"), data)
    if model is not None:
        values = with_changes(values, {"mind": {"kind": "llm", "model": model}})
        values = layered(values, cheap if isinstance(cheap := values.get("with_model"), dict) else {})
    values = layered(values, typed)
    loaded = checker.validate(Scenario, values)
    if model is not None and loaded.mind.kind != "llm":
        raise InputError(f"--model asks for an LLM, but a later setting makes the mind '{loaded.mind.kind}': give one.")
    shared = {key: value for key, value in values.items() if key in Settings.model_fields}
    arms = loaded.arm_changes.items()
    loaded._arm_settings = with_twins(
        {name: checker.validate(Settings, layered(shared, own), name) for name, own in arms}
    )
    if len({arm.protocol.kind for arm in loaded.arm_settings.values()}) > 1:
        raise InputError(f"{document.path}: all arms must have the same protocol.kind.")
    return loaded


def _layered(
    values: dict[str, Any], changes: Mapping[str, Any], origin: Origin, mind_files: list[Document]
) -> dict[str, Any]:
    """`mind.file` names a file of a mind's settings. They override earlier layers, and the keys beside it win."""
    mind = overridden({}, changes).get("mind")
    if not (isinstance(mind, dict) and isinstance(file := mind.get("file"), str)):
        return with_changes(values, changes)
    mind_files.append(read_document(path := origin.locate(file)))
    stored = mind_files[-1].values
    if isinstance(prompts := stored.get("prompts"), dict):
        stored["prompts"] = {name: str(Origin(path.parent).locate(str(own))) for name, own in prompts.items()}
    # A model beside the file goes with the file's server and price, unless those belong to another.
    named = {key: mind[key] for key in mind if key == "kind" or (key == "model" and key not in stored)}
    values = with_changes(values, {"mind": stored | named})
    values = with_changes(values, changes)
    del values["mind"]["file"]
    return values


def _assignment(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not (key.strip() and equals):
        raise InputError(f"--set takes KEY=VALUE, such as protocol.rounds=5, and not '{text}'.")
    return key.strip(), parse(value, f"--set {key}")


def _other_source(old: Any, source: str) -> dict[str, Any]:
    """Sample sizes carry over to another source, but not the size of a demo world."""
    old = old if isinstance(old, dict) else {}
    if old.get("source", "demo") == source:
        return old
    kept = SAMPLING + (("users", "items") if old.get("source", "demo") != "demo" else ())
    return {key: old[key] for key in kept if key in old} | {"source": source}


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _texts(part)


class _Checker:
    """Validates settings, and says where a bad one was written."""

    def __init__(self, document: Document, typed: Mapping[str, Any], origin: Origin) -> None:
        self._document, self._typed, self._origin = document, typed, origin
        self.mind_files: list[Document] = []

    def validate(self, kind: type[S], values: dict[str, Any], arm: str | None = None) -> S:
        try:
            return kind.model_validate(values, context=self._origin)
        except ValidationError as error:
            first = error.errors()[0]
        parts = [*first["loc"], first.get("ctx", {}).get("key")]
        key = ".".join(str(part) for part in parts if part is not None and "[" not in str(part))
        key = key.removesuffix(".constrained-float")
        problem = first["msg"].removeprefix("Value error, ").replace("Input should", "should")
        if first["msg"].startswith("Input should"):
            problem = problem.partition(" or instance of")[0] + f", not {str(repr(first['input']))[:60]}"
            problem += "; put it in quotes" * (first["type"] == "string_type")
        problem = "has no value" if first["input"] is None else problem
        place = self._place_in_mind_file(key, values.get("mind")) or self._place(key, arm)
        raise InputError(f"{place}: {key + ': ' if key else ''}{problem}")

    def _place_in_mind_file(self, key: str, mind: Any) -> str | None:
        """None if no file gave the value, or a later layer replaced it."""
        block, _, own = key.partition(".")
        name = own.partition(".")[0]
        for file in reversed(self.mind_files if block == "mind" and isinstance(mind, dict) else []):
            if name in file.values and file.values[name] == mind.get(name):
                return f"{file.path}, line {file.line_of(own)}"
        return None

    def _place(self, key: str, arm: str | None) -> str:
        document = self._document
        if arm is not None:
            line = document.line_of(f"arms.{arm}.{key}" if f"arms.{arm}" in document.lines else f"sweep.{key}")
            return f"{document.path}{f', line {line}' if line else ''}, arm '{arm}'"
        if any(f"{key}.".startswith(f"{name}.") or name.startswith(f"{key}.") for name in self._typed):
            return "--set"
        line = document.lines.get(key) or document.lines.get(f"with_model.{key}") or document.line_of(key)
        return f"{document.path}, line {line}" if line else str(document.path)
