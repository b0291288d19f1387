"""Find the rows in which a spreadsheet sums or averages other rows."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from mdcp.arrays import Floats, Ints
from mdcp.errors import DataWarning, warn
from mdcp.frames.cells import as_floats, clean, listing
from mdcp.frames.lookup import column
from mdcp.frames.text import parse_number

_CAPTION = re.compile(r"\b(sub)?totals?\b|^\W*(sum|all|overall|average|mean)\W*$", re.I)
# The rows under a table that may hold its total, its mean and a note or two.
_FOOTER_ROWS = 5
# A file may show a total, or its terms, rounded. More slack would let real rows match.
_ROUNDING = 1e-3
# Without a caption, a sum must have this many terms: small counts add up by chance.
_CONVINCING_TERMS = 10


def find_totals(frame: pd.DataFrame, names: Iterable[str]) -> Ints:
    """The positions of rows that sum up others, with a warning that they are left out.

    `names` are the columns in use, the outcome first.
    """
    columns = [x for name in names if (x := _numbers(column(frame, name))) is not None]
    is_data = np.ones(len(frame), bool)
    if columns and len(frame):
        with np.errstate(all="ignore"):
            _mark_totals(frame, np.array(columns), is_data)
    found = np.flatnonzero(~is_data)
    if len(found):
        warn(
            "Rows that hold the totals or means of other rows are left out. Their index is "
            f"{listing(frame.index[found].tolist())}. Drop them to silence this warning.",
            DataWarning,
        )
    return found


def _numbers(series: pd.Series) -> Floats | None:
    if series.dtype.kind in "iuf":
        return as_floats(series)
    # The caption "Total" may itself have turned a column of numbers into text.
    if len(series) and series.dtype.kind == "O" and parse_number(clean(series.array[0])):
        return as_floats(pd.to_numeric(series.astype(object), errors="coerce"))
    return None


def _mark_totals(frame: pd.DataFrame, values: Floats, is_data: np.ndarray) -> None:
    """Clear `is_data` for each total. `values` is (columns, rows)."""
    n, terms = len(is_data), np.where(np.isfinite(values), values, 0.0)
    # Subtotals: each closes the run of rows that follows the one before.
    start, lead = 0, terms[0]
    while start < n:
        closing = start + 1 + np.flatnonzero(_near(lead[start + 1 :], np.cumsum(lead[start:-1])))
        ends = (
            row for row in closing[:_FOOTER_ROWS] if _sums_up(frame, values, row, slice(start, row))
        )
        if (end := next(ends, None)) is None:
            break
        is_data[end], start = False, end + 1
    # The footer, against all the rows above it.
    for row in range(max(n - _FOOTER_ROWS, 0), n):
        if is_data[row] and _sums_up(frame, values, row, np.flatnonzero(is_data[:row])):
            is_data[row] = False
    # A total that was put first, or sorted in among the rows.
    row = int(np.abs(lead * is_data).argmax())
    others = np.flatnonzero(is_data & (np.arange(n) != row))
    is_data[row] &= not _sums_up(frame, values, row, others)


def _near(given: Floats, computed: Floats) -> np.ndarray:
    return np.abs(given - computed) < _ROUNDING * np.abs(computed)


def _sums_up(frame: pd.DataFrame, values: Floats, row: int, others: Ints | slice) -> bool:
    given, block = values[:, row], values[:, others]
    present = np.isfinite(block)
    total = block.sum(axis=1, where=present)
    is_sum, is_mean = _near(given, total), _near(given, total / present.sum(axis=1))
    if not (is_sum | is_mean).any():
        return False
    sizes = np.abs(block, where=present, out=np.zeros_like(block))
    n_terms = np.count_nonzero(sizes, axis=1)
    varies = ((block != given[:, None]) & present).any(axis=1)
    explained = (is_sum | is_mean) & varies & (n_terms > 1)
    if 2 * explained.sum() < np.isfinite(given).sum() - 1 or not explained.any():
        return False
    # Numbers of both signs can add up to one of their own size by chance, though not exactly.
    unusual = np.isclose(given, total, 1e-9, 0) | (np.abs(total) > 0.99 * sizes.sum(axis=1))
    if (is_sum & unusual & (n_terms >= _CONVINCING_TERMS)).sum() > (np.isfinite(given).sum() > 2):
        return True
    cells = [frame.index[row], *frame.iloc[row].tolist()]
    return any(isinstance(cell, str) and _CAPTION.search(cell) for cell in cells)
