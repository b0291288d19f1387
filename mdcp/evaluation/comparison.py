"""``evaluate``: every row is predicted once, by a fit that did not see it."""

import sys
from collections.abc import Hashable, Iterable, Iterator
from itertools import islice
from typing import Any

import joblib
import numpy as np
import pandas as pd
from tqdm import tqdm

from mdcp import formula as formulas
from mdcp import frames
from mdcp.api import callers_names, role_columns
from mdcp.arrays import Ints
from mdcp.assessment import coverage
from mdcp.assessment.tally import By, Checked, Grouping, read_names
from mdcp.errors import DataError, InfiniteBoundWarning, MdcpWarning, warn
from mdcp.evaluation.candidates import Candidate, candidates
from mdcp.evaluation.folds import Problem, UsedNames, run_fold
from mdcp.frames import patterns
from mdcp.frames.cells import listing
from mdcp.models.base import shuffled_units
from mdcp.pipeline.settings import Settings, check_integer
from mdcp.pipeline.splitting import count_units
from mdcp.results import notices
from mdcp.results.classification import classes_of

# Work that ends within this many seconds shows no progress bar.
_QUIET_SECONDS = 2.0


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
    """Out-of-fold coverage, width and interval score, for several models and methods.

    The rows are dealt into ``cv`` folds. Each fold is predicted by a fit that trains and
    calibrates on the others, so that every row with an outcome is tested once. All models and
    methods get the same folds.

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
        Clustered rows. A group stays in one fold, and on one side of every split.
    weights : column name, optional
        They act on each fit, and weight the coverage and the means.
    random_state : int or None
        The same call gives the same answer, for any ``n_jobs`` and backend.
    n_jobs : int, optional
        The number of fits at a time; all cores by default. They run in threads, or on the backend
        chosen with ``joblib.parallel_config``, such as ``"dask"``.
    **options
        Other options of `regress` or `classify`.

    Returns
    -------
    DataFrame
        One row per model, method and group: ``model, method``, the columns of ``coverage``,
        ``interval_score`` for regression, and ``level``. The score is the width plus
        2 / (1 − level) times the distance by which the outcome lies outside; lower is better.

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
    shared = Settings(False, level=level, random_state=random_state, n_jobs=n_jobs)
    names = read_names("by", by)
    coverage.check_grouping(names, min_rows, ("model", "method", "interval_score", "level"))
    roles = role_columns(groups=groups, weights=weights)
    frame, scope = frames.as_frame(data), UsedNames(callers_names())
    parsed = formulas.parse(formula, frame, namespace=scope, exclude=roles)
    frame = _usable(frame, parsed.response, weights)
    classes, n_classes = None, 0
    if parsed.response.is_categorical(frame):
        labels = frames.Labels.learn(given := parsed.response.labels(frame))
        classes, n_classes = classes_of(labels, given), len(labels.classes)
    options |= {"level": shared.level, "random_state": shared.random_state}
    options |= {"groups": groups, "weights": weights}
    pairs = candidates(model, method, options, classify=n_classes > 0)
    grouping = Grouping.read(frame, names, classes, groups, weights)
    fold = _deal(frame, groups, cv, shared.seed)
    with notices.collect() as held:
        problem = Problem(formula, scope.used, parsed.learn(frame).variables, n_classes)
    size = coverage.MEAN_SET_SIZE if n_classes else coverage.MEAN_WIDTH
    tables, found = coverage.Tables(problem.variables, shared.level, size), []
    for checked in _out_of_fold(problem, pairs, frame, fold, n_jobs, held):
        found.append(tables.full(grouping.tally(checked).pool_rare(min_rows)))
    table = pd.concat(found, ignore_index=True)
    pair_of = np.repeat(np.arange(len(pairs)), [len(each) for each in found])
    table.insert(0, "model", patterns.text_column([pair.model for pair in pairs], pair_of))
    table.insert(1, "method", patterns.text_column([pair.method for pair in pairs], pair_of))
    return frames.like(table.assign(level=shared.level), data)


def _usable(
    frame: pd.DataFrame, response: formulas.Response, weights: Hashable | None
) -> pd.DataFrame:
    """The rows with an outcome and a positive weight."""
    kept = response.observed(frame)
    if weights is not None:
        kept[kept] = frames.read_weights(frames.column(frame, weights)[kept]) > 0
    return frame if kept.all() else frame[kept]


def _deal(frame: pd.DataFrame, groups: Hashable | None, cv: Any, seed: int) -> Ints:
    check_integer("cv", cv, 2)
    codes = None if groups is None else frames.read_groups(frames.column(frame, groups))
    n_units, unit = count_units(len(frame), codes)
    if cv > n_units:
        raise DataError(
            f"cv={cv} is more than the {n_units} {unit} with an outcome. Add {unit}, or lower cv."
        )
    return shuffled_units(len(frame), codes, seed) % int(cv)


def _out_of_fold(
    problem: Problem,
    pairs: list[Candidate],
    frame: pd.DataFrame,
    fold: Ints,
    n_jobs: int | None,
    held: list[MdcpWarning],
) -> Iterator[Checked]:
    """All the rows, checked, for one pair after another. Then the warnings, once each."""
    tests = [fold == k for k in range(fold.max() + 1)]
    n_tasks, n_jobs = len(pairs) * len(tests), -1 if n_jobs is None else n_jobs
    # Fits get threads of their own only where there are more cores than fits.
    threads = max(1, min(joblib.effective_n_jobs(n_jobs), joblib.cpu_count()) // n_tasks)
    tasks = (
        joblib.delayed(run_fold)(problem, pair.with_threads(threads), frame, test)
        for pair in pairs
        for test in tests
    )
    pool = joblib.Parallel(n_jobs, prefer="threads", return_as="generator", batch_size=1)
    results = iter(_with_progress(pool(tasks), n_tasks))
    unbounded: dict[str, None] = {}
    for pair in pairs:
        parts, warnings = zip(*islice(results, len(tests)), strict=True)
        for warning in (each for of_fold in warnings for each in of_fold):
            if isinstance(warning, InfiniteBoundWarning):
                unbounded[pair.method] = None
            else:
                held.append(warning)
        yield Checked.gather(parts, [np.flatnonzero(test) for test in tests])
    # Reading past the last result lets joblib and the bar finish.
    next(results, None)
    notices.repeat(held)
    if unbounded:
        warn(
            f"With method {listing(unbounded)}, some rows have too few calibration rows for a "
            "finite threshold. They count as covered, and in n_infinite.",
            InfiniteBoundWarning,
        )


def _with_progress(results: Iterable[Any], total: int) -> Iterable[Any]:
    in_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    # For tqdm, None means: only on a terminal.
    disable = False if in_notebook else None
    return tqdm(
        results, "evaluate", total, leave=False, unit="fit", delay=_QUIET_SECONDS, disable=disable
    )
