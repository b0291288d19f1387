"""How a fit reads a frame: learned once, and replayed on any rows."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from mdcp import frames, masks, threads
from mdcp.arrays import Floats, Ints
from mdcp.frames import Encoding, Table
from mdcp.frames.ranges import Ranges
from mdcp.models import Rows
from mdcp.outcomes import Outcome
from mdcp.pipeline.strata import Strata


def build(design: Encoding, table: Table, rows: Ints | slice) -> Rows:
    """Some rows of a table that ``design`` has read, as arrays."""
    matrix, missing = design.build(table, rows)
    # The commonest design is the numeric variables themselves.
    values = matrix if design.columns == design.variables else design.values(table, rows)
    unseen = None if table.has_unseen is None else table.has_unseen[rows]
    return Rows(matrix, masks.encode(missing), values, unseen=unseen)


@dataclass(frozen=True)
class Blueprint:
    """
    Attributes
    ----------
    formula
        As the user wrote it.
    ranges
        Of the training rows' values.
    groups, weights
        The names of those columns, if any.
    large_weight
        A weight that few training rows exceed. It stands in where a new row has none.
    other_columns
        The rest of the columns that the data had. A record's key is no typo if it is among them.
    """

    formula: str
    design: Encoding
    outcome: Outcome
    ranges: Ranges
    groups: Hashable | None = None
    weights: Hashable | None = None
    strata: Strata | None = None
    large_weight: float = 1.0
    other_columns: tuple[str, ...] = ()

    @property
    def variables(self) -> tuple[str, ...]:
        return self.design.variables

    def frame(self, data: Any) -> pd.DataFrame:
        """Any frame, or records, as a pandas frame whose columns `frames.column` can read."""
        strata = () if self.strata is None else map(str, self.strata.names)
        return frames.as_rows(data, (*self.variables, *strata), self.other_columns)

    def with_outcome(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The rows that have an outcome."""
        observed = self.outcome.response.observed(frame)
        return frame if observed.all() else frame[observed]

    def rows(self, frame: pd.DataFrame) -> Rows:
        """All of a frame's rows, without their outcomes."""
        return next(self.batches(frame, max(len(frame), 1)))[1]

    def batches(self, frame: pd.DataFrame, size: int) -> Iterator[tuple[slice, Rows]]:
        """A frame's rows, at most ``size`` at a time. No rows make one empty batch."""
        table = self.design.read(frame)
        frames.warn_unseen(table)
        weights = self._weights(frame)
        strata = None if self.strata is None else self.strata.read(frame)
        for span in threads.spans(len(frame), size) or [slice(0, 0)]:
            rows = build(self.design, table, span)
            yield (
                span,
                replace(
                    rows,
                    weights=None if weights is None else weights[span],
                    strata=None if strata is None else strata[span],
                    outlying=self.ranges.check(rows.values),
                ),
            )

    def _weights(self, frame: pd.DataFrame) -> Floats | None:
        if self.weights is None:
            return None
        weights = np.full(len(frame), self.large_weight)
        if frames.has_column(frame, self.weights):
            given = frames.column(frame, self.weights)
            known = ~frames.is_missing(given)
            weights[known] = frames.read_weights(given[known])
        return weights
