"""CPU time and peak memory of loading a log, against its size and against pandas alone.

python benchmarks/loading.py [--wordy] [ROWS ...]

--wordy writes ids of 32 characters and ISO dates in place of numbers.
"""

import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute, csv
from recdrift.environments.data import DataConfig, DataSource


def write_log(file, rows, wordy):
    """In no order, with 100 rows a user, long-tailed items and some repeated pairs."""
    generator = np.random.default_rng(0)
    columns = {
        "user_id": generator.integers(rows // 100, size=rows),
        "item_id": (50_000 * generator.random(rows) ** 3).astype(int),
        "rating": generator.integers(1, 11, rows) / 2,
        "timestamp": generator.integers(10**9, 17 * 10**8, rows),
    }
    if wordy:
        for name in ("user_id", "item_id"):
            columns[name] = compute.utf8_lpad(pa.array(columns[name]).cast(pa.string()), 32, "a")
        columns["timestamp"] = columns["timestamp"].astype("datetime64[s]")
    csv.write_csv(pa.table(columns), file)


def with_recdrift(file):
    return len(DataSource(DataConfig(source=file)).sample(0).history)


def with_pandas(file):
    """The least that gives the same history, ties aside: text ids, each pair's latest row, by user and time."""
    log = pd.read_csv(file, dtype={"user_id": str, "item_id": str})
    log = log.assign(**{name: pd.factorize(log[name], sort=True)[0] for name in ("user_id", "item_id")})
    log = log.sort_values(["user_id", "timestamp", "item_id"]).drop_duplicates(["user_id", "item_id"], keep="last")
    return len(log)


def measured(load, file):
    start = time.process_time()
    kept = load(file)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return kept, time.process_time() - start, peak / 1e9


def in_new_process(job, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(job, *arguments).result()


if __name__ == "__main__":
    first = None
    for rows in [int(size) for size in sys.argv[1:] if size.isdigit()] or [1_000_000, 3_000_000, 10_000_000]:
        with TemporaryDirectory() as folder:
            file = str(Path(folder, "log.csv"))
            in_new_process(write_log, file, rows, "--wordy" in sys.argv)
            kept, seconds, peak = in_new_process(measured, with_recdrift, file)
            their_kept, their_seconds, their_peak = in_new_process(measured, with_pandas, file)
        assert kept == their_kept
        first = first or seconds / rows
        print(
            f"{rows:>11,} rows: {seconds:5.1f} CPU-s, {peak:.2f} GB; time per row {seconds / rows / first:.2f} of the "
            f"first size's; pandas alone: {their_seconds / seconds:.2f}x the time, {their_peak / peak:.2f}x the memory"
        )
