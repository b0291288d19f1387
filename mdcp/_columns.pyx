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
    Py_ssize_t first  # the level of the first indicator, or -1 to copy the value itself
    Py_ssize_t width


cdef inline double value_at(Source source, Py_ssize_t row) noexcept nogil:
    cdef const char* cell = source.data + row * source.stride
    if not source.has_codes:
        return (<const double*>cell)[0]
    cdef Py_ssize_t code = (<const Py_ssize_t*>cell)[0]
    return code if code >= 0 else NAN


cdef inline void write(Source source, double value, double* cells) noexcept nogil:
    cdef Py_ssize_t k
    cdef double rest = 0.0 if value == value else NAN
    if source.first < 0:
        cells[0] = value
        return
    for k in range(source.width):
        cells[k] = rest
    if source.first <= value < source.first + source.width:
        cells[<Py_ssize_t>value - source.first] = 1.0


def interleave(list columns, const Py_ssize_t[::1] rows, list indicators, double[:, ::1] matrix,
               uint8_t[:, ::1] missing):
    """Write each of ``columns``, at ``rows``, to the next columns of ``matrix``.

    A column holds floats, or level codes with -1 for a gap. Its entry in ``indicators`` is None to
    copy it, or the range of levels that each get a column of 0 and 1. A gap is written as NaN,
    and flagged in the (rows, columns) array ``missing``.
    """
    cdef Py_ssize_t d = len(columns), n = rows.shape[0], i, j, place, start = 0
    if not n or not d:
        return
    cdef Py_ssize_t[:, ::1] memory = np.empty((d, sizeof(Source) // sizeof(Py_ssize_t)), np.intp)
    cdef Source* sources = <Source*>&memory[0, 0]
    cdef const double[:] numbers
    cdef const Py_ssize_t[:] codes
    cdef double value
    for j in range(d):
        if columns[j].dtype.kind == "f":
            numbers = columns[j]
            sources[j] = Source(<const char*>&numbers[0], numbers.strides[0], False, -1, 1)
        else:
            codes = columns[j]
            sources[j] = Source(<const char*>&codes[0], codes.strides[0], True, -1, 1)
        if indicators[j] is not None:
            sources[j].first, sources[j].width = indicators[j].start, len(indicators[j])
    with nogil:
        while start < n:
            place = 0
            for j in range(d):
                for i in range(start, min(start + ROWS, n)):
                    value = value_at(sources[j], rows[i])
                    missing[i, j] = value != value
                    if sources[j].width:
                        write(sources[j], value, &matrix[i, place])
                place += sources[j].width
            start += ROWS
