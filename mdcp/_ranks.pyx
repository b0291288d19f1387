"""Order statistics of calibration scores, which come in consecutive blocks."""

import numpy as np

from libc.math cimport INFINITY
from libc.stdint cimport uint8_t, uint64_t
from libc.stdlib cimport qsort
from libc.string cimport memcpy

from mdcp._cpu cimport random_bits
from mdcp._knots cimport Curve, quantile_at


cdef double select(double* values, Py_ssize_t n, Py_ssize_t k, uint64_t* state) noexcept nogil:
    # Quickselect for zero-based rank k. The passes have no data-dependent branch, and pivots
    # are pseudo-random so that no ordering of the input is slow.
    cdef Py_ssize_t i, below, above
    cdef double pivot, value
    while True:
        pivot = values[random_bits(state) % n]
        below = above = 0
        for i in range(n):
            below += values[i] < pivot
            above += values[i] > pivot
        if k < below:
            below = 0
            for i in range(n):
                value = values[i]
                values[below] = value
                below += value < pivot
            n = below
        elif k >= n - above:
            k -= n - above
            above = 0
            for i in range(n):
                value = values[i]
                values[above] = value
                above += value > pivot
            n = above
        else:
            return pivot


def kth_smallest(
    const double[::1] values, const Py_ssize_t[::1] offsets, const Py_ssize_t[::1] ranks
):
    """The ``ranks[b]``-th smallest value of each block, from 1; +inf past the block's end."""
    out_array = np.empty(ranks.shape[0])
    cdef double[::1] out = out_array
    cdef double[::1] scratch = np.empty(np.diff(offsets).max(initial=1))
    cdef Py_ssize_t b, n
    cdef uint64_t state = 0
    with nogil:
        for b in range(ranks.shape[0]):
            n = offsets[b + 1] - offsets[b]
            if ranks[b] > n or ranks[b] < 1:
                out[b] = INFINITY
            else:
                memcpy(&scratch[0], &values[offsets[b]], 8 * n)
                out[b] = select(&scratch[0], n, ranks[b] - 1, &state)
    return out_array


cdef int by_first(const void* a, const void* b) noexcept nogil:
    cdef double x = (<const double*>a)[0], y = (<const double*>b)[0]
    return (x > y) - (x < y)


def accumulate(double[:, ::1] table, const Py_ssize_t[::1] offsets):
    """Sort each block of (score, weight) rows by score, and make its weights cumulative."""
    cdef Py_ssize_t b, i, n
    with nogil:
        for b in range(offsets.shape[0] - 1):
            n = offsets[b + 1] - offsets[b]
            if n > 1:
                qsort(&table[offsets[b], 0], n, 16, by_first)
            for i in range(offsets[b] + 1, offsets[b + 1]):
                table[i, 1] += table[i - 1, 1]


def search(
    const double[:, ::1] table, const Py_ssize_t[::1] offsets, Py_ssize_t column,
    const Py_ssize_t[::1] blocks, const double[:, :] values,
):
    """For each ``values[:, i]``, the first row of block ``blocks[i]`` that is at least as large.

    The table's ``column`` rises within each block. Past a block's last row, the result is its end.
    """
    out_array = np.empty((values.shape[0], values.shape[1]), np.intp)
    cdef Py_ssize_t[:, ::1] out = out_array
    cdef Py_ssize_t c, i, low, high, middle
    with nogil:
        for c in range(values.shape[0]):
            for i in range(values.shape[1]):
                low, high = offsets[blocks[i]], offsets[blocks[i] + 1]
                while low < high:
                    middle = (low + high) >> 1
                    if table[middle, column] >= values[c, i]:
                        high = middle
                    else:
                        low = middle + 1
                out[c, i] = low
    return out_array


# A run is a sorted block of scores s, seen by one test row as one end of the intervals that they
# give it: Q(s) for the upper end (sign 1), and -Q(-s) for the lower (sign -1). Both rise with s.
cdef struct Run:
    const double* table
    Curve curve
    double sign
    Py_ssize_t low
    Py_ssize_t high
    Py_ssize_t cut


