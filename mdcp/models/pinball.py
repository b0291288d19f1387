"""Linear quantile regression by a primal-dual interior point method (Portnoy and Koenker 1997).

It solves the dual programme: maximise y'a subject to X'a = (1 − q) X'1 and 0 ≤ a ≤ 1. A few dozen
steps suffice, each one weighted least squares, so Ctrl-C never waits for a long solver call.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mdcp.arrays import Floats
from mdcp.errors import ConvergenceWarning, warn

# The mean loss per row that may be left above the least, for outcomes in standard units.
_TOLERANCE = 1e-11
_MOST_STEPS = 200
# The share of the way to the boundary that a step may go. Nearer to 1 is faster, but may stall.
_STEP_SHARE = 0.9995
# Directions of the design with less than this share of the largest variance count as collinear.
_COLLINEAR = 1e-12


@dataclass(frozen=True)
class _Point:
    """The unknowns, or a change in them. Both pairs stay positive, and their product goes to 0."""

    dual: Floats  # (2, n): a, and 1 − a
    slack: Floats  # (2, n): how far each row lies below the plane, and above it
    coefficients: Floats

    @property
    def gap(self) -> float:
        """The mean product, which bounds the loss that is left."""
        return float((self.dual * self.slack).mean())

    def moved(self, change: Self) -> "_Point":
        dual, slack = _reach(self.dual, change.dual), _reach(self.slack, change.slack)
        return _Point(
            self.dual + dual * change.dual,
            self.slack + slack * change.slack,
            self.coefficients + slack * change.coefficients,
        )


def _reach(values: Floats, change: Floats) -> float:
    """How much of a change leaves every value positive."""
    return _STEP_SHARE / max(float((-change / values).max()), _STEP_SHARE)


def _step(x: Floats, point: _Point) -> _Point:
    """Mehrotra's rule: try Newton's step to a gap of 0, then aim as low as that try suggests."""
    weights = 1 / (point.slack / point.dual).sum(axis=0)
    weighted = x * np.sqrt(weights)[:, None]
    inverse = np.linalg.pinv(weighted.T @ weighted, hermitian=True)

    def newton(wanted: Floats) -> _Point:
        """The change that moves each product of a dual and its slack by ``wanted``."""
        pull = np.subtract(*(wanted / point.dual))
        coefficients = inverse @ ((weights * pull) @ x)
        dual = np.outer([1, -1], weights * (pull - x @ coefficients))
        return _Point(dual, (wanted - point.slack * dual) / point.dual, coefficients)

    products = point.dual * point.slack
    trial = newton(-products)
    aim = point.moved(trial).gap ** 3 / point.gap**2
    return point.moved(newton(aim - products - trial.dual * trial.slack))


def quantile_regression(x: Floats, y: Floats, quantile: float, weights: Floats) -> Floats:
    """The unpenalised coefficients that minimise the weighted pinball loss."""
    # The loss is proportional to a row's scale, and orthonormal columns keep the steps accurate.
    x, y = x * weights[:, None], y * weights
    variances, directions = np.linalg.eigh(x.T @ x)
    kept = variances > _COLLINEAR * variances[-1]
    basis = directions[:, kept] / np.sqrt(variances[kept])
    x = x @ basis
    start = y @ x
    residuals = y - x @ start
    point = _Point(
        np.outer([1 - quantile, quantile], np.ones(len(y))),
        np.outer([-1, 1], residuals).clip(0) + np.abs(residuals).mean(),
        start,
    )
    for _ in range(_MOST_STEPS):
        if point.gap < _TOLERANCE:
            break
        point = _step(x, point)
    else:
        warn('The quantile regression did not settle. Try model="auto".', ConvergenceWarning)
    return basis @ point.coefficients
