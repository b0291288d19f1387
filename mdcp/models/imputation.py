"""Turning a matrix with gaps into the features of a model that cannot take them."""

from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np

from mdcp import gaussian, masks
from mdcp.arrays import Bools, Floats, Ints, Words
from mdcp.gaussian import Gaussian, Scaler
from mdcp.masks import Blocks
from mdcp.models.base import Rows, lost_columns

ImputerName = Literal["gaussian", "iterative", "mean", "zero"]
NAMES: tuple[str, ...] = get_args(ImputerName)


@dataclass(frozen=True)
class ConstantFill:
    """One value for all the gaps of each column."""

    name: str
    constants: Floats  # (p,)

    def __call__(self, matrix: Floats, row_masks: Words) -> Floats:
        return np.where(np.isnan(matrix), self.constants, matrix)


@dataclass(frozen=True)
class GaussianFill:
    """Each gap at its mean given the row's other values."""

    gaussian: Gaussian

    @property
    def name(self) -> str:
        return "gaussian imputation"

    def __call__(self, matrix: Floats, row_masks: Words) -> Floats:
        scaler = self.gaussian.scaler
        filled = self.gaussian.impute(matrix, row_masks) * scaler.spread + scaler.centre
        return np.where(np.isnan(matrix), filled, matrix)


@dataclass(frozen=True)
class IterativeFill:
    """Gaps start at the means. Then each step predicts one column's gaps from the other columns."""

    means: Floats  # (p,)
    targets: Ints  # (steps,)
    slopes: Floats  # (steps, p)
    intercepts: Floats  # (steps,)

    @property
    def name(self) -> str:
        return "iterative imputation"

    def __call__(self, matrix: Floats, row_masks: Words) -> Floats:
        gaps = np.isnan(matrix)
        filled, lacking = np.where(gaps, self.means, matrix), [*map(np.flatnonzero, gaps.T)]
        for j, slopes, intercept in zip(self.targets, self.slopes, self.intercepts, strict=True):
            filled[lacking[j], j] = np.einsum("ij,j", filled[lacking[j]], slopes) + intercept
        return filled


@dataclass(frozen=True)
class TransformerFill:
    """A user's fitted transformer. Its output may have any number of columns."""

    transformer: Any
    means: Floats  # (p,)

    @property
    def name(self) -> str:
        return type(self.transformer).__name__

    def __call__(self, matrix: Floats, row_masks: Words) -> Floats:
        # IterativeImputer answers a batch with no observed cell differently from any other, so
        # every batch gets one complete row.
        return np.asarray(self.transformer.transform(np.vstack([matrix, self.means])), float)[:-1]


Fill = ConstantFill | GaussianFill | IterativeFill | TransformerFill


def fit_fill(imputer: Any, rows: Rows, incidence: Bools, seed: int) -> Fill:
    """Fit one of ``NAMES``, or a copy of a transformer, to ``rows.matrix``."""
    means = Scaler.learn(rows.matrix).centre
    if not isinstance(imputer, str):
        # Only those who bring a scikit-learn object pay for importing scikit-learn.
        from mdcp.models.cloning import seeded_clone

        return TransformerFill(seeded_clone(imputer, seed).fit(rows.matrix, rows.y), means)
    if imputer == "gaussian":
        sources = masks.encode(incidence.T)
        fitted = gaussian.fit(rows.matrix, rows.masks, sources, weights=rows.weights)
        return GaussianFill(fitted.gaussian)
    if imputer == "iterative" and len(means):
        return _fit_iterative(rows.matrix, means)
    constants = np.zeros_like(means) if imputer == "zero" else means
    return ConstantFill(f"{imputer} imputation", constants)


def _fit_iterative(matrix: Floats, means: Floats) -> IterativeFill:
    """The regressions of scikit-learn's IterativeImputer, as arrays that can be saved."""
    from sklearn import impute, linear_model

    if "IterativeImputer" not in vars(impute):
        # It is experimental before version 1.10, and from then on this import is deprecated.
        from sklearn.experimental import enable_iterative_imputer  # noqa: F401

    imputer = impute.IterativeImputer(linear_model.BayesianRidge(), keep_empty_features=True)
    steps = imputer.fit(matrix).imputation_sequence_
    slopes = np.zeros((len(steps), len(means)))
    for row, (_, others, regression) in zip(slopes, steps, strict=True):
        row[others] = regression.coef_
    targets = np.array([target for target, _, _ in steps], np.intp)
    intercepts = np.array([regression.intercept_ for _, _, regression in steps], float)
    return IterativeFill(means, targets, slopes, intercepts)


def hidden(matrix: Floats, blocks: Blocks, incidence: Bools) -> Floats:
    """A copy of ``blocks.rows``, with NaN in each column that depends on a masked variable."""
    columns = lost_columns(masks.decode(blocks.masks, len(incidence)), incidence)
    cells = matrix.take(blocks.rows, axis=0)
    cells[columns[blocks.block_of]] = np.nan
    return cells


@dataclass(frozen=True)
class ImputedDesign:
    """The design under any mask, imputed, and followed by a 0/1 column for each variable's gaps."""

    fill: Fill
    incidence: Bools  # (variables, p)

    @property
    def block_rows(self) -> int:
        """How many rows cost as much as one more mask, which may take a Gaussian solve."""
        return 2 + self.incidence.shape[1] ** 2 // 200

    def __call__(self, rows: Rows, blocks: Blocks) -> Floats:
        row_masks = blocks.masks[blocks.block_of]
        filled = self.fill(hidden(rows.matrix, blocks, self.incidence), row_masks)
        return np.hstack([filled, masks.decode(row_masks, len(self.incidence))])
