"""Held-out accuracy of the built-in ranking models.

    python benchmarks/ranking_quality.py path/to/ml-100k path/to/afl-lastfm [--split valid] [--rankers bpr sasrec]

Settings are chosen with `--split valid`, and figures are quoted from `--split test`.
"""

import argparse
import time
from dataclasses import replace

import numpy as np
from recdrift.environments.arrays import rank_in_group
from recdrift.environments.data import DataConfig, DataSource
from recdrift.environments.data.afl import CASES
from recdrift.environments.draws import Draws
from recdrift.environments.plugins import resolve
from recdrift.environments.ranking import RANKERS, RankerConfig
from recdrift.environments.ranking.sequential import SequentialRanker
from threadpoolctl import threadpool_limits

TOP, CANDIDATES, CANDIDATE_DRAWS = 10, 20, 200


def fitted(kind, dataset, seed):
    ranker = kind(RankerConfig(), dataset, Draws(seed))
    ranker.fit(dataset.consumed, 0)
    return ranker


def part(dataset, rows):
    return replace(dataset, history=dataset.history[rows].reset_index(drop=True))


def recall_and_ndcg(kind, dataset, split, seed):
    """Each user's items are split 80/10/10 at random. All items are ranked but those of the earlier parts."""
    users = dataset.history["user"].to_numpy()
    order = np.lexsort((np.random.default_rng(seed).random(len(users)), users))
    place, tenth = rank_in_group(users)[np.argsort(order)], np.maximum(1, np.bincount(users) // 10)[users]
    test, valid = place < tenth, (tenth <= place) & (place < 2 * tenth)
    train = ~(test | valid)
    seen, held = (~test, test) if split == "test" else (train, valid)
    everyone, truth = np.arange(len(dataset.users)), part(dataset, held).consumed
    items, _ = fitted(kind, part(dataset, train), seed).top(everyone, 0, part(dataset, seen).consumed, TOP)
    hits, sizes = np.take_along_axis(truth.toarray(), items, axis=1), np.diff(truth.indptr)
    gains = 1 / np.log2(np.arange(TOP) + 2)
    return (hits.sum(axis=1) / sizes).mean(), (hits @ gains / gains.cumsum()[np.minimum(sizes, TOP) - 1]).mean()


def hit_at_1(kind, dataset, split, seed):
    """The next item against 19 from outside the history, averaged over draws of those. A tie is shared.

    A sequential model learns from the training users alone, as AFL's did. Others need the cases' histories too.
    """
    cases = dataset.extras[CASES]
    users, targets = cases.loc[cases["split"] == split, ["user", "item"]].to_numpy().T
    histories = [dataset.history_of(user)["item"].to_numpy() for user in users]
    if issubclass(kind, SequentialRanker):
        scores = fitted(kind, part(dataset, ~dataset.history["user"].isin(cases["user"])), seed).scores_after(histories)
    else:
        scores = fitted(kind, dataset, seed).scores(users, 0)
    generator, hits = np.random.default_rng(seed), []
    for row, history, target in zip(scores, histories, targets, strict=True):
        others = np.delete(row, [*history, target])
        drawn = np.array([generator.choice(others, CANDIDATES - 1, replace=False) for _ in range(CANDIDATE_DRAWS)])
        hits.append((row[target] >= drawn.max(axis=1)) / (1 + (drawn == row[target]).sum(axis=1)))
    return (np.mean(hits),)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("movielens")
    parser.add_argument("lastfm")
    parser.add_argument("--split", choices=["valid", "test"], default="test")
    parser.add_argument("--rankers", nargs="+", choices=list(RANKERS), default=list(RANKERS))
    parser.add_argument("--seeds", type=int, default=5)
    given = parser.parse_args()
    tasks = [
        ("MovieLens-100K Recall@10, NDCG@10", recall_and_ndcg, given.movielens, {"bpr": (0.23, 0.27)}),
        ("LastFM Hit@1 of 20", hit_at_1, given.lastfm, {"sasrec": (0.26,)}),
    ]
    for title, measure, source, targets in tasks:
        dataset = DataSource(DataConfig(source=source)).whole
        dataset = replace(dataset, vectors=dataset.item_vectors)  # from the titles, so the same in every split
        print(f"{title} ({given.split}): mean (lowest to highest) of {given.seeds} seeds")
        for name in given.rankers:
            kind, start = resolve(name, RANKERS), time.process_time()
            if issubclass(kind, SequentialRanker) and measure is recall_and_ndcg:
                continue  # a random split has no next item
            results = np.array([measure(kind, dataset, given.split, seed) for seed in range(given.seeds)])
            figures = "  ".join(f"{row.mean():.3f} ({row.min():.3f} to {row.max():.3f})" for row in results.T)
            ratios = f"; x target: {np.round(results.mean(axis=0) / targets[name], 2)}" if name in targets else ""
            seconds = (time.process_time() - start) / given.seeds
            print(f"  {name:<12}{figures}  {seconds:.1f} CPU-s a seed{ratios}", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
