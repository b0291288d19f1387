"""Users' scikit-learn estimators as models."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from mdcp.arrays import Floats
from mdcp.errors import DataError, DataWarning, OptionError, warn
from mdcp.masks import Blocks
from mdcp.models.base import Model, Rows, Task
from mdcp.models.imputation import Features, seeded_clone
from mdcp.models.outcome import BAND_GRID, band_knots

_CELLS_PER_CALL = 1 << 22


def takes_nan(estimator: Any) -> bool:
    """Whether the estimator's tags say so. A pipeline does if an imputer is reached in time."""
    if isinstance(estimator, FrozenEstimator):
        return takes_nan(estimator.estimator)
    if isinstance(estimator, Pipeline):
        for _, step in estimator.steps:
            if step is None or step == "passthrough":
                continue
            if not takes_nan(step):
                return False
            if type(step).__name__.endswith("Imputer"):
                break
        return True
    return hasattr(estimator, "__sklearn_tags__") and get_tags(estimator).input_tags.allow_nan


def _name(estimator: Any) -> str:
    return type(
        estimator.estimator if isinstance(estimator, FrozenEstimator) else estimator
    ).__name__


def _weight_argument(estimator: Any) -> str | None:
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        inner = _weight_argument(last)
        return inner and f"{name}__{inner}"
    return "sample_weight" if has_fit_parameter(estimator, "sample_weight") else None


class _External(Model):
    description, batch_rows, threaded, knows_shape = "", 0, False, False

    def __init__(self, estimators: list[Any], imputer: Any, rows: Rows, task: Task) -> None:
        frozen = [e for e in estimators if isinstance(e, FrozenEstimator)]
        if imputer == "auto":
            imputer = None if all(map(takes_nan, estimators)) else "gaussian"
        self.columns = task.columns
        for estimator in frozen:
            self._check_inputs(estimator, imputer, task)
        # An estimator that was fitted on the bare design cannot be given the mask as well.
        bare = any(getattr(e, "n_features_in_", None) == len(task.columns) for e in frozen)
        self.features = Features(imputer, rows, task, append_mask=not bare)
        x = self.features.of(rows)
        # Boosted trees cannot be fitted on a column of NaN alone.
        self.blank = np.flatnonzero(np.isnan(x).all(axis=0) & (not frozen))
        x[:, self.blank] = 0
        self.refusing = [_name(e) for e in estimators if _refuses_nan(e)]
        self._check_gaps(x)
        self.estimators = [e if e in frozen else self._fit(e, x, rows, task) for e in estimators]
        self.batch_rows = _CELLS_PER_CALL // max(x.shape[1], 1)
        self.description = " and ".join(dict.fromkeys(map(_name, estimators)))
        if imputer is not None:
            kind = f"{imputer} imputation" if isinstance(imputer, str) else _name(imputer)
            self.description += f" after {kind}"

    def _check_gaps(self, x: Floats) -> None:
        if self.refusing and np.isnan(x).any():
            raise OptionError(
                f"{self.refusing[0]} cannot take missing values, and the imputer setting leaves "
                'them in place. Use imputer="auto".'
            )

    def _check_inputs(self, estimator: Any, imputer: Any, task: Task) -> None:
        p = len(task.columns)
        width = getattr(estimator, "n_features_in_", p)
        if width != p and (imputer is None or width != p + task.n_variables):
            raise OptionError(
                f"The fitted {_name(estimator)} expects {width} features, but the design has {p}: "
                f"{', '.join(task.columns)}. Fit it on these columns, or pass it unfitted."
            )
        unknown = [n for n in _input_names(estimator) if n not in task.columns]
        if unknown:
            raise OptionError(
                f"The fitted {_name(estimator)} expects the columns {unknown}, which are not among "
                f"the design's: {', '.join(task.columns)}. Name them in the formula."
            )

    def _fit(self, estimator: Any, x: Floats, rows: Rows, task: Task) -> Any:
        estimator, options = seeded_clone(estimator, task.seed), {}
        if rows.weights is not None:
            if argument := _weight_argument(estimator):
                options[argument] = rows.relative_weights()
            else:
                warn(
                    f"{_name(estimator)} takes no sample weights, so the weights act on "
                    "calibration alone. Choose an estimator that does to weight the fit too.",
                    DataWarning,
                )
        estimator.fit(x, rows.y, **options)
        return estimator

    def prepare(self, rows: Rows) -> Floats:
        return rows.matrix

    def _call(self, method: str, prepared: Floats, blocks: Blocks) -> list[np.ndarray]:
        """Each estimator's answers."""
        x = self.features(prepared, blocks)
        x[:, self.blank] = 0
        self._check_gaps(x)
        answers = []
        for estimator in self.estimators:
            names = _input_names(estimator)
            given = pd.DataFrame(x, columns=self.columns)[names] if names else x
            answers.append(np.asarray(getattr(estimator, method)(given)))
        return answers

    def _finite(self, values: Any) -> Floats:
        values = np.asarray(values, float)
        if not np.isfinite(values).all():
            raise DataError(
                f"{self.description} returned a prediction that is NaN or infinite. If it cannot "
                'take missing values, use imputer="gaussian".'
            )
        return values


