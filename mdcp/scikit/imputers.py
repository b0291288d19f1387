"""Transformers that fill the gaps of the design."""

from typing import Any, Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils import Tags

from mdcp import gaussian, masks
from mdcp.arrays import Floats
from mdcp.errors import DataError
from mdcp.frames.lookup import column_name
from mdcp.gaussian import Scaler
from mdcp.gaussian.available import totals
from mdcp.models import Rows
from mdcp.models.imputation import ConstantFill, Fill, GaussianFill
from mdcp.scikit.base import TableEstimator, check_flags, training_set
from mdcp.scikit.targets import Target


class _Imputer(TransformerMixin, TableEstimator):
    fill_: Fill

    def __init__(self, *, add_indicator: bool = False) -> None:
        self.add_indicator = add_indicator

    def transform(self, X: Any) -> Floats:
        """The design columns without gaps, and with ``add_indicator`` a column per variable."""

        def work(rows: Rows) -> Floats:
            filled = self.fill_(rows.matrix, rows.masks)
            if not self.add_indicator:
                return filled
            return np.hstack([filled, masks.decode(rows.masks, len(self.encoding_.variables))])

        return self._by_chunks(X, work)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of the columns of `transform`, such as ``sex[Male]`` and ``missing[bmi]``."""
        self._check_fitted()
        own = list(map(column_name, self._labels))
        given = own if input_features is None else list(map(column_name, input_features))
        if len(given) != len(own):
            raise DataError(
                f"input_features should have length equal to the {len(own)} columns of the fit, "
                f"but has {len(given)} names. Leave it out."
            )
        if given != own and hasattr(self, "feature_names_in_"):
            raise DataError("input_features is not equal to feature_names_in_. Leave it out.")
        renamed, encoding = dict(zip(own, given, strict=True)), self.encoding_
        owners = [encoding.variables[v] for v in np.nonzero(encoding.incidence.T)[1]]
        names = [renamed[v] + c[len(v) :] for v, c in zip(owners, encoding.columns, strict=True)]
        if self.add_indicator:
            names += [f"missing[{renamed[v]}]" for v in encoding.variables]
        return np.array(names, object)


class GaussianImputer(_Imputer):
    """Fill each gap with its mean given the row's other values, under one Gaussian.

    The Gaussian is fitted by EM, with its covariance shrunk toward the diagonal. A categorical
    column becomes an indicator for each level but the first. A column that training never observed
    is filled with 0.

    Parameters
    ----------
    add_indicator : bool
        Append a column for each variable, which is 1 where it was missing.

    Attributes
    ----------
    mean_, covariance_ : arrays of shape (p,) and (p, p)
        For the p design columns, in their own units.

    Examples
    --------
    >>> import numpy as np
    >>> x = np.arange(1000.0)
    >>> imputer = GaussianImputer().fit(np.column_stack([x, 2 * x]))
    >>> imputer.transform([[450, np.nan]]).round().tolist()
    [[450.0, 900.0]]
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from an array or DataFrame ``X``, (n, d). ``y`` is ignored."""
        check_flags(self, "add_indicator")
        frame = self._start_fit(X)
        rows, task = training_set(frame)
        fitted = gaussian.fit(rows.matrix, rows.masks, task.sources).gaussian
        self.mean_, spread = fitted.scaler.centre, fitted.scaler.spread
        self.covariance_ = fitted.covariance * np.outer(spread, spread)
        self.fill_, self.encoding_ = GaussianFill(fitted), task.encoding
        return self


class MidpointImputer(_Imputer):
    """Fill each column's gaps with the midpoint of its class means.

    For two Gaussian classes with a diagonal covariance this is the best constant: a filled cell
    favours neither class. Unlike the column's mean, it does not lean toward the larger class. With
    more classes it is the plain average of their means.

    Parameters
    ----------
    add_indicator : bool
        Append a column for each variable, which is 1 where it was missing.

    Attributes
    ----------
    statistics_ : array of shape (p,)
        The constant of each design column, or 0 if training never observed it.

    Examples
    --------
    >>> import numpy as np
    >>> imputer = MidpointImputer().fit([[0.0], [0.0], [0.0], [4.0]], ["a", "a", "a", "b"])
    >>> imputer.transform([[np.nan]]).tolist()
    [[2.0]]
    """

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from an array or DataFrame ``X``, (n, d), and its labels ``y``, (n,)."""
        check_flags(self, "add_indicator")
        frame = self._start_fit(X)
        rows, task = training_set(frame, Target.read(y, len(frame)))
        centre, seen = Scaler.learn(rows.matrix).centre, ~np.isnan(rows.matrix)
        counts, sums = (
            totals(values, rows.y, task.n_classes, np.ones(len(rows)))
            for values in (seen, np.where(seen, rows.matrix - centre, 0))
        )
        means = sums / counts.clip(1)
        self.statistics_ = centre + means.sum(axis=0) / np.count_nonzero(counts, axis=0).clip(1)
        self.fill_, self.encoding_ = ConstantFill("midpoints", self.statistics_), task.encoding
        return self
