"""The columns that say how rows were sampled: weights and groups."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from mdcp.arrays import Bools, Floats, Ints
from mdcp.errors import DataError, InputTypeError
from mdcp.frames.cells import distinct, first_row, listing
from mdcp.frames.lookup import column
from mdcp.frames.numbers import read_numbers


def as_series(data: Any, name: Hashable) -> pd.Series:
    """Column `name` of a frame, or a bare sequence as a Series that goes by that name."""
    if isinstance(data, pd.DataFrame):
        return column(data, name)
    if isinstance(data, pd.Series):
        return data.rename(name) if data.name is None else data
    if not isinstance(data, list | tuple | pd.Index | pd.api.extensions.ExtensionArray):
        data = np.asarray(data)
        if data.ndim != 1:
            raise InputTypeError(
                f"`{name}` must have one value for each row, but its shape is {data.shape}. "
                "Pass a one-dimensional array."
            )
    return pd.Series(data, name=name)


def read_weights(data: Any, name: Hashable = "weights") -> Floats:
    """Finite, non-negative weights, from column `name` of a frame or from a bare array."""
    series = as_series(data, name)
    weights = read_numbers(series)
    _refuse_gaps(series, np.isnan(weights), "weight")
    negative = weights < 0
    if negative.any():
        raise DataError(
            f"The weights in {series.name!r} must not be negative, but "
            f"{first_row(series, negative)} has {weights[negative][0]:g}. Correct it, or use 0 "
            "to ignore the row."
        )
    return weights.copy()


def read_groups(data: Any, name: Hashable = "groups") -> Ints:
    """Group codes from 0 in order of first appearance, from a column or from a bare array."""
    return read_groups_apart([as_series(data, name)])[0]


def read_groups_apart(ids: list[pd.Series]) -> list[Ints]:
    """Common codes for the data's groups and the calibration rows', if given, which must differ.

    Ids meet as Python values. Joining the columns could turn them into floats, and merge them.
    """
    known: dict[Any, int] = {}
    parts: list[Ints] = []
    for series in ids:
        codes, values = distinct(series)
        if parts and (shared := [value for value in dict.fromkeys(values) if value in known]):
            raise DataError(
                f"The groups {listing(shared)} of {series.name!r} are in both the data and the "
                "calibration rows. Keep each group's rows in one of them."
            )
        common = [-1 if value is None else known.setdefault(value, len(known)) for value in values]
        parts.append(np.array(common, np.intp)[codes])
        _refuse_gaps(series, parts[-1] < 0, "group")
    return parts


def _refuse_gaps(series: pd.Series, gaps: Bools, role: str) -> None:
    if gaps.any():
        raise DataError(
            f"Every row needs a {role}, but {series.name!r} is missing in {gaps.sum():,} of "
            f"them, first in {first_row(series, gaps)}. Fill those in, or drop the rows."
        )
