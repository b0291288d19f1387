"""From a distribution function to knots, and from knots to a mean."""

import numpy as np


def invert(const float[:, :] below, const double[::1] thresholds, const double[::1] shares):
    """The quantiles at increasing ``shares``, (shares, rows), of piecewise linear distributions.

    ``below`` is (rows, thresholds - 2). The chance is 0 below the first threshold, and 1 below the
    last.
    """
    out_array = np.empty((shares.shape[0], below.shape[0]))
    cdef double[:, ::1] out = out_array
    cdef Py_ssize_t i, j, k, inner = below.shape[1]
    cdef double low, high
    with nogil:
        for i in range(below.shape[0]):
            j, low, high = 0, 0, 0
            for k in range(shares.shape[0]):
                while high < shares[k] and j <= inner:
                    low, high = high, max(high, below[i, j]) if j < inner else 1
                    j += 1
                out[k, i] = thresholds[j - 1] + (
                    (thresholds[j] - thresholds[j - 1]) * (shares[k] - low) / (high - low)
                )
    return out_array


cdef inline double segment_mean(
    double a, double b, double floor, double first, double last, double ceiling
) noexcept nogil:
    cdef double under, over
    if a > first and b < last:
        return (a + b) / 2
    if b <= first:
        return floor
    if a >= last:
        return ceiling
    under, over = max(first - a, 0) / (b - a), max(b - last, 0) / (b - a)
    return (
        (1 - under - over) * (max(a, first) + min(b, last)) / 2
        + (under * floor if under else 0)
        + (over * ceiling if over else 0)
    )


def means(
    const double[:, ::1] knots, const double[::1] shares, double floor, double first, double last,
    double ceiling,
):
    """The mean of each column's distribution, taken as uniform between its knots.

    Values up to ``first`` count as ``floor``, and those from ``last`` on as ``ceiling``.
    """
    out_array = np.zeros(knots.shape[1])
    cdef double[::1] out = out_array
    cdef Py_ssize_t i, k, left, right, count = knots.shape[0]
    cdef double mass
    with nogil:
        # The mass beyond an end knot sits on that knot.
        for k in range(count + 1):
            left, right = max(k - 1, 0), min(k, count - 1)
            mass = (shares[k] if k < count else 1) - (shares[left] if k else 0)
            for i in range(knots.shape[1]):
                out[i] += mass * segment_mean(
                    knots[left, i], knots[right, i], floor, first, last, ceiling
                )
    return out_array
