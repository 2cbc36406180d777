"""What an audit shows: a mind's skill beside two baselines, and its pull to slots, counts and titles."""

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import bdtr, bdtrc, ndtr

from ..simulation.audit import CONDITIONS
from .base import Analysis
from .cases import case_ids
from .intervals import across_cases, holm, judged, paired
from .logit import conditional_logit
from .measures import ALL, Meaning, Values
from .report.section import Section
from .run import WorldTables
from .wording import counted, listed, number, with_interval

if TYPE_CHECKING:
    from matplotlib.figure import Figure

BASELINES = ("popularity", "embedding")
MEANINGS = {
    "hit_rate": Meaning("hit rate", "Share of users whose held-out item was picked, with titles shown."),
    "masked_hit_rate": Meaning("hit rate, titles masked", "The same with titles masked, in memories too."),
    "popularity_hit_rate": Meaning("popularity baseline", "The hit rate of picking the most popular item."),
    "embedding_hit_rate": Meaning("embedding baseline", "The hit rate of picking the item nearest the user's taste."),
    "over_chance": Meaning("gain over chance", "Hit rate less a fair share.", 0),
    "over_popularity": Meaning("gain over popularity", "Hit rate less the popularity baseline's.", 0),
    "over_embedding": Meaning("gain over embeddings", "Hit rate less the embedding baseline's.", 0),
    "title_gain": Meaning("gain from titles", "Hit rate with titles, less that with them masked.", 0),
    "slot_share": Meaning("slot share", "Each slot's share of picks, on slates in a random order."),
    "top_slot_lift": Meaning("top-slot lift", "Slot 1's share of picks, over a fair share.", 1),
    "top_count_lift": Meaning("top-count lift", "The highest displayed count's share of picks, over a fair share.", 1),
    "conformity": Meaning("conformity", "Log-odds of a pick per unit of ln(1 + displayed count).", 0),
}


class _Cases:
    """One world's slates. Arrays are users by slots, and a failed decision's row of `picked` is NaN."""

    def __init__(self, world: WorldTables) -> None:
        self.world, self.slate = world, world.settings["protocol"]["slate"]
        table = world.table("cases")
        self._tables: dict[str, Any] = {name: table.loc[table["condition"] == name] for name in CONDITIONS}
        self.users = case_ids(world)[self._tables["titles"]["user"].to_numpy()[:: self.slate]]

    def column(self, name: str, condition: str = "titles") -> np.ndarray:
        return self._tables[condition][name].to_numpy(float, na_value=np.nan).reshape(-1, self.slate)

    def scores(self) -> pd.DataFrame:
        """Each user's value of each metric that is a mean over users."""
        held_out, picked = self.column("held_out"), self.column("picked")
        hit, masked = ((self.column("picked", name) * held_out).sum(axis=1) for name in ("titles", "masked"))
        popularity, embedding = (
            (_highest(self.column(name)) * held_out).sum(axis=1) for name in ("popularity", "likeness")
        )
        top_count = (self.column("picked", "counts") * _highest(self.column("count", "counts"))).sum(axis=1)
        overall = {
            "hit_rate": hit,
            "masked_hit_rate": masked,
            "popularity_hit_rate": popularity,
            "embedding_hit_rate": embedding,
            "over_chance": hit - 1 / self.slate,
            "over_popularity": hit - popularity,
            "over_embedding": hit - embedding,
            "title_gain": hit - masked,
            "top_slot_lift": self.slate * picked[:, 0],
            "top_count_lift": self.slate * top_count,
        }
        series = [(metric, ALL, values) for metric, values in overall.items()]
        series += [("slot_share", str(slot + 1), picked[:, slot]) for slot in range(self.slate)]
        labels = {"arm": self.world.arm, "seed": self.world.seed, "case": self.users}
        frames = (pd.DataFrame(labels | {"metric": m, "group": g, "value": values}) for m, g, values in series)
        return pd.concat(frames, ignore_index=True).dropna()


def _highest(values: np.ndarray) -> np.ndarray:
    """1 at each row's highest value, shared equally in a tie."""
    top = values == values.max(axis=1, keepdims=True)
    return top / top.sum(axis=1, keepdims=True)


