"""Priors whose strength is set by the marginal likelihood of a scatter matrix.

Strengths are averaged over a grid, not maximised, so that they move smoothly during EM.
"""

import math

import numpy as np
from scipy.special import gammaln

from mdcp.arrays import Floats

# The usual weight of the prior on a covariance. More leaves it nearer its diagonal.
PRIOR_ROWS_PER_COLUMN = 1.5
_PRIOR_ROWS = np.geomspace(0.05, 1e5, 36)
_PENALTIES = np.geomspace(1e-6, 1e6, 49)
# Keeps an exact fit, or a constant outcome, from having zero variance.
_LEAST_VARIANCE = 1e-10


def _average(grid: Floats, log_evidence: Floats) -> float:
    chance = np.exp(log_evidence - log_evidence.max())
    return math.exp(chance @ np.log(grid) / chance.sum())


class CovariancePrior:
    """An inverse-Wishart prior with mean I, counted in rows, for n rows of p columns."""

    def __init__(self, n: float, p: int) -> None:
        freedom = _PRIOR_ROWS + p + 1
        halves = (freedom[:, None] - np.arange(p)) / 2
        self._constant = (gammaln(halves + n / 2) - gammaln(halves)).sum(axis=1)
        self._constant += freedom / 2 * p * np.log(_PRIOR_ROWS)
        # Imputed cells echo the current fit, so under EM the likelihood alone drifts to a diagonal
        # covariance when rows are few. The prior's weight is therefore held near a set size.
        self._constant -= np.log(_PRIOR_ROWS / max(PRIOR_ROWS_PER_COLUMN * p, 1)) ** 2 / (
            2 * 0.6**2
        )
        self._power = (freedom + n) / 2

    def rows(self, eigenvalues: Floats) -> float:
        """The prior's weight for a scatter matrix with these eigenvalues."""
        log_determinant = np.log(_PRIOR_ROWS[:, None] + eigenvalues).sum(axis=1)
        return _average(_PRIOR_ROWS, self._constant - self._power * log_determinant)


def ridge_penalty(eigenvalues: Floats, rotated: Floats, yy: float, n: float) -> float:
    """The penalty of a Bayesian ridge regression. ``rotated`` is x'y in the eigenvectors of x'x."""
    widened = eigenvalues + _PENALTIES[:, None]
    unexplained = np.maximum(yy - (1 / widened) @ rotated**2, _LEAST_VARIANCE * n)
    complexity = np.log(widened / _PENALTIES[:, None]).sum(axis=1)
    log_evidence = -(complexity + n * np.log(unexplained)) / 2
    # With more columns than rows the likelihood is flat in small penalties, which interpolate.
    # A flat prior on the share of variance explained rules them out.
    odds = eigenvalues.sum() / n / _PENALTIES
    return _average(_PENALTIES, log_evidence + np.log(odds / (1 + odds) ** 2 + 1e-300))


def ridge(
    eigenvalues: Floats, eigenvectors: Floats, xy: Floats, yy: float, n: float
) -> tuple[Floats, float]:
    """Slopes and noise variance of a Bayesian ridge regression, from centred cross-products."""
    rotated = xy @ eigenvectors
    slopes = rotated / (eigenvalues + ridge_penalty(eigenvalues, rotated, yy, n))
    return eigenvectors @ slopes, max((yy - float(slopes @ rotated)) / n, _LEAST_VARIANCE)


def dirichlet_rows(counts: Floats, shares: Floats) -> float:
    """The weight of a Dirichlet prior with mean ``shares``, for counts of (samples, classes)."""

    def log_rising(prior: Floats, found: Floats) -> Floats:
        # Most counts are small whole numbers, so each distinct pair is worked out once.
        pairs, repeats = np.unique(prior + 1j * found, return_counts=True)
        start = _PRIOR_ROWS[:, None] * pairs.real
        return (gammaln(start + pairs.imag) - gammaln(start)) @ repeats

    sample, label = np.nonzero(counts)
    of_classes = log_rising(shares[label], counts[sample, label])
    return _average(_PRIOR_ROWS, of_classes - log_rising(np.ones(1), counts.sum(axis=1)))


def offset_rows(squares: Floats, dimensions: Floats, counts: Floats) -> float:
    """The weight of a Gaussian prior that holds sample means near their expected values.

    Each sample of ``counts`` rows is a squared Mahalanobis distance ``squares`` away.
    """
    variances = (1 / counts + 1 / rows for rows in _PRIOR_ROWS)
    deviance = [(dimensions * np.log(v) + squares / v).sum() for v in variances]
    return _average(_PRIOR_ROWS, -np.array(deviance) / 2)


def signal_to_noise(ratio: float, freedom: float) -> float:
    """The r for which a mean square of ``ratio`` is (1 + r) χ² / ``freedom``.

    The prior is flat on the share of signal, r / (1 + r).
    """
    odds = _PENALTIES
    log_evidence = -freedom / 2 * (np.log1p(odds) + ratio / (1 + odds))
    return _average(odds, log_evidence + np.log(odds) - 2 * np.log1p(odds))
