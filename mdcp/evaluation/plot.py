"""The result of ``evaluate``, drawn."""

from typing import TYPE_CHECKING, Any

from mdcp import frames
from mdcp.arguments import check_integer
from mdcp.assessment.coverage import MEAN_SET_SIZE, MEAN_WIDTH
from mdcp.display.plots import groups
from mdcp.errors import DataError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_NEEDED = ("model", "method", "n", "coverage", "coverage_low", "coverage_high", "verdict", "level")


def plot_comparison(results: Any, *, max_groups: int = 12) -> "Figure":
    """Draw coverage and width by group for each model and method. This needs matplotlib.

    A cross marks a group that undercovers. Where some rows have no finite answer, the marker of
    the width is hollow, and it is that of the others.

    Parameters
    ----------
    results : DataFrame
        A result of `evaluate`, or some of its rows.
    max_groups : int
        The most groups to draw. Those in which a method undercovers are kept first, then the
        largest.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import mdcp
    >>> rows = mdcp.datasets.make_gaussian_regression(1000, d=3)
    >>> table = mdcp.evaluate("y ~ .", rows, model="linear", method=["auto", "split"])
    >>> mdcp.plot_comparison(table).get_suptitle()
    'Out-of-fold coverage by pattern'
    """
    check_integer("max_groups", max_groups, 1)
    table = frames.as_pandas(results, "results").reset_index(drop=True)
    size = MEAN_SET_SIZE if MEAN_SET_SIZE in table.columns else MEAN_WIDTH
    if not len(table) or not {*_NEEDED, size, "n_infinite"} <= set(table.columns):
        raise DataError(
            "plot_comparison needs rows of a result of mdcp.evaluate, with its columns."
        )
    return groups.comparison(table, size, max_groups)
