"""A forest that describes the training rows that are like a new one: residuals and outcomes."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtr

from mdcp import _regression, trees
from mdcp.arrays import Bytes, Floats, Singles
from mdcp.models.base import Task, generator
from mdcp.models.regression.noise import SHARES
from mdcp.models.regression.outcome import Outcomes
from mdcp.models.training_set import TrainingSet
from mdcp.trees import Bins, Forest

# The features that follow the design's: the predicted centre, and the linear part's spread.
N_SUMMARIES = 2
# Together they are offered for about this share of the splits.
_SUMMARY_SHARE = 0.25
_SUMMARY_BINS = 63
# The distribution function is learned at the outcomes' quantiles of these shares.
_THRESHOLD_SHARES = ndtr(np.linspace(-2.5, 2.5, 13))
# Pairs of trees for each guide. More make a row's answer steadier, and cost time in proportion.
_PAIRS, _FOLDED_PAIRS = 12, 4
# A tie's latent values take up this much room, in units of the outcomes' mean.
_TIE_WIDTH = 1e-6


@dataclass(frozen=True)
class Neighbourhood:
    """What the forest says of some rows."""

    residual: Floats  # the mean residual from the centre
    size: Floats  # the mean absolute residual, over the linear part's spread
    knots: Floats  # of the outcome, in its units


@dataclass(frozen=True)
class Neighbours:
    """A leaf holds the mean residual, its size, and the share below each inner threshold."""

    summary_bins: Bins
    forest: Forest
    thresholds: Floats

    @classmethod
    def learn(
        cls,
        training: TrainingSet,
        outcomes: Outcomes,
        z: Floats,
        centre: Floats,
        spread: Floats,
        task: Task,
    ) -> tuple[Self, Singles]:
        """Also returns the out-of-bag leaves. ``centre`` is a held-out prediction of ``z``."""
        summaries = np.stack([centre, spread]).T
        bins = Bins.learn(summaries, _SUMMARY_BINS)
        width = len(training.features)
        repeats = max(1, round(width * _SUMMARY_SHARE / (1 - _SUMMARY_SHARE) / N_SUMMARIES))
        pool = np.append(np.arange(width), np.arange(width, width + N_SUMMARIES).repeat(repeats))

        thresholds = _thresholds(outcomes)
        targets = np.empty((len(z), len(thresholds)), np.float32)
        size = np.abs(z - centre) / spread
        targets[:, 0], targets[:, 1] = z - centre, size
        targets[:, 2:] = outcomes.y[:, None] < thresholds[1:-1]
        forest, out_of_bag = trees.bag(
            np.ascontiguousarray(np.vstack([training.features, bins(summaries).T])),
            targets,
            [z, size],
            weights=training.folds.weights,
            units=training.units,
            pool=pool,
            n_pairs=_FOLDED_PAIRS if task.folded else _PAIRS,
            rng=generator(task.seed, "forest"),
        )
        return cls(bins, forest, thresholds), out_of_bag

    def __call__(self, features: Bytes, centre: Floats, spread: Floats) -> Neighbourhood:
        """The last rows of ``features`` are overwritten by the summaries."""
        features[-N_SUMMARIES:] = self.summary_bins(np.stack([centre, spread]).T).T
        return self.read(self.forest.by_row(features))

    def read(self, leaves: Singles) -> Neighbourhood:
        knots = _regression.invert(leaves[:, 2:], self.thresholds, SHARES)
        return Neighbourhood(leaves[:, 0].astype(float), leaves[:, 1].astype(float), knots)


def _thresholds(outcomes: Outcomes) -> Floats:
    """Increasing latent values, of which none cuts through the cell of an outcome.

    A value that many rows share gets one on each side. The latent values of an atom at the floor or
    the ceiling are spread over one standard deviation beyond it.
    """
    order = np.argsort(outcomes.y)
    y, low, high = outcomes.y[order], outcomes.low[order], outcomes.high[order]
    low, high = np.minimum(low, y - _TIE_WIDTH), np.maximum(high, y + _TIE_WIDTH)
    start, stop = np.count_nonzero(low == -np.inf), np.count_nonzero(high < np.inf)
    at = (start + _THRESHOLD_SHARES * (stop - start)).astype(np.intp)[: (stop > start) * len(y)]
    before, after = at - np.searchsorted(y, y[at]), np.searchsorted(y, y[at], "right") - at
    inner = np.where(before < after - 1, low[at], high[at])
    first = [high[0] - y.std(), high[0]] if start else [low[0] - _TIE_WIDTH]
    last = [low[-1], low[-1] + y.std()] if stop < len(y) else [high[-1] + _TIE_WIDTH]
    return np.unique(np.concatenate([first, inner, last]))
