"""What regression and classification fits have in common: the calls that an analyst makes."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from mdcp import frames
from mdcp.assessment import coverage
from mdcp.assessment.tally import By, read_names
from mdcp.results import components, partitions, plots, report, summary, wording
from mdcp.results.predicting import Levels, Predicting, RowFlow

if TYPE_CHECKING:
    from matplotlib.figure import Figure

__all__ = ["Fit", "RowFlow"]


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Predicting):
    """A trained and calibrated model. ``mdcp.regress`` and ``mdcp.classify`` make one."""

    def predict(self, data: Any, level: Levels = None) -> Any:
        """Predict each row of ``data``, with a set that is honest for its missing values.

        Parameters
        ----------
        data : DataFrame
            The predictors' columns: pandas, polars, Arrow, or Dask for a lazy result. No row is
            dropped, and the index is kept.
        level : float or list of float, optional
            The fit's level by default. A list gives one row per input row and level, with a
            ``level`` column; each row's sets are nested.

        Returns
        -------
        DataFrame
            ``prediction, lower, upper`` for regression; ``prediction``, ``prob_<label>``,
            ``in_set_<label>`` and ``set_size`` for classification; then ``pattern, n_missing,
            n_calibration, guarantee``.

        Examples
        --------
        >>> import mdcp
        >>> people = mdcp.datasets.load_nhanes()
        >>> fit = mdcp.regress("sbp ~ age + bmi + chol", people[:6000], model="linear")
        >>> fit.predict(people[6000:6002].assign(bmi=[27, None], chol=190))["pattern"].tolist()
        ['(complete)', 'bmi']
        """
        if partitions.is_partitioned(data):
            return partitions.apply(partial(self._predict, level=level), data)
        return frames.like(self._predict(frames.as_frame(data), level), data)

    def augment(self, data: Any, level: Levels = None) -> Any:
        """The columns of ``data``, followed by those of `predict`, which has the same parameters.

        Examples
        --------
        >>> import mdcp
        >>> rows = mdcp.datasets.make_gaussian_regression(500, d=2)
        >>> fit = mdcp.regress("y ~ .", rows[:400], model="linear")
        >>> list(fit.augment(rows[400:]).columns[:6])
        ['x1', 'x2', 'y', 'prediction', 'lower', 'upper']
        """
        if partitions.is_partitioned(data):
            return partitions.apply(partial(self._augment, level=level), data)
        return self._augment(data, level)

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
        tables = self._tables(level)
        count = partial(self._tally, names=names, level=level, weights=weights)
        if partitions.is_partitioned(data):
            return tables.full(partitions.total(count, data).pool_rare(min_rows))
        return frames.like(tables.full(count(frames.as_frame(data)).pool_rare(min_rows)), data)

    def tidy(self, pattern: str | Iterable[Hashable] | None = None) -> pd.DataFrame:
        """The coefficients of the linear model that serves one pattern.

        They are on the scale of the formula's left-hand side, or in log-odds, and are averaged
        over folds. For a model with trees they are those of its linear part.

        Parameters
        ----------
        pattern : str or list of str, optional
            The missing variables, as in ``"bmi+chol"``. The complete pattern by default.

        Returns
        -------
        DataFrame
            ``term, estimate, pattern`` for the intercept and each term that the pattern leaves
            observed. Classification adds ``class``: with two classes the estimates are log-odds
            of the second, and with more each class has a score.

        Examples
        --------
        >>> import mdcp
        >>> fit = mdcp.regress("sbp ~ age + bmi + sex", mdcp.datasets.load_nhanes(), model="linear")
        >>> fit.tidy("bmi")["term"].tolist()
        ['Intercept', 'age', 'sex[Male]']
        """
        return components.tidy(self, pattern)

    def glance(self) -> pd.DataFrame:
        """The fit's settings and counts, in one row.

        Returns
        -------
        DataFrame
            ``formula, model, method, level, folds, n_rows, n_without_outcome, n_zero_weight,
            n_training, n_calibration, n_calibration_groups, n_variables, n_terms``, and
            ``n_patterns`` among the calibration rows. Classification adds ``n_classes, score,
            by_class``.

        Examples
        --------
        >>> import mdcp
        >>> fit = mdcp.regress("y ~ .", mdcp.datasets.make_gaussian_regression(400), model="linear")
        >>> fit.glance()[["method", "n_training", "n_calibration"]]
          method  n_training  n_calibration
        0   auto         300            100
        """
        return components.glance(self)

    def missing_cost(self, data: Any, level: float | None = None) -> Any:
        """What it costs to leave each variable unmeasured.

        The rows that have a variable are predicted with it, and again with it blanked. Their
        other gaps stay, and their outcomes are not needed. A blanked row is calibrated as its new
        pattern, so a large ``cost`` with a small ``shift`` points to that pattern's calibration
        rows, and not to the variable.

        Parameters
        ----------
        data : DataFrame
            Rows like those to be predicted. A few thousand are enough.
        level : float, optional
            The fit's level by default.

        Returns
        -------
        DataFrame
            One row per variable, the costliest first: ``variable``; ``n``, the rows that have it;
            ``mean_width`` and ``mean_width_missing`` (or ``mean_set_size`` and
            ``mean_set_size_missing``); their difference ``cost`` and their ``ratio``; ``shift``,
            the mean distance that the prediction moves (for classes, the probability that moves);
            and ``n_infinite``, the rows left out of the means for an infinite width.

        Examples
        --------
        >>> import mdcp
        >>> rows = mdcp.datasets.make_gaussian_regression(4000, d=4)
        >>> fit = mdcp.regress("y ~ .", rows[:3000], model="linear")
        >>> fit.missing_cost(rows[3000:])["variable"][0]
        'x4'
        """
        return frames.like(components.missing_cost(self, frames.as_frame(data), level), data)

    def summary(self, data: Any = None, *, weights: Hashable | None = None) -> summary.Summary:
        """The fit and its commonest patterns, as text, or as HTML in a notebook.

        Classification always shows coverage by class. Without ``data`` it is that of the
        calibration rows, and is labelled so.

        Parameters
        ----------
        data : DataFrame, optional
            Rows that the fit has not seen, on which to check coverage.
        weights : column name, optional
            As in `coverage`.

        Examples
        --------
        >>> import mdcp
        >>> rows = mdcp.datasets.make_gaussian_regression(1000, d=3)
        >>> fit = mdcp.regress("y ~ .", rows[:600], model="linear")
        >>> list(fit.summary(rows[600:]).tables)
        ['Coverage on 400 test rows', 'Coverage by pattern']
        """
        return summary.summarise(self, None if data is None else frames.as_frame(data), weights)

    def plot(
        self,
        data: Any,
        kind: str = "coverage",
        *,
        by: By = "pattern",
        level: float | None = None,
        max_groups: int = 20,
        weights: Hashable | None = None,
    ) -> "Figure":
        """Draw how the fit does on rows that it has not seen. This needs matplotlib.

        Parameters
        ----------
        data : DataFrame
            Predictors and outcome.
        kind : str
            ``"coverage"`` or ``"width"`` (set size, for classes) by group; ``"intervals"``
            against outcomes, for regression; or the ``"cost"`` of each missing variable.
        by, level, weights
            As in `coverage`. ``by`` and ``weights`` apply to the first two kinds.
        max_groups : int
            The most groups or variables to draw. Groups that undercover are kept first, then the
            largest. The remaining patterns are pooled in a last row.

        Returns
        -------
        matplotlib.figure.Figure
            It shows itself in a notebook. Elsewhere, call its ``savefig``.

        Examples
        --------
        >>> import mdcp
        >>> rows = mdcp.datasets.make_gaussian_regression(1000, d=3)
        >>> fit = mdcp.regress("y ~ .", rows[:600], model="linear")
        >>> fit.plot(rows[600:]).axes[0].get_xlabel()
        'Coverage, with 95% confidence interval'
        """
        frame = frames.as_frame(data)
        return plots.of_fit(self, frame, kind, read_names("by", by), level, max_groups, weights)

    def report(
        self,
        path: str | PathLike[str],
        data: Any,
        *,
        title: str | None = None,
        weights: Hashable | None = None,
    ) -> Path:
        """Write one self-contained HTML page about the fit, for the screen and for print.

        Parameters
        ----------
        path : str or Path
            The file to write. It is replaced if it exists.
        data : DataFrame
            Predictors and outcome, for rows that the fit has not seen. The page holds counts and
            means, and none of the rows.
        title : str, optional
            The heading. By default it names the outcome.
        weights : column name, optional
            As in `coverage`.

        Returns
        -------
        Path

        Examples
        --------
        >>> import mdcp, tempfile
        >>> people = mdcp.datasets.load_nhanes()
        >>> fit = mdcp.regress("sbp ~ age + bmi + chol", people[:6000], model="linear")
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     fit.report(f"{folder}/sbp.html", people[6000:]).name
        'sbp.html'
        """
        return report.write(self, path, data, title, weights)

    def __repr__(self) -> str:
        lines = {**self._describe(), "Next": ".predict(new), .coverage(test), .summary()"}
        return f"{self.title}\n{wording.fields(lines)}"
