from ..options import Data, Model, Overrides, ScenarioName
from ..terminal import say


def command(scenario: ScenarioName, data: Data = None, model: Model = None, overrides: Overrides = None) -> None:
    """Estimate a scenario's calls, tokens and cost, before any spending."""
    from ...scenarios import estimate, load

    found = estimate(load(scenario, overrides or [], data=data, model=model))
    say(f"Calls: {found.calls:,}")
    say(f"Prompt tokens: {found.prompt_tokens:,}")
    say(f"Completion tokens: {found.completion_tokens:,}")
    if not found.calls:
        say("Cost: $0. This scenario calls no language model.")
    elif found.cost_usd is None:
        say("Cost: unknown. Give the model's price with --set 'mind.price={input: DOLLARS, output: DOLLARS}'.")
    else:
        over = " The run would stop there: raise mind.budget_usd." if found.cost_usd > found.budget_usd else ""
        say(f"Cost: ${found.cost_usd:,.4f}, with a cap of ${found.budget_usd:g}.{over}")
        say("Re-asks and a model's hidden reasoning tokens come on top.")
