"""The one module that imports matplotlib when it is loaded."""

import io

from matplotlib.axes import Axes
from matplotlib.figure import Figure

__all__ = ["Axes", "NotebookFigure"]


class NotebookFigure(Figure):
    """A figure that a notebook can show without pyplot, whose state is global."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()
