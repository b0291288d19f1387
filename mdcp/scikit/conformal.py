"""``regress`` and ``classify`` as scikit-learn estimators."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like
from sklearn.base import ClassifierMixin, RegressorMixin, is_classifier

from mdcp import formula, frames, masks
from mdcp.arguments import check_choice, check_levels, is_a
from mdcp.arrays import Bools, Floats
from mdcp.calibration import Side
from mdcp.errors import DataError, DataWarning, InputTypeError, OptionError, warn
from mdcp.outcomes import Labels, Numbers
from mdcp.outcomes.label_scores import LabelScore
from mdcp.pipeline.options import DEFAULT_MAX_EXTRA, DEFAULT_SHARE, Bounds, MethodName, Options
from mdcp.pipeline.predictor import Predictor
from mdcp.pipeline.split import split
from mdcp.results import by_row
from mdcp.scikit.base import TableEstimator
from mdcp.scikit.targets import per_row, read_outcome, sorted_classes

# One calibration row is enough for this level.
_LEAST_DEMANDING_LEVEL = 0.5


class _Conformal(TableEstimator):
    """The arguments of ``fit`` become columns beside X, and the rest is a formula call."""

    predictor_: Predictor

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
        first = {"y": y, "sample_weight": sample_weight, "groups": groups}
        second = [y_calibration, sample_weight_calibration, groups_calibration]
        separate = X_calibration is not None
        for (name, values), more in zip(first.items(), second, strict=True):
            if (more is not None) != (separate and values is not None):
                raise OptionError(
                    f"Give {name}_calibration if you give both {name} and X_calibration, and "
                    "otherwise leave it out."
                )
        data, held = self._labelled(self._start_fit(X), "", *first.values()), None
        if separate:
            held = self._frame(X_calibration, "X_calibration")
            held = self._labelled(held, "_calibration", *second)
        options = self._options(separate, sample_weight is not None, groups is not None)
        self._level, outcome = options.level, self._unused("y")
        # An array's columns have no names that could show a row counter, so all are named.
        terms = "." if self._by_name else " + ".join(self._labels)
        with frames.remembering():
            parsed = formula.parse(f"{outcome} ~ {terms}", data, exclude=options.roles)
            options = _eased(options, data, outcome)
            self.predictor_ = Predictor.fit(parsed, data, held, options)
        if isinstance(learned := self.predictor_.outcome, Labels):
            self.classes_, self._order = sorted_classes(learned.labels)
        self.encoding_ = self.predictor_.blueprint.design
        return self

    def _options(self, separate: bool, weighted: bool, grouped: bool) -> Options:
        given = self.get_params(deep=False)
        share = given.pop("calibration")
        if not (share is None or is_a(share, Real)):
            raise InputTypeError(
                f"calibration must be a share of the rows, such as 0.25, not "
                f"{type(share).__name__}. Pass separate rows to fit as X_calibration."
            )
        if separate and share not in (None, DEFAULT_SHARE):
            raise OptionError(
                f"calibration={share} cannot be used with X_calibration. Leave one of them out."
            )
        return Options(
            Labels if is_classifier(self) else Numbers,
            share=None if separate else share,
            separate=separate,
            weights=self._unused("sample_weight") if weighted else None,
            groups=self._unused("groups") if grouped else None,
            score=given.pop("conformity_score", "lac"),
            **given,
        )

    def _unused(self, name: str) -> str:
        """A name for an argument's column, which no column of X has."""
        while frames.has_column(pd.DataFrame(columns=self._labels), name):
            name += "_"
        return name

    def _beside(self, frame: pd.DataFrame, name: str, values: Any) -> pd.DataFrame:
        """The frame and one more column, matched by position. The user's frame is not changed."""
        frame = frame.copy(deep=False)
        frame[self._unused(name)] = per_row(values, name, len(frame)).set_axis(frame.index)
        return frame

    def _labelled(
        self, frame: pd.DataFrame, suffix: str, y: Any, weights: Any, groups: Any
    ) -> pd.DataFrame:
        frame = self._beside(frame, "y", read_outcome(y, len(frame), f"y{suffix}"))
        if weights is not None:
            weights = per_row(weights, f"sample_weight{suffix}", len(frame))
            if (frames.read_numbers(weights) == 0).all():
                raise DataError(f"Every weight in sample_weight{suffix} is zero. Raise some.")
            frame = self._beside(frame, "sample_weight", weights)
        if groups is not None:
            frame = self._beside(frame, "groups", per_row(groups, f"groups{suffix}", len(frame)))
        return frame

    def _new_rows(self, X: Any, sample_weight: Any = None) -> pd.DataFrame:
        self._check_fitted()
        frame = self._frame(X)
        if self.predictor_.options.weights is not None:
            unknown = np.full(len(frame), np.nan)
            weights = unknown if sample_weight is None else sample_weight
            return self._beside(frame, "sample_weight", weights)
        if sample_weight is not None:
            raise OptionError(
                "sample_weight cannot be used after a fit without it. Pass it to fit too."
            )
        return frame

    def _points(self, X: Any) -> Floats:
        frame = self._new_rows(X)
        return self.predictor_.points(frame)

    def _sets(self, X: Any, level: Any, sample_weight: Any, side: Side = "both") -> np.ndarray:
        if is_list_like(level):
            raise OptionError("level must be one number. Make one call for each level.")
        frame = self._new_rows(X, sample_weight)
        levels = check_levels(self._level if level is None else level)
        return self.predictor_.forecast(frame, levels, side).sets[0].values


