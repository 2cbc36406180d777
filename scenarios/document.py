"""A YAML file as plain values, with the line of every key."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.events import AliasEvent, CollectionEndEvent, CollectionStartEvent, ScalarEvent
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from ..environments.config import MAX_DEPTH
from ..environments.errors import InputError

MAX_BYTES = 256 * 1024
MAX_VALUES = 20_000


class _DatesStayText(SafeConstructor):
    pass


_DatesStayText.add_constructor("tag:yaml.org,2002:timestamp", SafeConstructor.construct_yaml_str)


@dataclass(frozen=True)
class Document:
    path: Path
    values: dict[str, Any]
    lines: dict[str, int]
    """By dotted key."""

    def line_of(self, key: str) -> int | None:
        """The line of the key, or else of the nearest block around it."""
        while key and key not in self.lines:
            key = key.rpartition(".")[0]
        return self.lines.get(key)


def read_document(path: Path) -> Document:
    try:
        with path.open("rb") as stream:
            content = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if len(content) > MAX_BYTES:
        raise InputError(f"{path} is too large: a scenario may have {MAX_BYTES // 1024} KB.")
    values = parse(content, str(path))
    if not isinstance(values, dict):
        raise InputError(f"{path} holds no settings. `recdrift new NAME` writes a scenario to start from.")
    return Document(path, values, _lines(_yaml().compose(content)))


def parse(content: bytes | str, where: str) -> Any:
    try:
        _check_size(content, where)
        return _yaml().load(content)
    except (YAMLError, ValueError, TypeError) as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", None)
        if hasattr(error, "encoding"):
            problem = "it is not plain UTF-8 text; save it as UTF-8"
        line = f", line {mark.line + 1}" if mark and isinstance(content, bytes) else ""
        raise InputError(f"{where}{line}: not valid YAML: {problem or error}") from None


def _yaml() -> YAML:
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = _DatesStayText
    return yaml


def _check_size(content: bytes | str, where: str) -> None:
    """Count values with every alias expanded, before any is built."""
    total, opened, sizes = 0, [], {}
    for event in _yaml().parse(content):
        if isinstance(event, AliasEvent):
            inside_itself = any(anchor == event.anchor for anchor, _ in opened)
            total += MAX_VALUES if inside_itself else sizes.get(event.anchor, 1)
        elif isinstance(event, CollectionStartEvent):
            opened.append((event.anchor, total))
        elif isinstance(event, CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = total - before
        total += isinstance(event, ScalarEvent | CollectionStartEvent)
        if total > MAX_VALUES or len(opened) > MAX_DEPTH:
            limits = f"{MAX_VALUES:,} values, aliases expanded, nested {MAX_DEPTH} deep"
            raise InputError(f"{where} is too large: a scenario may have {limits}.")


def _lines(node: Node, prefix: str = "") -> dict[str, int]:
    lines: dict[str, int] = {}
    if isinstance(node, MappingNode | SequenceNode):
        for place, entry in enumerate(node.value):
            key, value = entry if isinstance(node, MappingNode) else (None, entry)
            name = f"{prefix}{key.value if key else place}"
            lines |= {name: (key or value).start_mark.line + 1} | _lines(value, f"{name}.")
    return lines
