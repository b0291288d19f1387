"""``cross_predict``: each row's prediction, from a fit that did not see it."""

from collections.abc import Hashable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from mdcp import frames, masks
from mdcp.arrays import Ints
from mdcp.errors import OptionError, once_each
from mdcp.evaluation.folds import Problem
from mdcp.evaluation.tasks import run_all
from mdcp.pipeline.options import Options
from mdcp.results import by_row


def cross_predict(
    formula: str,
    data: Any,
    cv: int = 5,
    *,
    groups: Hashable | None = None,
    weights: Hashable | None = None,
    random_state: int | None = 0,
    n_jobs: int | None = None,
    **options: Any,
) -> Any:
    """Predict every row with a fit that trains and calibrates on the other folds.

    The folds and the fits are those of `evaluate` with the same arguments.

    Parameters
    ----------
    formula, data, cv, groups, weights, random_state, n_jobs
        As in `evaluate`. A numeric response is regression, and any other, or ``C(y)``,
        classification.
    **options
        Other options of `regress` or `classify`, such as one ``model``, ``method`` and ``level``.

    Returns
    -------
    DataFrame
        One row per input row, with its index, also where it has no outcome: the columns of
        ``predict``, and ``fold``, counted from 0.

    Examples
    --------
    >>> import mdcp
    >>> rows = mdcp.datasets.make_gaussian_regression(600, d=3)
    >>> found = mdcp.cross_predict("y ~ .", rows, cv=3, model="linear")
    >>> found.groupby("fold").size().tolist()
    [200, 200, 200]
    """
    if isinstance(options.get("model"), list | dict) or isinstance(options.get("method"), list):
        raise OptionError("cross_predict takes one model and one method. Call it once for each.")
    with once_each():
        problem = Problem.read(
            formula, data, cv, groups=groups, weights=weights, random_state=random_state,
            n_jobs=n_jobs, **options,
        )  # fmt: skip
        checked = Options.of(problem.kind, **problem.options)
        fold = _fold_of_every_row(problem, groups)
        rows = [np.flatnonzero(fold == k) for k in range(problem.n_folds)]
        tasks = [partial(_predict, problem, checked, k, own) for k, own in enumerate(rows)]
        parts = run_all(tasks, n_jobs, "cross_predict")
    result = pd.concat(parts).take(masks.inverse(np.concatenate(rows)))
    return frames.like(result.assign(fold=fold), data)


def _fold_of_every_row(problem: Problem, groups: Hashable | None) -> Ints:
    """A row that no fit uses goes with the rest of its group, and otherwise to any fold."""
    frame, used = problem.source.frame, problem.source.rows
    unit = np.arange(len(frame))
    if groups is not None:
        ids = frames.column(frame, groups)
        named = ~frames.is_missing(ids)
        unit[named] = len(frame) + frames.read_groups(ids[named])
    fold_of_unit = np.arange(unit.max() + 1) % problem.n_folds
    fold_of_unit[unit[used]] = problem.fold
    return fold_of_unit[unit]


def _predict(problem: Problem, options: Options, k: int, rows: Ints) -> pd.DataFrame:
    (predictor,) = problem.fit(problem.rows(k)[0], problem.options.get("calibration"), [options])
    result = by_row.predict(predictor, problem.source.frame.take(rows))
    if problem.labels is None:
        return result
    # A class that this fit never saw has no probability, and is in no set.
    nothing = {
        f"{prefix}_{label}": value
        for prefix, value in (("prob", 0.0), ("in_set", False))
        for label in problem.labels.classes
    }
    return pd.DataFrame({"prediction": result["prediction"]} | nothing | dict(result.items()))
