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
from contextlib import chdir
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent / "tests"))
from loopback import Loopback  # noqa: E402

COMMAND = str(Path(sys.executable).with_name("recdrift"))
RANKERS = ("als", "random", "popularity", "content", "item_knn", "bpr", "sequential", "sasrec")
RERANKERS = ("tail_boost", "diversity", "calibration", "exploration")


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
    def text(cell):
        return f"{cell:{',.3g' if cell < 999 else ',.0f'}}" if isinstance(cell, float) else str(cell)

    print(f"| {' | '.join(map(text, cells))} |", flush=True)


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


def in_turn(figure, **contenders):
    """Each contender's median run by that figure, of three taken in turn: a shared machine's speed wanders."""
    runs = [{name: do() for name, do in contenders.items()} for _ in range(3)]
    return {name: sorted((run[name] for run in runs), key=lambda took: took[figure])[1] for name in contenders}


def peers():
    heading("ALS, slate 10, retrained every round", "User-steps/s", "Peak MB", "recdrift's speed", "recdrift's memory")
    for users, items in ((1000, 1000), (10_000, 5000)):
        size = {"users": users, "items": items}
        contenders = {
            "recdrift": partial(work, "platform", changes=world(users, items, 20)),
            "stock-parts loop": partial(work, "stock_parts", **size, seed=OPTIONS.seed),
        } | ({"T-RECS": partial(work, "trecs", OPTIONS.trecs, **size)} if OPTIONS.trecs else {})
        found = in_turn("rate", **contenders)
        ours, label = found.pop("recdrift"), f"{users:,} x {items:,}"
        row(f"recdrift, {label}", ours["rate"], ours.megabytes, "", "")
        row(f"recdrift, {label}, with set-up", ours["whole_rate"], ours.megabytes, "", "")
        for name, took in found.items():
            ratios = f"{ours['rate'] / took['rate']:.1f}x", f"{ours.megabytes / took.megabytes:.2f}x"
            row(f"{name}, {label}", took["rate"], took.megabytes, *ratios)


def million():
    heading("10 rounds, 5,000 items, every table kept", "Seconds", "Cost per user-step", "Peak MB")
    sizes = {str(users): partial(work, "platform", changes=world(users, 5000, 10)) for users in (10**4, 10**5, 10**6)}
    largest = sizes.pop("1000000")
    runs = {int(users): took for users, took in in_turn("whole_rate", **sizes).items()} | {10**6: largest()}
    for users, took in runs.items():
        rate = took["whole_rate"]
        row(f"{users:,} users", users * 10 / rate, f"{runs[10_000]['whole_rate'] / rate:.2f}x", took.megabytes)


def rankers():
    sizes, als = ((1000, 1000), (8000, 4000)), []
    heading("Against ALS", *(f"{way}, {n:,} x {m:,}" for n, m in sizes for way in ("A round", "Command")))
    kinds = [kind for kind in RANKERS if kind != "sasrec" or find_spec("torch")]
    models = {kind: {"recommender.kind": kind} for kind in kinds}
    for name, model in (models | {f"als with {name}": {"recommender.rerank": name} for name in RERANKERS}).items():
        seconds = []
        for users, items in sizes:
            changes = world(users, items, 5, **model)
            seconds.append(users / work("platform", changes=changes)["rate"])
            seconds.append(timed(COMMAND, "run", "quickstart", *sets(changes)).seconds)
        ratios = [f"{own / base:.2f}x" for own, base in zip(seconds, als, strict=False)]
        row(name, *(ratios or [f"{own:.3g} s" for own in seconds]))
        als = als or seconds


