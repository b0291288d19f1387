"""Plots. Each draws a table that a public call returns, and matplotlib is loaded only then."""

from collections.abc import Hashable
from typing import TYPE_CHECKING

import pandas as pd

from mdcp.assessment import coverage
from mdcp.assessment.tally import PATTERN
from mdcp.errors import OptionError
from mdcp.pipeline.settings import check_choice, check_integer
from mdcp.results import components
from mdcp.results.plots import groups, rows
from mdcp.results.predicting import Predicting

if TYPE_CHECKING:
    from matplotlib.figure import Figure

KINDS = ("coverage", "width", "intervals", "cost")


def of_fit(
    fit: Predicting,
    frame: pd.DataFrame,
    kind: str,
    names: list[Hashable],
    level: float | None,
    max_groups: int,
    weights: Hashable | None,
) -> "Figure":
    check_choice("kind", kind, KINDS)
    check_integer("max_groups", max_groups, 1)
    coverage.check_grouping(names, 1)
    tables, classify = fit._tables(level), fit.predictor.settings.classify
    size = (
        "Mean number of labels" if classify else f"Mean width of the {fit._outcome_name} interval"
    )
    if kind in ("coverage", "width"):
        tally = fit._tally(fit._test_rows(frame), names, level, weights)
        excerpt = tables.excerpt(tally, max_groups)
        if kind == "coverage":
            return groups.coverage(excerpt, names, tables)
        return groups.width(excerpt, names, tables, size)
    if names != [PATTERN] or weights is not None:
        raise OptionError(f"by= and weights= do not apply to kind={kind!r}. Leave them out.")
    if kind == "cost":
        return groups.cost(components.missing_cost(fit, frame, level), max_groups, tables, size)
    if classify:
        raise OptionError('kind="intervals" is for regression. Use kind="coverage", by="class".')
    frame = fit._test_rows(frame)
    y = fit._outcomes(frame).to_numpy()
    return rows.intervals(fit._predict(frame, tables.level), y, fit._outcome_name, tables.level)
