"""The Gaussian regression of Zaffran, Dieuleveut, Josse and Romano (2023), and its oracle."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from mdcp.arguments import check_levels
from mdcp.errors import DataError, OptionError

_BETA = (1, 2, -1, 3, -0.5, -1, 0.3, 1.7, 0.4, -0.3)
_SHARED, _OWN = 0.8, 0.2


def make_gaussian_regression(
    n: int,
    d: int = 10,
    missing: float = 0.2,
    *,
    informative: bool = False,
    random_state: int | np.random.Generator | None = 0,
) -> pd.DataFrame:
    """Columns ``x1`` to ``xd``, and ``y``.

    X ~ N(1, 0.8·11ᵀ + 0.2·I) and y = βᵀX + N(0, 1), with β = (1, 2, −1, 3, −0.5, −1, 0.3, 1.7,
    0.4, −0.3), cut or repeated to length d.

    Parameters
    ----------
    missing : float
        The chance that each cell is missing, completely at random.
    informative : bool
        If true, ``x1`` is instead missing with chance 0.6 where the noise exceeds ±1.2, and 0.05
        elsewhere.

    Examples
    --------
    >>> list(make_gaussian_regression(100, d=3).columns)
    ['x1', 'x2', 'x3', 'y']
    """
    if n < 0 or d < 1 or not 0 <= missing <= 1:
        raise OptionError(f"Give n ≥ 0, d ≥ 1 and 0 ≤ missing ≤ 1, not {n=}, {d=}, {missing=}.")
    rng = np.random.default_rng(random_state)
    x = 1 + _SHARED**0.5 * rng.normal(size=(n, 1)) + _OWN**0.5 * rng.normal(size=(n, d))
    noise = rng.normal(size=n)
    y = x @ np.resize(_BETA, d) + noise
    draws = rng.random((n, d))
    gaps = draws < missing
    if informative:
        gaps[:, 0] = draws[:, 0] < np.where(np.abs(noise) > 1.2, 0.6, 0.05)
    x[gaps] = np.nan
    return pd.DataFrame(x, columns=[f"x{j + 1}" for j in range(d)]).assign(y=y)


def gaussian_oracle(data: pd.DataFrame, level: float = 0.9) -> pd.DataFrame:
    """The true ``prediction, lower, upper`` for rows of `make_gaussian_regression`, under MCAR.

    Examples
    --------
    >>> oracle = gaussian_oracle(make_gaussian_regression(1, missing=0))
    >>> round(float(oracle.upper[0] - oracle.lower[0]), 2)
    3.29
    """
    d = data.columns.astype(str).str.fullmatch(r"x\d+").sum()
    names = [f"x{j + 1}" for j in range(max(d, 1))]
    if absent := [name for name in names if name not in data.columns]:
        raise DataError(f"The data lack {absent}. Pass rows from make_gaussian_regression.")
    x, beta = data[names].to_numpy(float) - 1, np.resize(_BETA, d)
    gaps = np.isnan(x)
    # The columns are independent given one shared factor, so only that factor is uncertain.
    factor_variance = 1 / (1 / _SHARED + (~gaps).sum(axis=1) / _OWN)
    factor = factor_variance * np.nansum(x, axis=1) / _OWN
    mean = (1 + np.where(gaps, factor[:, None], x)) @ beta
    variance = 1 + _OWN * gaps @ beta**2 + factor_variance * (gaps @ beta) ** 2
    half = ndtri((1 + check_levels(level)[0]) / 2) * np.sqrt(variance)
    return pd.DataFrame(
        {"prediction": mean, "lower": mean - half, "upper": mean + half}, index=data.index
    )
