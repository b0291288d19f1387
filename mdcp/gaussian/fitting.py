"""Fit a Gaussian to rows with gaps, with the kind of covariance that the table can afford."""

import numpy as np

from mdcp import threads
from mdcp.arrays import Floats, Ints, Words
from mdcp.gaussian import em, factors
from mdcp.gaussian.sample import Joint, Sample

# Up to this many columns a dense covariance is always cheap.
_NARROW = 128
# Above these it never is. Where rows have gaps, calibration may hide half of the columns at once.
_WIDE_WITH_GAPS, _WIDE = 600, 1_500
# Between them it is kept if rows outnumber columns, and a row's gaps cost at most so many products.
_MOST_PRODUCTS = 1 << 18


@threads.serial_blas
def fit(
    matrix: Floats,
    row_masks: Words,
    sources: Words,
    *,
    classes: Ints | None = None,
    n_classes: int = 1,
    outcome: Floats | None = None,
    weights: Floats | None = None,
    shrink: bool = True,
) -> Joint:
    """Fit by EM, shrinking the covariance toward its diagonal.

    Parameters
    ----------
    matrix : (n, p) array
        NaN exactly where a row's mask overlaps the column's ``sources``.
    classes : (n,) array, optional
        Each class gets its own mean. A class without rows gets the overall mean.
    outcome : (n,) array, optional
        A standardised, fully observed response, for one class. It gets a ridge regression.
    shrink : bool
        False gives the maximum of the likelihood, with a dense covariance at any cost.
    """
    n = len(matrix)
    classes = np.zeros(n, np.intp) if classes is None else classes
    weights = np.ones(n) if weights is None else weights / weights.mean()
    sample = Sample(matrix, row_masks, sources, classes, n_classes, weights)
    if shrink and _too_wide(sample):
        return factors.fit(sample, outcome)
    return em.fit(sample, outcome, shrink)


def _too_wide(sample: Sample) -> bool:
    n, p = sample.matrix.shape
    if p <= _NARROW:
        return False
    if p > min(n, _WIDE_WITH_GAPS if sample.row_masks.any() else _WIDE):
        return True
    gaps = np.isnan(sample.matrix).sum(axis=1, dtype=float)
    # One solve in the smaller of the missing and observed blocks, and a few passes for each gap.
    return bool((np.minimum(gaps, p - gaps) ** 3 + 4 * gaps * p).mean() > _MOST_PRODUCTS)
