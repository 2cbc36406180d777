"""Names to classes: the built-in tables, and `module:Class` for a user's own."""

import hashlib
import sys
from collections.abc import Mapping
from importlib import import_module, util
from pathlib import Path
from typing import Any

from pydantic import ValidationInfo

from .config import locate, nearest
from .errors import InputError


def is_plugin(name: str) -> bool:
    return ":" in name


def checked_name(name: str, table: Mapping[str, str], info: ValidationInfo) -> str:
    """A name from the table, or a plug-in, whose module becomes a path if it lies beside the scenario."""
    if not is_plugin(name):
        if name not in table:
            raise ValueError(f"'{name}' is unknown; {nearest(name, list(table))}")
        return name
    module, _, attribute = name.rpartition(":")
    relative = module if module.endswith(".py") else module.replace(".", "/") + ".py"
    for file in (Path(locate(relative, info)), Path(relative).resolve()):
        if file.is_file():
            return f"{file}:{attribute}"
    return name


def resolve(name: str, table: Mapping[str, str]) -> Any:
    """Import what a name stands for. Tables hold import paths, so that unused parts are never loaded."""
    if not is_plugin(name):
        module, _, attribute = table[name].partition(":")
        return getattr(import_module(f"recdrift.{module}"), attribute)
    module, _, attribute = name.rpartition(":")
    try:
        return getattr(_import_file(Path(module)) if module.endswith(".py") else import_module(module), attribute)
    except Exception as error:
        raise InputError(f"Cannot load the plug-in {name}: {type(error).__name__}: {error}") from error


def _import_file(file: Path) -> Any:
    # Named by its path, so that two studies may each have a `ranker.py`.
    name = f"{file.stem}_{hashlib.sha256(str(file).encode()).hexdigest()[:8]}"
    if name not in sys.modules:
        spec = util.spec_from_file_location(name, file)
        assert spec and spec.loader
        sys.path.append(str(file.parent))
        sys.modules[name] = module = util.module_from_spec(spec)
        try:
            spec.loader.exec_module(module)
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]