cdef inline double value_at(const Run* run, Py_ssize_t i) noexcept nogil:
    return run.sign * quantile_at(&run.curve, run.sign * run.table[2 * i])


cdef inline double weight_before(const Run* run, Py_ssize_t i) noexcept nogil:
    return run.table[2 * i - 1] if i else 0.0


cdef inline Py_ssize_t first_past(const Run* run, double bound, bint strictly) noexcept nogil:
    cdef Py_ssize_t low = run.low, high = run.high, middle
    cdef double value
    while low < high:
        middle = (low + high) >> 1
        value = value_at(run, middle)
        if value > bound or (value == bound and not strictly):
            high = middle
        else:
            low = middle + 1
    return low


cdef double select_in_runs(
    Run* runs, Py_ssize_t count, double need, uint64_t* state
) noexcept nogil:
    # Quickselect over non-empty runs: the least value with at least ``need`` weight up to it.
    # ``passed`` is the weight of everything below the ranges still in play.
    cdef double best = INFINITY, passed = 0.0, pivot, weight
    cdef Py_ssize_t g, live, chosen, middle
    cdef Run* run
    while count:
        chosen = random_bits(state) % count
        middle = (runs[chosen].low + runs[chosen].high) >> 1
        pivot = value_at(runs + chosen, middle)
        weight = passed
        for g in range(count):
            run = runs + g
            run.cut = first_past(run, pivot, True)
            weight += weight_before(run, run.cut) - weight_before(run, run.low)
        if weight >= need:
            best = pivot
        else:
            passed = weight
        live = 0
        for g in range(count):
            run = runs + g
            if weight < need:
                run.low = run.cut
            else:
                run.high = run.cut
                if run.low < run.high and value_at(run, run.high - 1) == pivot:
                    run.high = first_past(run, pivot, False)
            # The pivot always leaves play, so the search ends even on knots that are out of order.
            if g == chosen and weight < need:
                run.low = max(run.low, middle + 1)
            elif g == chosen:
                run.high = min(run.high, middle)
            runs[live] = run[0]
            live += runs[live].low < runs[live].high
        count = live
    return best


cdef Py_ssize_t start_runs(
    Run* runs, const double* table, const Py_ssize_t* offsets, Py_ssize_t count, Curve curve,
    double sign,
) noexcept nogil:
    # One run for each of ``count`` blocks that is not empty. Each has the next column of knots.
    cdef Py_ssize_t b, size, found = 0
    for b in range(count):
        if offsets[b + 1] > offsets[b]:
            size = offsets[b + 1] - offsets[b]
            runs[found] = Run(table + 2 * offsets[b], curve, sign, 0, size, 0)
            found += 1
        curve.knots += 1
    return found


cdef double weight_beyond(Run* runs, Py_ssize_t count, double end) noexcept nogil:
    # The weight of the intervals that lie wholly beyond an end.
    cdef Py_ssize_t g, inside, beyond
    cdef double weight = 0.0
    for g in range(count):
        inside = first_past(runs + g, end, False)
        runs[g].sign = -runs[g].sign
        beyond = max(inside, first_past(runs + g, -end, False))
        weight += weight_before(runs + g, beyond) - weight_before(runs + g, inside)
    return weight


