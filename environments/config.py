"""The base of every block of settings in a scenario."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationInfo, model_validator
from pydantic_core import PydanticCustomError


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
                context = {"key": str(key), "hint": nearest(str(key), list(cls.model_fields))}
                raise PydanticCustomError("unknown_key", "unknown key; {hint}", context)
        return given


@dataclass(frozen=True)
class Origin:
    """Where relative paths start: beside the scenario file, unless they were typed on the command line."""

    folder: Path = field(default_factory=Path)
    typed: frozenset[str] = frozenset()


def locate(path: str, info: ValidationInfo) -> str:
    origin = info.context if isinstance(info.context, Origin) else Origin()
    folder = Path() if path in origin.typed else origin.folder
    return str((folder / Path(path).expanduser()).resolve())


PathText = Annotated[str, AfterValidator(locate)]


def by_kind(config_of: Callable[[str], type[Config]], default: str) -> BeforeValidator:
    """Validate a block with the class that its `kind` names."""

    def validate(given: Any, info: ValidationInfo) -> Any:
        if not isinstance(given, dict):
            return given
        return config_of(str(given.get("kind", default))).model_validate(given, context=info.context)

    return BeforeValidator(validate)


_DEFAULT_KINDS = {"mind": "embedding", "protocol": "platform"}


def overridden(settings: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """A copy of nested settings with dotted keys set. Blocks merge, but for another kind of mind or protocol."""
    result = dict(settings)
    for dotted, value in changes.items():
        key, _, rest = str(dotted).partition(".")
        old = result.get(key)
        old = old if isinstance(old, dict) else {}
        kind = old.get("kind", _DEFAULT_KINDS.get(key))
        if rest:
            result[key] = overridden(old, {rest: value})
        elif isinstance(value, dict) and (key not in _DEFAULT_KINDS or value.get("kind", kind) == kind):
            result[key] = overridden(old, value)
        else:
            result[key] = value
    return result
