"""The source columns as a frame, for an estimator that picks its own."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from mdcp import masks
from mdcp.arrays import Bools, Floats
from mdcp.caching import cached
from mdcp.frames import Schema
from mdcp.frames.levels import Levels
from mdcp.masks import Blocks
from mdcp.models.base import Rows, Task
from mdcp.models.external import parts
from mdcp.models.external.design import fill_columns, find_names, unlearned_gaps
from mdcp.models.imputation import Fill, fit_fill

# Whole numbers with at most this many values may be labels, which have nothing in between.
_MOST_CODES = 50
# CatBoost takes no NaN among labels. This is the text that `str` makes of one.
_CATBOOST_GAP = "nan"


@dataclass(frozen=True)
class SourceInput:
    """The source columns, with gaps in place except in the ``filled`` variables.

    There a label becomes the commonest one, and a number is imputed from the other numbers.
    """

    schema: Schema
    names: dict[str, int]  # the columns that a frozen estimator was fitted on; or empty, for all
    as_categories: bool
    as_text: list[str]
    commonest: Floats  # (d,)
    absent: dict[int, Floats]  # by variable, levels that training lacked; they count as gaps
    codes: dict[int, Floats]  # by variable, the only numbers that a gap may become
    filled: Bools  # (d,)
    fill: Fill | None = None

    @property
    def description(self) -> str:
        after = f" after {self.fill.name}" if self.fill and self.filled.all() else ""
        return f" on the source columns{after}"

    @property
    def numeric(self) -> Bools:
        return np.array([not isinstance(field, Levels) for field in self.schema.fields])

    def __call__(self, rows: Rows, blocks: Blocks) -> pd.DataFrame:
        values = rows.values.take(blocks.rows, axis=0)
        values[masks.decode(blocks.masks, len(self.filled))[blocks.block_of]] = np.nan
        for v, levels in self.absent.items():
            values[np.isin(values[:, v], levels), v] = np.nan
        if self.fill:
            wanted, numeric = np.isnan(values) & self.filled, self.numeric
            numbers = np.ascontiguousarray(values[:, numeric])
            fill_columns(numbers, self.filled[numeric], self.fill, blocks)
            values[:, numeric] = numbers
            for v, codes in self.codes.items():
                nearest = np.searchsorted((codes[1:] + codes[:-1]) / 2, values[wanted[:, v], v])
                values[wanted[:, v], v] = codes[nearest]
        return self.frame(np.where(np.isnan(values) & self.filled, self.commonest, values))

    def frame(self, values: Floats) -> pd.DataFrame:
        """These values, (n, d), in the types that the estimator takes."""
        frame = self.schema.frame(values)
        if self.as_categories:
            frame = frame.astype(self._categories)
        if self.names:
            frame = frame.iloc[:, list(self.names.values())].set_axis(list(self.names), axis=1)
        return frame.assign(**{name: _label_text(frame[name]) for name in self.as_text})

    @cached
    def _categories(self) -> dict[Any, pd.CategoricalDtype]:
        """Each labelled column's type after ``astype("category")`` on all of its levels."""
        sizes = [len(f.values) if isinstance(f, Levels) else 0 for f in self.schema.fields]
        codes = np.arange(max(sizes))[:, None]
        every = self.schema.frame(np.where(codes < sizes, codes, np.nan))
        return dict(every.loc[:, ~self.numeric].astype("category").dtypes)

    def filling(self, variables: Bools, imputer: Any, rows: Rows, seed: int) -> Self:
        """With the gaps of these variables filled too."""
        filled, fill, numeric = self.filled | variables, self.fill, self.numeric
        if fill is None and (filled & numeric).any():
            numbers = replace(rows, matrix=np.ascontiguousarray(rows.values[:, numeric]))
            incidence = np.eye(len(filled), dtype=bool)[:, numeric]
            imputer = "gaussian" if imputer in ("auto", None) else imputer
            fill = fit_fill(imputer, numbers, incidence, seed)
        return replace(self, filled=filled, fill=fill)


def _label_text(column: pd.Series) -> np.ndarray:
    """CatBoost reads the label 3 as "3", and refuses 3.0."""
    codes, labels = pd.factorize(column)
    text = [str(int(v) if isinstance(v, float) and v.is_integer() else v) for v in labels]
    return np.array([*text, _CATBOOST_GAP], object)[codes]


def source_input(estimator: Any, imputer: Any, rows: Rows, task: Task) -> SourceInput:
    """The source columns, filled only as far as ``imputer`` or a booster asks."""
    given = _unfilled(estimator, rows, task.encoding.schema)
    filled = np.ones(task.n_variables, bool)
    if imputer in ("auto", None):
        # A booster takes a gap among labels for one more label, which does no harm.
        filled = unlearned_gaps(estimator, imputer, rows.values) & given.numeric
        if filled.any():
            own = parts.imputed_columns(estimator, given.frame(rows.values)) | set(given.as_text)
            filled &= [name not in own for name in given.schema.names]
    return given.filling(filled, imputer, rows, task.seed)


def _unfilled(estimator: Any, rows: Rows, schema: Schema) -> SourceInput:
    commonest = np.array([np.nan if isinstance(field, Levels) else 0.0 for field in schema.fields])
    absent, codes = {}, {}
    encodes, frozen = parts.encodes_values(estimator), parts.is_frozen(estimator)
    for v, (field, column) in enumerate(zip(schema.fields, rows.values.T, strict=True)):
        seen, counts = np.unique(column[~np.isnan(column)], return_counts=True)
        if not len(seen):
            continue
        commonest[v] = seen[counts.argmax()]
        if isinstance(field, Levels):
            if len(seen) < len(field.values) and not frozen:
                absent[v] = np.setdiff1d(np.arange(len(field.values), dtype=float), seen)
        elif field.kind == "boolean" or (encodes and _may_be_codes(seen)):
            codes[v] = seen
    names = find_names(parts.fitted_names(estimator), schema.names)
    as_text = parts.catboost_labels(estimator, list(names or schema.names))
    as_categories, filled = parts.wants_categories(estimator), np.zeros(len(commonest), bool)
    return SourceInput(schema, names, as_categories, as_text, commonest, absent, codes, filled)


def _may_be_codes(distinct: Floats) -> bool:
    return len(distinct) <= _MOST_CODES and bool((distinct == distinct.round()).all())
