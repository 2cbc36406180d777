"""The platform's metrics in plain words. Their formulas stand with the functions that compute them."""

from functools import partial

from ..measures import Meaning

_share = partial(Meaning, bounds=(0, 1))

MEANINGS = {
    "exposure_gini": _share("exposure Gini", "How unequally a round's impressions fall on the catalogue, from 0 to 1."),
    "pick_gini": _share("pick Gini", "The same for picks. It is high whenever picks are few."),
    "exposure_gini_cumulative": _share("cumulative exposure Gini", "Exposure Gini since round 1."),
    "pick_gini_cumulative": _share("cumulative pick Gini", "Pick Gini since round 1."),
    "unpredictability": Meaning(
        "unpredictability", "Mean gap in an item's share of all picks so far, between two seeds on the same data."
    ),
    "coverage": _share("coverage", "Share of the catalogue shown in a round."),
    "tail_share": _share("tail share", "Share of impressions outside the 20% of items most popular at the start."),
    "mean_popularity": Meaning("mean popularity shown", "Mean starting popularity of the items shown."),
    "popularity_lift": Meaning(
        "popularity lift", "How much more popular the items shown are than the users' own histories.", 0
    ),
    "conformity": Meaning("conformity", "Log-odds of a pick per unit of ln(1 + displayed count), on probes.", 0),
    "repeat_share": _share("repeat share", "Share of a slate that its user was shown in the round before too."),
    "taste_drift": Meaning("taste drift", "Mean cosine distance of users' tastes from their start."),
    "homogenisation": _share("homogenisation", "Mean Jaccard overlap between two users' picks so far."),
    "taste_entropy": Meaning("taste entropy", "Mean entropy, in bits, of the categories that a user has picked."),
    "pick_rate": _share("pick rate", "Share of answered slates that led to a pick."),
    "satisfaction": _share("satisfaction", "How well picks suit their users, from 0 to 1."),
    "top_slot_lift": Meaning("top-slot lift", "Slot 1's share of picks on shuffled slates, over a fair share.", 1),
    "slot_share": _share("slot share", "Each slot's share of picks on shuffled slates."),
    "naive_slot_share": _share("naive slot share", "Each slot's share of picks on the real, ranked slates."),
    "slot_effect": Meaning("slot effect", "Each slot's log-odds against slot 1.", 0),
    "probe_picks": Meaning("probe picks", "How many picks on shuffled slates each position estimate rests on."),
}
