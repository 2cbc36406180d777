"""Prompt templates: the Jinja files in this folder, or a scenario's own in their place."""

import json
import re
from collections.abc import Mapping
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, StrictUndefined, Template, TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment

from ...environments.config import nearest
from ...environments.errors import InputError

FOLDER = Path(__file__).parent
_LINE_BREAKS = re.compile("[\u2028\u2029\x85]")
_ENCODER = json.JSONEncoder(ensure_ascii=False)


def quote(text: Any) -> str:
    """Someone's words as one JSON string, which can neither end the quotation nor open a chat turn."""
    return _quoted(str(text))


@lru_cache(maxsize=4096)  # many users read the same titles and item memories
def _quoted(text: str) -> str:
    return _LINE_BREAKS.sub(" ", _ENCODER.encode(text)).replace("<|", "< |")


@cache
def _compiled(source: str, shipped: bool) -> Template:
    kind = Environment if shipped else ImmutableSandboxedEnvironment  # a sandbox is several times slower
    environment = kind(undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters["quote"] = quote
    template = environment.from_string(source)
    template.globals = dict(template.globals)  # copied for each prompt, which is slow for Jinja's ChainMap
    return template


def _template(path: Path) -> Template:
    return _compiled(path.read_text(encoding="utf-8-sig"), path.parent == FOLDER)


def check_override(name: str, path: str) -> None:
    shipped = sorted(file.stem for file in FOLDER.glob("*.jinja"))
    if name not in shipped:
        raise ValueError(f"there is no prompt '{name}'; {nearest(name, shipped)}")
    try:
        _template(Path(path))
    except (OSError, UnicodeError, TemplateError) as error:
        raise ValueError(f"cannot use {path}: {error}") from error


class Prompts:
    def __init__(self, overrides: Mapping[str, str], noun: str) -> None:
        self._overrides, self._noun = overrides, noun
        self._templates: dict[str, Template] = {}

    def render(self, name: str, /, **context: Any) -> str:
        if name not in self._templates:
            self._templates[name] = _template(Path(self._overrides.get(name, FOLDER / f"{name}.jinja")))
        try:
            return self._templates[name].render(noun=self._noun, **context).strip()
        except TemplateError as error:
            if name not in self._overrides:
                raise
            raise InputError(f"The prompt template {self._overrides[name]} failed: {error}") from error
