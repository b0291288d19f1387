"""Which rows make up each group of a table, and how much each row counts."""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd

from mdcp import frames, masks
from mdcp.arguments import check_integer, read_names
from mdcp.arrays import Floats, Ints, Words
from mdcp.errors import OptionError
from mdcp.frames import patterns
from mdcp.frames.cells import distinct

By = Hashable | Sequence[Hashable] | None
T = TypeVar("T")

PATTERN, N_MISSING, CLASS = "pattern", "n_missing", "class"


def read_by(by: By, min_rows: Any = 1, taken: Collection[str] = ()) -> list[Hashable]:
    """The names to group by. The result has other columns, whose names are ``taken``."""
    names = read_names("by", by)
    check_integer("min_rows", min_rows, 1)
    if min_rows != 1 and PATTERN not in names:
        raise OptionError('min_rows pools rare patterns, so it needs by="pattern". Leave it out.')
    for name in names:
        if name in taken:
            raise OptionError(
                f"by={name!r} is also the name of a column of the result. Rename it in the data."
            )
    return names


def concatenated(parts: Sequence[T]) -> T:
    """Dataclasses whose arrays have an entry for each row, end to end."""
    names = vars(parts[0])
    return type(parts[0])(*(np.concatenate([vars(p)[name] for p in parts]) for name in names))


def number(*labels: np.ndarray) -> tuple[Ints, Ints]:
    """Number the distinct combinations of labels. Return each row's number, and the first rows."""
    return masks.number(np.column_stack([label.astype(np.uint64) for label in labels]))


@dataclass(frozen=True)
class Groups:
    """``ids`` gives each row's group. Each key, and ``masks``, has an entry per group, in order.

    A mask shows gaps only where the group is one pattern.
    """

    ids: Ints
    keys: dict[Hashable, Any]
    masks: Words

    def __len__(self) -> int:
        return len(self.masks)


@dataclass(frozen=True)
class Grouping:
    """The keys to group rows by, and the rows' clusters and weights.

    ``columns`` holds, for each name, the column behind it; None where it follows from the masks.
    Patterns with fewer than ``min_rows`` rows are pooled.
    """

    names: list[Hashable]
    columns: list[pd.Series | None]
    clusters: pd.Series | None = None
    weights: Floats | None = None
    min_rows: int = 1

    @classmethod
    def read(
        cls,
        frame: pd.DataFrame,
        names: list[Hashable],
        classes: pd.Series | None,
        groups: Hashable | None,
        weights: Hashable | None,
        min_rows: int = 1,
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
            None if groups is None else _as_clusters(frames.column(frame, groups)),
            None if weights is None else frames.read_weights(frames.column(frame, weights)),
            min_rows,
        )

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """The rows of all the parts, in order."""

        def joined(columns: Sequence[Any]) -> Any:
            return None if columns[0] is None else pd.concat(columns, ignore_index=True)

        weights: list[Any] = [part.weights for part in parts]
        return replace(
            parts[0],
            columns=[joined(same) for same in zip(*(part.columns for part in parts), strict=True)],
            clusters=joined([part.clusters for part in parts]),
            weights=None if weights[0] is None else np.concatenate(weights),
        )

    def take(self, rows: Ints) -> Self:
        def taken(column: pd.Series | None) -> pd.Series | None:
            return None if column is None else column.take(rows).reset_index(drop=True)

        return replace(
            self,
            columns=[taken(column) for column in self.columns],
            clusters=taken(self.clusters),
            weights=None if self.weights is None else self.weights[rows],
        )

    def cluster_ids(self) -> Ints | None:
        return None if self.clusters is None else pd.factorize(self.clusters)[0]

    def groups(self, row_masks: Words, variables: Sequence[str], n: Floats | None = None) -> Groups:
        """Groups sorted by their keys, with gaps last. Patterns go commonest first, the pool last.

        ``n`` is the number of rows that each entry stands for, if not one.
        """
        shown = np.zeros_like(row_masks)
        pooled = np.zeros(len(row_masks), bool)
        ranks: list[np.ndarray] = [np.zeros(len(row_masks), np.intp)]
        values: dict[Hashable, pd.Series | None] = dict(zip(self.names, self.columns, strict=True))
        for name, column in values.items():
            if name == PATTERN:
                ids, first = masks.number(row_masks)
                totals = np.bincount(ids, n, len(first))
                pooled = (totals < self.min_rows)[ids]
                shown = row_masks * ~pooled[:, None]
                rank = masks.inverse(patterns.order(row_masks[first], totals))[ids]
                ranks.append(np.where(pooled, len(first), rank))
                continue
            if name == N_MISSING:
                values[name] = column = pd.Series(patterns.count_missing(row_masks))
            # A gap has the code -1, which is the largest number when unsigned.
            ranks.append(pd.factorize(column, sort=True)[0].astype(np.uint64))
        ids, first = number(*ranks)
        order = np.lexsort([rank[first] for rank in reversed(ranks)])
        first = first[order]
        keys = {}
        for name, column in values.items():
            if column is None:
                labels = patterns.names(shown[first], variables)
                keys[name] = patterns.text_column(np.where(pooled[first], patterns.RARE, labels))
            else:
                keys[name] = column.take(first).reset_index(drop=True)
        return Groups(masks.inverse(order)[ids], keys, shown[first])


def sum_by(ids: Ints, values: np.ndarray, count: int = 0) -> Floats:
    """The sum of the values for each id, of which there are at least ``count``."""
    return np.bincount(ids, values, count).astype(float, copy=False)


def share_of_cluster(clusters: Ints, n: Floats | None = None) -> Floats:
    """1 / (the size of each row's cluster), so that every cluster counts once.

    The guarantee is for a row drawn at random from a new cluster, and this is its chance of being
    drawn. The size is that of the whole cluster, also in a group that holds only some of its rows.
    """
    return 1 / np.bincount(clusters, n)[clusters]


def _as_clusters(series: pd.Series) -> pd.Series:
    """Clusters keep their names, which tell them apart across parts of the data."""
    frames.read_groups(series)  # refuses gaps
    return _as_key(series)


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
