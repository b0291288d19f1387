"""What the kernels for dense and low-rank covariances share.

Sums run in a fixed order, so that a row's result does not depend on its block or batch.
"""

from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memset

from mdcp._cpu cimport overlaps, vectorised


cdef struct Columns:
    # Column j is missing under a mask that overlaps its sources.
    Py_ssize_t p
    Py_ssize_t words
    const uint64_t* sources
    # The one word that holds a column's sources, or -1. Reading all would cost p * p / 64 a mask.
    const Py_ssize_t* word


cdef inline Columns index_columns(
    const uint64_t[:, ::1] sources, Py_ssize_t[::1] word
) noexcept nogil:
    cdef Py_ssize_t j, w, used
    for j in range(sources.shape[0]):
        word[j] = used = 0
        for w in range(sources.shape[1]):
            if sources[j, w]:
                word[j] = -1 if used else w
                used = 1
    return Columns(sources.shape[0], sources.shape[1], &sources[0, 0], &word[0])


cdef inline Py_ssize_t split_columns(
    Columns columns, const uint64_t* mask, Py_ssize_t* missing, Py_ssize_t* observed
) noexcept nogil:
    # Lists the columns that a mask hides and those that it leaves, and counts the former.
    cdef Py_ssize_t j, w, k = 0
    cdef const uint64_t* sources = columns.sources
    for j in range(columns.p):
        missing[k] = observed[j - k] = j
        w = columns.word[j]
        k += (mask[w] & sources[w]) != 0 if w >= 0 else overlaps(mask, sources, columns.words)
        sources += columns.words
    return k


cdef inline Py_ssize_t padded(Py_ssize_t n) noexcept nogil:
    return (n + 3) & ~3


cdef inline void add_scaled(double* y, double a, const double* x, Py_ssize_t n) noexcept nogil:
    # Loading four before storing any lets the compiler use vectors with no test for overlap.
    cdef double sums[4]
    cdef Py_ssize_t i = 0, lane
    while i + 4 <= n:
        for lane in range(4):
            sums[lane] = y[i + lane] + a * x[i + lane]
        for lane in range(4):
            y[i + lane] = sums[lane]
        i += 4
    for lane in range(n & 3):
        y[i + lane] += a * x[i + lane]


cdef inline double dot(const double* x, const double* y, Py_ssize_t n) noexcept nogil:
    # Four sums side by side, which the compiler may hold in one vector.
    cdef double sums[4]
    cdef Py_ssize_t i = 0, lane
    sums[0] = sums[1] = sums[2] = sums[3] = 0
    while i + 4 <= n:
        for lane in range(4):
            sums[lane] += x[i + lane] * y[i + lane]
        i += 4
    cdef double total = (sums[0] + sums[2]) + (sums[1] + sums[3])
    for lane in range(n & 3):
        total += x[i + lane] * y[i + lane]
    return total


cdef inline vectorised sweep(
    const double* matrix, Py_ssize_t p, const Py_ssize_t* chosen, Py_ssize_t size,
    Py_ssize_t pivots, double* work, double* saved,
) noexcept nogil:
    # Sweeps the chosen block on its last pivots, into rows padded with zeros. The swept corner
    # becomes minus its inverse, and the other corner its Schur complement. For small blocks these
    # loops of one length run faster than the triangular ones of a Cholesky factor.
    cdef Py_ssize_t i, j, width = padded(size)
    cdef double* row
    cdef double inverse
    memset(work, 0, 8 * size * width)
    for i in range(size):
        for j in range(size):
            work[i * width + j] = matrix[chosen[i] * p + chosen[j]]
    for i in range(size - pivots, size):
        row = work + i * width
        inverse = 1 / max(row[i], 1e-14 * matrix[chosen[i] * (p + 1)])
        memcpy(saved, row, 8 * width)
        memset(row, 0, 8 * width)
        saved[i] = -1
        for j in range(size):
            work[j * width + i] = 0
        for j in range(size):
            add_scaled(work + j * width, -saved[j] * inverse, saved, width)
    return 0


cdef inline vectorised apply_forms(
    const double* slopes, Py_ssize_t q, Py_ssize_t p, const double* x, const Py_ssize_t* rows,
    Py_ssize_t n, double* out, Py_ssize_t stride,
) noexcept nogil:
    cdef Py_ssize_t i, f
    for i in range(n):
        for f in range(q):
            out[f * stride + i] = dot(slopes + f * p, x + rows[i] * p, p)
    return 0
