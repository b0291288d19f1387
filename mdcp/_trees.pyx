"""Bin features, apply masks to them, and score forests. ``_leaves.pxd`` describes the trees."""

from libc.stdint cimport int32_t, uint8_t, uint64_t
from libc.string cimport memset

from mdcp._cpu cimport overlaps, vectorised
from mdcp._leaves cimport MISSING, SLOTS, TILE, add_tree, find_leaves

cdef enum:
    WIDE = 16  # the outputs of the regression forest, which get a loop of their own


cdef inline uint8_t bin_of(double value, const double* edges) noexcept nogil:
    # Edges are SLOTS sorted numbers, padded with +inf. The bin counts those below the value.
    cdef Py_ssize_t found = 0, step = SLOTS // 2
    while step:
        found += step * (edges[found + step - 1] < value)
        step >>= 1
    return MISSING if value != value else <uint8_t>found


def place_edges(const double[:, ::1] ordered, const double[::1] shares, double[:, ::1] edges):
    """Put edges between distinct values of each sorted row of ``ordered``.

    A row with few values gets every such edge, and any other the first one past each share.
    """
    cdef Py_ssize_t f, i, n, steps, found, passed, most = shares.shape[0]
    cdef const double* x
    for f in range(ordered.shape[0] if ordered.shape[1] else 0):
        x, n, steps, found, passed = &ordered[f, 0], ordered.shape[1], 0, 0, 0
        while n and x[n - 1] != x[n - 1]:
            n -= 1
        for i in range(1, n):
            steps += x[i] > x[i - 1]
        for i in range(1, n):
            if x[i] > x[i - 1] and passed < most:
                if steps <= most or i >= shares[passed] * n or x[i] == x[n - 1]:
                    # Rounded data often fall exactly midway, where a change of units tips them.
                    edges[f, found] = 0.4813 * x[i - 1] + 0.5187 * x[i]
                    found += 1
                while steps > most and passed < most and i >= shares[passed] * n:
                    passed += 1


def digitise(const double[:, :] values, const double[:, ::1] edges, uint8_t[:, ::1] out):
    """Bin column f of ``values`` by ``edges[f]``."""
    cdef Py_ssize_t i, f
    with nogil:
        for i in range(values.shape[0]):
            for f in range(values.shape[1]):
                out[i, f] = bin_of(values[i, f], &edges[f, 0])


cdef vectorised add_trees(
    const uint8_t* features, Py_ssize_t stride, Py_ssize_t n, const int32_t* splits,
    const float* values, Py_ssize_t n_trees, Py_ssize_t depth, Py_ssize_t q, float* total,
) noexcept nogil:
    # n is at most TILE. The order of the additions does not depend on it.
    cdef uint8_t leaves[4][TILE]
    cdef Py_ssize_t t = 0, k, size = q << depth
    cdef const float* tree
    while t < n_trees:
        tree = values + t * size
        if t + 4 <= n_trees:
            for k in range(4):
                find_leaves(features, stride, n, splits + 3 * depth * (t + k), depth, leaves[k])
            if q == 1:
                add_four(tree, size, 1, leaves, n, total)
            elif q == WIDE:
                add_four_wide(tree, size, leaves, n, total)
            else:
                add_four(tree, size, q, leaves, n, total)
            t += 4
            continue
        add_tree(features, stride, n, splits + 3 * depth * t, tree, depth, q, total)
        t += 1
    return 0


cdef inline void add_four(
    const float* tree, Py_ssize_t size, Py_ssize_t q, uint8_t[TILE]* leaves, Py_ssize_t n,
    float* total,
) noexcept nogil:
    # Four trees share each load and store of the total. A constant q lets its loop unroll.
    cdef Py_ssize_t i, k
    cdef const float* a
    cdef const float* b
    cdef const float* c
    cdef const float* d
    for i in range(n):
        a, b = tree + q * leaves[0][i], tree + size + q * leaves[1][i]
        c, d = tree + 2 * size + q * leaves[2][i], tree + 3 * size + q * leaves[3][i]
        for k in range(q):
            total[q * i + k] += (a[k] + b[k]) + (c[k] + d[k])


cdef inline void add_four_wide(
    const float* tree, Py_ssize_t size, uint8_t[TILE]* leaves, Py_ssize_t n, float* total
) noexcept nogil:
    # The sum goes through a local array, which cannot overlap the trees, so that it takes vectors.
    cdef Py_ssize_t i, k
    cdef float four[WIDE]
    cdef const float* a
    cdef const float* b
    cdef const float* c
    cdef const float* d
    for i in range(n):
        a, b = tree + WIDE * leaves[0][i], tree + size + WIDE * leaves[1][i]
        c, d = tree + 2 * size + WIDE * leaves[2][i], tree + 3 * size + WIDE * leaves[3][i]
        for k in range(WIDE):
            four[k] = (a[k] + b[k]) + (c[k] + d[k])
        for k in range(WIDE):
            total[WIDE * i + k] += four[k]


def gather(
    const uint8_t[:, ::1] binned, const uint64_t[:, ::1] sources, const uint64_t[:, ::1] masks,
    const Py_ssize_t[::1] offsets, const Py_ssize_t[::1] rows, uint8_t[:, ::1] out,
):
    """Write rows of ``binned`` as columns of ``out``, with each block's mask applied."""
    cdef Py_ssize_t b, f, i, start, stop, width = binned.shape[1]
    cdef const uint8_t* column
    cdef uint8_t* target
    if binned.shape[0] == 0:
        return
    with nogil:
        for b in range(masks.shape[0]):
            start = offsets[b]
            while start < offsets[b + 1]:
                stop = min(start + TILE, offsets[b + 1])
                for f in range(width):
                    column, target = &binned[0, f], &out[f, 0]
                    if overlaps(&masks[b, 0], &sources[f, 0], masks.shape[1]):
                        memset(target + start, MISSING, stop - start)
                    else:
                        for i in range(start, stop):
                            target[i] = column[rows[i] * width]
                start = stop


def score(
    const uint8_t[:, ::1] features, const int32_t[:, :, ::1] splits, const float[:, :, ::1] values,
    float[:, ::1] total,
):
    """Add the trees' leaf values to ``total``, (rows, outputs). Features are (features, rows)."""
    cdef Py_ssize_t start = 0, n = features.shape[1]
    with nogil:
        while start < n and splits.shape[0]:
            add_trees(&features[0, start], n, min(<Py_ssize_t>TILE, n - start), &splits[0, 0, 0],
                      &values[0, 0, 0], splits.shape[0], splits.shape[1], values.shape[2],
                      &total[start, 0])
            start += TILE
