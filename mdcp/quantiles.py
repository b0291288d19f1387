"""The rank rule: which of n calibration scores is the conformal quantile."""

import functools
import math
from fractions import Fraction

import numpy as np

from mdcp.arrays import Ints


@functools.lru_cache(maxsize=64)
def as_fraction(level: float) -> Fraction:
    """The level as the number that was meant: 0.55 is 11/20, and 1 - 0.7 is 3/10."""
    exact = Fraction(level)
    near = exact.limit_denominator(10**9)
    return near if 0 < near < 1 else exact


def rank(n: Ints, level: float, spare: float = 0) -> Ints:
    """k(n) = ⌈level · (n + 1) − spare⌉, in integers. ``spare`` is a multiple of 0.01."""
    share = as_fraction(level)
    sizes = np.asarray(n, np.intp if share.denominator <= 10**7 else object)
    hundredths = 100 * share.numerator * (sizes + 1) - round(100 * spare) * share.denominator
    return np.asarray(-(-hundredths // (100 * share.denominator)), np.intp)


@functools.lru_cache(maxsize=1024)
def rows_needed(level: float, misses: int = 1) -> int:
    """The fewest rows with which the quantile is the ``misses``-th largest score."""
    return math.ceil(misses / (1 - as_fraction(level))) - 1


def without_excess(n: Ints, level: float) -> Ints:
    """The fewest rows that leave as many scores above the quantile as n rows do.

    Coverage is k(n) / (n + 1), so the rows beyond these only push it above the level.
    """
    sizes, ids = np.unique(n, return_inverse=True)
    misses = (sizes + 1 - rank(sizes, level)).tolist()
    fewest = np.array([rows_needed(level, m) for m in misses], np.intp)[ids]
    return np.where(fewest > 0, fewest, n)
