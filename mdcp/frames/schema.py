"""Learn how each column is to be read, then read any frame in that way."""

import math
from collections.abc import Collection, Hashable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mdcp import threads
from mdcp.arrays import Bools, Floats, Ints
from mdcp.errors import DataError, DataWarning, LimitError, warn
from mdcp.frames import limits, states
from mdcp.frames.cells import (
    FEW_ROWS,
    clean,
    is_declared,
    is_mark,
    is_missing,
    listing,
    marks_in,
    tally,
    without_marks,
    written,
)
from mdcp.frames.deferred import DeferredFrame
from mdcp.frames.levels import GAP, UNSEEN, Levels
from mdcp.frames.lookup import column, column_name, warn_unnamed
from mdcp.frames.numbers import KIND_OF_DTYPE, Kind, Numbers, interpret
from mdcp.frames.text import HANDFUL, check_labels, is_word, parse_number

# Below this many rows, starting threads costs more than reading the columns.
_THREADED_ROWS = 20_000
# Up to this many cells, copying them all out of a frame costs less than taking each column.
_FEW_CELLS = 400

Field = Numbers | Levels
# float64 with NaN for gaps, or level codes with -1 for gaps. Never written to.
Column = NDArray[Any]


@dataclass(frozen=True)
class Table:
    """Normalised columns.

    `unseen` holds, by column, the levels that training never saw and that were read as gaps.
    `has_unseen` marks the rows with such a level, and is None if there are none.
    """

    columns: list[Column]
    unseen: dict[str, list[Any]]
    n_rows: int
    has_unseen: Bools | None = None

    def __len__(self) -> int:
        return self.n_rows


def gaps(values: Column) -> Bools:
    """Mark the gaps of a normalised column."""
    return np.isnan(values) if values.dtype.kind == "f" else values < 0


@dataclass(frozen=True)
class Schema:
    """The names of some columns, and the reader of each.

    The `blank` columns held no value at all, so their kind was a guess. `labels` are the columns'
    own labels, which need not be text.
    """

    names: tuple[str, ...]
    fields: tuple[Field, ...]
    blank: frozenset[str] = frozenset()
    labels: tuple[Hashable, ...] = ()

    @classmethod
    def learn(
        cls,
        frame: pd.DataFrame,
        names: Iterable[Hashable],
        rows: Ints | None = None,
        categorical: Collection[str] = (),
    ) -> "Schema":
        """Take each column's kind from the whole frame, and its levels from `rows`.

        The columns named in `categorical` are read as levels whatever they hold.
        """
        known = tuple(map(column_name, names))
        if len(known) > limits.MAX_VARIABLES:
            raise LimitError(
                f"There are {len(known):,} variables, and the limit is "
                f"{limits.MAX_VARIABLES:,}. Select the ones that matter first."
            )
        fields: list[Field] = []
        blank, labels = set(), []
        for name in known:
            series = column(frame, name)
            warn_unnamed(name)
            labels.append(series.name)
            learn = Levels.learn if name in categorical else _learn_field
            fields.append(learn(series, rows))
            if isinstance(fields[-1], Numbers) and _is_blank(series):
                blank.add(name)
        return cls(known, tuple(fields), frozenset(blank), tuple(labels))

    @property
    def kinds(self) -> tuple[Kind | None, ...]:
        """Each column's kind of number, or None if it holds levels."""
        return tuple(None if isinstance(field, Levels) else field.kind for field in self.fields)

    def read(self, frame: pd.DataFrame) -> Table:
        """Check and normalise the columns of `frame`, without a copy of those in float64."""
        is_small = len(frame) <= FEW_ROWS and not isinstance(frame, DeferredFrame)
        if is_small and (table := self._read_cells(frame)) is not None:
            return table
        given = [column(frame, name) for name in self.names]
        with threads.limit(None if len(frame) > _THREADED_ROWS else 1):
            found = threads.run(lambda v: self._read_column(v, given[v]), range(len(given)))
        columns, unseen, has_unseen = [], {}, np.zeros(len(frame), bool)
        for name, (values, new, where) in zip(self.names, found, strict=True):
            columns.append(values)
            if where is not None:
                unseen[name] = new
                has_unseen |= where
        return Table(columns, unseen, len(frame), has_unseen if unseen else None)

    def _read_column(self, v: int, series: pd.Series) -> tuple[Column, list[Any], Bools | None]:
        """The normalised column, its unseen levels, and the rows that have them."""
        field = self.fields[v]
        if isinstance(field, Levels):
            codes, new = field.encode(series, unknown=UNSEEN)
            return (np.maximum(codes, GAP), new, codes == UNSEEN) if new else (codes, [], None)
        found = _inspect(series) if self.names[v] in self.blank else field
        if isinstance(found, Numbers):
            return found.read(series), [], None
        # In a column that was blank in training, every label is an unseen one.
        new = list(tally(*found))
        return np.full(len(series), np.nan), new, ~is_missing(series) if new else None

    def _read_cells(self, frame: pd.DataFrame) -> Table | None:
        """Read a few rows cell by cell. None if anything calls for a warning or an error."""
        header = frame.columns.tolist()
        places = {label: j for j, label in enumerate(header)}
        if len(header) * max(len(frame), 1) > _FEW_CELLS or len(places) < len(header):
            return None
        cells = frame.to_numpy(dtype=object).T.tolist()
        columns = []
        for name, field in zip(self.names, self.fields, strict=True):
            if name not in places:
                return None
            values = [clean(value) for value in cells[places[name]]]
            if not all(isinstance(value, Hashable) for value in values):
                return None
            if isinstance(field, Levels):
                codes = [field.code(value) for value in values]
                if UNSEEN in codes:
                    return None
                columns.append(np.array(codes, np.intp))
            else:
                numbers = [field.convert(value) for value in values]
                if any(number is None or math.isinf(number) for number in numbers):
                    return None
                columns.append(np.array(numbers, np.float64))
        return Table(columns, {}, len(frame))

    def series(self, v: int, values: Column, text: bool | None = None) -> pd.Series:
        """Normalised values of variable `v` as the user's own kind of values, on a fresh index.

        Numbers and truth values that arrived as text are text again if `text` is True, and not
        if it is False. By default they are, unless a fraction or a gap mark showed a quantity.
        """
        field = self.fields[v]
        return field.restore(values) if isinstance(field, Levels) else field.restore(values, text)

    def frame(self, values: Floats) -> pd.DataFrame:
        """The frame that reads as `values`: (n, d), with level codes as floats and NaN in gaps.

        It has the labels, dtypes and spellings of the training frame, as a user's model expects.
        """
        columns = [field.as_given(x) for field, x in zip(self.fields, values.T, strict=True)]
        labelled = dict(zip(self.labels or self.names, columns, strict=True))
        return pd.DataFrame(labelled, index=pd.RangeIndex(len(values)), copy=False)

    def state(self) -> states.State:
        """What `from_state` needs, as JSON values."""
        fields = [field.state() for field in self.fields]
        return {"names": list(self.names), "fields": fields, "blank": sorted(self.blank)}

    @classmethod
    @states.reading("columns")
    def from_state(cls, state: states.State) -> "Schema":
        """Check and restore the result of `state`."""
        names, stored = states.list_of(str, state["names"]), states.list_of(dict, state["fields"])
        states.require(len(set(names)) == len(names) == len(stored), "not one name for each column")
        states.require(len(names) <= limits.MAX_VARIABLES, "too many columns")
        fields = [(Levels if "levels" in each else Numbers).from_state(each) for each in stored]
        return cls(tuple(names), tuple(fields), frozenset(states.list_of(str, state["blank"])))


