"""Whether new rows look like the calibration rows: in their patterns, gaps and values.

Shares are compared by Fisher's exact test, and numbers by the Kolmogorov-Smirnov test. Both take
each side at its effective size, so that weights and clusters raise no false alarm.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from mdcp import masks
from mdcp.arrays import Bools, Floats, Ints, Words
from mdcp.errors import DataError
from mdcp.frames import Schema, patterns
from mdcp.frames.levels import Levels
from mdcp.models import Rows

PATTERNS = "(patterns)"
# The chance that a table from the same population is flagged anywhere.
_FALSE_ALARMS = 0.05
# Of many levels or patterns, this many of the commonest are tested singly, and the rest as one.
_MOST_CATEGORIES = 30
# A category with fewer rows than this is always among the rest.
_FEW_ROWS = 5
# A value in more than this share of the rows hides the others, so they are also tested alone.
_HEAP_SHARE = 0.5
# The correlation within groups is measured at these quantiles, and bounded with this confidence.
_CUTS, _CONFIDENCE = (0.1, 0.3, 0.5, 0.7, 0.9), 0.99
_MEASURES = {"date": "mean, in days since 1970", "duration": "mean, in days"}


def drift(
    schema: Schema, before: Rows, now: Rows, prevalence: Floats | None = None
) -> pd.DataFrame:
    """The table of `Fit.drift`.

    `prevalence` is how many randomly drawn rows each row of `before` stands for.
    If only `before` has groups, the new rows are taken to be just as clustered.
    """
    old, new = _Sample.of(before), _Sample.of(now)
    if prevalence is not None:
        # However many rows a pattern gave, its share is known only as well as the draw showed it.
        worth = min(1.0, prevalence @ prevalence / prevalence.sum())
        old = _Sample(old.weights * prevalence, old.groups, worth=worth)
    if not new.weights.any():
        raise DataError("There are no rows to compare. Pass at least one, with a positive weight.")
    if now.groups is None and before.groups is not None:
        new = _Sample(new.weights, None, crowding=old.size_at(0.0) / old.size)

    # Columns are read one at a time, so each is made contiguous.
    old_values, new_values = (np.ascontiguousarray(rows.values.T) for rows in (before, now))
    old_gaps, new_gaps = np.isnan(old_values), np.isnan(new_values)
    missing = [
        np.append(sample.share(gaps.sum(axis=0) > 0), [sample.share(each) for each in gaps])
        for sample, gaps in ((old, old_gaps), (new, new_gaps))
    ]
    found = [_patterns(schema, old, before.masks, new, now.masks)]
    for v, field in enumerate(schema.fields):
        sides = (*old.observed(old_values[v]), *new.observed(new_values[v]))
        if isinstance(field, Levels):
            found.append(_categories([str(level) for level in field.values], *sides))
        else:
            found.append(_numbers(_MEASURES.get(field.kind, "mean"), *sides))
    measure, centre_before, centre_now, p_values = zip(*found, strict=True)

    # Bonferroni's correction, over the two tests of each row of the table.
    p = np.array([_fisher(missing[0], old.size, missing[1], new.size), p_values])
    p = np.minimum(1, p * p.size)
    flagged = p < _FALSE_ALARMS
    change = np.array(["", "gaps", "values", "gaps and values"])[flagged[0] + 2 * flagged[1]]
    change[0] = "gaps" if change[0] else ""
    return pd.DataFrame(
        {
            "variable": patterns.text_column([PATTERNS, *schema.names]),
            "missing_before": missing[0],
            "missing_now": missing[1],
            "centre_before": centre_before,
            "centre_now": centre_now,
            "measure": patterns.text_column(measure),
            "p_value": p.min(axis=0),
            "change": patterns.text_column(change),
            "verdict": patterns.text_column(np.where(flagged.any(axis=0), "shifted", "ok")),
        }
    )


@dataclass(frozen=True)
class _Sample:
    """How some rows were drawn.

    Where `groups` are unknown, `crowding` is their usual size. `worth` scales the effective size.
    """

    weights: Floats
    groups: Ints | None
    crowding: float = 1.0
    worth: float = 1.0

    @classmethod
    def of(cls, rows: Rows) -> Self:
        weights = np.ones(len(rows)) if rows.weights is None else rows.weights
        return cls(weights / (weights.max(initial=0) or 1), rows.groups)

    @property
    def size(self) -> float:
        """The effective size, as if the rows of a group were copies of each other."""
        return self.size_at(1.0)

    def size_at(self, correlation: float) -> float:
        """Kish's effective size, with this correlation between the rows of a group."""
        alone = self.weights @ self.weights
        if self.groups is None:
            together = alone * self.crowding
        else:
            together = np.square(np.bincount(self.groups, self.weights)).sum()
        variance = alone + correlation * (together - alone)
        return float(self.worth * self.weights.sum() ** 2 / variance) if alone else 0.0

    def correlation(self, values: np.ndarray) -> float:
        """An upper limit to the correlation within groups of lying below any one value."""
        from scipy.special import chdtri

        if self.groups is None:
            return 1.0
        _, groups, sizes = np.unique(self.groups, return_inverse=True, return_counts=True)
        sides = [values <= cut for cut in np.quantile(values, _CUTS)] if len(sizes) > 1 else []
        between = [
            sizes @ np.square(np.bincount(groups, side) / sizes - side.mean()) / side.var()
            for side in sides
            if not side.all()
        ]
        if not between:
            return 1.0
        allowance = len(sizes) / chdtri(len(sizes) - 1, _CONFIDENCE)
        return min(1.0, allowance * max(between) / len(values))

    def share(self, values: Floats | Bools) -> float:
        """The weighted mean, or NaN if there are no rows."""
        total = self.weights.sum()
        return float((self.weights * values).sum() / total) if total else np.nan

    def where(self, kept: Bools, values: Floats) -> tuple[Self, Floats]:
        groups = None if self.groups is None else self.groups[kept]
        return replace(self, weights=self.weights[kept], groups=groups), values[kept]

    def observed(self, values: Floats) -> tuple[Self, Floats]:
        return self.where(~np.isnan(values), values)

    def shares(self, codes: np.ndarray, n_codes: int) -> Floats:
        """The weighted share of each code; all NaN if there are no rows."""
        sums = np.bincount(codes.astype(np.intp), self.weights, n_codes)
        return sums / (sums.sum() or np.nan)


