"""Models: each answers "predict these rows under these masks", in batches."""

from collections.abc import Callable
from typing import Any

from mdcp import threads
from mdcp.models import linear_classifiers
from mdcp.models.base import Model, Rows, Task
from mdcp.models.boosted import classification, regression
from mdcp.models.external import ExternalClassifier, ExternalRegressor
from mdcp.models.linear import Linear
from mdcp.models.quantile import Quantile

__all__ = ["CLASSIFIERS", "REGRESSORS", "Model", "Rows", "Task", "train"]

REGRESSORS: dict[str, Callable[..., Model]] = {
    "auto": regression.auto,
    "boosting": regression.boosting,
    "linear": Linear,
    "quantile": Quantile,
}

CLASSIFIERS: dict[str, Callable[..., Model]] = {
    "auto": classification.auto,
    "boosting": classification.Boosting,
    **linear_classifiers.MODELS,
}


def train(model: Any, imputer: Any, rows: Rows, task: Task) -> Model:
    """Train the model that a user named or passed."""
    if not isinstance(model, str):
        if task.classes is not None:
            return ExternalClassifier(model, imputer, rows, task)
        estimators = list(model) if isinstance(model, tuple | list) else [model]
        return ExternalRegressor(estimators, imputer, rows, task)
    options = {"imputer": imputer} if model == "quantile" else {}
    with threads.serial_blas:
        return (REGRESSORS if task.classes is None else CLASSIFIERS)[model](rows, task, **options)
