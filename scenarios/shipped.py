"""The scenarios that come with recdrift."""

from pathlib import Path

from ..environments.config import nearest
from ..environments.errors import InputError

SHIPPED = {file.stem: file for file in sorted(Path(__file__).parent.glob("*.yaml"))}


def find(scenario: str | Path) -> Path:
    """A file, or else a shipped scenario by name."""
    path = Path(scenario)
    if path.is_file():
        return path
    if str(scenario) in SHIPPED:
        return SHIPPED[str(scenario)]
    if path.suffix or len(path.parts) > 1 or path.exists():
        raise InputError(f"There is no scenario file {path}.")
    raise InputError(f"'{scenario}' is neither a file nor a shipped scenario; {nearest(str(scenario), list(SHIPPED))}")
