"""``regress`` and ``classify``: from a formula and a frame to a fit."""

import sys
from collections import ChainMap
from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from numbers import Number
from types import FrameType
from typing import Any

import numpy as np
import pandas as pd

from mdcp import formula as formulas
from mdcp import frames, threads
from mdcp.arrays import Floats, Ints
from mdcp.errors import InputTypeError
from mdcp.pipeline import sequence
from mdcp.pipeline.settings import DEFAULT_MAX_EXTRA, DEFAULT_SHARE, Settings
from mdcp.pipeline.splitting import hold_out
from mdcp.results.classification import ClassificationFit
from mdcp.results.fit import RowFlow
from mdcp.results.regression import RegressionFit

# A call that comes through these packages was written further up the stack.
_RELAYS = ("mdcp", "pandas", "polars")
_scope: ContextVar[Mapping[str, Any] | None] = ContextVar("scope", default=None)


def regress(
    formula: str,
    data: Any,
    *,
    model: Any = "auto",
    method: str = "auto",
    level: float = 0.9,
    calibration: Any = DEFAULT_SHARE,
    folds: int | None = None,
    imputer: Any = "auto",
    groups: Hashable | None = None,
    weights: Hashable | None = None,
    bounds: tuple[float | None, float | None] | None = None,
    max_extra: int = DEFAULT_MAX_EXTRA,
    random_state: int | None = 0,
    n_jobs: int | None = None,
) -> RegressionFit:
    """Fit prediction intervals that hold for each pattern of missing values.

    Parameters
    ----------
    formula : str
        R-style, such as ``"log(y) ~ bs(age, df=4) + sex * bmi"``. It is run as code. A monotone
        transform of the response is undone in the results.
    data : DataFrame
        pandas, polars or Arrow. Rows without an outcome are left out; no other row is.
    model : str, estimator, or (lower, upper) pair of quantile estimators
        ``"auto"``, ``"linear"``, ``"boosting"`` or ``"quantile"``, or from scikit-learn.
    method : str
        ``"auto"``, ``"split"``, ``"mondrian"``, ``"exact"``, ``"nested"``, ``"nested_star"`` or
        ``"weighted"``.
    level : float
        The target coverage.
    calibration : float or DataFrame
        The share of ``data`` to hold out, or separate calibration rows.
    folds : int, optional
        Cross-conformal prediction (CV+), in which every row both trains and calibrates.
    imputer : str, transformer, or None
        For an estimator or ``"quantile"``: ``"gaussian"``, ``"iterative"``, ``"mean"``, ``"zero"``
        or a transformer, after which the mask is appended; or None to pass NaN through.
        ``"auto"`` is None if the estimator takes NaN, and otherwise ``"gaussian"``.
    groups : column name, optional
        Clustered rows, such as a patient's visits. A group stays on one side of every split.
    weights : column name, optional
        Sampling or covariate-shift weights. They act on the fit and on calibration.
    bounds : (lowest, highest), optional
        The outcome's possible range, such as ``(0, None)``.
    max_extra : int
        For ``"nested_star"``: how many more gaps than the test row a calibration row may have.
    random_state : int or None
        The same call gives the same answer, on any number of threads.
    n_jobs : int, optional
        The number of threads. All cores by default.

    Returns
    -------
    RegressionFit

    Examples
    --------
    >>> import mdcp
    >>> people = mdcp.datasets.load_nhanes()
    >>> fit = mdcp.regress("hba1c ~ age + bmi + log(chol)", people[:6000])
    >>> list(fit.predict(people[6000:]).columns)
    ['prediction', 'lower', 'upper', 'pattern', 'n_missing', 'n_calibration', 'guarantee']
    """
    settings = Settings(
        classify=False, model=model, method=method, level=level, share=_share(calibration),
        folds=folds, imputer=imputer, bounds=bounds, max_extra=max_extra,
        random_state=random_state, n_jobs=n_jobs,
    )  # fmt: skip
    study = _Study(formula, data, calibration, groups, weights, settings)
    outcome = study.formula.response.learn(study.parts[0].frame, study.training_rows)
    values = [outcome.read(part.frame)[part.rows] for part in study.parts]
    for y in values:
        settings.check_within_bounds(y, outcome.name)
    predictor = study.fit([outcome.forward(y) for y in values])
    return RegressionFit(study.formula, predictor, study.flow, groups, weights, outcome)


def classify(
    formula: str,
    data: Any,
    *,
    model: Any = "auto",
    method: str = "auto",
    level: float = 0.9,
    calibration: Any = DEFAULT_SHARE,
    folds: int | None = None,
    imputer: Any = "auto",
    groups: Hashable | None = None,
    weights: Hashable | None = None,
    score: str = "lac",
    by_class: bool = False,
    max_extra: int = DEFAULT_MAX_EXTRA,
    random_state: int | None = 0,
    n_jobs: int | None = None,
) -> ClassificationFit:
    """Fit label sets that hold for each pattern of missing values.

    The other parameters are those of `regress`. Sets are never empty, and labels keep their type.

    Parameters
    ----------
    model : str or classifier
        ``"auto"``, ``"lda"``, ``"lda_mnar"``, ``"logistic"`` or ``"boosting"``, or from
        scikit-learn.
    score : str
        ``"lac"`` gives the smallest sets. ``"aps"`` and ``"raps"`` adapt more to hard rows.
    by_class : bool
        Whether to hold the level within each class.

    Returns
    -------
    ClassificationFit

    Examples
    --------
    >>> import mdcp
    >>> people = mdcp.datasets.load_nhanes()
    >>> fit = mdcp.classify("sex ~ age + bmi + waist + hdl", people[:6000])
    >>> list(fit.predict(people[6000:]).columns[:3])
    ['prediction', 'prob_Female', 'prob_Male']
    """
    settings = Settings(
        classify=True, model=model, method=method, level=level, share=_share(calibration),
        folds=folds, imputer=imputer, score=score, by_class=by_class, max_extra=max_extra,
        random_state=random_state, n_jobs=n_jobs,
    )  # fmt: skip
    study = _Study(formula, data, calibration, groups, weights, settings)
    values = [study.formula.response.labels(part.frame).iloc[part.rows] for part in study.parts]
    labels = frames.Labels.learn(pd.concat(values))
    predictor = study.fit([labels.encode(y) for y in values], labels.classes)
    return ClassificationFit(study.formula, predictor, study.flow, groups, weights, labels)


