"""The per-pattern work of a Gaussian whose covariance is a few factors plus independent noise.

A row is z @ loadings plus noise, for r standard normal factors z. Given the observed columns, z has
the precision I + G G', where G is their loadings over the noise's standard deviation. So a mask
costs p r² and not p³. Blocks and sources are as in ``_gaussian``.
"""

import numpy as np

cimport cython
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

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
from mdcp._cpu cimport vectorised


cdef struct Posterior:
    Py_ssize_t p
    Py_ssize_t r
    const double* loadings     # (r, p)
    const double* noise        # (p,)
    const double* weights      # (r, p): loadings / noise
    const double* information  # (r, r): the factors' precision given every column
    const Py_ssize_t* factors  # 0 to r - 1
    Py_ssize_t n_missing
    Py_ssize_t* missing
    Py_ssize_t* observed
    double* hidden      # (r, n_missing): the loadings of the missing columns
    double* spare       # p + padded(r)
    double* precision   # (r, r)
    double* covariance  # (r, padded(r)), negated
    double* left        # r
    double* right       # r


@cython.internal
cdef class Workspace:
    """Owns the memory behind a Posterior."""

    cdef Py_ssize_t[:, ::1] indices
    cdef double[:, ::1] numbers, squares
    cdef Columns columns
    cdef Posterior posterior

    def __cinit__(
        self, const double[:, ::1] loadings, const double[::1] noise, const double[:, ::1] weights,
        const double[:, ::1] information, const uint64_t[:, ::1] sources,
    ):
        cdef Py_ssize_t r = loadings.shape[0], p = loadings.shape[1]
        self.indices = np.tile(np.arange(max(p, r), dtype=np.intp), (4, 1))
        self.numbers = np.empty((r + 3, p + padded(r)))
        self.squares = np.empty((2, r * padded(r)))
        self.columns = index_columns(sources, self.indices[3])
        self.posterior = Posterior(
            p, r, &loadings[0, 0], &noise[0], &weights[0, 0], &information[0, 0],
            &self.indices[0, 0], 0, &self.indices[1, 0], &self.indices[2, 0], &self.numbers[3, 0],
            &self.numbers[0, 0], &self.squares[0, 0], &self.squares[1, 0], &self.numbers[1, 0],
            &self.numbers[2, 0],
        )


cdef vectorised condition(Posterior* z, Columns columns, const uint64_t* mask) noexcept nogil:
    # The factors' covariance under a mask: the missing columns' information is taken away.
    cdef Py_ssize_t a, b, j, p = z.p, r = z.r
    cdef Py_ssize_t k = split_columns(columns, mask, z.missing, z.observed)
    z.n_missing = k
    for a in range(r):
        for j in range(k):
            z.hidden[a * k + j] = z.loadings[a * p + z.missing[j]]
            z.spare[j] = z.weights[a * p + z.missing[j]]
        for b in range(a + 1):
            z.precision[a * r + b] = z.information[a * r + b] - dot(z.spare, z.hidden + b * k, k)
            z.precision[b * r + a] = z.precision[a * r + b]
    sweep(z.precision, r, z.factors, r, r, z.covariance, z.spare)
    return 0


cdef inline void apply_covariance(Posterior* z) noexcept nogil:
    # right = covariance @ left
    cdef Py_ssize_t a
    for a in range(z.r):
        z.right[a] = -dot(z.covariance + a * padded(z.r), z.left, z.r)


cdef vectorised fill_row(Posterior* z, double* row) noexcept nogil:
    cdef Py_ssize_t a, j, k = z.n_missing
    for a in range(z.r):
        z.left[a] = dot(z.weights + a * z.p, row, z.p)
    apply_covariance(z)
    for j in range(k):
        z.spare[j] = 0
    for a in range(z.r):
        add_scaled(z.spare, z.right[a], z.hidden + a * k, k)
    for j in range(k):
        row[z.missing[j]] = z.spare[j]
    return 0


def fill(
    loadings, noise, weights, information, sources, double[:, ::1] x, const uint64_t[:, ::1] masks,
    const Py_ssize_t[::1] offsets,
):
    """Set the missing cells of x to their means. They hold zero, and rows are in block order."""
    cdef Workspace space = Workspace(loadings, noise, weights, information, sources)
    cdef Py_ssize_t b, i
    with nogil:
        for b in range(masks.shape[0]):
            condition(&space.posterior, space.columns, &masks[b, 0])
            for i in range(offsets[b], offsets[b + 1] if space.posterior.n_missing else 0):
                fill_row(&space.posterior, &x[i, 0])


cdef vectorised absorb(
    Posterior* z, const double* form, double* slopes, double* variance
) noexcept nogil:
    # Moves a form's weight from the missing columns, through the factors, to the observed ones.
    cdef Py_ssize_t a, j, k = z.n_missing
    cdef double own = 0
    for j in range(k):
        z.spare[j] = form[z.missing[j]]
        own += z.spare[j] * z.spare[j] * z.noise[z.missing[j]]
    for a in range(z.r):
        z.left[a] = dot(z.hidden + a * k, z.spare, k)
    apply_covariance(z)
    variance[0] = own + max(dot(z.left, z.right, z.r), 0.0)
    memcpy(slopes, form, z.p * sizeof(double))
    for a in range(z.r):
        add_scaled(slopes, z.right[a], z.weights + a * z.p, z.p)
    for j in range(k):
        slopes[z.missing[j]] = 0
    return 0


def project(
    loadings, noise, weights, information, const double[:, ::1] forms, sources,
    const double[:, ::1] x, const uint64_t[:, ::1] masks, const Py_ssize_t[::1] offsets,
    const Py_ssize_t[::1] rows, double[:, ::1] mean, double[:, ::1] variance,
):
    """As ``_gaussian.project``."""
    cdef Workspace space = Workspace(loadings, noise, weights, information, sources)
    cdef Py_ssize_t p = x.shape[1], q = forms.shape[0], b, f
    cdef double[:, ::1] slopes = np.empty((q, p))
    with nogil:
        for b in range(masks.shape[0]):
            condition(&space.posterior, space.columns, &masks[b, 0])
            for f in range(q):
                absorb(&space.posterior, &forms[f, 0], &slopes[f, 0], &variance[b, f])
            if offsets[b + 1] > offsets[b]:
                apply_forms(&slopes[0, 0], q, p, &x[0, 0], &rows[offsets[b]],
                            offsets[b + 1] - offsets[b], &mean[0, offsets[b]], mean.shape[1])
