"""Impute, append the mask, and fit two linear quantile regressions (Zaffran et al. 2023)."""

from typing import Any

import numpy as np
from scipy.optimize import linprog

from mdcp import threads
from mdcp.arrays import Floats
from mdcp.errors import DataError
from mdcp.gaussian import Scaler
from mdcp.masks import Blocks
from mdcp.models.base import Model, Rows, Task
from mdcp.models.imputation import Features
from mdcp.models.outcome import BAND_GRID, band_knots, standardise

# Above this many rows the programme is first reduced to the rows near the fitted plane.
_DIRECT_ROWS = 3_000


def quantile_regression(x: Floats, y: Floats, quantile: float, weights: Floats) -> Floats:
    """The unpenalised coefficients that minimise the weighted pinball loss.

    In a large sample, rows that a fit to a subsample leaves far from the plane are fixed on their
    side of it. That is checked afterwards, so the answer is exact (Portnoy and Koenker 1997).
    """
    n, p = x.shape
    size = int(2 * (n * p) ** (2 / 3) / p ** (1 / 3))
    side = np.zeros(n)
    if n > max(_DIRECT_ROWS, 3 * size):
        rows = np.random.default_rng(0).choice(n, size, replace=False)
        residual = y - x @ quantile_regression(x[rows], y[rows], quantile, weights[rows])
        leverage = ((x @ np.linalg.pinv(x.T @ x, hermitian=True)) * x).sum(axis=1)
        distance = np.abs(residual) / np.sqrt(leverage)
        side = np.sign(residual) * (distance > np.quantile(distance, size / n))
    while True:
        free = side == 0
        # The dual programme has one constraint per column, where the primal has one per row.
        fixed = weights * np.where(side > 0, quantile, quantile - 1) * ~free
        result = linprog(
            -y[free],
            A_eq=x[free].T,
            b_eq=-fixed @ x,
            bounds=np.outer(weights[free], [quantile - 1, quantile]),
            options={"presolve": False},
        )
        if not result.success:
            if free.all():
                raise DataError(f'Quantile regression failed: {result.message} Try model="auto".')
            side[distance <= np.quantile(distance, min(2 * free.mean(), 1))] = 0
            continue
        coefficients = -result.eqlin.marginals
        wrong = side * (y - x @ coefficients) < -1e-9
        if not wrong.any():
            return coefficients
        side[wrong] = 0


class Quantile(Model):
    """Conformalised quantile regression on imputed features. The scale is 1."""

    description, grid = "", BAND_GRID

    def __init__(self, rows: Rows, task: Task, imputer: Any) -> None:
        imputer = "gaussian" if imputer == "auto" else imputer
        kind = imputer if isinstance(imputer, str) else type(imputer).__name__
        self.description = f"linear quantile regression after {kind} imputation"
        self.features = Features(imputer, rows, task)
        x = self.features.of(rows)
        self.scaler = Scaler.learn(x)
        x = self._with_intercept(x)
        _, self.centre, self.spread = standardise(rows.y)
        y = (rows.y - self.centre) / self.spread
        weights = rows.relative_weights()
        tail = (1 - task.level) / 2
        self.planes = threads.run(lambda q: quantile_regression(x, y, q, weights), [tail, 1 - tail])

    def _with_intercept(self, x: Floats) -> Floats:
        x = self.scaler(np.ascontiguousarray(x, float), spare=1)
        x[:, -1] = 1
        return x

    def prepare(self, rows: Rows) -> Floats:
        return rows.matrix

    def predict(self, prepared: Floats, blocks: Blocks) -> Floats:
        x = self._with_intercept(self.features(prepared, blocks))
        low, high = (self.centre + self.spread * np.einsum("ij,j", x, b) for b in self.planes)
        return band_knots((low + high) / 2, low, high, self.spread, self.spread)
