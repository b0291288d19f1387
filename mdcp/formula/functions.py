"""The closed list of functions that terms are built from.

Each works row by row, runs no code from its arguments, and does work in proportion to their size.
Saved fits call them by these names, so a name and its arguments never change their meaning.
"""

import functools
import operator
from collections.abc import Callable, Mapping
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from mdcp.arrays import Bools, Floats
from mdcp.formula import bases
from mdcp.formula.values import (
    add_or_subtract,
    alike,
    as_number,
    as_series,
    as_text,
    comparable,
    each_distinct,
    is_number,
    is_time,
)

Function = Callable[..., Any]

_UFUNCS = """
    multiply divide power float_power remainder fmod floor_divide negative positive reciprocal
    absolute fabs sign signbit copysign heaviside floor ceil trunc rint square sqrt cbrt hypot
    exp exp2 expm1 log2 log10 log1p logaddexp logaddexp2 sin cos tan arcsin arccos arctan arctan2
    sinh cosh tanh arcsinh arccosh arctanh deg2rad rad2deg radians degrees
    logical_and logical_or logical_xor logical_not
"""
_COMPARISONS = {
    "equal": operator.eq,
    "not_equal": operator.ne,
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
}
# No float has a decimal place beyond this, and NumPy's rounding takes a step for each.
_MOST_DECIMALS = 308


def _on_numbers(ufunc: np.ufunc) -> Function:
    """Without the ufunc's further arguments, which would name an array to overwrite."""
    if ufunc.nin == 1:
        return lambda x: ufunc(as_number(x))
    return lambda a, b: ufunc(as_number(a), as_number(b))


def _comparison(test: Function) -> Function:
    ranked = test not in (operator.eq, operator.ne)
    return lambda a, b: np.asarray(test(*alike(a, b, ranked)))


def _basis(function: Function) -> Function:
    def columns(x: Any, *constants: Any) -> Floats:
        values = function(as_number(x).reshape(len(x)), *constants)
        return values[:, 0] if values.shape[1] == 1 else values

    return columns


def _limited(ufunc: np.ufunc, a: Any, b: Any) -> Floats:
    return ufunc(*map(as_number, alike(a, b, ranked=True)))


def _log(x: Any, base: Any = None) -> Floats:
    if base is None:
        return np.log(as_number(x))
    # A quotient of logarithms would put log(1000, 10) just below 3.
    if np.ndim(base) == 0 and base in (2, 10):
        return (np.log2 if base == 2 else np.log10)(as_number(x))
    return _log(x) / _log(base)


def _round(x: Any, decimals: int = 0, *, digits: int = 0) -> Floats:
    return np.round(as_number(x), np.clip(decimals or digits, -_MOST_DECIMALS, _MOST_DECIMALS))


def _clip(x: Any, lower: Any = None, upper: Any = None) -> Floats:
    raised = x if lower is None else _limited(np.maximum, x, lower)
    return raised if upper is None else _limited(np.minimum, raised, upper)


def _between(x: Any, left: Any, right: Any, inclusive: str = "both") -> Bools:
    closed = {"both": (1, 1), "left": (1, 0), "right": (0, 1), "neither": (0, 0)}[inclusive]
    before = [FUNCTIONS["less_equal" if each else "less"] for each in closed]
    return before[0](left, x) & before[1](x, right)


def _ifelse(test: Any, yes: Any, no: Any) -> Any:
    if all(is_number(side) or is_time(side) for side in (yes, no)):
        yes, no = (side if is_number(side) else as_number(side) for side in (yes, no))
    else:
        yes, no = as_text(yes), as_text(no)
    return np.where(as_number(test) != 0, *(_shared(side) for side in (yes, no)))


def _shared(value: Any) -> Any:
    """Text as an object, which all rows point to and none copies."""
    return np.array(value, dtype=object) if isinstance(value, str) else value


def _isin(x: Any, values: Any) -> Bools:
    x, keys = comparable(x, values if pd.api.types.is_list_like(values) else [values])
    return pd.Index(x).isin(keys)


def _map(x: Any, table: Mapping[Any, Any]) -> pd.Series:
    x, keys = comparable(x, table.keys())
    found = dict(zip(keys, (value for _, value in table.items()), strict=True))
    return pd.Series(each_distinct(x, found.get)).infer_objects()


