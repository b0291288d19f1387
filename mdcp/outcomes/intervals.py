"""Interval ends and p-values for numbers, on the model's scale. Each is the other's inverse."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from mdcp import distribution
from mdcp.arrays import Floats
from mdcp.calibration import Compared, Comparison, Side
from mdcp.distribution import Support
from mdcp.models.base import KNOTS
from mdcp.outcomes.latent import least_scores, of_side

# A threshold from n rows is noisy. Where it is below the one at which the model itself would miss
# _MISS_RATIO times too often, it is raised toward that, by at most _RAISE / √n: about one standard
# error. That gives up a little width on average, and spares single patterns a very bad draw.
_MISS_RATIO, _RAISE = 1.3, 1.5


@dataclass(frozen=True)
class Intervals:
    """Reads one ``side`` of intervals from the comparisons of a query."""

    compared: Compared
    side: Side

    @property
    def _tails(self) -> int:
        return 2 if self.side == "both" else 1

    def _most_raise(self, comparison: Comparison) -> Floats | None:
        if not (comparison.steadied and self.compared.model.knows_shape and comparison.one_view):
            return None
        reference = comparison.reference
        units = reference.sizes[comparison.sets] * reference.sample.units_per_row
        return _RAISE / np.sqrt(np.maximum(units, 1))

    def ends(self, level: float) -> Floats:
        """(3, rows): -lower and upper as latent values, and the threshold."""
        grid = self.compared.model.grid

        def read(comparison: Comparison, _: int | None) -> Floats:
            knots, threshold = comparison.outputs[KNOTS], comparison.thresholds(level, self.side)
            if not comparison.one_view:
                return np.vstack(
                    [comparison.interval_ends(grid, knots, level, self.side), threshold]
                )
            if (most := self._most_raise(comparison)) is not None:
                least = -ndtri(min(_MISS_RATIO * (1 - level), 1) / self._tails)
                threshold = np.maximum(threshold, np.minimum(threshold + most, least))
            lower, upper = distribution.quantiles(grid, knots, np.array([-threshold, threshold]))
            return np.array([-lower, upper, threshold])

        return self.compared.read(read, 3)

    def p_values(self, y: Floats, support: Support) -> Floats:
        """For each row, the greatest α at which ``y`` is within the ends."""
        grid, side = self.compared.model.grid, self.side

        def read(comparison: Comparison, _: int | None) -> Floats:
            ends = least_scores(grid, comparison.outputs[KNOTS], comparison.per_view(y), support)
            if side == "both" and not comparison.one_view and not comparison.hull:
                return comparison.p_values(np.array(ends)).min(axis=0, keepdims=True)
            scores = of_side(*ends, side)[None]
            if (most := self._most_raise(comparison)) is None:
                return comparison.p_values(scores, side)
            plain, raised = comparison.p_values(np.vstack([scores, scores - most]), side)
            return np.maximum(plain, np.minimum(raised, self._tails * ndtr(-scores) / _MISS_RATIO))

        return self.compared.read(read, 1)[0]
