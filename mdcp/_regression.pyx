"""Knots from scaled noise or from a distribution function, and the mean of knots."""

import numpy as np

from libc.math cimport INFINITY, pow

from mdcp._cpu cimport vectorised


cdef struct Root:
    int count
    double low  # the roots between which the curve is followed
    double high


cdef inline double undo(Root root, double value) noexcept nogil:
    # Squares a value ``count`` times, at most twice. Outside the range it follows the tangent.
    cdef double inside = min(max(value, root.low), root.high)
    cdef double slope = inside if root.count == 1 else inside * inside * inside
    return slope * (inside + 2 * root.count * (value - inside)) if root.count else value


cdef vectorised spread_knot(
    Root root, const double* centres, const double* scales, double noise, const double* limits,
    double slope, Py_ssize_t n, double* out,
) noexcept nogil:
    cdef Py_ssize_t i
    cdef double value
    for i in range(n):
        value = undo(root, centres[i] + noise * scales[i])
        out[i] = min(value, limits[i] + slope * (value - limits[i]))
    return 0


def spread_out(
    const double[::1] centres, const double[::1] scales, const double[::1] shape, int n_roots,
    double bottom, double top, double reach, double slope,
):
    """The knots, (shape, rows), whose ``n_roots``-fold square roots are centre + scale * shape.

    The root is straight outside ``bottom`` to ``top``. Above both ``top`` and the middle knot plus
    ``reach``, a knot rises at only ``slope`` times its pace.
    """
    cdef Py_ssize_t i, k, n = centres.shape[0]
    out_array = np.empty((shape.shape[0], n))
    cdef double[:, ::1] out = out_array
    cdef double[::1] limits = np.empty(n)
    cdef double middle = shape[shape.shape[0] // 2], power = 1.0 / (1 << n_roots)
    cdef Root root = Root(n_roots, pow(bottom, power), pow(top, power))
    with nogil:
        for i in range(n):
            limits[i] = max(top, undo(root, centres[i] + middle * scales[i]) + reach)
        for k in range(shape.shape[0] if n else 0):
            spread_knot(root, &centres[0], &scales[0], shape[k], &limits[0], slope, n, &out[k, 0])
    return out_array


def invert(const float[:, :] below, const double[::1] thresholds, const double[::1] shares):
    """The quantiles at increasing ``shares``, (shares, rows), of piecewise linear distributions.

    ``below`` is (rows, thresholds - 2). The chance is 0 below the first threshold, and 1 below the
    last. An infinite end stands for an atom beyond the next threshold.
    """
    out_array = np.empty((shares.shape[0], below.shape[0]))
    cdef double[:, ::1] out = out_array
    cdef Py_ssize_t i, j, k, first, last, inner = below.shape[1], count = shares.shape[0]
    cdef double low, high
    with nogil:
        for i in range(below.shape[0]):
            j, low, high, first, last = 0, 0, 0, 0, count - 1
            for k in range(count):
                while high < shares[k] and j <= inner:
                    low, high = high, max(high, below[i, j]) if j < inner else 1
                    j += 1
                if thresholds[j - 1] == -INFINITY:
                    first = k + 1
                elif thresholds[j] == INFINITY:
                    last = min(last, k - 1)
                else:
                    out[k, i] = thresholds[j - 1] + (
                        (thresholds[j] - thresholds[j - 1]) * (shares[k] - low) / (high - low)
                    )
            # Quantiles inside an atom go on in a straight line from the nearest one outside it. The
            # line between two knots then meets the atom at about the right share.
            for k in range(first):
                out[k, i] = beyond(thresholds[1], below[i, 0], shares[k],
                                   out[min(first, count - 1), i], shares[min(first, count - 1)],
                                   first <= last)
            for k in range(last + 1, count):
                out[k, i] = beyond(thresholds[inner], below[i, inner - 1], shares[k],
                                   out[max(last, 0), i], shares[max(last, 0)], first <= last)
    return out_array


cdef inline double beyond(
    double edge, double edge_share, double share, double knot, double knot_share, bint has_knot
) noexcept nogil:
    cdef double slope = 1
    if has_knot and knot_share != edge_share:
        slope = (knot - edge) / (knot_share - edge_share)
    return edge + slope * (share - edge_share)


cdef vectorised add_segments(
    const double* starts, const double* ends, Py_ssize_t n, double mass, double floor, double first,
    double last, double ceiling, double* total,
) noexcept nogil:
    cdef Py_ssize_t i
    cdef double a, b, width, under, over, inner
    # An infinite limit never has any mass, and must not turn that into NaN.
    floor, ceiling = floor if floor > -INFINITY else 0, ceiling if ceiling < INFINITY else 0
    for i in range(n):
        a, b = starts[i], ends[i]
        width = 1 / (b - a + 1e-300)
        under = 1 if b <= first else max(first - a, 0.0) * width
        over = 1 - under if a >= last else max(b - last, 0.0) * width
        inner = (max(a, first) + min(b, last)) / 2
        total[i] += mass * ((1 - under - over) * inner + under * floor + over * ceiling)
    return 0


def means(
    const double[:, ::1] knots, const double[::1] shares, double floor, double first, double last,
    double ceiling,
):
    """The mean of each column's distribution, taken as uniform between its knots.

    Values up to ``first`` count as ``floor``, and those from ``last`` on as ``ceiling``.
    """
    out_array = np.zeros(knots.shape[1])
    cdef double[::1] out = out_array
    cdef Py_ssize_t k, left, right, count = knots.shape[0]
    cdef double mass
    with nogil:
        # The mass beyond an end knot sits on that knot.
        for k in range(count + 1):
            left, right = max(k - 1, 0), min(k, count - 1)
            mass = (shares[k] if k < count else 1) - (shares[left] if k else 0)
            if knots.shape[1]:
                add_segments(&knots[left, 0], &knots[right, 0], knots.shape[1], mass, floor, first,
                             last, ceiling, &out[0])
    return out_array
