"""Results with a row for each input row, on pandas frames."""

import functools
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like, is_scalar

from mdcp import frames
from mdcp.arguments import check_choice, check_levels, is_a
from mdcp.arrays import Floats
from mdcp.calibration import Compared, Guarantee, Side
from mdcp.errors import InputTypeError, OptionError
from mdcp.frames import patterns
from mdcp.frames.cells import listing
from mdcp.outcomes import Labels, Numbers
from mdcp.outcomes.estimates import Estimate
from mdcp.pipeline.predictor import Answers, Predictor

GUARANTEES = tuple(guarantee.name.lower() for guarantee in Guarantee)
# The numbers that an estimated distribution takes for each row.
_ESTIMATE_CELLS = 64


def _frame(
    predictor: Predictor, columns: dict[str, Any], answers: Answers, index: pd.Index
) -> pd.DataFrame:
    """Some columns, followed by those that say what stands behind each row."""
    columns |= patterns.describe(answers.masks, predictor.blueprint.variables)
    columns["n_calibration"] = answers.n_calibration
    columns["guarantee"] = patterns.text_column(GUARANTEES, answers.guarantee)
    # Turning the names into an index takes pandas longer than all the rest, so that is done once.
    frame = pd.DataFrame(dict(enumerate(columns.values())), index=index.copy(), copy=False)
    frame.columns = _header(tuple(columns)).copy()
    return frame


@functools.lru_cache(maxsize=64)
def _header(names: tuple[str, ...]) -> pd.Index:
    return pd.Index(names)


def _numbers(predictor: Predictor, call: str, instead: str) -> Numbers:
    if not isinstance(predictor.outcome, Numbers):
        raise OptionError(f"{call} is for a numeric outcome, and this fit has labels. {instead}")
    return predictor.outcome


def predict(
    predictor: Predictor,
    frame: pd.DataFrame,
    level: float | Sequence[float] | None = None,
    side: Side = "both",
) -> pd.DataFrame:
    if side != "both":
        check_choice("side", side, ("both", "lower", "upper"))
        _numbers(predictor, "side=", "Leave it out.")
    levels = None if level is None else check_levels(level)
    forecast = predictor.forecast(frame, levels, side)
    results = [
        _frame(predictor, predictor.outcome.columns(forecast.point, sets.values), sets, frame.index)
        for sets in forecast.sets
    ]
    if levels is None or not is_list_like(level):
        return results[0]
    by_row = np.arange(len(levels) * len(frame)).reshape(len(levels), -1).T.ravel()
    result = pd.concat(results).take(by_row)
    result.insert(0, "level", np.tile(levels, len(frame)))
    return result


def quantile_table(predictor: Predictor, frame: pd.DataFrame, chances: Floats) -> Answers:
    """Its values are (chances, rows)."""
    outcome = _numbers(predictor, "quantiles", "Use probability(of=).")
    width = _ESTIMATE_CELLS + 4 * len(chances)

    def read(_: slice, compared: Compared) -> Floats:
        return outcome.quantiles(Estimate.of(compared, predictor.calibration.correction), chances)

    return predictor.answers(frame, read, width)


def quantiles(predictor: Predictor, frame: pd.DataFrame, chances: Any) -> pd.DataFrame:
    chances = np.array(check_levels(chances, "probability"))
    found = quantile_table(predictor, frame, chances)
    pattern = patterns.describe(found.masks, predictor.blueprint.variables)["pattern"]
    columns = {
        "probability": np.tile(chances, len(frame)),
        "quantile": found.values.T.ravel(),
        "pattern": pattern.repeat(len(chances)),
    }
    return pd.DataFrame(columns, index=frame.index.repeat(len(chances)), copy=False)


def probability_table(
    predictor: Predictor, frame: pd.DataFrame, above: Any = None, below: Any = None, of: Any = None
) -> Answers:
    """Its values are (3, rows): the estimate, and the bounds."""
    if sum(event is not None for event in (above, below, of)) != 1:
        raise OptionError(
            "probability needs exactly one event: above= or below= for a numeric outcome, or of= "
            "for a label."
        )
    if of is not None:
        return _risks(predictor, frame, of)
    option, given = ("above", above) if below is None else ("below", below)
    outcome = _numbers(predictor, f"{option}=", "Name a label with of=.")
    if is_a(given, Real) and given == given:
        t = np.full(len(frame), float(given))
    elif isinstance(given, str):
        t = frames.read_numbers(frames.column(frame, given))
    else:
        raise InputTypeError(
            f"{option} must be a number or the name of a column, not a {type(given).__name__}. To "
            "give each row a value of its own, add them to the data as a column."
        )

    def read(span: slice, compared: Compared) -> Floats:
        estimate = Estimate.of(compared, predictor.calibration.correction)
        found = outcome.chances_below(compared, estimate, np.where(np.isnan(t[span]), 0, t[span]))
        found = found if below is not None else 1 - found[[0, 2, 1]]
        return np.where(np.isnan(t[span]), np.nan, found)

    return predictor.answers(frame, read, _ESTIMATE_CELLS)


def _risks(predictor: Predictor, frame: pd.DataFrame, of: Any) -> Answers:
    if not isinstance(outcome := predictor.outcome, Labels):
        raise OptionError("of= is for labels, and this fit has numbers. Use above= or below=.")
    if not is_scalar(of) and not isinstance(of, pd.Interval):
        raise InputTypeError(
            f"of must be one label, not a {type(of).__name__}. Ask for each in turn."
        )
    if (label := int(outcome.labels.encode(pd.Series([of]))[0])) < 0:
        raise OptionError(
            f"of={of!r} is not one of the classes, {listing(list(outcome.classes), 12)}."
        )
    # A risk is a share of the compared rows, so these must be of every class.
    return predictor.answers(frame, lambda _, each: outcome.risks(each, label), by_class=False)


def probability(predictor: Predictor, frame: pd.DataFrame, **event: Any) -> pd.DataFrame:
    found = probability_table(predictor, frame, **event)
    names = ("probability", "probability_low", "probability_high")
    return _frame(predictor, dict(zip(names, found.values, strict=True)), found, frame.index)


def p_values(predictor: Predictor, frame: pd.DataFrame) -> pd.DataFrame:
    outcome = predictor.outcome
    if outcome.classes is None:
        y, names = outcome.read(frame), ["p_value"]
    else:
        y, names = np.zeros(len(frame)), [f"p_{label}" for label in outcome.classes]

    def read(span: slice, compared: Compared) -> Floats:
        absent = np.isnan(y[span])
        return np.where(absent, np.nan, outcome.p_values(compared, np.where(absent, 0, y[span])))

    found = predictor.answers(frame, read)
    return _frame(predictor, dict(zip(names, found.values, strict=True)), found, frame.index)
