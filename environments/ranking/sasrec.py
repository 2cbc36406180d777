"""Self-attentive sequential recommendation. It needs the `local` extra."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock
from typing import Any

import numpy as np

from ..arrays import NO_ITEM, Floats, Ints, blocks, rank_in_group
from ..dataset import Dataset
from ..draws import Draws
from ..errors import missing_extra
from .base import RankerConfig
from .sequential import WINDOW, SequentialRanker

try:
    import torch
except ImportError:
    raise missing_extra("local", "The sasrec ranking model") from None

_IN_USE = Lock()


class SASRec(SequentialRanker):
    """One causal attention block with one head (Kang and McAuley, 2018), trained by sampled softmax.

    All its luck comes from `Draws` and none from torch's global generator, which worlds in threads would share.
    """

    fitted = (*SequentialRanker.fitted, "parameters")

    WIDTH, DROPOUT, RATE, DECAY, BATCH, NEGATIVES = 64, 0.5, 0.003, 0.1, 256, 256
    FIRST_EPOCHS, LATER_EPOCHS = 60, 1

    def __init__(self, config: RankerConfig, dataset: Dataset, draws: Draws) -> None:
        super().__init__(config, dataset, draws)
        self._block = torch.nn.TransformerEncoderLayer(
            self.WIDTH, 1, self.WIDTH, dropout=0, batch_first=True, norm_first=True, device="meta"
        )
        self.parameters: dict[str, Floats] = {}

    def learn(self, weights: Floats, round: int) -> None:
        epochs = self.LATER_EPOCHS if self.parameters else self.FIRST_EPOCHS
        self.parameters = self.parameters or self._initial()
        generator = self.draws.generator("sasrec", round)
        with self._tensors() as tensors:
            trained = [tensor.requires_grad_() for tensor in tensors.values()]
            optimiser = torch.optim.AdamW(trained, self.RATE, weight_decay=self.DECAY, fused=True)
            for _ in range(epochs):
                targets = self._cut(generator)
                for batch in blocks(len(targets), self.BATCH):
                    optimiser.zero_grad()
                    self._loss(tensors, targets[batch], weights, generator).backward()
                    optimiser.step()

    def next_scores(self, windows: Ints) -> Floats:
        lengths = (windows != NO_ITEM).sum(axis=1)
        with self._tensors() as tensors, torch.no_grad():
            states = self._states(tensors, windows).numpy()[np.arange(len(windows)), lengths - 1]
        return (states * (lengths > 0)[:, None]) @ self.parameters["items"].T + self.parameters["bias"]

    def _initial(self) -> dict[str, Floats]:
        generator, size = self.draws.generator("sasrec start"), len(self.dataset.items)
        shapes = {name: tuple(value.shape) for name, value in self._block.named_parameters()}
        shapes |= {"items": (size, self.WIDTH), "places": (WINDOW, self.WIDTH), "bias": (size,)}

        def start(name: str, shape: tuple[int, ...]) -> Floats:
            if len(shape) == 2:
                return generator.standard_normal(shape, np.float32) * 0.02
            return np.full(shape, name.endswith("weight"), np.float32)  # a norm's scale is 1, a bias 0

        return {name: start(name, shape) for name, shape in shapes.items()}

    @contextmanager
    def _tensors(self) -> Iterator[dict[str, Any]]:
        """The parameters, in the same memory. On one thread, so that sums do not depend on the number of cores."""
        with _IN_USE:
            threads = torch.get_num_threads()
            torch.set_num_threads(1)
            try:
                yield {name: torch.from_numpy(values) for name, values in self.parameters.items()}
            finally:
                torch.set_num_threads(threads)

    def _cut(self, generator: np.random.Generator) -> Ints:
        """The places of all entries that follow another, in shuffled windows that start elsewhere in each epoch."""
        ranks = rank_in_group(self.accounts)
        targets = np.flatnonzero(ranks)
        offsets = generator.integers(WINDOW, size=self.accounts.max(initial=0) + 1)[self.accounts[targets]]
        opens = (ranks[targets] == 1) | (ranks[targets] % WINDOW == offsets)
        rows = np.cumsum(opens) - 1
        windows = np.full((opens.sum(), WINDOW), NO_ITEM)
        windows[rows, rank_in_group(rows)] = targets
        return generator.permutation(windows)

    def _states(self, tensors: dict[str, Any], windows: Ints, kept: Any = 1) -> Any:
        """A vector for each place. The mask hides later places, and with them the padding."""
        inputs = torch.nn.functional.embedding(torch.from_numpy(windows.clip(0)), tensors["items"]) + tensors["places"]
        block = {name: tensors[name] for name, _ in self._block.named_parameters()}
        mask = torch.nn.Transformer.generate_square_subsequent_mask(WINDOW)
        states = torch.func.functional_call(self._block, block, (inputs * kept, mask), {"is_causal": True})
        return torch.nn.functional.layer_norm(states, (self.WIDTH,))

    def _loss(self, tensors: dict[str, Any], targets: Ints, weights: Floats, generator: np.random.Generator) -> Any:
        real = targets != NO_ITEM
        kept = generator.random((2, *targets.shape, self.WIDTH), np.float32) >= self.DROPOUT
        before, after = torch.from_numpy(kept / np.float32(1 - self.DROPOUT))
        windows = np.where(real, self.items[targets - 1], NO_ITEM).astype(np.int64)
        states = (self._states(tensors, windows, before) * after)[torch.from_numpy(real)]
        liked = torch.from_numpy(self.items[targets[real]].astype(np.int64))
        others = torch.from_numpy(generator.integers(len(self.dataset.items), size=self.NEGATIVES))
        vectors, bias = tensors["items"], tensors["bias"]
        good = (states * vectors.index_select(0, liked)).sum(1) + bias[liked]
        bad = torch.addmm(bias[others], states, vectors[others].T)
        losses = torch.logaddexp(good, bad.logsumexp(1)) - good
        return (losses * torch.from_numpy(weights[targets[real]])).mean()
