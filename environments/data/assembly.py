"""From tables with text ids to a `Dataset`. Every row that is left out is counted in its notes."""

import zlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats, Ints
from ..dataset import ITEM_COLUMNS, USER_COLUMNS, Dataset
from ..draws import Draws
from ..errors import InputError

ITEM_TEXTS = ("title", "categories", "description")


def assemble(
    interactions: pd.DataFrame,
    items: pd.DataFrame | None = None,
    users: pd.DataFrame | None = None,
    friendships: pd.DataFrame | None = None,
    extras: Mapping[str, pd.DataFrame] | None = None,
    *,
    noun: str = "item",
    scale: Sequence[float] | None = None,
    notes: Iterable[str] = (),
) -> Dataset:
    """The columns `user`, `friend` and `item` hold ids as text, in every table.

    - `interactions`: `user`, `item`, and optionally the numbers `time`, and `rating` or `count`.
    - `items`, `users`: as in `Dataset`; texts may be missing. Items need no interaction; users do, if any has one.
    - `extras` keep their order and their other columns.
    - `scale`: the lowest and the highest rating; by default, those that occur.
    """
    tally = Tally(notes)
    log = tally.keep(interactions, interactions[["user", "item"]].notna().all(axis=1), "interactions", "an id is empty")
    log = log.drop(columns=[name for name in ("rating", "count", "time") if name in log and not log[name].count()])
    if "count" in log:
        rated = log["rating"].notna() if "rating" in log else False
        log = tally.keep(log, (log["count"] != 0) | rated, "interactions", "the count is 0")
    if len(interactions) and not len(log):
        raise InputError(f"No interaction is left. {tally.notes[-1]}")
    (user_rows, user_ids), (item_rows, item_ids) = pd.factorize(log["user"]), pd.factorize(log["item"])
    if users is not None and len(log):
        users = tally.keep(users, _rows(pd.Index(user_ids), users["user"]) >= 0, "users", "they have no interactions")
    people = _catalogue("user", user_ids, users, ("profile",), tally)
    people = people.fillna({"activity": 1.0})
    catalogue = _catalogue("item", item_ids, items, ITEM_TEXTS, tally)
    ids = _own_ids(USER_COLUMNS, people["user"]) | _own_ids(ITEM_COLUMNS, catalogue["item"])
    log = log.assign(user=_rows(ids["user"], user_ids)[user_rows], item=_rows(ids["item"], item_ids)[item_rows])
    log = _in_order(log, ids, tally)
    liking, from_counts = _liking(log, scale, tally)
    history = log.loc[:, ["user", "item"]].assign(liking=liking).astype({"liking": np.float32}).reset_index(drop=True)
    linked = {name: _linked(table, name, ids, tally) for name, table in (extras or {}).items()}
    friends = pd.DataFrame(columns=list(USER_COLUMNS)) if friendships is None else friendships
    friends = friend_pairs(friends, people["user"], tally)
    timed, notes = "time" in log, tuple(tally.notes)
    return Dataset(people, catalogue, history, friends, linked, noun, timed, notes, liking_from_counts=from_counts)


class Tally:
    """What a reader tells the user about the data."""

    def __init__(self, notes: Iterable[str] = ()) -> None:
        self.notes = list(notes)

    def keep(self, table: pd.DataFrame, kept: Any, name: str, reason: str) -> pd.DataFrame:
        dropped = len(table) - int(kept.sum())
        if not dropped:
            return table
        self.notes.append(f"Left out {dropped:,} of {len(table):,} {name}: {reason}.")
        return table.loc[kept]


def friend_pairs(friendships: pd.DataFrame, users: pd.Series, tally: Tally) -> pd.DataFrame:
    """Each friendship once, by row, whichever way round it was listed."""
    linked = _linked(friendships, "friendships", _own_ids(USER_COLUMNS, users), tally)
    if len(friendships) and not len(linked):
        example = " and ".join(repr(friendships[column].iloc[-1]) for column in USER_COLUMNS)
        raise InputError(
            f"No friendship is between two users of the data. The last is between {example}, and the users have "
            f"ids such as {users.iloc[0]!r}. Ids are text, so 007, 7 and 7.0 differ."
        )
    pairs = pd.DataFrame(np.sort(linked[list(USER_COLUMNS)].to_numpy(), axis=1), columns=list(USER_COLUMNS))
    pairs = tally.keep(pairs, pairs["user"] != pairs["friend"], "friendships", "both ids are the same")
    pairs = tally.keep(pairs, ~pairs.duplicated(), "friendships", "the pair was listed already, one way or the other")
    return pairs.sort_values(list(USER_COLUMNS), ignore_index=True)


def _own_ids(columns: Sequence[str], ids: pd.Series) -> dict[str, pd.Index]:
    return dict.fromkeys(columns, pd.Index(ids))


def _rows(ids: pd.Index, wanted: Any) -> Ints:
    """The row of each wanted id, or -1."""
    return ids.get_indexer(pd.Index(wanted, dtype="str")).astype(np.int32)


def _catalogue(key: str, seen: Any, listed: pd.DataFrame | None, texts: Sequence[str], tally: Tally) -> pd.DataFrame:
    """One row for each id that was seen or listed, with numbers in their order: `u2` before `u10`."""
    table = pd.DataFrame({key: pd.Series(seen, dtype="str")})
    if listed is not None:
        rows = tally.keep(listed, listed[key].notna(), f"{key}s", "the id is empty").astype({key: "str"})
        rows = tally.keep(rows, ~rows[key].duplicated(), f"{key}s", "an earlier row has the same id")
        table = table.merge(rows, "outer", on=key)
        if lacking := len(table) - len(rows):
            if lacking == len(seen):
                raise InputError(
                    f"The table of {key}s has none of the log's ids, such as {seen[0]!r}. Ids are text, so 007, 7 and "
                    f"7.0 differ. If its ids are in another column, name that as data.columns.{key}."
                )
            tally.notes.append(f"The table of {key}s lacks {lacking:,} of the {len(seen):,} {key}s in the log.")
    order = pd.DataFrame({"stem": table[key].str.rstrip("0123456789"), "size": table[key].str.len(), "id": table[key]})
    table = table.loc[order.sort_values(["stem", "size", "id"]).index].reset_index(drop=True)
    table = table.reindex(columns=list(dict.fromkeys([key, *texts, *table])))
    return table.astype(dict.fromkeys(texts, "str")).fillna(dict.fromkeys(texts, ""))


