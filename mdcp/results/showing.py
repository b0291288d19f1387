"""The methods of a fit that show it: summary, plots and the report."""

from collections.abc import Hashable
from os import PathLike
from pathlib import Path
from types import EllipsisType
from typing import TYPE_CHECKING, Any, Literal, get_args

import pandas as pd

from mdcp import frames
from mdcp.arguments import check_choice, check_integer
from mdcp.assessment import coverage, performance
from mdcp.assessment.grouping import CLASS, PATTERN, By, read_by
from mdcp.assessment.tally import Tally
from mdcp.display import report, summary
from mdcp.display.plots import groups, reliability, rows
from mdcp.errors import InputTypeError, OptionError, once_each
from mdcp.pipeline.predictor import Predictor
from mdcp.results import by_row, checking, findings, gains
from mdcp.results.base import FitBase, one_level
from mdcp.results.findings import Trial

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Kind = Literal["coverage", "width", "calibration", "intervals", "cost"]


class Showing(FitBase):
    def summary(self, data: Any = None, *, weights: Hashable | None = None) -> summary.Summary:
        """The fit and its commonest patterns, as text, or as HTML in a notebook.

        Classification always shows coverage by class. Without ``data`` it is that of the
        calibration rows, and is labelled so. The result's ``tables`` keep every row.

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
        predictor, facts = self.predictor, findings.facts(self.predictor)
        if data is None:
            if weights is not None:
                raise OptionError(
                    "weights= names a column of the test rows. Pass them, or leave it out."
                )
            patterns = findings.calibration_patterns(predictor)
            return summary.of_calibration(facts, patterns, findings.class_coverage(predictor))
        with once_each():
            trial = Trial.of(predictor, frames.as_frame(data), weights)
            tallies = trial.tallies(checking.check(predictor, trial.frame))
        return summary.of_test(facts, trial.tested, checking.tables(predictor), tallies)

    def plot(
        self,
        data: Any,
        kind: Kind = "coverage",
        *,
        by: By | EllipsisType = ...,
        level: float | None = None,
        max_groups: int = 20,
        weights: Hashable | None = None,
        ax: "Axes | None" = None,
    ) -> "Figure":
        """Draw how the fit does on rows that it has not seen. This needs matplotlib.

        Parameters
        ----------
        data : DataFrame
            Predictors and outcome.
        kind : str
            ``"coverage"`` or ``"width"`` (set size, for classes) by group; the ``"calibration"``
            of risks or of quantiles; ``"intervals"`` and predictions against outcomes, for
            regression; or the ``"cost"`` of each missing variable.
        by, level, weights
            As in `coverage`. ``by`` and ``weights`` apply to the first three kinds. By default
            the first two are by pattern, and calibration is for all rows.
        max_groups : int
            The most groups or variables to draw. Groups that undercover are kept first, then the
            largest. Other patterns are pooled in a last row. Calibration has up to 7 curves.
        ax : matplotlib.axes.Axes, optional
            The panel to draw in. Patterns are then named, and have no grid.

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
        check_choice("kind", kind, get_args(Kind))
        check_integer("max_groups", max_groups, 1)
        predictor, frame = self.predictor, frames.as_frame(data)
        if kind == "calibration" and level is not None:
            raise OptionError('level= does not apply to kind="calibration". Leave it out.')
        if isinstance(by, EllipsisType):
            by = None if kind == "calibration" else PATTERN
        names, level = read_by(by, taken=coverage.COLUMNS), one_level(predictor, level)
        if kind in ("intervals", "cost") and (names != [PATTERN] or weights is not None):
            raise OptionError(f"by= and weights= do not apply to kind={kind!r}. Leave them out.")
        with once_each():
            return _draw(predictor, frame, kind, names, level, max_groups, weights, ax)

    def report(
        self,
        path: str | PathLike[str],
        data: Any,
        *,
        title: str | None = None,
        by: By = None,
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
        by : str or list of str, optional
            Subgroups in which to give coverage and performance, as in `coverage`. By default
            these are the fit's strata, if it has any.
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
        if not isinstance(path, str | PathLike):
            raise InputTypeError(
                f"path must be the name of a file, not a {type(path).__name__}. It comes before "
                'the data: fit.report("report.html", test).'
            )
        predictor, taken = self.predictor, (*coverage.COLUMNS, *performance.COLUMNS)
        names = read_by(predictor.options.strata if by is None else by, taken=taken)
        with once_each():
            trial = Trial.of(predictor, frames.as_frame(data), weights)
            found = trial.findings(names, report.MOST_GROUPS)
        target = Path(path).expanduser()
        target.write_text(report.render(findings.facts(predictor), found, title), encoding="utf-8")
        return target


def _draw(
    predictor: Predictor,
    frame: pd.DataFrame,
    kind: Kind,
    names: list[Hashable],
    level: float,
    most: int,
    weights: Hashable | None,
    ax: "Axes | None",
) -> "Figure":
    outcome = predictor.outcome
    if kind == "cost":
        costs = gains.missing_cost(predictor, frame, level)
        return groups.cost(costs, most, outcome.size_column, outcome.name, ax)
    if kind == "intervals" and outcome.classes is not None:
        raise OptionError('kind="intervals" is for regression. Use kind="coverage", by="class".')
    trial = Trial.of(predictor, frame, weights)
    if kind == "intervals":
        predicted = by_row.predict(predictor, trial.frame, level)
        return rows.intervals(predicted, outcome.read(trial.frame), outcome.name, level, ax)
    if kind == "calibration":
        # Each class has its curve anyway, and the rows of one true class have no calibration.
        names = [name for name in names if name != CLASS or outcome.classes is None]
        most = min(most, reliability.MOST_CURVES)
        found, n_groups = trial.reliability(names, most)
        return reliability.calibration(found, names, n_groups, outcome.name, most, ax)
    tables = checking.tables(predictor, level)
    tally = Tally.of(checking.check(predictor, trial.frame, level), trial.grouping(names))
    if kind == "coverage":
        return groups.coverage(tables.excerpt(tally, most), names, tables, ax)
    return groups.width(tables.excerpt(tally, most), names, tables, outcome.name, ax)
