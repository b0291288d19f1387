"""Columns that are read as float64: numbers, booleans, dates and durations."""

import contextlib
import datetime
from collections.abc import Collection, Hashable
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pandas as pd

from mdcp.arrays import Floats
from mdcp.errors import DataError, DataWarning, warn
from mdcp.frames import states
from mdcp.frames.cells import (
    as_floats,
    clean,
    first_row,
    is_mark,
    is_missing,
    listing,
    written,
)
from mdcp.frames.text import (
    is_code,
    is_word,
    number_remedy,
    parse_number,
    parse_time,
    parse_truth,
    unclear_dates,
)

Kind = Literal["number", "boolean", "date", "duration"]

KIND_OF_DTYPE: dict[str, Kind] = {
    "f": "number",
    "i": "number",
    "u": "number",
    "b": "boolean",
    "M": "date",
    "m": "duration",
}
_MICROSECONDS_A_DAY = 86_400e6
_UNITS = {"date": "datetime64[us]", "duration": "timedelta64[us]"}


def interpret(value: Any) -> tuple[Kind | None, Any]:
    """The kind of a cleaned value, and the float, Timestamp or Timedelta that it stands for."""
    if type(value) is float:
        return "number", value
    if (truth := parse_truth(value)) is not None:
        return "boolean", float(truth)
    if (number := parse_number(value)) is not None:
        return "number", number
    if isinstance(value, str):
        value = parse_time(value)
    if isinstance(value, pd.Period):
        return "date", value.to_timestamp()
    if isinstance(value, datetime.date):
        return "date", pd.Timestamp(value)
    if isinstance(value, datetime.timedelta):
        return "duration", pd.Timedelta(value)
    return None, None


