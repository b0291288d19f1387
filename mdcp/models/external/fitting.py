"""Fit one estimator on the input that it wants, and ask it about rows under any mask."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.frozen import FrozenEstimator

from mdcp import masks
from mdcp.arrays import Bools, Floats
from mdcp.errors import DataError, MdcpError, OptionError
from mdcp.frames.cells import listing
from mdcp.masks import Blocks
from mdcp.models.base import Rows, Task
from mdcp.models.cloning import seeded_clone
from mdcp.models.external import parts
from mdcp.models.external.design import DesignInput, design_input, find_names
from mdcp.models.external.source import SourceInput, source_input
from mdcp.models.external.weights import fit_weighted

# What code raises when it gets an array in place of a frame, or a gap that it cannot take.
_REFUSALS = (AttributeError, LookupError, TypeError, ValueError)


@dataclass(frozen=True)
class Fitted:
    """A fitted estimator, and what makes its input."""

    estimator: Any
    input: DesignInput | SourceInput

    def answer(self, method: str, rows: Rows, blocks: Blocks) -> np.ndarray:
        """What one of the estimator's methods gives for ``blocks.rows``."""
        x = self.input(rows, blocks)
        with _explained(self.estimator, x):
            return np.asarray(getattr(self.estimator, method)(x))


@contextmanager
def _explained(estimator: Any, x: Floats | pd.DataFrame) -> Iterator[None]:
    """Where our choice of input may be why an estimator failed, say what it was given."""
    try:
        yield
    except _REFUSALS as error:
        name = parts.name_of(estimator)
        if "NaN" in str(error) and pd.isna(x).any(axis=None):
            raise OptionError(
                f"{name} cannot take missing values, and the imputer setting leaves them in "
                'place. Use imputer="gaussian".'
            ) from error
        if isinstance(x, np.ndarray):
            raise
        raise DataError(
            f"{name} failed on the columns {listing(list(x.columns), 12)}. The formula must name "
            f"each column that it uses, and no other that it cannot take. It said: {error}"
        ) from error


def fit_estimator(estimator: Any, imputer: Any, rows: Rows, task: Task) -> Fitted:
    """Fit a copy on the source columns if it asks for them, and otherwise on the design."""
    if not task.columns:
        raise OptionError(
            f"{parts.name_of(estimator)} needs at least one predictor that varies, and the formula "
            "has none. Add one, or leave model out."
        )
    if _wants_source(estimator, task):
        return _fit_on_source(estimator, imputer, rows, task)
    if not parts.has_own_steps(estimator):
        return _fit_on_design(estimator, imputer, rows, task)
    # Only a try shows whether a step's own code picks columns by name.
    try:
        fitted = _fit_on_design(estimator, imputer, rows, task)
        fitted.answer("predict", rows, masks.singly(rows.masks[:1]))
    except _REFUSALS:
        with suppress(MdcpError):
            return _fit_on_source(estimator, imputer, rows, task)
        raise
    return fitted


def _wants_source(estimator: Any, task: Task) -> bool:
    variables, names = task.encoding.variables, parts.fitted_names(estimator)
    if not names:
        return parts.selects_columns(estimator, variables)
    unknown = [name for name in names if name not in find_names(names, variables)]
    if unknown and len(find_names(names, task.columns)) == len(names):
        return False
    # A ColumnTransformer does without the columns that it drops, and names any that it misses.
    if unknown and (len(unknown) == len(names) or not parts.selects_columns(estimator, names)):
        raise OptionError(
            f"The fitted {parts.name_of(estimator)} expects the columns {listing(unknown)}, but "
            f"the formula's variables are {listing(variables, 12)}. Name them in the formula."
        )
    return True


def _train(estimator: Any, given: DesignInput | SourceInput, rows: Rows, seed: int) -> Fitted:
    if not isinstance(estimator, FrozenEstimator):
        estimator, x = seeded_clone(estimator, seed), given(rows, masks.singly(rows.masks))
        with _explained(estimator, x):
            if rows.weights is None:
                estimator.fit(x, rows.y.copy())
            else:
                fit_weighted(estimator, x, rows.y.copy(), rows.relative_weights())
    return Fitted(estimator, given)


def _fit_on_design(estimator: Any, imputer: Any, rows: Rows, task: Task) -> Fitted:
    return _train(estimator, design_input(estimator, imputer, rows, task), rows, task.seed)


def _fit_on_source(estimator: Any, imputer: Any, rows: Rows, task: Task) -> Fitted:
    """With imputer="auto", gaps stay in place except where the estimator proves to refuse them.

    Tags cannot tell: a ColumnTransformer may impute one column and pass another on.
    """
    given = source_input(estimator, imputer, rows, task)
    if imputer != "auto":
        return _train(estimator, given, rows, task.seed)
    try:
        fitted = _train(estimator, given, rows, task.seed)
    except MdcpError:
        if not np.isnan(rows.values).any():
            raise
        every = np.ones(task.n_variables, bool)
        return _train(estimator, given.filling(every, imputer, rows, task.seed), rows, task.seed)
    refused = _refused_gaps(fitted.estimator, given)
    return replace(fitted, input=given.filling(refused, imputer, rows, task.seed))


def _refused_gaps(estimator: Any, given: SourceInput) -> Bools:
    """The variables in which a fitted estimator cannot take a gap."""

    def refuses(values: Floats) -> bool:
        try:
            return bool(pd.isna(estimator.predict(given.frame(values))).any())
        except _REFUSALS:
            return True

    one_gap_each = np.where(np.diag(~given.filled), np.nan, given.commonest)
    if not refuses(one_gap_each):
        return np.zeros(len(one_gap_each), bool)
    return np.array([refuses(np.stack([row, given.commonest])) for row in one_gap_each])
