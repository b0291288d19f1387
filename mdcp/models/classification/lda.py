"""Linear discriminant analysis for every pattern at once."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from mdcp import masks, threads
from mdcp.arrays import Floats
from mdcp.caching import cached
from mdcp.gaussian import Gaussian, Projection, Sample, available, shrinkage
from mdcp.masks import Blocks
from mdcp.models.base import Rows, Task
from mdcp.models.classification.base import LinearClassifier, Targets, fit_gaussian

# With this many rows for each column, the covariance is hardly shrunk at all.
_ROWS_PER_COLUMN = 100
# Leaving one row out is taken to keep at least this share of the variance in any direction.
_LEAST_SPREAD = 0.05


@dataclass(frozen=True)
class LDA(LinearClassifier):
    """Class means and one covariance, projected on each pattern's observed columns.

    The projection's forms are the class means times the precision.
    """

    priors: Floats

    @property
    def description(self) -> str:
        return "LDA (class means and one covariance, projected on each pattern)"

    @cached
    def _intercepts(self) -> Floats:
        return np.log(self.priors) - _distances(self.projection) / 2

    def scores(self, prepared: Floats, blocks: Blocks) -> Floats:
        # A form's conditional variance is the part of μ'Pμ that the missing columns hold.
        scores, hidden = self.projection(prepared, blocks)
        scores += np.repeat((self._intercepts + hidden / 2).T, blocks.sizes, axis=1)
        return scores


@threads.serial_blas
def fit_lda(
    rows: Rows,
    task: Task,
    *,
    shrink: bool = True,
    priors: Floats | None = None,
    estimates: Literal["em", "available"] = "em",
    sparse: bool = False,
) -> LDA:
    """The options are those of ``mdcp.PatternLDA``."""
    targets = Targets.of(rows, task)
    if sparse or estimates == "available":
        sample = Sample(
            rows.matrix, rows.masks, task.sources, targets.y, len(targets.counts), targets.weights
        )
        found = available.fit(sample, shrink=shrink, diagonal=sparse)
    else:
        found = fit_gaussian(rows, task.sources, targets, shrink)
    return lda_from(found, rows, targets, shrink=shrink, priors=priors, sparse=sparse)


def lda_from(
    found: Gaussian,
    rows: Rows,
    targets: Targets,
    *,
    shrink: bool = True,
    priors: Floats | None = None,
    sparse: bool = False,
) -> LDA:
    """The rule for these estimates, with its means shrunk and its covariance widened."""
    rule = found
    if len(targets.counts) > 1 and found.scaler.factor.any() and (sparse or shrink):
        noise = _noise_of_means(found, rows, targets)
        means = _thresholded(found, noise) if sparse else _shrunken(found, noise, targets.counts)
        rule = replace(found, means=means)
        if shrink and (sparse or len(rows) < _ROWS_PER_COLUMN * rows.matrix.shape[1]):
            excess = _excess_variance(_discriminants(rule), found.means, rows, targets)
            rule = replace(rule, structure=rule.structure.scaled(excess))
    if priors is not None:
        shares = priors[targets.present]
    else:
        shares = _evened(targets.counts) if shrink else targets.counts
    return LDA(targets.present, _discriminants(rule), shares / shares.sum())


def leave_one_out(lda: LDA, found: Gaussian, rows: Rows, targets: Targets) -> Floats:
    """Each training row's scores, nearly as if it had not trained. ``lda`` is from ``found``.

    A row pulls its class's mean toward itself, and widens the covariance along its residual.
    Sherman and Morrison's formula undoes both.
    """
    blocks, rule = masks.group(rows.masks), lda.gaussian
    x, y, each = lda.prepare(rows), targets.y[blocks.rows], np.arange(len(rows))
    residuals = (x[blocks.rows] - rule.means[y]) * ~np.isnan(rows.matrix[blocks.rows])
    rule.fill(residuals, blocks.masks, blocks.offsets)
    distances = np.einsum("ij,ij->i", rule.structure.solve(residuals), residuals)

    weights = targets.weights[blocks.rows]
    unshrunk = np.sqrt((rule.means**2).sum(axis=1) / ((found.means**2).sum(axis=1) + 1e-300))
    stretch = 1 + unshrunk[y] * weights / np.maximum(targets.counts[y] - weights, weights + 1e-300)
    # The row's offset from each class mean, times the precision, times its residual.
    along = lda.projection.forms @ residuals.T
    along = distances + along[y, each] - along
    along[y, each] *= stretch
    leverage = weights * stretch / (len(rows) + shrinkage.PRIOR_ROWS_PER_COLUMN * x.shape[1])
    scores = lda.scores(x, blocks)
    scores -= along**2 * (leverage / np.maximum(1 - leverage * distances, _LEAST_SPREAD) / 2)
    scores[y, each] -= (stretch**2 - 1) * distances / 2
    return scores.take(masks.inverse(blocks.rows), axis=1)


def _discriminants(rule: Gaussian) -> Projection:
    return Projection(rule, rule.structure.solve(rule.means))


def _distances(discriminants: Projection) -> Floats:
    """Each class mean's squared Mahalanobis distance from the origin."""
    return (discriminants.forms * discriminants.gaussian.means).sum(axis=1)


def _excess_variance(
    discriminants: Projection, means: Floats, rows: Rows, targets: Targets
) -> float:
    """How much more the scores vary within the classes than the rule expects; at least 1.

    A covariance near its diagonal counts correlated columns as separate evidence.
    """
    blocks = masks.group(rows.masks)
    residuals = discriminants.gaussian.scaler(rows.matrix) - means[targets.y]
    scores, hidden = discriminants(residuals, blocks)
    weights = targets.weights[blocks.rows]
    expected = weights @ np.repeat((_distances(discriminants) - hidden).sum(axis=1), blocks.sizes)
    return max(weights @ (scores**2).sum(axis=0) / expected, 1.0) if expected > 0 else 1.0


def _noise_of_means(found: Gaussian, rows: Rows, targets: Targets) -> Floats:
    """The sampling variance of each class mean about the overall one, per unit of variance."""
    observed = ~np.isnan(rows.matrix)
    seen = available.totals(observed, targets.y, len(targets.counts), targets.weights).clip(1)
    return (1 / seen - 1 / seen.sum(axis=0)) * (found.scaler.factor > 0)


def _thresholded(found: Gaussian, noise: Floats) -> Floats:
    # Among p columns without signal, the largest error is about √(2 log p) standard errors.
    limit = 2 * np.log(noise.shape[1]) * noise * found.structure.variances
    return np.where(found.means**2 > limit, found.means, 0.0)


def _shrunken(found: Gaussian, noise: Floats, counts: Floats) -> Floats:
    """The means' posterior means, under one Gaussian prior whose width the data set."""
    freedom = np.count_nonzero(found.scaler.factor) * (len(found.means) - 1)
    own = noise.sum(axis=1)
    ratio = counts @ _distances(_discriminants(found)) / (counts @ own)
    signal = counts @ own / counts.sum() * shrinkage.signal_to_noise(ratio, float(freedom))
    return found.means * (signal / (signal + own))[:, None]


def _evened(counts: Floats) -> Floats:
    """The class counts, evened out as far as chance explains their differences."""
    even = np.full(len(counts), 1 / len(counts))
    return counts + even * shrinkage.dirichlet_rows(counts[None], even)
