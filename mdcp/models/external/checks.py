"""Is a user's estimator or imputer the kind of object that it should be?"""

from typing import Any

from sklearn.base import is_classifier, is_regressor

from mdcp.errors import InputTypeError, OptionError
from mdcp.models.external.parts import as_list, name_of


def check_own(model: Any, imputer: Any, classify: bool) -> None:
    """Check whichever of the two options is not a name."""
    estimators = as_list(model)
    if isinstance(model, tuple | list) and (classify or len(estimators) != 2):
        raise OptionError(
            "model must be a name, one estimator, or for regression a (lower, upper) pair of "
            "quantile estimators. To compare several models, use mdcp.evaluate."
        )
    for estimator in estimators:
        _check_estimator(estimator, classify)
    if imputer is None or isinstance(imputer, str):
        return
    if isinstance(imputer, type) or not hasattr(imputer, "transform"):
        raise InputTypeError(
            f"imputer={imputer!r} is not a name, None, or an instance of a transformer."
        )


def _check_estimator(estimator: Any, classify: bool) -> None:
    if isinstance(estimator, type):
        name = estimator.__name__
        raise InputTypeError(f"model is the class {name}. Pass an instance: {name}().")
    tagged = hasattr(estimator, "__sklearn_tags__")
    regresses, classifies = tagged and is_regressor(estimator), tagged and is_classifier(estimator)
    # A stack with the default final estimator has no `predict` until it is fitted.
    predicts = regresses or classifies or hasattr(estimator, "predict")
    if not (predicts and hasattr(estimator, "fit")):
        raise InputTypeError(
            f"model={estimator!r} has no fit and predict. Pass a scikit-learn estimator, or a "
            'name such as "auto".'
        )
    if regresses if classify else classifies:
        kind, call = ("regressor", "regress") if classify else ("classifier", "classify")
        raise OptionError(f"model={name_of(estimator)} is a {kind}. Use it with mdcp.{call}.")
