from typing import TYPE_CHECKING, Annotated

import typer

from ..options import Overrides
from ..terminal import say

if TYPE_CHECKING:
    from ...environments.dataset import Dataset

SHOWN = 3

Source = Annotated[str, typer.Argument(metavar="SOURCE", help="A known name, a folder, a file, or a scenario file.")]


def command(source: Source, overrides: Overrides = None) -> None:
    """Show how a data set is read: columns, counts and rows left out. --set takes the keys of `data`."""
    from ...environments.data import DataSource
    from ...scenarios import load

    changes = [f"data.{change.removeprefix('data.')}" for change in overrides or []]
    scenario = load(source, changes) if source.endswith((".yaml", ".yml")) else load("quickstart", changes, data=source)
    dataset = DataSource(scenario.data).sample(scenario.seeds[0])
    for lines in (_counts(dataset), dataset.notes, _examples(dataset)):
        if lines:
            say("\n".join(lines) + "\n")
    say(f"Content hash: {dataset.digest}")


def _counts(dataset: "Dataset") -> list[str]:
    import numpy as np

    def spread(counts: np.ndarray) -> str:
        return f"{counts.min():,} to {counts.max():,} interactions each, median {np.median(counts):,.0f}"

    texts = {"title": "a title", "categories": "categories", "description": "a description"}
    described = ", ".join(f"{(dataset.items[key] != '').sum():,} with {what}" for key, what in texts.items())
    kinds = dataset.items["categories"].str.split("|").explode().replace("", None).value_counts().index
    return [
        f"Users: {len(dataset.users):,} ({spread(np.diff(dataset.consumed.indptr))})",
        f"Items: {len(dataset.items):,} ({spread(dataset.popularity)})",
        f"Interactions: {len(dataset.history):,}",
        f"Friendships: {len(dataset.friendships):,}",
        *(f"Table {name}: {len(table):,} rows" for name, table in dataset.extras.items()),
        f"Item texts: {described}; prompts call an item '{dataset.noun}'",
        *[f"Categories: {len(kinds):,}, led by {', '.join(repr(kind[:40]) for kind in kinds[:5])}"] * bool(len(kinds)),
    ]


def _examples(dataset: "Dataset") -> list[str]:
    def item(row: int) -> str:
        own = dataset.items.iloc[row]
        return f"  item {own['item']!r}" + f" {own['title'][:70]!r}" * bool(own["title"])

    if dataset.history.empty:
        return ["The first items:", *map(item, range(min(SHOWN, len(dataset.items))))]
    user = int(dataset.history["user"].iloc[0])
    latest = dataset.history_of(user).tail(SHOWN)
    likings = [f", liking {liking:.2f}" * (liking >= 0) for liking in latest["liking"]]
    lines = [item(row) + liking for row, liking in zip(latest["item"], likings, strict=True)]
    return [f"The history of user {dataset.users['user'].iloc[user]!r} ends with:", *lines]
