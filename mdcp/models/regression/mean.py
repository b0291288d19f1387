"""The mean of the outcome that a set of knots stands for."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from mdcp import _regression
from mdcp.arrays import Floats
from mdcp.distribution import Support
from mdcp.models.regression.noise import SHARES
from mdcp.models.regression.outcome import Outcomes

# Above a floor the means are stretched, so that a row that is sure to be on it stays there. More
# than this stretch would blow up their noise, so the rest is a shift.
_LARGEST_FACTOR = 1.3


@dataclass(frozen=True)
class Mean:
    """Latent values up to ``first`` give the ``floor``, and from ``last`` on the ``ceiling``.

    Knots say nothing of the far tails. A ``factor`` and a ``shift`` make up for that, so that the
    held-out means average to the outcomes' mean.
    """

    floor: float
    first: float
    last: float
    ceiling: float
    factor: float = 1.0
    shift: float = 0.0

    @classmethod
    def learn(cls, knots: Floats, outcomes: Outcomes, support: Support) -> Self:
        limits = np.array([support.floor, support.ceiling])
        # An infinite limit has no cell, and is its own edge.
        finite = np.isfinite(limits)
        low, high = support.cells(np.where(finite, limits, outcomes.units.inverse(outcomes.y[0])))
        edges = np.where(finite, [high[0], low[1]], limits)
        floor, ceiling, first, last = outcomes.units.forward(np.append(limits, edges)).tolist()
        plain = cls(floor, first, last, ceiling)
        wanted, found = float(outcomes.y.mean()), float(plain(knots).mean())
        factor = 1.0
        if -np.inf < floor < found:
            factor = min((wanted - floor) / (found - floor), _LARGEST_FACTOR)
        return replace(plain, factor=factor, shift=wanted - factor * found)

    def __call__(self, knots: Floats) -> Floats:
        means = _regression.means(knots, SHARES, self.floor, self.first, self.last, self.ceiling)
        return (self.factor * means + self.shift).clip(self.floor, self.ceiling)
