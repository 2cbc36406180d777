"""The body of the report on InteRecAgent's evaluations."""

import textwrap
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import pandas as pd
from matplotlib.figure import Figure

from ..platform.sections import explained
from ..plots import capitalised, draw_band, line_style, panels, select, styled
from ..report.section import Section
from ..run import WorldTables
from ..wording import number, with_interval
from .scores import CONDUCT

if TYPE_CHECKING:
    from .analysis import InteRecAgentAnalysis

INTERVALS = "Intervals are 95%, bootstrapped over cases."
SAMPLE_TURNS = 10


def sections(analysis: Any) -> Iterator[Section]:
    run = analysis.run
    figures = {"scores": _scores(analysis)}
    if len(select(run.summary, "hit_by_turn", None)):
        figures["hits-by-turn"] = _hits_by_turn(analysis)
    judged = (
        "A hit is the held-out item's own id among the items shown; a mention in the text is not one. "
        f"{INTERVALS} Where all cases score alike, there is no interval."
    )
    yield Section("Scores", [explained(analysis, analysis.headline), judged], figures)
    if len(run.verdicts):
        compared = (
            f"Each arm less '{run.control}', on the cases that both completed. A difference is called clear if it "
            "holds at 5% after Holm's adjustment over this table."
        )
        yield Section("Differences", [compared], tables=[_differences(analysis)])
    yield Section("Cost and conduct", [explained(analysis, CONDUCT)], tables=[_conduct(analysis)])
    if sample := _sample(run.worlds[0]):
        yield sample


@styled
def _scores(analysis: "InteRecAgentAnalysis") -> Figure:
    run, metrics = analysis.run, [*analysis.headline, "calls_per_turn"]
    figure, grid = panels(run, len(metrics), note=INTERVALS, height=1.1 + 0.36 * len(run.arms))
    for axes, metric in zip(grid, metrics, strict=True):
        for place, arm in enumerate(run.arms):
            if row := analysis.results(arm).get(metric):
                axes.barh(place, row["mean"], 0.3, color=line_style(place)["color"], alpha=0.6)
                axes.hlines(place, row["low"], row["high"], color="black", linewidth=1)
            text = f" {textwrap.shorten(arm, 32, placeholder='…')}: {number(row['mean']) if row else 'none'}"
            axes.text(0, place - 0.2, text, fontsize=8.5, va="bottom")
        axes.set(title=capitalised(analysis.meaning(metric).label), yticks=[], ylim=(len(run.arms) - 0.6, -0.8))
        axes.set_xlim(0, None if select(run.summary, metric)["mean"].any() else 1)
    return figure


@styled
def _hits_by_turn(analysis: "InteRecAgentAnalysis") -> Figure:
    run = analysis.run
    figure, (axes,) = panels(run, 1, run.arms, note=INTERVALS, height=3.2)
    for place, arm in enumerate(run.arms):
        rows = select(run.summary, "hit_by_turn", None, arm)
        aside = 0.03 * (place - (len(run.arms) - 1) / 2)  # so that equal arms do not hide each other
        draw_band(axes, rows["group"].astype(int) + aside, rows, **line_style(place))
    axes.set(title="Share of dialogues with a hit so far", xlabel="turn")
    axes.set_ylim(0, None if select(run.summary, "hit_by_turn", None)["mean"].any() else 1)
    return figure


def _differences(analysis: "InteRecAgentAnalysis") -> pd.DataFrame:
    return pd.DataFrame(
        {
            "Arm": row["arm"],
            "Metric": analysis.meaning(row["metric"]).label,
            "Difference": with_interval(row, signed=True),
            "Cases": row["seeds"],
            "Verdict": "no clear change" if not row["clear"] else "higher" if row["mean"] > 0 else "lower",
        }
        for row in analysis.run.verdicts.to_dict("records")
    )


def _conduct(analysis: "InteRecAgentAnalysis") -> pd.DataFrame:
    def cell(arm: str, metric: str) -> str:
        row = analysis.results(arm).get(metric)
        return "" if row is None else f"{row['mean']:.0%}" if metric.endswith("_share") else number(row["mean"])

    arms = analysis.run.arms
    columns = {capitalised(analysis.meaning(metric).label): [cell(arm, metric) for arm in arms] for metric in CONDUCT}
    return pd.DataFrame({"Arm": arms} | columns)


def _sample(world: WorldTables) -> Section | None:
    """The first case with a turn: not one chosen for its outcome."""
    turns: Any = world.table("turns")
    if not len(turns):
        return None
    user, titles = turns["user"].iloc[0], world.dataset.titles

    def own(table: str) -> list[Any]:
        rows: Any = world.table(table)
        return rows.loc[rows["user"] == user].to_dict("records") if len(rows) else []

    (case,), shown = own("cases"), own("recommendations")
    steps = own("tool_steps")
    table = pd.DataFrame(
        {
            "Turn": turn["turn"],
            "User": turn["message"],
            "Tools, by attempt": "; ".join(
                f"({s['attempt']}) {s['tool']}: {s['outcome'][:80]}" for s in steps if s["turn"] == turn["turn"]
            ),
            "Answer": turn["reply"],
            "Shown": "; ".join(titles[row["item"]] for row in shown if row["turn"] == turn["turn"]),
        }
        for turn in own("turns")[:SAMPLE_TURNS]
    )
    about = (
        f"The first case of '{world.arm}'. The user has {titles[case['item']]} in mind; outcome: {case['status']}. "
        "The tables turns, tool_steps and recommendations hold every dialogue."
    )
    return Section("One dialogue", [about], tables=[table])
