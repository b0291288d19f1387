"""Columns of a polars frame or an Arrow table, converted to pandas only when they are read.

A frame of such columns has all the names, and its rows can be selected like any other's. So no
caller has to know in advance which columns it needs. `lookup.column` converts the one asked for.
"""

from dataclasses import dataclass
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray, ExtensionDtype

from mdcp.arrays import Ints
from mdcp.caching import cached


class _DeferredDtype(ExtensionDtype):
    name = "deferred"
    type = object

    @classmethod
    def construct_array_type(cls) -> Any:
        return Deferred


@dataclass(frozen=True, eq=False)
class _Column:
    source: nw.DataFrame
    name: str

    @cached
    def values(self) -> Any:
        return _convert(self.source.get_column(self.name))


class Deferred(ExtensionArray):
    """Some `rows` of a column. It can be pickled, so that work on it can run elsewhere."""

    dtype = _DeferredDtype()

    def __init__(self, column: _Column, rows: Ints) -> None:
        self._column, self._rows = column, rows

    def converted(self) -> Any:
        """The values, as an array that pandas holds."""
        return self._column.values.take(self._rows)

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, item: Any) -> Any:
        rows = self._rows[item]
        return Deferred(self._column, rows) if rows.ndim else self._column.values[rows]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(pd.Series(self.converted()).to_numpy(dtype))

    @classmethod
    def _from_sequence(cls, scalars: Any, **_: Any) -> ExtensionArray:
        """The cells of one row, which pandas has already read one by one."""
        return pd.array(scalars, dtype=object)

    def take(self, indices: Any, **_: Any) -> "Deferred":
        return self[np.asarray(indices, np.intp)]

    def copy(self) -> "Deferred":
        return self[:]

    def isna(self) -> np.ndarray:
        return np.asarray(pd.isna(self.converted()))


class DeferredFrame(pd.DataFrame):
    """A frame of `Deferred` columns. Taking its cells all at once would convert them all."""

    @property
    def _constructor(self) -> type["DeferredFrame"]:
        return DeferredFrame


def deferred_frame(source: nw.DataFrame, names: list[str]) -> pd.DataFrame:
    """A frame with these column names. Only those that `source` has can be read."""
    rows = np.arange(len(source))
    columns = {name: Deferred(_Column(source, name), rows) for name in names}
    return DeferredFrame(columns, index=pd.RangeIndex(len(rows)), copy=False)


def _convert(series: nw.Series) -> Any:
    """Through NumPy or Python objects, because polars needs pyarrow for any other way."""
    dtype = series.dtype
    if dtype in (nw.Categorical, nw.Enum):
        return _categorical(series)
    if dtype.is_integer() and dtype not in (nw.Int128, nw.UInt128):
        if not series.null_count():
            return series.to_numpy()
        return pd.arrays.IntegerArray(series.fill_null(0).to_numpy(), series.is_null().to_numpy())
    if isinstance(dtype, nw.Datetime) and dtype.time_zone:
        return pd.DatetimeIndex(series.to_numpy(), tz="UTC").tz_convert(dtype.time_zone).array
    if dtype.is_float() or dtype in (nw.Boolean, nw.String, nw.Date, nw.Datetime, nw.Duration):
        return series.to_numpy()
    return np.fromiter(series.to_list(), object, len(series))


def _categorical(series: nw.Series) -> pd.Categorical:
    if isinstance(dtype := series.dtype, nw.Enum):
        return pd.Categorical(series.to_numpy(), dtype.categories, ordered=True)
    if series.implementation.is_pyarrow() and nw.is_ordered_categorical(series):
        return series.to_pandas().array
    # These libraries list unordered categories as they met them, which is no choice of the user.
    return pd.Categorical(series.to_list())
