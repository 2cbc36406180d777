"""Writing so that a crash leaves the old content or the new, and never a part."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

DRAFT = ".draft"


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """A path to write a file or a flat folder at. Once it is whole and on disk, it becomes `target`."""
    draft = target.with_name(f".{target.name}{DRAFT}")
    target.parent.mkdir(parents=True, exist_ok=True)
    _remove(draft)
    try:
        yield draft
        for file in draft.iterdir() if draft.is_dir() else [draft]:
            with file.open("r+b") as stream:
                os.fsync(stream.fileno())
        draft.replace(target)
    finally:
        _remove(draft)


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)
