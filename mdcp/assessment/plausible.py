"""The values that a missing variable may have, given the rest of its row.

Measurements become normal scores, and variables with few values become indicators. One Gaussian
joins them all. Its conditional distribution is read back as values that some row really had.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtr, ndtri

from mdcp import gaussian, masks
from mdcp.arrays import Floats, Ints
from mdcp.caching import cached
from mdcp.errors import collect
from mdcp.frames import Schema
from mdcp.frames.levels import Levels
from mdcp.models import Rows

# The values tried for each gap. More follow a long tail better, and each costs a prediction.
N_VALUES = 24
# Numbers with at most this many values are treated as levels.
_FEW_VALUES = 6
# More rows would sharpen the Gaussian a little, at a cost to every call.
_MOST_ROWS = 3000
# Equally likely normal scores, stretched to the variance that their lost tails would give.
_NODES = ndtri((np.arange(N_VALUES) + 0.5) / N_VALUES)
_NODES /= _NODES.std()


@dataclass(frozen=True)
class _Measurement:
    """Distinct `values`, their standardised normal `scores`, and the share at or below each."""

    values: Floats
    scores: Floats
    below: Floats
    n_columns = 1

    @classmethod
    def of(cls, values: Floats, counts: Ints) -> Self:
        shares = counts / counts.sum()
        below = shares.cumsum()
        scores = ndtri(below - shares / 2)
        scores -= shares @ scores
        return cls(values, scores / np.sqrt(shares @ scores**2), below)

    def columns(self, x: Floats) -> Floats:
        return np.interp(x, self.values, self.scores)[:, None]

    def draw(self, means: Floats, spreads: Floats) -> tuple[Floats, Floats]:
        places = np.searchsorted(self.below, ndtr(means + spreads * _NODES))
        return self.values.take(places, mode="clip"), np.full(places.shape, 1 / N_VALUES)


@dataclass(frozen=True)
class _Category:
    """The commonest `values`. The first has no column, and stands for the rarest ones too."""

    values: Floats

    @property
    def n_columns(self) -> int:
        return max(len(self.values) - 1, 0)

    def columns(self, x: Floats) -> Floats:
        return np.where(np.isnan(x)[:, None], np.nan, x[:, None] == self.values[1:])

    def draw(self, means: Floats, spreads: Floats) -> tuple[Floats, Floats]:
        chances = np.column_stack([1 - means.sum(axis=1), means]).clip(0)[:, : len(self.values)]
        values = np.broadcast_to(self.values, chances.shape)
        return values, chances / chances.sum(axis=1, keepdims=True)


@dataclass(frozen=True)
class Plausible:
    """A joint distribution of the variables. Column `edges[v]` is the first of variable v."""

    variables: list[_Measurement | _Category]
    edges: Ints
    joint: gaussian.Gaussian

    @classmethod
    def learn(cls, schema: Schema, rows: Rows) -> Self:
        rows = rows.sample(_MOST_ROWS)
        variables: list[_Measurement | _Category] = []
        for field, x in zip(schema.fields, rows.values.T, strict=True):
            values, counts = np.unique(x[~np.isnan(x)], return_counts=True)
            if isinstance(field, Levels) or len(values) <= _FEW_VALUES:
                variables.append(_Category(values[np.argsort(-counts, kind="stable")[:N_VALUES]]))
            else:
                variables.append(_Measurement.of(values, counts))
        widths = np.array([variable.n_columns for variable in variables], np.intp)
        sources = masks.encode(np.eye(len(widths), dtype=bool)).repeat(widths, axis=0)
        # A Gaussian that has not quite settled is good enough here, and is not the user's model.
        with collect():
            joint = gaussian.fit(_columns(variables, rows), rows.masks, sources).gaussian
        return cls(variables, masks.offsets_of(widths), joint)

    @cached
    def _projection(self) -> gaussian.Projection:
        return gaussian.Projection(self.joint, np.eye(self.edges[-1]))

    def draw(self, rows: Rows, row: Ints, variable: Ints) -> tuple[Floats, Floats]:
        """Values and their chances, (gaps, N_VALUES), for the gaps at (`row`, `variable`).

        The chances are all 0 for a variable that was never observed.
        """
        scaler, blocks = self.joint.scaler, masks.group(rows.masks)
        x = scaler(_columns(self.variables, rows), np.arange(len(rows)))
        means, variances = self._projection(x, blocks)
        means = scaler.centre + means.T * scaler.spread
        spreads = np.sqrt(variances.clip(0)) * scaler.spread
        place = masks.inverse(blocks.rows)[row]
        pattern = blocks.block_of[place]
        values, chances = np.zeros((2, len(row), N_VALUES))
        for v in np.unique(variable):
            gaps, own = np.flatnonzero(variable == v), slice(*self.edges[v : v + 2])
            found, weights = self.variables[v].draw(
                means[place[gaps], own], spreads[pattern[gaps], own]
            )
            values[gaps, : found.shape[1]], chances[gaps, : found.shape[1]] = found, weights
        return values, chances


def _columns(variables: list[_Measurement | _Category], rows: Rows) -> Floats:
    parts = [variable.columns(x) for variable, x in zip(variables, rows.values.T, strict=True)]
    return np.hstack([np.empty((len(rows), 0)), *parts])
