"""Impute, append the mask, and fit two linear quantile regressions (Zaffran et al. 2023)."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mdcp import masks
from mdcp.arrays import Floats
from mdcp.gaussian import Scaler
from mdcp.masks import Blocks
from mdcp.models.band import Band, spread_of
from mdcp.models.base import Model, Rows, Task
from mdcp.models.imputation import ImputedDesign, fit_fill
from mdcp.models.pinball import quantile_regression

# Only its side of a plane matters for an outcome this many spreads out. Left further
# out, it would drown the others in rounding error.
_FARTHEST = 1e5


@dataclass(frozen=True)
class Quantile(Model):
    """Two planes over the standardised features. The last coefficient is the intercept."""

    features: ImputedDesign
    scaler: Scaler
    planes: Floats  # (2, features + 1)
    band: Band

    @property
    def description(self) -> str:
        return f"linear quantile regression after {self.features.fill.name}"

    @property
    def grid(self) -> Floats:
        return self.band.grid

    @property
    def knows_shape(self) -> bool:
        return False

    @property
    def block_rows(self) -> int:
        return self.features.block_rows

    def prepare(self, rows: Rows) -> Rows:
        return rows

    def predict(self, prepared: Rows, blocks: Blocks) -> Floats:
        x = _standardised(self.scaler, self.features(prepared, blocks))
        # Unlike BLAS, einsum gives a row the same last digit in every batch.
        return self.band.outputs(*np.einsum("ij,kj->ki", x, self.planes))


def _standardised(scaler: Scaler, features: Floats) -> Floats:
    x = scaler(features, spare=1)
    x[:, -1] = 1
    return x


def fit_quantile(rows: Rows, task: Task, imputer: Any = "auto") -> Quantile:
    """Fit the two quantiles that bound the task's level."""
    fill = fit_fill("gaussian" if imputer == "auto" else imputer, rows, task.incidence, task.seed)
    features = ImputedDesign(fill, task.incidence)
    x = features(rows, masks.singly(rows.masks))
    scaler = Scaler.learn(x)
    x = _standardised(scaler, x)
    centre, spread = np.median(rows.y), spread_of(rows.y)
    y = ((rows.y - centre) / spread).clip(-_FARTHEST, _FARTHEST)
    weights, tail = rows.relative_weights(), (1 - task.level) / 2
    planes = spread * np.stack([quantile_regression(x, y, q, weights) for q in (tail, 1 - tail)])
    planes[:, -1] += centre
    low, high = planes @ x.T
    return Quantile(features, scaler, planes, Band.learn(low, high, rows.y, task.level))
