"""Rows checked against their outcomes, and their sums by group, which add up over parts of data."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from mdcp import frames, masks
from mdcp.arrays import Bools, Floats, Ints, Words
from mdcp.errors import InputTypeError
from mdcp.frames import patterns
from mdcp.frames.cells import distinct

By = Hashable | Sequence[Hashable] | None

PATTERN, N_MISSING, CLASS = "pattern", "n_missing", "class"
UNIT = "unit"


@dataclass(frozen=True)
class Checked:
    """One entry for each row that has an outcome.

    ``n_behind`` is the number of independent calibration rows that set the row's threshold.
    ``guarantee`` holds values of ``Guarantee``. ``interval_score`` is None in classification.
    """

    masks: Words
    covered: Bools
    size: Floats
    infinite: Bools
    n_behind: Floats
    guarantee: np.ndarray
    interval_score: Floats | None = None

    @classmethod
    def gather(cls, parts: Sequence["Checked"], rows: Sequence[Ints]) -> "Checked":
        """Join parts that hold each row once, into row order."""
        order = masks.inverse(np.concatenate(rows))
        fields = zip(*(vars(part).values() for part in parts), strict=True)
        joined: list[Any] = [None if f[0] is None else np.concatenate(f)[order] for f in fields]
        return cls(*joined)


def read_names(option: str, given: Any) -> list[Hashable]:
    """An option that is one name, a list of them, or None for no name."""
    several = isinstance(given, list | tuple | pd.Index)
    names = [] if given is None else list(given) if several else [given]
    if not all(isinstance(name, Hashable) for name in names):
        raise InputTypeError(
            f"{option} must be the name of a column or a list of names, not a "
            f"{type(given).__name__} of values. Add the values to the data as a column."
        )
    return list(dict.fromkeys(names))


def _as_key(series: pd.Series) -> pd.Series:
    """A column on a fresh index, with text read as a fit reads it: trimmed, and blank as a gap."""
    series = series.reset_index(drop=True)
    if series.dtype.kind in "iufbmM":
        return series
    codes, values = distinct(series)
    first = np.unique(codes[codes >= 0], return_index=True)
    if series[codes >= 0].iloc[first[1]].tolist() == [values[code] for code in first[0].tolist()]:
        return series
    return pd.Series(np.array(values, object)[codes]).infer_objects()


@dataclass(frozen=True)
class Grouping:
    """How checked rows are summed: by which keys, in which clusters, with which weights.

    ``columns`` holds, for each name, the column behind it; None where it follows from the masks.
    """

    names: list[Hashable]
    columns: list[pd.Series | None]
    units: pd.Series | None = None
    weights: Floats | None = None

    @classmethod
    def read(
        cls,
        frame: pd.DataFrame,
        names: list[Hashable],
        classes: pd.Series | None,
        groups: Hashable | None,
        weights: Hashable | None,
    ) -> Self:
        """A column called "class" goes before the outcome's ``classes``."""

        def column(name: Hashable) -> pd.Series | None:
            if name in (PATTERN, N_MISSING):
                return None
            if name == CLASS and classes is not None and name not in frame.columns:
                return classes
            return _as_key(frames.column(frame, name))

        return cls(
            names,
            [column(name) for name in names],
            None if groups is None else _as_key(frames.column(frame, groups)),
            None if weights is None else frames.read_weights(frames.column(frame, weights)),
        )

    def tally(self, rows: Checked) -> "Tally":
        n = len(rows.covered)
        keys: dict[Hashable, Any] = {}
        for place, (name, column) in enumerate(zip(self.names, self.columns, strict=True)):
            if column is not None:
                keys[place] = column
            else:
                is_pattern = name == PATTERN
                keys[place] = (
                    np.zeros(n, bool) if is_pattern else patterns.count_missing(rows.masks)
                )
        if self.units is not None:
            keys[UNIT] = self.units
        weight = np.ones(n) if self.weights is None else self.weights
        finite = np.isfinite(rows.size)
        sums = {
            "n": np.ones(n),
            "n_covered": rows.covered,
            "n_infinite": rows.infinite,
            "weight": weight,
            "square": weight**2,
            "covered": weight * rows.covered,
            "sized": weight * finite,
            "size": weight * np.where(finite, rows.size, 0),
            # The standard error that a row's coverage has from calibration is proportional to this.
            "noise": weight * (rows.n_behind + 1) ** -0.5,
        }
        if rows.interval_score is not None:
            sums["interval_score"] = weight * rows.interval_score
        row_masks = rows.masks if PATTERN in self.names else np.zeros((n, 1), np.uint64)
        tally = Tally(self.names, pd.DataFrame(keys, pd.RangeIndex(n)), row_masks, sums)
        return (tally if weight.all() else tally.take(np.flatnonzero(weight))).merged()


@dataclass(frozen=True)
class Tally:
    """Sums for cells of rows.

    ``keys`` has a column for the place of each name, and ``UNIT`` if rows come in clusters.
    Patterns are told apart by ``masks``; their own column says whether they have been pooled.
    """

    names: list[Hashable]
    keys: pd.DataFrame
    masks: Words
    sums: dict[str, np.ndarray]

    def __len__(self) -> int:
        return len(self.masks)

    def take(self, cells: Ints) -> Self:
        keys = self.keys.take(cells).reset_index(drop=True)
        sums = {name: values[cells] for name, values in self.sums.items()}
        return replace(self, keys=keys, masks=self.masks[cells], sums=sums)

    def merged(self) -> Self:
        """One cell for each distinct combination of keys."""
        codes = [pd.factorize(column)[0] for _, column in self.keys.items()]
        ids, first = masks.number(masks.keyed(self.masks, *codes))
        sums = {name: np.bincount(ids, values, len(first)) for name, values in self.sums.items()}
        return replace(replace(self, sums={}).take(first), sums=sums)

    def pooled(self, cells: Bools) -> Self:
        """With the patterns of these cells merged into one."""
        if not cells.any():
            return self
        keys = self.keys.copy()
        keys[self.names.index(PATTERN)] = cells
        return replace(self, keys=keys, masks=self.masks * ~cells[:, None]).merged()

    def pool_rare(self, min_rows: int) -> Self:
        """With the patterns that have fewer than ``min_rows`` rows in all merged into one."""
        if min_rows <= 1:
            return self
        ids, _ = masks.number(self.masks)
        return self.pooled((np.bincount(ids, self.sums["n"]) < min_rows)[ids])

    def without_units(self) -> Self:
        """Summed over clusters. A cluster's rows may all miss together, so they are one trial."""
        if UNIT not in self.keys.columns:
            return self
        sums = {**self.sums, "square": self.sums["weight"] ** 2}
        return replace(self, keys=self.keys.drop(columns=UNIT), sums=sums).merged()


def add_up(*tallies: Tally) -> Tally:
    """The tally of all the rows behind these."""
    # An empty part may have guessed other types for its keys.
    parts = [tally for tally in tallies if len(tally)] or [tallies[0]]
    return Tally(
        parts[0].names,
        pd.concat([part.keys for part in parts], ignore_index=True),
        np.concatenate([part.masks for part in parts]),
        {name: np.concatenate([part.sums[name] for part in parts]) for name in parts[0].sums},
    ).merged()
