"""What a user's estimator is made of, and what that says about the input that it wants."""

from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like
from sklearn import ensemble
from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import get_tags

# These hand X and the weights to each of their members as they are.
COMMITTEES = (
    ensemble.StackingClassifier,
    ensemble.StackingRegressor,
    ensemble.VotingClassifier,
    ensemble.VotingRegressor,
)
_BOOSTERS = ("catboost", "lightgbm", "xgboost")
# How those three are told that some columns are categories.
_CATEGORY_SETTINGS = ("cat_features", "categorical_feature", "enable_categorical")


def as_list(model: Any) -> list[Any]:
    """The estimators in a ``model=`` option: none for a name, and two for a pair."""
    if isinstance(model, str):
        return []
    return list(model) if isinstance(model, tuple | list) else [model]


def name_of(estimator: Any) -> str:
    """The name of an estimator's class, for messages."""
    frozen = isinstance(estimator, FrozenEstimator)
    return type(estimator.estimator if frozen else estimator).__name__


def _settings(estimator: Any) -> dict[str, Any]:
    return estimator.get_params(deep=False) if hasattr(estimator, "get_params") else {}


def _estimators_in(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _estimators_in(item)
    elif hasattr(value, "fit") and not isinstance(value, type):
        yield value


def children(estimator: Any) -> list[Any]:
    """The estimators in the settings: steps, members, and the candidates in a search's grid."""
    return list(_estimators_in(_settings(estimator)))


def parts(estimator: Any) -> Iterator[Any]:
    """The estimator, and all those inside it at any depth."""
    yield estimator
    for child in children(estimator):
        yield from parts(child)


def inner_models(estimator: Any) -> list[Any]:
    """The children that predict the outcome."""
    if isinstance(estimator, Pipeline):
        return children(estimator)[-1:]
    return [c for c in children(estimator) if hasattr(c, "predict") or not hasattr(c, "transform")]


def final_models(estimator: Any) -> list[Any]:
    """The innermost estimators that predict the outcome."""
    return [e for inner in inner_models(estimator) for e in final_models(inner)] or [estimator]


def _receivers(estimator: Any) -> Iterator[Any]:
    """The estimator, and all those inside it that get X before any step has changed it."""
    yield estimator
    first = children(estimator)[:1] if isinstance(estimator, Pipeline) else inner_models(estimator)
    for child in first:
        yield from _receivers(child)


def _comes_from(estimator: Any, *libraries: str) -> bool:
    return any(kind.__module__.partition(".")[0] in libraries for kind in type(estimator).__mro__)


def is_frozen(model: Any) -> bool:
    """Whether a ``model=`` option holds a predictor that was fitted beforehand."""
    return any(
        isinstance(part, FrozenEstimator) and hasattr(part, "predict")
        for estimator in as_list(model)
        for part in parts(estimator)
    )


def is_imputer(estimator: Any) -> bool:
    """Imputers share no base class, but all libraries name them alike."""
    return name_of(estimator).endswith("Imputer")


def takes_nan(estimator: Any) -> bool:
    """Whether the estimator's tags say so. A pipeline does if an imputer is reached in time."""
    if isinstance(estimator, FrozenEstimator):
        return takes_nan(getattr(estimator, "best_estimator_", estimator.estimator))
    if isinstance(estimator, COMMITTEES):
        members = list(_estimators_in(estimator.estimators))
        if getattr(estimator, "passthrough", False):
            members.append(estimator.final_estimator)
        return all(map(takes_nan, members))
    if isinstance(estimator, Pipeline):
        for step in children(estimator):
            if not takes_nan(step):
                return False
            if is_imputer(step):
                break
        return True
    return hasattr(estimator, "__sklearn_tags__") and get_tags(estimator).input_tags.allow_nan


def misreads_new_gaps(estimator: Any) -> bool:
    """Whether it ends in a booster, which takes a gap that training lacked for 0 or an extreme."""
    return any(_comes_from(model, *_BOOSTERS) for model in final_models(estimator))


def imputed_columns(estimator: Any, frame: pd.DataFrame) -> set[Any]:
    """The columns of the frame whose gaps the estimator fills itself."""
    if is_imputer(estimator):
        return set(frame.columns)
    if not isinstance(estimator, ColumnTransformer):
        return set().union(*(imputed_columns(child, frame) for child in children(estimator)))
    found, rest = set(), set(frame.columns)
    for _, branch, chosen in estimator.transformers:
        chosen = chosen(frame) if callable(chosen) else chosen
        if not _are_names(chosen):
            chosen = frame.columns[chosen]
        columns = set(np.atleast_1d(chosen).tolist())
        rest -= columns
        if any(map(is_imputer, parts(branch))):
            found |= columns
    return found | rest if any(map(is_imputer, parts(estimator.remainder))) else found


def _are_names(value: Any) -> bool:
    """Whether a value is one string, or a collection of them that is not empty."""
    listed = isinstance(value, str) or (is_list_like(value) and isinstance(value, Collection))
    return listed and len(value) > 0 and all(isinstance(item, str) for item in value)


def selects_columns(estimator: Any, variables: Collection[str]) -> bool:
    """Whether some part picks columns by name or dtype, or is told of categories."""
    for part in parts(estimator):
        if isinstance(part, ColumnTransformer) and any(
            callable(chosen) or _are_names(chosen) for _, _, chosen in part.transformers
        ):
            return True
        # A lone string is no sign: weights="distance" does not mean a column of that name.
        lists = (v for v in _settings(part).values() if _are_names(v) and not isinstance(v, str))
        if any(set(names) <= set(variables) for names in lists):
            return True
    return any(
        _settings(part).get(setting) is not False and _settings(part).get(setting) is not None
        for part in _receivers(estimator)
        if _comes_from(part, *_BOOSTERS)
        for setting in _CATEGORY_SETTINGS
    )


def has_own_steps(estimator: Any) -> bool:
    """Whether a transformer runs code whose needs cannot be read from its settings."""
    return any(
        isinstance(part, FunctionTransformer) or not type(part).__module__.startswith("sklearn.")
        for part in parts(estimator)
        if hasattr(part, "transform")
    )


def encodes_values(estimator: Any) -> bool:
    """Whether some part may treat whole numbers as labels."""
    return any(
        name_of(part).endswith("Encoder") or _comes_from(part, "catboost")
        for part in parts(estimator)
    )


def wants_categories(estimator: Any) -> bool:
    """Whether X goes straight to trees, which take labels as a category but not as text."""
    return any(
        _comes_from(part, "lightgbm", "xgboost") or name_of(part).startswith("HistGradientBoosting")
        for part in _receivers(estimator)
    )


def catboost_labels(estimator: Any, columns: list[str]) -> list[str]:
    """The columns that go straight to CatBoost as categories, which may hold no float or NaN."""
    chosen = []
    for part in _receivers(estimator):
        if _comes_from(part, "catboost") and not isinstance(part, FrozenEstimator):
            fitted = part.is_fitted()
            chosen += list(
                part.get_cat_feature_indices() if fitted else part.get_param("cat_features") or ()
            )
    return [column for j, column in enumerate(columns) if column in chosen or j in chosen]


def fitted_names(estimator: Any) -> list[str]:
    """The column names that a frozen estimator was fitted with, if any."""
    for part in _receivers(estimator):
        if isinstance(part, FrozenEstimator):
            names = getattr(part, "feature_names_in_", getattr(part, "feature_names_", ()))
            # LightGBM and CatBoost make up names for the columns of an array.
            real = any(name not in (f"Column_{j}", str(j)) for j, name in enumerate(names))
            return list(map(str, names)) if real else []
    return []


def fitted_width(estimator: Any) -> int | None:
    """How many columns a frozen estimator was fitted with."""
    frozen = (part for part in _receivers(estimator) if isinstance(part, FrozenEstimator))
    return getattr(next(frozen, None), "n_features_in_", None)
