"""The per-pattern work of a Gaussian with a dense covariance, and the scaling of its columns.

Rows come in blocks that share a mask. Column j is missing under a mask that overlaps
``sources[j]``, and its cell, which must be finite, then has no effect. Each block costs one solve.
"""

import numpy as np

from libc.math cimport fabs, sqrt
from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memset

from mdcp._conditioning cimport (
    Columns,
    add_scaled,
    apply_forms,
    dot,
    index_columns,
    padded,
    split_columns,
    sweep,
)
from mdcp._cpu cimport popcount, vectorised

cdef enum:
    LANES = 8  # masks solved side by side: one mask's system is too small to fill a vector


cdef struct Pattern:
    Py_ssize_t p
    Py_ssize_t n_missing
    Py_ssize_t* missing
    Py_ssize_t* observed
    double* products  # p * padded(p)
    double* work      # p * padded(p)
    double* left      # padded(p)
    double* right     # padded(p)


cdef vectorised complete_block(
    Pattern* pattern, const double* covariance, const double* precision, const double* pulls,
    double* x, const Py_ssize_t* classes, const double* weights, Py_ssize_t n, double* cross,
    double* sums,
) noexcept nogil:
    cdef Py_ssize_t i, a, b, j, p = pattern.p, k = pattern.n_missing, width = padded(k), stride
    cdef double* row
    cdef double* spread = pattern.work
    cdef double* products = pattern.products
    cdef double total = 0, weighted, sign
    # sign * spread is the covariance of the missing columns given the others, by the cheaper way.
    if k * k * k <= (p - k) * p * p:
        sweep(precision, p, pattern.missing, k, k, spread, pattern.left)
        sign, stride = -1, width
    else:
        memcpy(pattern.missing + k, pattern.observed, (p - k) * sizeof(Py_ssize_t))
        sweep(covariance, p, pattern.missing, p, p - k, spread, pattern.left)
        sign, stride = 1, padded(p)
    memset(products, 0, 8 * k * width)
    for a in range(k, width):
        pattern.left[a] = pattern.right[a] = 0
    for i in range(n):
        row = x + i * p
        for a in range(k):
            j = pattern.missing[a]
            pattern.left[a] = pulls[classes[i] * p + j] - dot(precision + j * p, row, p)
        for a in range(k):
            pattern.right[a] = sign * dot(spread + a * stride, pattern.left, width)
        if cross == NULL:
            for a in range(k):
                row[pattern.missing[a]] = pattern.right[a]
            continue
        total += weights[i]
        for a in range(k):
            j = pattern.missing[a]
            weighted = weights[i] * pattern.right[a]
            sums[classes[i] * p + j] += weighted
            add_scaled(cross + j * p, weighted, row, p)
            add_scaled(products + a * width, weighted, pattern.right, width)
    if cross != NULL:
        for a in range(k):
            row = cross + pattern.missing[a] * p
            for b in range(k):
                row[pattern.missing[b]] += 0.5 * (
                    products[a * width + b] + sign * total * spread[a * stride + b]
                )
    return 0


def complete(
    const double[:, ::1] covariance, const double[:, ::1] precision, const double[:, ::1] pulls,
    const uint64_t[:, ::1] sources, double[:, ::1] x, const Py_ssize_t[::1] classes,
    const double[::1] weights, const uint64_t[:, ::1] masks, const Py_ssize_t[::1] offsets,
    double[:, ::1] cross, double[:, ::1] sums,
):
    """Take expectations of the missing cells of x, whose rows are in block order.

    Missing cells must hold zero, and ``pulls[c]`` is the precision times the mean of class c.
    If ``cross`` is None the cells are filled in. Otherwise x is left alone: ``sums`` gains their
    weighted sums by class, and ``cross + cross.T`` gains what they add to E[x'Wx].
    """
    cdef Py_ssize_t b, start, p = x.shape[1], width = padded(p)
    if p == 0:
        return
    cdef Py_ssize_t[:, ::1] indices = np.empty((3, p), np.intp)
    cdef double[:, ::1] numbers = np.empty((2 * p + 2, width))
    cdef Columns columns = index_columns(sources, indices[2])
    cdef Pattern pattern = Pattern(p, 0, &indices[0, 0], &indices[1, 0], &numbers[2, 0],
                                   &numbers[2 + p, 0], &numbers[0, 0], &numbers[1, 0])
    cdef double* cross_start = NULL if cross is None else &cross[0, 0]
    cdef double* sums_start = NULL if cross is None else &sums[0, 0]
    with nogil:
        for b in range(masks.shape[0]):
            start = offsets[b]
            pattern.n_missing = split_columns(
                columns, &masks[b, 0], pattern.missing, pattern.observed
            )
            if pattern.n_missing and offsets[b + 1] > start:
                complete_block(&pattern, &covariance[0, 0], &precision[0, 0], &pulls[0, 0],
                               &x[start, 0], &classes[start], &weights[start],
                               offsets[b + 1] - start, cross_start, sums_start)


