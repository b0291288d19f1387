"""Calibration curves: what was predicted, against what was observed."""

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

import pandas as pd

from mdcp.assessment.grouping import CLASS
from mdcp.display import scales, wording
from mdcp.display.plots.canvas import (
    INK,
    MARKERS,
    PALE,
    SERIES,
    Canvas,
    heading,
    set_scale,
    set_ylabel,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_CURVES = len(SERIES)


def calibration(
    tables: dict[str, pd.DataFrame],
    names: list[Hashable],
    n_groups: int,
    outcome: str,
    most: int,
    ax: "Axes | None",
) -> "Figure":
    """A curve for each class in some groups' tables of `mdcp.assessment.reliability`."""
    table = pd.concat(rows.assign(group=label) for label, rows in tables.items())
    xlabel, ylabel = f"Probability of the quantile of {outcome}", "Share of outcomes below it"
    keys, n_curves = ["group"] * bool(names), n_groups
    if CLASS in table.columns:
        classes = table[CLASS].unique()
        event = f"{outcome} = {classes[0]}" if len(classes) == 1 else "the class"
        xlabel, ylabel = f"Predicted probability of {event}", "Observed share"
        if len(classes) > 1:
            keys, names, n_curves = [CLASS, *keys], [CLASS, *names], len(classes) * n_groups
    curves = scales.curves(table, keys, most)
    title = heading("Calibration", names, len(curves), n_curves)
    canvas = Canvas.of(title, [xlabel], (5.2, 5.2 + 0.2 * (len(curves) // 2)), ax)
    (axes,) = canvas.panels
    entries: list[tuple[Any, str]] = []
    for (label, rows), colour, marker in zip(curves, SERIES, MARKERS, strict=False):
        x = rows["predicted"]
        axes.vlines(
            x, rows["conf_low"], rows["conf_high"], colour, linewidth=1, alpha=0.25 if names else 1
        )
        (line,) = axes.plot(x, rows["observed"], color=colour, marker=marker, ms=4, linewidth=1)
        entries.append((line, label if names else "observed, with 95% interval"))
    (ideal,) = axes.plot([0, 1], [0, 1], color=INK, linestyle="--", linewidth=1, zorder=1)
    # With several curves, the longest interval would crowd them all into a corner.
    drawn, reach = pd.concat(rows for _, rows in curves), "observed" if names else "conf_high"
    set_scale(axes, scales.Scale.of_reliability(drawn, reach), "xy")
    set_ylabel(axes, ylabel)
    axes.grid(color=PALE)
    longest = max(len(label) for _, label in entries)
    canvas.legend([*entries, (ideal, "ideal")], max(1, wording.WIDTH // (longest + 16)))
    return canvas.figure
