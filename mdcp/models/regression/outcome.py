"""The training outcomes in units that are safe to compute in, and a root that evens out skew."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from mdcp.arrays import Floats, Ints
from mdcp.distribution import Support
from mdcp.gaussian import Scaler
from mdcp.models.ridge import Ridge

# The outcomes start this far from zero, so that a root is not infinitely steep there.
OFFSET = 0.2
# An outcome is wild if it lies this many ranges of the central 98% beyond them.
_FENCE = 3.0
# The square root is taken up to this many times, if that gains so much log-likelihood.
_MOST_ROOTS, _PRICE = 2, 3.0
_CHOICE_ROWS = 4_000
# The outcomes' range is taken to pass each extreme by this share of the gap to the next value.
_BEYOND = 0.37


@dataclass(frozen=True)
class Units:
    """A change of units. A constant has a ``size`` of 0, so that everything maps back to it."""

    origin: float
    size: float

    def forward(self, y: Floats) -> Floats:
        return (y - self.origin) / (self.size or 1.0)

    def inverse(self, values: Floats) -> Floats:
        return self.origin + self.size * values


@dataclass(frozen=True)
class Outcomes:
    """Outcomes, each with the range of latent values that it stands for.

    In these ``units`` they run from ``OFFSET`` to ``top``, with a mean of ``OFFSET`` + 1.
    """

    units: Units
    top: float
    y: Floats
    low: Floats
    high: Floats

    @classmethod
    def of(cls, y: Floats, support: Support) -> Self:
        """Wild outcomes are pulled in first."""
        ordered = np.sort(y)
        fences = _fences(ordered)
        y, ordered = y.clip(*fences), ordered.clip(*fences)
        ends, next_in = ordered[[0, -1]], ordered.take([1, len(y) - 2], mode="clip")
        least, most = ends + _BEYOND * (ends - next_in)
        # Dividing first keeps the sum finite.
        size = float(((y - least) / len(y)).sum())
        units = Units(float(least) - OFFSET * size, size)
        low, high = map(units.forward, support.cells(y))
        # A count that was pulled in may no longer be whole, and then has its cell reversed.
        low, high = np.minimum(low, high), np.maximum(low, high)
        return cls(units, float(units.forward(most)), units.forward(y), low, high)

    def take(self, rows: Ints) -> Self:
        return replace(self, y=self.y[rows], low=self.low[rows], high=self.high[rows])


def _fences(ordered: Floats) -> tuple[float, float]:
    # Short samples still leave one value outside each end of the bulk.
    outside = min(max(1, len(ordered) // 100), (len(ordered) - 1) // 2)
    low, high = float(ordered[outside]), float(ordered[-1 - outside])
    reach = _FENCE * (high - low) if high > low else np.inf
    return low - reach, high + reach


@dataclass(frozen=True)
class Root:
    """Takes ``count`` square roots of `Outcomes`, and standardises the result.

    Outside the training outcomes, from ``OFFSET`` to ``top``, it goes on as a straight line. So it
    is defined everywhere, and a prediction far out does not explode on the way back.
    """

    count: int
    top: float
    centre: float
    spread: float

    @classmethod
    def learn(cls, outcomes: Outcomes, count: int = 0) -> Self:
        roots = outcomes.y ** (0.5**count)
        return cls(count, outcomes.top, float(roots.mean()), float(roots.std()) or 1.0)

    @classmethod
    def choose(cls, outcomes: Outcomes, matrix: Floats) -> Self:
        """The root under which a quick regression on the matrix is likeliest (Box and Cox)."""
        step = -(-len(matrix) // _CHOICE_ROWS)
        some, matrix = outcomes.y[::step], np.ascontiguousarray(matrix[::step])
        counts = np.arange(_MOST_ROOTS + 1)
        powers = 0.5 ** counts[:, None]
        # Divided by their typical slope, the candidates' residuals can be compared.
        candidates = some**powers / (powers * np.exp((powers - 1) * np.log(some).mean()))
        candidates -= candidates.mean(axis=1, keepdims=True)
        fitted = Ridge.of(Scaler.learn(matrix)(matrix)).fitted(candidates, penalty=1.0)
        unexplained = np.maximum((candidates * (candidates - fitted)).sum(axis=1), 1e-12)
        likelihoods = -len(some) / 2 * np.log(unexplained) - _PRICE * (counts > 0)
        return cls.learn(outcomes, int(likelihoods.argmax()))

    def forward(self, values: Floats) -> Floats:
        """`_regression.spread_out` goes the other way."""
        if self.count:
            power, inside = 0.5**self.count, values.clip(OFFSET, self.top)
            values = inside**power * (1 + power * (values / inside - 1))
        return (values - self.centre) / self.spread

    def slope(self, y: Floats) -> Floats:
        """How fast these outcomes move with their standardised roots."""
        return self.spread * 2**self.count * y ** (1 - 0.5**self.count)

    def line(self, outcomes: Outcomes) -> Units:
        """The straight line that best takes standardised roots back to the outcome's own units."""
        units, slope = outcomes.units, (outcomes.y * self.forward(outcomes.y)).mean()
        return Units(float(units.inverse(outcomes.y.mean())), float(units.size * slope))
