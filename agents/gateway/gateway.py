"""One gateway serves all the worlds of a run, from one event loop in a thread of its own."""

import asyncio
import hashlib
import threading
from collections import defaultdict
from collections.abc import Callable, Coroutine, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from ...environments.arrays import Floats
from ...environments.embeddings import WIDTH, embed
from ...environments.errors import InputError, RunStopped
from .budget import Budget
from .calls import NoReply, Reply, Request, Sender, Usage
from .config import DEFAULT_BUDGET_USD, ModelConfig
from .hosted import HostedSender, litellm
from .lane import Lane, Limits
from .local import LocalSender
from .replies import InvalidReply, read_reply
from .store import ReplyStore

T = TypeVar("T")


@dataclass(frozen=True)
class Failure:
    """A reply that was invalid, and invalid again when re-asked."""

    problem: str
    reply: str
    keys: tuple[str, str]
    accepted: bool
    """A round has gone on from it before."""


def sender_for(config: ModelConfig) -> Sender:
    return LocalSender(config) if config.is_local else HostedSender(config)


class Gateway:
    def __init__(
        self,
        models: Iterable[ModelConfig] = (),
        budget_usd: float | None = None,
        senders: Callable[[ModelConfig], Sender] = sender_for,
        embedder: Callable[[Sequence[str]], Floats] = embed,
        offline: bool = False,
    ) -> None:
        """Check the models' keys and prices. Offline, only stored replies are given."""
        self.offline = offline
        distinct = {model.identity: model for model in models}
        alike: dict[tuple[str, ...], list[ModelConfig]] = defaultdict(list)
        for model in distinct.values():
            alike[model.model, *sorted(model.api_base)].append(model)
        self._lanes: dict[str, Lane] = {}
        for configs in alike.values():
            limits = Limits(configs)
            self._lanes |= {model.identity: Lane(model, senders(model), limits) for model in configs}
        for lane in self._lanes.values():
            if not lane.sender.price and (budget_usd is not None or not lane.config.on_this_machine):
                raise InputError(
                    f"The price of {lane.config.model} is unknown, so no budget can be kept. Give it in dollars "
                    "per million tokens (0 for your own server): --set 'mind.price={input: 0.15, output: 0.6}'"
                )
        self.cap_usd = DEFAULT_BUDGET_USD if budget_usd is None else budget_usd
        self._asking: dict[str, asyncio.Task[Any]] = {}
        self._sending: set[asyncio.Task[Any] | None] = set()
        self._failed: set[str] = set()
        self._embedder, self._ask_again = embedder, False
        self.stopped: BaseException | None = None

    def open(self, path: Path | None) -> "Gateway":
        self._store = ReplyStore(path)
        self._budget = Budget(self._store, self.cap_usd)
        self._salt = self._store.count_set_aside()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="gateway", daemon=True)
        self._thread.start()
        return self

    @property
    def usage(self) -> Usage:
        return self._budget.usage

    def run(self, work: Coroutine[Any, Any, T]) -> T:
        """Wait, in a world's thread, for work on the gateway's loop."""
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def ask(self, request: Request, used: Usage) -> Any | Failure:
        """The answer that `request.read` makes of a valid reply. Raises if no reply can be had.

        `used` gains what the replies cost when they were made, stored or shared ones too.
        """
        if self.stopped:
            raise self.stopped
        used.add(reply := await self._reply(request))
        try:
            return read_reply(reply, request)
        except InvalidReply as problem:
            again = request.again(str(problem))
        used.add(reply := await self._reply(again))
        try:
            return read_reply(reply, again)
        except InvalidReply as problem:
            self._failed.update(keys := (request.key, again.key))
            return Failure(str(problem), reply.text, keys, self._store.is_kept(again.key))

    def keep(self, failures: Sequence[Failure]) -> None:
        """A world goes on from these failures, so they must stay failures in every later resume."""
        self._store.keep(key for failure in failures for key in failure.keys)

    def embed(self, texts: Sequence[str]) -> Floats:
        """Sentence embeddings, kept with the replies so that a replay needs no model."""
        vectors = np.empty((len(texts), WIDTH), np.float32)
        for row, text in enumerate(texts):
            if (vector := self._store.embedding(text)) is None:
                self._store.add_embedding(text, vector := self._embedder([text])[0])
            vectors[row] = vector
        return vectors

    def remembered(self, request: str, fetch: Callable[[], str]) -> str:
        """The first answer that a service other than a model gave to this request."""
        key = hashlib.sha256(request.encode()).hexdigest()
        if self._store.answer(key) is None:
            if self.offline:
                raise InputError("No stored answer of the http ranker: the run did not get that far.")
            self._store.add_answer(key, fetch())
        return self._store.answer(key) or ""

    def stop(self, cause: BaseException, ask_again: bool = False) -> None:
        """Send nothing more. With `ask_again`, failures that no round went on from are re-asked on resuming."""
        self.stopped = self.stopped or cause
        self._ask_again |= ask_again
        self._loop.call_soon_threadsafe(self._cancel_waiting)

    def close(self) -> None:
        """Wait for the requests in flight, which are paid for, and store their replies."""
        try:
            self.stop(RunStopped("The gateway is closed."))
            self.run(self._drain())
            if self._ask_again:
                self._store.set_aside(self._failed)
        finally:
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._store.close()
            self._loop.close()

    async def _reply(self, request: Request) -> Reply:
        task = self._asking.get(request.key)
        if task is None:
            if stored := self._store.reply(request.key):
                return stored
            if self.stopped:
                raise self.stopped
            task = self._asking[request.key] = asyncio.create_task(
                self._fetch(replace(request, salt=self._salt) if self._salt else request)
            )
            task.add_done_callback(lambda _: self._asking.pop(request.key))
        try:
            return await task
        except asyncio.CancelledError:
            raise self.stopped or RunStopped("A request was cancelled.") from None

    async def _fetch(self, request: Request) -> Reply:
        try:
            if self.offline:
                raise InputError(
                    f"No stored reply for '{request.purpose}' by {request.agent} in round {request.round} of seed "
                    f"{request.seed}: the run did not get that far, or a prompt has changed since."
                )
            lane = self._lanes[request.model.identity]
            # Re-asks go first, so that a model that only talks nonsense is found out early.
            async with lane.limits.turn(urgent=request.reask > 0):
                return await lane.retried(request, lambda seconds: self._attempt(request, lane, seconds))
        except Exception as cause:
            self.stop(cause)
            raise

    async def _attempt(self, request: Request, lane: Lane, seconds: float) -> Reply:
        task = asyncio.current_task()

        async def send() -> Reply:
            if self.stopped:
                raise NoReply("the run has stopped.", retry=False, billable=False)
            self._sending.add(task)
            return await lane.send(request, seconds)

        try:
            return await self._budget.spend(request, lane.sender, send)
        except NoReply:
            if self.stopped:
                raise self.stopped from None
            raise
        finally:
            self._sending.discard(task)

    def _cancel_waiting(self) -> None:
        for task in self._asking.values():
            if task not in self._sending and not task.cancelling():
                task.cancel()

    async def _drain(self) -> None:
        await asyncio.gather(*self._asking.values(), return_exceptions=True)
        if any(isinstance(lane.sender, HostedSender) for lane in self._lanes.values()):
            await litellm().close_litellm_async_clients()
            litellm().in_memory_llm_clients_cache.flush_cache()
        others = asyncio.all_tasks() - {asyncio.current_task()}
        if others:
            _, lingering = await asyncio.wait(others, timeout=0.05)
            for task in lingering:
                task.cancel()
            await asyncio.gather(*others, return_exceptions=True)
