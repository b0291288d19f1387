"""A fit that gives label sets."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mdcp.arrays import Floats
from mdcp.assessment.coverage import MEAN_SET_SIZE
from mdcp.frames import Labels
from mdcp.frames.cells import listing
from mdcp.pipeline.predictor import Forecast
from mdcp.results.fit import Fit


@dataclass(frozen=True, eq=False, repr=False)
class ClassificationFit(Fit):
    """The result of ``mdcp.classify``. It has the same methods as `RegressionFit`."""

    labels: Labels

    title = "mdcp label sets"
    size_column = MEAN_SET_SIZE

    @property
    def _outcome_name(self) -> str:
        return self.formula.response.name

    @property
    def classes(self) -> pd.Index:
        """The labels, in the order of the result columns."""
        return self.labels.classes

    def _columns(self, forecast: Forecast) -> dict[str, Any]:
        best, members = forecast.label_sets()
        count = len(forecast.levels)
        return {
            "prediction": self.classes.array.take(best.repeat(count)),
            **{f"prob_{c}": forecast.point[k].repeat(count) for k, c in enumerate(self.classes)},
            **{f"in_set_{c}": members[:, k].T.ravel() for k, c in enumerate(self.classes)},
            "set_size": members.sum(axis=1).T.ravel(),
        }

    def _sizes(self, forecast: Forecast) -> Floats:
        return forecast.label_sets()[1][0].sum(axis=0).astype(float)

    def _shifts(self, first: Forecast, second: Forecast) -> Floats:
        return np.abs(first.point - second.point).sum(axis=0) / 2

    def _against_outcomes(self, forecast: Forecast, frame: pd.DataFrame) -> dict[str, Any]:
        y = self.labels.encode(self.formula.response.labels(frame))
        _, (members,) = forecast.label_sets()
        return {
            # A label that the fit never saw is in no set.
            "covered": members[y.clip(0), np.arange(len(y))] & (y >= 0),
            "size": members.sum(axis=0).astype(float),
        }

    def _outcomes(self, frame: pd.DataFrame) -> pd.Series:
        return classes_of(self.labels, self.formula.response.labels(frame))

    def _describe(self) -> dict[str, str]:
        lines, table = super()._describe(), self.predictor.counts.classes
        assert table is not None
        settings = self.predictor.settings
        lines["Method"] += f", {settings.score} score" + ", by class" * bool(settings.by_class)
        lines["Classes"] = listing(list(self.classes))
        for part in ("training", "calibration"):
            if absent := list(self.classes[table[f"n_{part}"].to_numpy() == 0]):
                lines["Classes"] += f"; absent from {part}: {listing(absent)}"
        return lines


def classes_of(labels: Labels, given: pd.Series) -> pd.Series:
    """Outcomes in the spelling of ``labels``, on a fresh index. Any others keep their own."""
    y = labels.encode(given)
    known = pd.Series(labels.classes.array.take(y.clip(0)))
    if (y >= 0).all():
        return known
    return known.astype(object).where(y >= 0, given.to_numpy(object)).infer_objects()