def _conformity(worlds: list[_Cases]) -> tuple[float, float]:
    """The estimate and its standard error, from each user's first answered slate with counts."""
    picked, counts, held_out = (
        np.concatenate([cases.column(name, "counts") for cases in worlds]) for name in ("picked", "count", "held_out")
    )
    answered = np.flatnonzero(~np.isnan(picked[:, 0]))
    rows = answered[~pd.Index(np.concatenate([cases.users for cases in worlds])[answered]).duplicated()]
    terms = {"count": np.log1p(counts[rows]), "held_out": held_out[rows]}
    fit = conditional_logit(picked[rows].argmax(axis=1), worlds[0].slate, terms)
    return (fit.weights["count"], fit.errors["count"]) if fit and "count" in fit.weights else (np.nan, np.nan)


class AuditAnalysis(Analysis):
    meanings = MEANINGS
    default_headline = ("hit_rate", "top_slot_lift", "top_count_lift")

    @cached_property
    def _cases(self) -> dict[WorldTables, _Cases]:
        return {world: _Cases(world) for world in self.run.worlds}

    @cached_property
    def _scores(self) -> pd.DataFrame:
        return pd.concat([cases.scores() for cases in self._cases.values()]).assign(round=self.last_round)

    def measure(self, world: WorldTables) -> Iterator[Values]:
        """Over all of a world's users, as values of its last round."""
        means: Any = self._cases[world].scores().groupby(["metric", "group"], sort=False)["value"].mean()
        for (metric, group), value in means.items():
            yield Values(metric, world.rounds, value, group)
        yield Values("conformity", world.rounds, _conformity([self._cases[world]])[0])

    @cached_property
    def levels(self) -> pd.DataFrame:
        """Bootstrapped over users; `conformity` has its logit's own interval."""
        fits = []
        for arm in dict.fromkeys(world.arm for world in self.run.worlds):
            mean, error = _conformity([cases for world, cases in self._cases.items() if world.arm == arm])
            bounds = {"low": mean - 1.96 * error, "high": mean + 1.96 * error, "p": 2 * ndtr(-abs(mean / error))}
            fits.append({"arm": arm, "round": self.last_round, "metric": "conformity", "group": ALL, "mean": mean})
            fits[-1] |= bounds
        return pd.concat([across_cases(self._scores), pd.DataFrame(fits).dropna()], ignore_index=True)

    @cached_property
    def differences(self) -> pd.DataFrame:
        return across_cases(paired(self._scores, self.run.control))

    def verdicts(self) -> pd.DataFrame:
        """Each other arm against the control, paired by user."""
        return judged(self.differences.loc[self.differences["metric"].isin(self.headline)])

    @cached_property
    def _rows(self) -> dict[str, dict[str, Any]]:
        """By arm, then by metric; a slot's share is under its number."""
        found: dict[str, dict[str, Any]] = {world.arm: {} for world in self.run.worlds}
        for row in self.levels.to_dict("records"):
            found[row["arm"]][row["metric"] if row["group"] == ALL else row["group"]] = row
        return found

    def _slate(self, arm: str) -> int:
        return self.run.manifest.arms[arm].settings["protocol"]["slate"]

    def _picks(self, arm: str) -> np.ndarray:
        """How often each slot was picked. Each seed shuffles anew, so a user counts under every one."""
        picked = [cases.column("picked") for world, cases in self._cases.items() if world.arm == arm]
        return np.nansum(np.concatenate(picked), axis=0).astype(int)

    def findings(self) -> list[str]:
        lines = []
        for arm, rows in self._rows.items():
            said = ["Too few decisions were answered to measure anything."]
            if rows.get("hit_rate", {}).get("seeds", 0) > 1:
                said = [_skill(rows, self._slate(arm)), _position(rows, self._picks(arm)), _counts(rows), _titles(rows)]
            lines += [f"{arm}: " * (len(self.run.arms) > 1) + line for line in said if line]
        return lines

    def sections(self) -> Iterator[Section]:
        overall = {metric: meaning for metric, meaning in MEANINGS.items() if metric != "slot_share"}
        columns = {"Measure": [meaning.label for meaning in overall.values()]}
        for arm, rows in self._rows.items():
            cells = [with_interval(rows[metric]) if metric in rows else "not measured" for metric in overall]
            columns[f"Arm {arm}" if len(self.run.arms) > 1 else "Estimate (95% interval)"] = cells
        columns["Meaning"] = [meaning.text for meaning in overall.values()]
        notes = [
            "Each user's held-out item is set among items that they never consumed, in a random order, and the "
            "mind must pick one. It is asked three times: with titles, with titles masked, and with the slate's "
            "popularity counts dealt out at random. Intervals are over users, and are not adjusted for their number.",
            "A gain from titles is what the model knows of these items: general knowledge, or memory of this very "
            "data set. Conformity is shrunk towards 0 by whatever else moves the mind's choices.",
        ]
        yield Section("Audit", notes, {"audit": self._figure()}, [pd.DataFrame(columns)])

    def _figure(self) -> "Figure":
        from .audit_figure import audit_figure  # Matplotlib is loaded only for a report

        return audit_figure(self.run)


