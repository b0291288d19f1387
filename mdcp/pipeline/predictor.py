"""A whole fit, and its work on pandas frames. Formula calls and estimators both hold one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd

from mdcp import threads
from mdcp.arrays import Bools, Floats, Ints, Words
from mdcp.calibration import Compared, Prepared, Query, Side
from mdcp.errors import InfiniteBoundWarning, once_each, warn
from mdcp.formula import Formula
from mdcp.frames.copies import Fingerprints
from mdcp.outcomes import Outcome
from mdcp.pickling import Versioned
from mdcp.pipeline.blueprint import Blueprint
from mdcp.pipeline.calibrate import Calibration
from mdcp.pipeline.options import Options
from mdcp.pipeline.study import Flow, Study, prepare
from mdcp.pipeline.train import Trained, train

# Rows are predicted in batches of about this many numbers, of which a row's working takes these.
_BATCH_CELLS, _WORKING_CELLS = 1 << 22, 16

T = TypeVar("T")


@dataclass(frozen=True)
class Answers:
    """``values`` for some rows, and what stands behind them, as in `Compared`.

    The last axis is the row, except in ``masks``.
    """

    values: np.ndarray
    masks: Words
    n_calibration: Ints
    guarantee: np.ndarray
    n_behind: Floats
    n_shared: Floats

    @classmethod
    def of(cls, values: np.ndarray, compared: Compared) -> Self:
        behind = compared.n_calibration, compared.guarantee, compared.n_behind, compared.n_shared
        return cls(values, compared.query.rows.masks, *behind)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        return cls(
            **{
                name: np.concatenate([vars(part)[name] for part in parts], -(name != "masks"))
                for name in vars(parts[0])
            }
        )


@dataclass(frozen=True)
class Forecast:
    """A point for each row, and its set at each level.

    ``sets`` has the outcome's sets as its values. ``unbounded`` is (levels, rows): where too few
    calibration rows left a set that rules nothing out.
    """

    point: Floats
    sets: list[Answers]
    unbounded: Bools


@dataclass(frozen=True)
class Predictor(Versioned):
    """``fingerprints`` recognise the training rows, and calibration rows split from them."""

    calibration: Calibration
    flow: Flow
    fingerprints: Fingerprints

    @classmethod
    def of(cls, study: Study, trained: Trained, options: Options) -> Self:
        calibration = Calibration(study.blueprint, trained, study.held_out, options)
        return cls(calibration, study.flow, study.fingerprints)

    @classmethod
    def fit(cls, formula: Formula, data: pd.DataFrame, calibration: Any, options: Options) -> Self:
        """Split, train and calibrate. ``calibration`` is a frame if ``options.separate``."""
        with threads.limit(options.n_jobs):
            study = prepare(formula, data, calibration, options)
            fitted = cls.of(study, train(study, options), options)
            # A model that cannot score the calibration rows should fail now, and not later.
            _ = fitted.calibration.sample
        return fitted

    @property
    def options(self) -> Options:
        return self.calibration.options

    @property
    def blueprint(self) -> Blueprint:
        return self.calibration.blueprint

    @property
    def outcome(self) -> Outcome:
        return self.blueprint.outcome

    @property
    def trained(self) -> Trained:
        return self.calibration.trained

    def each(
        self, frame: pd.DataFrame, work: Callable[[slice, Query], T], width: int = 0
    ) -> list[T]:
        """``work`` on the frame's rows in bounded batches. It may make ``width`` numbers a row."""
        n_classes = 0 if self.outcome.classes is None else len(self.outcome.classes)
        cells = len(self.blueprint.design.columns) + 2 * n_classes + _WORKING_CELLS
        size = _BATCH_CELLS // (cells * len(self.trained.models) + width)
        with threads.limit(self.options.n_jobs), once_each():
            batches = self.blueprint.batches(frame, size)
            return [work(span, self.calibration.query(rows)) for span, rows in batches]

    def points(self, frame: pd.DataFrame) -> Floats:
        """Predictions or probabilities, with none of the work of calibration."""
        return np.hstack(self.each(frame, lambda _, query: self.outcome.point(query)))

    def answers(
        self,
        frame: pd.DataFrame,
        read: Callable[[slice, Compared], Floats],
        width: int = 0,
        by_class: bool = True,
    ) -> Answers:
        """``read`` of each batch's comparisons at the fit's level, joined."""

        def work(span: slice, query: Query) -> Answers:
            compared = self.calibration.compare(query, by_class=by_class)
            return Answers.of(read(span, compared), compared)

        return Answers.join(self.each(frame, work, width))

    def forecast(
        self, frame: pd.DataFrame, levels: Sequence[float] | None = None, side: Side = "both"
    ) -> Forecast:
        """Predict every row, at the fit's level or at those given."""
        wanted = levels or [self.options.level]
        parts = self.each(frame, lambda _, query: self._forecast(query, wanted, side))
        forecast = parts[0]
        if len(parts) > 1:
            sets = [Answers.join(each) for each in zip(*(part.sets for part in parts), strict=True)]
            point, unbounded = (
                np.hstack([vars(p)[name] for p in parts]) for name in ("point", "unbounded")
            )
            forecast = Forecast(point, sets, unbounded)
        if forecast.unbounded.any():
            self._warn_unbounded(forecast, max(wanted))
        return forecast

    def _forecast(self, query: Query, levels: Sequence[float], side: Side) -> Forecast:
        answers, unbounded = [], []
        for level in levels:
            compared = self.calibration.compare(query, level)
            sets, is_unbounded = self.outcome.sets(compared, level, side)
            answers.append(Answers.of(sets, compared))
            unbounded.append(is_unbounded)
        # A label that fills an empty set may not be in the next. Larger sets stay valid.
        for lower, higher in pairwise(sorted(range(len(levels)), key=levels.__getitem__)):
            np.maximum(answers[higher].values, answers[lower].values, out=answers[higher].values)
        return Forecast(self.outcome.point(query), answers, np.array(unbounded))

    def calibration_coverage(self) -> Bools:
        """Whether each calibration row's label is in the set that its own fold's model gives it.

        These rows set the thresholds, so this describes the fit and does not test it.
        """
        calibration, models = self.calibration, self.trained.models
        covered = np.zeros(len(calibration.rows), bool)
        with threads.limit(self.options.n_jobs):
            for k, model in enumerate(models):
                own = np.flatnonzero(calibration.held_out.fold == k)
                rows = replace(calibration.rows.take(own), groups=None)
                prepared = Prepared([model] * len(models), [model.prepare(rows)] * len(models))
                forecast = self._forecast(
                    calibration.query(rows, prepared), [self.options.level], "both"
                )
                covered[own] = self.outcome.covers(forecast.sets[0].values, rows.y)
        return covered

    def has_seen(self, frame: pd.DataFrame, calibration: bool = True) -> bool:
        """Whether these rows, which have an outcome, include those that the fit was made from.

        Without ``calibration``, calibration rows that came in a frame of their own do not count.
        """
        design, outcome = self.blueprint.design, self.outcome
        values = design.values(design.read(frame), slice(None))
        y, known = outcome.comparable(outcome.read(frame)), [self.fingerprints]
        if calibration and self.options.separate:
            known.append(Fingerprints.of(self.calibration.rows.values, self.calibration.rows.y))
        return any(each.found_in(values, y) for each in known)

    def _warn_unbounded(self, forecast: Forecast, level: float) -> None:
        options, rows = self.options, forecast.unbounded.max(axis=0)
        cause = f"method={options.method!r} has too few calibration rows for level={level:g}"
        remedy = 'Use method="auto", or add calibration rows.'
        if options.by_class:
            remedy = "Merge rare classes, use folds=5, or leave by_class out."
        elif options.method == "auto" and options.weights is not None:
            remedy = "Their weights are large beside the calibration rows': trim them, or add rows."
        warn(
            f"For {rows.sum():,} of {len(rows):,} rows, {cause}, so {self.outcome.when_unbounded}. "
            f"{remedy}",
            InfiniteBoundWarning,
        )
