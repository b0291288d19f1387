"""The design, as the input of a user's estimator."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mdcp.arrays import Bools, Floats, Ints
from mdcp.errors import OptionError
from mdcp.masks import Blocks
from mdcp.models.base import Rows, Task
from mdcp.models.external import parts
from mdcp.models.imputation import Fill, ImputedDesign, fit_fill, hidden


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
            fill_columns(x, self.filled, self.fill, blocks)
        x[:, self.blank] = 0
        if not self.names:
            return x
        return pd.DataFrame(x[:, list(self.names.values())], columns=list(self.names))


def fill_columns(x: Floats, columns: Bools, fill: Fill, blocks: Blocks) -> None:
    """Fill, in place, the gaps in some columns of the rows of ``blocks``."""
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


def unlearned_gaps(estimator: Any, imputer: Any, table: Floats) -> Bools:
    """The columns without a gap in training, if the estimator would misread one there."""
    as_it_is = imputer is None and parts.is_frozen(estimator)
    complete = np.asarray(~np.isnan(table).any(axis=0))
    return complete & (parts.misreads_new_gaps(estimator) and not as_it_is)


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
    filled = np.ones(p, bool) if imputes else unlearned_gaps(estimator, imputer, rows.matrix)
    if not imputes and any(map(parts.is_imputer, parts.parts(estimator))):
        filled[:] = False
    fill = None
    if filled.any():
        fill = fit_fill(imputer if imputes else "gaussian", rows, task.incidence, task.seed)
    blank = np.isnan(rows.matrix).all(axis=0) & (width is None)
    with_mask = imputes and not names and width != p
    return DesignInput(task.incidence, fill, with_mask, filled, np.flatnonzero(blank), names)
