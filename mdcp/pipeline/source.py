"""The rows of a user's frame that can train or calibrate."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from mdcp import frames, masks
from mdcp.arrays import Bools, Floats, Ints
from mdcp.formula import Response
from mdcp.frames import Encoding, Table
from mdcp.frames.copies import copies
from mdcp.models import Rows
from mdcp.outcomes import Outcome, Part
from mdcp.pipeline.blueprint import build
from mdcp.pipeline.strata import Strata


@dataclass(frozen=True)
class Source:
    """The rows of a frame that have an outcome and some weight, by position.

    ``units`` numbers what must stay on one side of every split: each row's group, or else the
    rows that are copies of each other. It is None where each row is a unit of its own. ``frame`` is
    the one given, less any totals rows.
    """

    frame: pd.DataFrame
    rows: Ints
    weights: Floats | None
    units: Ints | None
    n_without_outcome: int
    n_zero_weight: int
    n_totals: int

    @classmethod
    def read(
        cls,
        frame: pd.DataFrame,
        response: Response,
        variables: Sequence[str],
        groups: Hashable | None,
        weights: Hashable | None,
    ) -> Self:
        names, n_given = [*response.variables, *variables], len(frame)
        frame = frames.without_totals(frame, names)
        rows, values = np.flatnonzero(response.observed(frame)), None
        n_labelled = len(rows)
        if weights is not None:
            values = frames.read_weights(frames.column(frame, weights).iloc[rows])
            rows, values = rows[values > 0], values[values > 0]
        if groups is None:
            units = copies(frame, names, rows)
        else:
            units = frames.read_groups(frames.column(frame, groups).iloc[rows])
        return cls(
            frame,
            rows,
            values,
            units,
            len(frame) - n_labelled,
            n_labelled - len(rows),
            n_given - len(frame),
        )

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def part(self) -> Part:
        return Part(self.frame, self.rows)

    def column(self, name: Hashable) -> pd.Series:
        return frames.column(self.frame, name).iloc[self.rows]

    def take(self, chosen: Bools | Ints) -> Self:
        weights = None if self.weights is None else self.weights[chosen]
        units = None if self.units is None else self.units[chosen]
        return replace(self, rows=self.rows[chosen], weights=weights, units=units)

    def numbered(self) -> tuple[Ints, Ints]:
        """Each row's unit, counted from 0, and the first row of each unit."""
        if self.units is None:
            return np.arange(len(self)), np.arange(len(self))
        return masks.number(self.units.astype(np.uint64)[:, None])

    def without_copies(self, groups: Hashable | None) -> Self:
        """The rows that may calibrate: all of each group, but one of each row's copies."""
        if groups is not None or self.units is None:
            return self
        return replace(self.take(self.numbered()[1]), units=None)

    def build(
        self, design: Encoding, table: Table, outcome: Outcome, strata: Strata | None
    ) -> Rows:
        """These rows as arrays, with their outcomes. ``design`` has read the frame as ``table``."""
        return replace(
            build(design, table, self.rows),
            y=outcome.modelled(outcome.read(self.frame)[self.rows]),
            weights=self.weights,
            groups=None if self.units is None else self.numbered()[0],
            strata=None if strata is None else strata.read(self.frame)[self.rows],
        )
