"""Rows checked against their outcomes, and their sums, which add up over parts of the data."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from mdcp.arrays import Bools, Floats, Ints, Words
from mdcp.assessment.grouping import Grouping, number, share_of_cluster

_COUNTS = ("n", "n_covered", "n_infinite")


@dataclass(frozen=True)
class Checked:
    """One entry for each row that has an outcome.

    ``n_behind`` is the number of independent calibration rows that set the row's threshold.
    ``n_shared`` is what that number grows to on average over many patterns: infinite where each
    has rows of its own, and ``n_behind`` where all may have the same.
    """

    masks: Words
    covered: Bools
    size: Floats
    infinite: Bools
    n_behind: Floats
    n_shared: Floats
    guarantee: np.ndarray


@dataclass(frozen=True)
class Tally:
    """Sums for each cell: the rows that have the same keys, cluster and pattern."""

    grouping: Grouping
    masks: Words
    sums: dict[str, Floats]

    @classmethod
    def of(cls, rows: Checked, grouping: Grouping) -> Self:
        """Rows with a weight of zero are left out."""
        weight = np.ones(len(rows.covered)) if grouping.weights is None else grouping.weights
        finite = np.isfinite(rows.size)
        # Calibration gives a row's coverage a variance in proportion to 1 / (n + 2). One part of
        # it is shared with other patterns, and the rest is the pattern's own.
        shared = 1 / (rows.n_shared + 2)
        own = 1 / (rows.n_behind + 2) - shared
        sums = {
            "n": np.ones(len(weight)),
            "n_covered": rows.covered,
            "n_infinite": rows.infinite,
            "weight": weight,
            "covered": weight * rows.covered,
            "finite": weight * finite,
            "size": weight * np.where(finite, rows.size, 0),
            "square": weight**2,
            "missed_square": weight**2 * ~rows.covered,
            "shared_noise": weight * np.sqrt(shared),
            "own_noise": weight * np.sqrt(own.clip(0)),
        }
        kept = np.flatnonzero(weight)
        return cls._merged(
            replace(grouping, weights=None).take(kept),
            rows.masks[kept],
            {name: values[kept] for name, values in sums.items()},
        )

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """The tally of all the rows behind these."""
        return cls._merged(
            Grouping.join([part.grouping for part in parts]),
            np.concatenate([part.masks for part in parts]),
            {name: np.concatenate([part.sums[name] for part in parts]) for name in parts[0].sums},
        )

    @classmethod
    def _merged(cls, grouping: Grouping, row_masks: Words, sums: dict[str, Any]) -> Self:
        keys = [c for c in (*grouping.columns, grouping.clusters) if c is not None]
        ids, first = number(*row_masks.T, *(pd.factorize(key)[0] for key in keys))
        return cls(grouping.take(first), row_masks[first], _add(sums, ids, len(first)))

    def totals(self, group: Ints, n_groups: int) -> dict[str, Floats]:
        """The sums for groups of cells, with each cluster counting once. The noises are squared."""
        sums = self.sums
        if (clusters := self.grouping.cluster_ids()) is not None:
            share = share_of_cluster(clusters, sums["n"])
            sums = {name: v if name in _COUNTS else v * share for name, v in sums.items()}
            # A cluster's rows may all miss together, so they are one trial with their joint weight.
            joint = _joint(sums["weight"], group, clusters)
            sums["square"] = joint * sums["weight"]
            sums["missed_square"] = joint * (sums["weight"] - sums["covered"])
        # Errors add up fully within a pattern, whose rows share a threshold.
        own, shared = sums["own_noise"], sums["shared_noise"]
        noises = {
            "own_noise": own * _joint(own, group, *self.masks.T),
            "shared_noise": shared * _joint(shared, group),
        }
        return _add(sums | noises, group, n_groups)


def _add(sums: dict[str, Any], ids: Ints, count: int) -> dict[str, Floats]:
    return {name: np.bincount(ids, values, count) for name, values in sums.items()}


def _joint(values: Floats, *labels: np.ndarray) -> Floats:
    """For each cell, the sum over all the cells that have its labels."""
    ids, _ = number(*labels)
    return np.bincount(ids, values)[ids]
