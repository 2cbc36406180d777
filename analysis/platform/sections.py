"""The body of a platform run's report."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import TYPE_CHECKING, Any

import pandas as pd

from ...environments.dataset import USER_GROUPS
from ..measures import ALL
from ..plots import capitalised, drift, select
from ..report.section import Section
from ..wording import with_interval
from . import figures

if TYPE_CHECKING:
    from .analysis import PlatformAnalysis

POPULARITY = ("pick_gini", "coverage", "mean_popularity", "repeat_share", "conformity", "unpredictability")
USERS = ("pick_rate", "taste_drift", "homogenisation", "taste_entropy")
GROUPS = "Niche and mainstream users are the fifths whose starting histories are least and most popular."


def sections(analysis: "PlatformAnalysis") -> Iterator[Section]:
    run = analysis.run
    yield Section(
        "Drift",
        [
            explained(analysis, analysis.headline),
            "Every arm drifts, because users use up the items that suit them. Only a difference from the "
            "control shows what a recommender does.",
        ],
        {"drift": drift(run)},
        [late_levels(analysis)],
    )
    if len(run.effects):
        yield Section(
            "Effects",
            [
                f"Each arm less '{run.control}' under the same seed, so with the same people and the same luck, "
                "unless it changes `data` or `luck`. A change is called clear if it holds at 5% after Holm's "
                "adjustment over all arms and headline metrics; the intervals themselves are not adjusted."
            ],
            {"effects": drift(run, effects=True)},
            [_effects(analysis)],
        )
        bias = next((metric for metric in analysis.headline if metric not in figures.BENEFITS), "exposure_gini")
        yield Section(
            "Bias against benefit",
            [f"Each arm's mean in rounds {analysis.late_from} to {analysis.last_round}."],
            {"trade-off": figures.trade_off(run, bias)},
        )
        if len(by_group := _group_effects(analysis)):
            yield Section("Effects by user group", [GROUPS], tables=[by_group])
    has_history = len(select(run.metrics, "popularity_lift"))
    lift = {"popularity-lift": drift(run, ["popularity_lift"], USER_GROUPS)} if has_history else {}
    yield Section(
        "Popularity",
        [explained(analysis, [*POPULARITY, "popularity_lift"]), GROUPS],
        {"popularity": drift(run, POPULARITY), **lift},
    )
    yield Section("Position", position_notes(analysis), {"position": figures.slots(run)})
    failures = ["failure_rate"] * bool(select(run.metrics, "failure_rate")["value"].any())
    yield Section("Users", [explained(analysis, [*USERS, *failures])], {"users": drift(run, [*USERS, *failures])})


def explained(analysis: "PlatformAnalysis", metrics: Sequence[str]) -> str:
    measured = set(analysis.run.metrics["metric"].unique())
    meanings = [analysis.meaning(metric) for metric in metrics if metric in measured]
    return " ".join(f"{capitalised(m.label)}: {m.text[0].lower()}{m.text[1:]}" for m in meanings if m.text)


def late_levels(analysis: "PlatformAnalysis") -> pd.DataFrame:
    arms = analysis.run.arms
    columns = {f"Mean of rounds {analysis.late_from} to {analysis.last_round}": arms}
    for metric in analysis.headline:
        rows = [analysis.late(metric, arm) for arm in arms]
        columns[capitalised(analysis.meaning(metric).label)] = [with_interval(row) if row else "" for row in rows]
    return pd.DataFrame(columns)


def _differences(analysis: "PlatformAnalysis") -> dict[tuple[str, str, str], str]:
    """By arm, metric and group."""
    effects = analysis.run.effects
    late = effects.loc[effects["round"] == analysis.last_round].to_dict("records")
    return {(row["arm"], row["metric"], row["group"]): with_interval(row, signed=True) for row in late}


def _effects(analysis: "PlatformAnalysis") -> pd.DataFrame:
    found = _differences(analysis)
    return pd.DataFrame(
        {
            "Arm": row["arm"],
            "Metric": analysis.meaning(row["metric"]).label,
            "Verdict": _verdict(row),
            "Late difference": with_interval(row, signed=True),
            "Difference in change per round": found.get((row["arm"], f"{row['metric']}_slope", ALL), ""),
        }
        for row in analysis.run.verdicts.to_dict("records")
    )


def _group_effects(analysis: "PlatformAnalysis") -> pd.DataFrame:
    found, rows = _differences(analysis), []
    for arm, metric in product(analysis.run.arms[1:], analysis.headline):
        cells = {f"{group.capitalize()} users": found.get((arm, f"{metric}_late", group), "") for group in USER_GROUPS}
        if sum(map(bool, cells.values())) > 1:
            rows.append({"Arm": arm, "Late difference in": analysis.meaning(metric).label} | cells)
    return pd.DataFrame(rows)


def _verdict(row: Any) -> str:
    if row["seeds"] < 2:
        return "none from one seed"
    return ("higher" if row["mean"] > 0 else "lower") if row["clear"] else "no clear change"


def position_notes(analysis: "PlatformAnalysis") -> list[str]:
    run, mind = analysis.run, analysis.run.worlds[0].settings["mind"]
    picks, widest = select(run.metrics, "probe_picks")["value"], max(map(len, analysis.pools))
    pooling = f"pools up to {widest} neighbouring rounds and " if widest > 1 else ""
    extremes = dict.fromkeys(f"{count:,.0f}" for count in (picks.min(), picks.max()))
    notes = [
        "Click rate by slot is not position bias: a better ranker steepens it too. So users are also asked about "
        "the same slate in a random order, and the answer changes nothing. The dashed line is no bias.",
        f"Each estimate {pooling}rests on {' to '.join(extremes)} such picks per seed."
        if picks.any()
        else "This run has no picks on probes, so position bias is not measured: raise protocol.probe_share.",
    ]
    if mind["kind"] == "embedding":
        notes.append(
            "With the embedding mind the slot effect is an input, and stays flat over the rounds unless mind.trust "
            "is set. The slots' shares can still move: sharper tastes leave less for position to decide."
        )
    else:
        notes.append("This mind's taste is unobserved, which shrinks the log-odds towards 0. Rely on the shares.")
    return notes
