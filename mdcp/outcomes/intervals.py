"""Interval ends and p-values for numbers, on the model's scale. Each is the other's inverse."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr, ndtri

from mdcp import distribution
from mdcp.arrays import Floats
from mdcp.calibration import Compared, Comparison, Side
from mdcp.distribution import Support
from mdcp.models.base import KNOTS
from mdcp.outcomes.latent import least_scores, of_side

# A threshold from n rows is noisy, so it is pulled toward the model's own by at most
# _PULL / (n + _FEW): two standard errors at 19 rows, and under one from 200. Upward, that only adds
# coverage, and it stops short, where the model would miss _MISS_RATIO times too often. Downward it
# stops at the threshold that gives each tie its lowest score, which is all that the guarantee
# needs. So that acts only on counts and atoms.
_MISS_RATIO, _PULL, _FEW = 1.15, 20.0, 10


@dataclass(frozen=True)
class Intervals:
    """Reads one ``side`` of intervals from the comparisons of a query."""

    compared: Compared
    side: Side

    @property
    def _tails(self) -> int:
        return 2 if self.side == "both" else 1

    def _pulls(self, comparison: Comparison) -> tuple[Floats, Floats, Comparison] | None:
        """The most that thresholds move up and down, and the comparison that they stay above."""
        reference = comparison.reference
        if not (comparison.one_view and self.compared.model.knows_shape):
            return None
        if not comparison.steadied and reference.lenient is None:
            return None
        units = reference.sizes[comparison.sets] * reference.sample.units_per_row
        pull = _PULL / (units + _FEW)
        valid = (
            comparison
            if reference.lenient is None
            else replace(comparison, reference=reference.lenient)
        )
        return pull * comparison.steadied, pull, valid

    def ends(self, level: float) -> Floats:
        """(3, rows): -lower and upper as latent values, and the threshold."""
        grid, side = self.compared.model.grid, self.side
        own, short = -ndtri(np.minimum(np.array([1, _MISS_RATIO]) * (1 - level), 1) / self._tails)

        def read(comparison: Comparison, _: int | None) -> Floats:
            knots, threshold = comparison.outputs[KNOTS], comparison.thresholds(level, side)
            if not comparison.one_view:
                return np.vstack([comparison.interval_ends(grid, knots, level, side), threshold])
            if (pulls := self._pulls(comparison)) is not None:
                up, down, valid = pulls
                threshold = threshold.clip(short, own).clip(threshold - down, threshold + up)
                threshold = np.maximum(threshold, valid.thresholds(level, side))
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
            if (pulls := self._pulls(comparison)) is None:
                return comparison.p_values(scores, side)
            up, down, valid = pulls
            lowered, plain, raised = comparison.p_values(
                np.vstack([scores + down, scores, scores - up]), side
            )
            own = self._tails * ndtr(-scores)
            pulled = np.maximum(np.minimum(plain, own), np.minimum(raised, own / _MISS_RATIO))
            return np.maximum(np.maximum(pulled, lowered), valid.p_values(scores, side))

        return self.compared.read(read, 1)[0]
