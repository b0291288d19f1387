"""Symmetric trees on binned features, built to be re-scored under many masks.

All nodes at one depth of a tree share a split, so a row's leaf is a few byte comparisons that run
on many rows at once. A feature is a byte: its bin, or 255 if it is missing. A split is three
integers (feature, shift, cut), and a row goes right if ``uint8(byte + shift) > cut``. Shift 1 wraps
the missing byte round to the left, and shift 0 leaves it on the right.
"""

import numpy as np

cimport cython
from libc.math cimport INFINITY, expf, log1pf, logf
from libc.stdint cimport int32_t, uint8_t, uint64_t
from libc.string cimport memcpy, memset

from mdcp._cpu cimport overlaps, random_bits, vectorised

cdef enum:
    MISSING = 255
    SLOTS = 64  # the most per histogram: bins 0 to 62, then the missing byte, as 255 & 63
    TILE = 1024  # rows scored together
    WIDE = 16  # the outputs of the regression forest, which get a loop of their own
    SOFTMAX_ROWS = 32  # rows whose odds are taken together, so that few classes fill a vector

cdef enum:
    HUBER, GAMMA, LOGISTIC, SOFTMAX

LOSSES = ("huber", "gamma", "logistic", "softmax")


cdef inline Py_ssize_t below(uint64_t* state, Py_ssize_t n) noexcept nogil:
    # A random integer in range(n).
    return (random_bits(state) * <uint64_t>n) >> 31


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


cdef vectorised descend(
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


cdef vectorised add_trees(
    const uint8_t* features, Py_ssize_t stride, Py_ssize_t n, const int32_t* splits,
    const float* values, Py_ssize_t n_trees, Py_ssize_t depth, Py_ssize_t q, float* total,
) noexcept nogil:
    # n is at most TILE. The order of the additions does not depend on it.
    cdef uint8_t leaves[4][TILE]
    cdef Py_ssize_t t = 0, i, k, size = q << depth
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
        find_leaves(features, stride, n, splits + 3 * depth * t, depth, leaves[0])
        if q == 1:
            for i in range(n):
                total[i] += tree[leaves[0][i]]
        else:
            for i in range(n):
                for k in range(q):
                    total[q * i + k] += tree[q * leaves[0][i] + k]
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


cdef struct Pair:
    float gradient
    float curvature


PAIR = np.dtype([("gradient", np.float32), ("curvature", np.float32)])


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
                    add_trees(&self.features[0, start], n, min(<Py_ssize_t>TILE, n - start),
                              &splits[t, 0, 0], &values[t, 0, 0], 1, self.depth, self.q,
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


cdef enum:
    AT_ONCE = 4  # candidate splits that share one pass over the rows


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
