"""The left-hand side of a formula: class labels, or a number and the transform that it goes by."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mdcp.arrays import Bools, Floats, Ints
from mdcp.errors import DataError, FormulaError
from mdcp.formula.bases import LEARNERS
from mdcp.formula.computed import Computed, Result
from mdcp.formula.expressions import Call, Inputs, Node, Variable, variables_of, walk
from mdcp.formula.inversion import (
    ExactInverse,
    SearchedInverse,
    exact_inverse,
    inverse_from_state,
    searched_inverse,
)
from mdcp.formula.stored import Functions, term_from_state, term_state
from mdcp.frames.cells import clean, is_missing, listing
from mdcp.frames.levels import Levels
from mdcp.frames.lookup import column
from mdcp.frames.numbers import Numbers, read_numbers
from mdcp.frames.schema import Schema, holds_labels
from mdcp.frames.states import State, list_of, reading, require

# A transform must bring the training outcomes back to within this share of the largest.
_ROUND_TRIP = 1e-6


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

    def state(self) -> State:
        """What `from_state` needs, as JSON values and arrays."""
        return {"kind": "column", "name": self.name}

    @staticmethod
    @reading("outcome")
    def from_state(state: State, functions: Functions = None) -> "Scale":
        """Check and restore the result of `state`, with the caller's `functions` by name."""
        kind, name = list_of(str, [state["kind"], state["name"]])
        if kind == "column":
            return Scale(name)
        if kind == "computed":
            schema = Schema.from_state(state["schema"])
            return _ComputedScale(Computed.from_state(state, schema, functions))
        require(kind == "transformed", "an unknown kind")
        computed = Computed.from_state(state, _one_column(name), functions)
        return _TransformedScale(computed, inverse_from_state(state["inverse"]))


class _ComputedScale(Scale):
    """An expression that is reported on its own scale, such as `I(y - baseline)`."""

    def __init__(self, computed: Computed) -> None:
        super().__init__(computed.label)
        self._computed = Computed(computed.label, computed.node, computed.schema)

    def read(self, frame: pd.DataFrame) -> Floats:
        return self._computed.numbers(self._computed.schema.read(frame).columns)[0]

    def state(self) -> State:
        kept = {"kind": "computed", "schema": self._computed.schema.state()}
        return super().state() | self._computed.state() | kept


class _TransformedScale(Scale):
    """One column, modelled through a strictly monotone transform."""

    def __init__(self, computed: Computed, inverse: ExactInverse | SearchedInverse) -> None:
        super().__init__(computed.schema.names[0])
        self._computed, self._inverse = computed, inverse
        ends = self.inverse([-np.inf, np.inf])
        self.increasing = bool(ends[0] < ends[1])
        self._domain = float(ends.min()), float(ends.max())

    @classmethod
    def learn(cls, computed: Computed, y: Floats) -> "_TransformedScale":
        """Invert the transform around the training outcomes `y`."""
        with np.errstate(all="ignore"):
            inverse = exact_inverse(computed.node, Inputs(computed.schema, [y]))
            found = inverse or searched_inverse(lambda x: _transform(computed, x), y)
        if found is not None:
            scale = cls(computed, found)
            # A transform that underflows or levels off is flat in floating point.
            errors = np.abs(scale.inverse(_transform(computed, y)) - y)
            if errors.max() <= _ROUND_TRIP * (np.abs(y).max() or 1.0):
                return scale
        name = computed.schema.names[0]
        raise FormulaError(
            f"The outcome {computed.label!r} does not rise or fall strictly with {name!r} on the "
            f"training rows, so intervals cannot be mapped back to {name!r}. To predict that "
            "quantity itself, store it as a column first."
        )

    def forward(self, y: ArrayLike) -> Floats:
        y = np.asarray(y, dtype=np.float64)
        z = self._computed.numbers([y.ravel()]).reshape(y.shape)
        (low, high), slack = self._domain, 1e-12 * np.abs(y)
        with np.errstate(invalid="ignore"):
            outside = (y + slack < low) | (y - slack > high)
        if outside.any():
            raise DataError(
                f"The outcome {self._computed.label!r} can be mapped back only for {self.name} "
                f"from {low:g} to {high:g}, but a row has {y[outside][0]:g}. Use a transform that "
                "is monotone over all the values."
            )
        return z

    def inverse(self, z: ArrayLike) -> Floats:
        z = np.asarray(z, dtype=np.float64)
        with np.errstate(all="ignore"):
            return np.asarray(self._inverse(z, lambda y: _transform(self._computed, y)))

    def state(self) -> State:
        kept = {"kind": "transformed", "inverse": self._inverse.state()}
        return super().state() | self._computed.state() | kept


