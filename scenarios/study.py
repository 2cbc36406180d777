"""Running a scenario into a run folder, continuing one, and replaying one."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import ValidationError

from ..agents.gateway import Gateway, Usage
from ..agents.gateway.store import copy_store
from ..environments.embeddings import fetch_embedder
from ..environments.errors import InputError, RunStopped
from ..environments.machine import tuned
from ..simulation import Settings, executors
from ..simulation.folder import Manifest, RunFolder, WorldFolder
from ..simulation.folder.datasets import write_dataset
from ..simulation.world import gateway_for, needs_gateway
from .loading import load
from .plan import default_folder, plan, versions
from .schema import Scenario

if TYPE_CHECKING:
    from ..analysis import Run


@dataclass
class Progress:
    stage: str = "Reading the data"
    total: int = 0
    rounds: dict[WorldFolder, int] = field(default_factory=dict)
    usage: Usage | None = None

    @property
    def done(self) -> int:
        return sum(self.rounds.values())


Watcher = Callable[[Progress], None]


def run(
    scenario: Scenario | str | Path,
    out: str | Path | None = None,
    *,
    jobs: int = 1,
    cluster: str | None = None,
    report: bool = True,
    watch: Watcher = lambda progress: None,
) -> "Run":
    """Run every arm under every seed, or continue doing so, and write the metrics and the report.

    Raises `InputError` for bad input, and `RunStopped` when the same call can resume.
    """
    from ..analysis import check_questions

    scenario = scenario if isinstance(scenario, Scenario) else load(scenario)
    folder = RunFolder(Path(out or default_folder(scenario)).resolve())
    if cluster and all(map(needs_gateway, scenario.arm_settings.values())):
        raise InputError("--cluster takes worlds without an LLM or an HTTP ranker, and this study has none.")
    earlier = None if folder.is_new else folder.read_manifest()
    watch(Progress())
    with tuned(), ExitStack() as stack:
        planned = plan(scenario, jobs)
        manifest, arms = planned.manifest, scenario.arm_settings
        check_questions(manifest)
        _check_continues(folder, earlier, manifest)
        unfinished = [arms[world.arm] for world in _unfinished(folder, manifest)]
        gateway = gateway_for(unfinished, list(arms.values()))
        if any(settings.language_minds for settings in unfinished):
            fetch_embedder()  # memories are embedded later, when money has been spent
        for digest, dataset in planned.datasets.items():
            if not folder.data(digest).exists():
                _ = dataset.item_vectors  # may need a download, which should fail before a folder is made
        pool = _pool(jobs, cluster, unfinished, stack)
        stack.enter_context(folder.locked())
        if not folder.is_new:  # again, under the lock
            _check_continues(folder, earlier := folder.read_manifest(), manifest)
            manifest.usage = earlier.usage
            manifest.versions = [known for known in earlier.versions if known != versions()] + manifest.versions
        with _status_kept(folder, manifest):
            while planned.datasets:
                digest, dataset = planned.datasets.popitem()
                if not folder.data(digest).exists():
                    write_dataset(dataset, folder.data(digest))
            dataset = None
            _run_worlds(folder, manifest, arms, gateway, pool, watch)
        return _analysed(folder, report, watch)


def replay(
    source: str | Path, out: str | Path, *, report: bool = True, watch: Watcher = lambda progress: None
) -> "Run":
    """Run a folder's study again from its stored data and replies: no key, no network, no cost."""
    old = RunFolder(Path(source).resolve())
    return rerun(old, old.read_manifest(), Path(out), report=report, watch=watch)


def rerun(old: RunFolder, manifest: Manifest, out: Path, *, report: bool, watch: Watcher) -> "Run":
    """Run a manifest's arms on a folder's stored data and replies."""
    new = RunFolder(out.resolve())
    if not new.is_new:
        raise InputError(f"{new.path} is not empty. A replay needs a new folder.")
    try:
        arms = {name: Settings.model_validate(arm.settings) for name, arm in manifest.arms.items()}
    except ValidationError as error:
        raise InputError(f"The settings in {old.path} no longer load: {error.errors()[0]['msg']}") from None
    manifest.versions = [versions()]
    with tuned(), new.locked():
        with _status_kept(new, manifest):
            shutil.copytree(old.path / "data", new.path / "data", copy_function=shutil.copyfile)
            if old.calls.exists() and any(map(needs_gateway, arms.values())):
                copy_store(old.calls, new.calls)
            _run_worlds(new, manifest, arms, Gateway(offline=True), None, watch)
        return _analysed(new, report, watch)


