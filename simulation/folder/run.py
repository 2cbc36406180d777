"""A run folder: its manifest, its lock, and where everything else lies."""

import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

from filelock import FileLock, Timeout

from ...environments.errors import InputError
from .atomic import DRAFT, replacing
from .manifest import FORMAT, Manifest
from .world import LOCK, WorldFolder

LAUNCH = ".launch-"


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def calls(self) -> Path:
        return self.path / "calls.sqlite"

    @property
    def metrics(self) -> Path:
        """The metrics as last computed; removed whenever the run goes on."""
        return self.path / "metrics.parquet"

    @property
    def is_new(self) -> bool:
        """Missing, empty, or holding only what a run writes before its manifest."""
        if not self.path.is_dir():
            return not self.path.exists()
        return all(entry.name in (LOCK, f".manifest.json{DRAFT}") for entry in self.path.iterdir())

    def read_manifest(self) -> Manifest:
        if not self.path.exists():
            raise InputError(f"{self.path} does not exist.")
        try:
            content = json.loads((self.path / "manifest.json").read_bytes())
            if content["format"] > FORMAT and "arms" in content:
                raise InputError(f"{self.path} was written by a later recdrift: upgrade to open it.")
            return Manifest.model_validate(content)
        except (OSError, ValueError, KeyError, TypeError):
            raise InputError(f"{self.path} is not a recdrift run folder, so it is left as it is.") from None

    def write_manifest(self, manifest: Manifest) -> None:
        with replacing(self.path / "manifest.json") as draft:
            draft.write_text(manifest.model_dump_json(indent=1), encoding="utf-8")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The system frees the lock when its process ends, however that happens."""
        lock = FileLock(self.path / LOCK, blocking=False)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except Timeout:
            raise InputError(f"Another recdrift process is writing to {self.path}.") from None
        except OSError as error:
            raise InputError(f"Cannot write to {self.path}: {error.strerror}.") from None
        try:
            self._dismiss_workers()
            yield
        finally:
            lock.release()

    @contextmanager
    def launch(self) -> Iterator[Path]:
        """A file that lasts as long as workers may write. They can outlive a launcher that is stopped or killed."""
        ticket = self.path / f"{LAUNCH}{uuid4().hex}"
        ticket.touch()
        try:
            yield ticket
        finally:
            ticket.unlink(missing_ok=True)

    def _dismiss_workers(self) -> None:
        """Wait until no worker of an earlier launch is left in a world, which takes it a round at most."""
        for ticket in self.path.glob(f"{LAUNCH}*"):
            ticket.unlink()
        for lock in self.path.glob(f"worlds/*/*/{LOCK}"):
            with suppress(PermissionError), FileLock(lock):  # nobody writes to read-only worlds
                pass

    def data(self, digest: str) -> Path:
        return self.path / "data" / digest

    def worlds(self, manifest: Manifest) -> list[WorldFolder]:
        return [
            WorldFolder(self.path / "worlds" / file_name(name) / f"seed-{seed}", name, seed, self.data(arm.data[seed]))
            for name, arm in manifest.arms.items()
            for seed in manifest.seeds
        ]


def file_name(name: str) -> str:
    """Safe on every file system, and different for different names even where letter case is ignored."""
    plain = re.sub(r"[^a-z0-9_-]+", "-", name.lower()).strip("-")[:60]
    return plain if plain == name else f"{plain}.{hashlib.sha256(name.encode()).hexdigest()[:8]}".lstrip(".")
