"""``regress`` and ``classify`` as scikit-learn estimators."""

from abc import ABC, abstractmethod
from dataclasses import replace
from numbers import Number
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin, RegressorMixin, is_classifier

from mdcp import frames, masks, threads
from mdcp.arrays import Bools, Floats, Ints, Words
from mdcp.errors import DataError, DataWarning, InputTypeError, OptionError, warn
from mdcp.frames import PlainEncoding
from mdcp.models.base import MEAN, Rows
from mdcp.pipeline import sequence
from mdcp.pipeline.forecast import Forecast
from mdcp.pipeline.settings import DEFAULT_MAX_EXTRA, DEFAULT_SHARE, Settings
from mdcp.pipeline.splitting import hold_out
from mdcp.scikit.base import TableEstimator
from mdcp.scikit.targets import Target, learn_labels, per_row

# One calibration row is enough for this level.
_LEAST_DEMANDING_LEVEL = 0.5
_SUFFIXES = ("", "_calibration")


class _Conformal(TableEstimator, ABC):
    @abstractmethod
    def _read_outcomes(
        self, values: list[pd.Series], settings: Settings
    ) -> tuple[list[np.ndarray], pd.Index | None]:
        """The outcomes of each part as numbers or codes, and the classes if there are any."""

    def _settings(self, separate: bool) -> Settings:
        options = self.get_params(deep=False)
        share = options.pop("calibration")
        if not isinstance(share, Number):
            raise InputTypeError(
                f"calibration must be a share of the rows, such as 0.25, not "
                f"{type(share).__name__}. Pass separate rows to fit as X_calibration."
            )
        if separate and share != DEFAULT_SHARE:
            raise OptionError(
                f"calibration={share} cannot be used with X_calibration. Leave one of them out."
            )
        options.update(score=options.pop("conformity_score", "lac"))
        options.update(share=None if separate else share)
        return Settings(classify=is_classifier(self), **options)

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        X_calibration: Any = None,
        y_calibration: Any = None,
        sample_weight_calibration: Any = None,
        groups_calibration: Any = None,
    ) -> Self:
        """Train and calibrate.

        With too few rows to calibrate at ``level`` it warns, and only point predictions work.

        Parameters
        ----------
        X : array or DataFrame of shape (n, d)
        y : array of shape (n,)
            Rows without an outcome are left out, with a warning.
        sample_weight : array of shape (n,), optional
            Sampling or covariate-shift weights. They act on the fit and on calibration.
        groups : array of shape (n,), optional
            Clustered rows. A group stays on one side of every split.
        X_calibration, y_calibration, sample_weight_calibration, groups_calibration : optional
            The same for separate calibration rows, in which case all of ``X`` trains.
        """
        separate = X_calibration is not None
        settings = self._settings(separate)
        for name, first, second in [
            ("y", y, y_calibration),
            ("sample_weight", sample_weight, sample_weight_calibration),
            ("groups", groups, groups_calibration),
        ]:
            if (second is not None) != (separate and first is not None):
                raise OptionError(
                    f"Give {name}_calibration if you give both {name} and X_calibration, and "
                    "otherwise leave it out."
                )
        given = [self._start_fit(X)]
        targets = [Target.read(y, len(given[0]), sample_weight)]
        if separate:
            given.append(self._frame(X_calibration, "X_calibration"))
            targets.append(
                Target.read(y_calibration, len(given[1]), sample_weight_calibration, _SUFFIXES[1])
            )
        codes = _read_groups([groups, groups_calibration], given, targets)
        outcomes, classes = self._read_outcomes([target.values for target in targets], settings)
        self._level = settings.level
        settings, training, held = _split(len(targets[0].rows), codes[0], settings)

        encoding = PlainEncoding.learn(given[0], targets[0].rows[training])
        with threads.limit(settings.n_jobs):
            tables = [encoding.read(frame) for frame in given]
        sources = [
            sequence.Source(table, target.rows, outcome, target.weights, ids)
            for table, target, outcome, ids in zip(tables, targets, outcomes, codes, strict=True)
        ]
        frames.warn_unseen(*tables)
        held_out = sources[1] if separate else sources[0].take(held)
        self.predictor_ = sequence.fit(
            settings, encoding, sources[0].take(training), held_out, classes
        )
        self.encoding_ = encoding
        return self

    def _outputs(self, X: Any) -> Floats:
        """The models' mean outputs, (n, outputs), with none of the work of calibration."""

        def work(matrix: Floats, row_masks: Words) -> Floats:
            patterns, models = masks.group(row_masks), self.predictor_.models
            found = [
                model.predict_rows(model.prepare(Rows(matrix, row_masks, matrix)), patterns)
                for model in models
            ]
            return np.stack(found, axis=-1).mean(axis=-1).T

        self._check_fitted()
        with threads.limit(self.predictor_.settings.n_jobs):
            return self._by_chunks(X, work)

    def _forecast(self, X: Any, level: float | None, sample_weight: Any) -> Forecast:
        if pd.api.types.is_list_like(level):
            raise OptionError("level must be one number. Make one call for each level.")
        self._check_fitted()
        with threads.limit(self.predictor_.settings.n_jobs):
            table, weights = self._table(X), None
        if sample_weight is not None:
            if self.predictor_.default_weight is None:
                raise OptionError(
                    "sample_weight cannot be used after a fit without it. Pass it to fit too."
                )
            weights = frames.read_weights(per_row(sample_weight, "sample_weight", len(table)))
        return self.predictor_.predict(table, self._level if level is None else level, weights)


