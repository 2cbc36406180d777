"""The metrics in plain words. Their formulas stand with the functions that compute them."""

from ..measures import Meaning
from ..platform.meanings import MEANINGS as PLATFORM

NOT_MEASURED = ("taste_drift", "homogenisation", "taste_entropy", "unpredictability")
MEANINGS = {name: meaning for name, meaning in PLATFORM.items() if name not in NOT_MEASURED} | {
    "preferences_reflected": Meaning(
        "preferences reflected",
        "Share of a user's preferences of which the last offer holds a cue word.",
        bounds=(0, 1),
    ),
    "preferences_anticipated": Meaning(
        "preferences anticipated",
        "Share of a user's preferences with a cue word in the first offer already.",
        bounds=(0, 1),
    ),
    "preferences_met": Meaning(
        "preferences met",
        "Share that the last offer takes into account, says the model that plays the user.",
        bounds=(0, 1),
    ),
    "turns_to_acceptance": Meaning(
        "turns to acceptance", "Offers until one is accepted; one more than the limit if none is."
    ),
    "acceptance_rate": Meaning(
        "acceptance rate", "Share of conversations that end with an accepted offer.", bounds=(0, 1)
    ),
    "satisfaction": Meaning("satisfaction", "The user's rating of the last offer, from 0 to 1.", bounds=(0, 1)),
    "calls_per_visit": Meaning("calls per visit", "Model calls, re-asks included and probes not."),
    "tokens_per_visit": Meaning("tokens per visit", "Prompt and completion tokens, probes not included."),
    "usd_per_1000_visits": Meaning("dollars per 1,000 visits", "At the model's price when it was called."),
    "messages_per_visit": Meaning("messages per visit", "Messages sent, by flow."),
    "reach_stated": Meaning(
        "stated reach", "For each preference told, the agents that got it second-hand with a cue word."
    ),
    "reach_possible": Meaning(
        "possible reach", "The agents that got second-hand any text derived from it: an upper bound."
    ),
}
