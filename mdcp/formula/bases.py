"""Scalings, polynomials and splines.

Each is a pair of functions. One that a formula names, such as `bs`, sees the training rows once.
It returns the name of the other, such as "spline", and the constants that it needs for any rows.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from mdcp.arrays import Floats
from mdcp.errors import LimitError
from mdcp.frames.limits import MAX_COLUMNS

Learned = tuple[Any, ...]
Knots = Sequence[float] | None
_CUBIC = 3
# A spline's cost grows with the square of its degree, and more than 5 is hardly ever used.
_HIGHEST_DEGREE = 20


def scale(x: Floats, center: float = True, scale: float = True, ddof: int = 1) -> Learned:
    """Subtract the training mean and divide by the training spread, or by 1 if there is none."""
    shift = x.mean(axis=0) if center is True else np.float64(center)
    spread: Any = float(scale)
    if scale is True:
        spread = np.sqrt(((x - shift) ** 2).sum(axis=0) / max(len(x) - ddof, 1))
        spread = spread * (np.ptp(x, axis=0) > 0)
    return "rescale", shift.tolist(), np.where(spread == 0, 1.0, spread).tolist()


def poly(x: Floats, degree: int = 1, raw: bool = False) -> Learned:
    """Polynomials, orthonormal on the training rows unless `raw`."""
    _check_width(degree)
    if raw:
        return "powers", degree
    if len(np.unique(x)) <= degree:
        raise ValueError(f"degree {degree} needs more than {degree} distinct training values")
    centres, norms = [], [np.sqrt(len(x))]
    before, last = np.zeros(len(x)), np.full(len(x), 1 / norms[0])
    for _ in range(degree):
        centres.append(x @ last**2)
        following = (x - centres[-1]) * last - norms[-1] * before
        norms.append(np.linalg.norm(following))
        before, last = last, following / norms[-1]
    return "polynomials", np.array(centres), np.array(norms)


def powers(x: Floats, degree: int) -> Floats:
    """x, its square, and so on."""
    _check_width(degree)
    return np.vander(x, degree + 1, increasing=True)[:, 1:]


def polynomials(x: Floats, centres: Floats, norms: Floats) -> Floats:
    """Orthogonal polynomials, by their three-term recurrence."""
    _check_width(len(centres))
    columns = [np.zeros(len(x)), np.full(len(x), 1 / norms[0])]
    for j, centre in enumerate(centres):
        columns.append(((x - centre) * columns[-1] - norms[j] * columns[-2]) / norms[j + 1])
    return np.column_stack(columns[2:])


def bs(
    x: Floats,
    df: int | None = None,
    knots: Knots = None,
    degree: int = _CUBIC,
    include_intercept: bool = False,
    lower_bound: float | None = None,
    upper_bound: float | None = None,
    extrapolation: str = "linear",
    intercept: bool = False,
    boundary_knots: Knots = None,
) -> Learned:
    """B-splines. The last two settings are R's spellings of earlier ones."""
    if extrapolation not in ("linear", "clip", "extend"):
        raise ValueError("extrapolation must be 'linear', 'clip' or 'extend'")
    intercept = intercept or include_intercept
    ends = (lower_bound, upper_bound) if boundary_knots is None else boundary_knots
    breaks = _breaks(x, df, knots, degree + intercept, *ends)
    weights = np.eye(len(breaks) + _checked(degree) - 1)[:, 1 - intercept :]
    return "spline", breaks, degree, weights.ravel(), extrapolation


def ns(
    x: Floats,
    df: int | None = None,
    knots: Knots = None,
    intercept: bool = False,
    boundary_knots: Sequence[float | None] = (None, None),
) -> Learned:
    """Natural cubic splines, as the combinations of B-splines with no curvature at the ends."""
    breaks = _breaks(x, df, knots, 1 + intercept, *boundary_knots)
    weights = np.eye(len(breaks) + 2)[:, 1 - intercept :]
    weights = _orthogonal_to(_b_splines(breaks[[0, -1]], breaks, _CUBIC, 2), weights)
    return "spline", breaks, _CUBIC, weights.ravel(), "linear"