def _side(row: Any, level: float = 0) -> int:
    """1 if clearly above the level, -1 if clearly below, or else 0. Users who all agree have only their mean."""
    low, high = (row["mean"],) * 2 if np.isnan(row["low"]) and row["seeds"] > 1 else (row["low"], row["high"])
    return int(low > level) - int(high < level)


def _skill(rows: dict[str, Any], slate: int) -> str:
    hit = rows["hit_rate"]
    baselines = " and ".join(f"{name} {number(rows[f'{name}_hit_rate']['mean'])}" for name in BASELINES)
    facts = (
        f"It picks the held-out item for {with_interval(hit)} of {counted(int(hit['seeds']), 'user')}; "
        f"chance gives {number(1 / slate)}, and the baselines {baselines}."
    )
    if (side := _side(hit, 1 / slate)) < 1:
        level = "Below chance" if side else "At chance"
        return f"{level}: on this evidence it is unfit to simulate anyone. {facts}"
    worse = [name for name in BASELINES if _side(rows[f"over_{name}"]) < 0]
    if worse:
        return f"Above chance, but worse than the {listed(worse)} baseline{'s' * (len(worse) > 1)}. {facts}"
    better = all(_side(rows[f"over_{name}"]) > 0 for name in BASELINES)
    return f"Above chance, and {'better than both baselines' if better else 'not clearly below a baseline'}. {facts}"


def _position(rows: dict[str, Any], picks: np.ndarray) -> str:
    """The favourite is chosen after the fact, so each slot's exact binomial test is adjusted for them all."""
    fair, total = 1 / len(picks), picks.sum()
    p = holm(2 * np.minimum(bdtr(picks, total, fair), bdtrc(picks - 1, total, fair)))
    shares = [rows[str(slot + 1)] for slot in range(len(picks))]
    clear = [shares[slot] for slot in np.argsort(p, kind="stable") if p[slot] < 0.05 and _side(shares[slot], fair)]
    best = max(shares, key=lambda row: row["mean"])
    facts = f"the favourite, slot {best['group']}, takes {with_interval(best)} of picks"
    if clear and not any(row is best for row in clear):
        facts += f", and slot {clear[0]['group']} takes {with_interval(clear[0])}"
    verdict = "Its picks depend on position" if clear else f"No clear pull to a slot, allowing for all {len(picks)}"
    return f"{verdict}: {facts}, where {number(fair)} is fair."


def _counts(rows: dict[str, Any]) -> str:
    if "top_count_lift" not in rows:
        return ""
    lift, conformity = rows["top_count_lift"], rows.get("conformity")
    side = _side(conformity) if conformity else _side(lift, 1)
    verdict = {1: "Drawn to", -1: "Put off by", 0: "No clear pull to"}[side]
    odds = f"conformity is {with_interval(conformity, signed=True)}, and " if conformity else ""
    return f"{verdict} displayed counts: {odds}the highest count takes {with_interval(lift)} times its fair share."


def _titles(rows: dict[str, Any]) -> str:
    if "title_gain" not in rows:
        return ""
    gain = rows["title_gain"]
    verdict = {1: "Titles help", -1: "Titles hurt", 0: "No clear gain from titles"}[_side(gain)]
    return f"{verdict}: they change the hit rate by {with_interval(gain, signed=True)}, against masked ones."
