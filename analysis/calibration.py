"""Fitting the embedding mind's terms to the choices in a run."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import log_softmax, stdtrit

from ..agents.minds import EmbeddingConfig, EmbeddingMind
from ..agents.minds.embedding import Ratings
from ..environments.arrays import Bools, Floats, Ints, dots
from ..environments.draws import Draws
from ..environments.errors import InputError
from .intervals import bootstrap
from .logit import conditional_logit
from .run import WorldTables

FEWEST_CHOICES = 30
ENOUGH_PROBES = 200
HELD_OUT = 0.25
TERMS = ("taste", "appeal", "conformity")


@dataclass(frozen=True)
class Cases:
    """Answered slates of k items. Declining is option k, with every term at zero."""

    users: np.ndarray
    chosen: Ints
    probe: Bools
    ratings: Floats
    """Of real picks; NaN for the rest."""
    terms: dict[str, Floats]

    @property
    def options(self) -> int:
        return self.terms["taste"].shape[1]

    def __getitem__(self, rows: Any) -> "Cases":
        terms = {name: values[rows] for name, values in self.terms.items()}
        return Cases(self.users[rows], self.chosen[rows], self.probe[rows], self.ratings[rows], terms)

    @property
    def levels(self) -> Floats:
        """Each slate's mean ln(1 + count)."""
        return self.terms["conformity"][:, :-1].mean(axis=1)

    def at_level(self, level: float | None) -> "Cases":
        """With every slate's counts shifted to one level, and how far it was above that as a term of its own."""
        if level is None:
            return self
        above = np.outer(self.levels - level, np.arange(self.options) < self.options - 1)
        return replace(self, terms=self.terms | {"conformity": self.terms["conformity"] - above, "level": above})


@dataclass(frozen=True)
class Fit:
    options: Floats
    """Log-odds of each slot, then of declining, against slot 1."""
    weights: dict[str, float]
    errors: dict[str, float]
    count_level: float | None = None

    def log_chances(self, cases: Cases) -> Floats:
        cases = cases.at_level(self.count_level)
        terms = sum(self.weights.get(name, 0) * cases.terms[name] for name in TERMS)
        return log_softmax(self.options + terms, axis=1)

    @property
    def table(self) -> pd.DataFrame:
        """`term, estimate, error`, for each term that the choices identify."""
        estimates = self.weights | dict(zip(_option_names(len(self.options)), self.options, strict=True))
        return pd.DataFrame(
            [(n, estimates[n], error) for n, error in self.errors.items()], columns=["term", "estimate", "error"]
        )

    @property
    def settings(self) -> dict[str, Any]:
        """As a `mind` block. What the terms leave unexplained is in the logit's noise, so `private` is 0."""
        slots, logs = self.options[:-1], np.log(np.arange(1, len(self.options)))
        numbers = {name: self.weights.get(name, 0) for name in TERMS} | {"private": 0, "decline": self.options[-1]}
        numbers["position"] = -(slots @ logs) / (logs @ logs or 1)
        numbers["decline"] -= numbers["conformity"] * (self.count_level or 0)
        rest = {"slots": slots.round(4).tolist(), "relative_counts": True}
        return {name: round(float(value), 4) for name, value in numbers.items()} | rest


def cases_of(worlds: Sequence[WorldTables]) -> Cases:
    """Real and probed slates. A visit that several arms share counts once."""
    identities, parts = zip(*map(_world_cases, worlds), strict=True)
    cases = Cases(
        np.concatenate([part.users for part in parts]),
        np.concatenate([part.chosen for part in parts]),
        np.concatenate([part.probe for part in parts]),
        np.concatenate([part.ratings for part in parts]),
        {name: np.concatenate([part.terms[name] for part in parts]) for name in parts[0].terms},
    )
    return cases[np.sort(np.unique(np.concatenate(identities), axis=0, return_index=True)[1])]


def _world_cases(world: WorldTables) -> tuple[Ints, Cases]:
    slate, dataset, visit = world.settings["protocol"]["slate"], world.dataset, ["round", "user", "probe"]
    shown = world.table("impressions", [*visit, "slot", "item", "picked", "count"])
    real = shown.loc[~shown["probe"], ["round", "user", "item", "slot"]].rename(columns={"slot": "rank"})
    shown = shown.merge(real, how="left").dropna(subset="picked")
    shown = shown.merge(world.table("picks", ["round", "user", "rating"]).assign(probe=False), how="left")
    shown = shown.loc[shown.groupby(visit)["slot"].transform("size") == slate]
    grid = {name: shown[name].to_numpy(float, na_value=0).reshape(-1, slate) for name in shown}
    users, items = grid["user"][:, 0].astype(int), grid["item"].astype(int)
    likeness = dots(dataset.user_tastes[users, None], dataset.item_vectors[items])
    terms = {
        "taste": likeness / EmbeddingMind(EmbeddingConfig.model_construct(), dataset, Draws(0)).spread,
        "appeal": dataset.appeal[items],
        "conformity": np.log1p(grid["count"]),
        "rank": np.log(grid["rank"]) - np.log(np.arange(1, slate + 1)).mean(),
    }
    chosen, probe = np.where(grid["picked"].any(axis=1), grid["picked"].argmax(axis=1), slate), grid["probe"][:, 0] > 0
    identity = np.column_stack([np.full(len(users), world.seed), grid["round"][:, 0], users, probe, items])
    padded = {name: np.pad(values, ((0, 0), (0, 1))) for name, values in terms.items()}
    ratings = np.where(grid["rating"][:, 0] > 0, grid["rating"][:, 0], np.nan)
    return identity, Cases(dataset.users["user"].to_numpy()[users], chosen, probe, ratings, padded)


