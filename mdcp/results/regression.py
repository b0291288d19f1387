"""A fit that gives prediction intervals."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mdcp.arrays import Floats
from mdcp.assessment.coverage import MEAN_WIDTH
from mdcp.formula import Scale
from mdcp.pipeline.predictor import Forecast
from mdcp.results.fit import Fit


@dataclass(frozen=True, eq=False, repr=False)
class RegressionFit(Fit):
    """The result of ``mdcp.regress``."""

    outcome: Scale

    title = "mdcp prediction intervals"
    size_column = MEAN_WIDTH

    @property
    def _outcome_name(self) -> str:
        return self.outcome.name

    def _intervals(self, forecast: Forecast) -> tuple[Floats, Floats, Floats]:
        return forecast.intervals(self.predictor.settings.limits, self.outcome.inverse)

    def _columns(self, forecast: Forecast) -> dict[str, Any]:
        prediction, lower, upper = self._intervals(forecast)
        return {
            "prediction": prediction.repeat(len(forecast.levels)),
            "lower": lower.T.ravel(),
            "upper": upper.T.ravel(),
        }

    def _sizes(self, forecast: Forecast) -> Floats:
        _, (lower,), (upper,) = self._intervals(forecast)
        return upper - lower

    def _shifts(self, first: Forecast, second: Forecast) -> Floats:
        return np.abs(self._intervals(first)[0] - self._intervals(second)[0])

    def _against_outcomes(self, forecast: Forecast, frame: pd.DataFrame) -> dict[str, Any]:
        y = self.outcome.read(frame)
        _, (lower,), (upper,) = self._intervals(forecast)
        outside = np.maximum(lower - y, y - upper).clip(0)
        return {
            "covered": outside == 0,
            "size": upper - lower,
            "interval_score": upper - lower + 2 / (1 - forecast.levels[0]) * outside,
        }

    def _outcomes(self, frame: pd.DataFrame) -> pd.Series:
        return pd.Series(self.outcome.read(frame))