def _refuses_nan(estimator: Any) -> bool:
    # Only scikit-learn's own plain estimators can be trusted to mean it when their tags say no.
    return (
        type(estimator).__module__.startswith("sklearn.")
        and not any(hasattr(value, "fit") for value in estimator.get_params().values())
        and not takes_nan(estimator)
    )


def _input_names(estimator: Any) -> list[str]:
    """The column names that a frozen estimator was fitted with, if any."""
    if not isinstance(estimator, FrozenEstimator):
        return []
    names = list(getattr(estimator, "feature_names_in_", []))
    # LightGBM makes up names for the columns of an array.
    return [] if names == [f"Column_{j}" for j in range(len(names))] else names


class ExternalRegressor(_External):
    """A point estimator, or a (lower, upper) pair of quantile estimators."""

    def __init__(self, estimators: list[Any], imputer: Any, rows: Rows, task: Task) -> None:
        super().__init__(estimators, imputer, rows, task)
        self.unit = float(rows.y.std()) or 1.0

    @property
    def grid(self) -> Floats:
        return BAND_GRID if len(self.estimators) == 2 else np.array([-1.0, 1.0])

    def predict(self, prepared: Floats, blocks: Blocks) -> Floats:
        if not len(blocks.rows):
            return np.empty((1 + len(self.grid), 0))
        ends = self._finite(self._call("predict", prepared, blocks))
        low, high = ends[0].ravel(), ends[-1].ravel()
        if len(ends) == 1:
            return np.stack([low, low - self.unit, low + self.unit])
        return band_knots((low + high) / 2, low, high, self.unit, self.unit)


class ExternalClassifier(_External):
    """A classifier. Without probabilities, its decision values go through a softmax."""

    def __init__(self, estimator: Any, imputer: Any, rows: Rows, task: Task) -> None:
        assert task.classes is not None
        self.n_classes = task.n_classes
        if isinstance(estimator, FrozenEstimator):
            self.labels = list(estimator.classes_)
            self.codes = pd.Index(list(task.classes)).get_indexer(self.labels)
            if (self.codes < 0).any():
                raise OptionError(
                    f"The fitted {_name(estimator)} has the classes {self.labels}, but the outcome "
                    f"has {list(task.classes)}. Pass data that hold each of its classes."
                )
        else:
            # XGBoost insists on the labels 0, 1, ... with none skipped.
            self.codes, y = np.unique(rows.y, return_inverse=True)
            self.labels = list(range(len(self.codes)))
            rows = Rows(rows.matrix, rows.masks, rows.values, y, rows.weights)
            estimator = with_coded_class_weights(estimator, list(task.classes[self.codes]))
        super().__init__([estimator], imputer, rows, task)

    def predict(self, prepared: Floats, blocks: Blocks) -> Floats:
        out = np.zeros((self.n_classes, len(blocks.rows)))
        if not len(blocks.rows):
            return out
        method = next(
            name
            for name in ("predict_proba", "decision_function", "predict")
            if hasattr(self.estimators[0], name)
        )
        (answer,) = self._call(method, prepared, blocks)
        if method == "predict":
            answer = answer[:, None] == np.array(self.labels)
        elif method == "decision_function":
            if answer.ndim == 1:
                answer = np.column_stack([np.zeros(len(answer)), answer])
            answer = softmax(answer, axis=1)
        out[self.codes] = self._finite(answer).T
        return out


def with_coded_class_weights(estimator: Any, labels: list[Any]) -> Any:
    """A copy whose ``class_weight`` dictionaries are keyed by position in ``labels``."""
    settings = estimator.get_params() if hasattr(estimator, "get_params") else {}
    coded = {
        name: {code: value.get(label, 1.0) for code, label in enumerate(labels)}
        for name, value in settings.items()
        if name.endswith("class_weight") and isinstance(value, dict)
    }
    return clone(estimator).set_params(**coded) if coded else estimator
