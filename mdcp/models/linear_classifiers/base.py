"""What the linear classifiers share: class scores that are linear under each mask."""

from abc import abstractmethod

import numpy as np

from mdcp.arrays import Floats, Ints, Words
from mdcp.gaussian import Gaussian, available, em
from mdcp.masks import Blocks
from mdcp.models.base import Model, Rows, Task

# Scores are centred, so the best is at least 0, and exp of this is exactly 0.
_ABSENT = -1000.0
# Further steps of EM do not change the error rate.
_EM_TOLERANCE = 0.02
# With many rows EM starts from the available cases, of a sample that bounds their memory.
_MANY_ROWS, _START_ROWS = 20_000, 1 << 17


def fit_gaussian(rows: Rows, task: Task, y: Ints, weights: Floats, n_classes: int) -> Gaussian:
    """Class means and one shrunken covariance, by EM. ``y`` is in ``range(n_classes)``."""
    start = None
    if len(rows) > _MANY_ROWS and rows.masks.any():
        some = Rows(rows.matrix, rows.masks, rows.values, y, weights).sample(_START_ROWS)
        assert some.weights is not None
        start = available.fit(
            some.matrix, task.sources, some.y, n_classes, some.weights, shrink=True
        )
    return em.fit(
        rows.matrix, rows.masks, task.sources,
        classes=y, n_classes=n_classes, weights=weights, tolerance=_EM_TOLERANCE, start=start,
    ).gaussian  # fmt: skip


class LinearClassifier(Model):
    """Subclasses score only the ``present`` classes, those with training weight.

    ``counts`` holds those classes' weights, in rows.
    """

    gaussian: Gaussian

    def _count_classes(self, rows: Rows, task: Task) -> tuple[Ints, Floats]:
        """Each row's position in ``present``, and its weight on a scale with mean 1."""
        weights = rows.relative_weights()
        totals = np.bincount(rows.y, weights, task.n_classes)
        self.n_classes, self.present = task.n_classes, np.flatnonzero(totals)
        self.counts = totals[self.present].astype(float)
        # A row of an absent class has no weight, so any position will do for it.
        return np.maximum(np.cumsum(totals > 0) - 1, 0)[rows.y], weights

    @abstractmethod
    def _scores(self, prepared: Floats, blocks: Blocks) -> Floats:
        """Log-probabilities of the present classes, up to a constant in each column."""

    def prepare(self, rows: Rows) -> Floats:
        return self.gaussian.scaler(rows.matrix)

    def logits(self, prepared: Floats, blocks: Blocks) -> Floats:
        """Finite scores, (classes, rows), whose softmax is ``predict``.

        They sum to zero over the classes that training saw.
        """
        scores = self._scores(prepared, blocks)
        # Row by row, because NumPy sums a lone column in another order than a batch.
        scores -= sum(scores) / len(scores)
        if len(scores) == self.n_classes:
            return scores
        out = np.full((self.n_classes, scores.shape[1]), _ABSENT)
        out[self.present] = scores
        return out

    def predict(self, prepared: Floats, blocks: Blocks) -> Floats:
        odds = self.logits(prepared, blocks)
        odds -= odds.max(axis=0)
        np.exp(odds, out=odds)
        odds /= sum(odds)
        return odds

    def coefficients(self, mask: Words) -> tuple[Floats, Floats]:
        scaler = self.gaussian.scaler
        p = len(scaler.factor)
        block = Blocks(mask.reshape(1, -1), np.array([0, p + 1]), np.arange(p + 1))
        scores = self.logits(np.eye(p + 1, p, -1), block)
        if self.n_classes == 2:
            scores = scores[1:] - scores[:1]
        slopes = (scores[:, 1:] - scores[:, :1]) * scaler.factor
        return scores[:, 0] - slopes @ scaler.centre, slopes
