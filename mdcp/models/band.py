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


def typical_size(values: Floats) -> float:
    """A positive size that is typical of these values, whatever their zeros and outliers."""
    sizes = np.abs(values[values != 0])
    return float(np.median(sizes)) if len(sizes) else 1.0


def point_outputs(prediction: Floats, unit: float) -> Floats:
    """A regression model's outputs on ``POINT_GRID``."""
    return np.stack([prediction, prediction - unit, prediction + unit])


@dataclass(frozen=True)
class Band:
    """The ends lie at the normal scores ±``edge``, and move by ``unit`` for each unit of score."""

    edge: float
    unit: float

    @classmethod
    def learn(cls, low: Floats, high: Floats, y: Floats, level: float) -> Self:
        """With the unit of a normal distribution that has the typical band at this level."""
        edge = NormalDist().inv_cdf((1 + level) / 2)
        # A band of no width, as from a fit that interpolates, says nothing of the scale.
        least = 1e-3 * typical_size(y - np.median(y))
        return cls(edge, max(float(np.median(np.abs(high - low))) / (2 * edge), least))

    @property
    def grid(self) -> Floats:
        upper = np.array([self.edge / 2, self.edge, self.edge + 1])
        return np.concatenate([-upper[::-1], upper])

    def outputs(self, low: Floats, high: Floats) -> Floats:
        """The middle of the band, and its knots. Ends that cross are swapped."""
        low, high = np.minimum(low, high), np.maximum(low, high)
        # A narrow band's ends move inward more slowly, so that they never pass each other.
        inward = np.minimum(self.unit * self.edge / 2, 0.45 * (high - low))
        inner = low + inward, high - inward
        return np.stack([(low + high) / 2, low - self.unit, low, *inner, high, high + self.unit])
