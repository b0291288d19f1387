"""The work behind a fit's summary, plots and report."""

from collections.abc import Hashable
from os import PathLike
from pathlib import Path
from types import EllipsisType
from typing import TYPE_CHECKING, Any, Literal, get_args

import pandas as pd

from mdcp import frames
from mdcp.arguments import check_choice, check_integer
from mdcp.assessment import coverage, performance
from mdcp.assessment.grouping import CLASS, PATTERN, By, read_by
from mdcp.assessment.tally import Tally
from mdcp.display import report, summary
from mdcp.display.plots import groups, reliability, rows
from mdcp.errors import InputTypeError, OptionError, once_each
from mdcp.pipeline.predictor import Predictor
from mdcp.results import by_row, checking, findings, gains
from mdcp.results.base import one_level
from mdcp.results.findings import Trial

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Kind = Literal["coverage", "width", "calibration", "intervals", "cost"]


def summarise(predictor: Predictor, data: Any, weights: Hashable | None) -> summary.Summary:
    facts = findings.facts(predictor)
    if data is None:
        if weights is not None:
            raise OptionError(
                "weights= names a column of the test rows. Pass them, or leave it out."
            )
        patterns = findings.calibration_patterns(predictor)
        return summary.of_calibration(facts, patterns, findings.class_coverage(predictor))
    with once_each():
        trial = Trial.of(predictor, frames.as_frame(data), weights)
        tallies = trial.tallies(checking.check(predictor, trial.frame))
    return summary.of_test(facts, trial.tested, checking.tables(predictor), tallies)


def plot(
    predictor: Predictor,
    data: Any,
    kind: Kind,
    by: By | EllipsisType,
    level: float | None,
    max_groups: int,
    weights: Hashable | None,
    ax: "Axes | None",
) -> "Figure":
    check_choice("kind", kind, get_args(Kind))
    check_integer("max_groups", max_groups, 1)
    frame = frames.as_frame(data)
    if kind == "calibration" and level is not None:
        raise OptionError('level= does not apply to kind="calibration". Leave it out.')
    if isinstance(by, EllipsisType):
        by = None if kind == "calibration" else PATTERN
    names, level = read_by(by, taken=coverage.COLUMNS), one_level(predictor, level)
    if kind in ("intervals", "cost") and (names != [PATTERN] or weights is not None):
        raise OptionError(f"by= and weights= do not apply to kind={kind!r}. Leave them out.")
    with once_each():
        return _draw(predictor, frame, kind, names, level, max_groups, weights, ax)


def write_report(
    predictor: Predictor,
    path: str | PathLike[str],
    data: Any,
    title: str | None,
    by: By,
    weights: Hashable | None,
) -> Path:
    if not isinstance(path, str | PathLike):
        raise InputTypeError(
            f"path must be the name of a file, not a {type(path).__name__}. It comes before "
            'the data: fit.report("report.html", test).'
        )
    taken = (*coverage.COLUMNS, *performance.COLUMNS)
    names = read_by(predictor.options.strata if by is None else by, taken=taken)
    with once_each():
        trial = Trial.of(predictor, frames.as_frame(data), weights)
        found = trial.findings(names, report.MOST_GROUPS)
    target = Path(path).expanduser()
    target.write_text(report.render(findings.facts(predictor), found, title), encoding="utf-8")
    return target


def _draw(
    predictor: Predictor,
    frame: pd.DataFrame,
    kind: Kind,
    names: list[Hashable],
    level: float,
    most: int,
    weights: Hashable | None,
    ax: "Axes | None",
) -> "Figure":
    outcome = predictor.outcome
    if kind == "cost":
        costs = gains.missing_cost(predictor, frame, level)
        return groups.cost(costs, most, outcome.size_column, outcome.name, ax)
    if kind == "intervals" and outcome.classes is not None:
        raise OptionError('kind="intervals" is for regression. Use kind="coverage", by="class".')
    trial = Trial.of(predictor, frame, weights)
    if kind == "intervals":
        predicted = by_row.predict(predictor, trial.frame, level)
        return rows.intervals(predicted, outcome.read(trial.frame), outcome.name, level, ax)
    if kind == "calibration":
        # Each class has its curve anyway, and the rows of one true class have no calibration.
        names = [name for name in names if name != CLASS or outcome.classes is None]
        most = min(most, reliability.MOST_CURVES)
        found, n_groups = trial.reliability(names, most)
        return reliability.calibration(found, names, n_groups, outcome.name, most, ax)
    tables = checking.tables(predictor, level)
    tally = Tally.of(checking.check(predictor, trial.frame, level), trial.grouping(names))
    if kind == "coverage":
        return groups.coverage(tables.excerpt(tally, most), names, tables, ax)
    return groups.width(tables.excerpt(tally, most), names, tables, outcome.name, ax)
