"""Worked (request, plan) pairs, of which the planner sees those closest to the user's message."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...environments.arrays import Floats
from ...environments.errors import InputError
from ...environments.sql import QueryError
from ..decisions import object_field, text_field
from ..gateway.replies import conform
from .catalogue import Catalogue
from .plans import MAX_STEPS, ToolPlan, plan_fields

SHIPPED = Path(__file__).with_name("demonstrations.jsonl")
MAX_BYTES = 10 << 20
Embedder = Callable[[Sequence[str]], Floats]


@dataclass(frozen=True)
class Demonstration:
    request: str
    plan: ToolPlan

    @property
    def line(self) -> str:
        return json.dumps({"request": self.request, **self.plan.fields}, ensure_ascii=False)

    def fits(self, catalogue: Catalogue) -> bool:
        """Whether its SQL is valid on this catalogue, which may lack a column."""
        values = {f"step{number + 1}": None for number in range(MAX_STEPS)}
        try:
            for step in self.plan.steps:
                if step.tool in ("look_up", "hard_filter"):
                    catalogue.table.select(f"EXPLAIN {step.input}", 0, values)
        except QueryError:
            return False
        return True


def read_pool(path: str | Path | None = None) -> list[Demonstration]:
    """One JSON object a line: `request`, and those fields of a plan that are not empty."""
    file, pool = Path(path or SHIPPED), []
    schema = object_field({"request": text_field(60), **plan_fields()})
    try:
        if file.stat().st_size > MAX_BYTES:
            raise InputError(f"{file} is larger than {MAX_BYTES >> 20} MB, which is the limit for demonstrations.")
        lines = file.read_text(encoding="utf-8-sig").split("\n")
    except (OSError, UnicodeError) as error:
        raise InputError(f"Cannot read the demonstrations in {file}: {error}") from None
    for number, line in enumerate(lines, 1):
        try:
            if line.strip():
                given = ToolPlan().fields | json.loads(line)
                steps = [{"input": "", "titles": []} | step for step in given["steps"]]
                fields = conform(given | {"steps": steps}, schema)
                pool.append(Demonstration(fields["request"], ToolPlan.read(fields)))
        except (ValueError, TypeError, RecursionError) as error:
            raise InputError(f"{file}, line {number}, is not a demonstration: {error}") from None
    if not pool:
        raise InputError(f"{file} holds no demonstration.")
    return pool


class Nearest:
    """Texts, searched by sentence embedding."""

    def __init__(self, texts: Sequence[str], embed: Embedder) -> None:
        self._vectors, self._embed = embed(texts), embed

    def __call__(self, query: str, count: int) -> list[int]:
        """Places of the closest texts, closest first."""
        return np.argsort(-(self._vectors @ self._embed([query])[0]), kind="stable")[:count].tolist()
