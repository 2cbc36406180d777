"""Fits the embedding mind's `taste` and `appeal` to real picks: python benchmarks/fit_default_mind.py [SOURCE]

Each user's last five items are held out, and each is set among nine that the user never consumed.
"""

import sys
from dataclasses import replace

import numpy as np
from recdrift.agents.minds import EmbeddingConfig, EmbeddingMind
from recdrift.analysis.logit import conditional_logit
from recdrift.environments.arrays import dots
from recdrift.environments.data import DataConfig, DataSource
from recdrift.environments.draws import Draws

whole = DataSource(DataConfig(source=sys.argv[1] if len(sys.argv) > 1 else "movielens-100k")).whole
held = whole.history.groupby("user").tail(5)
known = replace(whole, history=whole.history.drop(held.index), vectors=whole.item_vectors)
users, generator = held["user"].to_numpy(), np.random.default_rng(0)
items = np.argsort(generator.random((len(held), len(whole.items))) + whole.consumed[users].toarray())[:, :10]
picked = generator.integers(10, size=len(held))
items[np.arange(len(held)), picked] = held["item"]
likeness = dots(known.user_tastes[users][:, None], known.item_vectors[items])
terms = {"taste": likeness / EmbeddingMind(EmbeddingConfig(), known, Draws(0)).spread, "appeal": known.appeal[items]}
fit = conditional_logit(picked, 10, terms)
for name, values in terms.items():
    print(f"{name}: {fit.weights[name]:.2f} ± {fit.errors[name]:.2f}; Hit@1 {np.mean(values.argmax(1) == picked):.3f}")
print(f"both: Hit@1 {np.mean(sum(fit.weights[name] * terms[name] for name in terms).argmax(1) == picked):.3f}")
