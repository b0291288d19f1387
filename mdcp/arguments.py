"""Checks of the plain arguments that many calls share."""

import difflib
from collections.abc import Collection, Hashable
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from mdcp.errors import InputTypeError, OptionError


def check_levels(level: Any, option: str = "level") -> list[float]:
    """One level or several, as floats strictly between 0 and 1."""
    levels = [level] if np.ndim(level) == 0 else list(level)
    if not levels:
        raise OptionError(f"{option} is an empty list. Give at least one, such as 0.9.")
    for value in levels:
        if not is_a(value, Real):
            raise InputTypeError(f"{option} must be a number such as 0.9, not {value!r}.")
        if not 0 < value < 1:
            remedy = f"For {value:g}%, use {value / 100:g}." if 1 < value < 100 else "Try 0.9."
            raise OptionError(
                f"{option} must lie strictly between 0 and 1, but is {value}. {remedy}"
            )
    # Through its shortest text, a float32 0.9 is 0.9 and not 0.8999999762.
    return [float(str(v)) if isinstance(v, np.floating) else float(v) for v in levels]


def check_choice(option: str, value: Any, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        near = difflib.get_close_matches(str(value).lower(), choices, 1)
        hint = f" Did you mean {near[0]!r}?" if near else ""
        raise OptionError(
            f"{option}={value!r} is not one of {', '.join(map(repr, choices))}.{hint}"
        )


def is_a(value: Any, kind: type) -> bool:
    """Whether a value is that kind of number. Python counts True as one, and we do not."""
    return isinstance(value, kind) and not isinstance(value, bool)


def check_integer(option: str, value: Any, least: int) -> None:
    if not is_a(value, Integral) or value < least:
        raise OptionError(f"{option} must be a whole number from {least} up, not {value!r}.")


def check_flag(option: str, value: Any) -> None:
    if not isinstance(value, bool | np.bool_):
        raise OptionError(f"{option} must be True or False, not {value!r}.")


def read_names(option: str, given: Any) -> list[Hashable]:
    """An option that is one name, a list of them, or None for no name."""
    several = isinstance(given, list | tuple | pd.Index)
    names = [] if given is None else list(given) if several else [given]
    if not all(isinstance(name, Hashable) for name in names):
        raise InputTypeError(
            f"{option} must be the name of a column or a list of names, not a "
            f"{type(given).__name__} of values. Add the values to the data as a column."
        )
    return list(dict.fromkeys(names))
