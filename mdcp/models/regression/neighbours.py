"""A forest that describes the training rows that are like a new one: residuals and outcomes."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtr

from mdcp import _regression, trees
from mdcp.arrays import Floats, Singles
from mdcp.models.base import Task, generator
from mdcp.models.regression.moments import N_SUMMARIES, Located
from mdcp.models.regression.noise import SHARES
from mdcp.models.regression.outcome import OFFSET, Outcomes
from mdcp.models.training_set import TrainingSet
from mdcp.trees import Forest

# The columns of a leaf. There are 16 in all, which the kernel adds as two vectors.
RESIDUAL, SIZE, BELOW = 0, 1, slice(2, None)
# The distribution function is learned at the outcomes' quantiles of these shares.
_THRESHOLD_SHARES = ndtr(np.linspace(-2.6, 2.6, 14))
# The summaries are offered for about this share of the splits.
_SUMMARY_SHARE = 0.25
# Pairs of trees. More make a row's answer steadier, and cost time in proportion.
_PAIRS, _FOLDED_PAIRS = 32, 10
# A tie's latent values take up this much room on each side, in the outcomes' units.
_TIE_WIDTH = 1e-6


@dataclass(frozen=True)
class Neighbours:
    """A leaf holds the mean residual, its mean size, and the share below each inner threshold.

    The knots are the quantiles at ``shares``, and count for ``weight`` in the blend.
    """

    forest: Forest
    thresholds: Floats
    shares: Floats
    weight: float = 0.0

    @classmethod
    def learn(
        cls, training: TrainingSet, outcomes: Outcomes, z: Floats, held_out: Located, task: Task
    ) -> tuple[Self, Singles]:
        """Also returns the out-of-bag leaves. Splits are chosen for z and for the size in turn."""
        width = len(training.features)
        repeats = max(1, round(width * _SUMMARY_SHARE / (1 - _SUMMARY_SHARE) / N_SUMMARIES))
        pool = np.append(np.arange(width), np.arange(width, width + N_SUMMARIES).repeat(repeats))
        thresholds, residuals = _thresholds(outcomes.take(training.judges())), z - held_out.centre
        sizes = np.abs(residuals) * np.exp(-held_out.log_spread - held_out.log_factor)
        targets = np.empty((len(z), len(thresholds)), np.float32)
        targets[:, RESIDUAL], targets[:, SIZE] = residuals, sizes
        targets[:, BELOW] = outcomes.y[:, None] < thresholds[1:-1]
        forest, out_of_bag = trees.bag(
            held_out.features,
            targets,
            np.array([z, sizes]),
            weights=training.folds.weights,
            units=training.units,
            pool=pool,
            n_pairs=_FOLDED_PAIRS if task.folded else _PAIRS,
            rng=generator(task.seed, "forest"),
        )
        return cls(forest, thresholds, SHARES), out_of_bag

    def knots(self, leaves: Singles) -> Floats:
        return _regression.invert(leaves[:, BELOW], self.thresholds, self.shares)


def _thresholds(outcomes: Outcomes) -> Floats:
    """Sorted latent values, of which none cuts through the cell of an outcome.

    A value that many rows share gets one on each side. An end is infinite if there is an atom.
    """
    order = np.argsort(outcomes.y)
    y, low, high = outcomes.y[order], outcomes.low[order], outcomes.high[order]
    low, high = np.minimum(low, y - _TIE_WIDTH), np.maximum(high, y + _TIE_WIDTH)
    start, stop = np.count_nonzero(low == -np.inf), np.count_nonzero(high < np.inf)
    at = np.minimum(start + _THRESHOLD_SHARES * (stop - start), len(y) - 1).astype(np.intp)
    before, after = at - y.searchsorted(y[at]), y.searchsorted(y[at], "right") - 1 - at
    # An outcome of one row alone is not kept: its threshold lies on the way to the next.
    following = np.append(low, outcomes.top)[at + 1]
    inner = np.where(before < after, low[at], high[at])
    inner = np.where(before + after == 0, 0.52 * inner + 0.48 * following, inner)
    inner = np.sort(inner.clip(high[0] if start else -np.inf, low[-1] if stop < len(y) else np.inf))
    if start:
        inner[0] = high[0]
    if stop < len(y):
        inner[-1] = low[-1]
    return np.concatenate([[min(low[0], OFFSET)], inner, [max(high[-1], outcomes.top)]])
