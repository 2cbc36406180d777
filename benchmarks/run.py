"""Times every feature, through the command and through Python, on small and large inputs.

    python benchmarks/run.py [PART...] [--trecs PYTHON] [--seed N]

Each measurement runs in a process of its own. The inputs are demo worlds drawn from --seed, a new one by default, so
that nothing is tuned to them. LLM figures come from a mock on loopback, and say nothing of any model.
T-RECS needs its own Python 3.8, with `pip install trecs==0.2.1 numpy==1.23.5`.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent / "tests"))
COMMAND = str(Path(sys.executable).with_name("recdrift"))
RANKERS = ("random", "popularity", "content", "item_knn", "als", "bpr", "sequential")


@dataclass
class Took:
    seconds: float
    megabytes: float
    said: dict

    def __getitem__(self, name):
        return self.said[name]


def timed(*command, status=0):
    """Wall time and peak memory of a command, and the JSON that it prints last, if any."""
    with tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, stderr=errors, text=True)
        last = ["", *process.stdout.read().splitlines()][-1]
        _, ended, used = os.wait4(process.pid, 0)
        errors.seek(0)
        assert os.waitstatus_to_exitcode(ended) == status, errors.read()
    return Took(time.perf_counter() - start, used.ru_maxrss / 1024, json.loads(last) if last.startswith("{") else {})


def work(function, python=sys.executable, **arguments):
    return timed(python, HERE / "work.py", function, json.dumps(arguments))


def sets(changes):
    return [word for key, value in changes.items() for word in ("--set", f"{key}={json.dumps(value)}")]


def world(users, items, rounds, **changes):
    return {
        "arms": {},
        "seeds": [OPTIONS.seed],
        "data.users": users,
        "data.items": items,
        "protocol.rounds": rounds,
    } | changes


def row(*cells):
    print(
        "| "
        + " | ".join(
            f"{cell:,.3g}"
            if isinstance(cell, float) and cell < 999
            else f"{cell:,.0f}"
            if isinstance(cell, float)
            else str(cell)
            for cell in cells
        )
        + " |",
        flush=True,
    )


def heading(*cells):
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


def start_up():
    def best(*command, **options):
        return min(timed(*command, **options).seconds for _ in range(3))

    os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = os.environ["LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS"] = "True"
    litellm = best(sys.executable, "-c", "import litellm")
    heading("Start-up", "Seconds", "Against `import litellm`")
    for name, seconds in {
        "`import litellm`": litellm,
        "`recdrift --help`": best(COMMAND, "--help"),
        "a scenario error": best(COMMAND, "run", "quickstart", "--set", "seed=1", status=2),
    }.items():
        row(name, seconds, seconds / litellm)


def peers():
    heading("ALS, slate 10, retrained every round", "User-steps/s", "Peak MB", "recdrift's speed", "recdrift's memory")
    for users, items in ((1000, 1000), (10_000, 5000)):
        ours = work("platform", changes=world(users, items, 20))
        others = {
            "recdrift": ours,
            "stock-parts loop": work("stock_parts", users=users, items=items, seed=OPTIONS.seed),
        }
        if OPTIONS.trecs:
            others["T-RECS"] = work("trecs", OPTIONS.trecs, users=users, items=items)
        for name, took in others.items():
            ratios = f"{ours['rate'] / took['rate']:.1f}x", f"{ours.megabytes / took.megabytes:.2f}x"
            row(
                f"{name}, {users:,} x {items:,}",
                took["rate"],
                took.megabytes,
                *(ratios if took is not ours else ("", "")),
            )
        row(f"recdrift, {users:,} x {items:,}, with set-up", ours["whole_rate"], ours.megabytes, "", "")


def million():
    heading("10 rounds, 5,000 items, every table kept", "Seconds", "Microseconds per user-step", "Peak MB")
    for users in (10_000, 100_000, 1_000_000):
        took = work("platform", changes=world(users, 5000, 10))
        row(f"{users:,} users", users * 10 / took["whole_rate"], 1e6 / took["whole_rate"], took.megabytes)


def rankers():
    heading("User-steps/s of whole rounds", "1,000 x 1,000", "8,000 x 4,000")
    for kind in RANKERS:
        sizes = [world(*size, 4, **{"recommender.kind": kind}) for size in ((1000, 1000), (8000, 4000))]
        row(kind, *(work("platform", changes=changes)["rate"] for changes in sizes))
    for rerank in ("tail_boost", "diversity", "calibration", "exploration"):
        sizes = [world(*size, 4, **{"recommender.rerank": rerank}) for size in ((1000, 1000), (8000, 4000))]
        row(f"als with {rerank}", *(work("platform", changes=changes)["rate"] for changes in sizes))


def llm():
    from loopback import Loopback

    heading("LLM calls, against the mock", "recdrift", "Bare LiteLLM loop", "Ratio")
    with Loopback(delay=lambda call: 0.5) as server:
        changes = world(64, 1000, 10, mind=server.mind(concurrency=64), seeds=4)
        work("language", changes=changes)
        ours, calls = len(server.calls) / (server.calls[-1].at - server.calls[0].at + 0.5), list(server.calls)
        Path("bodies.json").write_text(json.dumps([call.body for call in calls]))
        work("bare_litellm", url=server.url, concurrency=64)
        bare = len(calls) / (server.calls[-1].at - server.calls[len(calls)].at + 0.5)
        row("requests/s, 0.5 s replies, 64 in flight", ours, bare, ours / bare)
    with Loopback() as server:
        changes["mind"] = server.mind(concurrency=64, price={"input": 0.1, "output": 0.1})
        ours, bare = (
            work("language", changes=changes, replay=True),
            work("bare_litellm", url=server.url, concurrency=64),
        )
        for name, loop in (
            ("", bare),
            (
                ", the loop's model registered too",
                work("bare_litellm", url=server.url, concurrency=64, introduced=True),
            ),
        ):
            row(f"CPU ms per call{name}", ours["cpu_ms"], loop["cpu_ms"], f"{ours['cpu_ms'] - loop['cpu_ms']:+.1f} ms")
        row(
            "replay against that run, seconds",
            f"{ours['replay']:.2f} and {ours['run']:.2f}",
            "",
            ours["run"] / ours["replay"],
        )


def features():
    from loopback import Loopback

    heading("Seconds", "Command, small", "Python, small", "Command, large", "Python, large")
    with Loopback() as server:
        mind, seed = {"mind": server.mind()}, {"seeds": [OPTIONS.seed]}
        studies = {
            "quickstart": ({"protocol.rounds": 5}, {"protocol.rounds": 5, "data.users": 5000, "data.items": 3000}),
            "agentcf": ({"protocol.draws": 2}, {"protocol.draws": 2, "data.users": 500}),
            "propagation": ({"data.users": 200}, {"data.users": 2000}),
            "afl": ({"data.users": 100}, {"data.users": 1000}),
            "interecagent": (mind | {"protocol.cases": 2}, mind | {"protocol.cases": 8, "data.items": 20_000}),
            "agentverse": (mind | {"data.users": 1}, mind | {"data.users": 4}),
        }
        for name, sizes in studies.items():
            cells = {"run": [], "resume when done": [], "replay": [], "measure and report": []}
            for place, changes in enumerate(size | seed for size in sizes):
                out, inside = f"{name}-{place}", work("features", name=name, changes=changes)
                run = ("run", name, "--out", out, *sets(changes))
                commands = (run, run, ("replay", out, "--out", f"{out}-again"), ("report", out))
                for (step, times), command in zip(
                    cells.items(), commands if name == "quickstart" else commands[:1], strict=False
                ):
                    times += [timed(COMMAND, *command).seconds, inside[step]]
            for step, times in cells.items():
                if times:
                    row(f"{name}: {step}", *times)
    times = []
    for rows in (10_000, 1_000_000):
        loading = work("loading", rows=rows, seed=OPTIONS.seed)
        times += [timed(COMMAND, "data", "log.csv").seconds, loading["seconds"]]
    row("loading 10,000 and 1,000,000 rows", *times)


PARTS = {part.__name__: part for part in (start_up, peers, million, rankers, llm, features)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; all by default")
    parser.add_argument("--trecs", type=os.path.abspath, help="the Python that has T-RECS")
    parser.add_argument("--seed", type=int, default=random.randrange(1000, 10**6))
    OPTIONS = parser.parse_args()
    print(f"Seed {OPTIONS.seed}, {os.cpu_count()} cores.")
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        for name in OPTIONS.parts or PARTS:
            PARTS[name]()
