"""Who is friends with whom."""

from typing import Literal

import networkx as nx
import numpy as np
from scipy import sparse

from .arrays import Ints
from .dataset import Dataset
from .draws import Draws
from .ranking.top import top_items

GraphKind = Literal["auto", "small_world", "scale_free", "similar_taste", "file"]


def friendships(kind: GraphKind, degree: int, rewiring: float, dataset: Dataset, draws: Draws) -> Ints:
    """Pairs of users, each once, in ascending order."""
    if kind == "auto":
        kind = "file" if len(dataset.friendships) else "small_world"
    users = len(dataset.users)
    degree = min(degree, users - 1)
    if kind == "file":
        pairs = dataset.friendships[["user", "friend"]].to_numpy()
    elif degree < 2:
        pairs = np.array(list(nx.path_graph(users).edges), int)
    elif kind == "similar_taste":
        pairs = _most_alike(dataset, degree // 2)
    else:
        generator = draws.generator("graph")
        seed = int(generator.integers(2**32))
        if kind == "small_world":
            graph = nx.watts_strogatz_graph(users, degree, rewiring, seed)
        else:
            graph = nx.barabasi_albert_graph(users, degree // 2, seed)
        # Shuffled, or neighbours in id order would be friends, and the first ids the hubs.
        pairs = generator.permutation(users)[np.fromiter(graph.edges, (int, 2))]
    low, high = np.sort(pairs.reshape(-1, 2).astype(np.int64), axis=1).T
    return np.column_stack(np.divmod(np.unique((low * users + high)[low != high]), users))


def adjacency(pairs: Ints, users: int) -> sparse.csr_array:
    """Users by users, symmetric."""
    upper = sparse.csr_array((np.ones(len(pairs), np.int8), (pairs[:, 0], pairs[:, 1])), (users, users))
    return sparse.csr_array(upper + upper.T)


def _most_alike(dataset: Dataset, count: int) -> Ints:
    """`count` pairs for each user: everyone's nearest, then the second nearest, and so on. A mutual pair is one."""
    tastes, users = dataset.user_tastes, np.arange(len(dataset.users))
    themselves = sparse.csr_array(sparse.eye_array(len(users)))
    alike, likeness = top_items(lambda some: tastes[some] @ tastes.T, users, themselves, 2 * count)
    owners, ranks = np.indices(alike.shape).reshape(2, -1)
    pairs = np.sort(np.column_stack([owners, alike.ravel()]), axis=1)[np.lexsort((-likeness.ravel(), ranks))]
    return pairs[np.sort(np.unique(pairs, axis=0, return_index=True)[1])][: len(users) * count]
