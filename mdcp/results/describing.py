"""The methods of a fit that describe it, and need no rows."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from mdcp import masks
from mdcp.errors import OptionError
from mdcp.frames import patterns
from mdcp.frames.cells import listing
from mdcp.outcomes import Labels
from mdcp.pipeline import promise
from mdcp.pipeline.predictor import Predictor
from mdcp.results import wording
from mdcp.results.base import FitBase

INTERCEPT = "Intercept"
# With fewer rows than this, one split wastes enough of them for folds to be worth suggesting.
_SMALL_TABLE = 1_000
# A class is rare below this share of an equal one: under 20% with two classes.
_RARE_CLASS = 0.4


class Describing(FitBase):
    def tidy(self, pattern: str | Iterable[Hashable] | None = None) -> pd.DataFrame:
        """The coefficients of the linear model that serves one pattern.

        They are on the scale of the formula's left-hand side, or in log-odds, and are averaged
        over folds. They are shrunken: they describe a predictor, and estimate no effect. For a
        model with trees they are those of its linear part.

        Parameters
        ----------
        pattern : str or list of str, optional
            The missing variables, as in ``"bmi+chol"``. The complete pattern by default.

        Returns
        -------
        DataFrame
            ``term, estimate, pattern`` for the intercept and each term that the pattern leaves
            observed. Classification adds ``class``: with two classes the estimates are log-odds
            of the second, and with more each class has a score.

        Examples
        --------
        >>> import mdcp
        >>> fit = mdcp.regress("sbp ~ age + bmi + sex", mdcp.datasets.load_nhanes(), model="linear")
        >>> fit.tidy("bmi")["term"].tolist()
        ['Intercept', 'age', 'sex[Male]']
        """
        predictor, gaps = self.predictor, patterns.read(pattern, self.variables)
        mask, classes = masks.encode(gaps[None]), predictor.outcome.classes
        found = [model.coefficients(mask[0]) for model in predictor.trained.models]
        per_fold = [np.column_stack(each) for each in found if each is not None]
        if len(per_fold) < len(found):
            linear = "linear" if classes is None else "logistic"
            raise OptionError(
                f"The model ({predictor.trained.models[0].description}) has no coefficients to show. Fit with "
                f'model="{linear}", or see what each variable is worth with missing_cost(data).'
            )
        observed = np.append(True, ~predictor.blueprint.design.incidence[gaps].any(axis=0))
        estimates = np.mean(per_fold, axis=0)[:, observed]
        terms = np.array([INTERCEPT, *predictor.blueprint.design.columns], object)[observed]
        table = pd.DataFrame(
            {"term": np.tile(terms, len(estimates)), "estimate": estimates.ravel()}
        )
        if classes is not None:
            table["class"] = classes.array[-len(estimates) :].repeat(len(terms))
        return table.assign(pattern=patterns.names(mask, self.variables)[0])

    def glance(self) -> pd.DataFrame:
        """The fit's settings and counts, in one row.

        Returns
        -------
        DataFrame
            ``formula, model, method, level, folds, n_rows, n_without_outcome, n_zero_weight,
            n_training, n_calibration, n_calibration_groups, n_variables, n_terms``, and
            ``n_patterns`` among the calibration rows. Classification adds ``n_classes, score,
            by_class``.

        Examples
        --------
        >>> import mdcp
        >>> rows = mdcp.datasets.make_gaussian_regression(400)
        >>> fit = mdcp.regress("y ~ .", rows, model="linear", calibration=0.25)
        >>> fit.glance()[["method", "n_training", "n_calibration"]]
          method  n_training  n_calibration
        0   auto         300            100
        """
        predictor = self.predictor
        options, flow, calibration = predictor.options, predictor.flow, predictor.calibration
        n_groups = None if options.groups is None else calibration.n_units
        row: dict[str, Any] = {
            "formula": predictor.blueprint.formula,
            "model": predictor.trained.models[0].description,
            "method": options.method,
            "level": options.level,
            "folds": pd.array([options.folds], "Int64"),
            "n_rows": flow.n_rows,
            "n_without_outcome": flow.n_without_outcome,
            "n_zero_weight": flow.n_zero_weight,
            "n_training": flow.n_training,
            "n_calibration": len(calibration.rows),
            "n_calibration_groups": pd.array([n_groups], "Int64"),
            "n_variables": len(self.variables),
            "n_terms": len(predictor.blueprint.design.columns),
            "n_patterns": len(masks.group(calibration.rows.masks)),
        }
        if (classes := predictor.outcome.classes) is not None:
            row |= {"n_classes": len(classes), "score": options.score}
            row["by_class"] = bool(options.by_class)
        return pd.DataFrame(row)

    def __repr__(self) -> str:
        lines = {**fields(self.predictor), "Next": ".predict(new), .coverage(test), .summary()"}
        return f"{title(self.predictor)}\n{wording.fields(lines)}"


def title(predictor: Predictor) -> str:
    return f"mdcp {predictor.outcome.sets_name}"


def fields(predictor: Predictor) -> dict[str, str]:
    """The lines of a printed fit, by their labels."""
    options, outcome = predictor.options, predictor.outcome
    lines = {
        "Formula": predictor.blueprint.formula,
        "Model": predictor.trained.models[0].description,
        "Method": f"{options.method}, level {options.level:g}",
        "Rows": _rows(predictor),
    }
    if marks := predictor.flow.marks:
        found = (f"{sum(n.values()):,} in {name} ({listing(n)})" for name, n in marks.items())
        lines["Gaps"] = f"read from marks: {'; '.join(found)}"
    if isinstance(outcome, Labels):
        lines["Method"] += f", {options.score} score" + ", by class" * bool(options.by_class)
        lines["Classes"] = listing(list(outcome.classes))
        for part, n in class_counts(predictor).set_index("class").items():
            if absent := list(n.index[n == 0]):
                lines["Classes"] += f"; absent from {str(part)[2:]}: {listing(absent)}"
    lines["Guarantee"] = promise.guarantee(predictor.calibration)
    if advice := [note for note in (rare_class_note(predictor), _folds_note(predictor)) if note]:
        lines["Note"] = " ".join(advice)
    return lines


def _rows(predictor: Predictor) -> str:
    options, flow, calibration = predictor.options, predictor.flow, predictor.calibration
    if options.folds is None:
        text = f"{flow.n_training:,} training, {len(calibration.rows):,} calibration"
    else:
        text = f"{flow.n_training:,} train and calibrate, in {options.folds} folds"
    if options.groups is not None:
        text += f" ({calibration.n_units:,} groups by {options.groups})"
    if options.weights is not None:
        text += f", weighted by {options.weights}"
    left_out = {
        "without an outcome": flow.n_without_outcome,
        "with zero weight": flow.n_zero_weight,
        "as totals": flow.n_totals,
        "as copies of calibration rows": flow.n_repeated,
    }
    return text + "".join(f"; {n:,} left out {why}" for why, n in left_out.items() if n)


def class_counts(predictor: Predictor) -> pd.DataFrame:
    """``class, n_training, n_calibration``, for labels."""
    outcome = predictor.outcome
    assert isinstance(outcome, Labels)
    held = np.bincount(predictor.calibration.rows.y, minlength=len(outcome.classes))
    columns = {"class": outcome.classes, "n_training": outcome.n_training, "n_calibration": held}
    return pd.DataFrame(columns)


def rare_class_note(predictor: Predictor) -> str | None:
    """A caution where the level over all classes says little about the rarest."""
    outcome = predictor.outcome
    if not isinstance(outcome, Labels) or outcome.by_class:
        return None
    shares = outcome.n_training / outcome.n_training.sum()
    if (least := shares.min()) >= _RARE_CLASS / len(shares):
        return None
    label = listing([outcome.classes.tolist()[shares.argmin()]])
    return (
        f"{label} is rare ({wording.share(least)} of the training rows), and sets favour the common "
        "classes, so its rows may be covered far less often. Use by_class=True to cover each class, "
        f"or probability(data, of={label}) for risks."
    )


def _folds_note(predictor: Predictor) -> str | None:
    options, n = predictor.options, predictor.flow.n_training + len(predictor.calibration.rows)
    if options.folds or options.separate or options.method == "weighted" or n >= _SMALL_TABLE:
        return None
    return "With so few rows, folds=5 gives tighter and steadier answers, for a weaker guarantee."
