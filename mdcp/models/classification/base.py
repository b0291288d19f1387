"""What the classifiers share: scores for the classes that training saw, and their softmax."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from mdcp import gaussian
from mdcp.arrays import Bools, Floats, Ints, Words, softmax
from mdcp.gaussian import Gaussian, Projection
from mdcp.masks import Blocks
from mdcp.models.base import Model, Rows, Task

# Scores are centred, so the best is at least 0, and exp of this is exactly 0.
_ABSENT = -1000.0


@dataclass(frozen=True)
class Targets:
    """Training labels, numbered among the ``present`` classes: those that have weight."""

    present: Bools
    y: Ints
    weights: Floats  # with mean 1
    counts: Floats  # each present class's weight

    @classmethod
    def of(cls, rows: Rows, task: Task) -> Self:
        weights = rows.relative_weights()
        totals = np.bincount(rows.y, weights, task.n_classes).astype(float)
        present = totals > 0
        # A row of an absent class has no weight, so any number will do for it.
        y = np.maximum(np.cumsum(present) - 1, 0)[rows.y]
        return cls(present, y, weights, totals[present])


def fit_gaussian(
    rows: Rows, sources: Words, by_class: Targets | None, shrink: bool = True
) -> Gaussian:
    """One mean, or one for each class, and one covariance."""
    classes, n_classes = (None, 1) if by_class is None else (by_class.y, len(by_class.counts))
    return gaussian.fit(
        rows.matrix, rows.masks, sources,
        classes=classes, n_classes=n_classes, weights=rows.weights, shrink=shrink,
    ).gaussian  # fmt: skip


def per_class(scores: Floats, n_present: int) -> Floats:
    """A score for each class. Two classes are fitted with one, the log-odds of the second."""
    return np.vstack([np.zeros_like(scores), scores]) if n_present == 2 else scores


@dataclass(frozen=True)
class Classifier(Model):
    """A class that is not ``present`` had no training rows, and gets probability 0."""

    present: Bools

    @abstractmethod
    def scores(self, prepared: Any, blocks: Blocks) -> Floats:
        """Log-probabilities of the present classes, up to a constant in each column."""

    @property
    def batch_rows(self) -> int:
        # Each class is another output.
        return super().batch_rows // max(1, len(self.present) // 4)

    def predict(self, prepared: Any, blocks: Blocks) -> Floats:
        return self._for_all_classes(softmax(self.scores(prepared, blocks)), 0.0)

    def _for_all_classes(self, values: Floats, absent: float) -> Floats:
        if len(values) == len(self.present):
            return values
        out = np.full((len(self.present), values.shape[1]), absent)
        out[self.present] = values
        return out


@dataclass(frozen=True)
class LinearClassifier(Classifier):
    """Class scores that are linear under each mask."""

    projection: Projection

    @property
    def gaussian(self) -> Gaussian:
        return self.projection.gaussian

    @property
    def block_rows(self) -> int:
        return self.gaussian.block_rows

    def prepare(self, rows: Rows) -> Floats:
        return self.gaussian.scaler(rows.matrix)

    def logits(self, prepared: Floats, blocks: Blocks) -> Floats:
        """Finite scores, (classes, rows), whose softmax is ``predict``.

        They sum to zero over the classes that training saw.
        """
        scores = self.scores(prepared, blocks)
        # Class by class, because NumPy sums a lone column in another order than a batch.
        scores -= sum(scores) / len(scores)
        return self._for_all_classes(scores, _ABSENT)

    def coefficients(self, mask: Words) -> tuple[Floats, Floats]:
        scaler = self.gaussian.scaler
        p = len(scaler.factor)
        block = Blocks(mask.reshape(1, -1), np.array([0, p + 1]), np.arange(p + 1))
        scores = self.logits(np.eye(p + 1, p, -1), block)
        if len(self.present) == 2:
            scores = scores[1:] - scores[:1]
        slopes = (scores[:, 1:] - scores[:, :1]) * scaler.factor
        return scores[:, 0] - slopes @ scaler.centre, slopes
