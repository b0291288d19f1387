"""Means by group, with confidence limits that allow for clusters and weights."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.special import betaincinv, ndtri, stdtrit

from mdcp.arrays import Floats, Ints
from mdcp.assessment.grouping import Grouping, number, share_of_cluster, sum_by

CONFIDENCE = 0.95

_TAIL = (1 - CONFIDENCE) / 2
# Sums of weights carry rounding error. A smaller count or share than this is taken as none.
_SLACK = 1e-9


class Estimate(NamedTuple):
    """One entry for each group. NaN stands for what a group's rows cannot tell."""

    estimate: Floats
    conf_low: Floats
    conf_high: Floats


def once_per_case(function: Callable[..., Floats], *columns: Floats) -> Floats:
    """A slow element-wise function of counts. Thousands of small groups repeat a few cases."""
    ids, first = number(*(np.asarray(column, float).view(np.uint64) for column in columns))
    return function(*(column[first] for column in columns))[ids]


def clopper_pearson(share: Floats, trials: Floats) -> Estimate:
    """The exact interval for a share of independent trials, whose number need not be whole."""

    def lowest(hits: Floats, others: Floats) -> Floats:
        return np.where(hits <= _SLACK, 0.0, betaincinv(hits.clip(_SLACK), others + 1, _TAIL))

    hits, others = share * trials, (1 - share) * trials
    return Estimate(
        share, once_per_case(lowest, hits, others), 1 - once_per_case(lowest, others, hits)
    )


@dataclass(frozen=True)
class Sample:
    """Weighted rows in groups. A *unit*, the rows of one cluster in one group, is independent.

    ``weight`` sums to 1 in each group. Methods divide by zero for groups that cannot tell, so call
    them with NumPy's warnings off.
    """

    group: Ints
    n_groups: int
    weight: Floats
    unit: Ints
    group_of_unit: Ints

    @classmethod
    def of(cls, group: Ints, n_groups: int, grouping: Grouping) -> Self:
        """For rows with a positive weight."""
        weight = np.ones(len(group)) if grouping.weights is None else grouping.weights
        unit = first = np.arange(len(group))
        if (clusters := grouping.cluster_ids()) is not None:
            weight = weight * share_of_cluster(clusters)
            unit, first = number(group, clusters)
        return cls(group, n_groups, weight / np.bincount(group, weight)[group], unit, group[first])

    def take(self, rows: Ints) -> Self:
        """For all the rows of some groups."""
        return replace(self, group=self.group[rows], weight=self.weight[rows], unit=self.unit[rows])

    def largest(self, values: Floats) -> Floats:
        largest = np.full(self.n_groups, -np.inf)
        np.maximum.at(largest, self.group, values)
        return largest

    def total(self, values: np.ndarray) -> Floats:
        return sum_by(self.group, self.weight * values, self.n_groups)

    def mean(self, values: np.ndarray) -> Floats:
        # The weights' own sum is 1 only up to rounding, and a mean of ones must be exactly 1.
        return self.total(values) / np.bincount(self.group, self.weight, self.n_groups)

    def effective_rows(self) -> Floats:
        """How many equal rows each group is worth, by Kish's formula."""
        return 1 / self.total(self.weight)

    def effective_units(self, among: np.ndarray | float = 1.0) -> Floats:
        """How many equal units the marked rows are worth."""
        mass = self._by_unit(self.weight * among)
        return self._over_units(mass) ** 2 / self._over_units(mass**2)

    def margin(self, influence: Floats, leverage: Floats | None = None) -> Floats:
        """Half the width of the interval of an estimate whose error is the mean of ``influence``.

        This is the sandwich estimate. A unit pulls the estimate towards itself, and so hides the
        share ``leverage`` of its variance, which is put back. The t quantile has Satterthwaite's
        degrees of freedom, which are few where a few units make up most of the variance.
        """
        left = 1 - self._by_unit(self.weight if leverage is None else leverage)
        squares = self._by_unit(self.weight * influence) ** 2 / np.where(
            left > _SLACK, left, np.nan
        )
        variance, units = self._over_units(squares), np.bincount(self.group_of_unit)
        unevenness = self._over_units((squares / variance[self.group_of_unit]) ** 2) - 1 / units
        freedom = np.fmin(2 / unevenness.clip(_SLACK), units - 1)
        return stdtrit(freedom, 1 - _TAIL) * np.sqrt(variance)

    def share(self, hit: np.ndarray) -> Estimate:
        """The share of rows that are hits. For independent, equal rows the interval is exact."""
        share = self.mean(hit)
        margin = self.margin(hit - share[self.group])
        return as_share(share, margin, self.effective_units(), self.effective_rows())

    def unseen_share(self) -> Floats:
        """The upper limit for the share of an event that no row shows."""
        return 1 - _TAIL ** (1 / self.effective_rows())

    def _by_unit(self, values: Floats) -> Floats:
        return sum_by(self.unit, values, len(self.group_of_unit))

    def _over_units(self, values: Floats) -> Floats:
        return sum_by(self.group_of_unit, values, self.n_groups)


def as_share(share: Floats, margin: Floats, fewest: Floats, most: Floats) -> Estimate:
    """The interval of a share of as many trials as give this margin, after Korn and Graubard.

    A share of 0 or 1 shows no variance, and gets the ``fewest`` trials that it can be worth.
    """
    spread = share * (1 - share)
    trials = np.where(spread > _SLACK, spread * (ndtri(_TAIL) / margin) ** 2, 0)
    return clopper_pearson(share, np.fmax(np.minimum(trials, most), fewest))