def cr(
    x: Floats,
    df: int | None = None,
    knots: Knots = None,
    lower_bound: float | None = None,
    upper_bound: float | None = None,
    constraints: str | None = None,
    cyclic: bool = False,
) -> Learned:
    """Natural or cyclic cubic splines, each of which is 1 at one knot and 0 at the others."""
    if constraints not in (None, "center"):
        raise ValueError("constraints must be 'center'")
    least = 2 - cyclic - bool(constraints)
    breaks = _breaks(np.unique(x), df, knots, least, lower_bound, upper_bound)
    unit, k = (breaks - breaks[0]) / np.ptp(breaks), len(breaks)
    slopes, bends = (_b_splines(unit[[0, -1]], unit, _CUBIC, order) for order in (1, 2))
    at_ends = [slopes[0] - slopes[1], bends[0] - bends[1]] if cyclic else bends
    heights = np.eye(k + 2, k - cyclic)
    heights[k - 1, 0] = cyclic
    conditions = np.vstack([_b_splines(unit, unit, _CUBIC), at_ends])
    weights = np.linalg.solve(conditions, heights).astype(np.float64)
    beyond = "wrap" if cyclic else "linear"
    if constraints:
        means = spline(x, breaks, _CUBIC, np.eye(k + 2), beyond).mean(axis=0, keepdims=True)
        weights = _orthogonal_to(means, weights)
    return "spline", breaks, _CUBIC, weights.ravel(), beyond


def spline(x: Floats, breaks: Floats, degree: int, weights: Floats, beyond: str) -> Floats:
    """Combinations of B-splines. `beyond` the breaks: "linear", "clip", "extend" or "wrap"."""
    weights = weights.reshape(len(breaks) + _checked(degree) - 1, -1)
    _check_width(len(breaks), weights.shape[1])
    low, high = breaks[0], breaks[-1]
    if beyond == "wrap":
        x = low + (x - low) % (high - low)
    inside = x if beyond == "extend" else np.clip(x, low, high)
    values = _b_splines(inside, breaks, degree) @ weights
    outside = np.flatnonzero(x != inside)
    if beyond == "linear" and len(outside):
        slopes = _b_splines(inside[outside], breaks, degree, 1) @ weights
        values[outside] += (x - inside)[outside, None] * slopes
    return values


def _b_splines(x: Floats, breaks: Floats, degree: int, derivative: int = 0) -> Floats:
    """All B-splines at `x`, by the Cox-de Boor recursion on the few that are not zero there."""
    (n,), knots = x.shape, np.concatenate([[breaks[0]] * degree, breaks, [breaks[-1]] * degree])
    piece = np.searchsorted(breaks[1:-1], x, side="right")
    values = np.full((1, n), float(derivative <= degree))
    for d in range(1, degree + 1):
        starts = piece + (degree + 1 - d + np.arange(d))[:, None]
        left, right = knots[starts], knots[starts + d]
        falling, rising = (-d, d) if d > degree - derivative else (right - x, x - left)
        shares, values = values / (right - left), np.zeros((d + 1, n))
        values[:-1] = shares * falling
        values[1:] += shares * rising
    basis = np.zeros((n, len(breaks) + degree - 1))
    basis[np.arange(n), piece + np.arange(degree + 1)[:, None]] = values
    return basis


def _breaks(
    x: Floats, df: int | None, knots: Knots, least: int, low: float | None, high: float | None
) -> Floats:
    """The two ends, and between them the given knots or else `df - least` quantiles."""
    low, high = x.min() if low is None else low, x.max() if high is None else high
    inner = np.ravel([] if knots is None else knots)
    _check_width(df or 0, len(inner))
    if df is not None:
        if knots is not None or df < least:
            raise ValueError(f"df must be at least {least} here, and cannot be given with knots")
        inner = np.quantile(x[(x >= low) & (x <= high)], np.linspace(0, 1, df - least + 2)[1:-1])
    if low == high:
        high = low + max(abs(low), 1.0)
    # Tied data repeat a quantile, and a repeated knot would break the curve there.
    return np.unique(np.r_[low, inner[(inner > low) & (inner < high)], high].astype(np.float64))


def _orthogonal_to(conditions: Floats, weights: Floats) -> Floats:
    """The combinations of the columns of `weights` on which each condition is zero."""
    q, _ = np.linalg.qr((conditions @ weights).T, mode="complete")
    return weights @ q[:, len(conditions) :]


def _checked(degree: int) -> int:
    if not 0 <= degree <= _HIGHEST_DEGREE:
        raise ValueError(f"degree must be from 0 to {_HIGHEST_DEGREE}")
    return degree


def _check_width(*sizes: int) -> None:
    if max(sizes) > MAX_COLUMNS:
        raise LimitError(
            f"A basis of {max(sizes):,} columns is past the limit of {MAX_COLUMNS:,} for the "
            "whole design. Lower its df or degree."
        )


LEARNERS: dict[str, Callable[..., Learned]] = {
    "scale": scale,
    "center": partial(scale, scale=False),
    "standardize": partial(scale, ddof=0),
    "poly": poly,
    "bs": bs,
    "ns": ns,
    "cr": cr,
    "cc": partial(cr, cyclic=True),
}