@dataclass(frozen=True)
class Numbers:
    """Reads a column of one kind. Dates are days since 1970 in UTC, and durations are days.

    Attributes
    ----------
    zone : the time zone of the training dates, in which dates without one are read
    text : whether the training values were text, such as "101", "1.5" or "TRUE"
    digits : whether that text was nothing but whole numbers, which `restore` can spell again
    words : the text that stood for false and for true
    dtype : that of the training column, for `as_given`; it is not stored
    """

    kind: Kind = "number"
    zone: datetime.tzinfo | None = None
    text: bool = False
    digits: bool = False
    words: tuple[str, str] | None = None
    dtype: Any = field(default=None, compare=False)

    @classmethod
    def of_dtype(cls, series: pd.Series) -> "Numbers":
        """The reader of a column whose dtype is among `KIND_OF_DTYPE`."""
        kind = KIND_OF_DTYPE[series.dtype.kind]
        if kind != "date":
            return cls(kind, dtype=series.dtype)
        first = series.array[int(np.argmin(is_missing(series)))] if len(series) else None
        return cls(kind, getattr(first, "tzinfo", None), dtype=series.dtype)

    @classmethod
    def of_values(cls, name: Hashable, cleaned: Collection[Any]) -> "Numbers | None":
        """The reader of cleaned values that are gaps or of one numeric kind; else None."""
        values = [value for value in cleaned if value is not None and not is_mark(value)]
        kinds, meanings = set(), []
        for kind, meaning in map(interpret, values):
            if kind is None:
                return None
            kinds.add(kind)
            meanings.append(meaning)
        if not kinds or kinds == {"number", "boolean"}:
            return cls()
        if len(kinds) > 1:
            return None
        kind, text = kinds.pop(), all(isinstance(value, str) for value in values)
        if kind == "date":
            return cls(kind, _common_zone(name, meanings), text)
        if kind == "boolean" and text:
            spelled = dict(zip(meanings, values, strict=True))
            return cls(kind, text=True, words=(spelled.get(0, "False"), spelled.get(1, "True")))
        whole = kind == "number" and all(str(value).isdigit() for value in values)
        if whole and any(map(is_code, values)):
            return None
        # A mark for a gap shows that it was the mark that kept a column of numbers as text.
        return cls(kind, text=text, digits=whole and text and not any(map(is_mark, cleaned)))

    def read(self, series: pd.Series) -> Floats:
        """Finite values, with NaN for gaps. The result may be the user's own memory."""
        given = KIND_OF_DTYPE.get(series.dtype.kind)
        if given is None:
            values = self._from_objects(series)
        elif not self._accepts(given):
            # A column of gaps alone has whatever dtype pandas chose for it.
            if not is_missing(series).all():
                raise self._mismatch(series, series.dropna().iloc[:3].tolist())
            values = np.full(len(series), np.nan)
        elif given in _UNITS:
            values = self._from_times(series)
        else:
            values = as_floats(series)
        if self.kind == "boolean" and given != "boolean":
            other = (values != 0) & (values != 1) & ~np.isnan(values)
            if other.any():
                raise self._mismatch(series, np.unique(values[other]).tolist())
        infinite = np.isinf(values)
        if np.count_nonzero(infinite):
            raise DataError(
                f"Column {series.name!r} has an infinite value, {values[infinite][0]} in "
                f"{first_row(series, infinite)}. Correct it, or set it to NaN if it is unknown."
            )
        return values

    def convert(self, value: Any) -> float | None:
        """One cleaned value as a float, NaN for a gap; None if it is not of this kind."""
        if value is None or is_mark(value):
            return np.nan
        kind, meaning = interpret(value)
        if not self._accepts(kind):
            return None
        if kind not in _UNITS:
            return None if self.kind == "boolean" and meaning not in (0, 1) else meaning
        if self.zone is not None and meaning.tzinfo is None:
            meaning = meaning.tz_localize(self.zone, ambiguous=False, nonexistent="shift_forward")
        return int(meaning.asm8.astype(_UNITS[kind]).view(np.int64)) / _MICROSECONDS_A_DAY

    def restore(self, values: Floats, text: bool | None = None) -> pd.Series:
        """Undo `read`. `text` is as in `Schema.series`."""
        absent = np.isnan(values)
        if self.kind in _UNITS:
            times = _microseconds(np.where(absent, 0.0, values)).view(_UNITS[self.kind])
            times[absent] = "NaT"
            series = pd.Series(times)
            return series.dt.tz_localize("UTC").dt.tz_convert(self.zone) if self.zone else series
        if self.text and (self.digits or self.words if text is None else text):
            codes, numbers = pd.factorize(values)
            spelled = [self.words[int(x)] if self.words else str(clean(x)) for x in numbers]
            return pd.Series(pd.Index(spelled, dtype=str).array.take(codes, allow_fill=True))
        if self.kind == "boolean":
            truths = values == 1
            return pd.Series(pd.arrays.BooleanArray(truths, absent) if absent.any() else truths)
        return pd.Series(values, copy=True)

    def as_given(self, values: Floats) -> pd.Series:
        """As `restore`, in the dtype of the training column if that can hold these values."""
        series = self.restore(values)
        if self.dtype is not None and self.dtype != series.dtype:
            with contextlib.suppress(TypeError, ValueError), np.errstate(all="ignore"):
                cast = series.astype(self.dtype)
                if np.array_equal(self.read(cast), values, equal_nan=True):
                    return cast
        if isinstance(series.dtype, pd.BooleanDtype) and not isinstance(
            self.dtype, pd.BooleanDtype
        ):
            # As read_csv gives truth values with gaps.
            return series.astype(object).where(series.notna(), np.nan)
        return series

    def state(self) -> states.State:
        """What `from_state` needs, as JSON values."""
        zone, words = states.zone_to_json(self.zone), list(self.words or ())
        return {
            "kind": self.kind,
            "zone": zone,
            "text": self.text,
            "digits": self.digits,
            "words": words,
        }

    @classmethod
    @states.reading("column")
    def from_state(cls, state: states.State) -> "Numbers":
        """Check and restore the result of `state`."""
        kind, zone = state["kind"], states.zone_from_json(state["zone"])
        words = tuple(states.list_of(str, state["words"]))
        states.require(kind in KIND_OF_DTYPE.values(), "an unknown kind")
        states.require(zone is None or kind == "date", "a zone without dates")
        states.require(not words or (len(words) == 2 and kind == "boolean"), "wrong truth values")
        return cls(kind, zone, state["text"] is True, state["digits"] is True, words or None)

    def _accepts(self, given: Kind | None) -> bool:
        return given == self.kind or {given, self.kind} == {"number", "boolean"}

    def _from_objects(self, series: pd.Series) -> Floats:
        codes, values = written(series)
        numbers = [self.convert(value) for value in values]
        if None in numbers:
            wrong = (v for v, number in zip(values, numbers, strict=True) if number is None)
            raise self._mismatch(series, list(dict.fromkeys(wrong)))
        return np.array(numbers, dtype=np.float64)[codes]

    def _from_times(self, series: pd.Series) -> Floats:
        present = ~is_missing(series)
        times = series.array[present].to_numpy(dtype=_UNITS[self.kind])
        if self.zone is not None and Numbers.of_dtype(series).zone is None:
            winter = np.zeros(len(times), bool)
            local = pd.DatetimeIndex(times).tz_localize(self.zone, winter, "shift_forward")
            times = local.to_numpy(dtype=_UNITS["date"])
        days = np.full(len(series), np.nan)
        days[present] = times.view(np.int64) / _MICROSECONDS_A_DAY
        return days

    def _mismatch(self, series: pd.Series, wrong: list[Any]) -> DataError:
        text = [value for value in wrong if isinstance(value, str)]
        if text and self.kind == "date":
            return unclear_dates(series.name, text)
        remedy = "Give it the type that it has in the training data."
        if text and self.kind == "number":
            remedy = number_remedy(series.name, text)
        return DataError(
            f"Column {series.name!r} must hold {self.kind}s, but has {listing(wrong)}. {remedy}"
        )