def _is_blank(series: pd.Series) -> bool:
    first = clean(series.array[0]) if len(series) else None
    return (first is None or is_mark(first)) and bool(is_missing(series).all())


def _is_measurement(values: Collection[Any]) -> bool:
    """Whether a category's levels are too many to be doses, and not whole like codes."""
    if len(values) <= HANDFUL or any(map(is_mark, values)):
        return False
    numbers = filter(None, map(parse_number, values))
    return not all(number.is_integer() for number in numbers)


def _inspect(series: pd.Series) -> Numbers | tuple[Ints, list[Any]]:
    """The reader of a numeric column, or else the `distinct` labels of a categorical one."""
    if series.dtype.kind in KIND_OF_DTYPE:
        return Numbers.of_dtype(series)
    if series.dtype.kind == "c":
        raise DataError(
            f"Column {series.name!r} holds complex numbers. Split it into two real columns."
        )
    codes, values = written(series)
    declared = is_declared(series)
    if not declared or _is_measurement(set(values) - {None}):
        if (reader := Numbers.of_values(series.name, values)) is not None:
            return replace(reader, dtype=series.dtype) if reader.digits or reader.words else reader
        values = values if declared else without_marks(values)
    counts = tally(codes, values)
    believed = declared and len(counts) <= HANDFUL
    if not believed and not all(map(is_word, counts)):
        _check_dates(series.name, counts)
        check_labels(series.name, counts)
    return codes, values


def _check_dates(name: Hashable, counts: dict[Any, int]) -> None:
    others = [value for value in counts if interpret(value)[0] != "date"]
    mostly = sum(counts[value] for value in others) <= sum(counts.values()) / 2
    if others and (mostly or len(counts) - len(others) > HANDFUL):
        raise DataError(
            f"Column {name!r} holds dates, but also {listing(others)}. If those values are gaps, "
            f"convert it with pd.to_datetime(data[{name!r}], format='mixed', errors='coerce')."
        )


def _learn_field(series: pd.Series, rows: Ints | None) -> Field:
    found = _inspect(series)
    return found if isinstance(found, Numbers) else Levels.from_distinct(series, *found, rows)


def holds_labels(series: pd.Series) -> bool:
    """Whether a column is categorical or boolean. Numbers spoilt by text are an error."""
    found = _inspect(series)
    return not isinstance(found, Numbers) or found.kind == "boolean"


def count_marks(frame: pd.DataFrame, names: Iterable[str]) -> dict[str, dict[Any, int]]:
    """For each of these columns that has any, the number of cells with each mark for a gap."""
    return {name: marks for name in names if (marks := marks_in(column(frame, name)))}


def warn_unseen(*tables: Table) -> None:
    """Give one warning for all the levels in `tables` that training never saw."""
    merged: dict[str, dict[Any, None]] = {}
    for table in tables:
        for name, levels in table.unseen.items():
            merged.setdefault(name, {}).update(dict.fromkeys(levels))
    if merged:
        found = "; ".join(f"{name!r} has {listing(levels)}" for name, levels in merged.items())
        warn(
            f"Levels that the training rows never showed count as missing: {found}. Check "
            "their spelling, or merge rare levels before fitting.",
            DataWarning,
        )
