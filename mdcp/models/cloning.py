"""Unfitted copies of users' estimators. The user's own object is never changed."""

import copy
from typing import Any

from sklearn.base import clone


def _fresh_copy(estimator: Any) -> Any:
    """A copy that can be fitted. A frozen estimator is its own copy."""
    try:
        return clone(estimator, safe=False)
    except RuntimeError:
        # `clone` refuses a constructor that copies its arguments, as CatBoost's does with lists.
        return copy.deepcopy(estimator)


def seeded_clone(estimator: Any, seed: int) -> Any:
    """A copy in which every ``random_state`` left at None is set."""
    unset = [name for name, value in _named(estimator, "random_state").items() if value is None]
    return _with_settings(estimator, dict.fromkeys(unset, seed))


def for_coded_labels(classifier: Any, labels: list[Any]) -> Any:
    """A copy that learns from positions in ``labels``, and gives one score for each of them."""
    weights = {
        name: {code: value.get(label, 1.0) for code, label in enumerate(labels)}
        for name, value in _named(classifier, "class_weight").items()
        if isinstance(value, dict)
    }
    # This changes how a support vector machine reports its scores, and not what it learns.
    shapes = dict.fromkeys(_named(classifier, "decision_function_shape"), "ovr")
    return _with_settings(classifier, weights | shapes)


def _named(estimator: Any, setting: str) -> dict[str, Any]:
    """One setting of an estimator and of all those inside it, by the names of ``set_params``."""
    settings = estimator.get_params() if hasattr(estimator, "get_params") else {}
    return {name: value for name, value in settings.items() if name.rpartition("__")[2] == setting}


def _with_settings(estimator: Any, settings: dict[str, Any]) -> Any:
    """A copy with these settings changed."""
    fresh = _fresh_copy(estimator)
    return fresh.set_params(**settings) if settings else fresh