def _linked(table: pd.DataFrame, name: str, ids: Mapping[str, pd.Index], tally: Tally) -> pd.DataFrame:
    rows = {column: _rows(ids[column], table[column]) for column in ids if column in table}
    known = np.all([np.ones(len(table), bool), *(row >= 0 for row in rows.values())], axis=0)
    return tally.keep(table.assign(**rows), known, name, "an id is not in the data").reset_index(drop=True)


def _in_order(log: pd.DataFrame, ids: Mapping[str, pd.Index], tally: Tally) -> pd.DataFrame:
    """By user, then by time; without times, by count; without either, as the rows came."""
    if "time" in log:
        if missing := log["time"].isna().sum():
            tally.notes.append(f"Interactions with no time count as the oldest: {missing:,} of them.")
        log = _each_pair_once(_sorted(log, "time", ids), tally)
    elif "count" in log:
        tally.notes.append("There are no times, so a history runs from the lowest count to the highest.")
        log = _sorted(_each_pair_once(log.iloc[_order(log["user"])], tally), "count", ids)
    elif len(log):
        tally.notes.append("There are no times, so a history is in the order of its rows.")
        log = _each_pair_once(log.iloc[_order(log["user"])], tally)
    return log


def _sorted(log: pd.DataFrame, column: str, ids: Mapping[str, pd.Index]) -> pd.DataFrame:
    """Ties go by a hash of the two ids. Item ids follow age and popularity, so their order would bias last items."""
    _, rank = np.unique(log[column].fillna(-np.inf), return_inverse=True)
    users, items = log["user"].to_numpy(), log["item"].to_numpy()
    order = _order(rank, users)
    same = (np.diff(rank[order]) == 0) & (np.diff(users[order]) == 0)
    follows = np.append(False, same)
    tied = follows | np.append(same, False)
    rows = order[tied]
    luck = Draws(0).bits("ties", _hashes(ids["user"], users[rows]), _hashes(ids["item"], items[rows])) >> np.uint64(33)
    order[tied] = rows[_order(items[rows], luck, np.cumsum(~follows[tied]))]
    return log.iloc[order]


def _hashes(ids: pd.Index, rows: Ints) -> Ints:
    places, distinct = pd.factorize(rows)
    return np.array([zlib.crc32(id.encode()) for id in ids.take(distinct).tolist()], np.uint32)[places]


def _order(*keys: Any) -> Ints:
    """`np.lexsort` for keys below 2**31. NumPy sorts a key packed with its position several times faster."""
    order = position = np.arange(len(keys[0]))
    for key in keys:
        packed = np.asarray(key)[order].astype(np.int64) << 32 | position
        packed.sort()
        order = order[packed & 0xFFFFFFFF]
    return order


def _each_pair_once(log: pd.DataFrame, tally: Tally) -> pd.DataFrame:
    """The last row of each pair, with the pair's last rating and the sum of its counts. `log` is sorted by user."""
    order = _order(log["item"])
    repeated = (np.diff(log["item"].to_numpy()[order]) == 0) & (np.diff(log["user"].to_numpy()[order]) == 0)
    if not repeated.any():
        return log
    tally.notes.append(
        f"Merged {repeated.sum():,} of {len(log):,} interactions into a later one of the same user and item."
    )
    earlier, later = np.zeros((2, len(log)), bool)
    earlier[order[:-1][repeated]] = later[order[1:][repeated]] = True
    pairs = log.loc[earlier | later].groupby(["user", "item"], sort=False)
    for column, merge in {"rating": "last", "count": "sum"}.items():
        if column in log:
            merged = log[column].to_numpy(float, copy=True)
            merged[earlier | later] = pairs[column].transform(merge, min_count=1)
            log = log.assign(**{column: merged})
    return log.loc[~earlier]


def _liking(log: pd.DataFrame, scale: Sequence[float] | None, tally: Tally) -> tuple[Floats | float, bool]:
    """Each row's liking, and whether it came from counts."""
    if "rating" in log:
        lowest, highest = log["rating"].min(), log["rating"].max()
        low, high = scale or (lowest, highest)
        if lowest < low or highest > high:
            raise InputError(
                f"The ratings run from {lowest:g} to {highest:g}, beyond the scale of {low:g} to {high:g}. "
                "Correct them, or set data.rating_scale."
            )
        if low < high:
            unrated = f"; {missing:,} interactions have none" if (missing := log["rating"].isna().sum()) else ""
            tally.notes.append(f"Ratings are read on a scale from {low:g} to {high:g}{unrated}.")
            return ((log["rating"] - low) / (high - low)).to_numpy(), False
        tally.notes.append(f"Every rating is {low:g}, so the interactions are read as unrated.")
    if "count" in log and log["count"].nunique() > 1:
        tally.notes.append("Counts are ranked within each user, from neutral to best liked.")
        # To play something at all is no sign of dislike, so counts fill only the upper half of the scale.
        return 0.5 + 0.5 * log.groupby("user")["count"].rank(pct=True).to_numpy(), True
    return np.nan, False
