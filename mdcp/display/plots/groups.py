"""Plots with a row for each group, pattern or variable."""

from collections.abc import Hashable, Sequence
from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mdcp import masks
from mdcp.arrays import Ints, Words
from mdcp.assessment.coverage import MEAN_WIDTH, Excerpt, Tables
from mdcp.assessment.grouping import PATTERN
from mdcp.assessment.verdict import OK, TOO_FEW, UNDERCOVERS
from mdcp.display import wording
from mdcp.display.plots.canvas import (
    BLUE,
    FONT_SIZE,
    GREY,
    INK,
    MARKERS,
    RED,
    ROW_HEIGHT,
    SERIES,
    Canvas,
    heading,
    row_panels,
    set_scale,
)
from mdcp.display.scales import Scale
from mdcp.frames import patterns

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Entry = tuple[Any, str]

_COVERAGE_AXIS = "Coverage, with 95% confidence interval"
# The room beside the longest bar for each letter of its note, as a share of that bar.
_NOTE_LETTER = 0.028
_VERDICTS = {
    OK: (BLUE, "o", "no shortfall beyond chance"),
    TOO_FEW: (GREY, ".", "too few rows to judge"),
    UNDERCOVERS: (RED, "D", "undercovers"),
}


def _size_label(size: str, outcome: str | None = None) -> str:
    """The name of an axis for the column ``size``."""
    if size != MEAN_WIDTH:
        return "Mean number of labels"
    return "Mean width" if outcome is None else f"Mean width of the {outcome} interval"


def _targets(axes: "Axes", table: pd.DataFrame, levels: Sequence[float]) -> list[Entry]:
    """Make a panel ready for a table's coverage."""
    set_scale(axes, Scale.of_coverage(table, min(levels)))
    return [
        (axes.axvline(level, color=INK, ls="--", linewidth=1), f"target, {wording.percent(level)}")
        for level in levels
    ]


def _dots(axes: "Axes", rows: pd.DataFrame, y: Any, colour: str, marker: str) -> Any:
    """Some rows' coverage, with its interval, at the heights ``y``."""
    axes.hlines(y, rows["coverage_low"], rows["coverage_high"], colour, linewidth=1.3)
    return axes.plot(rows["coverage"], y, marker, color=colour, markersize=5)[0]


def _bars(axes: "Axes", values: Sequence[float], notes: list[str]) -> None:
    drawn = axes.barh(np.arange(len(values)), values, height=0.62, color=BLUE)
    axes.bar_label(drawn, notes, padding=3, fontsize=FONT_SIZE - 1, color=INK)
    room = 1.05 + _NOTE_LETTER * max(map(len, notes), default=0)
    axes.set_xlim(0, room * (max(values, default=0) or 1))


def _group_rows(
    subject: str,
    xlabel: str,
    excerpt: Excerpt,
    names: list[Hashable],
    tables: Tables,
    ax: "Axes | None",
) -> Canvas:
    return row_panels(
        heading(subject, names, len(excerpt.masks), excerpt.n_groups),
        wording.keys(excerpt.table, names),
        [xlabel],
        counts=excerpt.table["n"].tolist(),
        gaps=masks.decode(excerpt.masks, len(tables.variables)) if names == [PATTERN] else None,
        variables=tables.variables,
        ax=ax,
    )


def coverage(
    excerpt: Excerpt, names: list[Hashable], tables: Tables, ax: "Axes | None"
) -> "Figure":
    canvas = _group_rows("Coverage", _COVERAGE_AXIS, excerpt, names, tables, ax)
    (axes,), table = canvas.panels, excerpt.table
    entries = _targets(axes, table, [tables.level])
    for verdict, (colour, marker, label) in _VERDICTS.items():
        if len(rows := table[table["verdict"] == verdict]):
            entries.append((_dots(axes, rows, rows.index, colour, marker), label))
    canvas.legend(entries, 3 if len(entries) < 4 else 2)
    return canvas.figure


def width(
    excerpt: Excerpt, names: list[Hashable], tables: Tables, outcome: str, ax: "Axes | None"
) -> "Figure":
    subject = "Width" if tables.size == MEAN_WIDTH else "Set size"
    canvas = _group_rows(subject, _size_label(tables.size, outcome), excerpt, names, tables, ax)
    sizes = excerpt.table[tables.size]
    notes = [
        wording.number(size) + (f", {count:,} unbounded" if count and np.isfinite(size) else "")
        for size, count in zip(sizes, excerpt.table["n_infinite"], strict=True)
    ]
    _bars(canvas.panels[0], sizes.where(np.isfinite(sizes), 0).tolist(), notes)
    return canvas.figure


