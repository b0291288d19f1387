"""From a tally to a coverage table, with confidence limits and verdicts."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mdcp.arrays import Floats, Words
from mdcp.assessment.grouping import PATTERN, Groups
from mdcp.assessment.tally import Tally
from mdcp.assessment.uncertainty import clopper_pearson
from mdcp.assessment.verdict import TOO_FEW, UNDERCOVERS, VERDICTS, Evidence
from mdcp.frames import patterns

MEAN_WIDTH, MEAN_SET_SIZE = "mean_width", "mean_set_size"

COLUMNS = (
    "n", "n_covered", "coverage", "coverage_low", "coverage_high",
    MEAN_WIDTH, MEAN_SET_SIZE, "n_infinite", "verdict",
)  # fmt: skip


@dataclass(frozen=True)
class Excerpt:
    """The part of a coverage table that fits on a page, with each row's mask.

    The counts are those of the whole table. Of its ``n_groups``, ``n_judged`` are large enough for
    a verdict, and these hold ``n_rows_judged`` rows. The last row stands for ``n_pooled`` patterns,
    if that is not 0.
    """

    table: pd.DataFrame
    masks: Words
    n_groups: int
    n_judged: int
    n_rows_judged: int
    n_flagged: int
    n_pooled: int


@dataclass(frozen=True)
class Tables:
    """Makes coverage tables. ``size`` names their column of mean widths or set sizes."""

    variables: Sequence[str]
    level: float
    size: str

    def full(self, tally: Tally) -> pd.DataFrame:
        return self._judged(tally)[0]

    def excerpt(self, tally: Tally, most: int) -> Excerpt:
        """At most ``most`` groups: those flagged, then the largest. Other patterns are pooled."""
        table, groups, bar = self._judged(tally)
        flagged, judged = table["verdict"] == UNDERCOVERS, table["verdict"] != TOO_FEW
        kept = np.sort(np.lexsort([-table["n"], ~flagged])[:most])
        shown = [table.take(kept)]
        n_pooled = len(groups) - len(kept) if tally.grouping.names == [PATTERN] else 0
        if n_pooled:
            is_shown = np.isin(groups.ids, kept).astype(np.intp)
            rest, _ = self._columns(tally.totals(is_shown, 2), bar)
            label = f"({n_pooled:,} other pattern{'s' * (n_pooled > 1)})"
            shown.append(pd.DataFrame({PATTERN: label} | rest)[:1])
        return Excerpt(
            pd.concat(shown, ignore_index=True),
            groups.masks[kept],
            n_groups=len(groups),
            n_judged=int(judged.sum()),
            n_rows_judged=int(table["n"][judged].sum()),
            n_flagged=int(flagged.sum()),
            n_pooled=n_pooled,
        )

    def _judged(self, tally: Tally) -> tuple[pd.DataFrame, Groups, float]:
        groups = tally.grouping.groups(tally.masks, self.variables, tally.sums["n"])
        columns, bar = self._columns(tally.totals(groups.ids, len(groups)))
        return pd.DataFrame(groups.keys | columns, copy=False), groups, bar

    def _columns(
        self, totals: dict[str, Floats], bar: float | None = None
    ) -> tuple[dict[Hashable, Any], float]:
        """The columns after the keys, and the chance below which a group was flagged."""
        weight = totals["weight"]
        coverage = totals["covered"] / weight
        # Kish's count of trials takes misses to fall on rows of any weight alike. Where they fall
        # on heavy rows, they are fewer events than their weight suggests.
        kish = weight**2 / totals["square"]
        missed = weight - totals["covered"]
        trials = np.minimum(kish, _ratio(weight * missed, totals["missed_square"] * (missed > 0)))
        behind = _ratio(weight**2, totals["own_noise"] + totals["shared_noise"]) - 2
        evidence = Evidence.of(coverage, trials, kish, behind, self.level)
        bar = evidence.bar() if bar is None else bar
        _, low, high = clopper_pearson(coverage, trials)
        columns: dict[Hashable, Any] = {
            "n": totals["n"].astype(np.int64),
            "n_covered": totals["n_covered"].astype(np.int64),
            "coverage": coverage,
            "coverage_low": low,
            "coverage_high": high,
            self.size: _ratio(totals["size"], totals["finite"]),
            "n_infinite": totals["n_infinite"].astype(np.int64),
            "verdict": patterns.text_column(VERDICTS, evidence.verdicts(bar)),
        }
        return columns, bar


def _ratio(top: Floats, bottom: Floats) -> Floats:
    """Infinite where the bottom is zero."""
    return np.divide(top, bottom, out=np.full(len(top), np.inf), where=bottom > 0)
