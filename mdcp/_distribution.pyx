"""Quantile functions held as knots: one column of ``knots`` per row of data."""

import numpy as np

from mdcp._knots cimport Curve, quantile_at, score_of


def quantiles(const double[::1] grid, const double[:, ::1] knots, const double[:, :] scores):
    """The quantiles at normal ``scores``, (any, rows)."""
    out_array = np.empty((scores.shape[0], scores.shape[1]))
    cdef double[:, ::1] out = out_array
    cdef Curve curve = Curve(&grid[0], NULL, grid.shape[0], knots.shape[1])
    cdef Py_ssize_t i, k
    with nogil:
        for i in range(knots.shape[1]):
            curve.knots = &knots[0, i]
            for k in range(scores.shape[0]):
                out[k, i] = quantile_at(&curve, scores[k, i])
    return out_array


def normal_scores(
    const double[::1] grid, const double[:, ::1] knots, const double[:] values, bint last
):
    """The normal score of each row's value. On a flat stretch it is the first, or the ``last``."""
    out_array = np.empty(values.shape[0])
    cdef double[::1] out = out_array
    cdef Curve curve = Curve(&grid[0], NULL, grid.shape[0], knots.shape[1])
    cdef Py_ssize_t i
    with nogil:
        for i in range(knots.shape[1]):
            curve.knots = &knots[0, i]
            out[i] = score_of(&curve, values[i], last)
    return out_array
