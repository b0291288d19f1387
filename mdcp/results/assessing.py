"""The methods of a fit that check it against outcomes."""

from collections.abc import Hashable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from mdcp import frames
from mdcp.arguments import read_names
from mdcp.assessment import coverage
from mdcp.assessment.grouping import CLASS, By, Grouping
from mdcp.assessment.tally import Checked, Tally
from mdcp.errors import DataWarning, warn
from mdcp.pipeline.predictor import Predictor
from mdcp.results import partitions
from mdcp.results.base import FitBase, one_level


def check(predictor: Predictor, frame: pd.DataFrame, level: float | None = None) -> Checked:
    """Check rows that all have an outcome."""
    forecast = predictor.forecast(frame, [one_level(predictor, level)])
    (sets,), outcome = forecast.sets, predictor.outcome
    size = outcome.sizes(sets.values)
    return Checked(
        masks=sets.masks,
        covered=outcome.covers(sets.values, outcome.read(frame)),
        size=size,
        infinite=forecast.unbounded[0] | np.isinf(size),
        n_behind=sets.n_behind,
        guarantee=sets.guarantee,
        n_shared=sets.n_shared,
    )


def grouping(
    predictor: Predictor, frame: pd.DataFrame, names: list[Hashable], weights: Hashable | None
) -> Grouping:
    outcome, groups = predictor.outcome, predictor.blueprint.groups
    classes = outcome.shown(frame) if CLASS in names and outcome.classes is not None else None
    groups = groups if groups is not None and frames.has_column(frame, groups) else None
    return Grouping.read(frame, names, classes, groups, weights)


def tally(
    predictor: Predictor,
    frame: pd.DataFrame,
    names: list[Hashable],
    level: float | None,
    weights: Hashable | None,
) -> Tally:
    frame = predictor.blueprint.with_outcome(frame)
    if predictor.has_seen(frame):
        warn(
            "These rows include ones that the fit was made from, so the figures flatter it. Pass "
            "rows that it has not seen, or use mdcp.evaluate.",
            DataWarning,
        )
    return Tally.of(check(predictor, frame, level), grouping(predictor, frame, names, weights))


def tables(predictor: Predictor, level: float | None = None) -> coverage.Tables:
    variables, size = predictor.blueprint.variables, predictor.outcome.size_column
    return coverage.Tables(variables, one_level(predictor, level), size)


class Assessing(FitBase):
    def coverage(
        self,
        data: Any,
        by: By = "pattern",
        level: float | None = None,
        *,
        min_rows: int = 1,
        weights: Hashable | None = None,
    ) -> Any:
        """How often the sets hold the outcome, on rows that the fit has not seen.

        Parameters
        ----------
        data : DataFrame
            Predictors and outcome. Rows without an outcome are left out. A Dask DataFrame is
            counted partition by partition, and gives a pandas table.
        by : str, list of str, or None
            ``"pattern"``, ``"n_missing"``, ``"class"``, column names, or None for all rows.
        level : float, optional
            The fit's level by default.
        min_rows : int
            Patterns with fewer rows are pooled as ``"(rare)"``.
        weights : column name, optional
            Weights that turn these rows into the population of interest, as a survey's do. Without
            it every row counts once, whatever weights the fit had.

        Returns
        -------
        DataFrame
            One row per group: the keys, ``n, n_covered, coverage``, its 95% interval
            ``coverage_low, coverage_high``, ``mean_width`` (of the finite intervals) or
            ``mean_set_size``, ``n_infinite``, and ``verdict``. The verdict is ``"undercovers"``
            only where chance cannot explain the shortfall, and otherwise ``"ok"``.

        Examples
        --------
        >>> import mdcp
        >>> people = mdcp.datasets.load_nhanes()
        >>> fit = mdcp.regress("sbp ~ age + bmi + chol", people[:6000], model="linear")
        >>> fit.coverage(people[6000:], min_rows=50)[["pattern", "verdict"]]
              pattern verdict
        0  (complete)      ok
        1        chol      ok
        2      (rare)      ok
        """
        names = read_names("by", by)
        coverage.check_grouping(names, min_rows)
        made = tables(self.predictor, level)
        count = partial(tally, self.predictor, names=names, level=level, weights=weights)
        if partitions.is_partitioned(data):
            return made.full(partitions.total(count, data).pool_rare(min_rows))
        return frames.like(made.full(count(frames.as_frame(data)).pool_rare(min_rows)), data)