def interval_ends(
    const double[:, ::1] table, const Py_ssize_t[::1] offsets, const Py_ssize_t[::1] first,
    const Py_ssize_t[::1] views, const double[::1] grid, const double[:, ::1] knots,
    const double[::1] need, bint hull, double[:, ::1] out,
):
    """Weighted quantiles of the ends of the intervals that blocks of ``accumulate`` give test rows.

    Test row t has the columns ``views[t]:views[t + 1]`` of the knots, one for each block from
    ``first[t]`` on. ``out[t]`` is (-lower, upper): for each, the least value with ``need[t]``
    weight at or below it, or +inf.

    With ``hull``, it is the hull of the points that less than ``need[t]`` weight excludes; -inf if
    there is no such point.
    """
    cdef Py_ssize_t most = np.diff(views).max(initial=1)
    cdef uint8_t[::1] memory = np.empty(most * sizeof(Run), np.uint8)
    cdef Run* runs = <Run*>&memory[0]
    cdef Curve curve = Curve(&grid[0], NULL, grid.shape[0], knots.shape[1])
    cdef const double* scores = &table[0, 0] if table.shape[0] else NULL
    cdef Py_ssize_t t, c, blocks, count
    cdef double end, spent, excluded
    cdef uint64_t state = 0
    with nogil:
        for t in range(out.shape[0]):
            blocks = views[t + 1] - views[t]
            curve.knots = &knots[0, views[t]] if blocks else NULL
            for c in range(2):
                # Intervals that lie wholly beyond an end also exclude every point short of it.
                # Their weight is spent, which pulls the end in, until no more are found.
                spent = 0.0
                while True:
                    count = start_runs(runs, scores, &offsets[first[t]], blocks, curve, 2 * c - 1)
                    end = select_in_runs(runs, count, need[t] - spent, &state)
                    if not hull or end == INFINITY:
                        break
                    count = start_runs(runs, scores, &offsets[first[t]], blocks, curve, 2 * c - 1)
                    excluded = weight_beyond(runs, count, end)
                    if excluded <= spent:
                        break
                    if excluded >= need[t]:
                        end = -INFINITY
                        break
                    spent = excluded
                out[t, c] = end


# Isotonic regression pools neighbours whose shares of hits are out of order, in any sequence. So
# the pools of every prefix and suffix are found once, and a test row only joins the nearest ones.

cdef struct Pool:
    double weight
    double hits
    Py_ssize_t beyond  # the first point past the pool, away from the test row


cdef inline bint above(Pool a, Pool b) noexcept nogil:
    return a.hits * b.weight >= b.hits * a.weight


cdef inline Pool joined(Pool near, Pool far) noexcept nogil:
    return Pool(near.weight + far.weight, near.hits + far.hits, far.beyond)


def venn_abers(
    const double[:, ::1] points, const Py_ssize_t[::1] offsets, const Py_ssize_t[::1] blocks,
    const Py_ssize_t[::1] places, const double[::1] scores, const double[::1] own_weights,
):
    """Each test row's isotonic fit if it were no hit, and if it were one: (2, rows).

    ``points`` has the columns score, weight and weight of hits, with distinct rising scores in each
    block. ``places`` are the test rows' from `search`.
    """
    out_array = np.empty((2, scores.shape[0]))
    cdef double[:, ::1] out = out_array
    cdef uint8_t[::1] memory = np.empty((2 * points.shape[0] + 1) * sizeof(Pool), np.uint8)
    cdef Pool* prefix = <Pool*>&memory[0]
    cdef Pool* suffix = prefix + points.shape[0]
    cdef Pool pool
    cdef Py_ssize_t b, i, t, hit, start, stop, left, right
    with nogil:
        for b in range(offsets.shape[0] - 1):
            start, stop = offsets[b], offsets[b + 1]
            for i in range(start, stop):
                pool = Pool(points[i, 1], points[i, 2], i - 1)
                while pool.beyond >= start and above(prefix[pool.beyond], pool):
                    pool = joined(pool, prefix[pool.beyond])
                prefix[i] = pool
            for i in range(stop - 1, start - 1, -1):
                pool = Pool(points[i, 1], points[i, 2], i + 1)
                while pool.beyond < stop and above(pool, suffix[pool.beyond]):
                    pool = joined(pool, suffix[pool.beyond])
                suffix[i] = pool
        for t in range(scores.shape[0]):
            start, stop = offsets[blocks[t]], offsets[blocks[t] + 1]
            for hit in range(2):
                left, right = places[t] - 1, places[t]
                pool = Pool(own_weights[t], hit * own_weights[t], 0)
                if right < stop and points[right, 0] == scores[t]:
                    pool = joined(pool, Pool(points[right, 1], points[right, 2], 0))
                    right += 1
                while True:
                    if left >= start and above(prefix[left], pool):
                        pool = joined(pool, prefix[left])
                        left = pool.beyond
                    elif right < stop and above(pool, suffix[right]):
                        pool = joined(pool, suffix[right])
                        right = pool.beyond
                    else:
                        break
                out[hit, t] = pool.hits / pool.weight
    return out_array
