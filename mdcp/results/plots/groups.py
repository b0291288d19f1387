"""Plots with a row for each group, pattern or variable."""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from mdcp import masks
from mdcp.assessment.coverage import UNDERCOVERS, Excerpt, Tables
from mdcp.assessment.grouping import PATTERN
from mdcp.results import wording
from mdcp.results.plots import canvas
from mdcp.results.plots.canvas import BLUE, GREY, INK, RED

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

COVERAGE_AXIS = "Coverage, with 95% confidence interval"


def labels_of(table: pd.DataFrame, names: Sequence[Hashable]) -> list[str]:
    """A name for each row of a table, from its keys."""
    keys = [["(missing)" if pd.isna(key) else str(key) for key in table[name]] for name in names]
    return [", ".join(parts) for parts in zip(*keys, strict=True)] or ["All rows"] * len(table)


def heading(subject: str, names: Sequence[Hashable], shown: int, total: int) -> str:
    by = wording.shorten(" and ".join(map(str, names)), 40)
    text = f"{subject} by {by}" if names else subject
    return text if shown >= total else f"{text} ({shown:,} of {total:,})"


def _panel(
    subject: str, xlabel: str, excerpt: Excerpt, names: list[Hashable], tables: Tables
) -> tuple["Figure", "Axes"]:
    figure, (axes,) = canvas.row_panels(
        heading(subject, names, len(excerpt.masks), excerpt.n_groups),
        labels_of(excerpt.table, names),
        [xlabel],
        counts=excerpt.table["n"].tolist(),
        gaps=masks.decode(excerpt.masks, len(tables.variables)) if names == [PATTERN] else None,
        variables=tables.variables,
    )
    return figure, axes


def coverage(excerpt: Excerpt, names: list[Hashable], tables: Tables) -> "Figure":
    figure, axes = _panel("Coverage", COVERAGE_AXIS, excerpt, names, tables)
    table, level = excerpt.table, tables.level
    target = axes.axvline(level, color=INK, linestyle="--", linewidth=1)
    entries = [(target, f"target, {wording.percent(level)}")]
    flagged = table["verdict"] == UNDERCOVERS
    for rows, colour, marker, label in [
        (table[~flagged], BLUE, "o", "no shortfall beyond chance"),
        (table[flagged], RED, "D", "undercovers"),
    ]:
        if len(rows):
            axes.hlines(rows.index, rows["coverage_low"], rows["coverage_high"], colour)
            (points,) = axes.plot(rows["coverage"], rows.index, marker, color=colour, markersize=5)
            entries.append((points, label))
    set_coverage_scale(axes, table, level)
    canvas.legend(figure, entries)
    return figure


def set_coverage_scale(axes: "Axes", table: pd.DataFrame, level: float) -> None:
    lowest = min(table["coverage_low"].min(), level - 0.05)
    axes.set_xlim(lowest - 0.02 * (1 - lowest), 1 + 0.02 * (1 - lowest))
    canvas.as_percent(axes)


def width(excerpt: Excerpt, names: list[Hashable], tables: Tables, xlabel: str) -> "Figure":
    subject = "Width" if "width" in tables.size else "Set size"
    figure, axes = _panel(subject, xlabel, excerpt, names, tables)
    table = excerpt.table
    sizes = table[tables.size].where(np.isfinite(table[tables.size]), 0)
    notes = [
        wording.number(size) + (f", {count:,} unbounded" if count and np.isfinite(size) else "")
        for size, count in zip(table[tables.size], table["n_infinite"], strict=True)
    ]
    bars(axes, sizes, notes)
    return figure


def bars(axes: "Axes", values: pd.Series, notes: list[str]) -> None:
    drawn = axes.barh(np.arange(len(values)), values, height=0.62, color=BLUE)
    axes.bar_label(drawn, notes, padding=3, fontsize=canvas.FONT_SIZE - 1, color=INK)
    axes.set_xlim(0, (values.max() or 1) * (1.05 + 0.017 * max(map(len, notes))))


def cost(table: pd.DataFrame, most: int, tables: Tables, xlabel: str) -> "Figure":
    shown = table[:most]
    title = heading("Cost of a missing value", ["variable"], len(shown), len(table))
    figure, (axes,) = canvas.row_panels(
        title, shown["variable"].tolist(), [xlabel], counts=shown["n"].tolist()
    )
    measured, blanked = shown[tables.size], shown[f"{tables.size}_missing"]
    axes.hlines(shown.index, measured, blanked, GREY)
    (first,) = axes.plot(measured, shown.index, "o", color=BLUE, markersize=5)
    (second,) = axes.plot(blanked, shown.index, "D", color=RED, markersize=5)
    canvas.legend(figure, [(first, "measured"), (second, "missing")])
    return figure
