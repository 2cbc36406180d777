"""How a run uses the processor. Nothing here changes a result."""

import gc
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

import pyarrow as pa
from threadpoolctl import threadpool_limits

T = TypeVar("T")
R = TypeVar("R")
_THREADS = ContextVar("threads", default=8)
"""At most. Beyond that, threads mostly wait for Python's lock, and each holds a block in memory."""


def side_by_side(work: Callable[[T], R], parts: Sequence[T]) -> list[R]:
    """For independent parts whose time goes to compiled code. How the work is cut must not depend on the cores."""
    threads = min(len(parts), _THREADS.get(), pa.cpu_count())  # Arrow heeds affinity and OMP_NUM_THREADS
    if threads < 2:
        return list(map(work, parts))
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, parts))


@contextmanager
def on_one_core() -> Iterator[None]:
    """For a worker, where the other cores have workers of their own."""
    before = _THREADS.set(1)
    try:
        with threadpool_limits(1):
            yield
    finally:
        _THREADS.reset(before)


@contextmanager
def tuned() -> Iterator[None]:
    """One BLAS thread, so that sums come in a fixed order; and few searches for cycles, none through the libraries."""
    thresholds = gc.get_threshold()
    gc.freeze()
    gc.set_threshold(50_000, *thresholds[1:])
    try:
        with threadpool_limits(1, "blas"):
            yield
    finally:
        gc.set_threshold(*thresholds)
        gc.unfreeze()
