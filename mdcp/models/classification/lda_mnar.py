"""LDA in which the pattern of gaps may say something about the class.

A subclass is the training rows of one class that have one pattern. Its mean is the class's, plus an
offset that the whole pattern shares, plus one of its own. Offsets are zero in missing columns.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mdcp import masks, threads
from mdcp.arrays import Floats, Ints, Words
from mdcp.gaussian import Gaussian, Scaler, available, shrinkage
from mdcp.masks import Blocks
from mdcp.models.base import Rows, Task
from mdcp.models.classification.base import Targets
from mdcp.models.classification.lda import LDA, fit_lda

# Nothing is kept of a pattern or subclass with fewer rows: it would give those rows away.
_FEWEST_ROWS = 5


@dataclass(frozen=True)
class InformativeLDA(LDA):
    """Each pattern's own class means and priors, as corrections to the projected scores.

    ``subclass`` and ``shifts`` are (patterns + 1, classes), and ``subclass`` points into
    ``slopes``. All three end in a row of no correction, which -1 finds.
    """

    patterns: Words
    subclass: Ints
    slopes: Floats
    shifts: Floats

    @property
    def description(self) -> str:
        return "LDA (class means and priors for each pattern, shrunk to the projected ones)"

    def scores(self, prepared: Floats, blocks: Blocks) -> Floats:
        scores = super().scores(prepared, blocks)
        pattern = np.repeat(masks.find(self.patterns, blocks.masks), blocks.sizes)
        x = prepared.take(blocks.rows, axis=0)
        for k, score in enumerate(scores):
            slopes = self.slopes[self.subclass[pattern, k]]
            score += self.shifts[pattern, k] + (x * slopes).sum(axis=1)
        return scores


class _Partition:
    """Rows in parts that share a key, and with it a mask."""

    def __init__(self, keys: Words, rows: Rows, weights: Floats) -> None:
        self.of_row, self.first = masks.number(keys)
        self.masks, self.seen = rows.masks[self.first], ~np.isnan(rows.matrix[self.first])
        self.weights, self.sizes = weights, np.bincount(self.of_row, weights).astype(float)
        self.kept = np.bincount(self.of_row) >= _FEWEST_ROWS

    def means(self, values: Floats) -> Floats:
        sums = available.totals(values, self.of_row, len(self.sizes), self.weights)
        return sums / self.sizes[:, None] * self.seen

    def solve(self, model: Gaussian, offsets: Floats) -> Floats:
        """Each part's offset times the inverse covariance of its observed columns."""
        p = offsets.shape[1]
        whole = replace(model, scaler=Scaler(np.zeros(p), np.ones(p))).impute(offsets, self.masks)
        return model.structure.solve(whole) * self.seen

    def trust(self, model: Gaussian, offsets: Floats) -> Floats:
        """The share of each part's offset that chance does not explain."""
        dimensions = (self.seen & (model.scaler.factor > 0)).sum(axis=1)
        squares = (offsets * self.solve(model, offsets)).sum(axis=1)
        prior_rows = shrinkage.offset_rows(squares, dimensions, self.sizes)
        return self.kept * self.sizes / (self.sizes + prior_rows)


@threads.serial_blas
def fit_informative_lda(
    rows: Rows, task: Task, *, hard_threshold: bool = False, **options: Any
) -> InformativeLDA:
    """Each subclass is shrunk to the projected class. The other options are `fit_lda`'s.

    With ``hard_threshold``, a subclass keeps its own mean if its share of the n rows is above
    √(d / n) for d variables, and otherwise takes the projected one.
    """
    if rows.weights is not None:
        rows = rows.take(np.flatnonzero(rows.weights))
    targets = Targets.of(rows, task)
    patterns = _Partition(rows.masks, rows, targets.weights)
    subclasses = _Partition(masks.keyed(rows.masks, targets.y), rows, targets.weights)
    pattern, label = where = patterns.of_row[subclasses.first], targets.y[subclasses.first]

    def offsets(rule: Gaussian) -> tuple[Floats, Floats]:
        residuals = rule.scaler(rows.matrix) - rule.means[targets.y]
        return patterns.means(residuals), subclasses.means(residuals)

    rule = fit_lda(rows, task, **options).gaussian
    whole, part = offsets(rule)
    if hard_threshold:
        of_patterns = np.zeros((len(whole), 1))
        large = subclasses.kept & (subclasses.sizes > np.sqrt(task.n_variables * len(rows)))
        of_subclasses = large[:, None].astype(float)
    else:
        of_patterns = patterns.trust(rule, whole)[:, None]
        of_subclasses = subclasses.trust(rule, part - (whole * of_patterns)[pattern])[:, None]

    def trusted(whole: Floats, part: Floats) -> tuple[Floats, Floats]:
        shared = whole * of_patterns
        return shared, (part - shared[pattern]) * of_subclasses

    # The first covariance held the spread between the subclasses too, so it is fitted again.
    shared, own = trusted(whole, part)
    moves = ((shared[pattern] + own) * rule.scaler.spread)[subclasses.of_row]
    lda = fit_lda(replace(rows, matrix=rows.matrix - moves), task, **options)
    rule = lda.gaussian
    shared, own = trusted(*offsets(rule))
    slopes = subclasses.solve(rule, own)

    counts, shares = np.zeros((len(shared), len(lda.priors))), targets.counts / len(rows)
    counts[where] = subclasses.sizes
    shifts = np.log1p(counts / shares / shrinkage.dirichlet_rows(counts, shares))
    shifts -= patterns.solve(rule, shared) @ rule.means.T
    shifts[where] -= (slopes * (rule.means[label] + shared[pattern] + own / 2)).sum(axis=1)
    subclass = np.full(counts.shape, -1)
    subclass[where] = np.where(subclasses.kept, np.cumsum(subclasses.kept) - 1, -1)
    return InformativeLDA(
        lda.present,
        lda.projection,
        lda.priors,
        patterns.masks[patterns.kept],
        _with_last_row(subclass[patterns.kept], -1),
        _with_last_row(slopes[subclasses.kept], 0),
        _with_last_row(shifts[patterns.kept], 0),
    )


def _with_last_row(table: np.ndarray, value: int) -> np.ndarray:
    return np.vstack([table, np.full((1, table.shape[1]), value)])
