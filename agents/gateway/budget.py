"""A hard cap on spending: no request leaves unless its worst case fits, and is on disk."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from dataclasses import replace

from ...environments.errors import RunStopped
from .calls import Reply, Request, Sender
from .store import ReplyStore

FRAMING_TOKENS = 600
"""An allowance for what a provider adds to a prompt: chat markup, and its own instructions for schemas."""


class Budget:
    def __init__(self, store: ReplyStore, cap_usd: float | None) -> None:
        self.cap_usd, self.usage, self._store = cap_usd, store.usage(), store
        self._in_flight: list[float] = []
        self._turn, self._settled = asyncio.Lock(), asyncio.Event()

    async def spend(self, request: Request, sender: Sender, send: Callable[[], Awaitable[Reply]]) -> Reply:
        """Reserve, send, and store the reply with its cost."""
        worst = _worst_case(request, sender)
        await self._make_room(worst)
        try:
            reservation = self._store.reserve(worst) if worst else None
            try:
                if worst:
                    await self._store.flush()
                reply = await send()
            except BaseException as failure:
                # Only a request that has not left yet is ever cancelled.
                if getattr(failure, "billable", not isinstance(failure, asyncio.CancelledError)):
                    self.usage.unconfirmed_usd += worst
                else:
                    self._store.release(reservation)
                raise
            # A reply that reports no usage is charged in full.
            cost = sender.price and sender.price.of(reply.prompt_tokens, reply.completion_tokens)
            reply = replace(reply, cost_usd=cost if reply.prompt_tokens or cost is None else worst)
            self._store.add(request, reply)
            self._store.release(reservation)
            self.usage.add(reply)
        finally:
            self._in_flight.remove(worst)
            self._settled.set()
        await self._store.flush()
        return reply

    async def _make_room(self, worst: float) -> None:
        async with self._turn:
            while worst and self.cap_usd is not None and self._spent + sum(self._in_flight) + worst > self.cap_usd:
                if not self._in_flight:
                    raise RunStopped(
                        f"The budget of ${self.cap_usd:g} is used up: ${self._spent:.4f} is spent, and the next "
                        f"call could cost ${worst:.4f}. To go on, raise it with --set mind.budget_usd=AMOUNT, and "
                        "wherever else it is stated: the lowest holds."
                    )
                self._settled.clear()
                await self._settled.wait()
            self._in_flight.append(worst)

    @property
    def _spent(self) -> float:
        return self.usage.cost_usd + self.usage.unconfirmed_usd


def _worst_case(request: Request, sender: Sender) -> float:
    if not sender.price:
        return 0
    at_most = len(request.prompt.encode()) + len(json.dumps(request.schema))  # a token is a byte or more
    return sender.price.of(at_most + FRAMING_TOKENS, sender.max_tokens)
