"""Models: each answers "predict these rows under these masks", in batches."""

from collections.abc import Callable
from typing import Any

from mdcp import threads
from mdcp.models import classification, regression
from mdcp.models.base import Model, Rows, Task
from mdcp.models.quantile import fit_quantile

__all__ = ["CLASSIFIERS", "REGRESSORS", "Model", "Rows", "Task", "train"]

REGRESSORS: dict[str, Callable[..., Model]] = {
    "auto": regression.fit_auto,
    "boosting": regression.fit_boosting,
    "linear": regression.fit_linear,
    "quantile": fit_quantile,
}

CLASSIFIERS: dict[str, Callable[..., Model]] = {
    "auto": classification.fit_auto,
    "boosting": classification.fit_boosting,
    "lda": classification.fit_lda,
    "lda_mnar": classification.fit_informative_lda,
    "logistic": classification.fit_logistic,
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
