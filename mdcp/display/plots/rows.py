"""Predictions and intervals against outcomes, row by row."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mdcp.arrays import Floats
from mdcp.display import wording
from mdcp.display.plots.canvas import BLUE, GREY, INK, RED, Canvas, set_ylabel

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_ROWS = 150


def intervals(
    predicted: pd.DataFrame, y: Floats, outcome: str, level: float, ax: "Axes | None"
) -> "Figure":
    """Rows at even steps through the order of the predictions, whatever their outcomes."""
    steps = np.linspace(0, len(y) - 1, min(len(y), _MOST_ROWS)).round().astype(np.intp)
    chosen = np.argsort(predicted["prediction"].to_numpy(), kind="stable")[steps]
    y, rows, x = y[chosen], predicted.iloc[chosen], np.arange(len(chosen))
    lower, upper = rows["lower"].to_numpy(), rows["upper"].to_numpy()
    drawn = np.concatenate([y, lower, upper, rows["prediction"]])
    finite = drawn[np.isfinite(drawn)]
    margin = 0.04 * np.ptp(finite) or 1.0
    limits = finite.min() - margin, finite.max() + margin

    title = f"{wording.percent(level)} intervals and outcomes"
    title += f" ({len(y):,} of {len(predicted):,} rows)" * (len(y) < len(predicted))
    canvas = Canvas.of(title, ["Rows, in order of prediction"], (8, 4.2), ax)
    (axes,) = canvas.panels
    axes.set(xticks=[], ylim=limits)
    set_ylabel(axes, outcome)
    complete, inside = rows["n_missing"].to_numpy() == 0, (lower <= y) & (y <= upper)
    entries: list[tuple[Any, str]] = []
    for kept, colour, label in [
        (complete, GREY, "complete row"),
        (~complete, BLUE, "row with gaps"),
    ]:
        ends = lower[kept].clip(*limits), upper[kept].clip(*limits)
        entries.append((axes.vlines(x[kept], *ends, colour, linewidth=2.2, alpha=0.4), label))
    for kept, colour, marker, label in [
        (inside, INK, ".", "outcome inside"),
        (~inside, RED, "x", "outcome outside"),
    ]:
        entries.append((axes.plot(x[kept], y[kept], marker, color=colour, ms=5)[0], label))
    (line,) = axes.plot(x, rows["prediction"].to_numpy(), color=INK, linewidth=1)
    canvas.legend([(line, "prediction"), *entries], 5)
    return canvas.figure
