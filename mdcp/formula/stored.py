"""A term's nodes as JSON values and arrays. docs/formulas.md describes the format.

A stored term holds no text that is run. It names its functions, from closed lists or from those
that the caller passes again, and `_check` admits the same calls at saving and at loading.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from mdcp.errors import FormulaError, OptionError
from mdcp.formula.bases import LEARNERS
from mdcp.formula.expressions import Call, Constant, Node, Variable
from mdcp.formula.functions import ELEMENTWISE, FUNCTIONS
from mdcp.frames.cells import clean
from mdcp.frames.limits import MAX_CODE_DEPTH
from mdcp.frames.states import State, label_from_json, label_to_json, require

Functions = Mapping[str, Callable[..., Any]] | None

_DATE_PARTS = """
    year quarter month day hour minute second microsecond date day_of_week day_of_year
    days_in_month is_leap_year is_month_start is_month_end is_quarter_start is_quarter_end
    is_year_start is_year_end days seconds microseconds
    total_seconds() day_name() month_name() normalize() isocalendar() floor() ceil() round()
"""
_TEXT_METHODS = """
    lower() upper() title() casefold() strip() lstrip() rstrip() len() slice() get() startswith()
    endswith() contains() removeprefix() removesuffix() isdigit() isalpha()
"""
_MEMBERS = {
    *(f".dt.{name}" for name in _DATE_PARTS.split()),
    *(f".str.{name}" for name in _TEXT_METHODS.split()),
    *(".cat.codes", ".week", ".year", ".map()"),
}
# A pattern with any of these can take exponential time to match.
_REPETITION = set("*+?{(")
# Learning may put a conversion around each argument of a term that is as deep as any can be.
_DEEPEST = 2 * MAX_CODE_DEPTH

# Each container's type, and what builds it again from its items.
_COLLECTIONS: dict[str, tuple[Any, Callable[[list[Any]], Any]]] = {
    "list": (list | range, list),
    "tuple": (tuple, tuple),
    "set": (set | frozenset, set),
    "array": (np.ndarray, lambda items: pd.Index(items, tupleize_cols=False).to_numpy()),
    "index": (pd.Index, lambda items: pd.Index(items, tupleize_cols=False)),
}


def term_state(node: Node, label: str) -> State:
    """The stored form of the term `label`, or an error that names what cannot be stored."""
    try:
        return _node_state(node)
    except ValueError as error:
        raise FormulaError(
            f"The term {label!r} cannot be saved: {error}. Move that part into a function of your "
            "own, to pass again with functions=, or keep the fit with pickle."
        ) from error


def _node_state(node: Node) -> State:
    if isinstance(node, Variable):
        return {"variable": node.name}
    if isinstance(node, Constant):
        if not callable(node.value):
            return _value_state(node.value)
        require(node.name.isidentifier(), f"{node.name or 'its Python code'} is not on the list")
        return {"function": node.name}
    _check(node)
    return {
        "call": node.function if isinstance(node.function, str) else _node_state(node.function),
        "args": [*map(_node_state, node.args)],
        "keywords": {key: _node_state(each) for key, each in node.keywords.items()},
    }


def _value_state(value: Any) -> State:
    if isinstance(value, np.ndarray) and value.dtype == np.float64:
        return {"floats": value}
    if type(value) in (dict, pd.Series):
        pairs = [[_value_state(key), _value_state(each)] for key, each in value.items()]
        return {"dict" if isinstance(value, dict) else "series": pairs}
    for name, (kind, _) in _COLLECTIONS.items():
        if isinstance(value, kind):
            return {name: [*map(_value_state, value)]}
    try:
        is_time = isinstance(value, np.datetime64 | np.timedelta64)
        return {"value": label_to_json(clean(value) if is_time else value)}
    except ValueError:
        raise ValueError(f"it uses a value of the type {type(value).__name__}") from None


def term_from_state(state: State, functions: Functions, depth: int = 0) -> Node:
    """Undo `term_state`, inside `states.reading`."""
    require(depth <= _DEEPEST, "a term nested too deeply")
    if "call" not in state:
        ((kind, content),) = state.items()
        if kind == "function":
            return _callers(content, functions or {})
        return Variable(content) if kind == "variable" else Constant(_value_from(state, depth))
    function = state["call"]
    call = Call(
        function if isinstance(function, str) else _callers(function["function"], functions or {}),
        tuple(term_from_state(each, functions, depth + 1) for each in state["args"]),
        {
            key: term_from_state(each, functions, depth + 1)
            for key, each in state["keywords"].items()
        },
    )
    _check(call)
    return call


def _callers(name: str, functions: Mapping[str, Any]) -> Constant:
    if not callable(functions.get(name)):
        raise OptionError(
            f"The saved formula calls your function {name!r}. Pass it again: "
            f"mdcp.load(path, functions={{{name!r}: {name}}})."
        )
    return Constant(functions[name], name)


def _value_from(state: State, depth: int) -> Any:
    require(depth <= _DEEPEST, "a value nested too deeply")
    ((kind, content),) = state.items()
    if kind == "value":
        return label_from_json(content)
    if kind == "floats":
        require(content.dtype == np.float64, "an array that holds no floats")
        return content
    if kind in ("dict", "series"):
        pairs = {_value_from(key, depth + 1): _value_from(each, depth + 1) for key, each in content}
        return pairs if kind == "dict" else pd.Series(pairs)
    return _COLLECTIONS[kind][1]([_value_from(each, depth + 1) for each in content])


def _check(call: Call) -> None:
    """Refuse a call that could run other code than ours and the caller's, or without end."""
    name, given = call.function, [*call.args, *call.keywords.values()]
    if isinstance(name, Constant):
        return
    known = name in FUNCTIONS or name in LEARNERS or name in _MEMBERS
    require(known, f"{name} is not on the list")
    values = [each.value for each in given if isinstance(each, Constant)]
    if name == ".map()":
        require(
            len(given) == 2 and values and callable(values[0]), "map() takes a dict or a function"
        )
        return
    # Nested lists would multiply the size of a result, by broadcasting.
    for value in values:
        items = value.values() if isinstance(value, dict) else value if is_list_like(value) else []
        flat = name not in ELEMENTWISE and not any(map(is_list_like, items))
        require(not callable(value) and (flat or not is_list_like(value)), f"a setting of {name}")
    if name in _MEMBERS:
        on_column = len(values) == len(given) - 1 and not isinstance(call.args[0], Constant)
        require(on_column, f"{name} takes one column, and constants")
        require(not name.endswith("_name()") or not values, f"{name} takes no locale")
    if name == ".str.contains()":
        pattern, regex = call.args[1:2], call.keywords.get("regex")
        literal = isinstance(regex, Constant) and regex.value is False
        plain = pattern and isinstance(values[0], str) and not _REPETITION & set(values[0])
        require(literal or plain, "its pattern has a group or a repetition")
