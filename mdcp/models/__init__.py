"""Models: each answers "predict these rows under these masks", in batches."""

from collections.abc import Callable
from typing import Any

from mdcp import threads
from mdcp.models import linear_classifiers
from mdcp.models.base import Model, Rows, Task
from mdcp.models.boosted import classification, regression
from mdcp.models.linear import Linear
from mdcp.models.quantile import fit_quantile

__all__ = ["CLASSIFIERS", "REGRESSORS", "Model", "Rows", "Task", "train"]

REGRESSORS: dict[str, Callable[..., Model]] = {
    "auto": regression.auto,
    "boosting": regression.boosting,
    "linear": Linear,
    "quantile": fit_quantile,
}

CLASSIFIERS: dict[str, Callable[..., Model]] = {
    "auto": classification.auto,
    "boosting": classification.Boosting,
    **linear_classifiers.MODELS,
}


def train(model: Any, imputer: Any, rows: Rows, task: Task) -> Model:
    """Train the model that a user named or passed."""
    if not isinstance(model, str):
        # Only those who bring a scikit-learn object pay for importing scikit-learn.
        from mdcp.models.external import fit_own

        return fit_own(model, imputer, rows, task)
    options = {"imputer": imputer} if model == "quantile" else {}
    with threads.serial_blas:
        return (REGRESSORS if task.classes is None else CLASSIFIERS)[model](rows, task, **options)
