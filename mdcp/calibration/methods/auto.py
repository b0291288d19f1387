"""The default: a pattern's own rows where it is common, borrowed and pooled rows where it is rare.

docs/methods.md has the proof. It needs every choice here to depend on the calibration rows
through their masks alone.
"""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mdcp import masks, quantiles
from mdcp.arrays import Bools, Floats, Ints, Words
from mdcp.caching import cached
from mdcp.calibration.cells import Cells
from mdcp.calibration.comparison import Comparison
from mdcp.calibration.method import MCAR, Choice, Guarantee, Method, Setup
from mdcp.calibration.methods.exact import Exact
from mdcp.calibration.methods.mondrian import Mondrian
from mdcp.calibration.remasked import Batch, Remasker
from mdcp.calibration.sample import Query, Sample
from mdcp.calibration.worth import variable_worth
from mdcp.masks import Blocks
from mdcp.models.base import generator

# Numbers of rows are given by the scores that they hold above the threshold, so that they grow
# with the level: at 0.9, 2 means 19 rows, 4 means 39 and 20 means 199. More rows give a steadier
# threshold. They also cost time, or variables that must be hidden to admit them.
_OWN = 2
_FEWEST_BORROWED, _PLENTY_BORROWED, _MOST_BORROWED = 2, 4, 20
# The noise in a quantile adds about this share to the interval score, over the scores above it.
_QUANTILE_NOISE = 0.1
# A pool of few rows may give up this much average coverage, so as not to set the width.
_POOL_BUDGET = 0.01
# Under weights, the borrowed rows outweigh a heavy new row with this margin.
_WEIGHT_MARGIN = 1.5
# Searching more rows than this for donors costs more time than their gaps save width.
_MOST_DONORS = 1 << 15
# A service asks for one row at a time, so the routes of this many patterns are kept.
_KEPT_ROUTES = 1_024

# For each pattern: its own cell, whether that is common, the mask that it is compared under, and
# with how many rows.
_Route = tuple[Ints, Bools, Words, Ints]


def common_rows(level: float) -> int:
    """The calibration rows that a pattern needs to be calibrated on its own."""
    return quantiles.rows_needed(level, _OWN)


@dataclass(frozen=True)
class _Plan:
    """What one level fixes."""

    level: float
    common: Bools  # per cell of the Mondrian partition
    pool: Cells
    pooled: bool  # whether the pool can widen a set at all
    spare: float  # by how many rows the pool's rank is lowered
    often_missing: Words  # the variables that enough rows lack for a common pattern
    fewest: int  # rows to borrow
    plenty: int
    most: int


