"""Read X as the formula calls read a frame, within scikit-learn's conventions."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError as ScikitNotFittedError
from sklearn.utils import Tags, check_array

from mdcp import frames, threads
from mdcp.arguments import check_flag
from mdcp.errors import DataError, InputTypeError, MdcpError
from mdcp.frames import Encoding, PlainEncoding
from mdcp.models import Rows, Task
from mdcp.pickling import Versioned
from mdcp.pipeline.blueprint import build
from mdcp.scikit.targets import Target

# Rows are answered in chunks of about this many design cells, which bounds the memory.
_CHUNK_CELLS = 1 << 22


class NotFittedError(MdcpError, ScikitNotFittedError):
    """An estimator was asked to predict before it was fitted."""


def check_flags(estimator: BaseEstimator, *options: str) -> None:
    for option in options:
        check_flag(option, getattr(estimator, option))


def _is_frame(X: Any) -> bool:
    return isinstance(X, pd.DataFrame) or isinstance(
        nw.from_native(X, pass_through=True), nw.DataFrame | nw.LazyFrame
    )


def _from_array(X: Any, argument: str, least_rows: int) -> pd.DataFrame:
    # In a plain array, a list's numbers and gaps would turn into text beside its labels.
    if isinstance(X, list | tuple) and np.asarray(X, object).ndim == 2:
        X = pd.DataFrame(list(X)).to_numpy()
    try:
        array = check_array(X, dtype=None, ensure_all_finite=False, ensure_min_samples=least_rows)
    except (TypeError, ValueError) as error:
        kind = InputTypeError if isinstance(error, TypeError) else DataError
        raise kind(f"{argument} must be a DataFrame or a dense 2-D array. {error}") from error
    if np.ma.isMaskedArray(X):
        array = X
    return pd.DataFrame(array, columns=[f"x{j}" for j in range(array.shape[1])], copy=False)


class TableEstimator(Versioned, BaseEstimator):
    """An estimator whose design is that of the formula ``y ~ .``.

    After a fit to a frame, a frame's columns are found by name. Otherwise they go by position.
    """

    encoding_: Encoding

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "encoding_")

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def _start_fit(self, X: Any) -> pd.DataFrame:
        """Forget any earlier fit and note X's columns. Setting ``encoding_`` ends the fit."""
        for name in ("encoding_", "feature_names_in_"):
            if hasattr(self, name):
                delattr(self, name)
        self._by_name = _is_frame(X)
        frame = frames.as_frame(X, "X") if self._by_name else _from_array(X, "X", 1)
        if not all(frame.shape):
            raise DataError(f"X has the shape {frame.shape}. Give at least one row and one column.")
        self._labels, self.n_features_in_ = frame.columns, frame.shape[1]
        if self._by_name and all(isinstance(label, str) for label in frame.columns):
            self.feature_names_in_ = np.array(frame.columns, object)
        return frame

    def _frame(self, X: Any, argument: str = "X") -> pd.DataFrame:
        """Further rows, under the column names of the fit."""
        is_frame = _is_frame(X)
        frame = frames.as_frame(X, argument) if is_frame else _from_array(X, argument, 0)
        if is_frame and self._by_name:
            return frame
        if frame.shape[1] != self.n_features_in_:
            raise DataError(
                f"{argument} has {frame.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input. Pass the columns of the fit, in order."
            )
        frame = frame.copy(deep=False)
        frame.columns = self._labels
        return frame

    def _by_chunks(self, X: Any, work: Callable[[Rows], np.ndarray]) -> np.ndarray:
        """``work`` on a bounded number of rows at a time, joined by rows."""
        self._check_fitted()
        table = self.encoding_.read(self._frame(X))
        frames.warn_unseen(table)
        width = len(self.encoding_.columns) + len(getattr(self, "classes_", ())) + 1
        spans = threads.spans(len(table), _CHUNK_CELLS // width) or [slice(0, 0)]
        return np.concatenate([work(build(self.encoding_, table, span)) for span in spans])


def training_set(frame: pd.DataFrame, target: Target | None = None) -> tuple[Rows, Task]:
    """What a model learns from, when every row trains that has an outcome or needs none."""
    chosen = np.arange(len(frame)) if target is None else target.rows
    encoding = PlainEncoding.learn(frame, chosen)
    rows = build(encoding, encoding.read(frame), chosen)
    if target is None:
        return rows, Task(encoding)
    classes = None if target.classes is None else pd.Index(target.classes)
    return replace(rows, y=target.y), Task(encoding, classes=classes)
