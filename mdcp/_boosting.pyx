"""Grow boosted symmetric trees from histograms. ``_leaves.pxd`` describes the trees."""

import numpy as np

cimport cython
from libc.math cimport INFINITY, expf, log1pf, logf
from libc.stdint cimport int32_t, uint8_t, uint64_t
from libc.string cimport memcpy, memset

from mdcp._cpu cimport below, random_bits, vectorised
from mdcp._leaves cimport MISSING, SLOTS, TILE, Pair, add_tree

cdef enum:
    SOFTMAX_ROWS = 32  # rows whose odds are taken together, so that few classes fill a vector

cdef enum:
    HUBER, GAMMA, LOGISTIC, SOFTMAX

LOSSES = ("huber", "gamma", "logistic", "softmax")
cdef object PAIR = np.dtype([("gradient", np.float32), ("curvature", np.float32)])


cdef vectorised add_gains(
    const Pair* sums, Pair missing, Py_ssize_t n_bins, float penalty, float* gains
) noexcept nogil:
    # One node's share of each split's gain: gains[b] with the missing rows right of a cut after
    # bin b, and gains[SLOTS + b] with them left. Sums are cumulative over the bins.
    cdef float total_g = sums[n_bins - 1].gradient + missing.gradient
    cdef float total_h = sums[n_bins - 1].curvature + missing.curvature
    cdef float g, h, left, right
    cdef Py_ssize_t b
    for b in range(n_bins):
        g, h = sums[b].gradient, sums[b].curvature
        left, right = h + penalty, total_h - h + penalty
        gains[b] += (g * g * right + (total_g - g) * (total_g - g) * left) / (left * right)
        g, h = g + missing.gradient, h + missing.curvature
        left, right = h + penalty, total_h - h + penalty
        gains[SLOTS + b] += (g * g * right + (total_g - g) * (total_g - g) * left) / (left * right)
    return 0


cdef inline float quick_exp(float x) noexcept nogil:
    # A series for exp(x / 256), squared eight times. It is within 0.3% where |x| is under 10.
    cdef int _squaring
    x = x if x > -40 else <float>-40
    x = (x if x < 40 else <float>40) / 256
    x = 1 + x * (1 + x / 2)
    for _squaring in range(8):
        x *= x
    return x


cdef vectorised differentiate_softmax(
    const float* raw, const float* y, const float* weights, const int32_t* rows, Py_ssize_t n,
    Py_ssize_t q, float* odds, float* derivatives,
) noexcept nogil:
    # Odds are taken against each row's own class, so their total is at least 1.
    cdef Py_ssize_t start = 0, count, i, k
    cdef const float* scores
    cdef float* out
    cdef float own, total, weight, chance
    while start < n:
        count = min(<Py_ssize_t>SOFTMAX_ROWS, n - start)
        for i in range(count):
            scores = raw + rows[start + i] * q
            own = scores[<Py_ssize_t>y[rows[start + i]]]
            for k in range(q):
                odds[i * q + k] = scores[k] - own
        for k in range(count * q):
            odds[k] = quick_exp(odds[k])
        for i in range(count):
            total, weight = 0, weights[rows[start + i]]
            out = derivatives + 2 * q * (start + i)
            for k in range(q):
                total += odds[i * q + k]
            total = 1 / total
            for k in range(q):
                chance = odds[i * q + k] * total
                out[k], out[q + k] = -weight * chance, weight * chance * (1 - chance)
            out[<Py_ssize_t>y[rows[start + i]]] += weight
        start += count
    return 0