@dataclass(frozen=True)
class Response:
    """What stands left of the `~`. `name` is its text, such as "log(y)"."""

    name: str
    _node: Node
    _marked: bool

    @property
    def variables(self) -> tuple[str, ...]:
        """Its source columns."""
        return variables_of(self._node)

    def observed(self, frame: pd.DataFrame) -> Bools:
        """Mark the rows that have an outcome."""
        return ~np.logical_or.reduce([is_missing(column(frame, name)) for name in self.variables])

    def is_categorical(self, frame: pd.DataFrame) -> bool:
        """Whether the response is non-numeric, boolean or marked with C()."""
        return self._marked or (not self._learns and holds_labels(self.labels(frame)))

    def labels(self, frame: pd.DataFrame) -> pd.Series:
        """The response as class labels, with a gap where it is absent."""
        if isinstance(self._node, Variable):
            return column(frame, self._node.name)
        if self._learns:
            raise FormulaError(
                f"The classes of {self.name!r} would change with the rows at hand. Store them as "
                "a column first."
            )
        schema = self._schema(frame)
        computed, columns = Computed(self.name, self._node, schema), schema.read(frame).columns
        result = computed.learn(columns, None)
        if result.ndim > 1:
            _one_number(result, self.name)
        labels = pd.Series(result).set_axis(np.flatnonzero(computed.present(columns)))
        return labels.reindex(range(len(frame))).set_axis(frame.index).rename(self.name)

    def learn(self, frame: pd.DataFrame, rows: Ints | None = None) -> Scale:
        """The response as a number, with any state taken from `rows`."""
        if self._marked:
            raise FormulaError(
                f"The outcome {self.name!r} is categorical. Use classification, or remove the C()."
            )
        name, *others = self.variables
        if isinstance(self._node, Variable):
            _refuse_labels(column(frame, name))
            return Scale(name)
        schema = self._schema(frame)
        # Labels and the parts of a date have no way back to their column.
        has_parts = any(str(function).startswith(".dt.") for function in self._functions)
        is_transform = not (others or has_parts or isinstance(schema.fields[0], Levels))
        columns = schema.read(frame).columns
        if is_transform:
            schema, columns = _one_column(name), [read_numbers(column(frame, name))]
        computed = Computed(self.name, self._node, schema)
        if not len(_one_number(computed.learn(columns, rows), self.name)):
            raise DataError(f"No training row has a value of {self.name!r}. Supply some.")
        if not is_transform:
            return _ComputedScale(computed)
        y = columns[0] if rows is None else columns[0][rows]
        return _TransformedScale.learn(computed, y[~np.isnan(y)])

    def state(self) -> State:
        """What `from_state` needs, as JSON values and arrays."""
        term = term_state(self._node, self.name)
        return {"label": self.name, "term": term, "categorical": self._marked}

    @classmethod
    @reading("outcome")
    def from_state(cls, state: State, functions: Functions = None) -> "Response":
        """Check and restore the result of `state`, with the caller's `functions` by name."""
        node = term_from_state(state["term"], functions)
        response = cls(state["label"], node, state["categorical"] is True)
        require(list_of(str, [response.name, *response.variables])[1:], "no column")
        return response

    @property
    def _functions(self) -> list[object]:
        return [each.function for each in walk(self._node) if isinstance(each, Call)]

    @property
    def _learns(self) -> bool:
        return any(function in LEARNERS for function in self._functions)

    def _schema(self, frame: pd.DataFrame) -> Schema:
        """An ordered category keeps all its levels, for `I(stage >= "III")` on any rows."""
        schema = Schema.learn(frame, self.variables)
        fields = [
            Levels(dict.fromkeys(map(clean, column(frame, name).cat.categories)), ordered=True)
            if isinstance(field, Levels) and field.ordered
            else field
            for name, field in zip(schema.names, schema.fields, strict=True)
        ]
        return replace(schema, fields=tuple(fields))


def _one_column(name: str) -> Schema:
    return Schema((name,), (Numbers(),))


def _transform(computed: Computed, y: Floats) -> Floats:
    """The transform of some outcomes, with NaN or infinite values outside its domain."""
    return _one_number(computed.evaluate(Inputs(computed.schema, [y])), computed.label)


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


def _one_number(result: Result, label: str) -> Floats:
    if isinstance(result, pd.Series) or result.ndim > 1:
        raise FormulaError(
            f"The outcome {label!r} must be one number for each row. Use classification for "
            "labels, and fit several outcomes one at a time."
        )
    return result.astype(np.float64, copy=False)
