"""Changes to a polars frame or an Arrow table that leave its own columns' types alone."""

from collections.abc import Mapping
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from mdcp import frames
from mdcp.arrays import Bools


def beside(data: Any, result: pd.DataFrame, repeats: int) -> Any:
    """Each row of ``data``, ``repeats`` times, followed by the columns of ``result``."""
    rows = nw.from_native(data, eager_only=True)
    if repeats > 1:
        rows = rows[np.arange(len(rows)).repeat(repeats)]
    added = nw.from_native(frames.like(result, data), eager_only=True)
    return nw.concat([rows, added], how="horizontal").to_native()


def blanked(data: Any, cells: Mapping[Any, Bools]) -> Any:
    """``data`` with nulls in the marked cells of some columns."""
    frame = nw.from_native(data, eager_only=True)
    changed = [
        nw.when(nw.new_series("kept", ~hidden, backend=frame.implementation))
        .then(nw.col(name))
        .alias(name)
        for name, hidden in cells.items()
    ]
    return frame.with_columns(changed).to_native()
