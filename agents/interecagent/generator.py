"""More demonstrations, written by a model: requests first, or requests made to fit a shape of plan."""

from collections import Counter
from itertools import combinations
from typing import Any, Literal

from ...environments.titles import plain
from ..decisions import Plan
from ..minds import LLMMind
from .briefing import Briefing
from .demonstrations import Demonstration
from .plans import TOOLS, ToolPlan, plan_fields, texts_field

Method = Literal["input-first", "output-first"]
SHAPES: list[tuple[str, ...]] = [
    (),
    ("look_up",),
    *((*tools, "rank", "map") for size in range(1, 5) for tools in combinations(TOOLS[:4], size)),
]
REQUESTS_PER_CALL = 20
SEEDS_SHOWN = 8
TOO_ALIKE = 0.8


def rouge_l(one: str, other: str) -> float:
    """The F score of the longest common subsequence of words: 2 * its length / the sum of both lengths."""
    first, second = plain(one).split(), plain(other).split()
    lengths = [0] * (len(second) + 1)
    for word in first:
        before = lengths.copy()
        for place, match in enumerate(second):
            lengths[place + 1] = before[place] + 1 if word == match else max(before[place + 1], lengths[place])
    return 2 * lengths[-1] / max(1, len(first) + len(second))


class Generator:
    def __init__(self, briefing: Briefing, mind: LLMMind) -> None:
        self._briefing, self._mind = briefing, mind
        self._kept = [example.request for example in briefing.pool]
        self.dropped: Counter[str] = Counter()
        """How many requests were dropped, by reason."""

    def generate(self, method: Method, count: int) -> list[Demonstration]:
        """Ask for `count` requests, plan each afresh, and return the pairs that pass every check."""
        if method == "input-first":
            starts = range(0, count, REQUESTS_PER_CALL)
            orders = [(None, min(REQUESTS_PER_CALL, count - start)) for start in starts]
        else:
            shares = [(shape, len(range(place, count, len(SHAPES)))) for place, shape in enumerate(SHAPES)]
            orders = [
                (shape, min(REQUESTS_PER_CALL, share - start))
                for shape, share in shares
                for start in range(0, share, REQUESTS_PER_CALL)
            ]
        invented = self._mind.decide([self._invention(method, step, *order) for step, order in enumerate(orders)])
        requests = []
        for (shape, size), outcome in zip(orders, invented, strict=True):
            written = list(filter(None, outcome.value["requests"][:size])) if outcome else []
            self.dropped["not written"] += size - len(written)
            requests += [(request, shape) for request in written if self._is_new(request)]
        planned = self._mind.decide([self._planning(method, step, text) for step, (text, _) in enumerate(requests)])
        pairs = []
        for (request, shape), outcome in zip(requests, planned, strict=True):
            if outcome is None:
                self.dropped["with an invalid reply"] += 1
            elif flaw := self._flaw(pair := Demonstration(request, outcome.value), shape):
                self.dropped[flaw] += 1
            elif self._is_new(request):
                self._kept.append(request)
                pairs.append(pair)
        return pairs

    def _is_new(self, request: str) -> bool:
        alike = any(rouge_l(request, kept) >= TOO_ALIKE for kept in self._kept)
        self.dropped["too like another"] += alike
        return not alike

    def _flaw(self, pair: Demonstration, shape: tuple[str, ...] | None) -> str:
        if shape is not None and pair.plan.tools != shape:
            return "planned in another shape"
        if not (pair.plan.steps or pair.plan.reply):
            return "with an empty plan"
        return "" if pair.fits(self._briefing.shelf.catalogue) else "with invalid SQL"

    def _invention(self, method: Method, step: int, shape: tuple[str, ...] | None, count: int) -> Plan:
        pool = self._briefing.pool
        seeds = [pool[place] for place in self._mind.draws.sample(SEEDS_SHOWN, len(pool), method, step)]
        fitting = [example for example in pool if example.plan.tools == shape][:SEEDS_SHOWN]
        context = {"shape": shape, "count": count, "seeds": [example.request for example in fitting or seeds]}
        fields = {"requests": texts_field(count, 40) | {"minItems": 1}}
        return Plan(**self._keyed("interec_invent", method, step, context), shape=fields)

    def _planning(self, method: Method, step: int, request: str) -> Plan:
        context = self._briefing.planning(request) | {"placeholders": True}
        return Plan(**self._keyed("interec_plan", method, step, context), shape=plan_fields(), check=ToolPlan.read)

    def _keyed(self, purpose: str, method: Method, step: int, context: dict[str, Any]) -> dict[str, Any]:
        keys = {"purpose": purpose, "kind": "recommender", "agent": method, "round": 1, "step": step}
        return keys | {"context": {"tools": self._briefing.tools} | context}
