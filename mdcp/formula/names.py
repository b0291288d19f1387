"""The names that every formula knows, and advice on some that it does not."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from mdcp.errors import FormulaError
from mdcp.formula.computed import other_rows_error
from mdcp.formula.functions import ELEMENTWISE, FUNCTIONS


@dataclass(frozen=True)
class Ours:
    """One of mdcp's functions as a value, which a lambda in a term can call."""

    name: str

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        return FUNCTIONS[self.name](*args, **keywords)


def combine(*values: Any) -> Any:
    """R's `c`: one vector of all the values."""
    return np.array([each for value in values for each in np.ravel(value).tolist()])


def sequence(start: float, to: float, by: float = 1, length_out: int | None = None) -> Any:
    """R's `seq`, which includes its end."""
    if length_out is not None:
        return np.linspace(start, to, length_out)
    by = by if to >= start else -abs(by)
    return start + by * np.arange(math.floor((to - start) / by + 1e-10) + 1)


_PLAIN = """
    log log1p log2 log10 exp expm1 exp2 sqrt logit expit sign floor ceil trunc round sin cos tan
    sinh cosh tanh ifelse cut scale center standardize poly bs ns cr cc
"""
_SYNONYMS = {
    **{"I": "identity", "abs": "absolute", "cs": "cr", "ceiling": "ceil", "if_else": "ifelse"},
    **{"pmin": "minimum", "pmax": "maximum", "qlogis": "logit", "plogis": "expit"},
    **{"asin": "arcsin", "acos": "arccos", "atan": "arctan", "asinh": "arcsinh"},
    **{"as_numeric": "numeric", "as_double": "numeric", "as_integer": "integer"},
    **{"as_logical": "logical", "as_character": "text", "as_Date": "date"},
}
BUILT_IN: dict[str, Any] = {
    **{name: Ours(name) for name in _PLAIN.split()},
    **{name: Ours(function) for name, function in _SYNONYMS.items()},
    **{each.__name__: each for each in (float, int, str, bool, list, range, len, min, max)},
    **{each.__name__: each for each in (np.mean, np.median, np.quantile)},
    **{"np": np, "c": combine, "seq": sequence, "pi": np.pi, "Inf": np.inf, "NA": np.nan},
    **{"TRUE": True, "T": True, "FALSE": False, "F": False, "NULL": None},
}
# These keep their meaning even where the caller has a function of that name.
RESERVED = ("I", "Q", "C", "factor")
CONTRASTS = ("contr", "Treatment", "Sum", "Helmert", "Diff", "Poly")

# Methods of a Series that one of our functions stands in for.
METHODS = {
    **{name: name for name in ("round", "clip", "between", "where", "mask", "isin", "replace")},
    **{"abs": "absolute", "add": "add", "sub": "subtract", "mul": "multiply", "div": "divide"},
    **{"pow": "power", "mod": "remainder", "floordiv": "floor_divide", "eq": "equal"},
    **{"ne": "not_equal", "lt": "less", "le": "less_equal", "gt": "greater", "ge": "greater_equal"},
}
# pandas is retiring the first of each pair, and a saved fit must outlast that.
RENAMED = {
    **{".dt.dayofweek": ".dt.day_of_week", ".dt.weekday": ".dt.day_of_week"},
    **{".dt.dayofyear": ".dt.day_of_year", ".dt.daysinmonth": ".dt.days_in_month"},
}
_NUMPY = {np.where: "ifelse", np.isin: "isin", np.clip: "clip", np.round: "round", round: "round"}

_OTHER_ROWS = {"lag", "lead", "shift", "diff", "rank", "cumsum", "cumprod", "rolling", "qcut"}
_SUMMARIES = {"sd", "var", "sum", "ave"}
_ABOUT_GAPS = {
    *("isna", "isnull", "notna", "notnull", "isnan", "isfinite", "is.na", "nan_to_num"),
    *("fillna", "ffill", "bfill", "dropna", "interpolate", "combine_first", "fmin", "fmax"),
}
_SPLINE = "Use ns(x, df=4), a natural cubic spline."
_OUTERMOST = "It must be the outermost call of its term. Inside another, give the column as it is."
_REMEDIES = {
    "offset": "There are no offsets. Give the exposure as a predictor, such as log(time), or put "
    "it in the outcome: I(count / time) or I(y - baseline).",
    "rcs": "Use ns(x, df=k - 1) for a restricted cubic spline with k knots.",
    "Surv": "Censored outcomes are not supported. Classify whether the event came by a fixed "
    "time, among those who were followed that long.",
    "strata": "Give the column as a predictor, and pass strata= for a guarantee in each.",
    "cluster": "For clustered rows, pass groups= instead.",
    "cbind": "Fit one outcome at a time. For successes and failures, use their share.",
    "interaction": "Write a:b.",
    "pol": "Use poly(x, degree).",
    **dict.fromkeys(("s", "te", "ti", "lo", "pspline"), _SPLINE),
    **dict.fromkeys(("C", "factor", "relevel"), _OUTERMOST),
}


def contrasts(name: str) -> Any:
    """One of `CONTRASTS`. A formula without any does not wait for formulaic to be imported."""
    from formulaic.transforms import TRANSFORMS

    return TRANSFORMS[name]


def our_name(function: Any) -> str | None:
    """The name of our function that does the same, if there is one."""
    if isinstance(function, Ours):
        return function.name
    if isinstance(function, np.ufunc) and function.__name__ in ELEMENTWISE:
        return function.__name__
    return next((name for known, name in _NUMPY.items() if function is known), None)


def check_call(function: str, label: str) -> None:
    """Refuse a call that is known by its name to have no meaning for one row."""
    last = function.rpartition(".")[2]
    if (last in _OTHER_ROWS and function != "contr.diff") or function in _SUMMARIES:
        raise other_rows_error(label)
    if last in _ABOUT_GAPS or function in _ABOUT_GAPS:
        raise FormulaError(
            f"The term {label!r} tests or fills gaps, but a term is missing whenever one of its "
            "columns is, and the models see the gaps themselves. Use the column as it is, or "
            "fill it in the data first."
        )


def unknown_function(name: str, label: str) -> FormulaError:
    """The error for a call of a name that nobody defines, with the nearest remedy."""
    if name in _REMEDIES:
        return FormulaError(f"The term {label!r} cannot use {name}(). {_REMEDIES[name]}")
    return FormulaError(
        f"The term {label!r} calls {name}(), which is not a known function. Define or import it "
        "where the formula is used, or write a NumPy function in full, such as np.arcsinh(x)."
    )
