# A quantile function that is linear in the normal score between its knots, and beyond them.

from libc.math cimport fabs


cdef struct Curve:
    const double* grid  # increasing normal scores
    const double* knots  # the quantiles at those scores, ``stride`` apart
    Py_ssize_t count
    Py_ssize_t stride


cdef inline double knot(const Curve* curve, Py_ssize_t j) noexcept nogil:
    return curve.knots[j * curve.stride]


cdef inline double outer_slope(const Curve* curve, Py_ssize_t j) noexcept nogil:
    # The slope of the end segment from knot j. It is never flat, so every value has a finite score.
    cdef Py_ssize_t last = curve.count - 1
    cdef double own = (knot(curve, j + 1) - knot(curve, j)) / (curve.grid[j + 1] - curve.grid[j])
    cdef double mean = (knot(curve, last) - knot(curve, 0)) / (curve.grid[last] - curve.grid[0])
    return max(own, 0.1 * mean, 1e-15 * fabs(knot(curve, j)), 1e-290)


cdef inline double quantile_at(const Curve* curve, double score) noexcept nogil:
    cdef Py_ssize_t j = curve.count - 1
    cdef double share
    if score >= curve.grid[j]:
        return knot(curve, j) + (score - curve.grid[j]) * outer_slope(curve, j - 1)
    if score <= curve.grid[0]:
        return knot(curve, 0) + (score - curve.grid[0]) * outer_slope(curve, 0)
    j -= 1
    while curve.grid[j] > score:
        j -= 1
    share = (score - curve.grid[j]) / (curve.grid[j + 1] - curve.grid[j])
    # Rounding must not carry the value past the next knot, or the function would not be monotone.
    return min(knot(curve, j) + share * (knot(curve, j + 1) - knot(curve, j)), knot(curve, j + 1))


cdef inline double score_of(const Curve* curve, double value, bint last) noexcept nogil:
    # Where the function is flat at the value: the first such score, or the last.
    cdef Py_ssize_t j = 0, k
    cdef double share
    if last:
        for k in range(curve.count):
            j += knot(curve, k) <= value
    else:
        for k in range(curve.count):
            j += knot(curve, k) < value
    if j == 0:
        return curve.grid[0] + (value - knot(curve, 0)) / outer_slope(curve, 0)
    j -= 1
    if j == curve.count - 1:
        return curve.grid[j] + (value - knot(curve, j)) / outer_slope(curve, j - 1)
    share = (value - knot(curve, j)) / (knot(curve, j + 1) - knot(curve, j))
    return curve.grid[j] + share * (curve.grid[j + 1] - curve.grid[j])