def _read_groups(
    groups: list[Any], given: list[pd.DataFrame], targets: list[Target]
) -> list[Ints | None]:
    if groups[0] is None:
        return [None] * len(given)
    ids = [
        per_row(values, f"groups{suffix}", len(frame)).iloc[target.rows]
        for values, suffix, frame, target in zip(groups, _SUFFIXES, given, targets, strict=False)
    ]
    return [*frames.read_groups_apart(ids)]


def _split(n: int, groups: Ints | None, settings: Settings) -> tuple[Settings, Ints, Ints]:
    """``hold_out``, eased so that a search or cross-validation on small folds can still score."""
    try:
        return settings, *hold_out(n, groups, settings)
    except DataError as error:
        eased = replace(settings, level=min(settings.level, _LEAST_DEMANDING_LEVEL))
        try:
            training, held = hold_out(n, groups, eased)
        except DataError:
            raise DataError(f"Cannot fit with n_samples={n}. {error}") from None
        warn(f"Only point predictions will work at this level. {error}", DataWarning)
        return eased, training, held


class ConformalRegressor(RegressorMixin, _Conformal):
    """Prediction intervals that hold for each pattern of missing values.

    It gives the same numbers as `mdcp.regress` with the formula ``"y ~ ."``.

    Parameters
    ----------
    model, method, level, folds, imputer, bounds, max_extra, random_state, n_jobs
        As for `mdcp.regress`.
    calibration : float
        The share of the rows to hold out. Separate calibration rows go to `fit`.

    Examples
    --------
    >>> from mdcp.datasets import make_gaussian_regression
    >>> data = make_gaussian_regression(3000)
    >>> X, y = data.drop(columns="y"), data.y
    >>> model = ConformalRegressor(model="linear").fit(X[:2000], y[:2000])
    >>> lower, upper = model.predict_interval(X[2000:]).T
    >>> bool(y[2000:].between(lower, upper).mean() > 0.87)
    True
    """

    def __init__(
        self,
        model: Any = "auto",
        *,
        method: str = "auto",
        level: float = 0.9,
        calibration: float = DEFAULT_SHARE,
        folds: int | None = None,
        imputer: Any = "auto",
        bounds: tuple[float | None, float | None] | None = None,
        max_extra: int = DEFAULT_MAX_EXTRA,
        random_state: int | None = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.model, self.imputer, self.bounds = model, imputer, bounds
        self.method, self.level, self.max_extra = method, level, max_extra
        self.calibration, self.folds = calibration, folds
        self.random_state, self.n_jobs = random_state, n_jobs

    def _read_outcomes(
        self, values: list[pd.Series], settings: Settings
    ) -> tuple[list[np.ndarray], None]:
        outcomes = [frames.read_numbers(series).copy() for series in values]
        for series, y in zip(values, outcomes, strict=True):
            settings.check_within_bounds(y, str(series.name))
        return outcomes, None

    def predict(self, X: Any) -> Floats:
        """The point prediction of each row, (n,)."""
        return self._outputs(X)[:, MEAN].clip(*self.predictor_.settings.limits)

    def predict_interval(
        self, X: Any, level: float | None = None, sample_weight: Any = None
    ) -> Floats:
        """Lower and upper bounds, (n, 2), at the fit's level or at the one given.

        After a weighted fit, ``sample_weight`` holds the new rows' own weights. Without it each
        counts as a heavy row, which errs on the wide side.
        """
        forecast = self._forecast(X, level, sample_weight)
        _, (lower,), (upper,) = forecast.intervals(self.predictor_.settings.limits)
        return np.column_stack([lower, upper])


class ConformalClassifier(ClassifierMixin, _Conformal):
    """Label sets that hold for each pattern of missing values.

    It gives the same numbers as `mdcp.classify` with the formula ``"y ~ ."``.

    Parameters
    ----------
    model, method, level, folds, imputer, by_class, max_extra, random_state, n_jobs
        As for `mdcp.classify`.
    calibration : float
        The share of the rows to hold out. Separate calibration rows go to `fit`.
    conformity_score : {"lac", "aps", "raps"}
        The ``score`` of `mdcp.classify`. In scikit-learn that name belongs to a method.

    Attributes
    ----------
    classes_ : array of shape (classes,)
        Sorted. The columns of `predict_proba` and `predict_set` follow it.

    Examples
    --------
    >>> from mdcp.datasets import make_lda_classification
    >>> data = make_lda_classification(1000)
    >>> X, y = data.drop(columns="y"), data.y
    >>> model = ConformalClassifier(model="lda").fit(X, y)
    >>> model.predict_set([[None] * 5]).tolist()
    [[True, True]]
    """

    def __init__(
        self,
        model: Any = "auto",
        *,
        method: str = "auto",
        level: float = 0.9,
        calibration: float = DEFAULT_SHARE,
        folds: int | None = None,
        imputer: Any = "auto",
        conformity_score: str = "lac",
        by_class: bool = False,
        max_extra: int = DEFAULT_MAX_EXTRA,
        random_state: int | None = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.model, self.imputer = model, imputer
        self.conformity_score, self.by_class = conformity_score, by_class
        self.method, self.level, self.max_extra = method, level, max_extra
        self.calibration, self.folds = calibration, folds
        self.random_state, self.n_jobs = random_state, n_jobs

    def _read_outcomes(
        self, values: list[pd.Series], settings: Settings
    ) -> tuple[list[np.ndarray], pd.Index]:
        labels, self.classes_, self._order = learn_labels(pd.concat(values))
        return [labels.encode(series) for series in values], labels.classes

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class of each row, (n,). It is always in the row's set."""
        best = self._outputs(X).argmax(axis=1)
        return self.classes_[masks.inverse(self._order)[best]]

    def predict_proba(self, X: Any) -> Floats:
        """The model's probabilities, (n, classes)."""
        return self._outputs(X)[:, self._order]

    def predict_set(self, X: Any, level: float | None = None, sample_weight: Any = None) -> Bools:
        """Whether each class is in each row's set, (n, classes). No set is empty.

        ``level`` and ``sample_weight`` are as for `ConformalRegressor.predict_interval`.
        """
        _, (members,) = self._forecast(X, level, sample_weight).label_sets()
        return members[self._order].T
