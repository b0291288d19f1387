"""The outcome as the built-in regression models see it: its scale and the tails of its noise."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from mdcp.arrays import Floats, Ints


def fences(values: Floats) -> tuple[float, float]:
    """Limits so far out that only a wild value passes them."""
    # Short samples still leave one value outside each end of the bulk.
    outside = min(max(1, len(values) // 100), (len(values) - 1) // 2)
    ends = [outside, len(values) - 1 - outside]
    low, high = np.partition(values, ends)[ends]
    reach = 3 * (high - low) if high > low else np.inf
    return low - reach, high + reach


def standardise(y: Floats) -> tuple[Floats, float, float]:
    """y in standard units with wild values pulled in, its centre, and its spread."""
    y = np.clip(y, *fences(y))
    centre = y[0] + (y - y[0]).mean()
    spread = float((y - centre).std()) or 1.0
    return (y - centre) / spread, centre, spread


def representative(rows: Ints, weights: Floats | None) -> Ints:
    """As many rows again, each repeated in proportion to its weight."""
    if weights is None:
        return rows
    total = np.cumsum(weights[rows])
    return rows[np.searchsorted(total, (np.arange(len(rows)) + 0.5) * total[-1] / len(rows))]


def tail_shares(level: float) -> tuple[float, float]:
    """The quantiles that a model aims for. Low levels are reached from the quartiles."""
    tail = min((1 - level) / 2, 0.25)
    return tail, 1 - tail


def noise_quantiles(noise: Floats, level: float) -> tuple[float, float, float]:
    """The lower tail, median and upper tail. A lean within sampling error is taken for none."""
    below, above = tail_shares(level)
    low, middle, high = np.quantile(noise, [below, 0.5, above])
    half, lean = (high - low) / 2, (high + low) / 2
    # About twice the variance of the lean, for Gaussian noise.
    doubt = half**2 / (12 * below * len(noise))
    trust = max(0.0, 1 - doubt / max(lean**2, 1e-300))
    return trust * lean - half, trust * middle, trust * lean + half


def side_scales(low: Any, middle: Any, high: Any) -> tuple[Any, Any]:
    """How fast each end moves with the threshold.

    Each side keeps part of the common scale. A side with almost none would turn small misses into
    huge scores, and these would stretch the other side.
    """
    common = np.maximum((high - low) / 2, 1e-15 * np.abs(middle) + 1e-150)
    return (middle - low + common) / 2, (high - middle + common) / 2


@dataclass(frozen=True)
class Tails:
    """The quantiles of standardised noise that bound the level, and each side's scale."""

    low: float
    high: float
    scale_low: float
    scale_high: float

    @classmethod
    def learn(cls, noise: Floats, level: float) -> Self:
        low, middle, high = noise_quantiles(noise, level)
        low, high = min(low, middle - 1e-3), max(high, middle + 1e-3)
        return cls(low, high, *side_scales(low, middle, high))

    def outputs(self, mean: Floats, scale: Floats) -> Floats:
        """A regression model's outputs for noise of this shape."""
        out = np.multiply.outer([0, self.low, self.high, self.scale_low, self.scale_high], scale)
        out[:3] += mean
        return band_knots(*out)


BAND_GRID = np.array([-2.645, -1.645, 1.645, 2.645])


def band_knots(mean: Any, low: Any, high: Any, below: Any, above: Any) -> Floats:
    """A model's outputs on ``BAND_GRID``, for a band whose ends move by these amounts."""
    low, high = np.minimum(low, high), np.maximum(low, high)
    return np.stack([mean, low - below, low, high, high + above])
