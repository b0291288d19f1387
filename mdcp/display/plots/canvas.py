"""What the plots share: the figure, colours, plain text, and rows labelled by their groups."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from mdcp.arrays import Bools
from mdcp.display import wording
from mdcp.display.scales import Scale
from mdcp.errors import InputTypeError, MissingExtraError

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Told apart with the common kinds of colour blindness.
BLUE, RED, GREY, PALE, INK = "#0072b2", "#d55e00", "#767676", "#e3e6ea", "#222222"
SERIES = (BLUE, RED, "#009e73", "#cc79a7", "#e69f00", "#56b4e9", INK)
MARKERS = "osD^vPh"
# For any text that holds a user's words: "$" is a dollar sign.
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}

FONT_SIZE = 9
# In inches.
ROW_HEIGHT, _GRID_STEP, _LETTER = 0.24, 0.17, 0.07
_MOST_GRID_COLUMNS, _GRID_LETTERS, _LABEL_LETTERS = 40, 24, 44
# An axis passes the ends of its scale by these shares, so that a marker there is whole.
_OVERHANG = np.array([-0.02, 0.02])


def matplotlib() -> ModuleType:
    try:
        from mdcp.display.plots import figure
    except ImportError as error:
        raise MissingExtraError(
            'Plots need matplotlib. Run pip install ".[plot]" in a clone of mdcp, or pip install '
            "matplotlib."
        ) from error
    return figure


@dataclass(frozen=True)
class Canvas:
    """The panels of one plot. If ``borrowed``, the one panel and its figure are the user's."""

    figure: "Figure"
    panels: list["Axes"]
    borrowed: bool = False

    @classmethod
    def of(
        cls,
        title: str,
        xlabels: Sequence[str],
        size: tuple[float, float],
        ax: "Axes | None" = None,
        ratios: Sequence[float] | None = None,
    ) -> Self:
        """Panels side by side in a new figure, or the user's ``ax`` as the only one."""
        library, font = matplotlib(), {"fontsize": FONT_SIZE + 2, "color": INK, **PLAIN}
        if ax is None:
            figure = library.NotebookFigure(figsize=size, layout="constrained")
            figure.suptitle(title, x=0.01, ha="left", **font)
            layout = {"width_ratios": ratios, "wspace": 0.05}
            (panels,) = figure.subplots(1, len(xlabels), squeeze=False, gridspec_kw=layout)
            canvas = cls(figure, list(panels))
        elif isinstance(ax, library.Axes):
            ax.set_title(title, loc="left", **font)
            canvas = cls(ax.figure.figure, [ax], borrowed=True)
        else:
            raise InputTypeError(
                f"ax must be one matplotlib Axes, not a {type(ax).__name__}. Of the array that "
                "plt.subplots returns, pass one entry."
            )
        for axes, xlabel in zip(canvas.panels, xlabels, strict=True):
            axes.set_xlabel(wording.shorten(xlabel, 60), fontsize=FONT_SIZE, **PLAIN)
            axes.tick_params(labelsize=FONT_SIZE, color=GREY)
            axes.spines[["top", "right"]].set_visible(False)
            axes.spines[["left", "bottom"]].set_color(GREY)
            axes.set_axisbelow(True)
        return canvas

    def legend(self, entries: Sequence[tuple[Any, str]], columns: int = 4) -> None:
        # Labels are set afterwards, because matplotlib hides those that start with an underscore.
        handles, blanks = [handle for handle, _ in entries], ["-"] * len(entries)
        if self.borrowed:
            box = self.panels[0].legend(handles, blanks, loc="best", labelspacing=0.2)
        else:
            box = self.figure.legend(
                handles, blanks, loc="outside lower center", ncols=columns, frameon=False
            )
        for text, (_, label) in zip(box.get_texts(), entries, strict=True):
            text.set(text=wording.shorten(label, _LABEL_LETTERS), fontsize=FONT_SIZE, **PLAIN)


def set_ylabel(axes: "Axes", label: str) -> None:
    axes.set_ylabel(wording.shorten(label, _LABEL_LETTERS), fontsize=FONT_SIZE, **PLAIN)


