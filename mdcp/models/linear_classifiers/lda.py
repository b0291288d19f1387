"""Linear discriminant analysis for every pattern at once."""

from dataclasses import replace

import numpy as np

from mdcp import masks, threads
from mdcp.arrays import Floats, Ints
from mdcp.gaussian import Gaussian, Projection, available, em, shrinkage
from mdcp.masks import Blocks
from mdcp.models.base import Rows, Task
from mdcp.models.linear_classifiers.base import LinearClassifier, fit_gaussian

# With this many rows for each column, the covariance is hardly shrunk at all.
_ROWS_PER_COLUMN = 100


class LDA(LinearClassifier):
    """Class means and one covariance, projected on each pattern's observed columns.

    ``gaussian`` holds the estimates, and ``rule`` the Gaussian that classifies, whose means may
    be shrunk or thresholded and whose covariance may be widened. The options are those of
    ``mdcp.PatternLDA``.
    """

    description = "LDA (class means and one covariance, projected on each pattern)"

    @threads.serial_blas
    def __init__(
        self,
        rows: Rows,
        task: Task,
        *,
        shrink: bool = True,
        priors: Floats | None = None,
        estimates: str = "em",
        sparse: bool = False,
    ) -> None:
        y, weights = self._count_classes(rows, task)
        k = len(self.present)
        # With a diagonal covariance, the available cases give the maximum of the likelihood.
        if sparse or estimates == "available":
            self.gaussian = available.fit(
                rows.matrix, task.sources, y, k, weights, shrink=shrink, diagonal=sparse
            )
        elif shrink:
            self.gaussian = fit_gaussian(rows, task, y, weights, k)
        else:
            self.gaussian = em.fit(
                rows.matrix, rows.masks, task.sources, classes=y, n_classes=k, weights=weights,
                prior_rows=0.0,
            ).gaussian  # fmt: skip
        self.priors = self._shares(shrink) if priors is None else priors[self.present]
        self.priors = self.priors / self.priors.sum()
        g = self.gaussian
        informed = k > 1 and g.scaler.factor.any()
        if informed and (sparse or shrink):
            noise = self._noise_of_means(rows.matrix, y, weights)
            g = replace(g, means=self._thresholded(noise) if sparse else self._shrunken(noise))
        self._use(g)
        if informed and shrink and (sparse or len(rows) < _ROWS_PER_COLUMN * len(g.covariance)):
            excess = self._excess_variance(rows, y, weights)
            self._use(replace(g, covariance=g.covariance * excess, precision=g.precision / excess))

    def _use(self, rule: Gaussian) -> None:
        self.rule, self.projection = rule, Projection(rule, rule.means @ rule.precision)
        self.distances = (self.projection.forms * rule.means).sum(axis=1)

    def _excess_variance(self, rows: Rows, y: Ints, weights: Floats) -> float:
        """How much more the scores vary within the classes than the rule expects; at least 1.

        A covariance near its diagonal counts correlated columns as separate evidence.
        """
        blocks = masks.group(rows.masks)
        residuals = self.prepare(rows) - self.gaussian.means[y]
        scores, hidden = self.projection(residuals, blocks)
        weights = weights[blocks.rows]
        expected = weights @ np.repeat((self.distances - hidden).sum(axis=1), blocks.sizes)
        return max(weights @ (scores**2).sum(axis=0) / expected, 1.0) if expected > 0 else 1.0

    def _noise_of_means(self, matrix: Floats, y: Ints, weights: Floats) -> Floats:
        """The sampling variance of each class mean about the overall one, per unit of variance."""
        seen = available.totals(~np.isnan(matrix), y, len(self.present), weights).clip(1)
        return (1 / seen - 1 / seen.sum(axis=0)) * (self.gaussian.scaler.factor > 0)

    def _thresholded(self, noise: Floats) -> Floats:
        # Among p columns without signal, the largest error is about √(2 log p) standard errors.
        limit = 2 * np.log(noise.shape[1]) * noise * self.gaussian.covariance.diagonal()
        return np.where(self.gaussian.means**2 > limit, self.gaussian.means, 0.0)

    def _shrunken(self, noise: Floats) -> Floats:
        """The means' posterior means, under one Gaussian prior whose width the data set."""
        g = self.gaussian
        freedom = np.count_nonzero(g.scaler.factor) * (len(g.means) - 1)
        distances = (g.means @ g.precision * g.means).sum(axis=1)
        own = noise.sum(axis=1)
        mean_noise = np.average(own, weights=self.counts)
        ratio = np.average(distances, weights=self.counts) / mean_noise
        signal = mean_noise * shrinkage.signal_to_noise(ratio, float(freedom))
        return g.means * (signal / (signal + own))[:, None]

    def _shares(self, shrink: bool) -> Floats:
        """The class counts, evened out as far as chance explains their differences."""
        if not shrink:
            return self.counts
        even = np.full(len(self.counts), 1 / len(self.counts))
        return self.counts + even * shrinkage.dirichlet_rows(self.counts[None], even)

    def _scores(self, prepared: Floats, blocks: Blocks) -> Floats:
        # A form's conditional variance is the part of μ'Pμ that the missing columns hold.
        scores, hidden = self.projection(prepared, blocks)
        intercepts = np.log(self.priors) - (self.distances - hidden) / 2
        scores += np.repeat(intercepts.T, blocks.sizes, axis=1)
        return scores
