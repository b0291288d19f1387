"""The two things that a user's estimator may be given: the design, or the source columns."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from mdcp import masks
from mdcp.arrays import Bools, Floats, Ints
from mdcp.errors import OptionError
from mdcp.frames import Schema
from mdcp.frames.levels import Levels
from mdcp.masks import Blocks
from mdcp.models.base import Rows, Task
from mdcp.models.external import parts
from mdcp.models.imputation import Fill, ImputedDesign, fit_fill, hidden

# Whole numbers with at most this many values may be labels, whose gaps cannot take an average.
_MOST_CODES = 50
# CatBoost hashes a label's text. This is what `astype(str)` and its manual make of a gap.
_CATBOOST_GAP = "nan"


@dataclass(frozen=True)
class DesignInput:
    """The design as an array, or as a frame of the columns ``names`` for a frozen estimator."""

    incidence: Bools
    fill: Fill | None
    with_mask: bool
    filled: Bools  # (p,): without the mask, the columns whose gaps are filled
    blank: Ints  # columns that are set to 0, since trees cannot be fitted on NaN alone
    names: dict[str, int]

    @property
    def description(self) -> str:
        whole = self.with_mask or self.filled.all()
        return f" after {self.fill.name}" if self.fill and whole else ""

    def __call__(self, rows: Rows, blocks: Blocks) -> Floats | pd.DataFrame:
        if self.fill and self.with_mask:
            return ImputedDesign(self.fill, self.incidence)(rows, blocks)
        x = hidden(rows.matrix, blocks, self.incidence)
        if self.fill:
            _fill_columns(x, self.filled, self.fill, blocks)
        x[:, self.blank] = 0
        if not self.names:
            return x
        return pd.DataFrame(x[:, list(self.names.values())], columns=list(self.names))


def _fill_columns(x: Floats, columns: Bools, fill: Fill, blocks: Blocks) -> None:
    lacking = np.flatnonzero((np.isnan(x) & columns).any(axis=1))
    if not len(lacking):
        return
    found = fill(x[lacking], blocks.masks[blocks.block_of[lacking]])
    if found.shape[1] != x.shape[1]:
        raise OptionError(
            f"imputer={fill.name} turns {x.shape[1]} columns into {found.shape[1]}, but this "
            "estimator needs the same columns back. Put the imputer inside its pipeline."
        )
    x[lacking] = np.where(columns, found, x[lacking])


def _unlearned_gaps(estimator: Any, imputer: Any, table: Floats) -> Bools:
    """The columns without a gap in training, if the estimator would misread one there."""
    as_it_is = imputer is None and parts.is_frozen(estimator)
    return ~np.isnan(table).any(axis=0) & (parts.misreads_new_gaps(estimator) and not as_it_is)


def find_names(names: list[str], known: tuple[str, ...]) -> dict[str, int]:
    """The place of each name that is known. LightGBM writes a name's spaces as underscores."""
    places = {name.replace(" ", "_"): j for j, name in enumerate(known)}
    places |= {name: j for j, name in enumerate(known)}
    return {name: places[name] for name in names if name in places}


def design_input(estimator: Any, imputer: Any, rows: Rows, task: Task) -> DesignInput:
    """The design: imputed and followed by the mask, unless the estimator takes gaps."""
    if imputer == "auto" and not parts.takes_nan(estimator):
        imputer = "gaussian"
    imputes, p = imputer not in ("auto", None), len(task.columns)
    names = find_names(parts.fitted_names(estimator), task.columns)
    width = parts.fitted_width(estimator)
    if not names and width not in (None, p, p + task.n_variables * imputes):
        raise OptionError(
            f"The fitted {parts.name_of(estimator)} expects {width} features, but the design has "
            f"{p}: {', '.join(task.columns)}. Fit it on these columns, or pass it unfitted."
        )
    filled = np.ones(p, bool) if imputes else _unlearned_gaps(estimator, imputer, rows.matrix)
    if not imputes and any(map(parts.is_imputer, parts.parts(estimator))):
        filled[:] = False
    fill = None
    if filled.any():
        fill = fit_fill(imputer if imputes else "gaussian", rows, task.incidence, task.seed)
    blank = np.isnan(rows.matrix).all(axis=0) & (width is None)
    with_mask = imputes and not names and width != p
    return DesignInput(task.incidence, fill, with_mask, filled, np.flatnonzero(blank), names)


