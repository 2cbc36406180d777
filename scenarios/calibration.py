"""From a small LLM run to a mind file, and to a run of that mind on the same worlds."""

import hashlib
import shutil
from dataclasses import dataclass
from io import StringIO
from pathlib import Path
from typing import Any

import pandas as pd
from ruamel.yaml import YAML

from ..agents.recommender import BLACK_BOX, CURATORS
from ..analysis import Run, open_run
from ..environments.errors import InputError
from ..simulation import Settings
from ..simulation.folder import RunFolder
from ..simulation.identity import identity
from .study import Watcher, rerun

MIND_FILE, STAND_IN = "mind.yaml", "stand-in"


@dataclass(frozen=True)
class Calibration:
    folder: Path
    """Holds `mind.yaml`, `report.html` and the run `stand-in`."""
    mind: dict[str, Any]
    terms: pd.DataFrame
    held_out: pd.DataFrame
    findings: list[str]


def calibrate(
    source: str | Path, out: str | Path | None = None, *, watch: Watcher = lambda progress: None
) -> Calibration:
    """Fit the embedding mind to a platform run's choices. No model is called."""
    from ..analysis.calibration import cases_of, fit_mind, fit_ratings, held_out_scores
    from ..analysis.calibration_report import write_calibration_report

    run, folder = open_run(source), Path(out or Path(source) / "calibration")
    if not RunFolder(folder).is_new and RunFolder(folder / STAND_IN).is_new:
        raise InputError(f"{folder} holds other files: choose a new --out.")
    _check_unedited(folder / MIND_FILE)
    arms = _comparable_arms(run)
    cases = cases_of([world for world in run.worlds if world.arm in arms])
    fit, scores = fit_mind(cases), held_out_scores(cases)
    original = run.manifest.arms[arms[0]].settings["mind"]
    model = (original | original.get("roles", {}).get("users", {})).get("model", f"the {original['kind']} mind")
    ratings = fit_ratings(cases) if original["kind"] == "llm" else None
    mind = {"kind": "embedding", "calibrated_to": model, **fit.settings, "ratings": ratings}

    manifest = run.manifest.model_copy(update={"arms": {}, "usage": {}})
    for name in arms:
        arm = run.manifest.arms[name]
        trained = arm.settings["trained"]  # the stand-in cannot read memories that are text, so it trains its own
        settings = Settings.model_validate(
            arm.settings | {"mind": mind, "trained": trained and trained | {"run": None}}
        )
        manifest.arms[name] = arm.model_copy(update={"settings": settings.dumped(), "identity": identity(settings)})
    if not RunFolder(folder / STAND_IN).is_new:
        RunFolder(folder / STAND_IN).read_manifest()  # only an earlier calibration's run is replaced
        shutil.rmtree(folder / STAND_IN)
    stand_in = rerun(run.folder, manifest, folder / STAND_IN, report=False, watch=watch)
    YAML().dump(mind, text := StringIO())
    (folder / MIND_FILE).write_text(_signed(text.getvalue()), "utf-8")
    findings = write_calibration_report(folder, run, stand_in, cases, fit, scores, ratings)
    return Calibration(folder, mind, fit.table, scores, findings)


def _signed(text: str) -> str:
    """With a first line by which a later calibration can tell that the file is unedited."""
    return f"# Written by recdrift calibrate: {hashlib.sha256(text.encode()).hexdigest()[:12]}\n{text}"


def _check_unedited(file: Path) -> None:
    if file.exists() and (text := file.read_text("utf-8", "replace")) != _signed(text.partition("\n")[2]):
        raise InputError(f"{file} has been edited: move it, or choose a new --out.")


def _comparable_arms(run: Run) -> list[str]:
    """Those that keep the first arm's mind and slate throughout, and whose recommender calls no service."""
    if run.manifest.arms[run.control].settings["protocol"]["kind"] != "platform" or run.manifest.status != "done":
        raise InputError(f"{run.path} is not a finished run of the platform protocol.")

    def chooser(name: str) -> dict[str, Any]:
        keys = run.manifest.arms[name].identity
        return {key: value for key, value in keys.items() if "mind." in key or key == "protocol.slate"}

    def self_contained(name: str) -> bool:
        keys = run.manifest.arms[name].identity
        kinds = {value for key, value in keys.items() if key.endswith("recommender.kind")}
        return not kinds & {*CURATORS, *BLACK_BOX} and not any(".set.mind." in key for key in keys)

    arms = [name for name in run.arms if self_contained(name)]
    if not arms:
        raise InputError("Calibration needs an arm with a ranking model as its recommender, and one mind throughout.")
    return [name for name in arms if chooser(name) == chooser(arms[0])]
