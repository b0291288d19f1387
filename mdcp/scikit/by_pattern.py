"""One copy of any estimator for each pattern of missing values."""

from collections.abc import Callable
from itertools import compress
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import MetaEstimatorMixin, clone, is_classifier, is_regressor
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if

from mdcp import masks
from mdcp.arguments import check_choice
from mdcp.arrays import Floats
from mdcp.errors import DataError, InputTypeError, OptionError
from mdcp.frames import patterns
from mdcp.models import Rows, Task
from mdcp.models.cloning import for_coded_labels
from mdcp.models.imputation import fit_fill
from mdcp.scikit.base import TableEstimator, training_set
from mdcp.scikit.targets import Target

_ROWS_PER_COEFFICIENT = 5
# How far a class that a copy never saw scores below the classes that it did.
_UNSEEN_MARGIN = 30.0


def _offers(method: str) -> Callable[["PatternByPattern"], bool]:
    return lambda self: hasattr(self.estimator, method)


class _Copy:
    """An estimator fitted on some rows; a constant where there is nothing to learn from."""

    def __init__(self, estimator: Any, x: Floats, y: np.ndarray, task: Task) -> None:
        self.n_classes, self.is_constant = task.n_classes, not x.shape[1]
        if task.classes is not None:
            # Some classifiers insist on the labels 0, 1, ... with none skipped.
            self.codes, y = np.unique(y, return_inverse=True)
            self.is_constant |= len(self.codes) == 1
            estimator = for_coded_labels(estimator, list(task.classes[self.codes]))
        if self.is_constant:
            estimator = DummyClassifier() if task.n_classes else DummyRegressor()
        self.estimator = clone(estimator).fit(x, y)

    def predict(self, x: Floats) -> np.ndarray:
        found = np.ravel(self.estimator.predict(x))
        return self.codes[found] if self.n_classes else found

    def predict_proba(self, x: Floats) -> Floats:
        out = np.zeros((len(x), self.n_classes))
        out[:, self.codes] = self.estimator.predict_proba(x)
        return out

    def decision_function(self, x: Floats) -> Floats:
        if self.is_constant:
            scores = self.estimator.predict_log_proba(x)
        elif (scores := self.estimator.decision_function(x)).ndim == 1:
            scores = np.column_stack([-scores / 2, scores / 2])
        out = np.tile(scores.min(axis=1, keepdims=True) - _UNSEEN_MARGIN, self.n_classes)
        out[:, self.codes] = scores
        return out


