"""The body of an AgentCF run's report."""

from collections.abc import Iterator
from itertools import groupby
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ..measures import ALL
from ..plots import COLOURS, capitalised, draw_band, line_style, panels, select, styled
from ..report.section import Section
from ..wording import number, with_interval
from .scores import CUTOFFS, MAIN

if TYPE_CHECKING:
    from .analysis import AgentCFAnalysis

CURVES = ("choice_accuracy", MAIN, "position_sensitivity", "popularity_sensitivity")
INTERVALS = "Intervals are 95%, bootstrapped over users."
SHOWN = 8
METHODS = {
    "ranking": "Each user's held-out item is ranked among negatives. B ranks by the user's and the items' memories; "
    "B+R adds an earlier memory of the user's, and B+H their history. The zero-shot ranker is the same mind with no "
    "memories. No method has seen the test or the validation items. A data set's own candidates may include items "
    "from the user's history.",
    "cold_item": "Each held-out item's memory goes back to its catalogue entry, and it is ranked among trained items: "
    "cold, and once it has learnt from the memories of popular items that are like it, or unlike it.",
    "reviews": "Each user says whether they would get an item that they never had; then again after reading one "
    "review, by the item's adopter who is most like them or least.",
    "advert": "Popular items draft adverts, and revise them on their critics' advice. Users who never had the item "
    "say whether they would get it, on the draft and on the last revision.",
}


def sections(analysis: "AgentCFAnalysis") -> Iterator[Section]:
    run = analysis.run
    by_construction = run.worlds[0].settings["mind"]["kind"] == "embedding"
    for experiment, method in METHODS.items():
        if arms := [arm for arm in analysis.tested_arms if analysis.protocol(arm)["experiment"] == experiment]:
            notes = [method, f"{INTERVALS} A gap is from the arm's own result, user by user, and is not adjusted."]
            if by_construction and experiment == "reviews":
                notes.append(
                    "With the embedding mind these effects are built in: praise moves the item towards its writer's "
                    "taste and criticism away, so a dissimilar user's word works in reverse."
                )
            name = experiment.replace("_", " ")
            yield Section(capitalised(name), notes, {experiment: _bars(analysis, arms)}, [_table(analysis, arms)])
    shown = [metric for metric in CURVES if select(run.summary, metric)["round"].nunique() > (metric == MAIN)]
    if shown:
        meanings = [analysis.meaning(metric) for metric in shown]
        notes = [" ".join(f"{capitalised(m.label)}: {m.text}" for m in meanings)]
        if any(analysis.protocol(arm)["pair_order"] == "negative_first" for arm in run.arms):
            notes.append("With the negative always first, a mind that prefers the second slot scores as accurate.")
        if by_construction and "position_sensitivity" in shown:
            notes.append("With the embedding mind, the pull of slots and of popularity are inputs.")
        yield Section("Sweep by sweep", notes, {"drift": _curves(analysis, shown)})
    yield Section(
        "What the agents wrote",
        [f"A few from '{run.worlds[0].arm}', seed {run.worlds[0].seed}."],
        tables=_texts(analysis),
    )


def _rows(analysis: "AgentCFAnalysis", arms: list[str]) -> list[tuple[str, str, str]]:
    """Label, arm and group."""
    return [
        (analysis.name_of(group, arm) + f" ({arm})" * (len(arms) > 1 and (group == ALL or arm != arms[0])), arm, group)
        for arm in arms
        for group in analysis.final(arm, analysis.metric_of(arm))
        if group != analysis.protocol(arm)["ranking"]
    ]


def _table(analysis: "AgentCFAnalysis", arms: list[str]) -> pd.DataFrame:
    main, rows = analysis.metric_of(arms[0]), _rows(analysis, arms)
    metrics = [f"ndcg@{k}" for k in CUTOFFS] if main == MAIN else [main]
    columns = {"": [label for label, *_ in rows]}
    for metric in (*metrics, f"{main}_gap"):
        found = [analysis.final(arm, metric).get(group) for _, arm, group in rows]
        cells = [with_interval(row, signed=metric not in metrics) if row else "" for row in found]
        columns[capitalised(analysis.meaning(metric).label)] = cells
    table = pd.DataFrame(columns)
    if main == MAIN:
        for slate, arm in _by_slate(analysis, arms).items():
            table.loc[len(table)] = [
                f"random order of {slate}",
                *(number(analysis.chance(arm, m)) for m in metrics),
                "",
            ]
    return table


