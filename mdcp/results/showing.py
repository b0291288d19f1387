"""The methods of a fit that show it: summary, plots and the report."""

from collections.abc import Hashable
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mdcp.assessment.grouping import By
from mdcp.results.base import FitBase

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from mdcp.results import summary


class Showing(FitBase):
    def summary(self, data: Any = None, *, weights: Hashable | None = None) -> "summary.Summary":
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
        raise NotImplementedError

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
        raise NotImplementedError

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
        raise NotImplementedError
