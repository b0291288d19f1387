"""The options of a fit, checked once. No option is silently ignored."""

import difflib
from collections.abc import Collection
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor
from sklearn.frozen import FrozenEstimator

from mdcp import models
from mdcp.calibration import LABEL_SCORES
from mdcp.errors import DataError, InputTypeError, OptionError
from mdcp.models import imputation

METHODS = ("auto", "split", "exact", "nested", "nested_star", "mondrian", "weighted")
DEFAULT_SHARE = 0.25
DEFAULT_MAX_EXTRA = 2


def check_levels(level: Any) -> list[float]:
    """One level or several, as floats strictly between 0 and 1."""
    levels = [level] if np.ndim(level) == 0 else list(level)
    if not levels:
        raise OptionError("level is an empty list. Give at least one level, such as 0.9.")
    for value in levels:
        if not _is(value, Real):
            raise InputTypeError(f"level must be a number such as 0.9, not {value!r}.")
        if not 0 < value < 1:
            remedy = f"For {value:g}%, use {value / 100:g}." if 1 < value < 100 else "Try 0.9."
            raise OptionError(f"level must lie strictly between 0 and 1, but is {value}. {remedy}")
    # Through its shortest text, a float32 0.9 is 0.9 and not 0.8999999762.
    return [float(str(v)) if isinstance(v, np.floating) else float(v) for v in levels]


def check_choice(option: str, value: Any, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        near = difflib.get_close_matches(str(value).lower(), choices, 1)
        hint = f" Did you mean {near[0]!r}?" if near else ""
        raise OptionError(
            f"{option}={value!r} is not one of {', '.join(map(repr, choices))}.{hint}"
        )


def _is(value: Any, kind: type) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)


def check_integer(option: str, value: Any, least: int) -> None:
    if not _is(value, Integral) or value < least:
        raise OptionError(f"{option} must be a whole number from {least} up, not {value!r}.")


