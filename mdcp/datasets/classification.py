"""The simulations of Reyero Lobo, Ayme, Boyer and Scornet (2025), and their Bayes rules."""

from itertools import product

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr

from mdcp import masks
from mdcp.arrays import Floats
from mdcp.errors import DataError, LimitError, OptionError
from mdcp.gaussian import Dense, Gaussian, Projection, Scaler

Seed = int | np.random.Generator | None

_DEFAULT_MISSING = 0.5
# The Bayes risk is a sum over all 2^d patterns.
_MOST_COLUMNS = 16
# Keeps the parameters independent of the rows when both seeds are the same number.
_TRUTH_STREAM = 1
_NODES = np.linspace(-8, 8, 321)


def make_lda_classification(
    n: int,
    d: int = 5,
    missing: float = _DEFAULT_MISSING,
    *,
    correlation: float = 0.0,
    self_masking: bool = False,
    truth: int = 0,
    random_state: Seed = 0,
) -> pd.DataFrame:
    """Columns ``x1`` to ``xd``, and ``y``: two equally likely Gaussian classes, 0 and 1.

    X given y is N(μ_y, Σ), with μ₀ drawn from N(0, 25·I) and μ₁ = μ₀ + 1.5 × random signs.

    Parameters
    ----------
    missing : float
        The chance that each cell is missing, completely at random.
    correlation : float
        Σᵢⱼ is this number to the power ``abs(i - j)``. The paper uses 0 and 0.6.
    self_masking : bool
        If true, a cell with the value x is instead missing with chance 1 / (1 + exp(−x)).
    truth : int
        The seed of the class means. Samples with the same ``truth`` share a distribution.
    random_state : int, Generator or None
        The seed of the rows.

    Examples
    --------
    >>> list(make_lda_classification(100, d=3).columns)
    ['x1', 'x2', 'x3', 'y']
    """
    rng = np.random.default_rng(random_state)
    x = _draw(n, _covariance(d, correlation), rng)
    y = rng.integers(2, size=n)
    return _with_gaps(x + _class_means(d, truth)[y], y, missing, self_masking, rng)


def make_logistic_classification(
    n: int,
    d: int = 5,
    missing: float = _DEFAULT_MISSING,
    *,
    correlation: float = 0.0,
    self_masking: bool = False,
    truth: int = 0,
    random_state: Seed = 0,
) -> pd.DataFrame:
    """Columns ``x1`` to ``xd``, and ``y``, which is 1 with chance 1 / (1 + exp(−βᵀX)).

    X is N(0, Σ), and ``truth`` seeds β, which is drawn from N(0, I). The other parameters are
    those of `make_lda_classification`.

    Examples
    --------
    >>> make_logistic_classification(100, correlation=0.6).shape
    (100, 6)
    """
    rng = np.random.default_rng(random_state)
    x = _draw(n, _covariance(d, correlation), rng)
    y = (rng.random(n) < expit(x @ _slopes(d, truth))).astype(np.int64)
    return _with_gaps(x, y, missing, self_masking, rng)


def lda_bayes_risk(
    d: int = 5, missing: float = _DEFAULT_MISSING, *, correlation: float = 0.0, truth: int = 0
) -> float:
    """The least error that any classifier can have on `make_lda_classification`, under MCAR.

    It is the mean over patterns of Φ(−D/2), where D is the Mahalanobis distance between the class
    means in the observed columns. ``d`` is at most 16.

    Examples
    --------
    >>> round(lda_bayes_risk(), 5)
    0.13837
    """
    _check_missing(missing)
    if d > _MOST_COLUMNS:
        raise LimitError(
            f"The Bayes risk sums over 2^d patterns, so d can be at most {_MOST_COLUMNS}, not {d}. "
            "Estimate it from lda_oracle on a large sample."
        )
    projection, whole = _discriminant(d, correlation, truth)
    gaps = np.array(list(product([False, True], repeat=d)))
    _, hidden = _project(projection, np.where(gaps, np.nan, 0.0))
    chances = np.where(gaps, missing, 1 - missing).prod(axis=1)
    return float(chances @ ndtr(-np.sqrt(np.maximum(whole - hidden, 0)) / 2))


