"""Mask encoding, grouping and subset selection.

A mask is a row of 64-bit words: bit ``v % 64`` of word ``v // 64`` is set when variable v is
missing. Every kernel runs without the GIL and writes only to its own outputs, so callers may run
it on several ranges at once.
"""

import numpy as np

from libc.stdint cimport uint8_t, uint64_t
from libc.string cimport memcpy

from mdcp._cpu cimport lowest_bit, popcount, vectorised

cdef enum:
    STRIP = 32  # words of a row set handled at a time; a search stops between strips


def encode(const uint8_t[:, ::1] missing, uint64_t[:, ::1] masks):
    """Pack 0/1 bytes into ``masks``."""
    cdef Py_ssize_t i, w, v
    cdef uint64_t word
    with nogil:
        for i in range(missing.shape[0]):
            for w in range(masks.shape[1]):
                word = 0
                for v in range(64 * w, min(64 * w + 64, missing.shape[1])):
                    word |= <uint64_t>(missing[i, v] != 0) << (v & 63)
                masks[i, w] = word


def number(const uint64_t[:, ::1] keys):
    """Number the distinct rows as they first appear. Return each row's number, and the firsts."""
    cdef Py_ssize_t n = keys.shape[0], words = keys.shape[1], size = 2, count = 0
    cdef Py_ssize_t i, w, slot
    cdef uint64_t mixed
    while size < 2 * n:
        size *= 2
    ids_array, first_array = np.empty(n, np.intp), np.empty(n, np.intp)
    cdef Py_ssize_t[::1] ids = ids_array, first = first_array
    cdef Py_ssize_t[::1] table = np.zeros(size, np.intp)  # a number plus one; zero is free
    with nogil:
        for i in range(n):
            mixed = 0
            for w in range(words):
                mixed = (mixed ^ keys[i, w]) * 0x9E3779B97F4A7C15ULL
                mixed = (mixed ^ (mixed >> 32)) * 0xD6E8FEB86659FD93ULL
                mixed ^= mixed >> 32
            slot = mixed & (size - 1)
            while table[slot]:
                for w in range(words):
                    if keys[first[table[slot] - 1], w] != keys[i, w]:
                        break
                else:
                    break
                slot = (slot + 1) & (size - 1)
            if not table[slot]:
                first[count] = i
                count += 1
                table[slot] = count
            ids[i] = table[slot] - 1
    return ids_array, first_array[:count].copy()


def arrange(const Py_ssize_t[::1] ids, Py_ssize_t count):
    """Stable counting sort of ids in ``range(count)``. Return the order and the offsets."""
    order_array, offsets_array = np.empty(ids.shape[0], np.intp), np.zeros(count + 2, np.intp)
    cdef Py_ssize_t[::1] order = order_array, offsets = offsets_array
    cdef Py_ssize_t i
    with nogil:
        for i in range(ids.shape[0]):
            offsets[ids[i] + 2] += 1
        for i in range(count):
            offsets[i + 2] += offsets[i + 1]
        for i in range(ids.shape[0]):
            order[offsets[ids[i] + 1]] = i
            offsets[ids[i] + 1] += 1
    return order_array, offsets_array[:count + 1]


# Subset selection works on row sets: bit i of ``observed[v]`` says that row i has variable v, and
# the last set holds every row. One AND then tests 64 rows.

cdef inline bint lacks(const uint64_t* mask, Py_ssize_t v) noexcept nogil:
    return (mask[v >> 6] >> (v & 63)) & 1


