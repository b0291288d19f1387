"""Tell real labels from numbers and dates that arrived as text."""

import contextlib
import math
import re
import sys
from collections.abc import Collection, Hashable, Mapping
from typing import Any

import pandas as pd

from mdcp.errors import DataError
from mdcp.frames.cells import in_formula, listing

# Up to this many distinct numbers can be grades, doses or codes. More are a measurement.
HANDFUL = 20

_TRUTH = {"true": True, "false": False}
# The typographic minus, and the full-width characters of East Asian keyboards.
_TO_ASCII = {ord("−"): ord("-")} | {code + 0xFEE0: code for code in b"+-.0123456789"}
_DIGIT = re.compile(r"\d")
_NUMBER = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)", re.I | re.A)
# A leading zero, as in a postal code, or more digits than a float holds.
_CODE = re.compile(r"0\d+|\d{16,}")
_SEPARATED = re.compile(r"[+-]?\d+([.,'’\s]\d{3})*([.,]\d+)?(e[+-]?\d+)?", re.I)  # noqa: RUF001
_BOUNDED = re.compile(r"[<>≤≥]=?\s*[+-]?[\d.,]+")
_OPEN_CLASS = re.compile(r"\d+ ?(\+|or more)")
# One number, with a few other characters around it.
_WITH_UNIT = re.compile(r"[^\w<>≤≥]{0,3}\d[\d.,\s]*\D{0,8}")
# The year comes first or the month is a word, so that day and month cannot be swapped.
_CLEAR_DATE = re.compile(
    r"(\d{4}([-/.])\d\d?\2\d\d?|(\d\d?\W*[a-z]{3,9}\W*|([a-z]{3,9}\W+){1,2}\d\d?\W+)\d{4})"
    r"([ T,]+\d\d?:.*)?",
    re.I,
)
_UNCLEAR_DATE = re.compile(r"\d\d?([-/. ])(\d\d?|[a-z]{3,9})\1(\d{4}|\d\d)([ T,]+\d\d?:.*)?", re.I)
_DURATION = re.compile(r"-?\d+ days?,? \+?\d\d?:\d\d:\d\d(\.\d+)?")


def parse_number(value: Any) -> float | None:
    """The number that a cleaned value is, or spells without ambiguity; else None."""
    if isinstance(value, str):
        value = value if value.isascii() else value.translate(_TO_ASCII)
        return float(value) if _NUMBER.fullmatch(value) else None
    if isinstance(value, int) and abs(value) > sys.float_info.max:
        return math.inf if value > 0 else -math.inf
    return float(value) if isinstance(value, int | float) else None


def parse_truth(value: Any) -> bool | None:
    """The boolean that a cleaned value is, or spells in any letter case; else None."""
    if isinstance(value, str):
        return _TRUTH.get(value.lower())
    return value if isinstance(value, bool) else None


def parse_time(text: str) -> pd.Timestamp | pd.Timedelta | None:
    """The date or duration that cleaned text spells without ambiguity; else None."""
    with contextlib.suppress(ValueError):
        if _CLEAR_DATE.fullmatch(text):
            return pd.Timestamp(text)
        if _DURATION.fullmatch(text):
            return pd.Timedelta(text)
    return None


def is_word(value: Any) -> bool:
    """Whether a value is text without a digit, which no date or number is."""
    return isinstance(value, str) and _DIGIT.search(value) is None


def is_code(value: Any) -> bool:
    """Whether a value is digits that would lose something as a number."""
    return isinstance(value, str) and _CODE.fullmatch(value) is not None


def check_labels(name: Hashable, counts: Mapping[Any, int]) -> None:
    """Refuse a column of mixed values that is really dates or numbers."""
    few = len(counts) <= HANDFUL
    text = [value for value in counts if parse_number(value) is None]
    spelled = [value for value in text if isinstance(value, str)]
    half = sum(counts.values()) / 2
    dates = list(filter(_UNCLEAR_DATE.fullmatch, spelled))
    if sum(counts[value] for value in dates) > half:
        raise unclear_dates(name, dates)
    separated = set(filter(_SEPARATED.fullmatch, spelled))
    numeric = (counts.keys() - text) | separated
    # With an open top class, as in "<1", 1, 2, "3+", a bound is a class and no detection limit.
    bounded = any(map(_BOUNDED.fullmatch, spelled)) and not any(map(_OPEN_CLASS.match, spelled))
    if few and not separated and not bounded:
        # Grades and doses repeat. A small table's measurements do not.
        repeated = len(counts) <= half
        if repeated or all(str(value).isdigit() for value in numeric):
            return
    with_unit = set(filter(_WITH_UNIT.fullmatch, spelled))
    if len(with_unit) > HANDFUL:
        numeric |= with_unit
    mostly = sum(counts[value] for value in numeric) > half
    if text and (mostly or len(numeric) > max(HANDFUL, len(counts) / 2)):
        raise DataError(
            f"Column {name!r} is mostly numbers, but holds text: {listing(text)}. "
            f"{number_remedy(name, text)} If the values are labels, write "
            f"C({in_formula(name)}) in the formula"
            f"{', or give the column the category dtype' if few else ''}."
        )


def unclear_dates(name: Hashable, values: Collection[Any]) -> DataError:
    """The error for dates in which day, month or century would be a guess."""
    return DataError(
        f"Column {name!r} holds dates as text: {listing(values, 3)}. So that day and month are "
        f"not guessed, convert it with pd.to_datetime(data[{name!r}], format='mixed', "
        "dayfirst=True, errors='coerce'), or with dayfirst=False if the month comes first."
    )


def number_remedy(name: Hashable, text: Collection[Any]) -> str:
    """How to turn these values of a column into numbers or gaps."""
    spelled = [str(value) for value in text]
    if any(map(_SEPARATED.fullmatch, spelled)):
        return _separator_remedy(list(filter(_SEPARATED.fullmatch, spelled)))
    if any(map(_BOUNDED.match, spelled)):
        return "Replace each value beyond a detection limit with a number, or with NaN."
    if any(value.endswith((")", "-")) for value in filter(_WITH_UNIT.fullmatch, spelled)):
        return "Write negative numbers with a leading minus, then convert with pd.to_numeric."
    if any(map(_WITH_UNIT.fullmatch, spelled)):
        return "Remove the units or symbols, then convert the column with pd.to_numeric."
    return (
        f"If that marks a gap, read the file with na_values={spelled[:5]!r}, or "
        f"convert the column with pd.to_numeric(data[{name!r}], errors='coerce')."
    )


def _separator_remedy(numbers: list[str]) -> str:
    marks = max((re.findall(r"[^\deE+-]", number) for number in numbers), key=lambda m: len(set(m)))
    if len(set(marks)) > 1:
        return f"Read the file with thousands={marks[0]!r}, decimal={marks[-1]!r}."
    if marks[0] != ",":
        return f"Read the file with thousands={marks[0]!r}."
    return (
        "For a decimal comma, read the file with decimal=','; for a thousands separator, with "
        "thousands=','."
    )
