"""Frames about a fit: its coefficients, its settings, and what each variable is worth."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from mdcp import frames, masks
from mdcp.errors import InfiniteBoundWarning, OptionError, warn
from mdcp.frames import patterns
from mdcp.results import notices
from mdcp.results.predicting import Predicting

INTERCEPT = "Intercept"


def tidy(fit: Predicting, pattern: str | Iterable[Hashable] | None) -> pd.DataFrame:
    predictor, gaps = fit.predictor, patterns.read(pattern, fit.variables)
    mask = masks.encode(gaps[None])
    found = [model.coefficients(mask[0]) for model in predictor.models]
    per_fold = [np.column_stack(each) for each in found if each is not None]
    if len(per_fold) < len(found):
        linear = "logistic" if predictor.settings.classify else "linear"
        raise OptionError(
            f"The model ({predictor.models[0].description}) has no coefficients to show. Fit with "
            f'model="{linear}", or see what each variable is worth with missing_cost(data).'
        )
    observed = np.append(True, ~predictor.encoding.incidence[gaps].any(axis=0))
    estimates = np.mean(per_fold, axis=0)[:, observed]
    terms = np.array([INTERCEPT, *predictor.encoding.columns], object)[observed]
    table = pd.DataFrame({"term": np.tile(terms, len(estimates)), "estimate": estimates.ravel()})
    if (classes := predictor.counts.classes) is not None:
        table["class"] = classes["class"].array[-len(estimates) :].repeat(len(terms))
    return table.assign(pattern=patterns.names(mask, fit.variables)[0])


def glance(fit: Predicting) -> pd.DataFrame:
    predictor = fit.predictor
    settings, counts = predictor.settings, predictor.counts
    row: dict[str, Any] = {
        "formula": fit.formula.text,
        "model": predictor.models[0].description,
        "method": settings.method,
        "level": settings.level,
        "folds": pd.array([settings.folds], "Int64"),
        **vars(fit.flow),
        "n_training": counts.n_training,
        "n_calibration": counts.n_calibration,
        "n_calibration_groups": pd.array([counts.n_calibration_groups], "Int64"),
        "n_variables": len(fit.variables),
        "n_terms": len(predictor.encoding.columns),
        "n_patterns": len(masks.number(predictor.calibration.masks)[1]),
    }
    if counts.classes is not None:
        row |= {"n_classes": len(counts.classes), "score": settings.score}
        row["by_class"] = bool(settings.by_class)
    return pd.DataFrame(row)


def missing_cost(fit: Predicting, frame: pd.DataFrame, level: float | None) -> pd.DataFrame:
    level, d = fit._one_level(level), len(fit.variables)
    means, n_infinite = np.full((3, d), np.nan), np.zeros(d, np.int64)
    with notices.collect() as held:
        forecast = fit._forecast(frame, level)
        given, has = fit._sizes(forecast), ~masks.decode(forecast.masks, d)
        for v, name in enumerate(fit.variables):
            # A shallow copy shares the user's memory, so the column is replaced and not written to.
            blanked = frame.copy(deep=False)
            blanked[frames.column(frame, name).name] = np.nan
            without = fit._forecast(blanked, level)
            found = np.stack([given, fit._sizes(without), fit._shifts(forecast, without)])
            found = found[:, has[:, v]]
            finite = np.isfinite(found).all(axis=0)
            n_infinite[v] = np.count_nonzero(~finite)
            if finite.any():
                means[:, v] = found[:, finite].mean(axis=1)
    notices.repeat(w for w in held if not isinstance(w, InfiniteBoundWarning))
    if any(isinstance(warning, InfiniteBoundWarning) for warning in held):
        warn(
            f"With or without some variables, method={fit.predictor.settings.method!r} has too few "
            "calibration rows to bound every row. Add calibration rows, or change the method.",
            InfiniteBoundWarning,
        )
    table = pd.DataFrame(
        {
            "variable": patterns.text_column(list(fit.variables)),
            "n": has.sum(axis=0),
            fit.size_column: means[0],
            f"{fit.size_column}_missing": means[1],
            "cost": means[1] - means[0],
            "ratio": pd.Series(means[1]) / means[0],
            "shift": means[2],
            "n_infinite": n_infinite,
        }
    )
    return table.sort_values("cost", ascending=False, kind="stable", ignore_index=True)
