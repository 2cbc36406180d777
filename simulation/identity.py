"""Which settings make a run the run that it is."""

import hashlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..agents.gateway.config import DELIVERY
from .folder import RunFolder
from .settings import Settings


def identity(settings: Settings) -> dict[str, Any]:
    """By dotted key, all that changes results. Files count by content, so a study may be moved.

    The data is known by its own hash, and `extent` may grow.
    """
    apart = {*extent(settings), "record.checkpoint_seconds"}
    return {
        key: _by_content(value)
        for key, value in _flattened(settings.dumped())
        if key not in apart
        and not _is_delivery(key)
        and not (key.startswith("data.") and _is_path(value))
        and key != "data.source"
    }


def extent(settings: Settings) -> dict[str, int]:
    return {f"protocol.{key}": getattr(settings.protocol, key) for key in settings.protocol.extendable}


def _flattened(value: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, list) and any(isinstance(entry, dict) for entry in value):
        value = dict(enumerate(value))
    if isinstance(value, dict):
        for name, part in value.items():
            yield from _flattened(part, f"{key}.{name}".lstrip("."))
    elif value is not None:
        yield key, value


def _is_delivery(key: str) -> bool:
    parts = key.split(".")
    return "mind" in parts and "options" not in parts and any(part in DELIVERY for part in parts)


def _is_path(value: Any) -> bool:
    return isinstance(value, str) and Path(value).is_absolute()


def _by_content(value: Any) -> Any:
    if not _is_path(value):
        return value
    module, _, attribute = value.rpartition(".py:")
    file = Path(f"{module}.py" if module else value)
    if (file / "manifest.json").is_file():  # another run, whose agents this one starts from
        first = next(iter(RunFolder(file).read_manifest().arms.values()))
        study = json.dumps([first.identity, first.data], sort_keys=True)
        return f"a run with settings {hashlib.sha256(study.encode()).hexdigest()[:12]}"
    if not file.is_file():
        return value
    content = hashlib.sha256(file.read_bytes()).hexdigest()[:12]
    return f"{file.name}{':' + attribute if module else ''} with content {content}"
