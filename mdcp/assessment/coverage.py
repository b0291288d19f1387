"""From a tally to a coverage table, with confidence limits and verdicts."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import betaincinv
from scipy.stats import hypergeom

from mdcp import masks, quantiles
from mdcp.arrays import Floats, Ints, Words
from mdcp.assessment.tally import PATTERN, Tally
from mdcp.errors import OptionError
from mdcp.frames import patterns
from mdcp.pipeline.settings import check_integer

CONFIDENCE = 0.95
# The chance that a valid method is flagged anywhere in one table.
FALSE_ALARMS = 0.05
OK, UNDERCOVERS = "ok", "undercovers"
MEAN_WIDTH, MEAN_SET_SIZE = "mean_width", "mean_set_size"

_COLUMNS = ("n", "n_covered", "coverage", "coverage_low", "coverage_high", "n_infinite", "verdict")
# Counts are carried as floats, and their rounding error must not move them past a whole number.
_SLACK = 1e-6
_MOST_BEHIND = 1e6


def check_grouping(names: list[Hashable], min_rows: Any, taken: Sequence[str] = ()) -> None:
    check_integer("min_rows", min_rows, 1)
    if min_rows != 1 and PATTERN not in names:
        raise OptionError('min_rows pools rare patterns, so it needs by="pattern". Leave it out.')
    for name in names:
        if name in (*_COLUMNS, MEAN_WIDTH, MEAN_SET_SIZE, *taken):
            raise OptionError(
                f"by={name!r} is also the name of a column of the result. Rename it in the data."
            )


@dataclass(frozen=True)
class Excerpt:
    """The part of a coverage table that fits on a page, with each row's mask.

    ``n_groups`` and ``n_flagged`` count in the whole table. The last row stands for ``n_pooled``
    patterns, if that is not 0.
    """

    table: pd.DataFrame
    masks: Words
    n_groups: int
    n_flagged: int
    n_pooled: int


@dataclass(frozen=True)
class Tables:
    """Makes coverage tables. ``size`` names their column of mean widths or set sizes."""

    variables: Sequence[str]
    level: float
    size: str

    def full(self, tally: Tally) -> pd.DataFrame:
        groups = _in_order(tally)
        chance, least = self._chances(groups)
        return self._frame(groups, chance < threshold(least))

    def excerpt(self, tally: Tally, most: int) -> Excerpt:
        """At most ``most`` groups: those flagged, then the largest. Other patterns are pooled."""
        groups = _in_order(tally)
        chance, least = self._chances(groups)
        flagged = chance < (bar := threshold(least))
        kept = np.sort(np.lexsort([-groups.sums["n"], ~flagged])[:most])
        shown = groups.take(kept)
        table, n_pooled = self._frame(shown, flagged[kept]), 0
        if tally.names == [PATTERN] and len(groups) > most:
            others = tally.take(np.flatnonzero(masks.find(shown.masks, tally.masks) < 0))
            rest = others.pooled(np.ones(len(others), bool)).without_units()
            n_pooled = len(groups) - most
            last = self._frame(rest, self._chances(rest)[0] < bar)
            last[PATTERN] = f"({n_pooled:,} other pattern{'s' * (n_pooled > 1)})"
            table = pd.concat([table, last], ignore_index=True)
        return Excerpt(table, shown.masks, len(groups), int(flagged.sum()), n_pooled)

    def _chances(self, groups: Tally) -> tuple[Floats, Floats]:
        """For each group, the chance of so few covered rows, and the chance of none at all."""
        coverage, trials = _rates(groups)
        n = (trials + _SLACK).astype(np.intp)
        covered = np.ceil(coverage * n - _SLACK).astype(np.intp)
        # Errors are taken to add up fully, as they do when the rows share one threshold.
        noise = np.maximum(groups.sums["noise"] / groups.sums["weight"], _MOST_BEHIND**-0.5)
        behind = (noise**-2 - 1 + _SLACK).astype(np.intp)
        ids, (covered, n, behind) = _distinct(covered, n, behind)
        chance, least = (chance_so_few(k, n, behind, self.level) for k in (covered, 0 * covered))
        return chance[ids], least[ids]

    def _frame(self, groups: Tally, flagged: np.ndarray) -> pd.DataFrame:
        sums, columns = groups.sums, {}
        for place, name in enumerate(groups.names):
            columns[name] = groups.keys[place]
            if name == PATTERN:
                labels = patterns.names(groups.masks, self.variables)
                labels[groups.keys[place].to_numpy()] = patterns.RARE
                columns[name] = patterns.text_column(labels)
        coverage, trials = _rates(groups)
        low, high = clopper_pearson(coverage * trials, trials)
        sized = sums["sized"] > 0
        columns |= {
            "n": sums["n"].astype(np.int64),
            "n_covered": sums["n_covered"].astype(np.int64),
            "coverage": coverage,
            "coverage_low": low,
            "coverage_high": high,
            self.size: np.where(sized, sums["size"] / np.where(sized, sums["sized"], 1), np.inf),
            "n_infinite": sums["n_infinite"].astype(np.int64),
            "verdict": patterns.text_column([OK, UNDERCOVERS], flagged.astype(np.intp)),
        }
        if "interval_score" in sums:
            columns["interval_score"] = sums["interval_score"] / sums["weight"]
        return pd.DataFrame(columns, copy=False)


def _rates(groups: Tally) -> tuple[Floats, Floats]:
    """The share covered, and the number of independent trials that it is worth (Kish's)."""
    sums = groups.sums
    return sums["covered"] / sums["weight"], sums["weight"] ** 2 / sums["square"]


def _in_order(tally: Tally) -> Tally:
    """Groups sorted by their keys, with gaps last. Patterns go commonest first, the pool last."""
    groups = tally.without_units()
    ranks: list[np.ndarray] = []
    for place, name in enumerate(groups.names):
        ranks.append(pd.factorize(groups.keys[place], sort=True)[0].astype(np.uint64))
        if name == PATTERN:
            ids, first = masks.number(masks.keyed(groups.masks, ranks[-1]))
            totals = np.bincount(ids, groups.sums["n"], len(first))
            totals[groups.keys[place].to_numpy()[first]] = 0
            ranks[-1] = masks.inverse(patterns.order(groups.masks[first], totals))[ids]
    return groups.take(np.lexsort(ranks[::-1])) if ranks else groups


def _distinct(*columns: np.ndarray) -> tuple[Ints, list[np.ndarray]]:
    """Each row's case, and the columns with each case once. Small groups repeat a few cases."""
    ids, first = masks.number(np.column_stack(columns).astype(float).view(np.uint64))
    return ids, [column[first] for column in columns]


def clopper_pearson(successes: Floats, trials: Floats) -> tuple[Floats, Floats]:
    ids, (successes, trials) = _distinct(successes, trials)
    tail, failures = (1 - CONFIDENCE) / 2, trials - successes
    low = betaincinv(np.maximum(successes, _SLACK), failures + 1, tail)
    high = betaincinv(successes + 1, np.maximum(failures, _SLACK), 1 - tail)
    return np.where(successes > _SLACK, low, 0.0)[ids], np.where(failures > _SLACK, high, 1.0)[ids]


def chance_so_few(covered: Ints, n: Ints, n_calibration: Ints, level: float) -> Floats:
    """The chance that an exactly valid method covers at most so many of n rows.

    With the threshold at the k-th of the calibration scores, that happens when at least k of the
    lowest k + covered of all the scores are calibration scores. Calibration rows that only lift
    coverage above the level are left out, because falling back to the level is no fault.
    """
    behind = np.maximum(n_calibration, quantiles.rows_needed(level))
    behind = quantiles.without_excess(behind, level)
    k = quantiles.rank(behind, level)
    return hypergeom.sf(k - 1, behind + n, behind, k + covered)


def threshold(least: Floats) -> float:
    """The chance below which a group is flagged, given the least that each group could show.

    False alarms are shared out among the groups (Bonferroni), but a group too small ever to reach
    its share needs none. That takes the smallest k for which at most k groups can reach 1 / k.
    """
    k = np.arange(1, len(least) + 2)
    able = np.searchsorted(np.sort(least), FALSE_ALARMS / k)
    return FALSE_ALARMS / int(k[able <= k][0])
