"""The left-hand side of a formula: class labels, or a number and the transform that it goes by."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mdcp.arrays import Bools, Floats, Ints
from mdcp.errors import DataError, FormulaError
from mdcp.formula.computed import Computed
from mdcp.formula.factors import Factor
from mdcp.formula.inversion import ExactInverse, SearchedInverse, exact_inverse, searched_inverse
from mdcp.frames.cells import is_missing, listing
from mdcp.frames.levels import Levels
from mdcp.frames.lookup import column
from mdcp.frames.numbers import Numbers, read_numbers
from mdcp.frames.schema import Schema, holds_labels


class Scale:
    """A numeric outcome that is modelled and reported on one scale, called `name`."""

    increasing = True

    def __init__(self, name: str) -> None:
        self.name = name

    def read(self, frame: pd.DataFrame) -> Floats:
        """The outcome on the reported scale, with NaN where it is absent."""
        return read_numbers(column(frame, self.name)).copy()

    def forward(self, y: ArrayLike) -> Floats:
        """From the reported scale to the model's. NaN stays NaN."""
        return np.asarray(y, dtype=np.float64)

    def inverse(self, z: ArrayLike) -> Floats:
        """From the model's scale to the reported one, for any shape."""
        return np.asarray(z, dtype=np.float64)


class _CombinedScale(Scale):
    """An expression in several columns, reported on its own scale."""

    def __init__(self, computed: Computed, schema: Schema) -> None:
        super().__init__(computed.code.label)
        self._computed, self._schema = computed, schema

    def read(self, frame: pd.DataFrame) -> Floats:
        columns = self._schema.read(frame).columns
        present = self._computed.present(columns)
        y = np.full(len(frame), np.nan)
        if present.any():
            inputs = self._computed.select(columns, present)
            result = self._computed.evaluate(inputs)
            self._computed.check_defined(result, inputs)
            y[present] = _one_number(result, self.name)
        return y


class _TransformedScale(Scale):
    """One column, modelled through a strictly monotone transform."""

    def __init__(self, name: str, computed: Computed, y: Floats) -> None:
        super().__init__(name)
        self._computed = computed
        with np.errstate(all="ignore"):
            inverse = exact_inverse(computed, y) or searched_inverse(self._transform, y)
            # A transform that underflows or levels off is flat in floating point.
            returned = np.nan if inverse is None else inverse(self._transform(y), self._transform)
        if inverse is None or not np.abs(returned - y).max() <= 1e-6 * (np.abs(y).max() or 1.0):
            raise FormulaError(
                f"The outcome {computed.code.label!r} does not rise or fall strictly with "
                f"{name!r} on the training rows, so intervals cannot be mapped back to {name!r}. "
                "To predict that quantity itself, store it as a column first."
            )
        self._inverse: ExactInverse | SearchedInverse = inverse
        ends = self.inverse([-np.inf, np.inf])
        self.increasing = bool(ends[0] < ends[1])
        self._domain = float(ends.min()), float(ends.max())

    def _transform(self, y: Floats) -> Floats:
        return _one_number(self._computed.evaluate([y]), self._computed.code.label)

    def forward(self, y: ArrayLike) -> Floats:
        y = np.asarray(y, dtype=np.float64)
        z, present = np.full(y.shape, np.nan), ~np.isnan(y)
        values = y[present]
        if values.size:
            result = self._transform(values)
            self._computed.check_defined(result[:, None], [values])
            low, high = self._domain
            slack = 1e-12 * np.abs(values)
            outside = (values + slack < low) | (values - slack > high)
            if outside.any():
                raise DataError(
                    f"The outcome {self._computed.code.label!r} can be mapped back only for "
                    f"{self.name} from {low:g} to {high:g}, but a row has {values[outside][0]:g}. "
                    "Use a transform that is monotone over all the values."
                )
            z[present] = result
        return z

    def inverse(self, z: ArrayLike) -> Floats:
        with np.errstate(all="ignore"):
            return np.asarray(self._inverse(np.asarray(z, dtype=np.float64), self._transform))


@dataclass(frozen=True)
class Response:
    """What stands left of the `~`."""

    _factor: Factor

    @property
    def name(self) -> str:
        """The response as written, such as "log(y)"."""
        return self._factor.label

    @property
    def variables(self) -> tuple[str, ...]:
        """Its source columns."""
        return self._factor.variables

    def observed(self, frame: pd.DataFrame) -> Bools:
        """Mark the rows that have an outcome."""
        return ~np.logical_or.reduce([is_missing(column(frame, name)) for name in self.variables])

    def is_categorical(self, frame: pd.DataFrame) -> bool:
        """Whether the response is non-numeric, boolean or marked with C()."""
        code = self._factor.code
        if self._factor.categorical:
            return True
        return not (code and code.stateful) and holds_labels(self.labels(frame))

    def labels(self, frame: pd.DataFrame) -> pd.Series:
        """The response as class labels, with a gap where it is absent."""
        code = self._factor.code
        if code is None:
            return column(frame, self.variables[0])
        if code.stateful:
            raise FormulaError(
                f"The classes of {self.name!r} would change with the rows at hand. Store them as "
                "a column first."
            )
        schema = Schema.learn(frame, self.variables)
        computed, columns = Computed(code, schema), schema.read(frame).columns
        rows = np.flatnonzero(computed.present(columns))
        labels = pd.Series([], dtype=object)
        if len(rows):
            inputs = computed.select(columns, rows)
            result = computed.learn(inputs)
            computed.check_defined(result, inputs)
            if result.ndim > 1:
                _one_number(result, self.name)
            # Evaluated afresh, because labels keep the type that the code gave them.
            raw = code.run(computed.arguments(inputs), computed.states)
            labels = pd.DataFrame(raw).iloc[:, 0].set_axis(rows)
        return labels.reindex(range(len(frame))).set_axis(frame.index).rename(self.name)

    def learn(self, frame: pd.DataFrame, rows: Ints | None = None) -> Scale:
        """The response as a number, with any state taken from `rows`."""
        code, name = self._factor.code, self.variables[0]
        if self._factor.categorical:
            raise FormulaError(
                f"The outcome {self.name!r} is categorical. Use classification, or remove the C()."
            )
        if len(self.variables) == 1:
            _refuse_labels(column(frame, name))
            schema = Schema((name,), (Numbers(),))
        else:
            schema = Schema.learn(frame, self.variables)
        if code is None:
            return Scale(name)
        computed, columns = Computed(code, schema), schema.read(frame).columns
        present = computed.present(columns)
        inputs = computed.select(columns, present if rows is None else rows[present[rows]])
        if not len(inputs[0]):
            raise DataError(f"No training row has a value of {self.name!r}. Supply some.")
        result = computed.learn(inputs)
        computed.check_defined(result, inputs)
        _one_number(result, self.name)
        if len(self.variables) > 1:
            return _CombinedScale(computed, schema)
        return _TransformedScale(name, computed, inputs[0])


def _refuse_labels(series: pd.Series) -> None:
    if not holds_labels(series):
        return
    try:
        read_numbers(series)
    except DataError:
        found = Levels.learn(series.dropna().iloc[:50]).values
        raise DataError(
            f"The outcome {series.name!r} holds labels, not numbers: {listing(found)}. Use "
            "classification, or convert it to numbers."
        ) from None


def _one_number(result: Floats | pd.Series, label: str) -> Floats:
    if isinstance(result, pd.Series) or result.shape[1] != 1:
        raise FormulaError(
            f"The outcome {label!r} must be one number for each row. Use classification for "
            "labels, and fit several outcomes one at a time."
        )
    return result[:, 0]