cdef vectorised search(
    const uint64_t* observed, Py_ssize_t d, Py_ssize_t words, const uint64_t* mask,
    Py_ssize_t extra, uint64_t* within, Py_ssize_t* rows, Py_ssize_t* count,
) noexcept nogil:
    # ``count`` comes in as the most rows wanted. within[e] is the rows with up to e extra gaps.
    cdef Py_ssize_t found = 0, start = 0, width, v, e, w
    cdef const uint64_t* has
    cdef uint64_t* result = within + extra * STRIP
    cdef uint64_t word, alive
    while start < words and found < count[0]:
        width = min(<Py_ssize_t>STRIP, words - start)
        for e in range(extra + 1):
            memcpy(within + e * STRIP, observed + d * words + start, 8 * width)
        for v in range(d):
            if lacks(mask, v):
                continue
            has = observed + v * words + start
            for e in range(extra, 0, -1):
                for w in range(width):
                    within[e * STRIP + w] &= has[w]
                    within[e * STRIP + w] |= within[(e - 1) * STRIP + w]
            alive = 0
            for w in range(width):
                within[w] &= has[w]
                alive |= within[w]
            if not alive and not extra:
                break
        for w in range(width):
            word = result[w]
            if rows == NULL:
                found += popcount(word)
                continue
            while word and found < count[0]:
                rows[found] = 64 * (start + w) + lowest_bit(word)
                found += 1
                word &= word - 1
        start += STRIP
    count[0] = min(found, count[0])
    return 0


def subsets(
    const uint64_t[:, ::1] observed, const uint64_t[:, ::1] masks, Py_ssize_t extra,
    Py_ssize_t[::1] counts, Py_ssize_t[::1] rows,
):
    """Find, per mask, the first rows that lack at most ``extra`` variables beyond it.

    ``counts`` holds the most rows wanted and is overwritten with the number found. The rows are
    written one mask after another, unless ``rows`` is None.
    """
    cdef Py_ssize_t b, d = observed.shape[0] - 1
    cdef uint64_t[::1] within = np.empty((extra + 1) * STRIP, np.uint64)
    cdef Py_ssize_t* cursor = NULL if rows is None or rows.shape[0] == 0 else &rows[0]
    with nogil:
        for b in range(masks.shape[0]):
            search(&observed[0, 0], d, observed.shape[1], &masks[b, 0], extra, &within[0],
                   cursor, &counts[b])
            if cursor != NULL:
                cursor += counts[b]


cdef vectorised grow_one(
    const uint64_t* observed, Py_ssize_t d, Py_ssize_t words, uint64_t* mask,
    const Py_ssize_t* ranking, const double* worth, Py_ssize_t fewest, Py_ssize_t plenty,
    uint64_t* kept, Py_ssize_t* place, Py_ssize_t* count,
) noexcept nogil:
    # Only the non-empty words of the row set are kept, so each step is cheaper than the last.
    cdef Py_ssize_t live = words, rows = 0, left, j, v, w, filled
    cdef const uint64_t* has
    cdef uint64_t word
    for w in range(words):
        kept[w], place[w] = observed[d * words + w], w
        rows += popcount(kept[w])
    for j in range(d):
        v = ranking[j]
        if lacks(mask, v):
            continue
        has = observed + v * words
        left = 0
        for w in range(live):
            left += popcount(kept[w] & has[place[w]])
        if left == rows:
            continue
        if left < fewest or (left < plenty and 1.0 / left - 1.0 / rows > worth[v]):
            mask[v >> 6] |= 1ULL << (v & 63)
            continue
        rows, filled = left, 0
        for w in range(live):
            word = kept[w] & has[place[w]]
            kept[filled] = word
            place[filled] = place[w]
            filled += word != 0
        live = filled
    count[0] = rows
    return 0


def grow(
    const uint64_t[:, ::1] observed, uint64_t[:, ::1] masks, const Py_ssize_t[::1] ranking,
    const double[::1] worth, Py_ssize_t fewest, Py_ssize_t plenty, Py_ssize_t[::1] counts,
):
    """Grow each mask in place so that more rows fit inside it, and count those rows.

    Variables are visited in the order of ``ranking``. Keeping one observed loses the rows that
    lack it. It is kept if ``plenty`` of rows remain, or if ``fewest`` do and 1 / rows rises by at
    most its ``worth``.
    """
    cdef Py_ssize_t b, d = observed.shape[0] - 1, words = observed.shape[1]
    cdef uint64_t[::1] kept = np.empty(words, np.uint64)
    cdef Py_ssize_t[::1] place = np.empty(words, np.intp)
    cdef const Py_ssize_t* ranked = &ranking[0] if d else NULL
    cdef const double* worths = &worth[0] if d else NULL
    with nogil:
        for b in range(masks.shape[0]):
            grow_one(&observed[0, 0], d, words, &masks[b, 0], ranked, worths, max(fewest, 1),
                     plenty, &kept[0], &place[0], &counts[b])
