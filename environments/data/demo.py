"""An invented film catalogue and its audience, at any size, with every taste known."""

from collections import Counter
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from ruamel.yaml import YAML

from ..arrays import Floats, Ints, unit
from ..dataset import Dataset
from ..draws import Draws

TRAITS = ("genres", "moods", "settings")
MEAN_HISTORY = 20


def demo_world(users: int, items: int, draws: Draws) -> Dataset:
    """A film has a genre, a mood and a setting, and a log-normal appeal. A user favours one of each,
    and a second genre. Histories are drawn from those, so popularity has a long tail."""
    generator = draws.generator("demo items")
    films = _draw_traits(items, generator)
    appeal = generator.standard_normal(items).astype(np.float32)
    vectors = _vectors(films)
    vectors = unit(vectors + 0.05 * generator.standard_normal(vectors.shape, np.float32))
    catalogue = pd.DataFrame({"item": _ids("f", items), **_texts(films, generator), "appeal": appeal})

    generator = draws.generator("demo users")
    favourites = _draw_traits(users, generator)
    second_genre = generator.integers(len(_words()["genres"]), size=users)
    tastes = _vectors(favourites)
    tastes[np.arange(users), second_genre] += 0.5
    history = _history(favourites, second_genre, films, appeal, generator)
    people = pd.DataFrame({"user": _ids("u", users), "profile": ""})
    return Dataset(people, catalogue, history, noun="film", vectors=vectors, tastes=unit(tastes))


@cache
def _words() -> dict[str, Any]:
    return YAML(typ="safe").load(Path(__file__).with_name("demo_words.yaml"))


def _ids(prefix: str, count: int) -> list[str]:
    return [f"{prefix}{number}" for number in range(1, count + 1)]


def _draw_traits(count: int, generator: np.random.Generator) -> Ints:
    """Traits by rows: a genre, a mood and a setting for each."""
    return np.array([generator.integers(len(_words()[trait]), size=count) for trait in TRAITS], np.int8)


def _vectors(traits: Ints) -> Floats:
    parts = []
    for trait, values, weight in zip(TRAITS, traits, (1.0, 0.6, 0.5), strict=True):
        size = len(_words()[trait])
        parts.append(weight * (np.eye(size, dtype=np.float32) - 1 / size)[values])
    return np.hstack(parts)


def _texts(films: Ints, generator: np.random.Generator) -> dict[str, list[str]]:
    genres, moods, settings = (list(_words()[trait].items()) for trait in TRAITS)
    texts: dict[str, list[str]] = {"title": [], "categories": [], "description": []}
    seen: Counter[str] = Counter()
    for (g, m, s), luck in zip(films.T.tolist(), generator.random((films.shape[1], 5)).tolist(), strict=True):
        (genre, words), (mood, adjectives), (setting, places) = genres[g], moods[m], settings[s]
        lists = (adjectives, words["nouns"], places, _words()["heroes"], words["plots"])
        adjective, noun, place, hero, plot = (row[int(x * len(row))] for row, x in zip(lists, luck, strict=True))
        title = f"The {adjective} {noun} of {place}"
        seen[title] += 1
        texts["title"].append(title if seen[title] == 1 else f"{title} {seen[title]}")
        texts["categories"].append(genre)
        texts["description"].append(f"{mood.capitalize()} {genre.lower()}: {setting}, {hero} {plot}.")
    return texts


def _history(
    favourites: Ints, second_genre: Ints, films: Ints, appeal: Floats, generator: np.random.Generator
) -> pd.DataFrame:
    """For each entry: draw a genre, then two of its films by appeal, and keep the better match."""
    lengths = 3 + generator.geometric(1 / (MEAN_HISTORY - 3), favourites.shape[1])
    users = np.repeat(np.arange(len(lengths), dtype=np.int32), np.minimum(lengths, len(appeal) // 3))
    luck = generator.random(len(users), np.float32)
    by_genre = np.argsort(films[0], kind="stable")
    cumulative = np.concatenate([[0], np.cumsum(np.exp(1.2 * appeal[by_genre], dtype=float))])
    bounds = cumulative[np.searchsorted(films[0][by_genre], np.arange(len(_words()["genres"]) + 1))]
    genre = np.where(luck < 0.5, favourites[0][users], second_genre[users])
    anywhere = luck > 0.75
    low, high = np.where(anywhere, 0, bounds[genre]), np.where(anywhere, cumulative[-1], bounds[genre + 1])

    def draw() -> tuple[Ints, Ints]:
        place = np.searchsorted(cumulative, low + generator.random(len(users)) * (high - low), "right") - 1
        items = by_genre[np.minimum(place, len(appeal) - 1)].astype(np.int32)
        return items, (films[:, items] == favourites[:, users]).sum(axis=0, dtype=np.int8)

    (first, first_match), (second, second_match) = draw(), draw()
    items, match = np.where(second_match > first_match, second, first), np.maximum(first_match, second_match)
    rating = 2.6 + 0.7 * match + 0.3 * appeal[items] + 0.7 * generator.standard_normal(len(users), np.float32)
    liking = (np.clip(np.round(rating), 1, 5).astype(np.float32) - 1) / 4
    history = pd.DataFrame({"user": users, "item": items, "liking": liking})
    _, firsts = np.unique(users.astype(np.int64) * len(appeal) + items, return_index=True)
    return history.iloc[np.sort(firsts)].reset_index(drop=True)