class _Finding(NamedTuple):
    measure: str
    centre_before: float
    centre_now: float
    p_value: float


def _fisher(old: Floats, n_old: float, new: Floats, n_new: float) -> Floats:
    """Two-sided p-values for pairs of shares, in samples of these effective sizes."""
    from scipy.stats import hypergeom

    n_old, n_new = max(round(n_old), 1), max(round(n_new), 1)
    k_old, k_new = np.rint(old * n_old), np.rint(new * n_new)
    total, marked = n_old + n_new, k_old + k_new
    # The tail is that of the side with the larger share.
    k, n = np.where(old > new, k_old, k_new), np.where(old > new, n_old, n_new)
    return np.minimum(1, 2 * hypergeom.sf(k - 1, total, marked, n))


def _categories(
    names: list[str], old: _Sample, x: np.ndarray, new: _Sample, z: np.ndarray
) -> _Finding:
    """Test each common category's share, and report the one that moved most."""
    if not names or not old.size:
        return _Finding("share", np.nan, np.nan, 1.0)
    before, now = old.shares(x, len(names)), new.shares(z, len(names))
    if not new.size:
        return _Finding(f"share of {names[before.argmax()]}", before.max(), np.nan, 1.0)
    # The choice must say nothing of the difference. So it rests on both sides together, and
    # categories that tie are all kept or all pooled: their order is that of the two tables.
    counts = before * old.size + now * new.size
    runner_up = np.sort(counts)[::-1][_MOST_CATEGORIES:].max(initial=0)
    rare = np.rint(counts) < max(_FEW_ROWS, round(runner_up) + 1)
    tested = [np.append(s[~rare], s[rare].sum()) if rare.any() else s for s in (before, now)]
    p = _fisher(tested[0], old.size, tested[1], new.size)
    moved = np.abs(now - before).round(12).argmax()
    return _Finding(f"share of {names[moved]}", before[moved], now[moved], p.min() * len(p))


def _patterns(schema: Schema, old: _Sample, x: Words, new: _Sample, z: Words) -> _Finding:
    """Test the common patterns' shares, and the number of gaps in a row for the rare ones' sake."""
    both = np.concatenate([x, z])
    ids, first = masks.number(both)
    names = ("pattern " + patterns.names(both[first], schema.names)).tolist()
    found = _categories(names, old, ids[: len(x)], new, ids[len(x) :])
    counts = _smirnov(old, patterns.count_missing(x), new, patterns.count_missing(z))
    return found._replace(p_value=2 * min(found.p_value, counts))


def _numbers(measure: str, old: _Sample, x: Floats, new: _Sample, z: Floats) -> _Finding:
    p = _smirnov(old, x, new, z)
    both = np.concatenate([x, z])
    heap = np.median(both) if len(both) else np.nan
    if np.count_nonzero(both == heap) > _HEAP_SHARE * len(both):
        p = 2 * min(p, _smirnov(*old.where(x != heap, x), *new.where(z != heap, z)))
    return _Finding(measure, old.share(x), new.share(z), p)


def _smirnov(old: _Sample, x: np.ndarray, new: _Sample, z: np.ndarray) -> float:
    """The p-value of the largest distance between two weighted distribution functions."""
    from scipy.special import kolmogorov

    correlation = old.correlation(x)
    n_old, n_new = old.size_at(correlation), new.size_at(correlation)
    if not (n_old and n_new):
        return 1.0
    values, codes = np.unique(np.concatenate([x, z]), return_inverse=True)
    steps = old.shares(codes[: len(x)], len(values)) - new.shares(codes[len(x) :], len(values))
    distance = np.abs(steps.cumsum()).max()
    return float(kolmogorov(distance * np.sqrt(n_old * n_new / (n_old + n_new))))
