"""A trained and calibrated predictor, on arrays."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mdcp import masks, threads
from mdcp.arrays import Bools, Floats, Ints, Words
from mdcp.calibration import Guarantee, Method, Predictions, Query, Sample
from mdcp.errors import InfiniteBoundWarning, warn
from mdcp.frames import Encoding, Table
from mdcp.models import Model, Rows
from mdcp.pipeline.forecast import Forecast
from mdcp.pipeline.settings import Settings, check_levels
from mdcp.pipeline.splitting import check_enough

# Rows are predicted in chunks of about this many design cells.
_CHUNK_CELLS = 1 << 22


def chunks(n: int, width: int) -> list[slice]:
    """Spans of bounded memory for n rows of ``width`` cells. No rows make one empty span."""
    return threads.spans(n, _CHUNK_CELLS // width) or [slice(0, 0)]


def design(encoding: Encoding, table: Table, rows: Ints | slice) -> tuple[Floats, Words, Floats]:
    """The matrix and the masks of some rows."""
    matrix, missing = encoding.build(table, rows)
    values = np.empty(missing.shape)
    for v in range(missing.shape[1]):
        values[:, v] = table.columns[v][rows]
    values[missing] = np.nan
    return matrix, masks.encode(missing), values


@dataclass(frozen=True)
class Counts:
    """The rows behind a fit. ``classes`` has the columns class, n_training and n_calibration."""

    n_training: int
    n_calibration: int
    n_calibration_groups: int | None
    classes: pd.DataFrame | None


@dataclass(frozen=True)
class Predictor:
    """``default_weight`` stands in for a new row's weight; it is None in a fit without weights."""

    settings: Settings
    encoding: Encoding
    method: Method
    counts: Counts
    calibration: Sample
    default_weight: float | None

    @property
    def models(self) -> Sequence[Model]:
        """One per fold."""
        return self.calibration.predictions.models

    @property
    def is_approximate(self) -> bool:
        """Whether the options void the method's own exact guarantee."""
        return self.settings.folds is not None or self.default_weight is not None

    def predict(
        self, table: Table, level: object = None, weights: Floats | None = None
    ) -> Forecast:
        """Predict every row of a table, at the fit's level or at the ones given."""
        levels = [self.settings.level] if level is None else check_levels(level)
        groups = self.counts.n_calibration_groups
        units = (self.counts.n_calibration, "rows") if groups is None else (groups, "groups")
        check_enough(*units, max(levels), "Lower the level, or fit again with more of them.")
        if weights is None and self.default_weight is not None:
            weights = np.full(len(table), self.default_weight)
        n_classes = 0 if self.counts.classes is None else len(self.counts.classes)
        width = (len(self.encoding.columns) + 2 * n_classes + 5) * len(self.models)
        with threads.limit(self.settings.n_jobs):
            spans = chunks(len(table), width)
            forecast = Forecast.join([self._chunk(table, span, levels, weights) for span in spans])
        if self.is_approximate:
            forecast.guarantee[:] = Guarantee.APPROXIMATE
        self._warn_unbounded(forecast)
        return forecast

    def _chunk(
        self, table: Table, span: slice, levels: list[float], weights: Floats | None
    ) -> Forecast:
        rows = Rows(*design(self.encoding, table, span))
        predictions = Predictions(self.models, [model.prepare(rows) for model in self.models])
        query = Query(predictions, rows.masks, None if weights is None else weights[span])
        return self._answer(query, levels)

    def _answer(self, query: Query, levels: list[float]) -> Forecast:
        answers = [self.method(query, level) for level in levels]
        return Forecast(
            levels,
            query.masks,
            query.outputs[: None if self.settings.classify else 1].mean(axis=-1),
            np.stack([answer.reach for answer in answers]),
            np.stack([answer.n_calibration for answer in answers]),
            np.stack([answer.guarantee for answer in answers]).astype(np.int8),
        )

    def calibration_coverage(self) -> Bools:
        """Whether each calibration row is in the set that the fit gives it.

        These rows set the thresholds, so this describes the fit and does not test it.
        """
        sample, covered = self.calibration, []
        with threads.limit(self.settings.n_jobs):
            for fold in range(sample.n_folds):
                forecast = self._answer(sample.as_query(fold), [self.settings.level])
                y = sample.y[sample.fold == fold]
                if self.settings.classify:
                    covered.append(forecast.label_sets()[1][0, y, np.arange(len(y))])
                else:
                    _, (lower,), (upper,) = forecast.intervals((-np.inf, np.inf))
                    covered.append((lower <= y) & (y <= upper))
        return np.concatenate(covered)

    def _warn_unbounded(self, forecast: Forecast) -> None:
        count = np.count_nonzero(forecast.unbounded.any(axis=0))
        if not count:
            return
        settings = self.settings
        effect = "some labels cannot be ruled out" if settings.classify else "a bound is infinite"
        if settings.by_class:
            remedy = "Merge rare classes, use folds=5, or leave by_class out."
        elif settings.method == "auto":
            remedy = "Their weights are large beside the calibration rows': trim them, or add rows."
        else:
            remedy = 'Use method="auto", or add calibration rows.'
        warn(
            f"For {count:,} of {len(forecast.masks):,} rows, method={settings.method!r} has too "
            f"few calibration rows for level={max(forecast.levels):g}, so {effect}. {remedy}",
            InfiniteBoundWarning,
        )