cdef inline void reduce(
    double* out, const double* x, Py_ssize_t x_step, const double* y, Py_ssize_t y_step,
    Py_ssize_t n, const double* factor,
) noexcept nogil:
    # In each lane, takes n products of x and y from out, and multiplies the rest by a factor.
    cdef double sums[LANES]
    cdef Py_ssize_t m, lane
    for lane in range(LANES):
        sums[lane] = out[lane]
    for m in range(n):
        for lane in range(LANES):
            sums[lane] -= x[m * x_step + lane] * y[m * y_step + lane]
    for lane in range(LANES):
        sums[lane] *= factor[lane]
    for lane in range(LANES):
        out[lane] = sums[lane]


cdef vectorised factorise(double* systems, Py_ssize_t size) noexcept nogil:
    # Cholesky factors of (size, size, LANES) lower triangles, in place, with inverted diagonals.
    cdef double least[LANES]
    cdef double ones[LANES]
    cdef Py_ssize_t i, j, lane
    cdef double* row
    cdef double* top
    cdef double* pivots
    for j in range(size):
        top = systems + j * size * LANES
        pivots = top + j * LANES
        for lane in range(LANES):
            least[lane], ones[lane] = 1e-14 * pivots[lane], 1
        reduce(pivots, top, LANES, top, LANES, j, ones)
        for lane in range(LANES):
            pivots[lane] = 1 / sqrt(fabs(pivots[lane]) + least[lane])
        for i in range(j + 1, size):
            row = systems + i * size * LANES
            reduce(row + j * LANES, row, LANES, top, LANES, j, pivots)
    return 0


cdef vectorised solve(
    const double* factors, Py_ssize_t size, double* x, double* form
) noexcept nogil:
    # In each lane, overwrites x with inv(LL') x, and sets form to x' inv(LL') x.
    cdef double squares[LANES]
    cdef Py_ssize_t i, lane, stride = size * LANES, last = size - 1
    for lane in range(LANES):
        squares[lane] = 0
    for i in range(size):
        reduce(x + i * LANES, factors + i * stride, LANES, x, LANES, i,
               factors + i * (stride + LANES))
        for lane in range(LANES):
            squares[lane] += x[i * LANES + lane] * x[i * LANES + lane]
    for lane in range(LANES):
        form[lane] = squares[lane]
    for i in range(last, -1, -1):
        reduce(x + i * LANES, factors + last * stride + i * LANES, -stride, x + last * LANES,
               -LANES, last - i, factors + i * (stride + LANES))
    return 0


cdef struct Lane:
    # One mask's system. It is in the smaller block: the missing columns of the precision, or the
    # observed ones of the covariance.
    Py_ssize_t n_missing
    Py_ssize_t size
    const Py_ssize_t* chosen
    const double* matrix  # (p, p)
    const double* sides   # (forms, p)