def llm():
    def rate(calls):
        return len(calls) / (calls[-1].at - calls[0].at + 0.5)

    heading("LLM calls, against the mock", "recdrift", "Peer", "Against the peer")
    with Loopback(delay=lambda call: 0.5) as server:
        changes = world(64, 1000, 10, mind=server.mind(concurrency=64), seeds=[OPTIONS.seed + n for n in range(4)])
        work("language", changes=changes)
        ours, calls = rate(server.calls), list(server.calls)
        Path("bodies.json").write_text(json.dumps([call.body for call in calls]))
        work("bare_litellm", url=server.url, concurrency=64)
        bare = rate(server.calls[len(calls) + 1 :])  # its first request, sent alone, is a warm-up
        row("requests/s with 0.5 s replies, against the bare loop", ours, bare, f"{ours / bare:.2f}x")
    with Loopback() as server:
        changes["mind"] = server.mind(concurrency=64, price={"input": 0.1, "output": 0.1})
        loop = partial(work, "bare_litellm", url=server.url, concurrency=64)
        found = in_turn(
            "cpu_ms",
            ours=partial(work, "language", changes=changes, in_detail=True),
            bare=loop,
            tuned=partial(loop, tuned=True),
        )
    ours = found["ours"]
    for name, own, peer in (
        ("CPU ms per call, against the bare loop", ours["cpu_ms"], found["bare"]["cpu_ms"]),
        ("the same, against the tuned loop", ours["cpu_ms"], found["tuned"]["cpu_ms"]),
        ("the same, less embedding the memories", ours["cpu_ms_embedded"], found["tuned"]["cpu_ms"]),
    ):
        row(name, own, peer, f"{own - peer:+.1f} ms")
    row("seconds of a replay, against its run", ours["replay"], ours["run"], f"{ours['run'] / ours['replay']:.1f}x")


def steps(large, mind):
    """By label: a command, what it works on, and its settings. Each folder is named after its scenario."""

    def sized(**sizes):
        return {"seeds": [OPTIONS.seed]} | {key.replace("_", "."): pair[large] for key, pair in sizes.items()}

    platform = sized(data_users=(500, 5000), data_items=(1000, 3000), protocol_rounds=(5, 5))
    spoken = sized(data_users=(20, 100), protocol_rounds=(5, 5)) | {"mind": mind, "protocol.probe_share": 1}
    spoken |= {"arms": {}}
    return {
        "`data`": ("data", f"../log-{large}.csv", {}),
        "platform": ("run", "quickstart", platform),
        "resume for a sixth round": ("run", "quickstart", platform | {"protocol.rounds": 6}),
        "`replay`": ("replay", "quickstart", {}),
        "analysis alone": ("measure", "quickstart", {}),
        "`report`, with the analysis": ("report", "quickstart", {}),
        "propagation": ("run", "propagation", sized(data_users=(200, 2000))),
        "AgentCF": ("run", "agentcf", sized(data_users=(100, 500), protocol_draws=(2, 2))),
        "AFL": ("run", "afl", sized(data_users=(100, 1000))),
        "audit": ("run", "audit", sized(data_users=(200, 2000), protocol_users=(200, 2000))),
        "`estimate`": ("estimate", "popularity-feedback", spoken),
        "platform, mock": ("run", "popularity-feedback", spoken),
        "`calibrate`": ("calibrate", "popularity-feedback", {}),
        "InteRecAgent, mock": (
            *("run", "interecagent"),
            sized(protocol_cases=(2, 8), data_items=(1000, 20_000)) | {"mind": mind},
        ),
        "Agentverse, mock": ("run", "agentverse", sized(data_users=(1, 4)) | {"mind": mind}),
    }


def features():
    def by_command(command, subject, changes):
        if command == "measure":
            return ""
        out = {"run": ("--out", subject), "replay": ("--out", "again")}.get(command, ())
        return timed(COMMAND, command, subject, *out, *sets(changes)).seconds

    heading("Seconds", "Command, small", "Python, small", "Command, large", "Python, large")
    columns = []
    with Loopback() as server:
        for large, rows in enumerate((10_000, 1_000_000)):
            work("write_log", file=f"log-{large}.csv", rows=rows, seed=OPTIONS.seed)
            planned = steps(large, server.mind())
            with chdir(tempfile.mkdtemp(dir=".")):
                columns.append({label: by_command(*step) for label, step in planned.items()})
            with chdir(tempfile.mkdtemp(dir=".")):
                columns.append(work("features", steps=planned).said)
    for label in columns[0]:
        row(label, *(column[label] for column in columns))


PARTS = {part.__name__: part for part in (start_up, peers, million, rankers, llm, features)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; all by default")
    parser.add_argument("--trecs", type=os.path.abspath, help="the Python that has T-RECS")
    parser.add_argument("--seed", type=int, default=random.randrange(1000, 10**6))
    OPTIONS = parser.parse_args()
    print(f"Seed {OPTIONS.seed}, {os.cpu_count()} cores.")
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        for name in OPTIONS.parts or PARTS:
            PARTS[name]()
