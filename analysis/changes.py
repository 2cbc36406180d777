"""When a run's settings change."""

from .run import Run


def intervention_rounds(run: Run) -> list[int]:
    """The first round under each intervention of any arm, and the first after each promotion."""
    steps = [step for arm in run.manifest.arms.values() for step in arm.settings["interventions"]]
    ends = {step["promote"]["until"] + 1 for step in steps if step["promote"] and step["promote"]["until"]}
    return sorted({step["round"] for step in steps} | ends)


def onsets(run: Run) -> list[int]:
    """The round of the run's first intervention, and that of the first in which each arm parts from the control."""
    steps = [arm.settings["interventions"] for arm in run.manifest.arms.values()]
    apart = [[step["round"] for step in own + steps[0] if (step in own) != (step in steps[0])] for own in steps]
    return [min(rounds) for rounds in (intervention_rounds(run), *apart) if rounds]
