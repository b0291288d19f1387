"""From the reach of calibrated sets to intervals and label sets."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from mdcp.arrays import Bools, Floats, Ints, Words

# A bound is rebuilt from a score, and rounding must not leave a tied outcome just outside it.
_PADDING = 4 * np.finfo(float).eps


@dataclass(frozen=True)
class Forecast:
    """Results for n rows at some levels. The last axis is always the row."""

    levels: list[float]
    masks: Words
    point: Floats  # (1, n) predictions or (classes, n) probabilities
    reach: Floats  # (levels, 2 or classes, n)
    n_calibration: Ints  # (levels, n)
    guarantee: np.ndarray  # (levels, n)

    @staticmethod
    def join(parts: "Sequence[Forecast]") -> "Forecast":
        if len(parts) == 1:
            return parts[0]
        by_row = [(part.point, part.reach, part.n_calibration, part.guarantee) for part in parts]
        return Forecast(
            parts[0].levels,
            np.concatenate([part.masks for part in parts]),
            *(np.concatenate(field, axis=-1) for field in zip(*by_row, strict=True)),
        )

    @property
    def unbounded(self) -> Bools:
        """(levels, n): where there were too few calibration rows for a finite threshold."""
        return (self.reach == np.inf).any(axis=1)

    def _nested(self, reach: np.ndarray) -> np.ndarray:
        """Each level's set joined with those of the lower levels. Larger sets stay valid."""
        order = np.argsort(self.levels)
        for lower, higher in pairwise(order):
            np.maximum(reach[higher], reach[lower], out=reach[higher])
        return reach

    def intervals(
        self, limits: tuple[float, float], inverse: Callable[[Floats], Floats] | None = None
    ) -> tuple[Floats, Floats, Floats]:
        """Predictions (n,) and bounds (levels, n), taken through a monotone ``inverse``."""
        reach = self.reach.copy()
        size = np.abs(reach)
        size[size == np.inf] = 0
        reach += _PADDING * size.sum(axis=1, keepdims=True)
        # An empty interval becomes a point.
        level, row = np.nonzero(reach[:, 1] < -reach[:, 0])
        if len(row):
            ends = self.reach[level, :, row]
            found = np.isfinite(ends).all(axis=1)
            middle = self.point[0, row]
            middle[found] = (ends[found, 1] - ends[found, 0]) / 2
            reach[level, 0, row], reach[level, 1, row] = -middle, middle
        reach = self._nested(reach)
        prediction, lower, upper = self.point[0], -reach[:, 0], reach[:, 1]
        if inverse is not None:
            prediction, lower, upper = inverse(prediction), inverse(lower), inverse(upper)
            lower, upper = np.minimum(lower, upper), np.maximum(lower, upper)
        return prediction.clip(*limits), lower.clip(*limits), upper.clip(*limits)

    def label_sets(self) -> tuple[Ints, Bools]:
        """The likeliest class (n,), and sets (levels, classes, n) that always hold it."""
        best = self.point.argmax(axis=0)
        members = self.reach >= 0
        members[:, best, np.arange(len(best))] = True
        return best, self._nested(members)