def _by_slate(analysis: "AgentCFAnalysis", arms: list[str]) -> dict[int, str]:
    """The first arm with each number of candidates, which is what sets the level of chance."""
    firsts: dict[int, str] = {}
    for arm in arms:
        firsts.setdefault(analysis.protocol(arm)["slate"], arm)
    return firsts


@styled
def _bars(analysis: "AgentCFAnalysis", arms: list[str]) -> Figure:
    metric, rows = analysis.metric_of(arms[0]), _rows(analysis, arms)
    note = INTERVALS + " Dashed: a random order." * (metric == MAIN)
    figure, (axes,) = panels(analysis.run, 1, note=note, height=1.1 + 0.27 * len(rows))
    box = axes.get_position()
    axes.set_position((0.3, box.y0, box.x1 - 0.3, box.height))
    for place, (_, arm, group) in enumerate(rows):
        row, colour = analysis.final(arm, metric)[group], COLOURS[1] if group == ALL else COLOURS[0]
        axes.plot([row["low"], row["high"]], [place] * 2, color=colour, linewidth=1.5)
        axes.plot(row["mean"], place, "o", color=colour)
    if metric == MAIN:
        for chance, alike in groupby(range(len(rows)), lambda place: analysis.chance(rows[place][1])):
            places = list(alike)
            axes.plot([chance] * 2, [places[0] - 0.5, places[-1] + 0.5], "--", color=COLOURS[0], linewidth=0.8)
    axes.set_yticks(np.arange(len(rows)), [label[:48] for label, *_ in rows])
    axes.set(ylim=(len(rows) - 0.5, -0.5), xlabel=analysis.meaning(metric).label)
    return figure


@styled
def _curves(analysis: "AgentCFAnalysis", metrics: list[str]) -> Figure:
    run = analysis.run
    lines = {arm: (arm, ALL) for arm in run.arms}
    lines |= {
        f"{arm}: zero-shot": (arm, "zero_shot")
        for arm in run.arms
        if len(select(run.summary, "position_sensitivity", "zero_shot", arm))
    }
    figure, grid = panels(run, len(metrics), list(lines), note=INTERVALS)
    for axes, metric in zip(grid, metrics, strict=True):
        meaning = analysis.meaning(metric)
        for place, (arm, group) in enumerate(lines.values()):
            own = select(run.summary, metric, group, arm).sort_values("round")
            if len(own) > 1 or analysis.protocol(arm)["sweeps"] == 1:
                draw_band(axes, own["round"], own, **line_style(place))
        if meaning.neutral is None:
            ranking = [arm for arm in run.arms if len(select(run.summary, metric, arm=arm))]
            for slate, arm in _by_slate(analysis, ranking).items():
                chance, where = analysis.chance(arm), {"transform": axes.get_yaxis_transform(), "ha": "right"}
                axes.axhline(chance, color=COLOURS[0], linewidth=0.8, linestyle="--")
                axes.text(1, chance, f"random order of {slate}", fontsize=8, color=COLOURS[0], va="bottom", **where)
        else:
            axes.axhline(meaning.neutral, color=COLOURS[0], linewidth=0.8, linestyle="--")
        axes.set(title=capitalised(meaning.label), xlabel="sweep")
    return figure


def _texts(analysis: "AgentCFAnalysis") -> list[pd.DataFrame]:
    world = analysis.run.worlds[0]
    memories: Any = world.table("memories", ["kind", "agent", "version", "text"])
    newest = memories.drop_duplicates(["kind", "agent"], keep="last").sort_values(
        "version", ascending=False, kind="stable"
    )
    tables = [newest.groupby("kind").head(SHOWN // 2).sort_values("kind", ascending=False, kind="stable")]
    if "messages" in world.folder.table_names:
        messages: Any = world.table("messages", ["item", "group", "author", "text"]).head(SHOWN + 1)
        tables.append(messages.assign(item=[world.dataset.titles[item] for item in messages["item"]]))
    return [table.rename(columns=str.capitalize) for table in tables]
