"""What the operators of a term make of numbers, dates, durations and labels.

A value is one constant, or has an entry for each row. A constant that meets a column is read as
that column's cells were, so `site == "101"` and `site == 101` hold for the same rows.
"""

import contextlib
import datetime
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from mdcp.arrays import Floats
from mdcp.frames.cells import clean
from mdcp.frames.numbers import Numbers, interpret
from mdcp.frames.text import parse_time

_TIMES = (datetime.date, datetime.timedelta, np.datetime64, np.timedelta64, pd.Period)
# Joined labels may be this long. The limit keeps an edited file from filling memory with them.
_LONGEST_LABEL = 1_000


def is_number(value: Any) -> bool:
    """Whether a value holds numbers or truth values."""
    return isinstance(value, int | float) or _of_dtype(value, "kind") in ("f", "i", "u", "b")


def is_time(value: Any) -> bool:
    """Whether a value holds dates or durations."""
    if np.ndim(value) != 1:
        return isinstance(value, _TIMES)
    return isinstance(next(iter(pd.Series(value).array[:1]), None), _TIMES)


def as_series(value: Any) -> Any:
    """A value for each row as a Series of its own. Only ordered labels stay a category."""
    if not isinstance(value, np.ndarray | pd.Categorical) or value.ndim != 1:
        return value
    return pd.Series(value if _of_dtype(value, "ordered") else np.asarray(value), copy=True)


def as_number(value: Any) -> Floats:
    """Floats, in which dates are days since 1970 and durations are days."""
    if is_number(value) or not (isinstance(value, str) or is_time(value)):
        return np.asarray(value, dtype=np.float64)
    if np.ndim(value):
        series = pd.Series(value)
        return Numbers(interpret(series.iloc[0])[0] or "number").read(series)
    kind = interpret(cleaned := clean(value))[0]
    return np.asarray(Numbers(kind).convert(cleaned) if kind else value, dtype=np.float64)


def as_text(value: Any) -> Any:
    """Text as it would stand in a file: 101 and not 101.0, and a date without its midnight."""
    if not np.ndim(value):
        return str(clean(value)).removesuffix(" 00:00:00")
    return each_distinct(value, as_text)


def each_distinct(x: Any, function: Callable[[Any], Any]) -> Any:
    """Apply a function of one cell to all rows, calling it once for each distinct value."""
    codes, cells = pd.factorize(x, use_na_sentinel=False)
    return np.fromiter(map(function, cells), dtype=object, count=len(cells))[codes]


def comparable(x: Any, constants: Iterable[Any]) -> tuple[Any, list[Any]]:
    """Rows and constants, both as numbers or both as text."""
    if is_number(x):
        return as_number(x), [_number_if_any(each) for each in constants]
    if not is_time(x):
        return as_text(x), [as_text(each) for each in constants]
    # Beside dates, even "2021" is a date.
    read = pd.Timedelta if x.dtype.kind == "m" else pd.Timestamp
    times = [read(str(each)) if isinstance(each, str) else each for each in constants]
    return as_number(x), [_number_if_any(_in_zone_of(x, each)) for each in times]


def _number_if_any(constant: Any) -> Any:
    return float(as_number(constant)) if interpret(clean(constant))[0] else constant


def _in_zone_of(x: Any, constant: Any) -> Any:
    """A date that names no time zone is in that of the column beside it."""
    if not isinstance(constant, datetime.date | np.datetime64):
        return constant
    moment = pd.Timestamp(constant)
    return moment if moment.tz else moment.tz_localize(_of_dtype(x, "tz"))


def _of_dtype(value: Any, attribute: str) -> Any:
    return getattr(getattr(value, "dtype", None), attribute, None)


def alike(a: Any, b: Any, ranked: bool) -> tuple[Any, Any]:
    """The two sides of a comparison in one form. `ranked` is for <, <=, > and >=."""
    numeric = is_number(a), is_number(b)
    if all(numeric) or (ranked and any(numeric)):
        return as_number(a), as_number(b)
    if np.ndim(a) < np.ndim(b):
        return alike(b, a, ranked)[::-1]
    if ranked and _of_dtype(a, "ordered"):
        return pd.Series(a), pd.Series(b) if np.ndim(b) else b
    if not np.ndim(b):
        a, (b,) = comparable(a, [b])
        return a, b
    if all(is_number(side) or is_time(side) for side in (a, b)):
        return as_number(a), as_number(b)
    return as_text(a), as_text(b)


def add_or_subtract(operation: Callable[[Any, Any], Any], a: Any, b: Any) -> Any:
    """Dates and durations stay so where they can, so that `(end - start).dt.days` works."""
    if is_number(a) and is_number(b):
        return operation(as_number(a), as_number(b))
    if is_time(a) or is_time(b):
        # What pandas has no meaning for, such as the sum of two dates, is done in days.
        with contextlib.suppress(TypeError, ValueError, OverflowError):
            return operation(_as_time(a, b), _as_time(b, a))
    elif not is_number(a) and not is_number(b):
        a, b = as_text(a), as_text(b)
        if sum(max(map(len, np.ravel(side))) for side in (a, b)) > _LONGEST_LABEL:
            raise ValueError(f"a joined label may have at most {_LONGEST_LABEL:,} characters")
        return operation(a, b)
    return operation(as_number(a), as_number(b))


def _as_time(value: Any, beside: Any) -> Any:
    if is_number(value):
        return pd.to_timedelta(as_series(as_number(value)[()]), unit="D")
    if np.ndim(value):
        return pd.Series(value)
    return _in_zone_of(beside, parse_time(value) if isinstance(value, str) else value)
