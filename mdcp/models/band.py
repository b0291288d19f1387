"""Knots for a model that gives only a point, or only the two ends of a band.

They are placed so that calibration moves the point or the ends by one amount for all rows, as in
conformalised quantile regression (Romano, Patterson and Candès 2019).
"""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Self

import numpy as np

from mdcp.arrays import Floats

POINT_GRID = np.array([-1.0, 1.0])
# The outcome's spread is read this far out. Further out suits longer tails, and is less steady.
_TAIL_SHARE = 0.99
# It stays within this many typical deviations, so that outliers cannot bring rounding error.
_MOST_SPREAD = 1e3


def _deviations(y: Floats) -> Floats:
    """The distances from the median, without those of an atom there. There is at least one."""
    sizes = np.abs(y - np.median(y))
    return sizes[sizes > 0] if sizes.any() else np.ones(1)


def spread_of(y: Floats) -> float:
    """The standard deviation of a normal distribution that reaches as far out as the outcomes.

    As the unit of a score it changes no interval, except that a very high threshold lets an
    interval leave the outcome's support. So in a long tail it must be large.
    """
    typical, far = np.quantile(_deviations(y), [0.5, _TAIL_SHARE])
    return float(min(far / _normal_edge(_TAIL_SHARE), _MOST_SPREAD * typical))


def _normal_edge(share: float) -> float:
    return NormalDist().inv_cdf((1 + share) / 2)


def point_outputs(prediction: Floats, spread: float) -> Floats:
    """A regression model's outputs on ``POINT_GRID``."""
    return np.stack([prediction, prediction - spread, prediction + spread])


@dataclass(frozen=True)
class Band:
    """The ends lie at the normal scores ±``edge``.

    They move out by ``spread`` for each unit of score, and in by ``inward`` at half of ``edge``.
    """

    edge: float
    spread: float
    inward: float

    @classmethod
    def learn(cls, low: Floats, high: Floats, y: Floats, level: float) -> Self:
        """Moving inward, a typical band shrinks as a normal distribution's would."""
        return cls(_normal_edge(level), spread_of(y), float(np.median(np.abs(high - low))) / 4)

    @property
    def grid(self) -> Floats:
        upper = np.array([self.edge / 2, self.edge, self.edge + 1])
        return np.concatenate([-upper[::-1], upper])

    def outputs(self, low: Floats, high: Floats) -> Floats:
        """The middle of the band, and its knots. Ends that cross are swapped."""
        low, high = np.minimum(low, high), np.maximum(low, high)
        # A narrow band's ends move inward more slowly, so that they never pass each other.
        inward = np.minimum(self.inward, 0.45 * (high - low))
        knots = low - self.spread, low, low + inward, high - inward, high, high + self.spread
        return np.stack([(low + high) / 2, *knots])
