"""A predictor's answers beside the outcomes, as the arrays that `mdcp.assessment` works on."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from mdcp import frames
from mdcp.arrays import Bools
from mdcp.assessment import coverage, reliability
from mdcp.assessment.grouping import CLASS, Grouping, concatenated
from mdcp.assessment.performance import PROBABILITIES, LabelScores, NumberScores, Scored, Scores
from mdcp.assessment.tally import Checked, Tally
from mdcp.calibration import Query
from mdcp.errors import DataWarning, InfiniteBoundWarning, warn
from mdcp.outcomes import Numbers, Outcome
from mdcp.outcomes.estimates import Estimate
from mdcp.pipeline.predictor import Answers, Predictor
from mdcp.results.base import one_level
from mdcp.results.by_row import quantile_table

# The numbers that scoring one row takes, most of them for its quantiles.
_SCORING_CELLS = 140


class Examined(NamedTuple):
    checked: Checked
    scores: Scores

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(concatenated, zip(*parts, strict=True)))


def check(predictor: Predictor, frame: pd.DataFrame, level: float | None = None) -> Checked:
    """Check the sets of rows that all have an outcome."""
    forecast, outcome = predictor.forecast(frame, [one_level(predictor, level)]), predictor.outcome
    return _checked(outcome, forecast.sets[0], forecast.unbounded[0], outcome.read(frame))


def examine(
    predictors: Sequence[Predictor], frame: pd.DataFrame, level: float, crps: bool = True
) -> list[Examined]:
    """Check and score rows that all have an outcome, for predictors that share their models.

    The CRPS costs about as much as a method's sets. Without ``crps`` it is NaN.
    """
    y = predictors[0].outcome.read(frame)

    def work(span: slice, query: Query) -> list[Examined]:
        return [_examined(predictor, query, y[span], level, crps) for predictor in predictors]

    batches = predictors[0].each(frame, work, _SCORING_CELLS)
    return [Examined.join(parts) for parts in zip(*batches, strict=True)]


def _examined(
    predictor: Predictor, query: Query, y: np.ndarray, level: float, crps: bool
) -> Examined:
    outcome, compared = predictor.outcome, predictor.calibration.compare(query, level)
    point, (sets, unbounded) = outcome.point(query), outcome.sets(compared, level, "both")
    if unbounded.any():
        warn(
            f"With method={predictor.options.method!r}, some rows have too few calibration rows "
            f"for level={level:g}, so {outcome.when_unbounded}. Add rows, or lower the level.",
            InfiniteBoundWarning,
        )
    checked = _checked(outcome, Answers.of(sets, compared), unbounded, y)
    if not isinstance(outcome, Numbers):
        return Examined(checked, LabelScores(y, point.T))
    quantiles = np.full((len(PROBABILITIES), 1), np.nan)
    if crps:
        estimate = Estimate.of(compared, predictor.calibration.correction)
        quantiles = outcome.quantiles(estimate, PROBABILITIES)
    columns = outcome.columns(point, sets)
    return Examined(checked, NumberScores.of(y, **columns, level=level, quantiles=quantiles))


def _checked(outcome: Outcome, sets: Answers, unbounded: Bools, y: np.ndarray) -> Checked:
    size = outcome.sizes(sets.values)
    return Checked(
        masks=sets.masks,
        covered=outcome.covers(sets.values, y),
        size=size,
        infinite=unbounded | np.isinf(size),
        n_behind=sets.n_behind,
        n_shared=sets.n_shared,
        guarantee=sets.guarantee,
    )


def rows_to_test(
    predictor: Predictor, frame: pd.DataFrame, weights: Hashable | None
) -> tuple[pd.DataFrame, bool]:
    """The rows with an outcome and some weight, less any totals; and whether the fit saw some."""
    names = [*predictor.outcome.response.variables, *predictor.blueprint.variables]
    frame = predictor.blueprint.with_outcome(frames.without_totals(frame, names))
    if seen := predictor.has_seen(frame):
        warn(
            "These rows include ones that the fit was made from, so the figures flatter it. Pass "
            "rows that it has not seen, or use mdcp.evaluate.",
            DataWarning,
        )
    if weights is not None:
        frame = frame[frames.read_weights(frame, weights) > 0]
    return frame, seen


def grouping(
    predictor: Predictor,
    frame: pd.DataFrame,
    names: list[Hashable],
    weights: Hashable | None,
    min_rows: int = 1,
) -> Grouping:
    outcome, groups = predictor.outcome, predictor.blueprint.groups
    classes = outcome.shown(frame) if CLASS in names and outcome.classes is not None else None
    groups = groups if frames.has_column(frame, groups) else None
    return Grouping.read(frame, names, classes, groups, weights, min_rows)


def tally(
    predictor: Predictor,
    frame: pd.DataFrame,
    names: list[Hashable],
    level: float | None,
    weights: Hashable | None,
    min_rows: int = 1,
) -> Tally:
    frame, _ = rows_to_test(predictor, frame, weights)
    grouped = grouping(predictor, frame, names, weights, min_rows)
    return Tally.of(check(predictor, frame, level), grouped)


def tables(predictor: Predictor, level: float | None = None) -> coverage.Tables:
    variables, size = predictor.blueprint.variables, predictor.outcome.size_column
    return coverage.Tables(variables, one_level(predictor, level), size)


def scored(
    predictor: Predictor,
    frame: pd.DataFrame,
    names: list[Hashable],
    level: float | None,
    weights: Hashable | None,
    min_rows: int = 1,
) -> Scored:
    frame, _ = rows_to_test(predictor, frame, weights)
    grouped = grouping(predictor, frame, names, weights, min_rows)
    ((checked, scores),) = examine([predictor], frame, one_level(predictor, level))
    return Scored(scores, checked.masks, grouped)


def calibration_table(
    predictor: Predictor, frame: pd.DataFrame, weights: Hashable | None
) -> pd.DataFrame:
    """The table of `reliability` for this kind of outcome, from at least one of `rows_to_test`."""
    outcome, grouped = predictor.outcome, grouping(predictor, frame, [], weights)
    y = outcome.read(frame)
    if outcome.classes is not None:
        return reliability.of_risks(y, predictor.points(frame).T, outcome.classes, grouped)
    quantiles = quantile_table(predictor, frame, PROBABILITIES).values
    return reliability.of_quantiles(y, quantiles, PROBABILITIES, grouped)
