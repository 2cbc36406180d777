"""When a run's settings change."""

from .run import Run


def intervention_rounds(run: Run) -> list[int]:
    """The first round under each intervention of any arm, and the first after each promotion."""
    steps = [step for arm in run.manifest.arms.values() for step in arm.settings["interventions"]]
    ends = {step["promote"]["until"] + 1 for step in steps if step["promote"] and step["promote"]["until"]}
    return sorted({step["round"] for step in steps} | ends)