def cost(table: pd.DataFrame, most: int, size: str, outcome: str, ax: "Axes | None") -> "Figure":
    shown = table[:most]
    title = heading("Cost of a missing value", ["variable"], len(shown), len(table))
    added = f"Width added to the {outcome} interval" if size == MEAN_WIDTH else "Labels added"
    labels, counts = shown["variable"].tolist(), shown["n"].tolist()
    canvas = row_panels(title, labels, [added], counts=counts, ax=ax)
    notes = [wording.change(ratio - 1) for ratio in shown["ratio"]]
    _bars(canvas.panels[0], shown["cost"].fillna(0).tolist(), notes)
    return canvas.figure


def pattern_counts(
    distinct: Words, n: Ints, variables: Sequence[str], most: int, ax: "Axes | None"
) -> "Figure":
    """The first patterns with their rows ``n``, and the others pooled."""
    shown, counts = distinct[:most], n[:most].tolist()
    labels = patterns.names(shown, variables).tolist()
    if len(n) > most:
        labels.append(f"({wording.counted(len(n) - most, 'other pattern')})")
        counts.append(n[most:].sum())
    title, gaps = (
        heading("Rows", [PATTERN], len(shown), len(n)),
        masks.decode(shown, len(variables)),
    )
    canvas = row_panels(title, labels, ["Rows"], gaps=gaps, variables=variables, ax=ax)
    notes = [f"{count:,} ({wording.share(count / n.sum())})" for count in counts]
    _bars(canvas.panels[0], counts, notes)
    return canvas.figure


def comparison(table: pd.DataFrame, size: str, most: int) -> "Figure":
    """Coverage beside size, with a series for each model, method and level of ``evaluate``."""
    keys = [c for c in table.columns[: table.columns.get_loc("n")] if c not in ("model", "method")]
    varying = [c for c in ("model", "method", "level") if table[c].nunique() > 1] or ["method"]
    # Without groups, each model and method has a row of its own.
    table, n_groups = _largest(table, keys or varying, most if keys else len(table))
    series = table.groupby(varying if keys else np.zeros(len(table)), sort=False)
    firsts = table.drop_duplicates("_row").sort_values("_row")
    canvas = row_panels(
        heading("Out-of-fold coverage", keys, len(firsts), n_groups),
        wording.keys(firsts, keys or varying),
        [_COVERAGE_AXIS, _size_label(size)],
        counts=firsts["n"].tolist(),
        row_height=ROW_HEIGHT * max(1, 0.44 * (series.ngroups + 1)),
    )
    left, right = canvas.panels
    entries: list[Entry] = []
    styles = zip(series, cycle(SERIES), cycle(MARKERS), strict=False)
    for place, ((_, rows), colour, marker) in enumerate(styles):
        y = rows["_row"] + (place + 1) / (series.ngroups + 1) - 0.5
        dots = _dots(left, rows, y, colour, marker)
        entries += [(dots, wording.keys(rows[:1], varying)[0])] * bool(keys)
        faces = np.where(rows["n_infinite"] > 0, "#ffffff", colour)
        right.scatter(rows[size], y, 22, faces, marker=marker, edgecolors=colour, zorder=3)
        short = rows["verdict"] == UNDERCOVERS
        (cross,) = left.plot(rows["coverage"][short], y[short], "x", color=INK, markersize=10)
    entries += _targets(left, table, table["level"].unique().tolist())
    if (table["verdict"] == UNDERCOVERS).any():
        entries.append((cross, "undercovers"))
    if table["n_infinite"].any():
        (hollow,) = right.plot([], [], "o", color=GREY, markerfacecolor="white", markersize=5)
        entries.append((hollow, "some rows unbounded"))
    right.set_xlim(0, 1.05 * right.get_xlim()[1])
    canvas.legend(entries, 6 if len(entries) <= 6 and len(varying) == 1 else 3)
    return canvas.figure


def _largest(table: pd.DataFrame, keys: list[Any], most: int) -> tuple[pd.DataFrame, int]:
    """The rows of the groups to draw, with their places in ``_row``; and the number of groups."""
    group = table.groupby(keys, sort=False, dropna=False, observed=True).ngroup().to_numpy()
    flagged = np.bincount(group, table["verdict"] == UNDERCOVERS) > 0
    kept = np.sort(np.lexsort([-np.bincount(group, table["n"]), ~flagged])[:most])
    table = table.assign(_row=np.searchsorted(kept, group))[np.isin(group, kept)]
    return table, len(flagged)
