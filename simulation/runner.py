"""Steps one world to its end, committing rounds and checkpoints, from wherever it last stopped."""

import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from filelock import FileLock

from ..agents.gateway import Gateway
from ..environments.errors import InputError, RunStopped
from ..environments.plugins import blaming_plugins
from .folder import WorldFolder
from .folder.checkpoint import read_state, write_state
from .folder.datasets import read_dataset
from .folder.tables import concatenated, read_table
from .folder.world import LOCK
from .preflight import plugins
from .settings import Settings
from .world import World, build_world

COMMIT_SECONDS = 2
"""Quick rounds are committed together. A kill loses only rounds that can be redone for free."""
WORTH_KEEPING = 20_000
"""User-rounds from which a finished world keeps its state, so that adding rounds redoes none."""


def run_world(
    folder: WorldFolder,
    settings: Settings,
    gateway: Gateway | None = None,
    on_round: Callable[[WorldFolder, int], None] = lambda folder, round: None,
    ticket: Path | None = None,
) -> None:
    """Nothing more is written once `ticket` is gone."""
    pending = _Pending(folder, ticket)
    pending.check_wanted()
    folder.path.mkdir(parents=True, exist_ok=True)
    with (
        FileLock(folder.path / LOCK),
        blaming_plugins(),
        build_world(settings, folder.seed, read_dataset(folder.data), gateway) as world,
    ):
        committed = folder.committed
        if folder.checkpoint.exists():
            world.restore(read_state(folder.checkpoint))
            world.recorder.take()  # the rows of round 0, which are on disk
        # A plug-in may hold state that no checkpoint knows of, so its world is redone from the start.
        saved, restorable = time.monotonic(), not any(plugins(settings))
        try:
            while world.running:
                world.step()
                pending.check_wanted()
                rows = world.recorder.take()
                if world.round == committed:
                    _check_redone(folder, rows, committed)
                elif world.round > committed:
                    pending.add(rows, world.round)
                overdue = time.monotonic() - saved >= settings.record.checkpoint_seconds
                checkpoint = restorable and (overdue or _worth_keeping(world))
                if checkpoint or pending.due:
                    pending.commit()
                if checkpoint and world.round >= committed:
                    write_state(world.state(), folder.checkpoint)
                    saved = time.monotonic()
                on_round(folder, world.round)
        except BaseException:
            with suppress(OSError, RunStopped):
                pending.commit()
            raise
        pending.commit()


def _worth_keeping(world: World) -> bool:
    may_grow = not world.running and bool(world.settings.protocol.extendable)
    return may_grow and len(world.users) * world.round >= WORTH_KEEPING


class _Pending:
    """Whole rounds that are not on disk yet."""

    def __init__(self, folder: WorldFolder, ticket: Path | None) -> None:
        self._folder, self._ticket, self._since = folder, ticket, time.monotonic()
        self._rounds: list[tuple[int, Mapping[str, Sequence[pa.Table]]]] = []

    def add(self, rows: Mapping[str, Sequence[pa.Table]], round: int) -> None:
        self._rounds.append((round, rows))

    @property
    def due(self) -> bool:
        return time.monotonic() - self._since >= COMMIT_SECONDS

    def check_wanted(self) -> None:
        if self._ticket and not self._ticket.exists():
            raise RunStopped(f"The command that started {self._folder.path} has ended.")

    def commit(self) -> None:
        self.check_wanted()
        rounds, self._rounds, tables = self._rounds, [], defaultdict(list)
        for _, rows in rounds:
            for name, pieces in rows.items():
                tables[name] += pieces
        if rounds:
            self._folder.commit(tables, last=rounds[-1][0])
        self._since = time.monotonic()


def _check_redone(folder: WorldFolder, rows: Mapping[str, Sequence[pa.Table]], round: int) -> None:
    """A round that was redone must be the round on disk, or later ones would continue another history."""
    for name, pieces in rows.items():
        file = folder.parts[-1] / f"{name}.parquet"
        new = concatenated(pieces)
        old = read_table(file, new.column_names) if file.exists() else new[:0]
        old, new = (table.filter(pc.field("round") == round) for table in (old, new))
        if len(old) != len(new) or old[:2000].to_pylist() != new[:2000].to_pylist():
            raise InputError(
                f"Round {round} of arm '{folder.arm}', seed {folder.seed}, comes out differently now (table "
                f"'{name}'), so the run cannot be continued. Use the package versions in its manifest.json, "
                "and plug-ins that draw only from `self.draws`."
            )
