"""Find the rows in which a spreadsheet sums or averages other rows."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from mdcp.arrays import Bools, Floats, Ints
from mdcp.errors import DataWarning, warn
from mdcp.frames.cells import clean, listing
from mdcp.frames.lookup import column
from mdcp.frames.numbers import numbers_among

_CAPTION = re.compile(r"\b(sub)?totals?\b|^\W*(sum|all|overall|average|mean)\W*$", re.I)
# Rows tried in each place. Under a table, these may be its total, its mean and a note or two.
_SUSPECTS = 5
# A file may show a total, or its terms, rounded. More slack would let real rows match.
_ROUNDING = 1e-3
# Small counts, and numbers of both signs, add up to one of their own by chance. So without a
# caption a sum needs many terms, and must be several times the largest or hold in several columns.
_CONVINCING_TERMS = 10
_CONVINCING_SIZE = 3
_CONVINCING_COLUMNS = 3


def find_totals(frame: pd.DataFrame, names: Iterable[str]) -> Ints:
    """The positions of rows that sum up others, with a warning that they are left out.

    `names` are the columns in use, the outcome first.
    """
    columns = [x for name in names if (x := numbers_among(column(frame, name))) is not None]
    if not columns or not len(frame):
        return np.empty(0, np.intp)
    with np.errstate(all="ignore"):
        found = _Sheet(frame, columns).totals()
    if len(found):
        warn(
            "Rows that hold the totals or means of other rows are left out. Their index is "
            f"{listing(frame.index[found].tolist())}. Drop them to silence this warning.",
            DataWarning,
        )
    return found


def without_totals(frame: pd.DataFrame, names: Iterable[str]) -> pd.DataFrame:
    """The frame less those rows. They must leave it, or their captions would be read as values."""
    totals = find_totals(frame, names)
    return frame.iloc[np.delete(np.arange(len(frame)), totals)] if len(totals) else frame


def _near(given: Floats, computed: Floats) -> Bools:
    return np.abs(given - computed) < _ROUNDING * np.abs(computed)


class _Sheet:
    """The (columns, rows) numbers of a frame, with 0 in place of gaps."""

    def __init__(self, frame: pd.DataFrame, columns: list[Floats]) -> None:
        self.frame, self.values = frame, np.array(columns)
        self.present = np.isfinite(self.values)
        self.values[~self.present] = 0.0

    def totals(self) -> Ints:
        rows = np.arange(len(self.frame))
        if found := self._subtotals():
            rows = np.delete(rows, found)
        for row in self._footer_suspects(rows):
            if self._sums_up(row, np.setdiff1d(rows[rows < row], found, assume_unique=True)):
                found.append(row)
        # A total that was put first, or sorted in among the rows, is half its column's sum.
        rows = np.setdiff1d(rows, found, assume_unique=True) if found else rows
        lead = self.values[0, rows]
        largest = np.abs(lead).argmax()
        is_half = _near(lead[largest], lead.sum() - lead[largest])
        if is_half and self._sums_up(rows[largest], np.delete(rows, largest)):
            found.append(rows[largest])
        return np.array(sorted(found), np.intp)

    def _subtotals(self) -> list[int]:
        """Rows that each close the run since the one before, going by the first column."""
        found: list[int] = []
        lead, start = self.values[0], 0
        while True:
            closes = _near(lead[start + 1 :], np.cumsum(lead[start:-1]))
            ends = (start + 1 + np.flatnonzero(closes)[:_SUSPECTS]).tolist()
            end = next((row for row in ends if self._sums_up(row, np.arange(start, row))), None)
            if end is None:
                return found
            found.append(end)
            start = end + 1

    def _footer_suspects(self, rows: Ints) -> list[int]:
        """Of the last `rows`, those from the first that has a sum or mean of the rows above."""
        kept = slice(None) if len(rows) == len(self.frame) else rows
        values, present = self.values[:, kept], self.present[:, kept]
        last, filled = values[:, ::-1][:, :_SUSPECTS], present[:, ::-1][:, :_SUSPECTS]
        above = values.sum(axis=1, keepdims=True) - last.cumsum(axis=1)
        counts = present.sum(axis=1, keepdims=True) - filled.cumsum(axis=1)
        matches = np.flatnonzero((_near(last, above) | _near(last, above / counts)).any(axis=0))
        return rows[len(rows) - 1 - matches[-1] :].tolist() if len(matches) else []

    def _sums_up(self, row: int, others: Ints) -> bool:
        """Whether most numbers of `row` are sums or means of `others`, and not by chance."""
        given, block, present = self.values[:, row], self.values[:, others], self.present[:, others]
        total, n_terms = block.sum(axis=1), np.count_nonzero(block, axis=1)
        is_sum, is_mean = _near(given, total), _near(given, total / present.sum(axis=1))
        varies = ((block != given[:, None]) & present).any(axis=1)
        explained = np.count_nonzero((is_sum | is_mean) & varies & (n_terms > 1))
        n_given = self.present[:, row].sum()
        if not explained or 2 * explained < n_given - 1:
            return False
        long_sums = is_sum & (n_terms >= _CONVINCING_TERMS)
        stands_out = np.abs(total) > _CONVINCING_SIZE * np.abs(block).max(axis=1)
        cells = [clean(cell) for cell in self.frame.iloc[row].tolist()]
        # One sum needs a second sign: another sum or mean, or a row that is otherwise empty.
        is_backed = explained > 1 or 0 < sum(cell is None for cell in cells) == len(cells) - 1
        return (
            (is_backed and bool((long_sums & stands_out).any()))
            or int(long_sums.sum()) >= _CONVINCING_COLUMNS
            or any(_CAPTION.search(str(cell)) for cell in (self.frame.index[row], *cells))
        )
