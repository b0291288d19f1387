"""The rows that a Gaussian is fitted to, and what the fit gives."""

from dataclasses import dataclass

import numpy as np

from mdcp import masks
from mdcp.arrays import Floats, Ints, Words
from mdcp.caching import cached
from mdcp.gaussian.projection import Gaussian
from mdcp.gaussian.scaler import Scaler, class_scaler
from mdcp.masks import Blocks


@dataclass(frozen=True)
class Sample:
    """``matrix`` is NaN exactly where a row's mask overlaps the column's ``sources``.

    ``classes`` are in ``range(n_classes)``, and ``weights`` have mean 1.
    """

    matrix: Floats
    row_masks: Words
    sources: Words
    classes: Ints
    n_classes: int
    weights: Floats

    @cached
    def scaler(self) -> Scaler:
        return class_scaler(self.matrix, self.classes, self.n_classes)

    @cached
    def counts(self) -> Floats:
        """Each class's weight."""
        return np.bincount(self.classes, self.weights, self.n_classes).astype(float)

    @cached
    def patterns(self) -> Blocks:
        return masks.group(self.row_masks)


@dataclass(frozen=True)
class Joint:
    """A Gaussian for the columns and, if there was an outcome, its regression on them."""

    gaussian: Gaussian
    intercept: float
    slopes: Floats
    noise_variance: float
