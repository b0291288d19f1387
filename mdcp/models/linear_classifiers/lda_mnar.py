"""LDA in which the pattern of gaps may say something about the class.

A cell is the training rows of one class that have one pattern. Its mean is the class's, plus an
offset that the pattern's cells share, plus one of its own. Offsets are zero in missing columns.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from mdcp import masks, threads
from mdcp.arrays import Floats, Words
from mdcp.gaussian import Gaussian, Scaler, available, shrinkage
from mdcp.masks import Blocks
from mdcp.models.base import Rows, Task
from mdcp.models.linear_classifiers.lda import LDA


class _Partition:
    """Rows in parts that share a key, and with it a mask."""

    def __init__(self, keys: Words, rows: Rows, weights: Floats) -> None:
        self.of_row, self.first = masks.number(keys)
        self.masks, self.seen = rows.masks[self.first], ~np.isnan(rows.matrix[self.first])
        self.weights, self.sizes = weights, np.bincount(self.of_row, weights).astype(float)

    def means(self, values: Floats) -> Floats:
        sums = available.totals(values, self.of_row, len(self.sizes), self.weights)
        return sums / self.sizes[:, None] * self.seen

    def solve(self, model: Gaussian, offsets: Floats) -> Floats:
        """Each part's offset times the inverse covariance of its observed columns."""
        p = offsets.shape[1]
        whole = replace(model, scaler=Scaler(np.zeros(p), np.ones(p))).impute(offsets, self.masks)
        return whole @ model.precision * self.seen

    def trust(self, model: Gaussian, offsets: Floats) -> Floats:
        """The share of each part's offset that chance does not explain."""
        dimensions = (self.seen & (model.scaler.factor > 0)).sum(axis=1)
        squares = (offsets * self.solve(model, offsets)).sum(axis=1)
        return self.sizes / (self.sizes + shrinkage.offset_rows(squares, dimensions, self.sizes))


class InformativeLDA(LDA):
    """Each pattern's own class means and priors, shrunk to the projected ones.

    With ``hard_threshold``, a cell keeps its own mean if its share of the n rows is above
    √(d / n) for d variables, and otherwise takes the projected one. The other options are LDA's.
    """

    description = "LDA (class means and priors for each pattern, shrunk to the projected ones)"

    @threads.serial_blas
    def __init__(
        self, rows: Rows, task: Task, *, hard_threshold: bool = False, **options: Any
    ) -> None:
        if rows.weights is not None:
            rows = rows.take(np.flatnonzero(rows.weights))
        y, weights = self._count_classes(rows, task)
        patterns = _Partition(rows.masks, rows, weights)
        cells = _Partition(masks.keyed(rows.masks, y), rows, weights)
        pattern, label = where = patterns.of_row[cells.first], y[cells.first]

        def offsets(of_patterns: Floats) -> tuple[Floats, Floats, Floats]:
            residuals = self.prepare(rows) - self.rule.means[y]
            whole = patterns.means(residuals)
            shared = whole * of_patterns[:, None]
            return whole, shared, cells.means(residuals) - shared[pattern]

        super().__init__(rows, task, **options)
        of_patterns = np.zeros(len(patterns.sizes))
        if not hard_threshold:
            of_patterns = patterns.trust(self.rule, offsets(of_patterns)[0])
        _, shared, own = offsets(of_patterns)
        if hard_threshold:
            of_cells = (cells.sizes > np.sqrt(task.n_variables * len(rows))).astype(float)
        else:
            of_cells = cells.trust(self.rule, own)

        # The first covariance held the spread between the cells too, so it is fitted again.
        moves = (shared[pattern] + own * of_cells[:, None]) * self.rule.scaler.spread
        super().__init__(replace(rows, matrix=rows.matrix - moves[cells.of_row]), task, **options)
        _, shared, own = offsets(of_patterns)
        own *= of_cells[:, None]
        slopes = cells.solve(self.rule, own)

        # The tables end in an empty cell and an empty pattern, which -1 finds.
        self.patterns = patterns.masks
        self.slopes = np.vstack([slopes, np.zeros(slopes.shape[1])])
        self.cell = np.full((len(self.patterns) + 1, len(self.present)), -1, np.int32)
        self.cell[where] = np.arange(len(slopes))
        counts, shares = np.zeros(self.cell.shape), self.counts / self.counts.sum()
        counts[where] = cells.sizes
        self.shifts = np.log1p(counts / shares / shrinkage.dirichlet_rows(counts[:-1], shares))
        self.shifts[:-1] -= patterns.solve(self.rule, shared) @ self.rule.means.T
        self.shifts[where] -= (slopes * (self.rule.means[label] + shared[pattern] + own / 2)).sum(
            axis=1
        )

    def _scores(self, prepared: Floats, blocks: Blocks) -> Floats:
        scores = super()._scores(prepared, blocks)
        pattern = np.repeat(masks.find(self.patterns, blocks.masks), blocks.sizes)
        x = prepared.take(blocks.rows, axis=0)
        for k, score in enumerate(scores):
            score += self.shifts[pattern, k] + (x * self.slopes[self.cell[pattern, k]]).sum(axis=1)
        return scores
