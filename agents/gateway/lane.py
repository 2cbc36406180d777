"""The way to one model: concurrency, rate limits, endpoints, deadlines and retries."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass

from aiolimiter import AsyncLimiter
from tenacity import AsyncRetrying, RetryCallState, retry_if_exception, stop_after_attempt, stop_before_delay

from ...environments.errors import RunStopped
from .calls import NoReply, Reply, Request, Sender
from .config import ModelConfig

REST_SECONDS = 10
"""How long other endpoints are preferred to one that failed."""


@dataclass
class _Endpoint:
    url: str | None
    in_flight: int = 0
    failed_at: float = -REST_SECONDS


class Limits:
    """Shared by all arms and roles that call one model at one place; the lowest of their limits hold."""

    def __init__(self, configs: Sequence[ModelConfig]) -> None:
        slots = min(1 if config.is_local else config.concurrency for config in configs)
        # Several may wait at the front, so that slots freed together are filled together: that is far cheaper.
        self._slots, self._front = asyncio.Semaphore(slots), asyncio.Semaphore(max(1, slots // 2))
        self.requests = _limiter(min(filter(None, (config.requests_per_minute for config in configs)), default=None))
        self.tokens = _limiter(min(filter(None, (config.tokens_per_minute for config in configs)), default=None))

    @asynccontextmanager
    async def turn(self, urgent: bool) -> AsyncIterator[None]:
        """Hold one of the concurrent slots. Urgent requests go straight to the front of the queue."""
        async with nullcontext() if urgent else self._front:
            await self._slots.acquire()
        try:
            yield
        finally:
            self._slots.release()


class Lane:
    def __init__(self, config: ModelConfig, sender: Sender, limits: Limits) -> None:
        self.config, self.sender, self.limits = config, sender, limits
        self._endpoints = [_Endpoint(url) for url in config.api_base or [None]]

    async def retried(self, request: Request, attempt: Callable[[float], Awaitable[Reply]]) -> Reply:
        """Call `attempt`, within the rate limits and with the seconds it may take, until it replies."""
        config = self.config
        await self._pace(request)  # the deadline starts once it is this request's turn
        end = time.monotonic() + config.deadline
        retrying = AsyncRetrying(
            retry=retry_if_exception(lambda error: isinstance(error, NoReply) and error.retry),
            stop=stop_after_attempt(config.retries + 1) | stop_before_delay(config.deadline),
            wait=lambda state: self._pause(state, request),
            reraise=True,
        )
        try:
            async for trial in retrying:
                with trial:
                    if trial.retry_state.attempt_number > 1:
                        await self._pace(request)
                    return await attempt(min(config.timeout, end - time.monotonic()))
        except NoReply as failure:
            tries = f" after {retrying.statistics['attempt_number']} tries" if failure.retry else ""
            raise RunStopped(f"{config.model} gave no reply{tries}: {failure}") from None
        raise AssertionError("tenacity returns or raises")

    async def send(self, request: Request, seconds: float) -> Reply:
        now = time.monotonic()
        endpoint = min(self._endpoints, key=lambda e: (max(e.failed_at, now - REST_SECONDS), e.in_flight))
        endpoint.in_flight += 1
        try:
            async with asyncio.timeout(seconds if self.sender.paced else None):
                return await self.sender.send(request, endpoint.url)
        except (TimeoutError, NoReply) as failure:
            endpoint.failed_at = time.monotonic()
            if isinstance(failure, NoReply):
                raise
            raise NoReply(f"no answer within {seconds:.3g} seconds.", retry=True, billable=True) from None
        finally:
            endpoint.in_flight -= 1

    async def _pace(self, request: Request) -> None:
        tokens = len(request.prompt.encode()) / 3 + self.sender.max_tokens
        for limiter, amount in ((self.limits.tokens, tokens), (self.limits.requests, 1)):
            while self.sender.paced and limiter and amount > 0:
                await limiter.acquire(min(amount, limiter.max_rate))
                amount -= limiter.max_rate

    def _pause(self, state: RetryCallState, request: Request) -> float:
        failure = state.outcome and state.outcome.exception()
        assert isinstance(failure, NoReply)
        jitter = 0.75 + request.sample_seed % 100 / 200
        pause = min(self.config.backoff * 2 ** (state.attempt_number - 1), 30) * jitter
        if failure.wait is not None:
            return max(failure.wait, pause)
        return 4 * pause if failure.throttled else pause  # rate limits are counted by the minute


def _limiter(per_minute: float | None) -> AsyncLimiter | None:
    """A tenth of a second's worth at a time, or a whole minute's would leave in the first instant."""
    if per_minute is None:
        return None
    burst = max(1, per_minute / 600)
    return AsyncLimiter(burst, 60 * burst / per_minute)