def _eased(options: Options, data: pd.DataFrame, outcome: str) -> Options:
    """At a lower level if the rows are too few, so that a search on small folds can still score."""
    usable = ~frames.is_missing(frames.column(data, outcome))
    if options.weights is not None:
        usable &= frames.read_numbers(frames.column(data, options.weights)) != 0
    n, unit = int(usable.sum()), "rows"
    if options.groups is not None:
        n, unit = frames.column(data, options.groups)[usable].nunique(dropna=False), "groups"
    try:
        split(n, unit, options)
    except DataError as error:
        # A plain share, since a split within patterns would take more of the few rows.
        level = min(options.level, _LEAST_DEMANDING_LEVEL)
        options = replace(options, level=level, share=options.share or DEFAULT_SHARE)
        try:
            split(n, unit, options)
        except DataError:
            raise DataError(f"Cannot fit with n_samples={usable.sum()}. {error}") from None
        warn(f"Only point predictions will work at this level. {error}", DataWarning)
    return options


class ConformalRegressor(RegressorMixin, _Conformal):
    """Prediction intervals that hold for each pattern of missing values.

    It gives the same numbers as `mdcp.regress` with the formula ``"y ~ ."``.

    Parameters
    ----------
    model, method, level, folds, imputer, bounds, max_extra, random_state, n_jobs
        As for `mdcp.regress`.
    calibration : float, optional
        The share of the rows to hold out at random. By default about a quarter calibrate, with
        more from the patterns that need them. Separate calibration rows go to `fit`.
    strata : column name or list of them, optional
        Columns of X, within whose subgroups the level is to hold.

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
        method: MethodName = "auto",
        level: float = 0.9,
        calibration: float | None = None,
        folds: int | None = None,
        imputer: Any = "auto",
        strata: Any = None,
        bounds: Bounds | None = None,
        max_extra: int = DEFAULT_MAX_EXTRA,
        random_state: int | None = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.model, self.imputer, self.bounds = model, imputer, bounds
        self.method, self.level, self.max_extra = method, level, max_extra
        self.calibration, self.folds, self.strata = calibration, folds, strata
        self.random_state, self.n_jobs = random_state, n_jobs

    def predict(self, X: Any) -> Floats:
        """The point prediction of each row, (n,)."""
        return self._points(X)[0]

    def predict_interval(
        self, X: Any, level: float | None = None, sample_weight: Any = None, *, side: Side = "both"
    ) -> Floats:
        """Lower and upper bounds, (n, 2), at the fit's level or at the one given.

        After a weighted fit, ``sample_weight`` holds the new rows' own weights. Without it each
        counts as a heavy row, which errs on the wide side. With ``side="upper"`` or ``"lower"``
        that bound alone holds the level, and the other is the outcome's limit.
        """
        check_choice("side", side, ("both", "lower", "upper"))
        minus_lower, upper = self._sets(X, level, sample_weight, side)
        return np.column_stack([0 - minus_lower, upper])

    def predict_quantiles(self, X: Any, probabilities: float | Sequence[float]) -> Floats:
        """Estimated quantiles, (n, probabilities). They are finite, and never cross."""
        frame, chances = self._new_rows(X), np.array(check_levels(probabilities, "probability"))
        return by_row.quantile_table(self.predictor_, frame, chances).values.T

    def predict_probability(
        self,
        X: Any,
        *,
        above: Any = None,
        below: Any = None,
        sample_weight: Any = None,
        return_bounds: bool = False,
    ) -> Floats:
        """The estimated chance, (n,), that y > ``above``, or that y ≤ ``below``.

        The threshold is a number, the name of a column of X, or an array with one for each row.
        With ``return_bounds`` the result is (n, 3): the estimate, and the low and high bounds that
        carry the row's guarantee. ``sample_weight`` is as for `predict_interval`.
        """
        frame, event = self._new_rows(X, sample_weight), {"above": above, "below": below}
        for option, threshold in event.items():
            if is_list_like(threshold):
                frame, event[option] = self._beside(frame, option, threshold), self._unused(option)
        found = by_row.probability_table(self.predictor_, frame, **event).values
        return found.T if return_bounds else found[0]


class ConformalClassifier(ClassifierMixin, _Conformal):
    """Label sets that hold for each pattern of missing values.

    It gives the same numbers as `mdcp.classify` with the formula ``"y ~ ."``.

    Parameters
    ----------
    model, method, level, folds, imputer, by_class, max_extra, random_state, n_jobs
        As for `mdcp.classify`.
    calibration : float, optional
        The share of the rows to hold out at random. By default about a quarter calibrate, with
        more from the patterns that need them. Separate calibration rows go to `fit`.
    strata : column name or list of them, optional
        Columns of X, within whose subgroups the level is to hold.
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
        method: MethodName = "auto",
        level: float = 0.9,
        calibration: float | None = None,
        folds: int | None = None,
        imputer: Any = "auto",
        strata: Any = None,
        conformity_score: LabelScore = "lac",
        by_class: bool = False,
        max_extra: int = DEFAULT_MAX_EXTRA,
        random_state: int | None = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.model, self.imputer = model, imputer
        self.conformity_score, self.by_class = conformity_score, by_class
        self.method, self.level, self.max_extra = method, level, max_extra
        self.calibration, self.folds, self.strata = calibration, folds, strata
        self.random_state, self.n_jobs = random_state, n_jobs

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class of each row, (n,)."""
        best = self._points(X).argmax(axis=0)
        return self.classes_[masks.inverse(self._order)[best]]

    def predict_proba(self, X: Any) -> Floats:
        """The model's probabilities, (n, classes)."""
        return self._points(X)[self._order].T

    def predict_set(self, X: Any, level: float | None = None, sample_weight: Any = None) -> Bools:
        """Whether each class is in each row's set, (n, classes). No set is empty.

        ``level`` and ``sample_weight`` are as for `ConformalRegressor.predict_interval`.
        """
        return self._sets(X, level, sample_weight)[self._order].T
