"""A category with many levels as one column: the shrunken effect of each row's level."""

from dataclasses import dataclass
from math import prod
from typing import Self

import numpy as np

from mdcp.arrays import Floats, Ints, Words
from mdcp.gaussian import Scaler
from mdcp.models.base import Rows, Task
from mdcp.models.ridge import Ridge
from mdcp.models.training_set import inner_parts

# Up to this many indicator columns are cheap, and let trees treat each level in its own way.
_MOST_INDICATORS = 15
# Rounds of fitting the other columns and each category in turn.
_SWEEPS = 10


@dataclass(frozen=True)
class Category:
    """Indicator columns from ``start`` on. The first effect is that of a row with all of them 0."""

    start: int
    effects: Floats

    @property
    def span(self) -> slice:
        return slice(self.start, self.start + len(self.effects) - 1)


@dataclass(frozen=True)
class CompactDesign:
    """The design columns that are ``kept``, followed by one column for each of ``categories``.

    A category may be there several times, with its effects on several targets.
    """

    kept: Ints
    categories: tuple[Category, ...]

    @classmethod
    def learn(cls, rows: Rows, task: Task, target: Floats) -> tuple[Self, Floats]:
        """Also returns the training matrix, where no row's effects depend on its own fold."""
        spans, is_kept = _long_categories(task), np.ones(len(task.columns), bool)
        if not spans:
            return cls(is_kept.nonzero()[0], ()), rows.matrix
        for span in spans:
            is_kept[span] = False
        others = rows.matrix.compress(is_kept, axis=1)
        codes = [_codes(rows.matrix[:, span]) for span in spans]
        weights, parts = rows.relative_weights(), inner_parts(rows, task)[1]

        ridge, target = Ridge.of(Scaler.learn(others)(others)), target - target.mean()
        penalty = ridge.penalty(target)
        fitted, held_out = np.zeros((2, len(spans), len(rows)))
        categories, history = {}, []
        for _ in range(_SWEEPS):
            history.append(fitted.copy())
            if len(history) == 3:
                fitted = _extrapolate(*history)
                history = [fitted.copy()]
            residuals = target - fitted.sum(axis=0)
            residuals -= residuals.mean() + ridge.fitted(residuals, penalty)
            for c, span in enumerate(spans):
                residuals += fitted[c]
                size = span.stop - span.start + 1
                effects, held_out[c] = _effects(codes[c], size, residuals, weights, parts)
                fitted[c] = np.append(effects, 0)[codes[c]]
                residuals -= fitted[c]
                categories[c] = Category(span.start, effects)
        design = cls(is_kept.nonzero()[0], tuple(categories.values()))
        return design, np.hstack([others, held_out.T])

    def __call__(self, matrix: Floats) -> Floats:
        if not self.categories:
            return matrix
        columns = [np.append(c.effects, np.nan)[_codes(matrix[:, c.span])] for c in self.categories]
        return np.column_stack([matrix.take(self.kept, axis=1), *columns])

    def sources(self, task: Task) -> Words:
        """Per column, the mask of the variables that it depends on."""
        return task.sources[[*self.kept.tolist(), *(c.start for c in self.categories)]]

    def expand(self, intercept: float, slopes: Floats) -> tuple[float, Floats]:
        """The same linear function, on the columns of the full design."""
        spans = {category.start: len(category.effects) - 1 for category in self.categories}
        full = np.zeros(len(self.kept) + sum(spans.values()))
        full[self.kept] = slopes[: len(self.kept)]
        for category, slope in zip(self.categories, slopes[len(self.kept) :], strict=True):
            full[category.span] += slope * (category.effects[1:] - category.effects[0])
            intercept += slope * category.effects[0]
        return intercept, full


def _extrapolate(first: Floats, second: Floats, third: Floats) -> Floats:
    """Where a slowly converging sequence is heading (Irons and Tuck, 1969)."""
    step, bend = third - second, third - 2 * second + first
    return third - step * (np.vdot(step, bend) / (np.vdot(bend, bend) + 1e-12))


def _long_categories(task: Task) -> list[slice]:
    """The columns of each main effect that has too many indicators."""
    spans, start = [], 0
    for term in task.encoding.terms:
        width = prod(len(part.names) for part in term)
        if width > _MOST_INDICATORS and len(term) == 1 and term[0].indicated is not None:
            spans.append(slice(start, start + width))
        start += width
    return spans


def _codes(indicators: Floats) -> Ints:
    """0 for a row with no indicator set, j + 1 for indicator j, and -1 for a gap."""
    codes = indicators @ np.arange(1.0, indicators.shape[1] + 1)
    return np.where(np.isnan(codes), -1, codes).astype(np.intp)


def _effects(
    codes: Ints, size: int, y: Floats, weights: Floats, parts: Ints
) -> tuple[Floats, Floats]:
    """Each level's random effect on a centred y, and each row's from the other parts alone."""
    weights, n_parts = weights * (codes >= 0), int(parts.max()) + 1
    cells = parts * size + codes.clip(0)
    counts, sums = (
        np.bincount(cells, each, n_parts * size).reshape(n_parts, size)
        for each in (weights, weights * y)
    )
    count, total = counts.sum(axis=0), sums.sum(axis=0)
    # One-way analysis of variance gives the shrinkage. One row's worth of doubt on each side keeps
    # it positive and finite.
    n, levels, squares = max(count.sum(), 1), np.count_nonzero(count), weights @ y**2 + 1e-12
    between = (total**2 / np.maximum(count, 1e-12)).sum()
    noise = (squares - between + squares / n) / (max(n - levels, 0) + 1)
    penalty = noise * n / max(between - levels * noise, noise)
    others = (total - sums) / (count - counts + penalty)
    return total / (count + penalty), np.where(codes >= 0, others.ravel()[cells], np.nan)
