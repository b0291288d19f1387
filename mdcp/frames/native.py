"""Take a table from any supported library, and give results back in that library."""

from collections.abc import Collection, Hashable, Mapping
from types import ModuleType
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from mdcp.arrays import Bools
from mdcp.errors import DataError, InputTypeError
from mdcp.frames import records
from mdcp.frames.cells import is_declared
from mdcp.frames.deferred import deferred_frame
from mdcp.frames.lookup import column, column_name


def as_frame(
    data: Any, argument: str = "data", columns: Collection[Hashable] | None = None
) -> pd.DataFrame:
    """A pandas frame as it is, or one whose columns are converted when `column` reads them.

    Of a polars LazyFrame, only the `columns` are computed, if they are given.
    """
    if isinstance(data, pd.DataFrame):
        return data
    source = _wrap(data, argument)
    names = source.collect_schema().names()
    if isinstance(source, nw.LazyFrame):
        wanted = set(map(column_name, names if columns is None else columns))
        # One column at least is needed for the number of rows.
        source = source.select(
            [n for n in names if column_name(n) in wanted] or names[:1]
        ).collect()
    return deferred_frame(source, names)


def as_rows(
    data: Any, expected: Collection[str], known: Collection[Hashable] = (), argument: str = "data"
) -> pd.DataFrame:
    """Rows to predict: any frame, or records, in which an absent `expected` key is a gap.

    The `known` names, such as the other columns of the fit's data, are never taken for typos.
    """
    if records.is_records(data):
        return records.frame_of(data, expected, known)
    return as_frame(data, argument)


def as_pandas(data: Any, argument: str = "data") -> pd.DataFrame:
    """As `as_frame`, with every column converted, for use with pandas' own methods."""
    frame = as_frame(data, argument)
    if frame is data:
        return frame
    return pd.DataFrame({name: column(frame, name) for name in frame.columns})


def collected(data: Any) -> Any:
    """A polars LazyFrame computed, and anything else as it is.

    A query may give its rows in another order each time, so call this before using `data` twice.
    """
    if isinstance(data, pd.DataFrame) or records.is_records(data):
        return data
    source = _wrap(data, "data")
    return source.collect().to_native() if isinstance(source, nw.LazyFrame) else data


def _wrap(data: Any, argument: str) -> nw.DataFrame | nw.LazyFrame:
    if hasattr(type(data), "npartitions"):
        raise InputTypeError(
            f"`{argument}` is a Dask DataFrame, but this call needs all its rows at once. Pass "
            f"{argument}.compute(), or a sample of it."
        )
    try:
        source = nw.from_native(data, pass_through=True)
    except nw.exceptions.DuplicateError as error:
        raise DataError(f"Rename the repeated columns of `{argument}`. {error}") from error
    is_query = isinstance(source, nw.LazyFrame) and source.implementation.is_polars()
    if is_query or isinstance(source, nw.DataFrame):
        return source
    remedy = "Build one with pd.DataFrame(...), with a named column for each variable."
    if isinstance(data, str):
        remedy = "Read a file first, for example with pd.read_csv(path)."
    elif isinstance(source, nw.LazyFrame):
        remedy = "Run the query first."
    raise InputTypeError(
        f"`{argument}` must be a pandas or polars DataFrame or a pyarrow Table, not "
        f"{type(data).__name__}. {remedy}"
    )


def like(result: pd.DataFrame, original: Any) -> Any:
    """Return `result` in the library of `original`; for records, that is pandas."""
    if isinstance(original, pd.DataFrame) or records.is_records(original):
        return result
    backend = _wrap(original, "data").implementation
    if backend.is_polars():
        polars = backend.to_native_namespace()
        return polars.DataFrame([_to_polars(values, polars) for _, values in result.items()])
    table = nw.from_native(result.reset_index(drop=True), eager_only=True).to_arrow()
    return nw.from_arrow(table, backend=backend).to_native()


def _to_polars(values: pd.Series, polars: ModuleType) -> Any:
    """Through NumPy or Python objects, because polars needs pyarrow for any other way."""
    name = str(values.name)
    if isinstance(values.dtype, np.dtype) and values.dtype.kind in "fiub":
        return polars.Series(name, values.to_numpy(), nan_to_null=True)
    codes, uniques = values.array.factorize()
    items = uniques.tolist()
    distinct = polars.Series(name, [*items, None], strict=False)
    if all(isinstance(item, str) for item in items):
        distinct = distinct.cast(polars.Categorical if is_declared(values) else polars.String)
    return distinct.gather(codes % len(distinct))


def beside(data: Any, result: pd.DataFrame, repeats: int) -> Any:
    """Each row of `collected` data or of records, `repeats` times, then the `result` columns."""
    if records.is_records(data):
        data = records.frame_of(data).infer_objects()
    if isinstance(data, pd.DataFrame):
        rows = data.take(np.arange(len(data)).repeat(repeats)).reset_index(drop=True)
        return pd.concat([rows, result.reset_index(drop=True)], axis=1).set_axis(result.index)
    table = nw.from_native(data, eager_only=True)
    if repeats > 1:
        table = table[np.arange(len(table)).repeat(repeats)]
    added = nw.from_native(like(result, data), eager_only=True)
    return nw.concat([table, added], how="horizontal").to_native()


def blanked(data: Any, cells: Mapping[Any, Bools]) -> Any:
    """A polars frame or an Arrow table with nulls in the marked cells of some columns."""
    frame = nw.from_native(data, eager_only=True)
    changed = [
        nw.when(nw.new_series("kept", ~hidden, backend=frame.implementation))
        .then(nw.col(name))
        .alias(name)
        for name, hidden in cells.items()
    ]
    return frame.with_columns(changed).to_native()
