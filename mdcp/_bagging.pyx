"""Grow extremely randomised symmetric trees. ``_leaves.pxd`` describes the trees."""

import numpy as np

from libc.stdint cimport int32_t, uint8_t, uint64_t
from libc.string cimport memcpy, memset

from mdcp._cpu cimport below, vectorised
from mdcp._leaves cimport MISSING, Pair, find_leaves

cdef enum:
    AT_ONCE = 4  # candidate splits that share one pass over the rows

cdef object PAIR = np.dtype([("gradient", np.float32), ("curvature", np.float32)])


def grow_random(
    const uint8_t[:, ::1] features, const Py_ssize_t[::1] pool, const float[:, ::1] guides,
    const float[:, ::1] targets, const float[::1] weights, const uint8_t[:, ::1] chosen,
    Py_ssize_t n_candidates, Py_ssize_t most_searched, float penalty, uint64_t seed,
    int32_t[:, :, ::1] splits, float[:, :, ::1] values, float[:, ::1] unseen,
):
    """Extremely randomised trees. Tree t learns from the rows that ``chosen[t]`` marks.

    Each level takes the best of some random splits, on features drawn from ``pool``, for predicting
    one of the ``guides``, which take turns. Leaves hold the mean ``targets``, (rows, q), each node
    shrunk toward its parent by ``penalty`` rows. Each row's sum over the trees that left it out is
    added to ``unseen``.
    """
    cdef Py_ssize_t n = features.shape[1], depth = splits.shape[1], q = targets.shape[1]
    cdef Py_ssize_t t, i, level, count
    cdef int32_t[::1] rows = np.empty(n, np.int32)
    cdef uint8_t[::1] leaf = np.empty(n, np.uint8)
    cdef Pair[::1] pairs = np.empty(n, PAIR), sums = np.empty((4 * AT_ONCE) << depth, PAIR)
    cdef float[::1] nodes = np.empty((2 * q) << depth, np.float32)
    with nogil:
        for t in range(splits.shape[0]):
            count = 0
            for i in range(n):
                rows[count] = i
                count += chosen[t, i]
            # The rows may be sorted, so those that are searched are spread over all of them.
            for i in range(most_searched if count > most_searched else 0):
                rows[i] = rows[i * count // most_searched]
            count = min(count, most_searched)
            memset(&leaf[0], 0, count)
            for level in range(depth):
                centre(&guides[(t + level) % guides.shape[0], 0], &weights[0], &rows[0], &leaf[0],
                       count, 1 << level, &sums[0], &pairs[0])
                search(&features[0, 0], n, &rows[0], count, &pool[0], pool.shape[0], n_candidates,
                       1 << level, penalty, &seed, &pairs[0], &sums[0], &leaf[0],
                       &splits[t, level, 0])
            find_leaves(&features[0, 0], n, n, &splits[t, 0, 0], depth, &leaf[0])
            average(&leaf[0], &chosen[t, 0], &targets[0, 0], &weights[0], n, q, depth, penalty,
                    &nodes[0], &values[t, 0, 0], &unseen[0, 0])


cdef inline float gain_of(Pair a, Pair b, float penalty) noexcept nogil:
    return (a.gradient + b.gradient) ** 2 / (a.curvature + b.curvature + penalty)


cdef void centre(
    const float* guide, const float* weights, const int32_t* rows, const uint8_t* node,
    Py_ssize_t n, Py_ssize_t n_nodes, Pair* sums, Pair* pairs,
) noexcept nogil:
    # Each row's weighted distance from the mean of its node, and its weight.
    cdef Py_ssize_t i, k
    cdef Pair* slot
    memset(sums, 0, n_nodes * sizeof(Pair))
    for i in range(n):
        slot, pairs[i] = sums + node[i], Pair(weights[rows[i]] * guide[rows[i]], weights[rows[i]])
        slot[0] = Pair(slot.gradient + pairs[i].gradient, slot.curvature + pairs[i].curvature)
    for k in range(n_nodes):
        sums[k].gradient /= sums[k].curvature + <float>1e-30
    for i in range(n):
        pairs[i].gradient -= pairs[i].curvature * sums[node[i]].gradient


cdef vectorised search(
    const uint8_t* features, Py_ssize_t stride, const int32_t* rows, Py_ssize_t n,
    const Py_ssize_t* pool, Py_ssize_t pool_size, Py_ssize_t n_candidates, Py_ssize_t n_nodes,
    float penalty, uint64_t* state, const Pair* pairs, Pair* sums, uint8_t* node, int32_t* split,
) noexcept nogil:
    # Chooses one level's split, and moves the rows to their new nodes. For each node and candidate,
    # ``sums`` has four places: the rows left of the cut, right of it, missing, and padding.
    cdef Py_ssize_t i, c, k, _pass, row
    cdef Py_ssize_t feature[AT_ONCE]
    cdef const uint8_t* column[AT_ONCE]
    cdef uint8_t cut[AT_ONCE]
    cdef uint8_t value, shift
    cdef Pair pair, nothing = Pair(0, 0)
    cdef Pair* slot
    cdef float best = -1, gain
    split[0], split[1], split[2] = 0, 0, MISSING
    for _pass in range(n_candidates // AT_ONCE if n else 0):
        for c in range(AT_ONCE):
            feature[c] = pool[below(state, pool_size)]
            column[c] = features + feature[c] * stride
            # The cut is on either side of a random row's bin. If it has none, it is on missingness.
            cut[c] = min(column[c][rows[below(state, n)]], MISSING - 1)
            if 0 < cut[c] < MISSING - 1:
                cut[c] -= below(state, 2)
        memset(sums, 0, 4 * AT_ONCE * n_nodes * sizeof(Pair))
        for i in range(n):
            row, pair = rows[i], pairs[i]
            for c in range(AT_ONCE):
                value = column[c][row]
                slot = sums + 4 * (AT_ONCE * node[i] + c) + (value > cut[c]) + (value >> 7)
                slot[0] = Pair(slot.gradient + pair.gradient, slot.curvature + pair.curvature)
        for c in range(AT_ONCE):
            for shift in range(2):
                gain = 0
                for k in range(n_nodes):
                    slot = sums + 4 * (AT_ONCE * k + c)
                    gain += gain_of(slot[1 - shift], slot[2], penalty)
                    gain += gain_of(slot[shift], nothing, penalty)
                if gain > best and not (shift and cut[c] == MISSING - 1):
                    best = gain * 1.0001 + 1e-7
                    split[0], split[1], split[2] = feature[c], shift, cut[c] + shift
    column[0], shift, value = features + split[0] * stride, split[1], split[2]
    for i in range(n):
        node[i] = 2 * node[i] + (<uint8_t>(column[0][rows[i]] + shift) > value)
    return 0


cdef vectorised average(
    const uint8_t* leaf, const uint8_t* chosen, const float* targets, const float* weights,
    Py_ssize_t n, Py_ssize_t q, Py_ssize_t depth, float penalty, float* nodes, float* values,
    float* unseen,
) noexcept nogil:
    # Nodes are numbered from 1, so that the children of j are 2 j and 2 j + 1.
    cdef Py_ssize_t i, j, k, leaves = 1 << depth
    cdef float mass[512]  # enough for the deepest tree, whose leaves fill a byte
    cdef float* own
    cdef const float* other
    cdef float factor
    memset(nodes + leaves * q, 0, 4 * leaves * q)
    memset(mass, 0, 8 * leaves)
    for i in range(n):
        j, factor = leaves + leaf[i], weights[i] * chosen[i]
        own, other = nodes + j * q, targets + i * q
        mass[j] += factor
        for k in range(q):
            own[k] += factor * other[k]
    for j in range(leaves - 1, 0, -1):
        own, other = nodes + j * q, nodes + 2 * j * q
        mass[j] = mass[2 * j] + mass[2 * j + 1]
        for k in range(q):
            own[k] = other[k] + other[q + k]
    for k in range(q):
        nodes[q + k] /= mass[1] + 1e-30
    for j in range(2, 2 * leaves):
        own, other, factor = nodes + j * q, nodes + (j >> 1) * q, 1 / (mass[j] + penalty)
        for k in range(q):
            own[k] = (own[k] + penalty * other[k]) * factor
    memcpy(values, nodes + leaves * q, 4 * leaves * q)
    for i in range(n):
        own, other, factor = unseen + i * q, values + leaf[i] * q, 1 - chosen[i]
        for k in range(q):
            own[k] += factor * other[k]
    return 0
