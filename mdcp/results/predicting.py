"""A fit's work on pandas frames: predictions, and their check against outcomes."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from mdcp import frames, threads
from mdcp.arrays import Floats
from mdcp.assessment import coverage
from mdcp.assessment.tally import CLASS, Checked, Grouping, Tally
from mdcp.calibration import Guarantee
from mdcp.errors import DataError, OptionError
from mdcp.formula import Formula
from mdcp.frames import native, patterns
from mdcp.frames.cells import listing
from mdcp.frames.lookup import column_name
from mdcp.pipeline.predictor import Forecast, Predictor
from mdcp.pipeline.settings import check_levels
from mdcp.results import wording

Levels = float | Sequence[float] | None

_GUARANTEES = [guarantee.name.lower() for guarantee in Guarantee]


@dataclass(frozen=True)
class RowFlow:
    """The rows that were passed, calibration frame included, and those that were left out."""

    n_rows: int
    n_without_outcome: int
    n_zero_weight: int


@dataclass(frozen=True, eq=False, repr=False)
class Predicting(ABC):
    """The part of a fit that summaries, plots and reports are built on."""

    formula: Formula
    predictor: Predictor
    flow: RowFlow
    groups: Hashable | None
    weights: Hashable | None

    title: ClassVar[str]
    size_column: ClassVar[str]

    @property
    def level(self) -> float:
        """The target coverage that the fit was made for."""
        return self.predictor.settings.level

    @property
    def variables(self) -> tuple[str, ...]:
        """The predictors' source columns, in formula order."""
        return self.predictor.encoding.variables

    @property
    @abstractmethod
    def _outcome_name(self) -> str:
        """What the results are about: "y" for the response log(y)."""

    @abstractmethod
    def _columns(self, forecast: Forecast) -> dict[str, Any]:
        """The task's own result columns, with one entry per row and level."""

    @abstractmethod
    def _sizes(self, forecast: Forecast) -> Floats:
        """Each row's width or set size, at the forecast's one level."""

    @abstractmethod
    def _shifts(self, first: Forecast, second: Forecast) -> Floats:
        """How far each row's prediction moves between two forecasts."""

    @abstractmethod
    def _against_outcomes(self, forecast: Forecast, frame: pd.DataFrame) -> dict[str, Any]:
        """The fields ``covered``, ``size`` and, if there is one, ``interval_score`` of Checked."""

    @abstractmethod
    def _outcomes(self, frame: pd.DataFrame) -> pd.Series:
        """Each row's number or class, on a fresh index."""

    def _forecast(self, frame: pd.DataFrame, level: Levels) -> Forecast:
        with threads.limit(self.predictor.settings.n_jobs):
            table = self.predictor.encoding.read(frame)
        frames.warn_unseen(table)
        return self.predictor.predict(table, level, self._weights_of(frame))

    def _weights_of(self, frame: pd.DataFrame) -> Floats | None:
        if not _has(frame, self.weights):
            return None
        known = ~frames.is_missing(frames.column(frame, self.weights))
        weights = np.full(len(frame), self.predictor.default_weight)
        weights[known] = frames.read_weights(frames.column(frame, self.weights)[known])
        return weights

    def _predict(self, frame: pd.DataFrame, level: Levels) -> pd.DataFrame:
        forecast = self._forecast(frame, level)
        count = len(forecast.levels)
        columns = {
            **({"level": np.tile(forecast.levels, len(frame))} if is_list_like(level) else {}),
            **self._columns(forecast),
            **patterns.describe(forecast.masks.repeat(count, axis=0), self.variables),
            "n_calibration": forecast.n_calibration.T.ravel(),
            "guarantee": patterns.text_column(_GUARANTEES, forecast.guarantee.T.ravel()),
        }
        index = frame.index if count == 1 else frame.index.repeat(count)
        return pd.DataFrame(columns, index=index.copy(), copy=False)

    def _augment(self, data: Any, level: Levels) -> Any:
        frame = frames.as_frame(data)
        result = self._predict(frame, level)
        if taken := [name for name in result.columns if name in frame.columns]:
            raise DataError(
                f"augment adds the columns {listing(taken)}, which the data already have. Rename "
                "or drop them, or use predict."
            )
        repeats = len(result) // max(len(frame), 1)
        if frame is not data:
            return native.beside(data, result, repeats)
        rows = frame.take(np.arange(len(frame)).repeat(repeats)).reset_index(drop=True)
        return pd.concat([rows, result.reset_index(drop=True)], axis=1).set_axis(result.index)

    def _one_level(self, level: float | None) -> float:
        if is_list_like(level):
            raise OptionError("This call takes one level. Make it once for each level.")
        return self.level if level is None else check_levels(level)[0]

    def _labelled(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The rows that have an outcome."""
        observed = self.formula.response.observed(frame)
        return frame if observed.all() else frame[observed]

    def _test_rows(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The rows that have an outcome, for a call that has nothing to show without any."""
        if not len(frame := self._labelled(frame)):
            raise DataError(
                f"No row of the data has a value of {self._outcome_name!r}, so coverage cannot be "
                "checked. Pass rows with an outcome that the fit has not seen."
            )
        return frame

    def _check(self, frame: pd.DataFrame, level: float | None = None) -> Checked:
        """Check rows that all have an outcome."""
        forecast = self._forecast(frame, self._one_level(level))
        found = self._against_outcomes(forecast, frame)
        return Checked(
            masks=forecast.masks,
            infinite=forecast.unbounded[0] | np.isinf(found["size"]),
            n_behind=forecast.n_calibration[0] * self._worth_of_a_row(),
            guarantee=forecast.guarantee[0],
            **found,
        )

    def _worth_of_a_row(self) -> float:
        """In independent rows: less than 1 where calibration rows are clustered or weighted."""
        sample = self.predictor.calibration
        if (masses := sample.masses()) is None:
            return 1.0
        units = masses if sample.groups is None else np.bincount(sample.groups, masses)
        return float(units.sum() ** 2 / (units**2).sum() / len(sample))

    def _grouping(
        self, frame: pd.DataFrame, names: list[Hashable], weights: Hashable | None
    ) -> Grouping:
        by_class = CLASS in names and self.predictor.settings.classify
        classes = self._outcomes(frame) if by_class else None
        groups = self.groups if _has(frame, self.groups) else None
        return Grouping.read(frame, names, classes, groups, weights)

    def _tally(
        self,
        frame: pd.DataFrame,
        names: list[Hashable],
        level: float | None,
        weights: Hashable | None,
    ) -> Tally:
        frame = self._labelled(frame)
        grouping = self._grouping(frame, names, weights)
        return grouping.tally(replace(self._check(frame, level), interval_score=None))

    def _tables(self, level: float | None = None) -> coverage.Tables:
        return coverage.Tables(self.variables, self._one_level(level), self.size_column)

    def _describe(self) -> dict[str, str]:
        counts, settings, flow = self.predictor.counts, self.predictor.settings, self.flow
        if settings.folds is None:
            rows = f"{counts.n_training:,} training, {counts.n_calibration:,} calibration"
        else:
            rows = f"{counts.n_training:,} train and calibrate, in {settings.folds} folds"
        if counts.n_calibration_groups is not None:
            rows += f" ({counts.n_calibration_groups:,} groups by {self.groups})"
        if self.weights is not None:
            rows += f", weighted by {self.weights}"
        if flow.n_without_outcome:
            rows += f"; {flow.n_without_outcome:,} left out without an outcome"
        if flow.n_zero_weight:
            rows += f"; {flow.n_zero_weight:,} left out with zero weight"
        return {
            "Formula": self.formula.text,
            "Model": self.predictor.models[0].description,
            "Method": f"{settings.method}, level {self.level:g}",
            "Rows": rows,
            "Guarantee": wording.guarantee(self.predictor),
        }


def _has(frame: pd.DataFrame, name: Hashable | None) -> bool:
    """Whether an optional column is there, spelled in any way that ``frames.column`` finds."""
    return name is not None and column_name(name) in map(column_name, frame.columns)
