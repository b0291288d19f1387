"""Copy normalised columns into the rows of a matrix."""

import numpy as np

from libc.math cimport NAN
from libc.stdint cimport uint8_t

cdef enum:
    ROWS = 128  # copied at a time, so that the rows being filled stay in cache


cdef struct Source:
    const char* data
    Py_ssize_t stride
    Py_ssize_t has_codes


cdef inline void copy(
    Source source, const Py_ssize_t* rows, Py_ssize_t n, Py_ssize_t p,
    double* cells, uint8_t* flags,
) noexcept nogil:
    cdef Py_ssize_t i, code
    cdef double value
    for i in range(n):
        if source.has_codes:
            code = (<const Py_ssize_t*>(source.data + rows[i] * source.stride))[0]
            value = code if code >= 0 else NAN
        else:
            value = (<const double*>(source.data + rows[i] * source.stride))[0]
        cells[i * p], flags[i * p] = value, value != value


def interleave(
    list columns, const Py_ssize_t[::1] rows, double[:, ::1] matrix, uint8_t[:, ::1] missing
):
    """Write ``columns[j][rows]`` to column j of ``matrix``, and flag its gaps in ``missing``.

    A column holds floats or level codes. A negative code is written as NaN.
    """
    cdef Py_ssize_t p = len(columns), n = rows.shape[0], j, start = 0
    if not n or not p:
        return
    cdef Py_ssize_t[:, ::1] memory = np.empty((p, 3), np.intp)
    cdef Source* sources = <Source*>&memory[0, 0]
    cdef const double[:] numbers
    cdef const Py_ssize_t[:] codes
    for j in range(p):
        if columns[j].dtype.kind == "f":
            numbers = columns[j]
            sources[j] = Source(<const char*>&numbers[0], numbers.strides[0], False)
        else:
            codes = columns[j]
            sources[j] = Source(<const char*>&codes[0], codes.strides[0], True)
    with nogil:
        while start < n:
            for j in range(p):
                copy(sources[j], &rows[start], min(<Py_ssize_t>ROWS, n - start), p,
                     &matrix[start, j], &missing[start, j])
            start += ROWS
