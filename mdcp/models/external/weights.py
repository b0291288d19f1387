"""Getting sample weights to the estimators inside searches, wrappers and pipelines.

Without metadata routing, weights go by an argument's name, which cannot reach a pipeline inside a
stack. Routing reaches it, but some estimators have no routing. So each serves where it can.
"""

from typing import Any

import numpy as np
from sklearn import config_context, get_config
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import get_scorer
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRequest, get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from mdcp.arrays import Floats
from mdcp.errors import DataWarning, warn
from mdcp.models.external import parts

_WEIGHT = "sample_weight"


def fit_weighted(estimator: Any, x: Any, y: np.ndarray, weights: Floats) -> None:
    """Fit our own copy of an estimator, and warn of any model in it that the weights miss."""
    argument = _argument(estimator)
    needs_routing = argument != _WEIGHT or get_config()["enable_metadata_routing"]
    with config_context(enable_metadata_routing=True):
        if routed := needs_routing and _routes(estimator):
            _request_weights(estimator)
            consumed = get_routing_for_object(estimator).consumes("fit", [_WEIGHT])
            argument = _WEIGHT if consumed else None
    with config_context(enable_metadata_routing=routed):
        estimator.fit(x, y, **({argument: weights} if argument else {}))
    missed = [model for model in parts.final_models(estimator) if not _argument(model)]
    if (missed and routed) or not argument:
        warn(
            f"{parts.name_of([*missed, estimator][0])} takes no sample weights, so they do "
            "not act on its fit. They still act on calibration. Choose one that takes them.",
            DataWarning,
        )


def _is_search(estimator: Any) -> bool:
    return hasattr(estimator, "refit") and hasattr(estimator, "estimator")


def _argument(estimator: Any) -> str | None:
    """The argument of ``fit`` that takes weights to every final model, without routing."""
    inner = {_argument(model) for model in parts.inner_models(estimator)}
    if isinstance(estimator, Pipeline):
        last = inner.pop()
        return last and f"{estimator.steps[-1][0]}__{last}"
    if _is_search(estimator) or isinstance(estimator, TransformedTargetRegressor):
        return None if len(inner) > 1 else next(iter(inner), _WEIGHT)
    if isinstance(estimator, (*parts.COMMITTEES, CalibratedClassifierCV)):
        return _WEIGHT if inner <= {_WEIGHT} else None
    takes = isinstance(estimator, FrozenEstimator) or has_fit_parameter(estimator, _WEIGHT)
    return _WEIGHT if takes else None


def _routes(estimator: Any) -> bool:
    """Whether it holds other models, and routing can carry weights to each of them."""
    if not parts.inner_models(estimator) or parts.is_frozen(estimator):
        return False
    try:
        get_routing_for_object(estimator)
        # A final model that routes, such as RidgeCV, has scorers whose requests we cannot set.
        return all(
            hasattr(model, "get_metadata_routing") and _own_requests(model) is not None
            for model in parts.final_models(estimator)
        )
    except NotImplementedError:
        return False


def _own_requests(consumer: Any) -> Any:
    """What it asks for itself, or None if it passes metadata on to other models or scorers."""
    routing = consumer.get_metadata_routing()
    if isinstance(routing, MetadataRequest):
        return routing
    # From scikit-learn 1.10 a plain model may be a router too, but only to its callbacks.
    routes = {name: route.router for name, route in routing if name != "callback"}
    return routes.get("$self_request") if len(routes) == 1 else None


def _request_weights(estimator: Any, predicts: bool = True) -> None:
    """Make models and scorers ask for weights, and transformers not, unless the user chose."""
    if isinstance(estimator, FrozenEstimator):
        return
    for method in ("fit", "score"):
        if hasattr(estimator, f"set_{method}_request") and _is_unset(estimator, method):
            getattr(estimator, f"set_{method}_request")(sample_weight=predicts)
    if getattr(estimator, "scoring", None) is not None:
        estimator.scoring = _weighted_scoring(estimator.scoring)
    models = parts.inner_models(estimator)
    for child in parts.children(estimator):
        _request_weights(child, predicts and any(child is model for model in models))


def _is_unset(consumer: Any, method: str) -> bool:
    """Whether a method takes weights, and the user has neither asked for them nor declined."""
    requests = _own_requests(consumer)
    if requests is None:
        return method == "score" or has_fit_parameter(consumer, _WEIGHT)
    return getattr(requests, method).requests.get(_WEIGHT, False) is None


def _weighted_scoring(scoring: Any) -> Any:
    if isinstance(scoring, dict | list | tuple | set):
        items = scoring.items() if isinstance(scoring, dict) else zip(scoring, scoring, strict=True)
        return {name: _weighted_scoring(each) for name, each in items}
    if isinstance(scoring, str):
        # Of the named scorers of predictions, only the greatest error has no weighted form.
        return get_scorer(scoring).set_score_request(sample_weight="max_error" not in scoring)
    if hasattr(scoring, "set_score_request") and _is_unset(scoring, "score"):
        scoring.set_score_request(sample_weight=True)
    return scoring
