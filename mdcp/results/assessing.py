"""The methods of a fit that check it against outcomes.

They import their work when called, so that a script which only fits and predicts starts sooner.
"""

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

import pandas as pd

from mdcp import frames
from mdcp.assessment.grouping import By, read_by
from mdcp.results import partitions
from mdcp.results.base import FitBase


def _by_group(
    read: Callable[[pd.DataFrame], partitions.Part],
    tabulate: Callable[[partitions.Part], pd.DataFrame],
    data: Any,
) -> Any:
    """A table in the library of the data, or in pandas for Dask."""
    if partitions.is_partitioned(data):
        return tabulate(partitions.total(read, data))
    return frames.like(tabulate(read(frames.as_frame(data))), data)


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
            Weights that turn these rows into the population of interest, as a survey's do. The
            fit's own are not used. If it has ``groups`` and these rows have that column, each
            cluster counts once.

        Returns
        -------
        DataFrame
            One row per group: the keys, ``n, n_covered, coverage``, its 95% interval
            ``coverage_low, coverage_high``, ``mean_width`` (of the finite intervals) or
            ``mean_set_size``, ``n_infinite``, and ``verdict``. The verdict is ``"undercovers"``
            only where chance cannot explain the shortfall, ``"too_few"`` where no coverage could
            show one, and otherwise ``"ok"``.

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
        from mdcp.assessment.coverage import COLUMNS
        from mdcp.results import checking

        names = read_by(by, min_rows, COLUMNS)
        read = partial(
            checking.tally,
            self.predictor,
            names=names,
            level=level,
            weights=weights,
            min_rows=min_rows,
        )
        return _by_group(read, checking.tables(self.predictor, level).full, data)

    def performance(
        self,
        data: Any,
        by: By = None,
        level: float | None = None,
        *,
        min_rows: int = 1,
        weights: Hashable | None = None,
    ) -> Any:
        """How good the predictions are, on rows that the fit has not seen.

        The parameters are those of `coverage`. ``level`` matters only to the interval score.

        Returns
        -------
        DataFrame
            One row per group and metric: the keys, ``metric, estimate``, its 95% interval
            ``conf_low, conf_high``, and ``n``. Regression has ``rmse, mae, r2, interval_score,
            crps``. Classification has ``auc, brier, log_loss, accuracy, calibration_intercept,
            calibration_slope``. What a group cannot tell, such as the AUC of one class, is NaN.

        Examples
        --------
        >>> import mdcp
        >>> rows = mdcp.datasets.make_gaussian_regression(6000, d=2, missing=0)
        >>> fit = mdcp.regress("y ~ .", rows[:3000], model="linear")
        >>> fit.performance(rows[3000:])[:3].round(1)
          metric  estimate  conf_low  conf_high     n
        0   rmse       1.0       1.0        1.0  3000
        1    mae       0.8       0.8        0.8  3000
        2     r2       0.9       0.9        0.9  3000
        """
        from mdcp.assessment.performance import COLUMNS
        from mdcp.results import checking

        names = read_by(by, min_rows, COLUMNS)
        read = partial(
            checking.scored,
            self.predictor,
            names=names,
            level=level,
            weights=weights,
            min_rows=min_rows,
        )
        return _by_group(read, lambda scored: scored.table(self.variables), data)
