"""The conditional logit: which of a slate's slots was picked, given the slots and the items in them."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ..environments.arrays import Floats, Ints, blocks

MAX_STEPS = 30


@dataclass(frozen=True)
class LogitFit:
    slots: Floats
    """Log-odds against slot 1. NaN for a slot that was never picked; all NaN if slot 1 never was."""
    slot_errors: Floats
    weights: dict[str, float]
    """For each covariate that varies within slates."""
    errors: dict[str, float]


def conditional_logit(picked: Ints, slate: int, covariates: Mapping[str, Floats]) -> LogitFit | None:
    """Maximum likelihood by Newton's method. `picked` holds slots from 0; covariates are cases by slots.

    None if there is no finite estimate: too few cases, or a covariate that tells every pick.
    """
    counts = np.bincount(picked, minlength=slate)
    used = np.flatnonzero(counts)  # a slot that is never picked has odds 0, and drops out of the likelihood
    if len(used) < 2:
        return None
    picked = np.searchsorted(used, picked)
    varying = {name: values.T[used] for name, values in covariates.items()}
    varying = {name: values for name, values in varying.items() if (values != values[:1]).any()}
    features = np.array(list(varying.values()), np.float32).reshape(len(varying), len(used), len(picked))
    observed = np.concatenate([counts[used], features[:, picked, np.arange(len(picked))].sum(axis=1, dtype=float)])
    estimate = np.concatenate([np.log(counts[used] / counts[used[0]]), np.zeros(len(varying))])
    step, best = np.zeros_like(estimate), -np.inf
    for _ in range(MAX_STEPS):
        log_total, expected, information = _moments(estimate, features)
        if (likelihood := observed @ estimate - log_total) < best - 1e-9 * abs(best):
            step /= 2  # overshot
            estimate -= step
            continue
        best = likelihood
        if np.linalg.cond(information[1:, 1:]) > 1e10:
            return None
        covariance = np.linalg.inv(information[1:, 1:])
        step = np.concatenate([[0], covariance @ (observed - expected)[1:]])
        estimate += step
        if np.abs(step).max() < 1e-4:  # convergence is quadratic, so the error left is far smaller
            return _fit(estimate, np.sqrt(np.concatenate([[0], covariance.diagonal()])), used, slate, list(varying))
    return None


def _moments(estimate: Floats, features: Floats) -> tuple[float, Floats, Floats]:
    """Summed over cases: the log of the total odds, and the mean and covariance of the picked slot's terms."""
    slots = features.shape[1]
    log_total, expected, information = 0.0, np.zeros(len(estimate)), np.zeros((len(estimate),) * 2)
    for block in blocks(features.shape[2], 4096):
        x = features[:, :, block].astype(float)
        worth = np.tensordot(estimate[slots:], x, 1) + estimate[:slots, None]
        top = worth.max(axis=0)
        chances = np.exp(worth - top)
        total = chances.sum(axis=0)
        chances /= total
        weighted = x * chances
        means = np.vstack([chances, weighted.sum(axis=1)])
        log_total += float((top + np.log(total)).sum())
        expected += means.sum(axis=1)
        cross = weighted.sum(axis=2)
        information[:slots, :slots] += np.diag(chances.sum(axis=1))
        information[slots:, :slots] += cross
        information[:slots, slots:] += cross.T
        information[slots:, slots:] += np.tensordot(weighted, x, ((1, 2), (1, 2)))
        information -= means @ means.T
    return log_total, expected, information


def _fit(estimate: Floats, errors: Floats, used: Ints, slate: int, names: list[str]) -> LogitFit:
    slots = np.full((2, slate), np.nan)
    if used[0] == 0:
        slots[:, used] = estimate[: len(used)], errors[: len(used)]
    weights, spreads = (dict(zip(names, row[len(used) :].tolist(), strict=True)) for row in (estimate, errors))
    return LogitFit(slots[0], slots[1], weights, spreads)