def set_scale(axes: "Axes", scale: Scale, directions: str = "x") -> None:
    limits = [scale.ticks[0], scale.ticks[-1]] + _OVERHANG * np.ptp(scale.ticks)
    labels = [wording.percent(tick) for tick in scale.ticks]
    for name in directions:
        getattr(axes, f"set_{name}ticks")(scale.ticks, labels)
        axes.set(**{f"{name}lim": limits})


def row_panels(
    title: str,
    labels: Sequence[str],
    xlabels: Sequence[str],
    *,
    counts: Sequence[int] | None = None,
    gaps: Bools | None = None,
    variables: Sequence[str] = (),
    row_height: float = ROW_HEIGHT,
    ax: "Axes | None" = None,
) -> Canvas:
    """Panels side by side in which row i is at y = i, from the top.

    ``gaps`` holds the patterns of the first rows. A grid shows them in place of their labels,
    unless the plot must fit in the user's ``ax``.
    """
    n = len(labels)
    shown = [] if gaps is None or ax is not None else np.flatnonzero(gaps.any(axis=0)).tolist()
    gridded = 0 < len(shown) <= _MOST_GRID_COLUMNS
    heads = [wording.shorten(variables[v], _GRID_LETTERS) for v in shown * gridded]
    labels = [wording.shorten(label, _LABEL_LETTERS) for label in labels]
    widths = [max(_GRID_STEP * len(heads), 1.3)] * gridded
    widths += [5.0 if len(xlabels) == 1 else 3.3] * len(xlabels)
    margin = 0 if gridded else _LETTER * max(map(len, labels), default=0)
    below = max(0.3, _LETTER * max(map(len, heads), default=0))
    size = sum(widths) + margin + 1.0, row_height * n + below + 1.15
    canvas = Canvas.of(title, [*["Missing variables"] * gridded, *xlabels], size, ax, widths)
    panels = canvas.panels
    for axes in panels:
        axes.set(ylim=(max(n, 1) - 0.5, -0.5), yticks=[])
        axes.spines["left"].set_visible(False)
        for row in range(1, n, 2):
            axes.axhspan(row - 0.5, row + 0.5, color="#f5f6f8", linewidth=0, zorder=0)
    if gridded:
        assert gaps is not None
        _draw_grid(grid := panels.pop(0), gaps[:, shown], heads, labels)
        # Users reach the plot itself as figure.axes[0], so the grid goes last.
        canvas.figure.delaxes(grid)
        canvas.figure.add_subplot(grid)
    else:
        panels[0].set_yticks(range(n), labels, **PLAIN)
    for axes in panels:
        axes.tick_params(axis="y", length=0)
        axes.grid(axis="x", color=PALE)
    if counts is not None:
        side = panels[-1].secondary_yaxis("right")
        side.set_yticks(range(n), [f"n = {count:,}" for count in counts], color=GREY)
        side.tick_params(length=0, labelsize=FONT_SIZE - 1)
        side.spines["right"].set_visible(False)
    return canvas


def heading(subject: str, names: Sequence[Hashable], shown: int, total: int) -> str:
    text = f"{subject} by {wording.shorten(wording.joined(names), 40)}" if names else subject
    return text if shown >= total else f"{text} ({shown:,} of {total:,})"


def _draw_grid(axes: "Axes", gaps: Bools, heads: list[str], labels: Sequence[str]) -> None:
    """A dark square for each gap. Rows without any, and rows past the patterns, are named."""
    partial = gaps.sum(axis=1) > 0
    row, column = np.nonzero(np.broadcast_to(partial[:, None], gaps.shape))
    axes.scatter(column, row, 55, np.where(gaps[row, column], INK, PALE), marker="s", linewidths=0)
    for row_number in [*np.flatnonzero(~partial), *range(len(gaps), len(labels))]:
        axes.text(-0.4, row_number, labels[row_number], va="center", size=FONT_SIZE, **PLAIN)
    axes.set_xlim(-0.5, len(heads) - 0.5)
    axes.set_xticks(range(len(heads)), heads, rotation=90, **PLAIN)
    axes.tick_params(length=0)
    axes.spines["bottom"].set_visible(False)
