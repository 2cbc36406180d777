"""Where worlds run: in this process, in worker processes, or on a Dask cluster."""

import gc
import logging
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, BrokenExecutor, Executor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

from ..agents.gateway import Gateway
from ..environments.errors import InputError, RunStopped, missing_extra
from ..environments.machine import on_one_core, tuned
from .folder import WorldFolder
from .runner import run_world
from .settings import Settings

Job = tuple[WorldFolder, Settings]
OnRound = Callable[[WorldFolder, int], None]
LLM_WORLDS_AT_ONCE = 64


def run_here(jobs: Sequence[Job], on_round: OnRound) -> None:
    for folder, settings in jobs:
        run_world(folder, settings, on_round=on_round)
        gc.collect()  # a world and its agents refer to each other


def run_interleaved(jobs: Sequence[Job], gateway: Gateway, on_round: OnRound, tick: Callable[[], None]) -> None:
    """Worlds with an LLM: a thread each, which mostly waits, so that small worlds fill the concurrency."""

    def after_round(folder: WorldFolder, round: int) -> None:
        on_round(folder, round)
        if gateway.stopped:
            raise gateway.stopped

    with ThreadPoolExecutor(LLM_WORLDS_AT_ONCE) as pool:
        try:
            _await([pool.submit(run_world, *job, gateway, after_round) for job in jobs], tick)
        except BaseException as cause:
            gateway.stop(cause if isinstance(cause, Exception) else RunStopped("Interrupted."))
            pool.shutdown(cancel_futures=True)
            raise


def run_elsewhere(jobs: Sequence[Job], executor: Executor, ticket: Path, on_round: OnRound) -> None:
    def look() -> None:
        for folder, _ in jobs:
            on_round(folder, folder.committed)

    try:
        _await([executor.submit(_work, folder, settings.dumped(), ticket) for folder, settings in jobs], look)
    except BrokenExecutor:
        raise RunStopped("A worker process died, perhaps for lack of memory: try fewer --jobs.") from None


def _work(folder: WorldFolder, settings: dict[str, Any], ticket: Path) -> None:
    import_module("implicit.cpu.als")  # limits reach only the libraries that are loaded
    if not folder.data.exists():
        raise InputError(f"A worker cannot see {folder.data}: put --out on a folder that all workers share.")
    with on_one_core(), tuned():
        run_world(folder, Settings.model_validate(settings), ticket=ticket)
        gc.collect()


def _await(futures: list[Future[None]], tick: Callable[[], None]) -> None:
    waiting = set(futures)
    try:
        while waiting:
            done, waiting = wait(waiting, 0.25, FIRST_EXCEPTION)
            for future in done:
                future.result()
            tick()
    finally:
        for future in waiting:
            future.cancel()


@contextmanager
def processes(count: int) -> Iterator[Executor]:
    from loky import ProcessPoolExecutor  # unlike the standard pool, it needs no `if __name__` in a script

    pool = ProcessPoolExecutor(count, timeout=10)
    try:
        yield pool
    except BaseException:
        pool.shutdown(kill_workers=True)
        raise
    pool.shutdown()


@contextmanager
def cluster(address: str) -> Iterator[Executor]:
    try:
        from distributed import Client
    except ImportError:
        raise missing_extra("cluster", "--cluster") from None
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: {error}") from None
    with client:
        if not client.nthreads():
            logging.getLogger(__name__).warning("The cluster at %s has no workers yet: the run waits for one.", address)
        yield client.get_executor(pure=False)
