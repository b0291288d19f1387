"""The methods of a fit that show it.

They import their work when called, so that a script which only fits and predicts starts sooner.
"""

from collections.abc import Hashable
from os import PathLike
from pathlib import Path
from types import EllipsisType
from typing import TYPE_CHECKING, Any

from mdcp.assessment.grouping import By
from mdcp.results.base import FitBase

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from mdcp.display.summary import Summary
    from mdcp.results.presenting import Kind


class Showing(FitBase):
    def summary(self, data: Any = None, *, weights: Hashable | None = None) -> "Summary":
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
        from mdcp.results import presenting

        return presenting.summarise(self.predictor, data, weights)

    def plot(
        self,
        data: Any,
        kind: "Kind" = "coverage",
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
        from mdcp.results import presenting

        return presenting.plot(self.predictor, data, kind, by, level, max_groups, weights, ax)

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
        from mdcp.results import presenting

        return presenting.write_report(self.predictor, path, data, title, by, weights)