def callers_names() -> Mapping[str, Any]:
    """The names in scope where the user wrote the call, even through ``pipe`` or the accessor."""
    if (given := _scope.get()) is not None:
        return given
    frame: FrameType = sys._getframe()
    while frame.f_back and str(frame.f_globals.get("__name__")).partition(".")[0] in _RELAYS:
        frame = frame.f_back
    return ChainMap(dict(frame.f_locals), frame.f_globals)


@contextmanager
def scope(names: Mapping[str, Any]) -> Iterator[None]:
    """Inside the block, formulas see these names: for work that runs far from the user's call."""
    token = _scope.set(names)
    try:
        yield
    finally:
        _scope.reset(token)


def role_columns(**options: Any) -> list[Hashable]:
    """The columns that options such as ``groups`` name, which ``.`` leaves out."""
    for option, name in options.items():
        if not isinstance(name, Hashable):
            raise InputTypeError(
                f"{option} must be the name of a column, not a {type(name).__name__}. Add the "
                "values to the data as a column."
            )
    return [name for name in options.values() if name is not None]


def _share(calibration: Any) -> Any:
    is_frame = hasattr(calibration, "columns")
    if not is_frame and not isinstance(calibration, Number):
        raise InputTypeError(
            "calibration must be a share of the rows, such as 0.25, or a DataFrame of calibration "
            f"rows, not {type(calibration).__name__}."
        )
    return None if is_frame else calibration


@dataclass(frozen=True)
class _Part:
    """A frame, the positions of its usable rows, and their weights."""

    frame: pd.DataFrame
    rows: Ints
    weights: Floats | None
    n_without_outcome: int


class _Study:
    """The user's frames, read as far as the split. The second part, if any, only calibrates."""

    def __init__(
        self,
        formula: str,
        data: Any,
        calibration: Any,
        groups: Hashable | None,
        weights: Hashable | None,
        settings: Settings,
    ) -> None:
        if isinstance(data, str) and hasattr(formula, "columns"):
            raise InputTypeError(
                "The formula comes first, then the data. In a chain, use df.mdcp.regress(formula) "
                'or df.pipe((mdcp.regress, "data"), formula).'
            )
        exclude = role_columns(groups=groups, weights=weights)
        given = [frames.as_frame(data)]
        if settings.share is None:
            given.append(frames.as_frame(calibration, "calibration"))
        self.settings = settings
        self.formula = formulas.parse(formula, given[0], namespace=callers_names(), exclude=exclude)
        self.parts = [self._usable(frame, weights) for frame in given]
        self.groups = self._read_groups(groups)
        self.training, self.held = hold_out(len(self.parts[0].rows), self.groups[0], settings)
        self.training_rows = self.parts[0].rows[self.training]
        n_rows, lacking = sum(map(len, given)), sum(p.n_without_outcome for p in self.parts)
        self.flow = RowFlow(
            n_rows, lacking, n_rows - lacking - sum(len(p.rows) for p in self.parts)
        )

    def _usable(self, frame: pd.DataFrame, weights: Hashable | None) -> _Part:
        rows = np.flatnonzero(self.formula.response.observed(frame))
        lacking = len(frame) - len(rows)
        if weights is None:
            return _Part(frame, rows, None, lacking)
        values = frames.read_weights(frames.column(frame, weights).iloc[rows])
        return _Part(frame, rows[values > 0], values[values > 0], lacking)

    def _read_groups(self, name: Hashable | None) -> list[Ints | None]:
        if name is None:
            return [None] * len(self.parts)
        ids = [frames.column(part.frame, name).iloc[part.rows] for part in self.parts]
        return [*frames.read_groups_apart(ids)]

    def fit(self, outcomes: list[Any], classes: pd.Index | None = None) -> sequence.Predictor:
        """Learn the design on the training rows, then train and calibrate."""
        with threads.limit(self.settings.n_jobs):
            blueprint = self.formula.learn(self.parts[0].frame, self.training_rows)
            tables = [blueprint.read(part.frame) for part in self.parts]
        first, *second = [
            sequence.Source(table, part.rows, y, part.weights, groups)
            for table, part, y, groups in zip(
                tables, self.parts, outcomes, self.groups, strict=True
            )
        ]
        frames.warn_unseen(*tables)
        held_out = second[0] if second else first.take(self.held)
        return sequence.fit(self.settings, blueprint, first.take(self.training), held_out, classes)
