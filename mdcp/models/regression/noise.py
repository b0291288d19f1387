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
# The scale and the shape have few parameters, so this many rows settle them.
NOISE_ROWS = 6_000

# n times the variance of a normal sample's quantile at each knot.
_QUANTILE_VARIANCES = SHARES * (1 - SHARES) * 2 * np.pi * np.exp(GRID**2)
# A shape counts as normal until it differs by this many times its sampling variance.
_DOUBT = 2.0
_REDRAWS = 6
_NEWTON_STEPS = 4
# No residual pulls on the scale harder than one of this many times the usual size.
_LARGEST_RATIO = 8.0
# The log scale may go this far past its range in training.
_MARGIN = 0.3


@dataclass(frozen=True)
class LogScale:
    """Holds a linear predictor of the log scale near the range that it had in training."""

    slopes: Floats
    least: float
    most: float

    @classmethod
    def learn(cls, sizes: Floats, terms: Floats, prior: Floats, penalties: Floats) -> Self:
        """A gamma regression of the residuals' sizes on (terms, rows), shrunk toward ``prior``."""
        centred, slopes = terms - terms.mean(axis=1, keepdims=True), prior
        inverse = np.linalg.inv(centred @ centred.T + np.diag(penalties))
        for _ in range(_NEWTON_STEPS):
            ratios = (sizes + 1e-12) * np.exp(-slopes @ centred)
            pulls = np.minimum(ratios * (len(ratios) / ratios.sum()), _LARGEST_RATIO)
            slopes = slopes + inverse @ (centred @ pulls - penalties * (slopes - prior))
        found = slopes @ terms
        return cls(slopes, float(found.min()) - _MARGIN, float(found.max()) + _MARGIN)

    def __call__(self, predictor: Floats) -> Floats:
        return np.exp(predictor.clip(self.least, self.most))


def learn_shape(noise: Floats, low: Floats, high: Floats, rng: np.random.Generator) -> Floats:
    """The knots of latent noise that is only known to lie between ``low`` and ``high``.

    A count's noise is drawn evenly within its cell. One at a floor or a ceiling is drawn from the
    part of the shape beyond it, and the shape is learned again, as in stochastic EM.
    """
    draws, at_limit = rng.random(len(noise)), np.isinf(low) | np.isinf(high)
    inside, limited = (~at_limit).nonzero()[0], at_limit.nonzero()[0]
    noise = noise.copy()
    noise[inside] = low[inside] + draws[inside] * (high[inside] - low[inside])
    knots = _knots(noise)
    for _ in range(_REDRAWS if len(limited) else 0):
        each = np.repeat(knots[:, None], len(limited), axis=1)
        first, last = (
            ndtr(distribution.normal_scores(GRID, each, end[limited])) for end in (low, high)
        )
        scores = ndtri((first + draws[limited] * (last - first)).clip(1e-4, 1 - 1e-4))
        drawn = distribution.quantiles(GRID, each, scores[None])[0]
        noise[limited] = drawn.clip(low[limited], high[limited])
        knots = _knots(noise)
    return knots


def _knots(noise: Floats) -> Floats:
    """The sample's quantiles, shrunk toward a normal's by how much chance could explain."""
    n, spread = len(noise), float(noise.std()) + 1e-9
    # These positions make each quantile about as likely to be too high as too low.
    found = np.interp(SHARES * (n + 1 / 3) - 2 / 3, np.arange(n), np.sort(noise))
    normal = noise.mean() + spread * GRID
    evidence = n * (((found - normal) / spread) ** 2 / _QUANTILE_VARIANCES).mean()
    return found + (normal - found) * _DOUBT / max(evidence, _DOUBT)
