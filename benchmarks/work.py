"""The work that run.py times. Each function runs in a fresh process, and returns its figures."""

import json
import sys
import tempfile
import time
from contextlib import nullcontext
from pathlib import Path


class Clock:
    def __init__(self):
        self.start, self.cpu_start = time.perf_counter(), time.process_time()

    @property
    def seconds(self):
        return time.perf_counter() - self.start

    @property
    def cpu(self):
        return time.process_time() - self.cpu_start


def platform(changes):
    """`rate` is of the rounds after the first, with their storage and all metrics; the peers' warm-up is not timed
    either. `whole_rate` adds drawing the data, building the world and the first fit."""
    import implicit.cpu.als  # noqa: F401
    import recdrift.analysis.platform  # noqa: F401
    from recdrift.scenarios import load, run

    scenario, warm = load("quickstart", changes), []
    with tempfile.TemporaryDirectory(dir=".") as out:
        whole = Clock()
        run(scenario, out, report=False, watch=lambda now: warm.append(Clock()) if now.done and not warm else None)
        users, rounds = scenario.data.users, scenario.protocol.rounds
        return {"rate": users * (rounds - 1) / warm[0].seconds, "whole_rate": users * rounds / whole.seconds}


def trecs(users, items):
    """With two ALS iterations a step, as recdrift's retraining has, in place of its default of 20."""
    from trecs.models import ImplicitMF

    model = ImplicitMF(num_users=users, num_items=items, num_items_per_iter=10, seed=0, model_params={"iterations": 2})
    steps = 10 if users < 5000 else 3
    model.run(timesteps=1, train_between_steps=True)
    clock = Clock()
    model.run(timesteps=steps, train_between_steps=True)
    return {"rate": users * steps / clock.seconds}


def stock_parts(users, items, seed, rounds=20):
    """Two warm ALS iterations, implicit's top 10, a logit choice and Parquet: no agents, probes or metrics."""
    import numpy as np
    import pyarrow as pa
    import pyarrow.parquet as pq
    from implicit.cpu.als import AlternatingLeastSquares
    from recdrift.environments.data import DataConfig, DataSource
    from scipy import sparse
    from threadpoolctl import threadpool_limits

    threadpool_limits(1, "blas")
    log = sparse.csr_matrix(DataSource(DataConfig(users=users, items=items)).sample(seed).consumed)
    model, everyone, luck = AlternatingLeastSquares(32, random_state=0), np.arange(users), np.random.default_rng(0)
    model.fit(log, show_progress=False)
    model.iterations, clock = 2, Clock()
    for _ in range(rounds):
        slates, scores = model.recommend(everyone, log, N=10)
        picks = slates[everyone, (scores + luck.gumbel(size=scores.shape)).argmax(axis=1)]
        pq.write_table(pa.table({"user": everyone.repeat(10), "item": slates.ravel()}), "round.parquet")
        log = log + sparse.csr_matrix((np.ones(users, np.float32), (everyone, picks)), log.shape)
        model.fit(log, show_progress=False)
    return {"rate": users * rounds / clock.seconds}


def language(changes, in_detail=False):
    """CPU is the whole run's: rankers, embeddings, tables and metrics too. In detail, a small run first loads the
    libraries, and the run is made a second time, when its memories' embeddings are known."""
    from recdrift import scenarios

    def measured(out, more=()):
        clock = Clock()
        run = scenarios.run(scenarios.load("quickstart", changes | dict(more)), out, report=False)
        return {"run": clock.seconds, "cpu_ms": 1000 * clock.cpu / run.manifest.usage["calls"]}

    with tempfile.TemporaryDirectory(dir=".") as out:
        if not in_detail:
            return measured(out)
        measured(f"{out}/small", {"data.users": 2, "seeds": 1})
        figures = measured(f"{out}/first") | {"cpu_ms_embedded": measured(f"{out}/second")["cpu_ms"]}
        clock = Clock()
        scenarios.replay(f"{out}/first", f"{out}/again", report=False)
        return figures | {"replay": clock.seconds}


def bare_litellm(url, concurrency, tuned=False):
    """The very requests that recdrift sent, with nothing around them but a semaphore."""
    import asyncio

    from recdrift.agents.gateway.hosted import introduce, litellm
    from recdrift.environments import machine

    litellm()
    if tuned:  # as recdrift does, so that those savings are not set against its own cost
        introduce("openai/mock")
    bodies = json.loads(Path("bodies.json").read_text())

    async def send(body, slots):
        async with slots:
            options = {"api_base": url, "api_key": "none", "timeout": 121, "max_retries": 0, "num_retries": 0}
            await litellm().acompletion(**dict(body, model="openai/mock"), **options)

    async def send_all():
        slots = asyncio.Semaphore(concurrency)
        await send(bodies[0], slots)
        clock = Clock()
        await asyncio.gather(*(send(body, slots) for body in bodies[1:]))
        return {"cpu_ms": 1000 * clock.cpu / (len(bodies) - 1)}

    with machine.tuned() if tuned else nullcontext():
        return asyncio.run(send_all())


def features(steps):
    """In one process, which has loaded the libraries."""
    import implicit.cpu.als  # noqa: F401
    import recdrift.analysis.report.page  # noqa: F401
    from recdrift.agents.gateway.hosted import litellm
    from recdrift.analysis import open_run, write_results
    from recdrift.environments.data import DataConfig, DataSource
    from recdrift.scenarios import estimate, load, replay, run
    from recdrift.scenarios.calibration import calibrate

    litellm()
    calls = {
        "data": lambda file, changes: DataSource(DataConfig(source=file)).whole,
        "run": lambda name, changes: run(load(name, changes), name),
        "estimate": lambda name, changes: estimate(load(name, changes)),
        "replay": lambda folder, changes: replay(folder, "again"),
        "measure": lambda folder, changes: write_results(open_run(folder), report=False),
        "report": lambda folder, changes: write_results(open_run(folder)),
        "calibrate": lambda folder, changes: calibrate(folder),
    }
    seconds = {}
    for label, (command, subject, changes) in steps.items():
        clock = Clock()
        calls[command](subject, changes)
        seconds[label] = clock.seconds
    return seconds


def write_log(file, rows, seed):
    import numpy as np
    import pandas as pd

    luck = np.random.default_rng(seed)
    columns = {"user": rows // 20, "item": rows // 100, "rating": 5, "timestamp": 10**9}
    log = pd.DataFrame({name: 1 + luck.integers(size, size=rows) for name, size in columns.items()})
    log.to_csv(file, index=False)


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](**json.loads(sys.argv[2]))))
