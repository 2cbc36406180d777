"""Smaller data sets from a large one. Each step says in the notes what it did."""

import heapq
from dataclasses import replace
from typing import Literal

import numpy as np
from pydantic import Field

from ..arrays import Ints
from ..config import Config
from ..dataset import Dataset
from ..draws import Draws
from ..errors import InputError
from ..graph import adjacency


class Arrivals(Config):
    total: int = Field(ge=1, description="Items held back from the starting catalogue and histories.")
    per_round: int = Field(ge=1, description="How many of them arrive each round.")


class Sampling(Config):
    users: int | None = Field(None, ge=1, description="Users to sample; all by default, 500 for the demo.")
    items: int | None = Field(None, ge=1, description="Items to sample; all by default, 1,000 for the demo.")
    min_per_user: int = Field(0, ge=0, description="Before sampling, drop users with fewer interactions (k-core).")
    min_per_item: int = Field(0, ge=0, description="Before sampling, drop items with fewer interactions (k-core).")
    follow_friends: bool = Field(True, description="Sample users along the data's friendships, if it has any.")
    unused_items: Literal["keep", "drop"] = Field("keep", description="Items that none of the sampled users has.")
    history: int | None = Field(None, ge=0, description="Keep only each user's latest so many interactions.")
    arrivals: Arrivals | None = Field(None, description="New items that arrive during the run.")
    seed: int | None = Field(None, ge=0, description="Draw the same sample or demo world for every seed.")


def core(dataset: Dataset, per_user: int, per_item: int) -> Dataset:
    """The largest part in which every user and every item has at least so many interactions."""
    if not (per_user or per_item):
        return dataset
    users, items = dataset.history["user"].to_numpy(), dataset.history["item"].to_numpy()
    while True:
        enough_users = np.bincount(users, minlength=len(dataset.users)) >= per_user
        enough_items = np.bincount(items, minlength=len(dataset.items)) >= per_item
        kept = enough_users[users] & enough_items[items]
        if kept.all():
            break
        users, items = users[kept], items[kept]
    least = [f"{count} per {kind}" for kind, count in (("user", per_user), ("item", per_item)) if count]
    rule = f"at least {' and '.join(least)}"
    if not len(users):
        raise InputError(
            f"No part of the data has enough interactions: {rule}. Lower data.min_per_user or data.min_per_item."
        )
    return _subset(dataset, np.flatnonzero(enough_users), np.flatnonzero(enough_items), f"Asking for {rule}")


def sampled(dataset: Dataset, sampling: Sampling, draws: Draws) -> Dataset:
    """Items first, so that users can be drawn from those who still have a history."""
    for name, wanted, size in zip(("users", "items"), (sampling.users, sampling.items), dataset.shape, strict=True):
        if wanted and wanted > size:
            dataset = _noted(dataset, f"data.{name} asks for {wanted:,}, but there are only {size:,}: all are used.")
    users, items = dataset.shape
    if sampling.items and sampling.items < items:
        kept = draws.sample(sampling.items, items, "sample items")
        dataset = _subset(dataset, np.arange(users), kept, "A random sample of items")
    if sampling.users and sampling.users < users:
        dataset = _some_users(dataset, sampling.users, sampling.follow_friends, draws)
    return dataset


def starting_state(dataset: Dataset, sampling: Sampling, draws: Draws) -> Dataset:
    if sampling.history is not None:
        latest = dataset.history.groupby("user").tail(sampling.history).reset_index(drop=True)
        note = (
            f"The last {sampling.history} of each user leave {len(latest):,} of {len(dataset.history):,} interactions."
        )
        dataset = _noted(replace(dataset, history=latest), note)
    if sampling.unused_items == "drop":
        if dataset.history.empty:
            raise InputError("data.unused_items is 'drop', but nobody has a history, so no item would be left.")
        used = np.flatnonzero(dataset.popularity)
        dataset = _subset(dataset, np.arange(len(dataset.users)), used, "Dropping unused items")
    return _hold_back(dataset, sampling.arrivals, draws) if sampling.arrivals else dataset


def _some_users(dataset: Dataset, count: int, follow_friends: bool, draws: Draws) -> Dataset:
    users, items = dataset.shape
    no_history = np.bincount(dataset.history["user"].to_numpy(), minlength=users) == 0
    order = np.lexsort((draws.bits("sample users", np.arange(users)), no_history))
    along = follow_friends and len(dataset.friendships) > 0
    kept = _along_friendships(dataset, order, count) if along else order[:count]
    how = "A sample along friendships, which favours the well connected," if along else "A random sample of users"
    part = _subset(dataset, np.sort(kept), np.arange(items), how)
    if len(dataset.friendships):
        before, after = (2 * len(each.friendships) / len(each.users) for each in (dataset, part))
        part = _noted(part, f"They have {after:.1f} friends each among themselves, against {before:.1f} in the whole.")
    if len(part.history):
        unused = int((part.popularity == 0).sum())
        part = _noted(part, f"Popularity counts these users alone, and {unused:,} of {items:,} items have none.")
    return part


def _along_friendships(dataset: Dataset, order: Ints, count: int) -> Ints:
    """Grow a circle by one random friend of it at a time; start another when it has no friends left."""
    rank = np.argsort(order)
    friends = adjacency(rank[dataset.friendships[["user", "friend"]].to_numpy()], len(order))
    reached, kept, waiting = np.zeros(len(order), bool), [], []
    starts = (user for user in range(len(order)) if not reached[user])
    while len(kept) < count:
        user = heapq.heappop(waiting) if waiting else next(starts)
        kept.append(user)
        theirs = friends.indices[friends.indptr[user] : friends.indptr[user + 1]]
        for friend in theirs[~reached[theirs]].tolist():
            heapq.heappush(waiting, friend)
        reached[user] = reached[theirs] = True
    return order[kept]


def _hold_back(dataset: Dataset, arrivals: Arrivals, draws: Draws) -> Dataset:
    size = len(dataset.items)
    if arrivals.total >= size:
        raise InputError(f"data.arrivals.total is {arrivals.total}, but there are only {size} items.")
    arrival = np.zeros(size, np.int32)
    late = draws.generator("arrivals").permutation(size)[: arrivals.total]
    arrival[late] = 1 + np.arange(arrivals.total) // arrivals.per_round
    history = dataset.history.loc[arrival[dataset.history["item"].to_numpy()] == 0].reset_index(drop=True)
    # Appeal and vectors are settled first: a new item lacks a record, not qualities.
    items = dataset.items.assign(arrival=arrival, appeal=dataset.appeal)
    note = f"{arrivals.total:,} items arrive later, without their {len(dataset.history) - len(history):,} interactions."
    return _noted(replace(dataset, items=items, history=history, vectors=dataset.item_vectors), note)


def _subset(dataset: Dataset, users: Ints, items: Ints, how: str) -> Dataset:
    part = dataset.subset(users, items)
    sizes = {"users": (part.users, dataset.users), "items": (part.items, dataset.items)}
    sizes["interactions"] = part.history, dataset.history
    changes = [f"{len(new):,} of {len(old):,} {name}" for name, (new, old) in sizes.items() if len(new) < len(old)]
    return _noted(part, f"{how} leaves {', '.join(changes) or 'everything'}.")


def _noted(dataset: Dataset, note: str) -> Dataset:
    return replace(dataset, notes=(*dataset.notes, note))
