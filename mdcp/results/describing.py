"""The methods of a fit that describe it, and need no rows."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from mdcp import masks
from mdcp.errors import OptionError
from mdcp.frames import patterns
from mdcp.results.base import FitBase

INTERCEPT = "Intercept"


class Describing(FitBase):
    def tidy(self, pattern: str | Iterable[Hashable] | None = None) -> pd.DataFrame:
        """The coefficients of the linear model that serves one pattern.

        They are on the scale of the formula's left-hand side, or in log-odds, and are averaged
        over folds. They are shrunken: they describe a predictor, and estimate no effect. For a
        model with trees they are only its linear part. The ``note`` column says which:
        "shrunken", or "shrunken linear part".

        Parameters
        ----------
        pattern : str or list of str, optional
            The missing variables, as in ``"bmi+chol"``. The complete pattern by default.

        Returns
        -------
        DataFrame
            ``term, estimate, pattern, note`` for the intercept and each term that the pattern
            leaves observed. Classification adds ``class``: with two classes the estimates are
            log-odds of the second, and with more each class has a score.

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
                f"The model ({predictor.trained.models[0].description}) has no coefficients to "
                f'show. Fit with model="{linear}", or see what each variable is worth with '
                "missing_cost(data)."
            )
        observed = np.append(True, ~predictor.blueprint.design.incidence[gaps].any(axis=0))
        estimates = np.mean(per_fold, axis=0)[:, observed]
        terms = np.array([INTERCEPT, *predictor.blueprint.design.columns], object)[observed]
        table = pd.DataFrame(
            {"term": np.tile(terms, len(estimates)), "estimate": estimates.ravel()}
        )
        if classes is not None:
            table["class"] = classes.array[-len(estimates) :].repeat(len(terms))
        note = "shrunken" + " linear part" * predictor.trained.models[0].linear_part_only
        return table.assign(pattern=patterns.names(mask, self.variables)[0], note=note)

    def glance(self) -> pd.DataFrame:
        """The fit's settings and counts, in one row.

        Returns
        -------
        DataFrame
            ``formula, model, method, level, folds``; ``n_rows``, of which ``n_without_outcome,
            n_zero_weight, n_totals, n_copies`` were left out and ``n_training, n_adjusting,
            n_calibration`` were used; ``n_calibration_groups, n_variables, n_terms``; and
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
            "n_totals": flow.n_totals,
            "n_copies": flow.n_repeated,
            "n_training": flow.n_training,
            "n_adjusting": flow.n_adjusting,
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
        # A script that never prints a fit starts sooner without these.
        from mdcp.display import prose, wording
        from mdcp.results.findings import facts

        found = facts(self.predictor)
        lines = {**prose.fields(found), "Next": ".predict(new), .coverage(test), .summary()"}
        return f"{prose.title(found)}\n{wording.fields(lines)}"
