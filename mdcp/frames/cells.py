"""What a single cell means, and which cells are gaps. Text is cleaned once per distinct value."""

import string
import unicodedata
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
from pandas.io.stata import StataMissingValue

from mdcp.arrays import Bools, Floats, Ints
from mdcp.errors import DataError
from mdcp.frames.memory import remembered

# Letter case counts, because "Na" and "Nat" are real labels. So are "None" and "-".
GAP_MARKS = frozenset(
    {"?", ".", "..", "NA", "na", "N/A", "n/a", "N.A.", "n.a.", "NULL", "null", "\\N"}
    | {"NaN", "nan", "<NA>", "NaT"}
    | {"#N/A", "#VALUE!", "#DIV/0!", "#REF!", "#NAME?", "#NUM!", "#NULL!"}
    | {f".{tag}" for tag in string.ascii_lowercase}
)
# Up to this many rows, looking at each cell costs less than one call of pandas.
FEW_ROWS = 8


def tidy_text(text: str) -> str:
    """Text without surrounding space or invisible marks, with accents in one spelling."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).replace("\ufeff", "").replace("\u200b", "")
    return text.rstrip("\0").strip()


def clean(value: Any) -> Any:
    """The plain Python value of a cell: None if it is empty, and an int for a whole number."""
    if isinstance(value, str):
        return tidy_text(str(value)) or None
    if type(value) is int:
        return value
    if isinstance(value, float | np.floating):
        number = float(value)
        if number.is_integer() and abs(number) < 2**63:
            return int(number)
        return number if number == number else None
    if isinstance(value, bytes):
        return bytes(value).rstrip(b"\0").strip() or None
    if isinstance(value, StataMissingValue) or pd.isna(value) is True:
        return None
    if isinstance(value, Decimal):
        whole = value.is_finite() and value == value.to_integral_value()
        return int(value) if whole else float(value)
    if isinstance(value, np.datetime64):
        return pd.Timestamp(value)
    if isinstance(value, np.timedelta64):
        return pd.Timedelta(value)
    return value.item() if isinstance(value, np.generic) else value


def is_mark(value: Any) -> bool:
    """Whether a cleaned value is one of the usual marks for a gap."""
    if isinstance(value, bytes):
        value = value.decode("latin-1")
    return isinstance(value, str) and value in GAP_MARKS


def is_declared(series: pd.Series) -> bool:
    """Whether the dtype lists the column's levels. Each of them is a label, even "NA"."""
    return isinstance(series.dtype, pd.CategoricalDtype)


@remembered
def written(series: pd.Series) -> tuple[Ints, list[Any]]:
    """Return `codes` and cleaned `values`, such that row i holds `values[codes[i]]`.

    Values may repeat, and None stands for an empty cell. The last value is None, for code -1.
    """
    array = series.array
    try:
        if len(array) <= FEW_ROWS:
            codes, values = np.arange(len(array)), list(array)
        elif is_declared(series):
            # This is `factorize`, without the cost of building another Categorical.
            used = pd.unique(array.codes[array.codes >= 0])
            listed, places = array.categories.tolist(), np.full(len(array.categories) + 1, -1)
            places[used] = np.arange(len(used))
            codes, values = places[array.codes], [listed[code] for code in used.tolist()]
        else:
            codes, uniques = array.factorize()
            values = uniques.tolist()
    except (TypeError, NotImplementedError):
        # Stata's tagged gaps cannot be hashed until they are cleaned.
        codes, values = np.arange(len(array)), list(array)
    cleaned = [*map(clean, values), None]
    try:
        hash(tuple(cleaned))
    except TypeError as error:
        raise DataError(
            f"Column {series.name!r} holds lists or other containers. Give each cell one number, "
            "date or label, or leave the column out."
        ) from error
    return codes.astype(np.intp, copy=False), cleaned


def distinct(series: pd.Series) -> tuple[Ints, list[Any]]:
    """As `written`, with None for the marks of a gap too."""
    codes, values = written(series)
    return codes, values if is_declared(series) else without_marks(values)


def without_marks(values: list[Any]) -> list[Any]:
    """Cleaned values, with None in place of each mark for a gap."""
    return [None if is_mark(value) else value for value in values]


def tally(codes: Ints, values: list[Any]) -> dict[Any, int]:
    """Count the rows of each value that occurs, gaps apart."""
    counts: dict[Any, int] = {}
    for value, count in zip(values, np.bincount(codes + 1)[1:].tolist(), strict=False):
        if count and value is not None:
            counts[value] = counts.get(value, 0) + count
    return counts


@remembered
def as_floats(series: pd.Series) -> Floats:
    """A column of numeric or boolean dtype as float64. It may be the user's own memory."""
    if isinstance(series.dtype, np.dtype):
        return series.values.astype(np.float64, copy=False)
    return series.to_numpy(dtype=np.float64, na_value=np.nan)


def is_missing(series: pd.Series) -> Bools:
    """Mark the gaps of a column: NaN, None, pd.NA, NaT, blank text and the `GAP_MARKS`."""
    kind = series.dtype.kind
    if kind == "f":
        # Arrow and nullable floats can hold a NaN that `isna` does not count.
        return np.isnan(as_floats(series))
    if kind in "iubcmM":
        return np.array(pd.isna(series.array), dtype=bool)
    codes, values = distinct(series)
    return np.array([value is None for value in values])[codes]


def marks_in(series: pd.Series) -> dict[Any, int]:
    """The marks that are read as gaps in a column, and the number of rows with each."""
    if series.dtype.kind in "fiubcmM" or is_declared(series):
        return {}
    codes, values = written(series)
    marks = [value if is_mark(value) else None for value in values]
    return tally(codes, marks) if any(marks) else {}


def listing(values: Iterable[Any], most: int = 5) -> str:
    """The first few values, for a message."""
    items = list(values)
    shown = ", ".join(repr(item) for item in items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def first_row(series: pd.Series, where: Bools) -> str:
    """The index label of the first marked row, for a message."""
    position = int(np.argmax(where))
    return f"row {series.index[position : position + 1].tolist()[0]!r}"


def in_formula(name: Any) -> str:
    """A column's name as it must be typed in a formula."""
    text = tidy_text(str(name))
    return text if text.isidentifier() else f"`{text}`"
