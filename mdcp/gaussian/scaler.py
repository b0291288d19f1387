"""Taking columns to a common origin and spread."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mdcp import _gaussian, masks, threads
from mdcp.arrays import Floats, Ints

_CELLS_PER_TASK = 1 << 17
# Standardised cells are held within this, so that their products stay finite.
_LARGEST = 1e100


@dataclass(frozen=True)
class Scaler:
    """Takes columns to a common origin and spread. A constant column has factor 0."""

    centre: Floats
    factor: Floats

    @classmethod
    def learn(cls, matrix: Floats) -> Self:
        count, mean, squares = _gaussian.summarise(matrix)
        spread = np.sqrt(squares / np.maximum(count, 1))
        # A spread within rounding error of the values is no information.
        varies = spread > 2 * np.spacing(np.abs(mean))
        return cls(mean, np.divide(1, spread, out=np.zeros_like(spread), where=varies))

    @property
    def spread(self) -> Floats:
        """One standardised unit in each column's own units, or 0 for a constant column."""
        return np.divide(1, self.factor, out=np.zeros_like(self.factor), where=self.factor > 0)

    def moved(self, centre: Floats) -> "Scaler":
        """The same units, with the origin at this standardised point."""
        return Scaler(self.centre + centre * self.spread, self.factor)

    def __call__(self, matrix: Floats, rows: Ints | None = None, spare: int = 0) -> Floats:
        """The standardised rows with zero in each gap, followed by ``spare`` unset columns."""
        rows = np.arange(len(matrix)) if rows is None else rows
        out = np.empty((len(rows), matrix.shape[1] + spare))
        threads.run(
            lambda span: _gaussian.rescale(
                matrix, rows[span], self.centre, self.factor, _LARGEST, out[span]
            ),
            threads.spans(len(rows), _CELLS_PER_TASK // max(out.shape[1], 1)),
        )
        return out


def class_scaler(matrix: Floats, classes: Ints, n_classes: int) -> Scaler:
    """Takes each column to mean 0, and to variance 1 within the classes."""
    total = Scaler.learn(matrix)
    if n_classes == 1:
        return total
    # The prior is the diagonal of the within-class covariance. One row's worth of the total
    # variance keeps a column that separates the classes from having none.
    order, offsets = masks.arrange(classes, n_classes)
    count, _, squares = np.stack(
        [_gaussian.summarise(matrix[rows]) for rows in np.split(order, offsets[1:-1])], axis=1
    )
    freedom = np.maximum(count - 1, 0).sum(axis=0)
    within = (squares.sum(axis=0) * total.factor**2 + 1) / (freedom + 1)
    return Scaler(total.centre, total.factor / np.sqrt(within))
