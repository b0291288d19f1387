"""Whether a group's coverage falls short of the level by more than chance explains.

Chance has two sources. The test rows are a sample, and so are the calibration rows: behind n of
them, the true coverage of an exactly valid method is Beta(level (n + 1), (1 - level) (n + 1)).
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import betainc, digamma, expit, log_expit, polygamma

from mdcp.arrays import Floats, Ints
from mdcp.assessment.uncertainty import once_per_case

# The chance that a valid method is flagged anywhere in one table.
FALSE_ALARMS = 0.05
VERDICTS = OK, UNDERCOVERS, TOO_FEW = "ok", "undercovers", "too_few"

# Where a density is evaluated, in standard deviations. More points buy digits in the far tail.
_GRID = np.linspace(-14, 14, 57)
# Calibration noise below that of so many rows is immaterial, and a limit keeps it finite.
_MOST_BEHIND = 1e6


@dataclass(frozen=True)
class Evidence:
    """For each group, the chance of so low a coverage, and the ``least`` that it could show."""

    chance: Floats
    least: Floats

    @classmethod
    def of(
        cls, coverage: Floats, trials: Floats, most: Floats, behind: Floats, level: float
    ) -> Self:
        """``behind`` counts independent calibration rows, and ``trials`` independent test rows.

        ``most`` is what the trials would be, had no row been covered.
        """
        # Misses that fall on heavy test rows fall on heavy calibration rows too. With fewer rows
        # than the lower limit a set is infinite, and so cannot miss.
        seen, at_best = np.clip([behind * trials / most, behind], level / (1 - level), _MOST_BEHIND)
        return cls(
            chance_so_few(coverage * trials, trials, seen, level),
            chance_so_few(np.zeros_like(most), most, at_best, level),
        )

    def bar(self) -> float:
        """The chance below which a group is flagged.

        False alarms are shared out among the groups (Bonferroni), but a group too small ever to
        reach its share needs none (Tarone). That takes the smallest k for which at most k groups
        can reach a k-th of them.
        """
        k = np.arange(1, len(self.least) + 2)
        able = np.searchsorted(np.sort(self.least), FALSE_ALARMS / k)
        return FALSE_ALARMS / int(k[able <= k][0])

    def verdicts(self, bar: float) -> Ints:
        """Places in ``VERDICTS``."""
        cases = {TOO_FEW: self.least >= bar, UNDERCOVERS: self.chance < bar}
        return np.select([*cases.values()], [*map(VERDICTS.index, cases)], VERDICTS.index(OK))


def chance_so_few(covered: Floats, trials: Floats, behind: Floats, level: float) -> Floats:
    """The chance that an exactly valid method covers at most so many trials: a beta-binomial tail.

    The counts need not be whole. At most c of n trials are covered when the (c + 1)-th smallest of
    n uniform numbers, which is Beta(c + 1, n - c), exceeds the true coverage.
    """

    def tail(covered: Floats, trials: Floats, behind: Floats) -> Floats:
        missed = trials - covered
        observed = np.array([covered + 1, np.where(missed > 0, missed, 1)])
        true = np.outer([level, 1 - level], behind + 1)
        return np.where(missed > 0, _exceeds(observed, true), 1.0)

    return once_per_case(tail, covered, trials, behind)


def _exceeds(first: Floats, second: Floats) -> Floats:
    """P(U > V) for independent beta variables, each given by its (2, n) parameters.

    The integral runs over the log-odds of the narrower one, where the other's distribution
    function is smooth. If that is V, it uses P(U > V) = P(1 - V > 1 - U).
    """
    spread = np.sqrt([polygamma(1, first).sum(axis=0), polygamma(1, second).sum(axis=0)])
    in_order = spread[0] <= spread[1]
    a, b = np.where(in_order, first, second[::-1])
    other = np.where(in_order, second, first[::-1])
    odds = digamma(a) - digamma(b) + np.outer(_GRID, spread.min(axis=0))
    log_density = a * log_expit(odds) + b * log_expit(-odds)
    density = np.exp(log_density - log_density.max(axis=0))
    return (density * betainc(*other, expit(odds))).sum(axis=0) / density.sum(axis=0)
