"""The result of ``evaluate``, drawn."""

from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mdcp import frames
from mdcp.arguments import check_integer
from mdcp.assessment.coverage import MEAN_SET_SIZE, MEAN_WIDTH, UNDERCOVERS
from mdcp.errors import DataError
from mdcp.results import wording
from mdcp.results.plots import canvas, groups

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_NEEDED = ("model", "method", "n", "coverage", "coverage_low", "coverage_high", "verdict", "level")
_MARKERS = "osD^vP"


def plot_comparison(results: Any, *, max_groups: int = 12) -> "Figure":
    """Draw coverage and width by group for each model and method. This needs matplotlib.

    A cross marks a group that undercovers. Where some rows have no finite answer, the marker is
    hollow, and the width is that of the others.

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
    keys = [c for c in table.columns[: table.columns.get_loc("n")] if c not in ("model", "method")]
    varying = [c for c in ("model", "method", "level") if table[c].nunique() > 1] or ["method"]
    # Without groups, each model and method has a row of its own.
    table, n_groups = _largest(table, keys or varying, max_groups if keys else len(table))
    series = table.groupby(varying if keys else np.zeros(len(table)), sort=False)
    firsts = table.drop_duplicates("_row").sort_values("_row")
    figure, (left, right) = canvas.row_panels(
        groups.heading("Out-of-fold coverage", keys, len(firsts), n_groups),
        groups.labels_of(firsts, keys or varying),
        [groups.COVERAGE_AXIS, "Mean width" if size == MEAN_WIDTH else "Mean number of labels"],
        counts=firsts["n"].tolist(),
        row_height=max(canvas.ROW_HEIGHT, 0.105 * (series.ngroups + 1)),
    )
    entries = []
    styles = zip(series, cycle(canvas.SERIES), cycle(_MARKERS), strict=False)
    for place, ((_, rows), colour, marker) in enumerate(styles):
        y = rows["_row"] + (place + 1) / (series.ngroups + 1) - 0.5
        left.hlines(y, rows["coverage_low"], rows["coverage_high"], colour, linewidth=1.2)
        faces = np.where(rows["n_infinite"] > 0, "#ffffff", colour)
        for axes, x in ((left, rows["coverage"]), (right, rows[size])):
            axes.scatter(x, y, 22, faces, marker=marker, edgecolors=colour, zorder=3)
        short = rows["verdict"] == UNDERCOVERS
        (cross,) = left.plot(rows["coverage"][short], y[short], "x", color=canvas.INK, ms=10)
        (handle,) = left.plot([], [], marker, color=colour, markersize=5)
        entries += [(handle, groups.labels_of(rows[:1], varying)[0])] * bool(keys)
    for level in table["level"].unique():
        target = left.axvline(level, color=canvas.INK, linestyle="--", linewidth=1)
        entries.append((target, f"target, {wording.percent(level)}"))
    if (table["verdict"] == UNDERCOVERS).any():
        entries.append((cross, "undercovers"))
    if table["n_infinite"].any():
        (hollow,) = left.plot([], [], "o", color=canvas.GREY, markerfacecolor="white", ms=5)
        entries.append((hollow, "some rows unbounded"))
    groups.set_coverage_scale(left, table, table["level"].min())
    right.set_xlim(0, 1.05 * right.get_xlim()[1])
    canvas.legend(figure, entries, 6 if len(entries) <= 6 and len(varying) == 1 else 3)
    return figure


def _largest(table: pd.DataFrame, keys: list[Any], most: int) -> tuple[pd.DataFrame, int]:
    """The rows of the groups to draw, with their places in ``_row``; and the number of groups."""
    group = table.groupby(keys, sort=False, dropna=False, observed=True).ngroup().to_numpy()
    flagged = np.bincount(group, table["verdict"] == UNDERCOVERS) > 0
    kept = np.sort(np.lexsort([-np.bincount(group, table["n"]), ~flagged])[:most])
    table = table.assign(_row=np.searchsorted(kept, group))[np.isin(group, kept)]
    return table, len(flagged)
