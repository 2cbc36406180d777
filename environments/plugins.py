"""Names to classes: the built-in tables, and `module:Class` for a user's own."""

import hashlib
import sys
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module, util
from pathlib import Path
from typing import Any

from pydantic import ValidationInfo

from .config import locate, nearest
from .errors import InputError, RunStopped

_PLUGIN_FILES: set[str | None] = set()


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
        loaded = _import_file(Path(module)) if module.endswith(".py") else import_module(module)
        found = getattr(loaded, attribute)
    except Exception as error:
        raise InputError(f"Cannot load the plug-in {name}: {type(error).__name__}: {error}") from error
    _PLUGIN_FILES.add(loaded.__file__)
    return found


def load_plugin(name: str, base: type) -> Any:
    found = resolve(name, {})
    if not (isinstance(found, type) and issubclass(found, base)):
        raise InputError(f"The plug-in {name} must be a subclass of {base.__module__}.{base.__name__}.")
    if missing := sorted(getattr(found, "__abstractmethods__", ())):
        raise InputError(f"The plug-in {name} lacks the method {missing[0]}().")
    return found


@contextmanager
def blaming_plugins() -> Iterator[None]:
    """An exception that passed through a plug-in's file is bad input, and its message says where."""
    try:
        yield
    except (InputError, RunStopped):
        raise
    except Exception as error:
        for frame in reversed(traceback.extract_tb(error.__traceback__)):
            if frame.filename in _PLUGIN_FILES:
                place = f"{frame.filename}, line {frame.lineno}, in {frame.name}"
                raise InputError(f"A plug-in failed at {place}: {type(error).__name__}: {error}") from error
        raise


def _import_file(file: Path) -> Any:
    # Named by path and content: two studies may each have a `ranker.py`, and a notebook may edit one.
    source = file.read_bytes()
    name = f"{file.stem}_{hashlib.sha256(bytes(file) + source).hexdigest()[:8]}"
    if name not in sys.modules:
        spec = util.spec_from_file_location(name, file)
        assert spec
        sys.path.append(str(file.parent))
        sys.modules[name] = module = util.module_from_spec(spec)
        try:
            exec(compile(source, file, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]
