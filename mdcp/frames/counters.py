"""The columns that `.` stands for: all the others, except those that only number the rows."""

import re
from collections.abc import Collection, Hashable

import numpy as np
import pandas as pd

from mdcp.errors import DataWarning, warn
from mdcp.frames.cells import in_formula, listing
from mdcp.frames.lookup import column, other_columns
from mdcp.frames.numbers import numbers_among

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
# The last word of a name that is given to nothing but ids, and of one that often is.
_ID_WORDS = {"id", "idx", "rowid", "rownames", "seqn", "unnamed"}
_COUNTING_WORDS = {"case", "counter", "index", "key", "no", "nr", "num", "number", "obs", "patient"}
_COUNTING_WORDS |= {"record", "respondent", "row", "sample", "seq", "serial", "subject"}
# Quantities that can take each whole value once, as in a yearly series or a life table.
_MEASURE_WORDS = {"age", "date", "day", "hour", "minute", "month", "period", "quarter", "rank"}
_MEASURE_WORDS |= {"second", "t", "time", "trend", "week", "year", "yr"}
_YEARS = range(1500, 2201)
# With fewer rows, chance alone can give distinct whole numbers in a short range.
_FEWEST_ROWS = 10
# A longer run than this is no list of ages, ranks, percentages or temperatures.
_LONGEST_SCALE = 120
# The least share of the numbers in its range that a counter keeps after rows were filtered out.
_LEAST_DENSITY = 0.2
# A measurement would be expected to have this many tied pairs, so that none is no accident.
_EXPECTED_TIES = 20


def predictor_columns(
    frame: pd.DataFrame, taken: Collection[Hashable] = (), named: Collection[str] = ()
) -> list[str]:
    """The `other_columns`, less row counters, which get a warning unless they are `named`.

    A counter tells a row's place in its file, and new rows come from another place.
    """
    names = other_columns(frame, taken)
    # A table's only predictor was surely meant as one.
    suspects = names if len(names) > 1 else []
    counters = [n for n in suspects if n not in named and _is_counter(n, column(frame, n))]
    if counters:
        warn(
            f"Left out of the predictors, for only numbering the rows: {listing(counters)}. To "
            f"use such a column, name it in a formula: y ~ . + {in_formula(counters[0])}. To "
            "silence this warning, drop it.",
            DataWarning,
        )
    return [name for name in names if name not in counters]


def _is_counter(name: str, series: pd.Series) -> bool:
    values = numbers_among(series)
    if values is None or len(values) < _FEWEST_ROWS:
        return False
    start = values[:_FEWEST_ROWS].tolist()
    if any(x % 1 > 0 for x in start) or len(set(start)) < len(start):
        return False
    # A few rows may lack a number: an empty line, or a note under the table.
    ordered = np.sort(values[np.isfinite(values)])
    n, steps = len(ordered), np.diff(ordered)
    if n < 0.9 * len(values) or not steps.all() or (ordered % 1).any():
        return False
    words = [word.lower() for word in _WORD.findall(name)] or [""]
    low, high = int(ordered[0]), int(ordered[-1])
    span = high - low + 1
    no_accident = n >= _LEAST_DENSITY * span and n * n >= 2 * _EXPECTED_TIES * span
    if words[-1] in _ID_WORDS:
        return True
    if _MEASURE_WORDS.intersection(word.removesuffix("s") for word in words):
        return False
    # R calls saved row numbers "X".
    if words[-1] in _COUNTING_WORDS or name == "X":
        return span == n or no_accident
    is_scale = span <= _LONGEST_SCALE or (low in _YEARS and high in _YEARS)
    return no_accident and steps.min() == 1 and not is_scale