def _common_zone(name: Hashable, moments: list[pd.Timestamp]) -> datetime.tzinfo | None:
    zones = {str(moment.tzinfo): moment.tzinfo for moment in moments if moment.tzinfo}
    if len(zones) < 2:
        return next(iter(zones.values()), None)
    warn(
        f"The dates in {name!r} have several time zones or offsets, {listing(zones, 2)}, so terms "
        "see their days and hours in UTC. For local ones, convert the column with "
        f"pd.to_datetime(data[{name!r}], utc=True).dt.tz_convert(zone).",
        DataWarning,
    )
    return datetime.UTC


def _microseconds(days: Floats) -> np.ndarray:
    """Far from 1970 a float is coarser than a microsecond, so a whole millisecond is preferred."""
    round_ones = np.rint(days * (_MICROSECONDS_A_DAY / 1000)).astype(np.int64) * 1000
    exact = np.rint(days * _MICROSECONDS_A_DAY).astype(np.int64)
    return np.where(round_ones / _MICROSECONDS_A_DAY == days, round_ones, exact)


def as_dates(days: Floats) -> pd.Series:
    """Turn days since 1970 back into dates."""
    return Numbers("date").restore(np.asarray(days))


def numbers_among(series: pd.Series) -> Floats | None:
    """A column's numbers, with NaN for any other cell, such as "Total"; None if it has none."""
    if series.dtype.kind in "iuf":
        return as_floats(series)
    if series.dtype.kind != "O":
        return None
    codes, values = written(series)
    if all(value is None or is_word(value) for value in values):
        return None
    return np.array([parse_number(value) for value in values], np.float64)[codes]


def read_numbers(series: pd.Series) -> Floats:
    """Read a numeric outcome, a duration as days. Text or an infinite value is an error."""
    if series.dtype.kind in KIND_OF_DTYPE:
        lasting = series.dtype.kind == "m"
    else:
        present = (v for v in map(clean, series.array) if v is not None and not is_mark(v))
        lasting = interpret(next(present, None))[0] == "duration"
    return Numbers("duration" if lasting else "number").read(series)