@dataclass(frozen=True)
class Settings:
    """See ``mdcp.regress``. ``share`` is None when the calibration rows are given separately."""

    classify: bool
    model: Any = "auto"
    method: str = "auto"
    level: float = 0.9
    share: float | None = DEFAULT_SHARE
    folds: int | None = None
    imputer: Any = "auto"
    bounds: tuple[float | None, float | None] | None = None
    score: str = "lac"
    by_class: bool = False
    max_extra: int = DEFAULT_MAX_EXTRA
    random_state: int | None = 0
    n_jobs: int | None = None

    def __post_init__(self) -> None:
        if np.ndim(self.level):
            raise OptionError(
                "A fit takes one level. For several, pass the list to predict(data, level=[...])."
            )
        object.__setattr__(self, "level", check_levels(self.level)[0])
        if self.random_state is None:
            object.__setattr__(self, "random_state", int(np.random.default_rng().integers(2**31)))
        check_integer("random_state", self.random_state, 0)
        if self.n_jobs is not None and (not _is(self.n_jobs, Integral) or self.n_jobs == 0):
            raise OptionError(
                f"n_jobs must be a number of threads, or None for all cores, not {self.n_jobs!r}."
            )
        self._check_model()
        self._check_imputer()
        self._check_method()
        self._check_split()
        self._check_bounds()

    @property
    def seed(self) -> int:
        assert self.random_state is not None
        return int(self.random_state) % 2**32

    @property
    def limits(self) -> tuple[float, float]:
        """``bounds``, with ±inf for an open end."""
        low, high = self.bounds or (None, None)
        return -np.inf if low is None else float(low), np.inf if high is None else float(high)

    @property
    def estimators(self) -> list[Any]:
        """The user's own estimators, if any."""
        if isinstance(self.model, str):
            return []
        return list(self.model) if isinstance(self.model, tuple | list) else [self.model]

    def check_within_bounds(self, y: np.ndarray, name: str) -> None:
        low, high = self.limits
        if len(outside := y[(y < low) | (y > high)]):
            raise DataError(
                f"{len(outside):,} values of {name!r} lie outside bounds={self.bounds!r}, such as "
                f"{outside[0]:g}. Correct them, or widen the bounds."
            )

    def _check_model(self) -> None:
        if isinstance(self.model, str):
            names = models.CLASSIFIERS if self.classify else models.REGRESSORS
            check_choice("model", self.model, names)
        elif isinstance(self.model, tuple | list) and (self.classify or len(self.model) != 2):
            raise OptionError(
                "model must be a name, one estimator, or for regression a (lower, upper) pair of "
                "quantile estimators. To compare several models, use mdcp.evaluate."
            )
        is_other_kind = is_regressor if self.classify else is_classifier
        for estimator in self.estimators:
            if isinstance(estimator, type):
                name = estimator.__name__
                raise InputTypeError(f"model is the class {name}. Pass an instance: {name}().")
            if not (hasattr(estimator, "fit") and hasattr(estimator, "predict")):
                raise InputTypeError(
                    f"model={estimator!r} has no fit and predict. Pass a scikit-learn estimator, "
                    'or a name such as "auto".'
                )
            if hasattr(estimator, "__sklearn_tags__") and is_other_kind(estimator):
                kind, call = (
                    ("regressor", "regress") if self.classify else ("classifier", "classify")
                )
                raise OptionError(
                    f"model={type(estimator).__name__} is a {kind}. Use it with mdcp.{call}."
                )

    def _check_imputer(self) -> None:
        if isinstance(self.imputer, str):
            check_choice("imputer", self.imputer, ("auto", *imputation.NAMES))
        elif self.imputer is not None and (
            isinstance(self.imputer, type) or not hasattr(self.imputer, "transform")
        ):
            raise InputTypeError(
                f"imputer={self.imputer!r} is not a name, None, or an instance of a transformer."
            )
        if self.estimators or self.imputer == "auto":
            return
        if self.model == "quantile" and self.imputer is None:
            raise OptionError('model="quantile" needs an imputer, so imputer=None cannot be used.')
        if self.model != "quantile" and self.imputer is not None:
            raise OptionError(
                f"imputer={self.imputer!r} cannot be used with model={self.model!r}, which takes "
                "missing values as they are. Leave imputer out, or pass an estimator as the model."
            )

    def _check_method(self) -> None:
        check_choice("method", self.method, METHODS)
        check_choice("score", self.score, LABEL_SCORES)
        if not isinstance(self.by_class, bool | np.bool_):
            raise OptionError(f"by_class must be True or False, not {self.by_class!r}.")
        if not self.classify and (self.score != "lac" or self.by_class):
            raise OptionError("score= and by_class= apply to mdcp.classify. Leave them out.")
        check_integer("max_extra", self.max_extra, 0)
        if self.max_extra != DEFAULT_MAX_EXTRA and self.method != "nested_star":
            raise OptionError(
                f'max_extra applies to method="nested_star", not to method={self.method!r}.'
            )

    def _check_split(self) -> None:
        if self.share is not None and not (_is(self.share, Real) and 0 < self.share < 1):
            raise OptionError(
                "calibration must be a share of the rows strictly between 0 and 1, or a DataFrame "
                f"of calibration rows, not {self.share!r}."
            )
        if self.folds is None:
            return
        check_integer("folds", self.folds, 2)
        if self.share != DEFAULT_SHARE:
            raise OptionError(
                "folds= cannot be used with calibration=: with folds, every row calibrates. "
                "Leave one of them out."
            )
        if self.method == "weighted":
            raise OptionError(
                'folds= cannot be used with method="weighted", whose weights must be learned on '
                "rows that do not calibrate. Leave folds out, or choose another method."
            )
        if any(isinstance(estimator, FrozenEstimator) for estimator in self.estimators):
            raise OptionError(
                "folds= cannot be used with a FrozenEstimator, which cannot be fitted again for "
                "each fold. Pass the rows it has not seen as calibration=."
            )

    def _check_bounds(self) -> None:
        if self.bounds is None:
            return
        if self.classify:
            raise OptionError("bounds= applies to mdcp.regress. Leave it out.")
        is_pair = isinstance(self.bounds, tuple | list) and len(self.bounds) == 2
        if not (
            is_pair
            and all(end is None or _is(end, Real) for end in self.bounds)
            and self.limits[0] < self.limits[1]
        ):
            raise OptionError(
                "bounds must be (lowest, highest), with None for an open end, such as (0, None). "
                f"It is {self.bounds!r}."
            )
