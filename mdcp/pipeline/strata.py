"""The named subgroups within which a fit calibrates."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from mdcp import frames, masks
from mdcp.arrays import Ints, Words
from mdcp.errors import LimitError
from mdcp.frames.cells import distinct, tally
from mdcp.frames.levels import UNSEEN, Levels

# Each stratum has a method of its own, and more than this many cannot all be large.
MAX_STRATA = 200


@dataclass(frozen=True)
class Strata:
    """``known`` has a row of level codes for each stratum. A gap is a value like any other."""

    names: tuple[Hashable, ...]
    levels: tuple[Levels, ...]
    known: Words

    @classmethod
    def learn(cls, names: Sequence[Hashable], columns: Sequence[pd.Series]) -> Self:
        present = [tally(*distinct(series)) for series in columns]
        _check_size(names, max(map(len, present)))
        levels = tuple(map(Levels.of, columns, present))
        keys = _keys(levels, columns)
        known = keys[masks.number(keys)[1]]
        _check_size(names, len(known))
        return cls(tuple(names), levels, known)

    def read(self, frame: pd.DataFrame) -> Ints:
        """Each row's stratum, or -1 for one that the fit never saw."""
        columns = [frames.column(frame, name) for name in self.names]
        return masks.find(self.known, _keys(self.levels, columns))


def _keys(levels: Sequence[Levels], columns: Sequence[pd.Series]) -> Words:
    codes = [each.encode(series, UNSEEN)[0] for each, series in zip(levels, columns, strict=True)]
    return np.column_stack(codes).astype(np.uint64)


def _check_size(names: Sequence[Hashable], count: int) -> None:
    if count > MAX_STRATA:
        raise LimitError(
            f"strata={list(names)} makes {count:,} or more subgroups, and the limit is "
            f"{MAX_STRATA}. Cut a measurement into a few bands with pd.cut, or use groups=."
        )
