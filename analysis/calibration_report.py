"""The page that shows how far a calibrated mind can stand in for an LLM."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from .calibration import ENOUGH_PROBES, Cases, Fit, separates_rank
from .plots import band_note, capitalised, draw_band, line_style, panels, select, styled
from .provenance import Provenance
from .report.page import write_page
from .report.section import Section
from .run import Run
from .wording import counted, number, with_interval

METRICS = ("exposure_gini", "pick_gini", "top_slot_lift", "pick_rate")
CONTROLS = {"rank": "rank", "level": "level of the counts"}


def write_calibration_report(
    folder: Path,
    run: Run,
    stand_in: Run,
    cases: Cases,
    fit: Fit,
    scores: pd.DataFrame,
    ratings: dict[str, float] | None,
) -> list[str]:
    """Returns the findings."""
    held_out = scores.set_index("model")
    own = held_out.loc["calibrated mind"]
    gain = with_interval({"mean": own["gain"], "low": own["low"], "high": own["high"]}, signed=True)
    findings = [
        f"On {counted(int(own['users']), 'held-out user')}, the calibrated mind foretells "
        f"{own['foretold']:.0%} of choices; "
        f"slots and declining alone foretell {held_out.loc['slots and declining alone', 'foretold']:.0%}.",
        f"Taste, appeal and counts gain {gain} in log likelihood per choice"
        + (
            "."
            if own["low"] > 0
            else ": no clear gain, so the stand-in copies little more than the model's slot habit."
        ),
    ]
    if not separates_rank(cases):
        findings.append(
            f"With under {ENOUGH_PROBES} picks on probes, the slot terms include what the recommender knew in ranking: "
            "to tell the two apart, run more users or rounds, with protocol.probe_share=1."
        )
    if "conformity" not in fit.weights:
        findings.append("No counts were displayed, so conformity is not measured, and is set to 0.")
    if ratings and not (ratings["taste"] or ratings["appeal"]):
        findings.append(
            "The ratings follow neither taste nor appeal clearly, so the stand-in's satisfaction is constant."
        )
    line = ", ".join(f"{name} {number(value)}" for name, value in (ratings or {}).items())
    terms = fit.table.replace({name: f"{label} (a control; not in the mind)" for name, label in CONTROLS.items()})
    sections = [
        Section(
            "Drift of the run and of its stand-in",
            ["The same arms, seeds and people. The rates of reflection are not fitted."],
            {"stand-in": _side_by_side(run, stand_in, [*METRICS, *["satisfaction"] * bool(ratings)])},
        ),
        Section("Fit on held-out users", ["A lower log loss is better."], tables=[_scores_table(scores)]),
        Section(
            "Terms",
            [
                f"Log-odds from {counted(len(cases.chosen), 'choice')}. Errors take the choices to be independent.",
                *["The mind file's decline is this one, less what the run's mean count adds."] * bool(fit.count_level),
                *[f"Ratings, in stars: {line}."] * bool(ratings),
            ],
            tables=[terms.set_axis(["Term", "Estimate", "Standard error"], axis=1).round(3)],
        ),
    ]
    question = f"How well does the embedding mind stand in for {Provenance(run).minds}?"
    write_page(folder, f"{run.manifest.name}, calibration", question, findings, Provenance(run).line, sections)
    return findings


def _scores_table(scores: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "Chooser": row["model"],
            "Log loss": number(row["log_loss"]),
            "Gain over slots alone": with_interval(row | {"mean": row["gain"]}, signed=True),
            "Choices foretold": f"{row['foretold']:.0%}",
        }
        for row in scores.to_dict("records")
    )


@styled
def _side_by_side(run: Run, stand_in: Run, wanted: Sequence[str]) -> Figure:
    arms, metrics = stand_in.arms[:6], [metric for metric in wanted if len(select(run.summary, metric))]
    legend = ["the run", "its calibrated stand-in"]
    figure, grid = panels(run, len(arms) * len(metrics), legend, len(metrics), band_note(run), height=2.3)
    for axes, (arm, metric) in zip(grid, ((arm, metric) for arm in arms for metric in metrics), strict=True):
        for place, source in enumerate((run, stand_in)):
            rows = select(source.summary, metric, arm=arm).sort_values("round")
            draw_band(axes, rows["round"], rows, **line_style(place))
        axes.set_title(f"{capitalised(run.analysis.meaning(metric).label)}: {arm[:14]}", fontsize=9)
        axes.set_xlabel("round")
    return figure
