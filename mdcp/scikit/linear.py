"""LDA and logistic regression as scikit-learn classifiers that take missing values."""

from abc import ABC, abstractmethod
from functools import partial
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import log_softmax
from sklearn.base import ClassifierMixin

from mdcp import masks, threads
from mdcp.arguments import check_choice, is_a
from mdcp.arrays import Floats
from mdcp.errors import OptionError
from mdcp.frames import Encoding
from mdcp.frames.cells import listing
from mdcp.frames.lookup import column_name
from mdcp.frames.ranges import Ranges
from mdcp.models import Rows, Task
from mdcp.models.classification import (
    LDA,
    LinearClassifier,
    Logistic,
    fit_informative_lda,
    fit_lda,
    fit_logistic,
)
from mdcp.scikit.base import TableEstimator, check_flags, training_set
from mdcp.scikit.targets import Target


def _without_wild(rows: Rows, encoding: Encoding) -> Rows:
    """With a gap for each wild value, since a single one would ruin a linear rule."""
    # Learning the ranges names those values in a warning.
    ranges = Ranges.learn(rows.values, encoding.variables, encoding.schema.kinds)
    wild = ranges.far_cells(rows.values)
    return rows.hide(wild, encoding.incidence) if wild.any() else rows


class _Projected(ClassifierMixin, TableEstimator, ABC):
    @abstractmethod
    def _train(self, rows: Rows, task: Task) -> LinearClassifier:
        """Check the options, train, and set the subclass's own fitted attributes."""

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from an array or DataFrame ``X``, (n, d), and its labels ``y``, (n,)."""
        frame = self._start_fit(X)
        target = Target.read(y, len(frame))
        self.classes_ = np.asarray(target.classes)
        rows, task = training_set(frame, target)
        self.model_ = self._train(_without_wild(rows, task.encoding), task)
        complete = masks.encode(np.zeros((1, task.n_variables), bool))
        self.intercept_, self.coef_ = self.model_.coefficients(complete)
        self.encoding_ = task.encoding
        return self

    def _logits(self, X: Any) -> Floats:
        def work(rows: Rows) -> Floats:
            model, blocks = self.model_, masks.group(rows.masks)
            score = partial(model.logits, model.prepare(rows))
            parts = threads.run(score, blocks.batches(model.batch_rows) or [blocks])
            return np.hstack(parts).T.take(masks.inverse(blocks.rows), axis=0)

        return self._by_chunks(X, work)

    def decision_function(self, X: Any) -> Floats:
        """The log-odds of the second of two classes, (n,), or else class scores, (n, classes)."""
        logits = self._logits(X)
        return logits[:, 1] - logits[:, 0] if len(self.classes_) == 2 else logits

    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithm of `predict_proba`."""
        return log_softmax(self._logits(X), axis=1)

    def predict_proba(self, X: Any) -> Floats:
        """Each class's probability given the observed values, (n, classes)."""
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class of each row, (n,)."""
        best = self._logits(X).argmax(axis=1)
        return self.classes_[best]

    def coefficients(self, missing: Any = ()) -> pd.DataFrame:
        """The linear rule for rows that lack the variables ``missing``.

        The columns of an array are called ``x0``, ``x1`` and so on. The result has a row for the
        intercept and for each design column, and a column for each of `decision_function`.
        """
        self._check_fitted()
        given = missing if pd.api.types.is_list_like(missing) else [missing]
        names, variables = list(map(column_name, given)), self.encoding_.variables
        if unknown := [name for name in names if name not in variables]:
            raise OptionError(
                f"missing names {listing(unknown)}, but the variables are "
                f"{listing(variables, 12)}. Choose among those."
            )
        mask = masks.encode(np.array([[name in names for name in variables]]))
        intercepts, slopes = self.model_.coefficients(mask)
        return pd.DataFrame(
            np.vstack([intercepts, slopes.T]),
            index=pd.Index(["Intercept", *self.encoding_.columns], name="term"),
            columns=self.classes_[-len(intercepts) :],
        )


class PatternLDA(_Projected):
    """Linear discriminant analysis, projected on the values that each row has.

    One set of class means and one covariance serve every pattern of missing values, seen or not.
    If the classes are Gaussian and values are missing completely at random, the rule tends to the
    best possible one.

    Parameters
    ----------
    shrinkage : bool
        Shrink the covariance toward its diagonal, the class means toward each other and the class
        shares toward equality, each as far as the data suggest. False gives the plain estimates.
    priors : array of shape (classes,), optional
        The classes' probabilities, in the order of ``classes_``. By default they are estimated.
    estimates : {"em", "available"}
        Maximum likelihood by EM, or each mean and covariance from the rows that have its columns.
    sparse : bool
        For wide data in which few columns matter. The covariance is diagonal, and a class mean
        within √(2 log p) standard errors of the overall mean is set to it.
    mnar : bool
        For gaps that say something about the class. Each pattern gets its own class means and
        priors, shrunk to the projected ones where its rows are few.
    hard_threshold : bool
        With ``mnar``: a class keeps its own mean in a pattern if their share of the n rows is above
        √(d / n), and otherwise takes the projected one.

    Attributes
    ----------
    classes_ : array of shape (classes,)
    priors_ : array of shape (classes,)
    means_, covariance_ : arrays of shape (classes, p) and (p, p)
        For the p design columns, in their own units.
    coef_, intercept_ : arrays of shape (k, p) and (k,)
        The rule for complete rows. k is 1 for two classes. See `coefficients` for other patterns.

    Examples
    --------
    >>> from mdcp.datasets import make_lda_classification
    >>> data = make_lda_classification(2000)
    >>> X, y = data.drop(columns="y"), data.y
    >>> model = PatternLDA().fit(X[:200], y[:200])
    >>> bool(model.score(X[200:], y[200:]) > 0.83)
    True
    >>> float(model.coefficients(missing=["x2"]).loc["x2", 1])
    0.0
    """

    def __init__(
        self,
        *,
        shrinkage: bool = True,
        priors: Any = None,
        estimates: str = "em",
        sparse: bool = False,
        mnar: bool = False,
        hard_threshold: bool = False,
    ) -> None:
        self.shrinkage = shrinkage
        self.priors = priors
        self.estimates = estimates
        self.sparse = sparse
        self.mnar = mnar
        self.hard_threshold = hard_threshold

    def _train(self, rows: Rows, task: Task) -> LDA:
        check_flags(self, "shrinkage", "sparse", "mnar", "hard_threshold")
        check_choice("estimates", self.estimates, ("em", "available"))
        if self.hard_threshold and not self.mnar:
            raise OptionError("hard_threshold=True applies to mnar=True. Set both, or neither.")
        options: dict[str, Any] = {
            "shrink": self.shrinkage,
            "priors": self._checked_priors(),
            "estimates": self.estimates,
            "sparse": self.sparse,
        }
        model = (
            fit_informative_lda(rows, task, hard_threshold=self.hard_threshold, **options)
            if self.mnar
            else fit_lda(rows, task, **options)
        )
        centre, spread = model.gaussian.scaler.centre, model.gaussian.scaler.spread
        self.priors_, self.means_ = model.priors, centre + model.gaussian.means * spread
        self.covariance_ = model.gaussian.covariance * np.outer(spread, spread)
        return model

    def _checked_priors(self) -> Floats | None:
        if self.priors is None:
            return None
        priors = np.asarray(self.priors)
        if not (
            priors.dtype.kind in "iuf"
            and priors.shape == self.classes_.shape
            and (priors > 0).all()
            and np.isclose(priors.sum(), 1, atol=1e-3)
        ):
            raise OptionError(
                f"priors must be {len(self.classes_)} positive numbers that sum to 1, one for each "
                f"of {listing(self.classes_.tolist())}, not {self.priors!r}."
            )
        return priors.astype(float)


class PatternLogistic(_Projected):
    """Logistic regression, integrated over the values that each row lacks.

    The logistic model is assumed for complete rows only, and a Gaussian describes the columns. A
    row's probability is σ(a / √(1 + πv/8)), where a and v are the mean and variance of its log-odds
    given its observed values. Training maximises the likelihood of these same probabilities. With
    more than two classes, a softmax takes the place of σ.

    Parameters
    ----------
    penalty : "auto" or float
        The weight of half the sum of squared slopes, on standardised columns: scikit-learn's
        ``1 / C``. ``"auto"`` sets it by the marginal likelihood, and 0 turns it off.

    Attributes
    ----------
    classes_ : array of shape (classes,)
    penalty_ : float
    coef_, intercept_ : arrays of shape (k, p) and (k,)
        The rule for complete rows. k is 1 for two classes. See `coefficients` for other patterns.

    Examples
    --------
    >>> from mdcp.datasets import make_logistic_classification
    >>> data = make_logistic_classification(1000)
    >>> X, y = data.drop(columns="y"), data.y
    >>> PatternLogistic().fit(X, y).predict_proba(X).shape
    (1000, 2)
    """

    def __init__(self, *, penalty: str | float = "auto") -> None:
        self.penalty = penalty

    def _train(self, rows: Rows, task: Task) -> Logistic:
        given, penalty = self.penalty, None
        if is_a(given, Real) and 0 <= float(given) < np.inf:
            penalty = float(given)
        elif not (isinstance(given, str) and given == "auto"):
            raise OptionError(f'penalty must be "auto" or a number from 0 up, not {given!r}.')
        model = fit_logistic(rows, task, penalty=penalty, exact=penalty is not None)
        self.penalty_ = model.penalty
        return model
