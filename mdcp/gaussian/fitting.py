"""Fit a Gaussian to rows with gaps, with the kind of covariance that the table can afford."""

import numpy as np

from mdcp import threads
from mdcp.arrays import Floats, Ints, Words
from mdcp.gaussian import em, factors
from mdcp.gaussian.sample import Joint, Sample

# Up to this many columns a dense covariance is always cheap, and above that many it never is.
_NARROW, _WIDE = 128, 600
# Between them it is kept while a row's system, in its gaps or its values, is about this small.
_LARGEST_SYSTEM = 64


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
    if p > min(n, _WIDE):
        return True
    gaps = np.isnan(sample.matrix).sum(axis=1)
    return bool((np.minimum(gaps, p - gaps) ** 3.0).mean() > _LARGEST_SYSTEM**3)
