"""The training outcomes in units that are safe to compute in, and a root that evens out skew."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mdcp.arrays import Floats, Ints
from mdcp.distribution import Support
from mdcp.gaussian import Scaler
from mdcp.models.ridge import Ridge

# The least outcome is this far from zero, so that a root is not infinitely steep there.
OFFSET = 0.2
# An outcome is wild if it lies this many ranges of the central 98% beyond them.
_FENCE = 3.0
# The square root is taken up to this many times, if that gains so much log-likelihood.
_MOST_ROOTS, _PRICE = 2, 3.0
_CHOICE_ROWS = 4_000


@dataclass(frozen=True)
class Units:
    """The least training outcome is at ``OFFSET``, and their mean one unit above it.

    A constant outcome has a ``size`` of 0, so that everything maps back to it.
    """

    origin: float
    size: float

    def forward(self, y: Floats) -> Floats:
        return (y - self.origin) / (self.size or 1.0)

    def inverse(self, values: Floats) -> Floats:
        return self.origin + self.size * values


@dataclass(frozen=True)
class Outcomes:
    """Outcomes in ``units``, each with the range of latent values that it stands for."""

    units: Units
    y: Floats
    low: Floats
    high: Floats

    @classmethod
    def of(cls, y: Floats, support: Support) -> Self:
        """Wild outcomes are pulled in first."""
        y = y.clip(*_fences(y))
        # Dividing first keeps the sum finite.
        size = float(((y - y.min()) / len(y)).sum())
        units = Units(float(y.min()) - OFFSET * size, size)
        low, high = map(units.forward, support.cells(y))
        # A count that was pulled in may no longer be whole, and then has its cell reversed.
        return cls(units, units.forward(y), np.minimum(low, high), np.maximum(low, high))

    def take(self, rows: Ints) -> Self:
        return type(self)(self.units, self.y[rows], self.low[rows], self.high[rows])


def _fences(y: Floats) -> tuple[float, float]:
    # Short samples still leave one value outside each end of the bulk.
    outside = min(max(1, len(y) // 100), (len(y) - 1) // 2)
    ends = [outside, len(y) - 1 - outside]
    low, high = np.partition(y, ends)[ends].tolist()
    reach = _FENCE * (high - low) if high > low else np.inf
    return low - reach, high + reach


@dataclass(frozen=True)
class Root:
    """Takes ``count`` square roots of values in `Units`, and standardises the result.

    Outside the training outcomes, from ``OFFSET`` to ``top``, it goes on as a straight line. So it
    is defined everywhere, and a prediction far out does not explode on the way back.
    """

    count: int
    top: float
    centre: float
    spread: float

    @classmethod
    def learn(cls, y: Floats, count: int = 0) -> Self:
        roots = y ** (0.5**count)
        return cls(count, float(y.max()), float(roots.mean()), float(roots.std()) or 1.0)

    @classmethod
    def choose(cls, y: Floats, matrix: Floats) -> Self:
        """The root under which a quick regression on the matrix is likeliest (Box and Cox)."""
        step = -(-len(y) // _CHOICE_ROWS)
        some, matrix = y[::step], np.ascontiguousarray(matrix[::step])
        counts = np.arange(_MOST_ROOTS + 1)
        powers = 0.5 ** counts[:, None]
        # Divided by their typical slope, the candidates' residuals can be compared.
        candidates = some**powers / (powers * np.exp((powers - 1) * np.log(some).mean()))
        candidates -= candidates.mean(axis=1, keepdims=True)
        fitted = Ridge.of(Scaler.learn(matrix)(matrix)).fitted(candidates, penalty=1.0)
        unexplained = np.maximum((candidates * (candidates - fitted)).sum(axis=1), 1e-12)
        likelihoods = -len(some) / 2 * np.log(unexplained) - _PRICE * (counts > 0)
        return cls.learn(y, int(likelihoods.argmax()))

    def forward(self, values: Floats) -> Floats:
        if self.count:
            power, inside = 0.5**self.count, values.clip(OFFSET, self.top)
            values = inside**power * (1 + power * (values / inside - 1))
        return (values - self.centre) / self.spread

    def inverse(self, z: Floats) -> Floats:
        roots = self.centre + self.spread * z
        if not self.count:
            return roots
        degree = 2**self.count
        inside = roots.clip(OFFSET ** (1 / degree), self.top ** (1 / degree))
        slope = inside if self.count == 1 else inside * inside * inside
        return slope * (inside + degree * (roots - inside))