cdef inline void load(
    Lane lane, Py_ssize_t p, Py_ssize_t q, Py_ssize_t size, double* system, double* sides
) noexcept nogil:
    # A system smaller than its neighbours' is padded with the identity, which changes no digit.
    cdef Py_ssize_t i, j
    cdef const double* row
    for i in range(lane.size):
        row = lane.matrix + lane.chosen[i] * p
        for j in range(i + 1):
            system[(i * size + j) * LANES] = row[lane.chosen[j]]
        for j in range(q):
            sides[(j * size + i) * LANES] = lane.sides[j * p + lane.chosen[i]]
    for i in range(lane.size, size):
        for j in range(i + 1):
            system[(i * size + j) * LANES] = i == j
        for j in range(q):
            sides[(j * size + i) * LANES] = 0


cdef vectorised absorb(
    Lane lane, Py_ssize_t p, const double* form, const double* solution, double* slopes
) noexcept nogil:
    # Moves a form's weight from the missing columns to the observed ones that predict them.
    cdef double sums[8]
    cdef Py_ssize_t a, j, start = 0
    cdef const double* row
    while start + 8 <= p:
        for j in range(8):
            sums[j] = form[start + j]
        for a in range(lane.size):
            row = lane.matrix + lane.chosen[a] * p + start
            for j in range(8):
                sums[j] -= solution[a * LANES] * row[j]
        for j in range(8):
            slopes[start + j] = sums[j]
        start += 8
    for j in range(start, p):
        slopes[j] = form[j]
    for a in range(lane.size if start < p else 0):
        row = lane.matrix + lane.chosen[a] * p
        add_scaled(slopes + start, -solution[a * LANES], row + start, p - start)
    for a in range(lane.size):
        slopes[lane.chosen[a]] = 0
    return 0


cdef order_by_gaps(const uint64_t[:, ::1] masks):
    # Neighbours with equally many gaps need little padding.
    counts_array = np.zeros(masks.shape[0], np.uint16)
    cdef unsigned short[::1] counts = counts_array
    cdef Py_ssize_t b, w
    for b in range(masks.shape[0]):
        for w in range(masks.shape[1]):
            counts[b] += popcount(masks[b, w])
    return counts_array.argsort(kind="stable")


def project(
    const double[:, ::1] covariance, const double[:, ::1] precision, const double[:, ::1] forms,
    const double[:, ::1] covaried, const uint64_t[:, ::1] sources, const double[:, ::1] x,
    const uint64_t[:, ::1] masks, const Py_ssize_t[::1] offsets, const Py_ssize_t[::1] rows,
    double[:, ::1] mean, double[:, ::1] variance,
):
    """Conditional moments of linear forms of a zero-mean Gaussian, given the observed columns.

    ``covaried`` is ``forms @ covariance``. Sets ``mean``, (forms, rows), and ``variance``,
    (blocks, forms).
    """
    cdef Py_ssize_t p = x.shape[1], q = forms.shape[0], most = p // 2 + 1
    cdef Py_ssize_t first = 0, used, size, i, b, f, a, k
    cdef const Py_ssize_t[::1] order = order_by_gaps(masks)
    cdef Py_ssize_t[:, ::1] indices = np.empty((2 * LANES + 1, p), np.intp)
    cdef double[:, ::1] numbers = np.empty((q + (q + most) * most, LANES))
    cdef double[:, ::1] slopes = np.empty((q, p))
    cdef double* systems = &numbers[q, 0]
    cdef double* sides = &numbers[q + most * most, 0]
    cdef double* solution
    cdef Columns columns = index_columns(sources, indices[2 * LANES])
    cdef Lane lanes[LANES]
    with nogil:
        while first < masks.shape[0]:
            used, size = min(<Py_ssize_t>LANES, masks.shape[0] - first), 0
            for i in range(used):
                k = split_columns(
                    columns, &masks[order[first + i], 0], &indices[i, 0], &indices[LANES + i, 0]
                )
                if 2 * k <= p:
                    lanes[i] = Lane(k, k, &indices[i, 0], &precision[0, 0], &forms[0, 0])
                else:
                    lanes[i] = Lane(
                        k, p - k, &indices[LANES + i, 0], &covariance[0, 0], &covaried[0, 0]
                    )
                size = max(size, lanes[i].size)
            for i in range(used, LANES):
                lanes[i].size = 0
            for i in range(LANES):
                load(lanes[i], p, q, size, systems + i, sides + i)
            factorise(systems, size)
            for f in range(q):
                solve(systems, size, sides + f * size * LANES, &numbers[f, 0])
            for i in range(used):
                b = order[first + i]
                for f in range(q):
                    solution = sides + f * size * LANES + i
                    if 2 * lanes[i].n_missing <= p:
                        variance[b, f] = numbers[f, i]
                        absorb(lanes[i], p, &forms[f, 0], solution, &slopes[f, 0])
                        continue
                    variance[b, f] = max(dot(&forms[f, 0], &covaried[f, 0], p) - numbers[f, i], 0.0)
                    memset(&slopes[f, 0], 0, p * sizeof(double))
                    for a in range(lanes[i].size):
                        slopes[f, lanes[i].chosen[a]] = solution[a * LANES]
                if offsets[b + 1] > offsets[b]:
                    apply_forms(&slopes[0, 0], q, p, &x[0, 0], &rows[offsets[b]],
                                offsets[b + 1] - offsets[b], &mean[0, offsets[b]], mean.shape[1])
            first += LANES


