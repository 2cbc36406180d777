"""How the embedding mind answers a single decision."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ...environments.arrays import Floats, unit
from ...environments.errors import InputError
from ..decisions import AmongOptions, Choose, Decision, Judge, Outcome, Rank, Reflect, Rewrite
from ..memory import Memory

if TYPE_CHECKING:
    from .embedding import EmbeddingMind


def answer(mind: "EmbeddingMind", decision: Decision[Any]) -> Outcome[Any]:
    match decision:
        case Reflect():
            return Outcome({name: _moved(rewrite) for name, rewrite in decision.rewrites.items()})
        case Rank():
            # A considered order has no noise: it is the likeliest one under the logit.
            return Outcome(np.argsort(-_worth(mind, decision), kind="stable").tolist())
        case Choose():
            worth, declining = _with_luck(mind, decision)
            return Outcome(None if decision.may_decline and worth.max() < declining else int(worth.argmax()))
        case Judge():
            worth, declining = _with_luck(mind, decision)
            return Outcome(bool(worth[0] >= worth[1:].max() if len(worth) > 1 else worth[0] >= declining))
        case _:
            raise InputError(f"'{decision.purpose}' is language by nature: run with --model NAME.")


def _moved(rewrite: Rewrite) -> Memory:
    moves = [weight * memory.vector for memory, weight in rewrite.towards if memory.vector is not None]
    assert rewrite.old.vector is not None
    return Memory(vector=unit(sum(moves, rewrite.old.vector).astype(np.float32)))


def _worth(mind: "EmbeddingMind", decision: AmongOptions[Any]) -> Floats:
    options, catalogue = decision.options, mind.dataset.item_vectors
    vectors = np.array([catalogue[o.item] if o.memory.vector is None else o.memory.vector for o in options])
    likeness = np.zeros(len(options)) if decision.taste.vector is None else vectors @ decision.taste.vector
    user = None if decision.user is None else np.array(decision.user)
    worth = mind.utility(likeness, user, np.array([option.item for option in options]))
    counts = np.array([option.count or 0 for option in options])
    worth += [option.advice for option in options] + mind.config.pull_of(counts, np.ones(len(options), bool))
    return worth if isinstance(decision, Judge) else worth + mind.config.slot_curve(len(options))


def _with_luck(mind: "EmbeddingMind", decision: AmongOptions[Any]) -> tuple[Floats, float]:
    """The options' worth, and that of declining, each with its draw."""
    items = np.array([*(option.item for option in decision.options), -1])
    luck = mind.draws.gumbel(f"{decision.purpose}/{decision.agent}", decision.round, decision.step, items)
    return _worth(mind, decision) + luck[:-1], mind.config.decline + luck[-1]
