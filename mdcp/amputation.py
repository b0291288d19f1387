"""Remove values on purpose, to see what gaps of a known cause do."""

from collections.abc import Hashable, Sequence
from itertools import islice
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from mdcp import frames
from mdcp.arguments import check_choice, read_names
from mdcp.arrays import Bools, Floats
from mdcp.errors import DataError, OptionError
from mdcp.frames import native
from mdcp.frames.lookup import other_columns

MECHANISMS = ("mcar", "mar", "self_masking", "censoring")
_DEFAULT_STRENGTH = 2.0
# Data simulated from the same seed would otherwise share their random numbers with the gaps.
_SALT = 0x616D70

Columns = Hashable | Sequence[Hashable] | None


def ampute(
    data: Any,
    rate: float = 0.2,
    mechanism: str = "mcar",
    *,
    columns: Columns = None,
    drivers: Columns = None,
    strength: float = _DEFAULT_STRENGTH,
    random_state: int | np.random.Generator | None = 0,
) -> Any:
    """A copy of ``data`` with some values removed.

    Parameters
    ----------
    data : DataFrame
        pandas, polars or Arrow. Gaps that it already has stay.
    rate : float
        The share of each column's values to remove. It is met exactly, to the nearest value.
    mechanism : str
        What decides which values go: chance alone (``"mcar"``); the row's ``drivers``
        (``"mar"``); the value itself, with a logistic chance (``"self_masking"``); or a threshold
        on the value (``"censoring"``, with ties broken at random).
    columns : list of column names, optional
        The columns that lose values. By default all, the outcome too, except the drivers; for the
        last two mechanisms, all the numeric ones.
    drivers : list of column names, optional
        For ``"mar"``: numeric columns that stay as they are, and whose standardised sum sets the
        chance. By default one is taken from outside ``columns``: the first with the fewest gaps.
    strength : float
        The rise in the log-odds of a gap per standard deviation. If it is negative, low values
        go. Censoring uses only its sign.
    random_state : int, Generator or None

    Returns
    -------
    DataFrame
        In pandas, a NumPy integer column that loses values becomes float, and a boolean one
        nullable.

    Examples
    --------
    >>> import mdcp
    >>> mdcp.ampute(pd.DataFrame({"x": [3, 9, 1, 7]}), 0.5, "censoring")["x"].tolist()
    [3.0, nan, 1.0, nan]
    """
    _check(rate, mechanism, drivers, strength)
    data = frames.collected(data)
    frame = frames.as_pandas(data)
    targets, causes = _roles(frame, mechanism, columns, drivers)
    rng = np.random.default_rng([_SALT, int(np.random.default_rng(random_state).integers(2**63))])
    driver = np.zeros(len(frame))
    if mechanism == "mar":
        driver = _standardised(sum((_standardised(_numbers(frame, c)) for c in causes), driver))
    hidden: dict[Hashable, Bools] = {}
    for name in targets:
        rows = np.flatnonzero(~frames.is_missing(frames.column(frame, name)))
        noise = rng.logistic(size=len(rows))
        if mechanism == "censoring":
            order = np.lexsort([noise, -np.sign(strength) * _numbers(frame, name)[rows]])
        else:
            cause = _standardised(_numbers(frame, name)) if mechanism == "self_masking" else driver
            # Taking the highest is a logistic model, with the intercept that meets the rate.
            order = np.argsort(-strength * cause[rows] - noise)
        hidden[name] = np.zeros(len(frame), bool)
        hidden[name][rows[order[: round(rate * len(rows))]]] = True
    if frame is not data:
        return native.blanked(data, hidden)
    result = frame.copy()
    for name, cells in hidden.items():
        if cells.any():
            values = frame[name].astype("boolean") if frame[name].dtype == bool else frame[name]
            result[name] = values.mask(cells)
    return result


def _check(rate: Any, mechanism: str, drivers: Columns, strength: Any) -> None:
    if not isinstance(rate, Real) or not 0 <= float(rate) <= 1:
        raise OptionError(f"rate must be a share from 0 to 1, such as 0.2, not {rate!r}.")
    check_choice("mechanism", mechanism, MECHANISMS)
    if not isinstance(strength, Real) or not 0 < abs(float(strength)) < np.inf:
        raise OptionError(f"strength must be a finite number other than 0, not {strength!r}.")
    if drivers is not None and mechanism != "mar":
        raise OptionError(f'drivers applies to mechanism="mar", not to {mechanism!r}.')
    if strength != _DEFAULT_STRENGTH and mechanism == "mcar":
        raise OptionError('strength does not apply to mechanism="mcar". Leave it out.')


def _roles(
    frame: pd.DataFrame, mechanism: str, columns: Columns, drivers: Columns
) -> tuple[list[Hashable], list[Hashable]]:
    """The labels of the columns that lose values, and of those that drive the loss."""

    def labels(names: Sequence[Hashable]) -> list[Hashable]:
        return [frames.column(frame, name).name for name in names]

    every = labels(other_columns(frame))
    numeric = [name for name in every if frame[name].dtype.kind in "iufmM"]
    targets, causes = labels(read_names("columns", columns)), labels(read_names("drivers", drivers))
    if mechanism == "mar" and not causes:
        fullest = sorted(numeric, key=lambda name: -frame[name].count())
        free = (name for name in fullest if name not in targets and frame[name].nunique() > 1)
        causes = list(islice(free, 1))
        if not causes and len(frame):
            raise DataError(
                'mechanism="mar" needs a numeric column that varies and keeps its values. Leave '
                "one out of columns=, or add one."
            )
    if columns is None:
        pool = every if mechanism in ("mcar", "mar") else numeric
        targets = [name for name in pool if name not in causes]
        if not targets and len(frame):
            raise DataError(f"No column can lose values by {mechanism!r}. Add a numeric one.")
    if both := [name for name in targets if name in causes]:
        raise OptionError(
            f'{both[0]!r} is in both columns and drivers. Under "mar" a driver keeps its values; '
            'for gaps that depend on the value itself, use mechanism="self_masking".'
        )
    return targets, causes


def _numbers(frame: pd.DataFrame, name: Hashable) -> Floats:
    values = frames.Schema.learn(frame, [name]).read(frame).columns[0]
    if values.dtype.kind != "f":
        raise DataError(
            f"Column {name!r} holds labels, which have no high or low values. Choose a numeric "
            'column, or use mechanism="mcar".'
        )
    return values


def _standardised(values: Floats) -> Floats:
    """With mean 0 and variance 1. A gap counts as the mean, so only seen values have an effect."""
    seen = values[~np.isnan(values)]
    if not len(seen) or not np.ptp(seen):
        return np.zeros(len(values))
    return np.nan_to_num((values - seen.mean()) / seen.std())