def _replace(x: Any, to_replace: Any, value: Any = None) -> pd.Series:
    if isinstance(to_replace, Mapping):
        to_replace, value = list(to_replace), list(to_replace.values())
    old, new = np.broadcast_arrays(
        *(np.array(each, object, ndmin=1) for each in (to_replace, value))
    )
    # Among numbers, a new value such as "205" is a number too.
    replacements = comparable(x, new)[1] if is_number(x) else new
    x, keys = comparable(x, old)
    found = dict(zip(keys, replacements, strict=True))
    return pd.Series(each_distinct(x, lambda cell: found.get(cell, cell))).infer_objects()


def _cut(
    x: Any, breaks: Any, labels: Any = None, include_lowest: bool = False, right: bool = True
) -> Any:
    if np.size(breaks) < 2:
        raise ValueError("give the breaks, as in c(0, 18, 65): a count would depend on other rows")
    x, edges = comparable(x if is_time(x) else as_number(x), breaks)
    edges, names = zip(*sorted(zip(edges, map(_edge, breaks), strict=True)), strict=True)
    codes = np.searchsorted(edges, x, side="left" if right else "right") - 1
    brackets = [list("(]" if right else "[)") for _ in edges[1:]]
    if include_lowest:
        closed = 0 if right else len(brackets) - 1
        codes[x == edges[0 if right else -1]], brackets[closed] = closed, list("[]")
    codes[codes == len(brackets)] = -1
    if labels is False:
        return np.where(codes < 0, np.nan, codes + 1)
    if labels is None:
        pieces = zip(brackets, pairwise(names), strict=True)
        labels = [f"{opening}{a},{b}{closing}" for (opening, closing), (a, b) in pieces]
    if len(labels) != len(brackets):
        raise ValueError(f"{len(edges)} breaks need {len(brackets)} labels")
    return pd.Categorical.from_codes(codes, list(labels))


def _edge(value: Any) -> str:
    return f"{value:.12g}".replace("inf", "Inf") if is_number(value) else as_text(value)


def _numeric(x: Any) -> Floats:
    """R's as.numeric: a label that spells no number counts as its place among the levels."""
    if not isinstance(x, pd.Categorical):
        return as_number(x)
    try:
        return as_number(x.categories)[x.codes]
    except ValueError:
        return np.where(x.codes < 0, np.nan, x.codes + 1.0)


# A list as an argument of one of these would be recycled down the rows.
ELEMENTWISE: dict[str, Function] = {
    **{name: _on_numbers(getattr(np, name)) for name in _UFUNCS.split()},
    **{name: _comparison(test) for name, test in _COMPARISONS.items()},
    "add": lambda a, b: add_or_subtract(operator.add, a, b),
    "subtract": lambda a, b: add_or_subtract(operator.sub, a, b),
    "minimum": lambda *values: functools.reduce(functools.partial(_limited, np.minimum), values),
    "maximum": lambda *values: functools.reduce(functools.partial(_limited, np.maximum), values),
    "log": _log,
    "logit": lambda x: np.log(as_number(x)) - np.log1p(-as_number(x)),
    "expit": lambda x: 1 / (1 + np.exp(-as_number(x))),
    "round": _round,
    "clip": _clip,
    "between": _between,
    "ifelse": _ifelse,
    "where": lambda x, cond, other: _ifelse(cond, x, other),
    "mask": lambda x, cond, other: _ifelse(cond, other, x),
    "identity": lambda x: x,
    "number": as_number,
    "numeric": _numeric,
    "integer": lambda x: np.trunc(_numeric(x)),
    "logical": lambda x: as_number(x) != 0,
    "text": as_text,
    "date": lambda x: pd.Timestamp(x) if isinstance(x, str) else as_series(x).dt.normalize(),
    "zero": lambda *columns: np.zeros(len(columns[0])),
}
FUNCTIONS: dict[str, Function] = {
    **ELEMENTWISE,
    "isin": _isin,
    "map": _map,
    "replace": _replace,
    "cut": _cut,
    "rescale": lambda x, shift, spread: (as_number(x) - shift) / spread,
    "powers": _basis(bases.powers),
    "polynomials": _basis(bases.polynomials),
    "spline": _basis(bases.spline),
}
