"""Which values are missing together."""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd

from mdcp import frames, masks
from mdcp.arguments import check_integer, read_names
from mdcp.arrays import Ints, Words
from mdcp.assessment.grouping import PATTERN
from mdcp.errors import DataError
from mdcp.frames import patterns
from mdcp.frames.lookup import column_name, other_columns

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Columns = Hashable | Sequence[Hashable] | None


def _census(data: Any, columns: Columns) -> tuple[list[str], Words, Ints]:
    frame = frames.as_frame(data)
    chosen = other_columns(frame) if columns is None else read_names("columns", columns)
    row_masks = masks.encode(frames.gaps_in(frame, chosen))
    return [column_name(name) for name in chosen], *patterns.census(row_masks)


def missing_patterns(data: Any, columns: Columns = None) -> Any:
    """Count the rows with each pattern of missing values.

    Parameters
    ----------
    data : DataFrame
        pandas, polars or Arrow. NaN, None, pd.NA, NaT and blank strings are gaps.
    columns : list of column names, optional
        The variables to look at. All by default.

    Returns
    -------
    DataFrame
        One row per pattern, the commonest first: ``pattern, n_missing, n, share``, then a boolean
        for each variable, true where it is missing. A variable that has one of the first four
        names gets a trailing underscore.

    Examples
    --------
    >>> import mdcp
    >>> mdcp.missing_patterns(pd.DataFrame({"a": [1, None, None, 4], "b": [1, 2, 3, None]}))
          pattern  n_missing  n  share      a      b
    0           a          1  2   0.50   True  False
    1  (complete)          0  1   0.25  False  False
    2           b          1  1   0.25  False   True
    """
    variables, distinct, n = _census(data, columns)
    table = {
        PATTERN: patterns.text_column(patterns.names(distinct, variables)),
        "n_missing": patterns.count_missing(distinct),
        "n": n,
        "share": n / max(n.sum(), 1),
    }
    headers = list(variables)
    for place, name in enumerate(variables):
        while name in table and headers[place] in variables:
            headers[place] += "_"
    gaps = pd.DataFrame(masks.decode(distinct, len(variables)), columns=headers, copy=False)
    return frames.like(pd.concat([pd.DataFrame(table, copy=False), gaps], axis=1), data)


def plot_patterns(
    data: Any, columns: Columns = None, *, max_groups: int = 20, ax: "Axes | None" = None
) -> "Figure":
    """Draw the commonest patterns of missing values, with their counts. This needs matplotlib.

    Parameters
    ----------
    data, columns
        As in `missing_patterns`, whose result may also be passed as ``data``.
    max_groups : int
        The most patterns to draw. The others are pooled in a last row.
    ax : matplotlib.axes.Axes, optional
        The panel to draw in. Patterns are then named, and have no grid.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import mdcp
    >>> mdcp.plot_patterns(mdcp.datasets.load_nhanes(), ["bmi", "chol"]).get_suptitle()
    'Rows by pattern'
    """
    from mdcp.display.plots import groups

    check_integer("max_groups", max_groups, 1)
    frame = frames.as_pandas(data)
    if columns is None and list(frame.columns[:4]) == [PATTERN, "n_missing", "n", "share"]:
        variables, n = list(map(column_name, frame.columns[4:])), frame["n"].to_numpy()
        distinct = masks.encode(frame.iloc[:, 4:].to_numpy(bool))
    else:
        variables, distinct, n = _census(frame, columns)
    if not len(n):
        raise DataError("The data have no rows, so there are no patterns to draw.")
    return groups.pattern_counts(distinct, n, variables, max_groups, ax)
