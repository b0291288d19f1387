"""Some new rows beside the calibration rows that they are compared with, under one mask.

Thresholds, interval ends, p-values and Venn–Abers pairs are all read from a `Comparison`.
"""

from dataclasses import dataclass

import numpy as np

from mdcp import _ranks, masks, quantiles, threads
from mdcp.arrays import Floats, Ints
from mdcp.caching import cached
from mdcp.calibration.reference import Reference
from mdcp.calibration.sample import Side

# Sums of weights carry rounding error, which must not push a quantile to the next score.
_SLACK = 1 - 1e-12
# A p-value often equals α exactly. It is lowered by the rounding error of 1 - level, so that
# p > 1 - level is false then, as it should be.
_P_ROUNDING = np.finfo(float).eps
# With folds the rank is rounded to the nearest, and not up: CV+ errs on the wide side already.
_FOLD_SPARE = 0.5
_VIEWS_PER_TASK = 1 << 13


@dataclass(frozen=True)
class Comparison:
    """A *view* is a new row as it is predicted for one block of its set of calibration rows.

    Attributes
    ----------
    tests, sets, own_weights : (tests,)
        The new rows' places in their query, their sets in ``reference``, and their weights.
    outputs : (outputs, views)
        Row by row, the model's outputs for each view.
    extra
        Whether these rows only widen an answer that rests on other rows. They then never make it
        infinite: where they are too few for the rank, their largest score stands in.
    spare
        By how many rows the rank is lowered.
    steadied
        Whether a threshold that is low by chance is raised toward the model's own.
    hull
        Whether an interval is the hull of the outcomes that too few views exclude. Otherwise each
        end is a quantile of its own.
    """

    tests: Ints
    sets: Ints
    outputs: Floats
    own_weights: Floats
    reference: Reference
    extra: bool = False
    spare: float = 0
    steadied: bool = False
    hull: bool = False

    @property
    def one_view(self) -> bool:
        """Whether each new row has exactly one view."""
        return self.reference.sets is None

    @cached
    def _first_blocks(self) -> tuple[Ints, Ints]:
        """Each new row's first block, and its number of blocks."""
        if (sets := self.reference.sets) is None:
            return self.sets, np.ones_like(self.sets)
        return sets[self.sets], sets[self.sets + 1] - sets[self.sets]

    def per_view(self, values: np.ndarray) -> np.ndarray:
        """From one value for each row of the query to one for each view."""
        return np.repeat(values[self.tests], self._first_blocks[1])

    def _sum_views(self, values: Floats) -> Floats:
        """(any, tests) from (any, views)."""
        if self.one_view:
            return values
        counts = self._first_blocks[1]
        out, some = np.zeros((len(values), len(counts))), counts > 0
        out[:, some] = np.add.reduceat(values, masks.offsets_of(counts)[:-1][some], axis=1)
        return out

    @property
    def _spare(self) -> float:
        return self.spare + _FOLD_SPARE * (self.reference.sample.n_folds > 1)

    def _ranks(self, level: float) -> Ints:
        sizes = self.reference.sizes
        ranks = np.maximum(quantiles.rank(sizes, level, self._spare), 1)
        return np.minimum(ranks, sizes) if self.extra else ranks

    def _spare_weight(self) -> Floats:
        reference = self.reference
        return self._spare * (reference.totals / np.maximum(reference.sizes, 1))[self.sets]

    def _needs(self, level: float) -> Floats:
        """The weight that must lie at or below each new row's threshold."""
        if self.reference.weights is None:
            return self._ranks(level).astype(float)[self.sets]
        total = self.reference.totals[self.sets]
        need = level * (total + self.own_weights) - self._spare_weight()
        return (np.minimum(need, total) if self.extra else need) * _SLACK

    def thresholds(self, level: float, side: Side = "both") -> Floats:
        """The conformal quantile of each new row's set. Its own weight stands at +inf."""
        reference = self.reference
        if reference.weights is None:
            key = level, self.extra, self.spare
            return reference.smallest(lambda: self._ranks(level), side, key)[self.sets]
        table, offsets = reference.table(side, by_set=True), reference.set_offsets
        (place,) = _ranks.search(table, offsets, 1, self.sets, self._needs(level)[None])
        found = np.append(table[:, 0], np.inf)[place]
        return np.where(place < offsets[self.sets + 1], found, np.inf)

    def interval_ends(self, grid: Floats, knots: Floats, level: float, side: Side) -> Floats:
        """(2, tests): -lower and upper, as quantiles of the ends that each view's scores give."""
        table, offsets = self.reference.table(side, by_set=False), self.reference.offsets
        (first, counts), needs = self._first_blocks, self._needs(level)
        views, out = masks.offsets_of(counts), np.empty((len(first), 2))
        knots, hull = np.ascontiguousarray(knots), self.hull and side == "both"

        def work(span: slice) -> None:
            own = views[span.start : span.stop + 1]
            _ranks.interval_ends(
                table, offsets, first[span], own, grid, knots, needs[span], hull, out[span]
            )

        threads.run(work, threads.spans_by_cost(counts, _VIEWS_PER_TASK))
        return out.T

    def p_values(self, scores: Floats, side: Side = "both") -> Floats:
        """(any, tests), for (any, views) scores: the share of rows that score at least as high."""
        reference = self.reference
        table, offsets = reference.table(side, by_set=False), reference.offsets
        blocks = masks.ranges(*self._first_blocks)
        place = _ranks.search(table, offsets, 0, blocks, scores)
        cumulative = np.append(0, table[:, 1])
        lower = self._sum_views(np.where(place > offsets[blocks], cumulative[place], 0))
        total = reference.totals[self.sets]
        p = 1 - (lower + self._spare_weight()) / np.maximum(total + self.own_weights, 1e-300)
        if self.extra:
            p[lower >= total * _SLACK] = 0
        return np.where(lower > 0, np.maximum(p - _P_ROUNDING, 0), 1)

    def venn_abers(self, label: int) -> Floats:
        """(2, tests): the isotonic fit at each new row, were it not of this label, and were it.

        A row with several views takes their mean probability.
        """
        points, offsets = self.reference.isotonic_points(label)
        chances = self._sum_views(self.outputs[label : label + 1])
        chances = chances / np.maximum(self._first_blocks[1], 1)
        (places,) = _ranks.search(points, offsets, 0, self.sets, chances)
        weights = np.maximum(self.own_weights, 1e-100)
        return _ranks.venn_abers(points, offsets, self.sets, places, chances[0], weights)
