"""Users' regressors and classifiers behind the interface of a model."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from mdcp import masks
from mdcp.arrays import Floats, Ints, softmax
from mdcp.errors import DataError, OptionError
from mdcp.masks import Blocks
from mdcp.models import cloning
from mdcp.models.band import POINT_GRID, Band, point_outputs, spread_of
from mdcp.models.base import Model, Rows, Task
from mdcp.models.external import parts
from mdcp.models.external.fitting import Fitted, fit_estimator

# An estimator gets about this many design cells a call: few calls, yet bounded memory.
_CELLS_PER_CALL = 1 << 22
# Enough rows to find a band's typical width.
_WIDTH_ROWS = 1000

Answer = Literal["predict_proba", "decision_function", "predict"]
_BEST_FIRST: tuple[Answer, ...] = ("predict_proba", "decision_function", "predict")


@dataclass(frozen=True)
class _Own(Model):
    fitted: tuple[Fitted, ...]
    n_columns: int

    @property
    def description(self) -> str:
        names = dict.fromkeys(parts.name_of(each.estimator) for each in self.fitted)
        return " and ".join(names) + self.fitted[0].input.description

    @property
    def knows_shape(self) -> bool:
        return False

    @property
    def batch_rows(self) -> int:
        return _CELLS_PER_CALL // self.n_columns

    @property
    def block_rows(self) -> int:
        return 0

    @property
    def threaded(self) -> bool:
        return False

    def prepare(self, rows: Rows) -> Rows:
        return rows


def _checked(fitted: Fitted, answer: np.ndarray, n_rows: int, width: int) -> Floats:
    """An estimator's answer as (width, rows) finite numbers."""
    name = parts.name_of(fitted.estimator)
    if answer.size != n_rows * width:
        raise OptionError(
            f"{name} gave an answer of the shape {answer.shape} for {n_rows:,} rows, where {width} "
            "for each row were due. For quantiles, pass a (lower, upper) pair of estimators."
        )
    values = np.asarray(answer, float).reshape(n_rows, width).T
    if not np.isfinite(values).all():
        raise DataError(
            f"{name} returned a prediction that is NaN or infinite. If it cannot take missing "
            'values, use imputer="gaussian".'
        )
    return values


def _predictions(fitted: Fitted, rows: Rows, blocks: Blocks) -> Floats:
    if not len(blocks.rows):
        return np.empty(0)
    return _checked(fitted, fitted.answer("predict", rows, blocks), len(blocks.rows), 1)[0]


@dataclass(frozen=True)
class OwnPoint(_Own):
    """One regressor. Its prediction is reported as it is."""

    spread: float

    @property
    def grid(self) -> Floats:
        return POINT_GRID

    def predict(self, prepared: Rows, blocks: Blocks) -> Floats:
        return point_outputs(_predictions(self.fitted[0], prepared, blocks), self.spread)


@dataclass(frozen=True)
class OwnPair(_Own):
    """A (lower, upper) pair of quantile regressors."""

    band: Band

    @property
    def grid(self) -> Floats:
        return self.band.grid

    def predict(self, prepared: Rows, blocks: Blocks) -> Floats:
        return self.band.outputs(*(_predictions(end, prepared, blocks) for end in self.fitted))


@dataclass(frozen=True)
class OwnClassifier(_Own):
    """A classifier. Without probabilities, its decision values go through a softmax."""

    method: Answer
    labels: np.ndarray  # the estimator's classes
    codes: Ints  # their positions in the task's
    n_classes: int

    def predict(self, prepared: Rows, blocks: Blocks) -> Floats:
        (fitted,), n = self.fitted, len(blocks.rows)
        out = np.zeros((self.n_classes, n))
        if not n:
            return out
        answer = fitted.answer(self.method, prepared, blocks)
        if self.method == "predict":
            answer = answer.reshape(n, 1) == self.labels
        elif self.method == "decision_function" and answer.size == n:
            answer = np.column_stack([np.zeros(n), answer])
        found = _checked(fitted, answer, n, len(self.codes))
        out[self.codes] = softmax(found) if self.method == "decision_function" else found
        return out


def fit_own(model: Any, imputer: Any, rows: Rows, task: Task) -> Model:
    """Train a user's estimator, or a pair of them. A frozen one is used as it is."""
    if task.classes is not None:
        return _fit_classifier(model, imputer, rows, task, task.classes)
    fitted = tuple(fit_estimator(each, imputer, rows, task) for each in parts.as_list(model))
    if len(fitted) == 1:
        return OwnPoint(fitted, len(task.columns), spread_of(rows.y))
    some = rows.sample(_WIDTH_ROWS)
    low, high = (_predictions(end, some, masks.singly(some.masks)) for end in fitted)
    return OwnPair(fitted, len(task.columns), Band.learn(low, high, rows.y, task.level))


def _fit_classifier(
    estimator: Any, imputer: Any, rows: Rows, task: Task, classes: pd.Index
) -> OwnClassifier:
    if parts.is_frozen(estimator):
        # A wrapper around a frozen classifier must be trained on the labels that it knows.
        known = pd.Index(list(classes))
        fitted = fit_estimator(estimator, imputer, replace(rows, y=known.to_numpy()[rows.y]), task)
        labels = np.asarray(fitted.estimator.classes_)
        codes = known.get_indexer(labels)
        if (codes < 0).any():
            raise OptionError(
                f"The fitted {parts.name_of(estimator)} has the classes {labels.tolist()}, but the "
                f"outcome has {list(classes)}. Pass data that hold each of its classes."
            )
    else:
        # XGBoost insists on the labels 0, 1, ... with none skipped.
        codes, y = np.unique(rows.y, return_inverse=True)
        labels = np.arange(len(codes))
        estimator = cloning.for_coded_labels(estimator, list(classes[codes]))
        fitted = fit_estimator(estimator, imputer, replace(rows, y=y), task)
    method = next(name for name in _BEST_FIRST if hasattr(fitted.estimator, name))
    if method == "decision_function" and len(codes) > 2 and _scores_pairs(fitted.estimator):
        raise OptionError(
            f"{parts.name_of(estimator)} scores pairs of classes, and mdcp needs a score for each "
            'class. Set decision_function_shape="ovr" on it, which needs no new fit.'
        )
    return OwnClassifier((fitted,), len(task.columns), method, labels, codes, len(classes))


def _scores_pairs(estimator: Any) -> bool:
    """With three classes there are three pairs, so the answer's shape cannot tell."""
    estimator = getattr(estimator, "best_estimator_", estimator)
    if isinstance(estimator, FrozenEstimator | Pipeline):
        return _scores_pairs(parts.children(estimator)[-1])
    return getattr(estimator, "decision_function_shape", None) == "ovo"
