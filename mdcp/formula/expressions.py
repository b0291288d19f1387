"""A term as a tree of calls on columns and constants, and the one place where it is evaluated."""

import importlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from operator import attrgetter
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

from mdcp.errors import FormulaError, LimitError
from mdcp.formula.bases import LEARNERS
from mdcp.formula.functions import FUNCTIONS
from mdcp.formula.values import as_number, as_series, as_text, is_number, is_time
from mdcp.frames.levels import Levels
from mdcp.frames.schema import Column, Schema


@dataclass(frozen=True)
class Variable:
    """A column of the data."""

    name: str


@dataclass(frozen=True, eq=False)
class Constant:
    """A value that is the same for all rows. `name` is the caller's for it, if it has one."""

    value: Any
    name: str = ""

    def __deepcopy__(self, memo: dict[int, Any]) -> "Constant":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        if isinstance(self.value, ModuleType):
            return _module, (self.value.__name__, self.name)
        # Python's own name for a lambda or a nested function has angle brackets in it.
        if "<" in getattr(self.value, "__qualname__", ""):
            raise FormulaError(
                f"The formula uses {self.name!r}, which cannot be pickled. Define it with def at "
                "the top level of a module, then fit again."
            )
        return Constant, (self.value, self.name)


def _module(module: str, name: str) -> Constant:
    return Constant(importlib.import_module(module), name)


@dataclass(frozen=True, eq=False)
class Call:
    """A function applied to other nodes.

    `function` is one of three things: a name in FUNCTIONS or LEARNERS; a member of the first
    argument as a Series, such as ".dt.month" or ".str.lower()"; or the caller's own function.
    """

    function: str | Constant
    args: tuple["Node", ...]
    keywords: Mapping[str, "Node"] = field(default_factory=dict)

    @property
    def is_ours(self) -> bool:
        """Whether the function is mdcp's, and so known to work row by row."""
        return isinstance(self.function, str) and not self.function.startswith(".")


Node = Variable | Constant | Call


def walk(node: Node) -> Iterator[Node]:
    """A node and all beneath it, from left to right."""
    yield node
    if isinstance(node, Call):
        for child in (*node.args, *node.keywords.values()):
            yield from walk(child)


def variables_of(node: Node) -> tuple[str, ...]:
    """The columns that a node uses, in order of appearance."""
    return tuple(dict.fromkeys(each.name for each in walk(node) if isinstance(each, Variable)))


@dataclass(frozen=True)
class Inputs:
    """The normalised columns of `schema`, on at least one row, without gaps."""

    schema: Schema
    columns: Sequence[Column]

    def take(self, rows: Any) -> "Inputs":
        """Some of the rows."""
        return Inputs(self.schema, [values[rows] for values in self.columns])

    def given(self, name: str) -> pd.Series:
        """A column as the user would recognise it."""
        v = self.schema.names.index(name)
        return self.schema.series(v, self.columns[v])

    def was_text(self, name: str) -> bool:
        """Whether a column of numbers or dates was text in the training data."""
        reader = self.schema.fields[self.schema.names.index(name)]
        return not isinstance(reader, Levels) and reader.text

    def read(self, name: str) -> Any:
        """A column for our own functions, which need no Series and no text for a number."""
        v = self.schema.names.index(name)
        reader, values = self.schema.fields[v], self.columns[v]
        if isinstance(reader, Levels):
            levels = reader.dtype.categories
            if is_number(levels):
                return levels.to_numpy()[values]
            if levels.dtype.kind not in "mM":
                return pd.Categorical.from_codes(values, dtype=reader.dtype)
            return pd.Series(levels[values])
        if reader.kind in ("date", "duration"):
            return self.given(name)
        return values != 0 if reader.kind == "boolean" else values


def evaluate(node: Node, inputs: Inputs) -> Any:
    """The value of a node that has nothing left to learn."""
    if isinstance(node, Constant):
        return node.value
    if isinstance(node, Variable):
        return inputs.read(node.name)
    value_of = evaluate if node.is_ours else _argument
    args = [value_of(each, inputs) for each in node.args]
    keywords = {key: value_of(each, inputs) for key, each in node.keywords.items()}
    if isinstance(node.function, Constant):
        return node.function.value(*args, **keywords)
    if node.is_ours:
        return FUNCTIONS[node.function](*args, **keywords)
    series, path = args[0], node.function.strip(".()")
    if path.startswith("str.") and (is_number(series) or is_time(series)):
        series = as_series(as_text(series))
    member = attrgetter(path)(series)
    return member(*args[1:], **keywords) if node.function.endswith("()") else member


def _argument(node: Node, inputs: Inputs) -> Any:
    """A value for pandas or for the caller's function, which is free to overwrite it."""
    if isinstance(node, Variable):
        return inputs.given(node.name)
    return node.value if isinstance(node, Constant) else as_series(evaluate(node, inputs))


def learn(node: Node, inputs: Inputs) -> Node:
    """The node with all that it takes from the training rows, such as knots, as constants."""
    if not isinstance(node, Call):
        return node
    keywords = {key: learn(each, inputs) for key, each in node.keywords.items()}
    call = Call(node.function, tuple(learn(each, inputs) for each in node.args), keywords)
    if not call.is_ours:
        return _with_arguments_it_takes(call, inputs)
    if call.function not in LEARNERS:
        return call
    # A setting such as knots=quantile(x, 0.5) becomes a constant, and must take no column along.
    if not call.args or variables_of(call) != variables_of(call.args[0]):
        raise ValueError(f"only the first argument of {call.function}() may bring in a column")
    x, *settings = (evaluate(each, inputs) for each in call.args)
    named = {key: evaluate(each, inputs) for key, each in keywords.items()}
    function, *constants = LEARNERS[str(call.function)](as_number(x), *settings, **named)
    return Call(function, (call.args[0], *map(Constant, constants)))


def _with_arguments_it_takes(call: Call, inputs: Inputs) -> Call:
    """A function that fails on dates, durations or numbers as given gets them in another form."""

    def converted(node: Node, form: str) -> Node:
        value = evaluate(node, inputs) if form and variables_of(node) else None
        # Only a column that came as text goes back to text.
        if form == "text" and not (isinstance(node, Variable) and inputs.was_text(node.name)):
            return node
        return Call(form, (node,)) if is_number(value) or is_time(value) else node

    errors = []
    for form in ("", "number", "text"):
        keywords = {key: converted(each, form) for key, each in call.keywords.items()}
        trial = Call(call.function, tuple(converted(each, form) for each in call.args), keywords)
        try:
            evaluate(trial, inputs)
        except Exception as error:
            errors.append(error)
        else:
            return trial
    raise errors[0]


@contextmanager
def computing(label: str) -> Iterator[None]:
    """Report whatever goes wrong in the block as a fault of the term `label`."""
    try:
        with np.errstate(all="ignore"):
            yield
    except (FormulaError, LimitError):
        raise
    except Exception as error:
        raise FormulaError(
            f"The term {label!r} cannot be computed ({type(error).__name__}: "
            f"{str(error).rstrip('.')}). Check its arguments and the types of its columns."
        ) from error
