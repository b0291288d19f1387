# Symmetric trees on binned features, built to be re-scored under many masks.
#
# All nodes at one depth of a tree share a split, so a row's leaf is a few byte comparisons that run
# on many rows at once. A feature is a byte: its bin, or 255 if it is missing. A split is three
# integers (feature, shift, cut), and a row goes right if ``uint8(byte + shift) > cut``. Shift 1
# wraps the missing byte round to the left, and shift 0 leaves it on the right.

from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memset

from mdcp._cpu cimport vectorised


cdef enum:
    MISSING = 255
    SLOTS = 64  # the most per histogram: bins 0 to 62, then the missing byte, as 255 & 63
    TILE = 1024  # rows scored together


cdef struct Pair:
    float gradient
    float curvature


cdef inline vectorised descend(
    const uint8_t* column, uint8_t shift, uint8_t cut, Py_ssize_t n, uint8_t* leaf
) noexcept nogil:
    # A function of its own: inlined, GCC fuses it with the loop over levels and loses the vectors.
    cdef Py_ssize_t i
    for i in range(n):
        leaf[i] = leaf[i] + leaf[i] + (<uint8_t>(column[i] + shift) > cut)
    return 0


cdef inline void find_leaves(
    const uint8_t* features, Py_ssize_t stride, Py_ssize_t n, const int32_t* splits,
    Py_ssize_t depth, uint8_t* leaf,
) noexcept nogil:
    cdef Py_ssize_t level
    cdef const int32_t* split
    memset(leaf, 0, n)
    for level in range(depth):
        split = splits + 3 * level
        descend(features + split[0] * stride, split[1], split[2], n, leaf)


cdef inline vectorised add_tree(
    const uint8_t* features, Py_ssize_t stride, Py_ssize_t n, const int32_t* splits,
    const float* values, Py_ssize_t depth, Py_ssize_t q, float* total,
) noexcept nogil:
    # n is at most TILE.
    cdef uint8_t leaf[TILE]
    cdef Py_ssize_t i, k
    find_leaves(features, stride, n, splits, depth, leaf)
    if q == 1:
        for i in range(n):
            total[i] += values[leaf[i]]
    else:
        for i in range(n):
            for k in range(q):
                total[q * i + k] += values[q * leaf[i] + k]
    return 0
