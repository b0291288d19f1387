"""Scores for labels, from a model's probabilities."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from mdcp.arrays import Floats, Ints
from mdcp.calibration import Side

LabelScore = Literal["lac", "aps", "raps"]

# RAPS adds this penalty for each rank past the free ones.
_RAPS_PENALTY, _RAPS_FREE_RANKS = 0.05, 2
# Sums in different orders differ by rounding, which must not break a tie with a calibration row.
_ROUNDING = 1e-13


def _total(kind: LabelScore, likelier: Floats, n_likelier: Ints) -> Floats:
    if kind == "aps":
        return likelier
    return likelier + _RAPS_PENALTY * np.maximum(n_likelier + 1 - _RAPS_FREE_RANKS, 0)


def scores_of(kind: LabelScore, chances: Floats, labels: Ints | int) -> Floats:
    """One label's score for each column.

    LAC is 1 - p(label). APS is the probability of all likelier labels, and RAPS penalises rank.
    """
    own = chances[labels, np.arange(chances.shape[1])]
    if kind == "lac":
        return 1 - own
    likelier = chances > own
    return _total(kind, np.einsum("ij,ij->j", chances, likelier), likelier.sum(axis=0))


def candidate_scores(kind: LabelScore, chances: Floats, only: int | None = None) -> Floats:
    """(labels, columns): the score that each label would have, or ``only`` one of them."""
    if only is not None:
        return scores_of(kind, chances, only)[None] - _ROUNDING * (kind != "lac")
    if kind == "lac":
        return 1 - chances
    by_row = np.negative(chances.T, order="C")
    order = np.argsort(by_row, axis=1) + len(chances) * np.arange(len(by_row))[:, None]
    ranked = by_row.take(order)
    # Labels that tie share the place of the first.
    place = np.where(np.diff(ranked, prepend=-2.0) > 0, np.arange(len(chances)), 0)
    likelier = np.where(place > 0, ranked - np.cumsum(ranked, axis=1), 0)
    place, likelier = (np.maximum.accumulate(each, axis=1) for each in (place, likelier))
    by_row.put(order, _total(kind, likelier, place) - _ROUNDING)
    return by_row.T


@dataclass(frozen=True)
class LabelScorer:
    kind: LabelScore
    y: Ints
    n_kinds: int
    lenient = None

    def __call__(self, outputs: Floats, rows: Ints, side: Side = "both") -> Floats:
        return scores_of(self.kind, outputs, self.y[rows])

    def errors(self, outputs: Floats, rows: Ints) -> Floats:
        return outputs - (np.arange(len(outputs))[:, None] == self.y[rows])

    def kinds(self, outputs: Floats, rows: Ints) -> Ints:
        return self.y[rows]
