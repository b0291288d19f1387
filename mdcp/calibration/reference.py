"""The calibration rows of a comparison, with their scores in order."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import ndtri

from mdcp import _ranks, masks
from mdcp.arrays import Floats, Ints
from mdcp.caching import cached
from mdcp.calibration.sample import Sample, Side

# Each side, level and rule keeps its own thresholds. Past this many the cache starts afresh.
_MOST_CACHED = 32


@dataclass(frozen=True)
class Reference:
    """Calibration rows in blocks. A new row is compared with one *set*: a run of blocks.

    A set has several blocks when the new row must be predicted differently for different
    calibration rows: under other masks, or by other folds' models.

    Attributes
    ----------
    rows, outputs, weights
        The rows' places among all calibration rows, the model's outputs, and their weights or None.
    offsets
        Where each block starts.
    sets
        The first block of each set, and then their number. None if each block is a set.
    """

    sample: Sample
    rows: Ints
    outputs: Floats
    weights: Floats | None
    offsets: Ints
    sets: Ints | None = None
    _cache: dict[tuple[object, ...], np.ndarray] = field(default_factory=dict, init=False)

    @cached
    def set_offsets(self) -> Ints:
        return self.offsets if self.sets is None else self.offsets[self.sets]

    @cached
    def sizes(self) -> Ints:
        """The rows in each set."""
        return self.set_offsets[1:] - self.set_offsets[:-1]

    @cached
    def totals(self) -> Floats:
        """The weight of each set."""
        if self.weights is None:
            return self.sizes.astype(float)
        return np.bincount(self._set_of_row, self.weights, len(self.sizes)).astype(float)

    @cached
    def lenient(self) -> "Reference | None":
        """The same rows under `Scorer.lenient`, if there is one."""
        if (scorer := self.sample.scorer.lenient) is None:
            return None
        return replace(self, sample=replace(self.sample, scorer=scorer))

    @property
    def _set_of_row(self) -> Ints:
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    def _keep(self, key: tuple[object, ...], value: np.ndarray) -> np.ndarray:
        if len(self._cache) > _MOST_CACHED:
            self._cache.clear()
        self._cache[key] = value
        return value

    def scores(self, side: Side) -> Floats:
        if (found := self._cache.get((side,))) is not None:
            return found
        return self._keep((side,), self.sample.scorer(self.outputs, self.rows, side))

    def table(self, side: Side, by_set: bool) -> Floats:
        """(rows, 2): the scores of each block, or of each set, sorted; and cumulative weights."""
        key = side, by_set or self.sets is None
        if (found := self._cache.get(key)) is not None:
            return found
        table = np.empty((len(self.rows), 2))
        table[:, 0], table[:, 1] = self.scores(side), 1 if self.weights is None else self.weights
        _ranks.accumulate(table, self.set_offsets if by_set else self.offsets)
        return self._keep(key, table)

    def smallest(self, ranks: Callable[[], Ints], side: Side, key: tuple[object, ...]) -> Floats:
        """Each set's score of this rank, from 1; +inf past its end. ``key`` names the ranks."""
        if (found := self._cache.get((side, *key))) is not None:
            return found
        found = _ranks.kth_smallest(self.scores(side), self.set_offsets, ranks())
        return self._keep((side, *key), found)

    def normal_quantiles(self, anchors: Floats, chances: Floats) -> Floats:
        """(anchors, sets): the quantiles of signed scores at ``chances``, with normal scores
        ``anchors``. Beyond its extreme rows a set has normal tails. An empty set gives 0.
        """
        if (found := self._cache.get(("quantiles", len(anchors)))) is not None:
            return found
        out, sets = np.zeros((len(anchors), len(self.sizes))), np.flatnonzero(self.sizes)
        if len(sets):
            (scores, cumulative), of_row = self.table("signed", True).T, self._set_of_row
            first, last = self.set_offsets[sets], self.set_offsets[sets + 1] - 1
            weight = np.diff(cumulative, prepend=0)
            weight[first] = cumulative[first]
            # With equal weights the i-th of n scores stands at i / (n + 1).
            unit = (self.totals / np.maximum(self.sizes, 1))[of_row]
            places = (cumulative + (unit - weight) / 2) / (self.totals[of_row] + unit)
            within = np.clip(chances[:, None], places[first], places[last])
            table = np.column_stack([scores, places])
            right = _ranks.search(table, self.set_offsets, 1, sets, within)
            left = np.maximum(right - 1, first)
            step = np.maximum(places[right] - places[left], 1e-300)
            found = scores[right] - (places[right] - within) / step * (scores[right] - scores[left])
            span = np.maximum(ndtri(places[last]) - ndtri(places[first]), 1.0)
            slope = (scores[last] - scores[first]) / span
            out[:, sets] = found + slope * (anchors[:, None] - ndtri(within))
        return self._keep(("quantiles", len(anchors)), out)

    def isotonic_points(self, label: int) -> tuple[Floats, Ints]:
        """Per set, each distinct probability of a label, its weight, and that of the label's rows.

        Also where each set starts among them.
        """
        order = np.lexsort([self.outputs[label], self._set_of_row])
        chances, of_row = self.outputs[label, order], self._set_of_row
        weights = np.ones(len(order)) if self.weights is None else self.weights[order]
        hits = weights * (self.sample.rows.y[self.rows[order]] == label)
        is_new = (np.diff(chances, prepend=-1) != 0) | (np.diff(of_row, prepend=-1) != 0)
        point = np.cumsum(is_new) - 1
        points = np.column_stack(
            [chances[is_new], *(np.bincount(point, w) for w in (weights, hits))]
        )
        return points, masks.offsets_of(np.bincount(of_row[is_new], minlength=len(self.sizes)))
