"""Rows checked against their outcomes, and their sums, which add up over parts of the data."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from mdcp.arrays import Bools, Floats, Ints, Words
from mdcp.assessment.grouping import Grouping, number, share_of_cluster, sum_by

# The power of the weights in each sum, where it is not 1.
_POWERS = {"n": 0, "n_covered": 0, "n_infinite": 0, "square": 2, "missed_square": 2}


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
    """Sums for each cell: the rows that have the same keys, cluster and pattern.

    Weights are in units of the ``heaviest``, so that their squares neither overflow nor vanish.
    """

    grouping: Grouping
    masks: Words
    sums: dict[str, Floats]
    heaviest: float

    @classmethod
    def of(cls, rows: Checked, grouping: Grouping) -> Self:
        """For rows with a positive weight."""
        weight = np.ones(len(rows.covered)) if grouping.weights is None else grouping.weights
        weight = weight / (heaviest := weight.max(initial=0))
        finite = np.isfinite(rows.size)
        # Calibration gives a row's coverage a variance in proportion to 1 / (n + 2). One part of
        # it is shared with other patterns, and the rest is the pattern's own.
        shared = 1 / (rows.n_shared + 2)
        own = 1 / (rows.n_behind + 2) - shared
        sums: dict[str, Any] = {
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
        return cls(replace(grouping, weights=None), rows.masks, sums, heaviest)._merged()

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """The tally of all the rows behind these."""
        heaviest = max(part.heaviest for part in parts)
        sums = [_scaled(part.sums, part.heaviest / (heaviest or 1)) for part in parts]
        return cls(
            Grouping.join([part.grouping for part in parts]),
            np.concatenate([part.masks for part in parts]),
            {name: np.concatenate([each[name] for each in sums]) for name in sums[0]},
            heaviest,
        )._merged()

    def _merged(self) -> Self:
        keys = [c for c in (*self.grouping.columns, self.grouping.clusters) if c is not None]
        ids, first = number(*self.masks.T, *(pd.factorize(key)[0] for key in keys))
        sums = _add(self.sums, ids, len(first))
        return replace(self, grouping=self.grouping.take(first), masks=self.masks[first], sums=sums)

    def totals(self, group: Ints, n_groups: int) -> dict[str, Floats]:
        """The sums for groups of cells, with each cluster counting once. The noises are squared."""
        sums = self.sums
        if (clusters := self.grouping.cluster_ids()) is not None:
            sums = _scaled(sums, share_of_cluster(clusters, sums["n"]))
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


def _scaled(sums: dict[str, Floats], factor: Floats | float) -> dict[str, Floats]:
    """The sums with every weight multiplied by a factor."""
    return {name: values * factor ** _POWERS.get(name, 1) for name, values in sums.items()}


def _add(sums: dict[str, Any], ids: Ints, count: int) -> dict[str, Floats]:
    return {name: sum_by(ids, values, count) for name, values in sums.items()}


def _joint(values: Floats, *labels: np.ndarray) -> Floats:
    """For each cell, the sum over all the cells that have its labels."""
    ids, _ = number(*labels)
    return sum_by(ids, values)[ids]