@dataclass(frozen=True)
class SourceInput:
    """The source columns as a frame, with gaps in place except in the ``filled`` variables.

    ``fill`` serves the variables that are ``averaged``. The rest take their ``typical`` value.
    """

    schema: Schema
    names: dict[str, int]  # the columns that a frozen estimator was fitted on; or empty, for all
    typical: Floats  # (d,): each variable's commonest value in training
    absent: dict[int, Floats]  # by variable, levels that training lacked; they count as gaps
    averaged: Bools  # (d,)
    filled: Bools  # (d,)
    fill: Fill | None
    as_categories: bool
    as_text: list[str]

    @property
    def description(self) -> str:
        after = f" after {self.fill.name}" if self.fill and self.filled.all() else ""
        return f" on the source columns{after}"

    def __call__(self, rows: Rows, blocks: Blocks) -> pd.DataFrame:
        values = rows.values.take(blocks.rows, axis=0)
        values[masks.decode(blocks.masks, len(self.typical))[blocks.block_of]] = np.nan
        for v, levels in self.absent.items():
            values[np.isin(values[:, v], levels), v] = np.nan
        if self.fill:
            numbers = np.ascontiguousarray(values[:, self.averaged])
            _fill_columns(numbers, self.filled[self.averaged], self.fill, blocks)
            values[:, self.averaged] = numbers
        return self.frame(np.where(np.isnan(values) & self.filled, self.typical, values))

    def frame(self, values: Floats) -> pd.DataFrame:
        """These values, (n, d), in the types that the estimator takes."""
        frame = self.schema.frame(values)
        if self.as_categories:
            levels = zip(frame.columns, self.schema.fields, strict=True)
            frame = frame.astype({c: f.dtype for c, f in levels if isinstance(f, Levels)})
        if self.names:
            frame = frame.iloc[:, list(self.names.values())].set_axis(list(self.names), axis=1)
        return frame.assign(**{name: _label_text(frame[name]) for name in self.as_text})

    def filling(self, filled: Bools, imputer: Any, rows: Rows, seed: int) -> "SourceInput":
        """With the gaps of these variables filled too."""
        filled, fill = self.filled | filled, self.fill
        if fill is None and (filled & self.averaged).any():
            numbers = replace(rows, matrix=np.ascontiguousarray(rows.values[:, self.averaged]))
            incidence = np.eye(len(filled), dtype=bool)[:, self.averaged]
            imputer = "gaussian" if imputer in ("auto", None) else imputer
            fill = fit_fill(imputer, numbers, incidence, seed)
        return replace(self, filled=filled, fill=fill)


def _label_text(column: pd.Series) -> np.ndarray:
    codes, labels = pd.factorize(column)
    text = [str(int(v) if isinstance(v, float) and v.is_integer() else v) for v in labels]
    return np.array([*text, _CATBOOST_GAP], object)[codes]


def source_input(estimator: Any, imputer: Any, rows: Rows, task: Task) -> SourceInput:
    """The source columns, filled only as far as ``imputer`` or a booster asks."""
    schema, d = task.encoding.schema, task.n_variables
    typical, averaged, absent = np.zeros(d), np.zeros(d, bool), {}
    may_be_codes = parts.encodes_values(estimator)
    for v, (field, column) in enumerate(zip(schema.fields, rows.values.T, strict=True)):
        seen, counts = np.unique(column[~np.isnan(column)], return_counts=True)
        if len(seen):
            typical[v] = seen[counts.argmax()]
        if not isinstance(field, Levels):
            codes = may_be_codes and len(seen) <= _MOST_CODES and (seen == seen.round()).all()
            averaged[v] = field.kind != "boolean" and not codes
        elif not len(seen):
            typical[v] = np.nan
        elif len(seen) < len(field.values) and not parts.is_frozen(estimator):
            absent[v] = np.setdiff1d(np.arange(len(field.values), dtype=float), seen)
    names = find_names(parts.fitted_names(estimator), schema.names)
    as_text = parts.catboost_labels(estimator, list(names or schema.names))
    unfilled = SourceInput(
        schema, names, typical, absent, averaged, np.zeros(d, bool), None,
        parts.wants_categories(estimator), as_text,
    )  # fmt: skip
    filled = np.ones(d, bool)
    if imputer in ("auto", None):
        # A booster takes a gap among labels for one more label, which does no harm.
        filled = _unlearned_gaps(estimator, imputer, rows.values)
        filled &= [not isinstance(field, Levels) for field in schema.fields]
        if filled.any():
            own = parts.imputed_columns(estimator, unfilled.frame(rows.values))
            filled &= [name not in own and name not in as_text for name in schema.names]
    return unfilled.filling(filled, imputer, rows, task.seed)
