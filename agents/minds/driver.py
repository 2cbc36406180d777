"""Runs interactions against a language model, as many at once as are ready."""

import asyncio
import json
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from ...environments.errors import RunStopped
from ..decisions import Decision, Interaction, Outcome
from ..gateway import Gateway, Request, Usage
from ..gateway.gateway import Failure
from .base import Decided

T = TypeVar("T")
SMALLEST_BATCH = 20
"""A batch counts as at least this large, so that one failure among three decisions stops nothing."""


class Batch:
    """One call to `Mind.drive`. It stops the run when too many of its decisions fail."""

    def __init__(self, gateway: Gateway, request: Callable[[Decision[Any]], Request], max_failure_rate: float) -> None:
        self._gateway, self._request, self._max_failure_rate = gateway, request, max_failure_rate
        self._logs: list[list[Decided]] = []
        self.failures: list[Failure] = []
        self.answered = 0

    @property
    def decided(self) -> list[Decided]:
        """In the interactions' order, whatever order the replies came in."""
        return [row for log in self._logs for row in log]

    async def run(self, interactions: Sequence[Interaction[T]], after: Sequence[Sequence[int]]) -> list[T]:
        self._logs = [[] for _ in interactions]
        tasks: list[asyncio.Task[T]] = []
        for place, interaction in enumerate(interactions):
            earlier = [tasks[other] for other in after[place]] if after else []
            tasks.append(asyncio.create_task(self._finish(interaction, earlier, self._logs[place])))
        results = await asyncio.gather(*tasks, return_exceptions=True)
        for result in results:
            if isinstance(result, BaseException):
                raise self._gateway.stopped or result
        return [task.result() for task in tasks]

    async def _finish(self, interaction: Interaction[T], earlier: list[asyncio.Task[T]], log: list[Decided]) -> T:
        outcome: Any = None
        try:
            for task in earlier:
                await task
            while True:
                asked = interaction.send(outcome)
                if isinstance(asked, list):
                    used = [Usage() for _ in asked]
                    outcome = await asyncio.gather(*map(self._answer, asked, used))
                    log += map(Decided.of, asked, outcome, used)
                else:
                    outcome = await self._answer(asked, used := Usage())
                    log.append(Decided.of(asked, outcome, used))
        except StopIteration as end:
            return end.value
        except Exception as cause:
            self._gateway.stop(cause)
            raise

    async def _answer(self, decision: Decision[T], used: Usage) -> Outcome[T] | None:
        answer = await self._gateway.ask(self._request(decision), used)
        if not isinstance(answer, Failure):
            self.answered += 1
            return answer
        if answer.accepted:  # in a round that is redone or replayed
            return None
        self.failures.append(answer)
        if not self.answered and len(self.failures) >= SMALLEST_BATCH:
            self.trip()
        self._check()
        return None

    def _check(self) -> None:
        size = max(SMALLEST_BATCH, len(self._logs), self.answered + len(self.failures))
        if len(self.failures) > self._max_failure_rate * size:
            self.trip()

    def trip(self) -> None:
        """Stop the run, unless any rate is allowed."""
        if self._max_failure_rate == 1:
            return
        last, failed = self.failures[-1], len(self.failures)
        cause = RunStopped(
            f"{failed} of {failed + self.answered} decisions got an invalid reply twice, which is past "
            f"mind.max_failure_rate ({self._max_failure_rate:g}). In the last, {last.problem}: "
            f"{json.dumps(last.reply[:200])}. Resuming asks them again; a higher rate accepts them."
        )
        self._gateway.stop(cause, ask_again=True)
        raise cause
