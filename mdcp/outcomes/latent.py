"""Scores for numbers: the normal score of an outcome's latent value.

A threshold s on its size gives the interval from the model's quantile at -s to that at s. The
outcome is a monotone image of the latent value, so it is covered whenever the latent value is.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtr, ndtri

from mdcp.arrays import Bools, Floats, Ints
from mdcp.calibration import Side
from mdcp.distribution import Support, normal_scores
from mdcp.models.base import KNOTS, MEAN, Model, generator

# An outcome outside the support scores at least this, and a threshold this high leaves the
# support. Lower, and chance would often do so; higher, and the interval would then be wider.
OUTSIDE = 6.0
# Past this normal score a tail's probability is lost in rounding.
_FAR = 8.0


def of_side(above: Floats, below: Floats, side: Side) -> Floats:
    """One score, from those that the upper and the lower end need in order to reach an outcome."""
    if side == "both":
        return np.maximum(np.maximum(above, below), 0)
    return below if side == "lower" else above


def least_scores(grid: Floats, knots: Floats, y: Floats, support: Support) -> tuple[Floats, Floats]:
    """The least thresholds at which the upper end, and the lower, reach a modelled ``y``."""
    low, high = support.cells(y)
    above, below = normal_scores(grid, knots, low), -normal_scores(grid, knots, high, last=True)
    return (
        np.where(y > support.ceiling, np.maximum(above, OUTSIDE), above),
        np.where(y < support.floor, np.maximum(below, OUTSIDE), below),
    )


@dataclass(frozen=True)
class LatentScorer:
    """Scores calibration rows, each with a latent value drawn from those that give its outcome.

    Without the draw, rows at a floor could never miss on that side, and the other side would take
    all the misses. A model that does not know its shape gets no draw.

    Attributes
    ----------
    low, high
        The latent value that the upper end must reach, and that for the lower. They are the same
        array where each row has one latent value.
    limit, draws
        -1 or 1 where the latent value is anywhere beyond the floor or the ceiling, and the share
        of that tail which lies beyond it. None if no row is.
    outside
        The rows outside the support, or None.
    """

    grid: Floats
    y: Floats
    low: Floats
    high: Floats
    limit: Floats | None
    draws: Floats
    outside: Bools | None
    lenient: "LatentScorer | None" = None
    n_kinds = 2

    @classmethod
    def of(cls, y: Floats, support: Support, model: Model, seed: int) -> Self:
        draws = generator(seed, "latent values").random(len(y))
        outside = (y < support.floor) | (y > support.ceiling)
        (low, high), latent, limit = support.cells(y), y.copy(), np.zeros(len(y))
        beyond, lenient = outside if outside.any() else None, None
        if model.knows_shape and (low < high).any():
            lenient = cls(model.grid, y, low, np.nextafter(high, np.inf), None, draws, beyond)
            limit = (np.isposinf(high) * 1.0 - np.isneginf(low)) * ~outside
            inner = np.isfinite(low) & np.isfinite(high) & (low < high)
            latent[inner] = low[inner] + draws[inner] * (high[inner] - low[inner])
            # A step inward gives a flat stretch of the quantile function to the tail.
            latent[limit < 0] = np.nextafter(high[limit < 0], np.inf)
            latent[limit > 0] = low[limit > 0]
        between = low > high
        low, high = (
            np.where(between, end, latent) if between.any() else latent for end in (low, high)
        )
        return cls(model.grid, y, low, high, limit if limit.any() else None, draws, beyond, lenient)

    def __call__(self, outputs: Floats, rows: Ints, side: Side = "both") -> Floats:
        above = normal_scores(self.grid, outputs[KNOTS], self.low[rows])
        if self.limit is not None:
            at = np.flatnonzero(self.limit[rows])
            sign, edge = self.limit[rows[at]], above[at]
            drawn = -ndtri((1 - self.draws[rows[at]]) * ndtr(-np.minimum(sign * edge, _FAR)))
            above[at] = sign * np.maximum(drawn, sign * edge)
        if side == "signed":
            return above
        below = -above
        if self.high is not self.low:
            below = np.where(
                self.high[rows] == self.low[rows],
                below,
                -normal_scores(self.grid, outputs[KNOTS], self.high[rows]),
            )
        scores = of_side(above, below, side)
        if self.outside is None:
            return scores
        return np.where(self.outside[rows], np.maximum(scores, OUTSIDE), scores)

    def errors(self, outputs: Floats, rows: Ints) -> Floats:
        return outputs[MEAN][None] - self.y[rows]

    def kinds(self, outputs: Floats, rows: Ints) -> Ints:
        return (self.y[rows] > outputs[MEAN]).astype(np.intp)