def separates_rank(cases: Cases) -> bool:
    """Whether there are probes enough to tell a slot's pull from what the recommender knew in ranking."""
    return int((cases.probe & (cases.chosen < cases.options - 1)).sum()) >= ENOUGH_PROBES


def fit(cases: Cases, terms: Sequence[str]) -> Fit:
    """A conditional logit. Each option gains one pick among featureless items, which keeps all odds finite.

    Counts grow with the users, far past any that a small run shows. So the mind heeds only their differences within a
    slate, and what their level did to declining is a control term."""
    size, level = cases.options, round(float(cases.levels.mean()), 4) or None
    given = cases.at_level(level).terms
    covariates = {name: np.vstack([given[name], np.zeros((size, size))]) for name in terms if name in given}
    found = conditional_logit(np.concatenate([cases.chosen, np.arange(size)]), size, covariates)
    if found is None:
        raise InputError("The run's choices are too few, or too regular, to fit: run more users or rounds.")
    errors = found.errors | dict(list(zip(_option_names(size), found.slot_errors, strict=True))[1:])
    return Fit(found.slots, found.weights, errors, level)


def fit_mind(cases: Cases) -> Fit:
    if len(cases.chosen) < FEWEST_CHOICES:
        raise InputError(f"The run has {len(cases.chosen)} choices, and a fit needs {FEWEST_CHOICES} at the least.")
    return fit(cases, _with_controls(cases))


def _with_controls(cases: Cases) -> list[str]:
    return [*TERMS, "level", *["rank"] * separates_rank(cases)]


def fit_ratings(cases: Cases) -> dict[str, float]:
    """As a `ratings` block: least squares of real picks' ratings on taste and appeal. A term that is not clear at 5%
    is dropped, or a large run would turn its noise into clear differences in satisfaction."""
    rated, names = cases[~np.isnan(cases.ratings)], ["taste", "appeal"]
    blank = Ratings.model_construct().model_dump()  # every key is given, so that none is inherited from another mind
    if not (picks := len(rated.ratings)):
        return blank
    while True:
        x = np.column_stack([np.ones(picks), *(rated.terms[name][np.arange(picks), rated.chosen] for name in names)])
        inverse, freedom = np.linalg.pinv(x), picks - x.shape[1]
        weights = inverse @ rated.ratings
        noise = np.linalg.norm(rated.ratings - x @ weights) / np.sqrt(max(1, freedom))
        t = np.abs(weights[1:]) / np.maximum(noise * np.linalg.norm(inverse[1:], axis=1), 1e-6)
        if not names or t.min() > stdtrit(freedom, 0.975):
            values = np.append(weights, noise).round(4).tolist()
            return blank | dict(zip(["mean", *names, "noise"], values, strict=True))
        del names[t.argmin()]


def held_out_scores(cases: Cases) -> pd.DataFrame:
    """For the fit and for naive baselines, on a quarter of the users left out of fitting: the log loss per
    choice, its gain over slots alone with a 95% interval over users, and the share of choices foretold."""
    order = sorted(set(cases.users), key=lambda user: hashlib.sha256(user.encode()).digest())
    held = np.isin(cases.users, order[: max(1, round(HELD_OUT * len(order)))])
    if held.all():
        raise InputError("A fit needs two users at the least, so that one can be held out.")
    known, unseen, default = cases[~held], cases[held], EmbeddingConfig.model_construct()
    uncalibrated = np.append(default.slot_curve(cases.options - 1), default.decline)
    models = {
        "calibrated mind": fit(known, _with_controls(cases)),
        "slots and declining alone": fit(known, []),
        "default embedding mind": Fit(uncalibrated, {name: getattr(default, name) for name in TERMS}, {}),
        "uniform guess": Fit(np.zeros(cases.options), {}, {}),
    }
    rows, cells = [], (np.arange(len(unseen.chosen)), unseen.chosen)
    baseline = models["slots and declining alone"].log_chances(unseen)[cells]
    for name, model in models.items():
        chances = model.log_chances(unseen)
        best = chances == chances.max(axis=1, keepdims=True)
        scores = {
            "log_loss": -chances[cells],
            "gain": chances[cells] - baseline,
            "foretold": best[cells] / best.sum(axis=1),
        }
        by_user = pd.DataFrame(scores).groupby(unseen.users).mean()
        rows.append(
            {"model": name, **by_user.mean(), **dict(zip(("low", "high"), bootstrap(by_user["gain"]), strict=True))}
        )
    return pd.DataFrame(rows).assign(users=len(set(unseen.users)))


def _option_names(options: int) -> list[str]:
    return [*(f"slot {slot}" for slot in range(1, options)), "decline"]
