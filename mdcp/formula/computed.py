"""A term bound to a schema: learned from the training rows, and computed where it has no gap."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from mdcp.arrays import Bools, Floats, Ints
from mdcp.errors import DataError, FormulaError
from mdcp.formula.expressions import (
    Call,
    Inputs,
    Node,
    Variable,
    computing,
    evaluate,
    learn,
    variables_of,
    walk,
)
from mdcp.formula.stored import Functions, term_from_state, term_state
from mdcp.formula.values import as_number, as_text, is_number, is_time
from mdcp.frames.cells import is_missing
from mdcp.frames.schema import Column, Schema, gaps
from mdcp.frames.states import State, require

# Numbers or truth values, of shape (rows,) or (rows, k); or else a Series of labels.
Result = Any
# Terms that look at other rows are found by computing this many rows again, in reverse.
_TRIAL_ROWS = 64


class Computed:
    """A term that is no plain column. `sources` are the places of its variables in the schema."""

    def __init__(self, label: str, node: Node, schema: Schema) -> None:
        self.label, self.node = label, node
        names = variables_of(node)
        self.sources = tuple(map(schema.names.index, names))
        self.schema = Schema(names, tuple(schema.fields[v] for v in self.sources))

    def learn(self, own: Sequence[Column], rows: Ints | None) -> Result:
        """Learn the term from `rows` of the columns of its own schema. Call this once, first.

        Returns its result on those rows that have no gap. If there are none, nothing is known of
        the term, and it is zero for all rows.
        """
        present = ~np.logical_or.reduce([gaps(values) for values in own])
        inputs = Inputs(self.schema, own).take(present if rows is None else rows[present[rows]])
        if not len(inputs.columns[0]):
            self.node = Call("zero", tuple(map(Variable, self.schema.names)))
            return np.empty(0)
        with computing(self.label):
            self.node = learn(self.node, inputs)
        result = self.evaluate(inputs)
        if any(isinstance(each, Call) and not each.is_ours for each in walk(self.node)):
            self._check_row_wise(inputs, result)
        self._check_defined(inputs, result)
        return result

    def state(self) -> State:
        """What `from_state` needs, as JSON values and arrays."""
        return {"label": self.label, "term": term_state(self.node, self.label)}

    @classmethod
    def from_state(cls, state: State, schema: Schema, functions: Functions) -> "Computed":
        """Check and restore the result of `state`, inside `states.reading`."""
        computed = cls(state["label"], term_from_state(state["term"], functions), schema)
        require(isinstance(computed.label, str) and computed.sources, "a term without a column")
        return computed

    def present(self, columns: Sequence[Column]) -> Bools:
        """Mark the rows that have every source column."""
        absent = gaps(columns[self.sources[0]])
        for source in self.sources[1:]:
            absent |= gaps(columns[source])
        return ~absent

    def compute(self, columns: Sequence[Column], present: Bools) -> Result:
        """The result on the `present` rows, of which there must be one. It has no gap."""
        inputs = Inputs(self.schema, [columns[source][present] for source in self.sources])
        result = self.evaluate(inputs)
        self._check_defined(inputs, result)
        return result

    def numbers(self, columns: Sequence[Column], width: int = 1) -> Floats:
        """The result as (width, rows) floats, with NaN where a source column has a gap."""
        present = self.present(columns)
        values = np.full((width, len(present)), np.nan)
        if present.any():
            result = self.compute(columns, present)
            if isinstance(result, pd.Series) or result.size != width * len(result):
                raise FormulaError(
                    f"The term {self.label!r} gave {width} numbers a row in training, but "
                    "something else now. Make its result the same for any rows."
                )
            values[:, present] = result.T
        return values

    def evaluate(self, inputs: Inputs) -> Result:
        """The result, which may hold NaN or infinite values."""
        with computing(self.label):
            return self._as_result(evaluate(self.node, inputs), len(inputs.columns[0]))

    def _as_result(self, value: Any, n: int) -> Result:
        if isinstance(value, dict):
            value = pd.DataFrame(value)
        elif isinstance(value, list | tuple):
            value = np.fromiter(value, dtype=object)
        if np.ndim(value) not in (1, 2) or len(value) != n:
            raise FormulaError(
                f"The term {self.label!r} must give one value for each row, from that row alone, "
                f"but for {n:,} rows its result has shape {np.shape(value)}. Rewrite it."
            )
        if isinstance(value, np.ndarray) and is_number(value):
            return value.reshape(n) if value.size == n else value
        frame = pd.DataFrame(value).infer_objects()
        if not frame.index.equals(pd.RangeIndex(n)):
            raise other_rows_error(self.label)
        columns = [series.rename(self.label) for _, series in frame.items()]
        if all(series.dtype.kind in "fiubmM" for series in columns):
            return self._as_result(np.column_stack([*map(_as_array, columns)]), n)
        if len(columns) > 1 or columns[0].dtype.kind in "cV":
            raise ValueError("it must give real numbers, or one column of labels")
        return columns[0]

    def _check_row_wise(self, inputs: Inputs, result: Result) -> None:
        """Compute single rows and small batches again, and refuse a term that then differs."""
        n = len(result)
        extremes = {int(pick(x)) for x in inputs.columns for pick in (np.argmin, np.argmax)}
        trials = [[row] for row in sorted({0, n // 2, n - 1} | extremes)]
        for rows in (*trials, np.arange(min(n, _TRIAL_ROWS))[::-1], [0, 0, n - 1]):
            try:
                alone = self.evaluate(inputs.take(rows))
            except FormulaError as error:
                raise other_rows_error(self.label) from error
            if not _agree(alone, result.take(rows, axis=0)):
                raise other_rows_error(self.label)

    def _check_defined(self, inputs: Inputs, result: Result) -> None:
        """Refuse a result that is missing or infinite although its columns are present."""
        undefined = is_missing(result) if isinstance(result, pd.Series) else ~np.isfinite(result)
        if undefined.any():
            row = inputs.take(np.nonzero(undefined)[0][:1])
            where = ", ".join(f"{name} = {_shown(row.read(name))}" for name in row.schema.names)
            raise DataError(
                f"The term {self.label!r} is undefined or infinite where {where}. Use a "
                "transform that covers that value, such as log1p for zeros or breaks from -Inf "
                "to Inf, or set the value to NaN in the data if it stands for a gap."
            )


def other_rows_error(label: str) -> FormulaError:
    """The error for a term that has no meaning for one row alone."""
    return FormulaError(
        f"The term {label!r} depends on other rows, so a row's prediction would change with the "
        "rows beside it. Use center(x) or scale(x), which remember the training rows, or compute "
        "it as a column first."
    )


def _as_array(series: pd.Series) -> Any:
    if is_time(series):
        return as_number(series)
    truths = series.dtype.kind == "b" and not series.hasnans
    return series.to_numpy(bool) if truths else series.to_numpy(np.float64, na_value=np.nan)


def _shown(value: Any) -> str:
    return f"{value[0]:g}" if is_number(value) else repr(as_text(value)[0])


def _agree(alone: Result, together: Result) -> bool:
    if alone.shape != together.shape:
        return False
    if isinstance(alone, pd.Series) or isinstance(together, pd.Series):
        return list(map(as_text, alone)) == list(map(as_text, together))
    size = np.abs(together[np.isfinite(together)]).max(initial=0)
    return np.allclose(alone, together, rtol=1e-9, atol=1e-12 * size, equal_nan=True)
