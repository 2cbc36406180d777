"""Checks the estimates against known truths: python benchmarks/evidence.py CHECK [ARGUMENT]

    coverage [STUDIES]   do 95% intervals cover a planted slot curve and conformity?
    luck [PAIRS]         how often do two arms that differ only in their luck seem to differ?
    confounding          slot shares on real and on shuffled slates, with no bias planted
    pairing [SEEDS]      how many unpaired seeds match five paired ones?
    cooldown [SOURCE]    the quickstart's answer under each recommender.cooldown
    musiclab [FOLDER]    the scenario's figures, beside those of the experiment's downloads_v*_lexorder.txt

Everything runs with the embedding mind.
"""

import sys
from itertools import combinations, count
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from recdrift.analysis.platform.popularity import gini
from recdrift.analysis.plots import select
from recdrift.analysis.wording import with_interval
from recdrift.scenarios import load, run
from scipy.stats import t

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import known_truth

RETRAINING = {"arms": {"frozen": {"recommender.retrain_every": 0}, "retrained": {}}, "protocol.probe_share": 0.0}


def study(name, changes, data=None):
    return run(load(name, changes, data=data), Path(SCRATCH.name) / str(next(FOLDERS)), report=False)


def coverage(studies=1000):
    for name, planted in known_truth.CURVES.items():
        print(name, known_truth.coverage(planted, int(studies)).round(3), sep="\n", flush=True)


def luck(pairs=1000):
    print(f"{known_truth.false_alarms(int(pairs)):.1%} of {pairs} pairs differ")


def confounding():
    print(known_truth.unbiased_slots(2000, 10).sort_index(axis=1).round(3))


def pairing(seeds=20):
    """The fewest seeds per arm whose two-sample interval is as narrow as that of five paired seeds."""
    metrics = study("quickstart", RETRAINING | {"seeds": int(seeds)}).metrics.query("round > 10 and group == 'all'")
    late = metrics.pivot_table("value", ["metric", "seed"], "arm")
    for metric in ("exposure_gini", "tail_share", "satisfaction", "pick_rate"):
        arms = late.loc[metric]
        apart, together = arms.var().sum(), (arms["retrained"] - arms["frozen"]).var()
        width = t.ppf(0.975, 4) * np.sqrt(together / 5)
        needed = next(n for n in count(2) if t.ppf(0.975, 2 * n - 2) * np.sqrt(apart / n) <= width)
        print(f"{metric}: pairing divides the variance by {apart / together:.1f}; {needed} unpaired seeds match")


def cooldown(source="demo"):
    for rounds in (0, 1, 5, 20):
        found = study("quickstart", RETRAINING | {"recommender.cooldown": rounds}, source)
        print(f"cooldown {rounds}:", flush=True)
        for row in found.verdicts.to_dict("records"):
            print(f"  {row['metric']} {with_interval(row, signed=True)}")


def musiclab(folder=None):
    summary = study("musiclab", {}).summary.query("round == 20")
    for metric in ("pick_gini_cumulative", "unpredictability"):
        for row in select(summary, metric).to_dict("records"):
            print(f"{row['arm']}: {metric} {with_interval(row)}")
    for number in (1, 2) if folder else ():
        downloads = np.loadtxt(Path(folder) / f"downloads_v{number}_lexorder.txt", int, delimiter=",")
        social, independent = downloads[:, 1:9].T, downloads[:, 9]
        # The one independent world had twice the people, so it is split in two at random, as in the paper.
        halves = [
            (half, independent - half) for half in np.random.default_rng(0).binomial(independent, 0.5, (1000, 48))
        ]
        print(
            f"experiment {number}: Gini {np.mean([gini(world) for world in social]):.3f} social, "
            f"{gini(independent):.3f} independent; unpredictability {gap(combinations(social, 2)):.4f} social, "
            f"{gap(halves):.4f} independent"
        )


def gap(pairs):
    return np.mean([np.abs(one / one.sum() - other / other.sum()).mean() for one, other in pairs])


if __name__ == "__main__":
    checks = {check.__name__: check for check in (coverage, luck, confounding, pairing, cooldown, musiclab)}
    if not sys.argv[1:] or sys.argv[1] not in checks:
        sys.exit(__doc__)
    SCRATCH, FOLDERS = TemporaryDirectory(), count()
    with SCRATCH:
        checks[sys.argv[1]](*sys.argv[2:])
