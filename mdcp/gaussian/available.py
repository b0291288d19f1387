"""Class means and one covariance from the available cases, with no iteration."""

import numpy as np

from mdcp import _gaussian
from mdcp.arrays import Floats, Ints
from mdcp.gaussian import shrinkage
from mdcp.gaussian.covariance import Dense, LowRank
from mdcp.gaussian.projection import Gaussian
from mdcp.gaussian.sample import Sample


def totals(values: np.ndarray, labels: Ints, count: int, weights: Floats) -> Floats:
    """The weighted sum of the rows of ``values`` that have each label in ``range(count)``."""
    return _gaussian.totals(np.asarray(values, float), labels, count, weights)


def class_means(
    x: Floats, seen: np.ndarray, classes: Ints, n_classes: int, weights: Floats
) -> Floats:
    """Each mean from the rows that have its column, for ``x`` with zero in each gap.

    A class that never has a column gets that column's overall mean.
    """
    counts, sums = (totals(values, classes, n_classes, weights) for values in (seen, x))
    overall = _ratio(sums.sum(axis=0), counts.sum(axis=0))
    return np.where(counts > 0, _ratio(sums, counts), overall)


def _covariance(residuals: Floats, seen: Floats, weights: Floats, shrink: bool) -> Floats:
    """Each covariance from the rows that have both its columns, made positive definite."""
    pairs = seen.T @ (seen * weights[:, None])
    found = _ratio(residuals.T @ (residuals * weights[:, None]), pairs)
    unknown = np.flatnonzero(~residuals.any(axis=0))
    found[unknown, unknown] = 1
    if not len(found):
        return found
    values, vectors = np.linalg.eigh(found)
    # Entries from different rows can disagree. A negative eigenvalue shows by how much, so no
    # eigenvalue is believed to be smaller than that.
    values = np.maximum(values, max(-values[0], 1e-10))
    if shrink:
        n = max(pairs.mean(), 1.0)
        rows = shrinkage.CovariancePrior(n, len(values)).rows(n * values)
        values = (n * values + rows) / (n + rows)
    return (vectors * values) @ vectors.T


def fit(sample: Sample, *, shrink: bool, diagonal: bool = False) -> Gaussian:
    """With a ``diagonal`` covariance, these estimates are the maximum of the likelihood."""
    x, seen = sample.scaler(sample.matrix), (~np.isnan(sample.matrix)).astype(float)
    means = class_means(x, seen, sample.classes, sample.n_classes, sample.weights)
    residuals = (x - means[sample.classes]) * seen
    structure: Dense | LowRank
    if diagonal:
        n, squares = sample.weights @ seen, sample.weights @ residuals**2
        # The scaler has given each column a variance near 1, so that is the prior's.
        variances = (squares + 1) / (n + 1) if shrink else _ratio(squares, n).clip(1e-10)
        structure = LowRank(np.zeros((1, len(n))), np.where(sample.scaler.factor, variances, 1))
    else:
        structure = Dense(_covariance(residuals, seen, sample.weights, shrink))
    return Gaussian.centred(sample.scaler, means, sample.counts, structure, sample.sources)


def _ratio(sums: Floats, counts: Floats) -> Floats:
    return np.divide(sums, counts, out=np.zeros_like(sums), where=counts > 0)