def totals(
    const double[:, :] values, const Py_ssize_t[:] labels, Py_ssize_t count, const double[:] weights
):
    """The weighted sum of the rows of ``values`` that have each label in ``range(count)``."""
    cdef Py_ssize_t i, j
    out_array = np.zeros((count, values.shape[1]))
    cdef double[:, ::1] out = out_array
    with nogil:
        for i in range(values.shape[0]):
            for j in range(values.shape[1]):
                out[labels[i], j] += weights[i] * values[i, j]
    return out_array


def summarise(const double[:, ::1] x):
    """Per column, over the cells that are not NaN: count, mean, sum of squares about the mean."""
    cdef Py_ssize_t p = x.shape[1], i, j
    out_array = np.zeros((4, p))
    cdef double[:, ::1] out = out_array
    cdef double gap
    with nogil:
        # Sums are taken about the first value, which keeps a far-off origin from cancelling and
        # makes the spread of a constant column exactly zero.
        for j in range(p):
            for i in range(x.shape[0]):
                if x[i, j] == x[i, j]:
                    out[3, j] = x[i, j]
                    break
        for i in range(x.shape[0] if p else 0):
            tally(&x[i, 0], p, &out[0, 0])
        for j in range(p):
            gap = out[1, j] / max(out[0, j], 1.0)
            out[2, j] = max(out[2, j] - gap * out[1, j], 0.0)
            out[1, j] = out[3, j] + gap
    return out_array[:3]


cdef inline void tally(const double* row, Py_ssize_t p, double* out) noexcept nogil:
    cdef Py_ssize_t j
    cdef double gap, seen
    for j in range(p):
        gap = row[j] - out[3 * p + j]
        seen = 1.0 if gap == gap else 0.0
        gap = gap if gap == gap else 0.0
        out[j] += seen
        out[p + j] += gap
        out[2 * p + j] += gap * gap


cdef vectorised rescale_row(
    const double* row, const double* centre, const double* factor, double bound, Py_ssize_t p,
    double* out,
) noexcept nogil:
    cdef Py_ssize_t j
    cdef double cell
    for j in range(p):
        cell = (row[j] - centre[j]) * factor[j]
        cell = cell if cell == cell else 0.0
        cell = cell if cell < bound else bound
        out[j] = cell if cell > -bound else -bound
    return 0


def rescale(
    const double[:, ::1] x, const Py_ssize_t[::1] rows, const double[::1] centre,
    const double[::1] factor, double bound, double[:, ::1] out,
):
    """Write ``(x[rows] - centre) * factor`` within ±bound, with zero for NaN."""
    cdef Py_ssize_t i, p = x.shape[1]
    with nogil:
        for i in range(rows.shape[0] if p else 0):
            rescale_row(&x[rows[i], 0], &centre[0], &factor[0], bound, p, &out[i, 0])
