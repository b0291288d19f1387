"""The range of each numeric column, and the values that lie too far outside it to be believed.

Everything is judged on a column's distinct values. A code for a gap is then one value however
many rows hold it, and so are the zeros of a zero-inflated column. Each end of a column is judged
by its own tail: the longer the tail, the further beyond it a value may lie.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from mdcp.arrays import Bools, Floats, Ints
from mdcp.errors import DataWarning, warn
from mdcp.frames.numbers import Kind, as_dates

# A value is far when its distance from the middle is some multiple of the last sane value's.
# Larger multiples raise fewer false alarms, and miss more mistakes. This is the least one:
_STRETCH = 3.0
# Past a Pareto tail, the next record exceeds this multiple with probability exp(-_TAIL_RARITY).
_TAIL_RARITY = 6.0
# With k distinct values the tail is poorly known, so the multiple grows by exp(_FEW_VALUES / k).
_FEW_VALUES = 6.0
# Blanking a training cell needs more evidence than labelling a row: this power of the multiple.
_WILD_POWER = 1.5
# A value that looks like a code needs less: this multiple, whatever the tail.
_CODE_STRETCH = 1.5
# Wild values are at most this many distinct ones, or this share. More are a second population.
_MOST_WILD, _MOST_WILD_SHARE = 4, 0.02
# A heap is one value in at least this many rows, and this share of them.
_HEAP_ROWS, _HEAP_SHARE = 4, 0.01
# A larger share of the rows is taken for a code only if its digits or its sign say so.
_LARGEST_HEAP = 0.4
# With fewer distinct values than this, a heap is an ordinary step of a scale.
_MEASURED_VALUES = 10
# A column is searched for wild values only if one gap is this share of its range.
_WIDE_GAP = 0.2
# Of a longer table, about this many rows are sorted, with those that hold more extreme values.
_SORTED_ROWS = 2000
_MOST_NAMED = 5

# 99, 999, 9998, 777, 8888, 99.9 and their kin.
_CODES = np.sort(
    [float(digit * n) for digit in "78" for n in range(2, 11)]
    + [float("9" * n + last) for n in range(1, 10) for last in ("6", "7", "8", "9")]
    + [float("9" * n + last) for n in range(2, 10) for last in (".9", ".99")]
)


@dataclass(frozen=True, eq=False)
class Ranges:
    """What the fitting rows showed of d columns.

    Attributes
    ----------
    kinds : each column's kind, or None for level codes, which are not checked
    sane : (2, d), the least and greatest values that are not wild, rounded outward; infinite for
        level codes
    fences : (2, d), beyond which a new value is far outside; infinite if nothing is known
    """

    names: tuple[str, ...]
    kinds: tuple[Kind | None, ...]
    sane: Floats
    fences: Floats

    @classmethod
    def learn(
        cls,
        values: Floats,
        names: Sequence[str],
        kinds: Sequence[Kind | None],
        others: Floats | None = None,
    ) -> Self:
        """Learn from (n, d) values with NaN in gaps, and warn of codes and wild values.

        Those become the `far_cells` of `values`. The warning also names the far cells of the
        `others`, such as calibration rows, from which nothing is learned.
        """
        numeric = np.array([kind is not None for kind in kinds], dtype=bool)
        dates = np.array([kind == "date" for kind in kinds], dtype=bool)
        with np.errstate(all="ignore"):
            distinct, size = _distinct(values)
            spoilt = _spoilt_columns(values, distinct, size * numeric)
            for v, sane in spoilt.items():
                kept = np.linspace(0, len(sane) - 1, min(len(sane), distinct.shape[1]))
                size[v] = len(kept)
                distinct[v, : len(kept)] = sane[kept.astype(np.intp)]
            ends, fences = _fences(distinct, size, dates)
            ends = _rounded_outward(ends)
        fences[:, size < 2] = ends[:, ~numeric] = [[-np.inf], [np.inf]]
        for v, sane in spoilt.items():
            # A code can be nearer than the fence, as -1 is in a column of ages.
            column = values[:, v]
            wild = column[(column < sane[0]) | (column > sane[-1])]
            gaps = np.array([ends[0, v] / 2 - wild / 2, wild / 2 - ends[1, v] / 2])
            # Powers of two, so that the fences do not give away a training value.
            room = 2 ** np.floor(np.log2(gaps.min(axis=1, where=gaps > 0, initial=np.inf)))
            fences[:, v] = fences[:, v].clip(*(ends[:, v] + [-1, 1] * room))
        ranges = cls(tuple(names), tuple(kinds), ends, fences)
        if spoilt or (others is not None and ranges.far_cells(others).any()):
            shown = values if others is None else np.concatenate([values, others])
            warn(
                "Some values look like mistakes, or like codes for a gap: "
                f"{ranges._describe(shown, ranges.far_cells(shown), 'the others run')}. "
                "Correct them, or replace them with NaN.",
                DataWarning,
            )
        return ranges

    def far_cells(self, values: Floats) -> Bools:
        """Mark the cells of (n, d) new values that are far outside the range."""
        far = (values < self.sane[0]) | (values > self.sane[1])
        if far.any():
            rows, columns = np.divmod(np.flatnonzero(far), far.shape[1])
            found, (low, high) = values[rows, columns], self.sane[:, columns]
            beyond = (found < self.fences[0, columns]) | (found > self.fences[1, columns])
            # A long tail can hide a code, which gives itself away by three or more digits.
            apart = (found > np.maximum(100, high + (high - low) / 2)) | ((found < 0) & (low >= 0))
            far[rows, columns] = beyond | (apart & _are_codes(found))
        return far

    def check(self, values: Floats) -> Bools | None:
        """Mark the rows that have a far cell, with one warning. None if there are none."""
        far = self.far_cells(values)
        if not far.any():
            return None
        warn(
            "Some values are far outside the training range: "
            f"{self._describe(values, far, 'training ran')}. Those rows are labelled "
            "'approximate'. Check the units, and replace any code for a gap with NaN.",
            DataWarning,
        )
        return np.asarray(far.any(axis=1))

    def _describe(self, values: Floats, marked: Bools, whose: str) -> str:
        columns = np.flatnonzero(marked.any(axis=0))
        notes = []
        for v in columns[:_MOST_NAMED]:
            found, counts = np.unique(values[marked[:, v], v], return_counts=True)
            commonest = found[np.argsort(-counts, kind="stable")[:3]]
            shown = ", ".join(_as_text(commonest, self.kinds[v]))
            more = " and more" if len(found) > len(commonest) else ""
            rows = f"{counts.sum():,} rows" if counts.sum() > 1 else "1 row"
            low, high = _as_text(self.sane[:, v], self.kinds[v])
            notes.append(
                f"{self.names[v]!r} has {shown}{more} in {rows}, where {whose} from {low} to {high}"
            )
        if others := [repr(self.names[v]) for v in columns[_MOST_NAMED:]]:
            more = f" and {len(others) - 20:,} more" if len(others) > 20 else ""
            notes.append(f"likewise {', '.join(others[:20])}{more}")
        return "; ".join(notes)


def _rounded_outward(ends: Floats) -> Floats:
    """The (2, d) ends to four digits of their span, so that a saved fit holds no exact value."""
    span = np.where(ends[1] > ends[0], ends[1] - ends[0], np.abs(ends[0]))
    scale, outward = 10 ** (3 - np.floor(np.log10(span))).clip(0), np.array([[-1], [1]])
    steps = np.rint(ends * scale)
    rounded = (steps + outward * (outward * (steps / scale - ends) < 0)) / scale
    return np.where(np.isfinite(rounded) & (outward * (rounded - ends) >= 0), rounded, ends) + 0.0


def _as_text(values: Floats, kind: Kind | None) -> list[str]:
    if kind == "date":
        return list(np.datetime_as_string(as_dates(values).to_numpy(), unit="D"))
    unit = " days" if kind == "duration" else ""
    return [f"{value:.{6 if abs(value) < 1e5 else 12}g}{unit}" for value in values]


def _distinct(values: Floats) -> tuple[Floats, Ints]:
    """Each column's distinct values as a row, sorted and padded with NaN, and their number."""
    n, d = values.shape
    if n > 2 * _SORTED_ROWS:
        step = n // _SORTED_ROWS
        # A column that the sample finds empty gets limits that all its values exceed.
        low = np.fmin.reduce(values[::step], initial=np.inf)
        high = np.fmax.reduce(values[::step], initial=-np.inf)
        chosen = np.zeros(n, dtype=bool)
        chosen[::step] = True
        chosen[np.flatnonzero((values < low) | (values > high)) // d] = True
        values = values[chosen]
    found = np.full((d, len(values) + 2), np.nan)
    found[:, : len(values)] = values.T
    found.sort()
    found[:, 1:][found[:, 1:] == found[:, :-1]] = np.nan
    found.sort()
    return found, np.isnan(found).argmax(axis=1)


def _stretch(middle: Floats, quartile: Floats, end: Floats, size: Ints) -> Floats:
    """How many times further from the middle than `end` a value may lie, among `size` values."""
    # The Pareto index of the tail from the quartile to the end, less that of evenly spread values.
    index = np.log((end - middle) / (quartile - middle) / 2) / np.log(2 + size / 4)
    return np.fmax(_STRETCH, np.exp(_TAIL_RARITY * index)) * np.exp(_FEW_VALUES / size)


def _quantiles(distinct: Floats, rows: Ints | int, size: Ints, shares: list[float]) -> Floats:
    """Shape (shares, len(size)): quantiles of the first `size` values in `rows` of `distinct`."""
    place = np.multiply.outer(shares, np.maximum(size - 1, 0))
    below, above = (distinct[rows, at.astype(np.intp)] for at in (place, np.ceil(place)))
    return below + place % 1 * (above - below)


def _fences(distinct: Floats, size: Ints, dates: Bools) -> tuple[Floats, Floats]:
    """The (2, d) ends of the columns, and the fences beyond them."""
    found = _quantiles(distinct, np.arange(len(size)), size, [0, 1, 0.25, 0.75, 0.5])
    ends, quartiles, middle = found[:2], found[2:4], found[4]
    fences = middle + (ends - middle) * _stretch(middle, quartiles, ends, size)
    floor = _floor(distinct[:, :_MEASURED_VALUES], middle, ends[1])
    fences[0] = np.where((ends[0] >= 0) & ~dates, np.fmax(fences[0], floor), fences[0])
    return ends, fences


def _floor(lowest: Floats, middle: Floats, high: Floats) -> Floats:
    """The least believable value of columns with no negative one, from their `lowest` values.

    A column stops at zero if it reaches zero or leans on it. Another may only happen to be
    positive: the more its lowest values thin out, the further its tail may run on.
    """
    low, steps = lowest[:, 0], lowest[:, 1:] - lowest[:, :-1]
    holes = np.nansum(steps - np.fmin.reduce(steps, axis=1)[:, None], axis=1)
    stops = (low == 0) | (high - middle > 2 * (middle - low))
    return np.where(stops, 0.0, np.minimum(0.0, low - _STRETCH * holes))


def _spoilt_columns(values: Floats, distinct: Floats, size: Ints) -> dict[int, Floats]:
    """The sane distinct values of each column that also has wild ones."""
    columns, low = np.arange(len(size)), distinct[:, 0]
    span = distinct[columns, size - 1] - low
    gap = np.fmax.reduce(distinct[:, 1:] - distinct[:, :-1], axis=1)
    # Evenly spaced values, such as level codes, have no gap that stands out.
    gapped = (gap > _WIDE_GAP * span) & (gap * (size - 1) > 1.01 * span)
    few_negative = (low < 0) & (low % 1 == 0) & ((distinct < 0).sum(axis=1) <= _MOST_WILD)
    spoilt = {}
    for v in np.flatnonzero((gapped | few_negative) & (size > 2)).tolist():
        column = values[:, v]
        found, counts = np.unique(column[~np.isnan(column)], return_counts=True)
        stop = _sane_count(found, counts)
        start = stop - _sane_count(-found[:stop][::-1], counts[:stop][::-1])
        start += _negative_codes(found[start:stop], counts[start:stop])
        if stop - start < len(found):
            spoilt[v] = found[start:stop]
    return spoilt


def _are_codes(values: Floats) -> Bools:
    sizes = np.abs(values)
    return _CODES.take(np.searchsorted(_CODES, sizes), mode="clip") == sizes


def _is_heap(counts: Ints, total: int) -> Bools:
    return counts >= max(_HEAP_ROWS, _HEAP_SHARE * total)


def _sane_count(found: Floats, counts: Ints) -> int:
    """How many of a column's sorted distinct values come before the wild ones at the top."""
    size = len(found)
    most = max(_MOST_WILD, int(_MOST_WILD_SHARE * size))
    cuts = np.arange(max(2, size - most, (size + 1) // 2), size)
    middle = (found[(cuts - 1) // 2] + found[cuts // 2]) / 2
    ratios = (found[cuts] - middle) / (found[cuts - 1] - middle)
    wide = ratios > _CODE_STRETCH
    if not wide.any():
        return size
    cuts, ratios = cuts[wide], ratios[wide]
    middle, quartile, end = _quantiles(found[None], 0, cuts, [0.5, 0.75, 1])
    stretches = _stretch(middle, quartile, end, cuts)
    for cut, ratio, stretch in zip(cuts.tolist(), ratios, stretches, strict=True):
        beyond, heaps = found[cut:], _is_heap(counts[cut:], counts.sum())
        shares = counts[cut:] / counts.sum()
        if _are_codes(beyond).all():
            needed = (_CODE_STRETCH if heaps.any() else _STRETCH) * (1 + 3 / cut)
        elif (heaps & ((beyond <= 0) | (beyond % 1 != 0) | (shares > _LARGEST_HEAP))).any():
            # Such a heap is a floor: zero, a detection limit, or either of them after scaling.
            continue
        elif heaps.all() and cut >= _MEASURED_VALUES:
            needed = stretch
        else:
            needed = stretch**_WILD_POWER
        if ratio > needed:
            return cut
    return size


def _negative_codes(found: Floats, counts: Ints) -> int:
    """How many of the lowest values are codes such as -9 in a column of amounts, however near."""
    cut = int(np.searchsorted(found, 0))
    codes, rest = found[:cut], found[cut:]
    if not 0 < cut <= _MOST_WILD or len(rest) < 2:
        return 0
    if _are_codes(codes).all():
        return cut
    if (codes % 1).any() or not _is_heap(counts[:cut], counts.sum()).any():
        return 0
    # Values that run on through zero in equal steps are a scale.
    if rest[0] - codes[-1] == rest[1] - rest[0]:
        return 0
    apart = codes[0] == -9 or -codes[-1] > _STRETCH * rest[-1]
    return cut if apart or len(rest) >= _MEASURED_VALUES else 0
