"""The base of every block of settings in a scenario."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationInfo, model_validator
from pydantic_core import PydanticCustomError

from .errors import InputError

MAX_DEPTH = 20
_DEFAULT_KINDS = {"mind": "embedding", "protocol": "platform"}
_HOLD_DOTTED_KEYS = ("arms", "sweep", "with_model")
_HINTS = {
    "api_key": "keys come from the environment only, such as OPENAI_API_KEY",
    "model": "a model belongs in a mind with kind: llm",
}


def nearest(name: str, known: list[str]) -> str:
    """The end of a message about an unknown name."""
    close = get_close_matches(name.lower(), known, n=1, cutoff=0.5)
    return f"did you mean '{close[0]}'?" if close else f"use one of: {', '.join(known)}"


class Config(BaseModel):
    """Frozen and strictly typed; unknown keys are refused."""

    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                context = {"key": str(key), "hint": _HINTS.get(key) or nearest(str(key), list(cls.model_fields))}
                raise PydanticCustomError("unknown_key", "unknown key; {hint}", context)
        return given


@dataclass(frozen=True)
class Origin:
    """Where relative paths start: beside the scenario file, unless they were typed on the command line."""

    folder: Path = field(default_factory=Path)
    typed: frozenset[str] = frozenset()

    def locate(self, path: str) -> Path:
        expanded = os.path.expanduser(path)  # noqa: PTH111 - pathlib raises for an unknown user
        return ((Path() if path in self.typed else self.folder) / expanded).resolve()


def locate(path: str, info: ValidationInfo) -> str:
    return str((info.context if isinstance(info.context, Origin) else Origin()).locate(path))


PathText = Annotated[str, AfterValidator(locate)]


def by_kind(config_of: Callable[[str], type[Config]], default: str) -> BeforeValidator:
    """Validate a block with the class that its `kind` names."""

    def validate(given: Any, info: ValidationInfo) -> Any:
        if isinstance(given, Config):
            return given
        if not isinstance(given, dict):
            raise ValueError(f"should be a block, such as {{kind: {given if isinstance(given, str) else default}}}")
        return config_of(str(given.get("kind", default))).model_validate(given, context=info.context)

    return BeforeValidator(validate)


def overridden(settings: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """A copy of nested settings with dotted keys set."""
    result = dict(settings)
    for dotted, value in changes.items():
        if str(dotted).count(".") > MAX_DEPTH:
            raise InputError(f"The key {str(dotted)[:40]}... has too many parts.")
        key, _, rest = str(dotted).partition(".")
        old = result.get(key)
        old = old if isinstance(old, dict) else {}
        if key in _HOLD_DOTTED_KEYS:
            result[key] = _with_change(key, old, rest, value) if rest else value
        elif rest:
            result[key] = overridden(old, {rest: value})
        elif isinstance(value, dict):
            result[key] = overridden({} if _changes_kind(key, old, value) else old, value)
        else:
            result[key] = value
        if key == "mind" and isinstance(result[key], dict) and isinstance(roles := result[key].get("roles"), dict):
            result[key]["roles"] = {
                role: {"model": own} if isinstance(own, str) else own for role, own in roles.items()
            }
    return result


def _changes_kind(key: str, old: dict[str, Any], new: dict[str, Any]) -> bool:
    """Blocks merge, but another kind of mind or protocol has other keys, and starts afresh."""
    kind = old.get("kind", _DEFAULT_KINDS.get(key))
    return key in _DEFAULT_KINDS and new.get("kind", kind) != kind


def _with_change(key: str, old: dict[str, Any], rest: str, value: Any) -> dict[str, Any]:
    arm, _, change = rest.partition(".")
    if key == "arms" and change:
        return old | {arm: (old[arm] if isinstance(old.get(arm), dict) else {}) | {change: value}}
    return old | {rest: value}
