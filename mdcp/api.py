"""``regress`` and ``classify``: from a formula and a frame to a fit."""

import sys
from collections import ChainMap
from collections.abc import Hashable, Mapping, Sequence
from types import FrameType
from typing import Any

from mdcp import formula as formulas
from mdcp import frames
from mdcp.errors import InputTypeError
from mdcp.outcomes import Labels, Numbers
from mdcp.outcomes.label_scores import LabelScore
from mdcp.pipeline.options import DEFAULT_MAX_EXTRA, Bounds, MethodName, Options
from mdcp.pipeline.predictor import Predictor
from mdcp.results.fit import ClassificationFit, RegressionFit

# A call that comes through these packages was written further up the stack.
_RELAYS = ("mdcp", "pandas", "polars")


def regress(
    formula: str,
    data: Any,
    *,
    model: Any = "auto",
    method: MethodName = "auto",
    level: float = 0.9,
    calibration: Any = None,
    folds: int | None = None,
    imputer: Any = "auto",
    groups: Hashable | None = None,
    weights: Hashable | None = None,
    strata: Hashable | Sequence[Hashable] | None = None,
    bounds: Bounds | None = None,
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
        pandas, polars or Arrow. Rows without an outcome are left out, and no row for its gaps.
    model : str, estimator, or (lower, upper) pair of quantile estimators
        ``"auto"``, ``"linear"``, ``"boosting"`` or ``"quantile"``, or from scikit-learn.
    method : str
        ``"auto"``, ``"split"``, ``"mondrian"``, ``"exact"``, ``"nested"``, ``"nested_star"`` or
        ``"weighted"``.
    level : float
        The target coverage.
    calibration : float or DataFrame, optional
        The share of ``data`` to hold out at random, or separate calibration rows. By default about
        a quarter of the rows calibrate, with more from the patterns that need them.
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
    strata : column name or list of them, optional
        Subgroups, such as sex, within each of which the level is to hold, pattern by pattern.
    bounds : (lowest, highest), optional
        The outcome's possible range, such as ``(0, None)``. By default the training rows show it,
        and whether outcomes are whole numbers. ``(None, None)`` turns that off.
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
    options = Options.of(
        Numbers, calibration, model=model, method=method, level=level, folds=folds, imputer=imputer,
        groups=groups, weights=weights, strata=strata, bounds=bounds, max_extra=max_extra,
        random_state=random_state, n_jobs=n_jobs,
    )  # fmt: skip
    return RegressionFit(_fit(formula, data, calibration, options))


def classify(
    formula: str,
    data: Any,
    *,
    model: Any = "auto",
    method: MethodName = "auto",
    level: float = 0.9,
    calibration: Any = None,
    folds: int | None = None,
    imputer: Any = "auto",
    groups: Hashable | None = None,
    weights: Hashable | None = None,
    strata: Hashable | Sequence[Hashable] | None = None,
    score: LabelScore = "lac",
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
    options = Options.of(
        Labels, calibration, model=model, method=method, level=level, folds=folds, imputer=imputer,
        groups=groups, weights=weights, strata=strata, score=score, by_class=by_class,
        max_extra=max_extra, random_state=random_state, n_jobs=n_jobs,
    )  # fmt: skip
    return ClassificationFit(_fit(formula, data, calibration, options))


def callers_names() -> Mapping[str, Any]:
    """The names in scope where the user wrote the call, even through ``pipe`` or the accessor."""
    frame: FrameType = sys._getframe()
    while frame.f_back and str(frame.f_globals.get("__name__")).partition(".")[0] in _RELAYS:
        frame = frame.f_back
    return ChainMap(dict(frame.f_locals), frame.f_globals)


def _fit(formula: str, data: Any, calibration: Any, options: Options) -> Predictor:
    if isinstance(data, str) and hasattr(formula, "columns"):
        raise InputTypeError(
            "The formula comes first, then the data. In a chain, use df.mdcp.regress(formula) "
            'or df.pipe((mdcp.regress, "data"), formula).'
        )
    frame = frames.as_frame(data)
    with frames.remembering():
        parsed = formulas.parse(formula, frame, namespace=callers_names(), exclude=options.roles)
        return Predictor.fit(parsed, frame, calibration, options)