class PatternByPattern(MetaEstimatorMixin, TableEstimator):
    """Fit a copy of a classifier or regressor to the rows of each pattern of missing values.

    A copy sees only its pattern's rows and observed columns, so it assumes nothing about why values
    are missing, and needs many rows. A pattern with enough rows but one class, or no observed
    column, gets a constant: its own class shares, or its own mean. Rare and unseen patterns go to
    the ``fallback``.

    Parameters
    ----------
    estimator : classifier or regressor
        It need not take missing values.
    min_rows : int, optional
        The fewest rows that give a pattern its own copy. By default it is five for each
        coefficient: 5 × (observed design columns + 1).
    fallback : {"imputed", "constant"}
        One more copy, fitted on all rows after Gaussian imputation; or the class shares or mean of
        all rows.

    Attributes
    ----------
    classes_ : array of shape (classes,)
        For a classifier.
    patterns_ : DataFrame
        For each training pattern: ``pattern, n_missing, n``, and ``model``, which is ``"own"``,
        ``"constant"`` or ``"fallback"``.

    Examples
    --------
    >>> from sklearn.linear_model import Perceptron
    >>> from mdcp.datasets import make_lda_classification
    >>> data = make_lda_classification(1000, d=2)
    >>> model = PatternByPattern(Perceptron()).fit(data[["x1", "x2"]], data.y)
    >>> sorted(zip(model.patterns_.pattern, model.patterns_.model))
    [('(complete)', 'own'), ('x1', 'own'), ('x1+x2', 'constant'), ('x2', 'own')]
    """

    def __init__(
        self, estimator: Any, *, min_rows: int | None = None, fallback: str = "imputed"
    ) -> None:
        self.estimator = estimator
        self.min_rows = min_rows
        self.fallback = fallback

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        if self._is_supported():
            inner = get_tags(self.estimator)
            tags.estimator_type = inner.estimator_type
            tags.classifier_tags, tags.regressor_tags = inner.classifier_tags, inner.regressor_tags
            if tags.classifier_tags:
                tags.classifier_tags.multi_label = False
        return tags

    def _is_supported(self) -> bool:
        inner = self.estimator
        return (
            not isinstance(inner, type)
            and hasattr(inner, "__sklearn_tags__")
            and (is_classifier(inner) or is_regressor(inner))
        )

    def _check_options(self) -> None:
        if not self._is_supported():
            raise InputTypeError(
                "estimator must be an instance of a scikit-learn classifier or regressor, such as "
                f"LogisticRegression(), not {self.estimator!r}."
            )
        check_choice("fallback", self.fallback, ("imputed", "constant"))
        least = self.min_rows
        if least is not None and not (isinstance(least, Integral) and least >= 1):
            raise OptionError(f"min_rows must be None or a whole number from 1 up, not {least!r}.")

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from an array or DataFrame ``X``, (n, d), and its outcomes ``y``, (n,)."""
        self._check_options()
        frame = self._start_fit(X)
        target = Target.read(y, len(frame), is_classifier(self))
        if target.classes is not None:
            self.classes_ = target.classes
        rows, task = training_set(frame, target)
        imputed = self.fallback == "imputed"
        self._fill = fit_fill("gaussian", rows, task.incidence, task.seed) if imputed else None
        self._fallback = _Copy(self.estimator, self._filled(rows), rows.y, task)
        self._fit_patterns(rows, task)
        self.encoding_ = task.encoding
        return self

    def _fit_patterns(self, rows: Rows, task: Task) -> None:
        blocks, variables = masks.group(rows.masks), task.encoding.variables
        table = pd.DataFrame(patterns.describe(blocks.masks, variables)).assign(n=blocks.sizes)
        seen = ~np.isnan(rows.matrix[blocks.rows[blocks.offsets[:-1]]])
        common = blocks.sizes >= (self.min_rows or _ROWS_PER_COEFFICIENT * (seen.sum(axis=1) + 1))
        self._patterns, self._seen, self._copies = blocks.masks[common], seen[common], []
        for b in compress(range(len(blocks)), common):
            own = rows.take(blocks.part(slice(b, b + 1)).rows)
            try:
                self._copies.append(_Copy(self.estimator, own.matrix[:, seen[b]], own.y, task))
            except (ValueError, IndexError) as error:
                raise DataError(
                    f"{type(self.estimator).__name__} could not be fitted on the {len(own)} rows "
                    f"of the pattern {table.pattern[b]!r}. Raise min_rows. It said: {error}"
                ) from error
        kinds = np.full(len(blocks), "fallback")
        kinds[common] = ["constant" if copy.is_constant else "own" for copy in self._copies]
        self.patterns_ = table.assign(model=kinds).sort_values(
            "n", ascending=False, kind="stable", ignore_index=True
        )

    def _filled(self, rows: Rows) -> Floats:
        """The fallback's features."""
        return rows.matrix[:, :0] if self._fill is None else self._fill(rows.matrix, rows.masks)

    def _answer(self, method: str, X: Any) -> np.ndarray:
        def work(given: Rows) -> np.ndarray:
            shape = (len(given),) if method == "predict" else (len(given), len(self.classes_))
            out = np.empty(shape)
            found = masks.find(self._patterns, given.masks)
            order, offsets = masks.arrange(found + 1, len(self._copies) + 1)
            for k in np.flatnonzero(np.diff(offsets)):
                rows = order[offsets[k] : offsets[k + 1]]
                if k:
                    copy, x = self._copies[k - 1], given.matrix[rows][:, self._seen[k - 1]]
                else:
                    copy, x = self._fallback, self._filled(given.take(rows))
                out[rows] = getattr(copy, method)(x)
            return out

        return self._by_chunks(X, work)

    def predict(self, X: Any) -> np.ndarray:
        """The prediction of each row's own copy, (n,)."""
        found = self._answer("predict", X)
        return self.classes_[found.astype(np.intp)] if is_classifier(self) else found

    @available_if(_offers("predict_proba"))
    def predict_proba(self, X: Any) -> Floats:
        """Probabilities, (n, classes). A class that a copy never saw gets 0."""
        return self._answer("predict_proba", X)

    @available_if(_offers("decision_function"))
    def decision_function(self, X: Any) -> Floats:
        """Scores, (n,) for two classes or else (n, classes). Each copy has its own scale."""
        scores = self._answer("decision_function", X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy of a classifier, or the R² of a regressor."""
        metric = accuracy_score if is_classifier(self) else r2_score
        return float(metric(y, self.predict(X), sample_weight=sample_weight))
