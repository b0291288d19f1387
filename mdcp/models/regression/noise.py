"""The noise around a predicted centre: how its scale varies, and its shape."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtr, ndtri

from mdcp import distribution
from mdcp.arrays import Floats

# The normal scores of the knots. They are densest where common levels put an interval's ends.
GRID = np.array([-2.6, -2.05, -1.645, -1.15, -0.6, 0.0, 0.6, 1.15, 1.645, 2.05, 2.6])
SHARES = ndtr(GRID)

# n times the variance of a normal sample's quantile at each knot.
_QUANTILE_VARIANCES = SHARES * (1 - SHARES) * 2 * np.pi * np.exp(GRID**2)
# A shape counts as normal until it differs by this many times its sampling variance.
_DOUBT = 2.0
# Keeps a drawn share's normal score finite.
_TINY = 1e-12
_NEWTON_STEPS = 4
# A slope of the log scale stays at its prior until it differs by this many times its variance.
_SLOPE_DOUBT = 2.0
# No residual pulls on the scale harder than one of this many times the usual size.
_LARGEST_RATIO = 8.0
# The log scale may go this far past its range in training.
_MARGIN = 0.3


@dataclass(frozen=True)
class LogScale:
    """Slopes for the log scale, and limits that hold a predictor near its range in training."""

    slopes: Floats
    least: float
    most: float

    @classmethod
    def around(cls, slopes: Floats, in_training: Floats) -> Self:
        return cls(slopes, float(in_training.min()) - _MARGIN, float(in_training.max()) + _MARGIN)

    def __call__(self, predictor: Floats) -> Floats:
        return np.exp(predictor.clip(self.least, self.most))


def scale_slopes(sizes: Floats, terms: Floats, prior: Floats, penalties: Floats) -> Floats:
    """A gamma regression of the residuals' sizes on (terms, rows), shrunk toward ``prior``."""
    centred, slopes = terms - terms.mean(axis=1, keepdims=True), prior
    inverse = np.linalg.inv(centred @ centred.T + np.diag(penalties))
    for _ in range(_NEWTON_STEPS):
        ratios = (sizes + 1e-12) * np.exp(-slopes @ centred)
        pulls = np.minimum(ratios * (len(ratios) / ratios.sum()), _LARGEST_RATIO)
        slopes = slopes + inverse @ (centred @ pulls - penalties * (slopes - prior))
    # Each slope keeps the part of its distance from the prior that chance cannot explain.
    away, chance = slopes - prior, _SLOPE_DOUBT * pulls.var() * inverse.diagonal()
    return prior + away * (1 - chance / np.maximum(away**2, chance + 1e-300))


def latent_scores(knots: Floats, low: Floats, high: Floats, rng: np.random.Generator) -> Floats:
    """The normal score of each row's latent value, which is drawn between ``low`` and ``high``.

    If the knots are right, the scores are standard normal, for counts and atoms too.
    """
    first = distribution.normal_scores(GRID, knots, low)
    if (low == high).all():
        return first
    last = distribution.normal_scores(GRID, knots, high, last=True)
    below = ndtr(first)
    shares = below + rng.random(len(low)) * (ndtr(last) - below)
    return ndtri(shares.clip(_TINY, 1 - _TINY)).clip(first, last)


def reread(shape: Floats, scores: Floats) -> Floats:
    """The quantiles of one set of knots at other normal scores."""
    return distribution.quantiles(GRID, shape[:, None], scores[:, None])[:, 0]


def shape_of(noise: Floats) -> Floats:
    """The sample's quantiles, shrunk toward a normal's by how much chance could explain."""
    n, spread = len(noise), float(noise.std()) + 1e-9
    # These positions make each quantile about as likely to be too high as too low.
    found = np.interp(SHARES * (n + 1 / 3) - 2 / 3, np.arange(n), np.sort(noise))
    normal = noise.mean() + spread * GRID
    evidence = n * (((found - normal) / spread) ** 2 / _QUANTILE_VARIANCES).mean()
    return found + (normal - found) * _DOUBT / max(evidence, _DOUBT)
