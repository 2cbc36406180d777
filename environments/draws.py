"""Keyed random draws: a value depends on what it is for, never on what was drawn before it."""

import hashlib
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtri

from .arrays import Floats, Ints


@dataclass(frozen=True)
class Draws:
    """All the luck of one world. Keys (round, agent, item) are integers or arrays that broadcast."""

    seed: int
    luck: int = 0

    def bits(self, purpose: str, *keys: ArrayLike) -> NDArray[np.uint64]:
        digest = hashlib.sha256(f"{self.seed}/{self.luck}/{purpose}".encode()).digest()
        state = np.frombuffer(digest, "<u8", 1).reshape(())
        with np.errstate(over="ignore"):
            for key in keys:
                state = _mix(state + np.asarray(key).astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15))
        return state

    def uniform(self, purpose: str, *keys: ArrayLike) -> Floats:
        """In the open interval (0, 1)."""
        return ((self.bits(purpose, *keys) >> np.uint64(12)).astype(np.int64) + 0.5) * 2.0**-52

    def integers(self, limit: ArrayLike, purpose: str, *keys: ArrayLike) -> Ints:
        return (self.uniform(purpose, *keys) * np.asarray(limit)).astype(np.int64)

    def normal(self, purpose: str, *keys: ArrayLike) -> Floats:
        return ndtri(self.uniform(purpose, *keys))

    def gumbel(self, purpose: str, *keys: ArrayLike) -> Floats:
        return -np.log(-np.log(self.uniform(purpose, *keys)))

    def sample(self, count: int, among: int, purpose: str, *keys: int) -> Ints:
        """`count` of the positions below `among`, ascending. A larger sample contains a smaller one."""
        return np.sort(np.argsort(self.bits(purpose, *keys, np.arange(among)))[:count])

    def generator(self, purpose: str, *keys: int) -> np.random.Generator:
        """For bulk work with no agent to key on, such as building a graph or fitting a model."""
        return np.random.default_rng(int(self.bits(purpose, *keys)))


def _mix(z: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """The output function of SplitMix64."""
    z ^= z >> np.uint64(30)
    z *= np.uint64(0xBF58476D1CE4E5B9)
    z ^= z >> np.uint64(27)
    z *= np.uint64(0x94D049BB133111EB)
    z ^= z >> np.uint64(31)
    return z
