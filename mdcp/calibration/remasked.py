"""Comparing new rows with calibration rows after hiding the same variables in both."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

from mdcp import masks, threads
from mdcp.arrays import Floats, Ints, Words
from mdcp.calibration.comparison import Comparison
from mdcp.calibration.reference import Reference
from mdcp.calibration.sample import Prepared, Query, Sample
from mdcp.masks import Blocks, SubsetIndex

# Where a new row is predicted under many masks, a set serves at most this many new rows at a time.
_NESTED_ROWS = 64
# A service asks for one row at a time, with the same few patterns. The re-masked rows of this many
# patterns are kept, if they are at most so many.
_KEPT_PATTERNS, _KEPT_ROWS = 128, 512

# Work that makes a comparison of bounded size.
Batch = Callable[[], Comparison]


class Remasker:
    """Compares each new row with the calibration rows that lack at most ``extra`` more variables.

    Both rows of a pair are masked to the union of their masks. ``hull`` is as in `Comparison`.
    """

    def __init__(self, sample: Sample, extra: int = 0, hull: bool = False) -> None:
        self.sample, self.extra, self.hull = sample, min(extra, sample.n_variables), hull
        self.index = SubsetIndex(sample.masks, sample.n_variables)
        self.most_views = sample.n_folds * (len(masks.group(sample.masks)) if extra else 1)
        self._kept = lru_cache(_KEPT_PATTERNS)(self._single_reference)

    def count(self, patterns: Words) -> Ints:
        """How many rows qualify for each pattern."""
        if self.extra == self.sample.n_variables:
            return np.full(len(patterns), len(self.sample))
        return self.index.count(patterns, self.extra)

    def _select(self, patterns: Words, counts: Ints) -> Blocks:
        if self.extra == self.sample.n_variables:
            rows = masks.ranges(np.zeros_like(counts), counts)
            return Blocks(patterns, masks.offsets_of(counts), rows)
        return self.index.select(patterns, counts, self.extra)

    def batches(self, query: Query, patterns: Blocks, counts: Ints) -> list[Batch]:
        """Each block of new rows is masked to its mask, and gets the first ``counts`` rows."""
        model = self.sample.prepared.models[0]
        patterns, source = patterns.cut(_NESTED_ROWS if self.extra else model.batch_rows)
        counts = counts[source]
        views = np.minimum(np.maximum(counts, 1), self.most_views)
        costs = counts + (patterns.sizes + model.mask_cost) * views
        compare = self._one_view if self.sample.n_folds == 1 else self._many_views
        if self.extra:
            # Nearly every pair has a mask of its own, so its two rows are predicted together.
            joint = Prepared.of(
                self.sample.prepared.models, self.sample.rows.followed_by(query.rows)
            )
            compare = partial(self._many_views, joint=joint)
        return [
            partial(compare, query, patterns.part(span), counts[span])
            for span in threads.spans_by_cost(costs, model.batch_rows)
        ]

    def _reference(self, blocks: Blocks, outputs: Floats, sets: Ints | None = None) -> Reference:
        sample = self.sample
        weights = None if sample.masses is None else sample.masses[blocks.rows]
        return Reference(
            sample, sample.position[blocks.rows], outputs, weights, blocks.offsets, sets
        )

    def _masked(self, patterns: Words, counts: Ints) -> Reference:
        chosen = self._select(patterns, counts)
        return self._reference(chosen, self.sample.outputs(chosen))

    def _single_reference(self, mask: bytes, count: int) -> Reference:
        return self._masked(np.frombuffer(mask, np.uint64)[None], np.array([count]))

    def _one_view(self, query: Query, tests: Blocks, counts: Ints) -> Comparison:
        if len(tests.rows) == 1 and counts[0] <= _KEPT_ROWS:
            reference = self._kept(tests.masks.tobytes(), int(counts[0]))
        else:
            reference = self._masked(tests.masks, counts)
        sets = tests.block_of
        if (tests.masks[sets] == query.rows.masks[tests.rows]).all():
            outputs = query.mean_outputs.take(tests.rows, axis=1)
        else:
            outputs = query.prepared.outputs(tests)
        return Comparison(tests.rows, sets, outputs, query.weights[tests.rows], reference)

    def _many_views(
        self, query: Query, tests: Blocks, counts: Ints, joint: Prepared | None = None
    ) -> Comparison:
        # A block is a set's rows that share a union mask and a fold. Blocks are numbered as they
        # first appear, so each set's blocks are consecutive.
        sample, chosen = self.sample, self._select(tests.masks, counts)
        of_row, fold = chosen.block_of, sample.folds[chosen.rows]
        blocks, first = masks.group_by(
            chosen.masks[of_row] | sample.masks[chosen.rows], of_row, fold
        )
        blocks = replace(blocks, rows=chosen.rows[blocks.rows])
        of_block, fold = of_row[first], fold[first]
        n_blocks = np.bincount(of_block, minlength=len(tests))
        sets = masks.offsets_of(n_blocks)

        # New rows are predicted block by block, and wanted row by row.
        seen, own = replace(tests.take(of_block), masks=blocks.masks), tests.block_of
        block = masks.ranges(sets[own], n_blocks[own])
        views = seen.offsets[block] + np.repeat(
            np.arange(len(own)) - tests.offsets[own], n_blocks[own]
        )
        if joint is None:
            theirs, ours = sample.outputs(blocks, fold), query.prepared.outputs(seen, fold)
        else:
            # In each block the calibration rows come first, and then the new ones.
            first = np.arange(len(blocks.rows)) + seen.offsets[blocks.block_of]
            second = np.arange(len(seen.rows)) + blocks.offsets[seen.block_of + 1]
            rows = np.empty(len(first) + len(second), np.intp)
            rows[first], rows[second] = sample.position[blocks.rows], len(sample.rows) + seen.rows
            ours = joint.outputs(Blocks(blocks.masks, blocks.offsets + seen.offsets, rows), fold)
            theirs, views = ours.take(first, axis=1), second[views]
        reference, weights = self._reference(blocks, theirs, sets), query.weights[tests.rows]
        outputs = ours.take(views, axis=1)
        return Comparison(tests.rows, own, outputs, weights, reference, hull=self.hull)
