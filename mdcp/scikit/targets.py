"""The arguments of ``fit`` that have one value for each row."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils import column_or_1d

from mdcp import frames
from mdcp.arrays import Ints
from mdcp.errors import DataError, DataWarning, warn
from mdcp.frames import Labels
from mdcp.frames.sampling import as_series


def _shape(values: Any) -> tuple[int, ...]:
    return values.shape if hasattr(values, "shape") else np.asarray(values, object).shape


def per_row(values: Any, name: str, n_rows: int) -> pd.Series:
    """A sequence as a Series. It is matched to the rows of X by position."""
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        values = values.iloc[:, 0]
    if len(shape := _shape(values)) != 1:
        raise DataError(f"{name} has the shape {shape}. Give one value for each row, in 1-D.")
    series = as_series(values, name)
    if len(series) != n_rows:
        raise DataError(
            f"{name} has {len(series):,} values for {n_rows:,} rows. Give one value for each row."
        )
    return series


def read_outcome(y: Any, n_rows: int, name: str = "y") -> pd.Series:
    """Each row's outcome, with a warning if some rows have none."""
    if y is None:
        raise DataError(
            f"fit requires {name} to be passed, but the target {name} is None. Give the outcome of "
            "each row."
        )
    if _shape(y)[1:] == (1,) and not isinstance(y, pd.DataFrame):
        y = column_or_1d(y, warn=True)
    series = per_row(y, name, n_rows)
    if series.dtype.kind == "f":
        frames.read_numbers(series)  # refuses an infinite value, even as a label
    n_missing = np.count_nonzero(frames.is_missing(series))
    if n_missing == n_rows:
        raise DataError(f"Every value of {name} is missing or NaN. Give rows with an outcome.")
    if n_missing:
        warn(
            f"{n_missing:,} of {n_rows:,} rows have no value of {name}, and are left out of the "
            "fit. Drop them first to avoid this warning.",
            DataWarning,
        )
    return series


def sorted_classes(labels: Labels) -> tuple[np.ndarray, Ints]:
    """``classes_``, and the code of each of those.

    scikit-learn's scorers take ``classes_`` to be sorted, whatever the order of the categories.
    """
    order = np.arange(len(labels.classes))
    classes = np.asarray(labels.decode(order))
    with suppress(TypeError):  # labels of mixed types have no order
        order = np.argsort(classes, kind="stable")
    return classes[order], order


@dataclass(frozen=True)
class Target:
    """The rows that have an outcome, and their numbers or their positions in ``classes``."""

    rows: Ints
    y: np.ndarray
    classes: np.ndarray | None = None

    @classmethod
    def read(cls, y: Any, n_rows: int, classify: bool = True) -> Self:
        series = read_outcome(y, n_rows)
        rows = np.flatnonzero(~frames.is_missing(series))
        known = series.iloc[rows]
        if not classify:
            return cls(rows, frames.read_numbers(known))
        labels = Labels.learn(known)
        classes, order = sorted_classes(labels)
        return cls(rows, np.argsort(order)[labels.encode(known)], classes)
