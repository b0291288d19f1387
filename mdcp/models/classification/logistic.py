"""Logistic regression for every pattern at once, integrated over the missing values."""

from dataclasses import dataclass

import numpy as np

from mdcp import threads
from mdcp.arrays import Floats
from mdcp.gaussian import Projection
from mdcp.masks import Blocks
from mdcp.models.base import Rows, Task
from mdcp.models.classification.base import LinearClassifier, Targets, fit_gaussian, per_class
from mdcp.models.classification.likelihood import Likelihood, damping
from mdcp.models.classification.optimise import maximise


@dataclass(frozen=True)
class Logistic(LinearClassifier):
    """One logistic model for the complete columns, and a Gaussian for those that are missing.

    The projection's forms are the slopes. ``penalty`` multiplied half their sum of squares.
    """

    intercepts: Floats
    penalty: float

    @property
    def description(self) -> str:
        return "logistic (integrated over the missing values)"

    def scores(self, prepared: Floats, blocks: Blocks) -> Floats:
        scores, variances = self.projection(prepared, blocks)
        scores += self.intercepts[:, None]
        scores *= np.repeat(damping(variances), blocks.sizes)
        return per_class(scores, int(self.present.sum()))


@threads.serial_blas
def fit_logistic(
    rows: Rows, task: Task, *, penalty: float | None = None, exact: bool = False
) -> Logistic:
    """By default the data set the ``penalty``.

    Unless ``exact``, the search stops well within the sampling error.
    """
    targets = Targets.of(rows, task)
    gaussian = fit_gaussian(rows, task.sources, None)
    theta, chosen = np.zeros((1, rows.matrix.shape[1] + 1)), penalty or 0.0
    if len(targets.counts) > 1:
        theta, chosen = maximise(Likelihood(gaussian, rows, targets), penalty, exact)
    projection = Projection(gaussian, theta[:, :-1].copy())
    return Logistic(targets.present, projection, theta[:, -1].copy(), chosen)
