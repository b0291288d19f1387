"""Find the columns of a frame by name, and say why one is not there."""

import difflib
import re
from collections.abc import Collection, Hashable, Sequence

import numpy as np
import pandas as pd

from mdcp.arrays import Bools
from mdcp.errors import DataError, DataWarning, warn
from mdcp.frames.cells import is_missing, listing, tidy_text
from mdcp.frames.deferred import Deferred
from mdcp.frames.memory import remembered

_UNNAMED = re.compile(r"Unnamed: \d+")
_TITLE_ROWS = 10


def column_name(label: Hashable) -> str:
    """The name by which a column is known: its label as text, without surrounding space."""
    return tidy_text(str(label))


@remembered
def column(frame: pd.DataFrame, name: Hashable) -> pd.Series:
    """Return the one column called `name`."""
    if frame.columns.nlevels > 1:
        raise DataError(
            "The columns have several header levels. Give each column one name, for example "
            "with frame.columns = frame.columns.map('_'.join)."
        )
    if name in frame.columns:
        found = frame[name]
    else:
        wanted = column_name(name)
        labels = [label for label in frame.columns if column_name(label) == wanted]
        if not labels:
            raise absent_column(frame, wanted)
        found = frame[labels[0] if len(labels) == 1 else labels]
    if found.ndim > 1:
        raise DataError(
            f"The data have {found.shape[1]} columns called {name!r}. Rename or drop the "
            "duplicates, for example with frame.loc[:, ~frame.columns.duplicated()]."
        )
    if isinstance(array := found.array, Deferred):
        return pd.Series(array.converted(), found.index, name=found.name, copy=False)
    return found


def gaps_in(frame: pd.DataFrame, names: Sequence[Hashable]) -> Bools:
    """(rows, names): where those columns have a gap."""
    gaps = np.empty((len(names), len(frame)), bool)
    for row, name in zip(gaps, names, strict=True):
        row[:] = is_missing(column(frame, name))
    return gaps.T


def has_column(frame: pd.DataFrame, name: Hashable | None) -> bool:
    """Whether an optional column is there, spelled in any way that `column` finds."""
    return name is not None and column_name(name) in map(column_name, frame.columns.tolist())


def absent_column(frame: pd.DataFrame, name: str) -> DataError:
    """The error for a name that is no column, with the likeliest cause."""
    return DataError(f"The data have no column {name!r}. {_why_absent(frame, name)}")


def _why_absent(frame: pd.DataFrame, name: str) -> str:
    names = [column_name(label) for label in frame.columns]
    if name in frame.index.names:
        return "It is in the index: call frame.reset_index() first."
    for separator in ";\t|,":
        if len(names) < 3 and any(name in _fields(each, separator) for each in names):
            return f"The header was not split into columns: read the file with sep={separator!r}."
    top = frame.iloc[:_TITLE_ROWS]
    for row, (index, cells) in enumerate(zip(top.index, top.to_numpy(dtype=object), strict=True)):
        # Under a title that is narrower than the table, pandas moves columns into the index.
        values = [*index, *cells] if isinstance(index, tuple) else [index, *cells]
        if any(isinstance(value, str) and tidy_text(value) == name for value in values):
            return (
                f"That name is a value in row {row}, so a title above the table was probably "
                "read as the header. Read the file with skiprows= set to the number of lines "
                "above the real header."
            )
    folded = {each.casefold(): each for each in names}
    nearest = [folded[each] for each in difflib.get_close_matches(name.casefold(), folded)]
    if nearest:
        return f"The nearest names are {listing(nearest)}."
    return f"The columns are {listing(names, 12)}." if names else "They have no columns at all."


def _fields(header: str, separator: str) -> list[str]:
    fields = header.split(separator)
    return [field.strip('" ') for field in fields] if len(fields) > 1 else []


def other_columns(frame: pd.DataFrame, taken: Collection[Hashable] = ()) -> list[str]:
    """Names of the columns not `taken`, less the empty unnamed ones that spreadsheets leave."""
    skipped = {column_name(label) for label in taken}
    labels: dict[str, Hashable] = {}
    for label in frame.columns.tolist():
        name = column_name(label)
        twin = labels.setdefault(name, label)
        if repr(twin) != repr(label) and name not in skipped:
            raise DataError(
                f"The data have 2 columns called {name!r}, spelled {twin!r} and {label!r}. "
                "Rename or drop one."
            )
    return [
        name
        for name in labels
        if name not in skipped
        and not (_UNNAMED.fullmatch(name) and is_missing(column(frame, name)).all())
    ]


def warn_unnamed(name: str) -> None:
    """Warn if a predictor had no header in its file, as saved row numbers have none."""
    if _UNNAMED.fullmatch(name):
        warn(
            f"Column {name!r} is used as a predictor, but had no name in its file and may hold "
            "row numbers. Drop or rename it, or read the file with index_col=0.",
            DataWarning,
        )
