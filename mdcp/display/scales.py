"""What a chart shows and on what scale, whether matplotlib draws it or the report does."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from mdcp.display import wording

# Steps between ticks, in percent. The first that gives few enough ticks is used.
_STEPS, _MOST_STEPS = (0.1, 0.2, 0.5, 1, 2, 5, 10, 20), 5
# A coverage scale reaches at least this far below the target.
_BELOW_TARGET = 0.05


@dataclass(frozen=True)
class Scale:
    """An axis of shares, which starts and ends on a tick."""

    ticks: list[float]

    @classmethod
    def spanning(cls, low: float, high: float) -> Self:
        for step in _STEPS:
            first, last = math.floor(100 * max(low, 0) / step), math.ceil(100 * high / step)
            if last - first <= _MOST_STEPS:
                break
        return cls([k * step / 100 for k in range(first, max(last, first + 1) + 1)])

    @classmethod
    def of_coverage(cls, table: pd.DataFrame, level: float) -> Self:
        return cls.spanning(min(table["coverage_low"].min(), level - _BELOW_TARGET), 1)

    @classmethod
    def of_reliability(cls, table: pd.DataFrame, reach: str = "conf_high") -> Self:
        """For both axes, up to the column ``reach``. A rare event would be a speck beside 1."""
        return cls.spanning(0, table[["predicted", reach]].max(axis=None))

    def place(self, value: float, start: float, end: float) -> float:
        """Where a share lies, if the scale is drawn from ``start`` to ``end``."""
        return start + (end - start) * (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])


def curves(
    table: pd.DataFrame, names: Sequence[Hashable], most: int
) -> list[tuple[str, pd.DataFrame]]:
    """The curves of a reliability table that have the most events, each with its name."""
    curve, labels = pd.factorize(pd.Series(wording.keys(table, names)))
    events = np.bincount(curve, table["n"] * table["observed"])
    kept = np.sort(np.argsort(-events, kind="stable")[:most])
    return [(labels[k], table[curve == k]) for k in kept]
