"""Conformity scores, and the sets that a threshold on them gives.

A set is held as its *reach*, a few numbers that grow with the threshold s along straight lines:
(-lower, upper) for an interval, and per label the amount by which s exceeds the label's score.
The union of two sets is then the larger reach, and every method serves both kinds of outcome.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from mdcp.arrays import Floats
from mdcp.distribution import quantiles

LABEL_SCORES = ("lac", "aps", "raps")
# RAPS adds this penalty for each rank past the free ones.
_RAPS_PENALTY, _RAPS_FREE_RANKS = 0.05, 2


class Score(Protocol):
    @property
    def is_interval(self) -> bool: ...

    def __call__(self, outputs: Floats, y: np.ndarray) -> Floats:
        """How badly each outcome fits a model's outputs."""

    def lines(self, outputs: Floats) -> tuple[Floats, Floats]:
        """(shift, slope): a threshold s has the reach ``shift + slope * s``, one column per row."""

    def errors(self, outputs: Floats, y: np.ndarray) -> Floats:
        """The predictions less the truth, one column per row."""


class IntervalScore:
    """max((low - y) / scale_low, (y - high) / scale_high)."""

    is_interval = True

    def __init__(self, grid: Floats) -> None:
        self.grid = grid

    def __call__(self, outputs: Floats, y: np.ndarray) -> Floats:
        shift, slope = self.lines(outputs)
        return ((np.stack([-y, y]) - shift) / slope).max(axis=0)

    def lines(self, outputs: Floats) -> tuple[Floats, Floats]:
        q = quantiles(self.grid, outputs[1:], np.array([[-2.645], [-1.645], [1.645], [2.645]]))
        return np.stack([-q[1], q[2]]), np.stack([q[1] - q[0], q[3] - q[2]]) + 1e-12

    def errors(self, outputs: Floats, y: np.ndarray) -> Floats:
        return outputs[:1] - y


@dataclass(frozen=True)
class LabelScore:
    """LAC is 1 - p(label). APS is the probability of all likelier labels; RAPS penalises rank.

    With ``only``, the reach covers that one label.
    """

    kind: str
    only: int | None = None
    is_interval = False

    def __call__(self, outputs: Floats, y: np.ndarray) -> Floats:
        own = outputs[y, np.arange(outputs.shape[1])]
        if self.kind == "lac":
            return 1 - own
        scores, rank = np.zeros(len(own)), np.ones(len(own))
        for chance in outputs:
            scores += chance * (chance > own)
            rank += chance > own
        if self.kind == "raps":
            scores += _RAPS_PENALTY * np.maximum(rank - _RAPS_FREE_RANKS, 0)
        return scores

    def lines(self, outputs: Floats) -> tuple[Floats, Floats]:
        labels = range(len(outputs)) if self.only is None else [self.only]
        shift = -np.stack([self(outputs, np.array(label)) for label in labels])
        return shift, np.broadcast_to(1.0, shift.shape)

    def errors(self, outputs: Floats, y: np.ndarray) -> Floats:
        return outputs - (np.arange(len(outputs))[:, None] == y)
