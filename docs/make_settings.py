"""Writes settings.md from the scenario's schema: python docs/make_settings.py"""

import json
from pathlib import Path
from types import UnionType
from typing import Annotated, Literal, Union, get_args, get_origin

from pydantic import BaseModel
from recdrift.agents.minds import EmbeddingConfig, LLMConfig
from recdrift.agents.minds.base import BaseMindConfig
from recdrift.agents.minds.llm_config import RoleConfig
from recdrift.scenarios import Scenario
from recdrift.simulation.protocols import PROTOCOLS, ProtocolConfig, world_class

PAGE = Path(__file__).with_name("settings.md")
OPENING = """# Settings

Every key of a scenario, with its default. [Scenarios](scenarios.md) tells how files, arms and overrides work.
`mind.file` names a file that holds a mind's keys. This page is written by `python docs/make_settings.py`.
"""
NAMES = {str: "text", int: "integer", float: "number", bool: "true, false"}


def blocks_in(annotation):
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return [annotation]
    return [block for part in get_args(annotation) for block in blocks_in(part)]


def values(annotation):
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin is Literal:
        return ", ".join(f"`{part}`" for part in parts)
    if origin is Annotated:
        return values(parts[0])
    if origin in (Union, UnionType):
        return " or ".join(values(part) for part in parts if part is not type(None))
    return f"list of {values(parts[0])}" if origin is list else NAMES.get(annotation, "block")


def table(title, config):
    lines, nested = [f"\n## {title}\n", "| Key | Values | Default | Meaning |", "|---|---|---|---|"], []
    for key, field in config.model_fields.items():
        own_section = [
            block for block in blocks_in(field.annotation) if block not in (BaseMindConfig, ProtocolConfig, RoleConfig)
        ]
        prefix = "" if config is Scenario else title.split("`")[1] + "."
        nested += [table(f"`{prefix}{key}`", block) for block in own_section]
        if field.description:
            given = not field.is_required() and not field.default_factory and field.default not in (None, [], {}, "")
            default = (
                f"`{json.dumps(field.default, default=str).replace(chr(34), '')}`"
                if given
                else "required" * field.is_required()
            )
            lines.append(
                f"| `{key}` | {values(field.annotation)} | {default} | {field.description.replace('|', '&#124;')} |"
            )
    return "\n".join(lines) + "\n" + "".join(nested)


def page():
    minds = [("`mind`, kind embedding", EmbeddingConfig), ("`mind`, kind llm", LLMConfig)]
    protocols = [(f"`protocol`, kind {kind}", world_class(kind).Config) for kind in PROTOCOLS]
    return OPENING + "".join(table(*section) for section in [("Top level", Scenario), *minds, *protocols])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