@cython.final
cdef class Grower:
    """Boosts on the ``train`` rows, and keeps ``raw`` current for all rows.

    ``features`` is (features, rows). Each tree sees ``n_sampled`` rows and ``n_tried`` features.
    With several outputs, a tree's splits are chosen for one of them and its leaves serve all.
    ``slots`` is a power of two above every feature's number of bins.
    """

    cdef const uint8_t[:, ::1] features
    cdef uint8_t[:, ::1] seen  # (sampled rows, tried features)
    cdef const Py_ssize_t[::1] n_bins
    cdef const float[::1] y, weights
    cdef float[::1] odds
    cdef float[:, ::1] raw, sums
    cdef float[:, :, ::1] derivatives
    cdef int32_t[::1] train, sample, order, spare, tried
    cdef Pair[::1] pairs, histograms
    cdef Py_ssize_t loss, n_sampled, n_tried, slots, depth, q
    cdef float rate, penalty, cap
    cdef uint64_t state

    def __init__(
        self, features, n_bins, y, weights, raw, train, loss, n_sampled, n_tried, slots,
        depth, rate, penalty, cap, seed,
    ):
        self.features, self.n_bins = features, n_bins
        self.y, self.weights, self.raw, self.q = y, weights, raw, raw.shape[1]
        self.loss, self.cap = LOSSES.index(loss), cap
        self.n_sampled, self.n_tried, self.slots = n_sampled, n_tried, slots
        self.depth, self.rate, self.penalty, self.state = depth, rate, penalty, seed
        self.train = train.astype(np.int32)
        self.tried = np.arange(features.shape[0], dtype=np.int32)
        self.sample, self.order, self.spare = np.empty((3, n_sampled), np.int32)
        self.seen = np.empty((n_sampled, n_tried), np.uint8)
        self.derivatives = np.empty((n_sampled, 2, self.q), np.float32)
        self.sums = np.empty((2, self.q), np.float32)
        self.odds = np.empty(SOFTMAX_ROWS * self.q, np.float32)
        self.pairs = np.empty(n_sampled, PAIR)
        self.histograms = np.empty((n_tried * slots) << depth, PAIR)

    def grow(self, int32_t[:, :, ::1] splits, float[:, :, ::1] values):
        """Grow a tree for each entry of ``splits`` (depth, 3) and ``values`` (leaves, q)."""
        cdef Py_ssize_t t, start, n = self.features.shape[1]
        with nogil:
            for t in range(splits.shape[0]):
                self.draw()
                self.differentiate()
                self.choose_splits(&splits[t, 0, 0], &values[t, 0, 0])
                start = 0
                while start < n:
                    add_tree(&self.features[0, start], n, min(<Py_ssize_t>TILE, n - start),
                             &splits[t, 0, 0], &values[t, 0, 0], self.depth, self.q,
                             &self.raw[start, 0])
                    start += TILE

    def judge(self, const Py_ssize_t[::1] rows, const double[::1] weights):
        """The weighted sum of the current losses of these rows."""
        cdef Py_ssize_t i
        cdef double total = 0
        with nogil:
            for i in range(rows.shape[0]):
                total += weights[i] * self.loss_of(self.y[rows[i]], &self.raw[rows[i], 0])
        return total

    cdef inline float loss_of(self, float y, const float* raw) noexcept nogil:
        cdef float ratio, size, cap = self.cap, top = -INFINITY, total = 0
        cdef Py_ssize_t k
        if self.loss == HUBER:
            size = abs(y - raw[0])
            return min(size, cap) * (size - min(size, cap) / 2)
        if self.loss == GAMMA:
            ratio = y * expf(-raw[0])
            return raw[0] + (ratio if ratio <= cap else cap * (1 + logf(ratio / cap)))
        if self.loss == LOGISTIC:
            return log1pf(expf(-abs(raw[0]))) + max(raw[0], 0) - y * raw[0]
        for k in range(self.q):
            top = max(top, raw[k])
        for k in range(self.q):
            total += expf(raw[k] - top)
        return logf(total) + top - raw[<Py_ssize_t>y]

    cdef void draw(self) noexcept nogil:
        # One row comes from each stretch of the training rows, so that memory is read in order. The
        # stretches start at a random row, which gives every row the same chance.
        cdef Py_ssize_t i, f, j, n = self.train.shape[0], m = self.n_sampled, width = self.n_tried
        cdef uint64_t state = self.state
        cdef Py_ssize_t first = below(&state, n), start = first, stop
        cdef double stretch = <double>n / m
        cdef int32_t* tried = &self.tried[0]
        cdef int32_t* sample = &self.sample[0]
        cdef const uint8_t* column
        cdef uint8_t* seen = &self.seen[0, 0]
        for i in range(m):
            stop = first + min(<Py_ssize_t>((i + 1) * stretch + 0.5), n)
            j = start + below(&state, stop - start)
            sample[i], start = self.train[j if j < n else j - n], stop
        for f in range(width):
            j = f + below(&state, self.tried.shape[0] - f)
            tried[f], tried[j] = tried[j], tried[f]
            column = &self.features[tried[f], 0]
            for i in range(m):
                seen[i * width + f] = column[sample[i]]
        self.state = state

    cdef void differentiate(self) noexcept nogil:
        # Weighted negative gradients, and curvatures, of the sampled rows.
        cdef Py_ssize_t i, row, q = self.q, focus
        cdef float* pair
        cdef float y, weight, chance, ratio, raw
        if self.loss == SOFTMAX:
            differentiate_softmax(&self.raw[0, 0], &self.y[0], &self.weights[0], &self.sample[0],
                                  self.n_sampled, q, &self.odds[0], &self.derivatives[0, 0, 0])
        for i in range(self.n_sampled if self.loss != SOFTMAX else 0):
            row, pair = self.sample[i], &self.derivatives[i, 0, 0]
            raw, y, weight = self.raw[row, 0], self.y[row], self.weights[row]
            if self.loss == HUBER:
                pair[0], pair[1] = weight * min(max(y - raw, -self.cap), self.cap), weight
            elif self.loss == GAMMA:
                ratio = min(y * expf(-raw), self.cap)
                pair[0], pair[1] = weight * (ratio - 1), weight
            else:
                chance = 1 / (1 + expf(-raw))
                pair[0], pair[1] = weight * (y - chance), weight * chance * (1 - chance)
        focus = self.choose_output() if q > 1 else 0
        for i in range(self.n_sampled):
            self.pairs[i] = Pair(self.derivatives[i, 0, focus], self.derivatives[i, 1, focus])

    cdef Py_ssize_t choose_output(self) noexcept nogil:
        # An output's chance is its share of the gradients' total size.
        cdef Py_ssize_t i, k
        cdef float* size = &self.sums[0, 0]
        cdef float point = 0
        memset(size, 0, 4 * self.q)
        for i in range(min(self.n_sampled, 512)):
            for k in range(self.q):
                size[k] += abs(self.derivatives[i, 0, k])
        for k in range(self.q):
            point += size[k]
        point *= random_bits(&self.state) / 2147483648.0
        for k in range(self.q - 1):
            point -= size[k]
            if point < 0:
                return k
        return self.q - 1

    cdef void count(self, Py_ssize_t start, Py_ssize_t stop, Pair* histogram) noexcept nogil:
        # Cumulative sums by bin, for the sampled rows order[start:stop].
        cdef Py_ssize_t i, f, b, n_tried = self.n_tried, slots = self.slots
        cdef const int32_t* tried = &self.tried[0]
        cdef const uint8_t* seen = &self.seen[0, 0]
        cdef const uint8_t* row
        cdef Pair pair
        cdef Pair* slot
        cdef Pair* bins
        memset(histogram, 0, n_tried * slots * sizeof(Pair))
        if start == stop:
            return
        for i in range(start, stop):
            row, pair, bins = seen + self.order[i] * n_tried, self.pairs[self.order[i]], histogram
            for f in range(n_tried):
                slot = bins + (row[f] & (slots - 1))
                slot[0] = Pair(slot.gradient + pair.gradient, slot.curvature + pair.curvature)
                bins += slots
        for f in range(n_tried):
            slot = histogram + f * slots
            pair = slot[0]
            for b in range(1, self.n_bins[tried[f]]):
                pair = Pair(pair.gradient + slot[b].gradient, pair.curvature + slot[b].curvature)
                slot[b] = pair

    cdef void choose_splits(self, int32_t* splits, float* values) noexcept nogil:
        cdef Py_ssize_t size = self.n_tried * self.slots, level, node, f, b, i, small, n_bins
        cdef Py_ssize_t starts[257]
        cdef Pair* histogram[256]
        cdef Pair* unused = &self.histograms[0] + size
        cdef Pair* parent
        cdef Pair* sums
        cdef float gains[2 * SLOTS]
        cdef float best
        for i in range(self.n_sampled):
            self.order[i] = i
        starts[0], starts[1], histogram[0] = 0, self.n_sampled, &self.histograms[0]
        self.count(0, self.n_sampled, histogram[0])
        for level in range(self.depth):
            best = -1
            splits[0], splits[1], splits[2] = 0, 0, MISSING
            for f in range(self.n_tried):
                n_bins = self.n_bins[self.tried[f]]
                memset(gains, 0, sizeof(gains))
                for node in range(1 << level):
                    if starts[node + 1] > starts[node]:
                        sums = histogram[node] + f * self.slots
                        add_gains(sums, sums[self.slots - 1], n_bins, self.penalty, gains)
                for b in range(n_bins):
                    for i in range(2):
                        if gains[i * SLOTS + b] > best:
                            # Splits that tie but for rounding go to the first, so that a change
                            # of units does not change the tree.
                            best = gains[i * SLOTS + b] * 1.0001 + 1e-7
                            # After the last bin the cut is on missingness, whatever the value.
                            splits[0], splits[1] = f, i
                            splits[2] = b + i if b + 1 < n_bins else MISSING - 1
            for node in range((1 << level) - 1, -1, -1):
                starts[2 * node + 2] = starts[node + 1]
                starts[2 * node + 1] = self.partition(starts[node], starts[node + 1], splits)
                starts[2 * node] = starts[node]
                if level + 1 == self.depth:
                    continue
                # Only the smaller child is counted. The other is what is left of its parent.
                small = 2 * node + (
                    2 * starts[2 * node + 1] > starts[2 * node] + starts[2 * node + 2]
                )
                parent = histogram[node]
                histogram[small], histogram[small ^ 1] = unused, parent
                self.count(starts[small], starts[small + 1], unused)
                if starts[small + 1] > starts[small]:
                    subtract(<float*>parent, <float*>unused, 2 * size)
                unused += size
            splits[0] = self.tried[splits[0]]
            splits += 3
        self.set_leaves(starts, values)

    cdef Py_ssize_t partition(
        self, Py_ssize_t start, Py_ssize_t stop, const int32_t* split
    ) noexcept nogil:
        cdef const uint8_t* column = &self.seen[0, split[0]]
        cdef uint8_t shift = split[1], cut = split[2]
        cdef int32_t* order = &self.order[0]
        cdef int32_t* spare = &self.spare[0]
        cdef Py_ssize_t i, left = start, right = 0, width = self.n_tried
        cdef int32_t item
        cdef bint goes_right
        for i in range(start, stop):
            item = order[i]
            goes_right = <uint8_t>(column[item * width] + shift) > cut
            order[left], spare[right] = item, item
            left += not goes_right
            right += goes_right
        memcpy(order + left, spare, 4 * right)
        return left

    cdef void set_leaves(self, const Py_ssize_t* starts, float* values) noexcept nogil:
        cdef Py_ssize_t leaf, i, k, q = self.q
        cdef float* sums = &self.sums[0, 0]
        cdef const float* derivative
        cdef Pair total, pair
        for leaf in range(1 << self.depth):
            if q == 1:
                # Sums in registers are several times faster than those in memory.
                total = Pair(0, self.penalty)
                for i in range(starts[leaf], starts[leaf + 1]):
                    pair = self.pairs[self.order[i]]
                    total = Pair(total.gradient + pair.gradient, total.curvature + pair.curvature)
                values[leaf] = self.rate * total.gradient / total.curvature
                continue
            memset(sums, 0, 8 * q)
            for i in range(starts[leaf], starts[leaf + 1]):
                derivative = &self.derivatives[self.order[i], 0, 0]
                for k in range(2 * q):
                    sums[k] += derivative[k]
            for k in range(q):
                values[leaf * q + k] = self.rate * sums[k] / (sums[q + k] + self.penalty)


cdef vectorised subtract(float* parent, const float* child, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        parent[i] -= child[i]
    return 0