class Auto(Method):
    """The rows are chosen for the fit's level, and serve every level that they are enough for."""

    guarantee = Guarantee.PATTERN_IF_MCAR
    citations = Exact.citations
    splits_by_pattern = needs_independent_rows = True

    def __init__(self, sample: Sample, setup: Setup) -> None:
        super().__init__(sample, setup)
        self.own = Mondrian(sample, setup)
        self.lacking = masks.decode(sample.masks, sample.n_variables).sum(axis=0)
        self._plans: dict[int, _Plan] = {}
        self._route_of_one = functools.lru_cache(_KEPT_ROUTES)(self._route_from_bytes)

    @classmethod
    def learn(cls, training: Callable[[int], Sample], shape: tuple[int, int]) -> Floats:
        return variable_worth(training, *shape)

    @classmethod
    def rule(cls, setup: Setup, units: str) -> str:
        return (
            f"A pattern of gaps with at least {common_rows(setup.level)} calibration {units} was "
            "calibrated on these alone. A rarer pattern borrowed the rows of other patterns, with "
            "the same variables hidden in them and in the new row (missing-data augmentation), and "
            "its result was widened where the rare patterns' own rows, pooled, called for more. "
            "A threshold for intervals that was well below the model's own could be raised toward "
            "it, which only adds coverage."
        )

    @classmethod
    def scope(cls, setup: Setup, units: str) -> str:
        return (
            "in each pattern of missing values: whatever caused the gaps where the pattern has "
            f"{common_rows(setup.level)} or more calibration {units}, and otherwise {MCAR}"
        )

    @cached
    def ranking(self) -> Ints:
        """The variables, from the most worth keeping for the rows that keeping it loses."""
        rows_lost = -np.log1p(-(self.lacking + 0.5) / (len(self.sample) + 1))
        return np.argsort(-self.setup.learned / rows_lost, kind="stable")

    @cached
    def borrower(self) -> Remasker:
        """The rows that may be borrowed, with the most gaps first: the nearest patterns."""
        sample = self.sample
        # A fixed shuffle keeps the order of the user's frame from deciding which rows are used.
        rows = generator(0, "donors").permutation(len(sample))
        gaps = masks.decode(sample.masks[rows], sample.n_variables).sum(axis=1, dtype=np.int16)
        return Remasker(sample.take(rows[np.argsort(-gaps, kind="stable")][-_MOST_DONORS:]))

    def _plan(self, step: int) -> _Plan:
        """The plan for the fit's level, with the chance of a miss halved ``step`` times."""
        if (plan := self._plans.get(step)) is not None:
            return plan
        level = 1 - (1 - self.setup.level) / 2**step
        sample, cell_of, sizes = self.sample, self.own.cell_of, self.own.cells.sizes
        needed, enough = functools.partial(quantiles.rows_needed, level), common_rows(level)
        allocated = sample.allocated[sample.position]
        given_rows = np.bincount(cell_of, allocated, len(sizes)) > 0
        # Rows with an unseen level may have left a pattern that the split gave enough.
        common = (sizes >= enough) | given_rows & (sizes >= needed(1)) & (step == 0)
        n = min(len(sample), _MOST_DONORS)
        # A small sample lends a third of its rows at least, rather than hide most variables.
        fewest = min(needed(_FEWEST_BORROWED), needed(max(1, int(n * (1 - level) / 3))))
        if sample.masses is not None and n:
            outweighs = needed(1) * self.setup.large_weight
            common &= self.own.cells.reference.totals >= outweighs
            mean = max(float(sample.masses.mean()), _WEIGHT_MARGIN * outweighs / n)
            fewest = max(fewest, math.ceil(_WEIGHT_MARGIN * outweighs / mean))
        # A pattern with just enough rows would be rare if one of them were the new row.
        pooled = np.flatnonzero((~common | (sizes == enough) & ~given_rows)[cell_of])
        plenty = max(needed(_PLENTY_BORROWED), fewest)
        spare = _POOL_BUDGET * (sample.n_drawn + 1) if len(pooled) < enough else 0
        self._plans[step] = plan = _Plan(
            level,
            common,
            Cells(sample.take(pooled)),
            len(pooled) > 0 and bool(quantiles.rank(np.array(len(pooled)), level, spare) > 0),
            spare,
            masks.encode(self.lacking[None] >= enough),
            min(fewest, n),
            plenty,
            max(needed(_MOST_BORROWED), quantiles.rows_needed(0.9, _MOST_BORROWED), fewest),
        )
        return plan

    def choose(self, query: Query, patterns: Blocks, level: float, step: int = 0) -> Choice:
        plan, keys = self._plan(step), query.keys(patterns)
        cell, common, grown, counts = (
            self._route_of_one(keys.tobytes(), step) if len(keys) == 1 else self._route(keys, plan)
        )
        counts, rare, pool = counts.copy(), ~common, int(plan.pool.sizes[0])
        guarantee = np.where(common, int(Guarantee.PATTERN), int(Guarantee.PATTERN_IF_MCAR))
        n_shared = np.where(common, np.inf, np.maximum(counts, pool))
        ready: list[Comparison] = []
        batches: list[Batch] = []

        def add(chosen: Bools, extra: bool) -> None:
            if (own := chosen & common).any():
                comparison = self.own.cells.compare(query, patterns.where(own), cell[own])
                ready.append(replace(comparison, extra=extra, steadied=True))
            if (lent := chosen & rare).any():
                found = self._batches(query, patterns.where(lent), grown[lent], counts[lent])
                # A large pool already keeps a rare pattern's threshold from being low.
                changes = {"extra": extra, "steadied": pool < plan.plenty}
                batches.extend(functools.partial(_changed, batch, changes) for batch in found)

        short = counts < (quantiles.rows_needed(level) if level > plan.level else 0)
        add(~short, extra=False)
        if plan.pooled and rare.any():
            pooled = plan.pool.compare(query, patterns.where(rare))
            ready.append(replace(pooled, extra=True, spare=plan.spare))
        if short.any():
            # Rows that are too few for this level give their widest set, and more rows are added.
            add(short, extra=True)
            more = self.choose(query, patterns.where(short), level, step + 1)
            counts[short], guarantee[short] = more.n_rows, more.guarantee
            n_shared[short] = more.n_shared
            ready, batches = [*ready, *more.ready], [*batches, *more.batches]
        return Choice(counts, ready, batches, guarantee, n_shared)

    def _route(self, keys: Words, plan: _Plan) -> _Route:
        cell = self.own.find(keys)
        common, counts, grown = plan.common[cell], self.own.cells.sizes[cell], keys[:, :-1].copy()
        if not common.all():
            grown[~common], counts[~common] = self._borrow(grown[~common], plan)
        return cell, common, grown, counts

    def _route_from_bytes(self, key: bytes, step: int) -> _Route:
        return self._route(np.frombuffer(key, np.uint64)[None], self._plan(step))

    def _borrow(self, patterns: Words, plan: _Plan) -> tuple[Words, Ints]:
        """For each rare pattern, the mask under which it borrows rows, and their number."""
        index = self.borrower.index
        grown, counts = patterns.copy(), index.count(patterns, most=plan.most)
        # Where a pattern is a common one but for gaps that are seldom seen, as when a variable is
        # withheld, that pattern's rows are the likeliest to resemble it. They come first.
        core = self.own.find(masks.keyed(patterns & plan.often_missing, np.zeros(len(patterns))))
        has_core = plan.common[core]
        counts = np.where(has_core, np.minimum(counts, self.own.cells.sizes[core]), counts)
        if len(
            short := np.flatnonzero((counts < plan.fewest) | (counts < plan.plenty) & ~has_core)
        ):
            worth = self.setup.learned * (1 - plan.level) / _QUANTILE_NOISE
            grown[short], counts[short] = index.grow(
                grown[short], self.ranking, worth, plan.fewest, plan.plenty
            )
        counts = np.minimum(counts, plan.most)
        if self.sample.masses is None:
            counts = quantiles.without_excess(counts, plan.level)
        return grown, counts

    def _batches(self, query: Query, patterns: Blocks, grown: Words, counts: Ints) -> list[Batch]:
        # Patterns that come to the same mask and rows share the work.
        alike, first = masks.group_by(grown, counts)
        patterns = patterns if len(patterns) == 1 else patterns.take(alike.rows)
        merged = Blocks(alike.masks, patterns.offsets[alike.offsets], patterns.rows)
        return self.borrower.batches(query, merged, counts[first])


def _changed(batch: Batch, changes: dict[str, Any]) -> Comparison:
    return replace(batch(), **changes)
