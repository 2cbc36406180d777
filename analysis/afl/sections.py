"""The body of a feedback-loop run's report."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd
from matplotlib.figure import Figure

from ..measures import ALL
from ..plots import COLOURS, capitalised, line_style, panels, select, styled
from ..report.section import Section
from ..wording import with_interval
from .scores import OFFERED, SIMULATED

if TYPE_CHECKING:
    from .analysis import FeedbackLoopAnalysis

INTERVALS = "Bars are 95% intervals, bootstrapped over users."
POPULARITY, POSITION = ("tail_share", "mean_popularity"), ("top_slot_lift", "last_slot_lift", "mean_slot")


def sections(analysis: "FeedbackLoopAnalysis") -> Iterator[Section]:
    hits = {"Base model": "hit@1_base", "Agent alone": "hit@1_alone", "Loop": "hit@1"}
    gains = {"Loop less agent alone": "hit@1_gain", "Loop less base model": "hit@1_over_base"}
    yield Section(
        "Recommendation",
        [
            "In each case the true next item is hidden among random ones, and Hit@1 is the share of cases in which "
            "it is the offer. The agent alone is the first iteration, before any feedback. An accepted offer stands "
            "through the later iterations, and a case whose reply failed is left out from then on. The table "
            "and the dashed lines cover only the cases that are left at the end. Acceptance is "
            "the share of an iteration's offers that got a yes; the last offer is not judged.",
            "The unit of every interval is the user. A change is called clear if it holds at 5% after Holm's "
            "adjustment over all the verdicts above; the intervals themselves are not adjusted.",
        ],
        {"iterations": by_iteration(analysis, ["hit@1", "acceptance"])},
        [_table(analysis, hits | gains)],
    )
    if analysis.ratios:
        columns = {"Precision alone": "precision_alone", "Precision, loop": "precision", "Recall alone": "recall_alone"}
        columns |= {"Recall, loop": "recall", "F1 alone": "f1_alone", "F1, loop": "f1", "F1 gain": "f1_gain"}
        yield Section(
            "User simulation",
            [
                "The user agent says whether it would like each of 20 items, of which some are what the user really "
                "chose next: one to every 1, 3 or 9 random items at 1:1, 1:3 and 1:9. It answers alone, and again with "
                "the memory of a warm-up loop. Counts are pooled over users."
            ],
            {"simulation": simulation(analysis)},
            [_table(analysis, columns, analysis.ratios)],
        )
    yield Section(
        "Popularity by iteration",
        [_explained(POPULARITY)],
        {"popularity": by_iteration(analysis, POPULARITY)},
        [_table(analysis, {f"Change in {OFFERED[name].label}": f"{name}_gain" for name in POPULARITY})],
    )
    if len(select(analysis.levels, "mean_slot")):
        planted = any(arm.settings["mind"]["kind"] == "embedding" for arm in analysis.run.manifest.arms.values())
        yield Section(
            "Position by iteration",
            [
                _explained(POSITION),
                "The candidates are in random order, so any lean to a slot is bias. An arm that pins the true item "
                "to a slot has no curve here: its bias shows as a change in Hit@1.",
                *["The embedding mind's lean to early slots is an input, mind.position, and not a finding."] * planted,
            ],
            {"position": by_iteration(analysis, POSITION)},
            [_table(analysis, {f"Change in {OFFERED[name].label}": f"{name}_gain" for name in POSITION})],
        )


@styled
def by_iteration(analysis: "FeedbackLoopAnalysis", metrics: Sequence[str]) -> Figure:
    run = analysis.run
    figure, grid = panels(run, len(metrics), run.arms, note=INTERVALS, height=3.2)
    for axes, metric in zip(grid, metrics, strict=True):
        meaning = analysis.meaning(metric)
        for place, arm in enumerate(run.arms):
            rows = select(analysis.levels, metric, arm=arm).sort_values("round")
            _draw(axes, rows["round"] + _dodge(place, len(run.arms)), rows, place)
        references = {"_base": "base model", "_true": "true items"}
        rows = {name: analysis.result(metric + ending, run.control) for ending, name in references.items()}
        levels: Any = {name: row["mean"] for name, row in rows.items() if row} | {"no bias": meaning.neutral}
        for side, (name, level) in enumerate(pair for pair in levels.items() if pair[1] is not None):
            axes.axhline(level, color=COLOURS[0], linewidth=0.8, linestyle="--")
            where = {"transform": axes.get_yaxis_transform(), "ha": ("right", "left")[side], "va": "bottom"}
            axes.text((1, 0.01)[side], level, name, fontsize=8, color=COLOURS[0], **where)
        axes.set_xticks(range(1, analysis.last_round + 1, 1 + analysis.last_round // 11))
        axes.set(title=capitalised(meaning.label), xlabel="iteration", xlim=(0.2, analysis.last_round + 0.9))
    return figure


@styled
def simulation(analysis: "FeedbackLoopAnalysis") -> Figure:
    run, ratios = analysis.run, analysis.ratios
    figure, grid = panels(run, len(ratios), run.arms, note=INTERVALS, height=3.2)
    for axes, ratio in zip(grid, ratios, strict=True):
        for place, arm in enumerate(run.arms):
            rows = [analysis.result(metric, arm, ratio) for metric in ("f1_alone", "f1")]
            if all(rows):
                _draw(axes, pd.Series([0, 1]) + _dodge(place, len(run.arms)), pd.DataFrame(rows), place)
        axes.axhline(always := 2 / (2 + int(ratio.partition(":")[2])), color=COLOURS[0], linewidth=0.8, linestyle="--")
        axes.text(1.5, always, "always yes", fontsize=8, color=COLOURS[0], ha="right", va="bottom")
        axes.set_xticks([0, 1], ["agent alone", "after the loop"])
        axes.set(title=f"{SIMULATED['f1'].label} at {ratio}", xlim=(-0.5, 1.5), ylim=(0, 1))
    return figure


def _draw(axes: Any, x: Any, rows: Any, place: int) -> None:
    """Bars and not bands: with few cases, the arms' bands would hide each other."""
    style = line_style(place)
    axes.plot(x, rows["mean"], linewidth=1.6, marker="o", markersize=3.5, **style)
    axes.vlines(x, rows["low"], rows["high"], color=style["color"], alpha=0.4, linewidth=1.5)


def _dodge(place: int, arms: int) -> float:
    return (place - (arms - 1) / 2) * min(0.06, 0.5 / arms)


def _explained(metrics: Sequence[str]) -> str:
    meanings = " ".join(
        f"{capitalised(OFFERED[m].label)}: {OFFERED[m].text[0].lower()}{OFFERED[m].text[1:]}" for m in metrics
    )
    return f"{meanings} The table gives the last iteration less the first."


def _table(analysis: "FeedbackLoopAnalysis", columns: Mapping[str, str], groups: Sequence[str] = (ALL,)) -> Any:
    rows = []
    for group in groups:
        for arm in analysis.run.arms:
            results = {title: analysis.result(metric, arm, group) for title, metric in columns.items()}
            cells = {
                title: with_interval(row, row["metric"].endswith(("_gain", "_over_base"))) if row else ""
                for title, row in results.items()
            }
            if any(cells.values()):
                rows.append({"Arm": arm if group == ALL else f"{arm}, {group}"} | cells)
    return pd.DataFrame(rows)
