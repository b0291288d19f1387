"""``evaluate``: every row is predicted once, by a fit that did not see it."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from mdcp import frames
from mdcp.assessment import coverage
from mdcp.assessment.grouping import By, Grouping, read_by
from mdcp.assessment.performance import Scored
from mdcp.assessment.tally import Tally
from mdcp.errors import once_each
from mdcp.evaluation import trials
from mdcp.evaluation.candidates import Candidate, candidates
from mdcp.evaluation.folds import Problem
from mdcp.evaluation.tasks import run_all
from mdcp.frames import patterns
from mdcp.results.checking import Examined

METRICS = ("interval_score", "rmse", "mae", "r2", "auc", "brier", "log_loss", "accuracy")
_TAKEN = ("model", "method", *coverage.COLUMNS, *METRICS, "level")


def evaluate(
    formula: str,
    data: Any,
    *,
    model: Any = "auto",
    method: str | list[str] = "auto",
    by: By = "pattern",
    min_rows: int = 1,
    cv: int = 5,
    level: float = 0.9,
    groups: Hashable | None = None,
    weights: Hashable | None = None,
    random_state: int | None = 0,
    n_jobs: int | None = None,
    **options: Any,
) -> Any:
    """Out-of-fold coverage, width and performance, for several models and methods.

    The rows are dealt into ``cv`` folds. Each fold is predicted by a fit that trains and
    calibrates on the others, so that every row with an outcome is tested once. All models and
    methods get the same folds, and methods that split the rows alike share one trained model.

    Parameters
    ----------
    formula : str
        A numeric response is regression. Any other, or ``C(y)``, is classification.
    data : DataFrame
        pandas, polars or Arrow.
    model : model, list of models, or dict of them by name
        As in `regress` and `classify`.
    method : str or list of str
        As in `regress`, or the baseline ``"complete_case"``: split conformal prediction on the
        complete rows. It has no answer for other rows, which count in ``n_infinite``.
    by, min_rows
        The groups, as in `RegressionFit.coverage`.
    cv : int
        The number of folds.
    level : float
        The target coverage.
    groups : column name, optional
        Clustered rows. A group stays in one fold, and on one side of every split, and counts once.
    weights : column name, optional
        They act on each fit, and weight the coverage and the means.
    random_state : int or None
        The same call gives the same answer, for any ``n_jobs`` and backend.
    n_jobs : int, optional
        The number of fits at a time; all cores by default. They run in threads, or on the backend
        chosen with ``joblib.parallel_config``, such as ``"dask"``.
    **options
        Other options of `regress` or `classify`, such as ``strata``.

    Returns
    -------
    DataFrame
        One row per model, method and group: ``model, method``, the columns of ``coverage``,
        the main estimates of ``performance`` (``interval_score, rmse, mae, r2``, or ``auc, brier,
        log_loss, accuracy``), and ``level``.

    Examples
    --------
    >>> import mdcp
    >>> rows = mdcp.datasets.make_gaussian_regression(1500, d=4, missing=0.3)
    >>> table = mdcp.evaluate("y ~ .", rows, model="linear", method=["auto", "split"], by=None)
    >>> table[["method", "n", "verdict"]]
      method     n verdict
    0   auto  1500      ok
    1  split  1500      ok
    """
    names = read_by(by, min_rows, _TAKEN)
    with once_each():
        problem = Problem.read(
            formula, data, cv, level=level, groups=groups, weights=weights,
            random_state=random_state, n_jobs=n_jobs, **options,
        )  # fmt: skip
        pairs = candidates(problem, model, method)
        grouping = _grouping(problem, names, min_rows)
        found = _out_of_fold(problem, pairs, n_jobs)
    level = pairs[0].options.level
    tables = coverage.Tables(problem.variables, level, problem.kind.size_column)
    parts = [_table(found[pair.model, pair.method], grouping, tables) for pair in pairs]
    table = pd.concat(parts, ignore_index=True)
    pair_of = np.repeat(np.arange(len(pairs)), [len(part) for part in parts])
    table.insert(0, "model", patterns.text_column([pair.model for pair in pairs], pair_of))
    table.insert(1, "method", patterns.text_column([pair.method for pair in pairs], pair_of))
    return frames.like(table.assign(level=level), data)


def _grouping(problem: Problem, names: list[Hashable], min_rows: int) -> Grouping:
    """Of the rows that are tested, fold after fold. Copies of a row are a cluster too."""
    source = problem.source.take(np.argsort(problem.fold, kind="stable"))
    frame, classes = source.frame.take(source.rows), None
    if problem.labels is not None:
        y = problem.labels.encode(problem.parse().response.labels(frame))
        classes = pd.Series(problem.labels.classes.array.take(y))
    return replace(
        Grouping.read(frame, names, classes, None, None, min_rows),
        clusters=None if source.units is None else pd.Series(source.units),
        weights=source.weights,
    )


def _out_of_fold(
    problem: Problem, pairs: Sequence[Candidate], n_jobs: int | None
) -> dict[tuple[str, str], list[Examined]]:
    """For each model and method, what it did in each fold."""
    teams: dict[Hashable, list[Candidate]] = {}
    for pair in pairs:
        teams.setdefault(pair.training, []).append(pair)
    plan = [(team, k) for team in teams.values() for k in range(problem.n_folds)]
    tasks = [partial(trials.run_fold, problem, team, k) for team, k in plan]
    found: dict[tuple[str, str], list[Examined]] = {}
    for (team, _), results in zip(plan, run_all(tasks, n_jobs, "evaluate"), strict=True):
        for pair, result in zip(team, results, strict=True):
            found.setdefault((pair.model, pair.method), []).append(result)
    return found


def _table(folds: Sequence[Examined], grouping: Grouping, tables: coverage.Tables) -> pd.DataFrame:
    checked, scores = Examined.join(folds)
    groups = grouping.groups(checked.masks, tables.variables)
    metrics = Scored(scores, checked.masks, grouping).metrics(groups)
    main = pd.DataFrame({name: metrics[name].estimate for name in METRICS if name in metrics})
    return pd.concat([tables.full(Tally.of(checked, grouping)), main], axis=1)