def lda_oracle(data: pd.DataFrame, *, correlation: float = 0.0, truth: int = 0) -> pd.Series:
    """The true chance that y is 1, for rows of `make_lda_classification` under MCAR.

    Examples
    --------
    >>> lda_oracle(make_lda_classification(2, missing=1)).tolist()
    [0.5, 0.5]
    """
    x = _read_columns(data, "make_lda_classification")
    projection, _ = _discriminant(x.shape[1], correlation, truth)
    log_odds, _ = _project(projection, x - _class_means(x.shape[1], truth).mean(axis=0))
    return pd.Series(expit(log_odds), index=data.index, name="probability")


def logistic_oracle(data: pd.DataFrame, *, correlation: float = 0.0, truth: int = 0) -> pd.Series:
    """The true chance that y is 1, for rows of `make_logistic_classification` under MCAR.

    The missing values are integrated out numerically. The mean of ``min(p, 1 - p)`` over many rows
    is the Bayes risk.

    Examples
    --------
    >>> logistic_oracle(make_logistic_classification(2, missing=1)).round(6).tolist()
    [0.5, 0.5]
    """
    x = _read_columns(data, "make_logistic_classification")
    d = x.shape[1]
    mean, variance = _project(_projection(_covariance(d, correlation), _slopes(d, truth)), x)
    spread, density = np.sqrt(variance), np.exp(-(_NODES**2) / 2)
    total = sum(w * expit(mean + spread * z) for z, w in zip(_NODES, density, strict=True))
    return pd.Series(total / density.sum(), index=data.index, name="probability")


def _covariance(d: int, correlation: float) -> Floats:
    if d < 1 or not -1 < correlation < 1:
        raise OptionError(f"Give d ≥ 1 and −1 < correlation < 1, not {d=}, {correlation=}.")
    return float(correlation) ** np.abs(np.arange(d)[:, None] - np.arange(d))


def _check_missing(missing: float) -> None:
    if not 0 <= missing <= 1:
        raise OptionError(f"missing must be a chance from 0 to 1, not {missing}.")


def _class_means(d: int, truth: int) -> Floats:
    rng = np.random.default_rng([truth, _TRUTH_STREAM])
    first = 5 * rng.normal(size=d)
    return np.stack([first, first + 1.5 * rng.choice([-1, 1], d)])


def _slopes(d: int, truth: int) -> Floats:
    return np.random.default_rng([truth, _TRUTH_STREAM]).normal(size=d)


def _draw(n: int, covariance: Floats, rng: np.random.Generator) -> Floats:
    if n < 0:
        raise OptionError(f"n must be a number of rows from 0 up, not {n}.")
    return rng.normal(size=(n, len(covariance))) @ np.linalg.cholesky(covariance).T


def _with_gaps(
    x: Floats, y: np.ndarray, missing: float, self_masking: bool, rng: np.random.Generator
) -> pd.DataFrame:
    _check_missing(missing)
    if self_masking and missing != _DEFAULT_MISSING:
        raise OptionError(
            "missing= cannot be used with self_masking=True, where each value sets its own chance. "
            "Leave it out, or use mdcp.ampute on rows with missing=0."
        )
    x[rng.random(x.shape) < (expit(x) if self_masking else missing)] = np.nan
    return pd.DataFrame(x).rename(columns=lambda j: f"x{j + 1}").assign(y=y)


def _read_columns(data: pd.DataFrame, maker: str) -> Floats:
    found = data.filter(regex=r"^x\d+$")
    names = [f"x{j}" for j in range(1, max(found.shape[1], 1) + 1)]
    if set(found.columns) != set(names):
        raise DataError(f"The data must have the columns {names}. Pass rows from {maker}.")
    return found[names].to_numpy(float)


def _projection(covariance: Floats, form: Floats) -> Projection:
    d = len(form)
    scaler, sources = Scaler(np.zeros(d), np.ones(d)), masks.encode(np.eye(d, dtype=bool))
    return Projection(Gaussian(scaler, np.zeros((1, d)), Dense(covariance), sources), form[None])


def _discriminant(d: int, correlation: float, truth: int) -> tuple[Projection, float]:
    """The log-odds as a form of complete rows, and the squared distance between the classes."""
    covariance, (first, second) = _covariance(d, correlation), _class_means(d, truth)
    form = np.linalg.solve(covariance, second - first)
    return _projection(covariance, form), float(form @ (second - first))


def _project(projection: Projection, x: Floats) -> tuple[Floats, Floats]:
    """Each row's conditional mean and variance of the form."""
    blocks = masks.group(masks.encode(np.isnan(x)))
    means, variances = projection(np.ascontiguousarray(np.nan_to_num(x)), blocks)
    order = masks.inverse(blocks.rows)
    return means[0, order], variances[blocks.block_of[order], 0]
