"""What the tools know: the items as a table, their titles, and what the public log says of them."""

import re
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from ...environments.arrays import Floats, Ints
from ...environments.dataset import Dataset
from ...environments.ranking import Ranker
from ...environments.ranking.factors import FactorModel
from ...environments.ranking.neighbours import ItemKNN
from ...environments.ranking.sequential import SequentialRanker
from ...environments.sql import GuardedTable
from ...environments.titles import TitleIndex, year_of
from ..memory import clipped

CELL_CHARACTERS = 400
LOOKALIKES = 30


class Catalogue:
    def __init__(
        self, dataset: Dataset, log: sparse.csr_array, titles: Sequence[str] | None = None, round: int = 0
    ) -> None:
        """The items that have arrived by this round. `titles` stands in for the real ones where those are masked."""
        self.dataset, self.titles = dataset, titles or dataset.titles
        self._log = sparse.csr_array(log.astype(bool), dtype=np.float32)
        self.popularity = np.bincount(self._log.indices, minlength=len(self.titles))
        order = np.argsort(-self.popularity, kind="stable")
        self.items: Ints = order[dataset.arrival[order] <= round]
        """Most popular first."""
        self._index = TitleIndex(self.titles, self.items.tolist())
        self.frame = self._frame().iloc[self.items].dropna(axis="columns", how="all")
        self.table = GuardedTable(self.frame)

    def _frame(self) -> pd.DataFrame:
        texts = {name: self.dataset.items[name].replace("", None) for name in ("categories", "description")}
        frame = pd.DataFrame({"title": self.titles, **texts}, dtype="str")
        frame = frame.apply(lambda column: column.str.slice(0, CELL_CHARACTERS))
        years = pd.array([year_of(title) for title in self.titles], "Int64")
        return frame.assign(year=years, popularity=self.popularity, id=np.arange(len(frame)))

    @cached_property
    def categories(self) -> list[str]:
        """Most common first."""
        names, matrix = self.dataset.category_matrix
        counts = np.bincount(matrix[self.items].indices, minlength=len(names))
        return [names[place] for place in np.argsort(-counts, kind="stable") if counts[place]]

    @cached_property
    def ranges(self) -> dict[str, tuple[int, int]]:
        numbers = [name for name in ("year", "popularity") if name in self.frame]
        return {name: (int(self.frame[name].min()), int(self.frame[name].max())) for name in numbers}

    def entry(self, item: int) -> str:
        """A title and its categories, on one line."""
        kinds = ", ".join(self.dataset.categories[item][:4])
        return clipped(self.titles[item], 30) + (f" [{clipped(kinds, 12)}]" if kinds else "")

    def find(self, title: str) -> list[int]:
        """The items with this title, most popular first. A model may have copied a whole `entry`."""
        return self._index.find(title) or self._index.find(re.sub(r" \[[^\[\]]*\]$", "", title))

    def similarity(self, seeds: Sequence[int]) -> Floats:
        """Each item's mean, over the seeds, of co-occurrences / sqrt(the product of the two totals).

        Where nobody has any of the seeds, the cosine of the items' vectors takes its place.
        """
        if not self.popularity[seeds].any():
            return self.dataset.item_vectors @ self.dataset.item_vectors[seeds].mean(axis=0)
        scale = 1 / np.sqrt(np.maximum(self.popularity, 1))
        return (self._log @ (self._marked(seeds) * scale).astype(np.float32)) @ self._log * scale / len(seeds)

    def preference(self, ranker: Ranker, liked: Sequence[int]) -> Floats:
        """A fitted model's scores for someone who has no row in the log, and likes these items.

        A model whose workings are unknown scores the logged users who are most like that person instead.
        """
        if not self.popularity[liked].any():
            return self.similarity(liked)
        match ranker:
            case SequentialRanker():
                return ranker.scores_after([list(liked)])[0]
            case ItemKNN():
                return self._marked(liked) @ ranker.similarity
            case FactorModel():  # the least-squares factors of such a user
                factors = ranker.item_factors
                return factors @ np.linalg.lstsq(factors.T @ factors, factors[liked].sum(axis=0))[0]
        likeness = (self._log @ self._marked(liked)) / np.sqrt(np.maximum(np.diff(self._log.indptr), 1))
        users = np.argsort(-likeness, kind="stable")[:LOOKALIKES]
        scores = np.asarray(ranker.scores(users, 0), float)
        return likeness[users] @ (scores / np.maximum(scores.std(axis=1, keepdims=True), 1e-12))

    def _marked(self, items: Sequence[int]) -> Floats:
        return np.bincount(items, minlength=len(self.titles)).astype(np.float32)
