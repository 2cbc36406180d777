"""Writing the page and its figures."""

import base64
import warnings
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup
from matplotlib.figure import Figure

from ...simulation.folder.atomic import replacing
from ..plots import drift, styled
from ..provenance import Provenance
from ..run import Run
from .section import Section

MAX_SVG_BYTES = 400_000
_TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).parent),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def render(template: str, /, **context: Any) -> Markup:
    """A template in this folder. Every value is escaped."""
    return Markup(_TEMPLATES.get_template(template).render(**context))


def write_report(run: Run) -> None:
    from .explorer import explorer

    manifest = run.manifest
    sections = [*run.analysis.report_sections(), *_own_metrics(run), *explorer(run), _produced_by(run)]
    write_page(run.path, manifest.name, manifest.question, run.findings, Provenance(run).line, sections)


def write_page(
    folder: Path, name: str, question: str, findings: Sequence[str], produced: str, sections: Iterable[Section]
) -> None:
    """`report.html` and `figures/` in a folder."""
    sections = list(sections)
    figures = {
        stem: _saved(figure, folder / "figures" / stem) for part in sections for stem, figure in part.figures.items()
    }
    page = render(
        "page.jinja",
        name=name,
        question=question,
        findings=findings,
        produced=produced,
        sections=sections,
        figures=figures,
    )
    with replacing(folder / "report.html") as draft:
        draft.write_text(page, encoding="utf-8")


@styled
def _saved(figure: Figure, stem: Path) -> str:
    """Write the figure as SVG and PNG, and return the SVG, unless it is huge, as a data address."""
    stem.parent.mkdir(exist_ok=True)
    vector = stem.with_name(f"{stem.name}.svg")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # in the SVG, the browser's fonts draw the text
        figure.savefig(vector, metadata={"Date": None, "Creator": None})
        figure.savefig(vector.with_suffix(".png"), dpi=120, pil_kwargs={"compress_level": 3})
    file, kind = (vector, "svg+xml") if vector.stat().st_size < MAX_SVG_BYTES else (vector.with_suffix(".png"), "png")
    return f"data:image/{kind};base64,{base64.b64encode(file.read_bytes()).decode()}"


def _own_metrics(run: Run) -> Iterator[Section]:
    known = {*run.analysis.known_meanings(), *run.analysis.headline}
    own = [name for name in run.metrics["metric"].unique() if name not in known and not name.endswith("_uniform")]
    if run.manifest.metrics and own:
        yield Section("Your metrics", figures={"own-metrics": drift(run, own[:12])})


def _produced_by(run: Run) -> Section:
    provenance, manifest = Provenance(run), run.manifest
    arms = {name: arm.identity | arm.extent for name, arm in manifest.arms.items()}
    control, keys = arms[run.control], dict.fromkeys(key for settings in arms.values() for key in settings)
    facts = {
        "Mind": provenance.minds,
        "Data": " ".join([f"{provenance.data}.", *run.worlds[0].dataset.notes]),
        "Seed numbers": ", ".join(map(str, manifest.seeds)),
        "Decisions": provenance.failures,
        "Model use": provenance.usage,
        "Stopped by": manifest.stopped_by,
        "Software": ", ".join(f"{name} {version}" for name, version in manifest.versions[-1].items()),
    }
    changes = {
        name: "; ".join(f"{key}: {settings.get(key)}" for key in keys if settings.get(key) != control.get(key))
        for name, settings in arms.items()
    } | {run.control: "(the control)"}
    tables = [pd.DataFrame([row for row in facts.items() if row[1]], columns=["", " "])]
    if len(arms) > 1:
        tables.append(pd.DataFrame(list(changes.items()), columns=["Arm", "Differs from the control in"]))
    return Section("What produced this", tables=tables, html=render("settings.jinja", settings=control))