def _check_continues(folder: RunFolder, earlier: Manifest | None, manifest: Manifest) -> None:
    if earlier is None:
        return
    # What was only planned may be taken back, such as an arm that was added by mistake.
    committed = {(world.arm, world.seed): world.committed for world in folder.worlds(earlier)}
    if any(committed.values()) or (earlier.status == "stopped" and not earlier.usage.get("calls")):
        earlier = earlier.as_far_as(committed)
    if differences := list(dict.fromkeys(earlier.differences(manifest))):
        raise InputError(f"{folder.path} holds another study: {'; '.join(differences[:5])}. Choose a new --out.")


def _unfinished(folder: RunFolder, manifest: Manifest) -> list[WorldFolder]:
    return [world for world in folder.worlds(manifest) if world.committed < manifest.arms[world.arm].rounds[world.seed]]


def _pool(jobs: int, cluster: str | None, worlds: list[Settings], stack: ExitStack) -> executors.Executor | None:
    plain = sum(not needs_gateway(settings) for settings in worlds)
    if cluster and plain:
        return stack.enter_context(executors.cluster(cluster))
    return stack.enter_context(executors.processes(min(jobs, plain))) if min(jobs, plain) > 1 else None


@contextmanager
def _status_kept(folder: RunFolder, manifest: Manifest) -> Iterator[None]:
    """The manifest says whether the run is under way, done, or stopped and why."""
    try:
        manifest.status, manifest.stopped_by = "running", None
        folder.write_manifest(manifest)
        folder.metrics.unlink(missing_ok=True)
        yield
        manifest.status = "done"
        folder.write_manifest(manifest)
    except BaseException as cause:
        manifest.status, manifest.stopped_by = "stopped", str(cause) or type(cause).__name__
        with suppress(OSError):
            folder.write_manifest(manifest)
        if isinstance(cause, OSError):
            raise RunStopped(f"Cannot write to {folder.path}: {cause.strerror or cause}.") from cause
        raise


def _run_worlds(
    folder: RunFolder,
    manifest: Manifest,
    arms: dict[str, Settings],
    gateway: Gateway,
    pool: executors.Executor | None,
    watch: Watcher,
) -> None:
    total = sum(rounds for arm in manifest.arms.values() for rounds in arm.rounds.values())
    progress = Progress("Running", total, {world: world.committed for world in folder.worlds(manifest)})

    def on_round(world: WorldFolder, round: int) -> None:
        progress.rounds[world] = max(round, progress.rounds[world])
        watch(progress)

    watch(progress)
    jobs = sorted(((world, arms[world.arm]) for world in _unfinished(folder, manifest)), key=lambda job: job[0].seed)
    spoken = {name for name, settings in arms.items() if needs_gateway(settings)}
    plain = [job for job in jobs if job[0].arm not in spoken]
    if pool:
        with folder.launch() as ticket:
            executors.run_elsewhere(plain, pool, ticket, on_round)
    else:
        executors.run_here(plain, on_round)
    if len(plain) < len(jobs) or folder.calls.exists():  # a kill may have come before usage was noted
        progress.usage = gateway.open(folder.calls).usage
        try:
            with_llm = [job for job in jobs if job[0].arm in spoken]
            executors.run_interleaved(with_llm, gateway, on_round, lambda: watch(progress))
        finally:
            gateway.close()
            manifest.usage = asdict(gateway.usage)


def _analysed(folder: RunFolder, report: bool, watch: Watcher) -> "Run":
    from ..analysis import open_run, write_results

    watch(Progress("Measuring"))
    opened = open_run(folder.path)
    write_results(opened, report)
    return opened
