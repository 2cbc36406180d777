"""Calls, tokens and cost before any spending, from a rehearsal of the first seed with placeholder replies."""

from dataclasses import dataclass
from pathlib import Path

from ..agents.gateway.rehearsal import Rehearsal
from ..agents.recommender import BLACK_BOX
from ..environments.data import DataSource
from ..environments.machine import tuned
from ..simulation import Settings, build_world
from ..simulation.world import gateway_for
from .loading import load
from .schema import Scenario


@dataclass(frozen=True)
class Estimate:
    calls: int
    prompt_tokens: int
    completion_tokens: int
    cost_usd: float | None
    """None if a model's price is unknown."""
    budget_usd: float


def estimate(scenario: Scenario | str | Path) -> Estimate:
    """Nothing is sent, and no key is needed. Arms share their calls as they would in the run."""
    scenario = scenario if isinstance(scenario, Scenario) else load(scenario)
    arms = [_without_black_box(settings) for settings in scenario.arm_settings.values() if settings.language_minds]
    rehearsal, seed = Rehearsal(), scenario.seeds[0]
    sources = {settings.data.model_dump_json(): DataSource(settings.data) for settings in arms}
    gateway = gateway_for(arms, senders=rehearsal.sender, embedder=rehearsal.embed).open(None)
    try:
        with tuned():
            for settings in arms:
                dataset = sources[settings.data.model_dump_json()].sample(seed)
                with build_world(settings, seed, dataset, gateway) as world:
                    while world.running:
                        world.step()
                        world.recorder.take()
    finally:
        gateway.close()
    seeds, used = len(scenario.seeds), gateway.usage
    cost = None if rehearsal.cost_usd is None else seeds * rehearsal.cost_usd
    return Estimate(
        seeds * used.calls, seeds * used.prompt_tokens, seeds * used.completion_tokens, cost, gateway.cap_usd
    )


def _without_black_box(settings: Settings) -> Settings:
    """Any ranker gives prompts of about the same length, and this one must not learn from placeholders."""
    values = settings.dumped()
    for block, key in [
        (values["recommender"], "kind"),
        *((step["set"], "recommender.kind") for step in values["interventions"]),
    ]:
        if block.get(key) in BLACK_BOX:
            block[key] = "als"
    return Settings.model_validate(values)
