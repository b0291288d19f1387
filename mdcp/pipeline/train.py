"""Training: the models, and what the methods learn from the same rows."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mdcp import models, threads
from mdcp.calibration import METHODS, Sample
from mdcp.models import Model, Rows, Task
from mdcp.pipeline.blueprint import Blueprint
from mdcp.pipeline.options import Options
from mdcp.pipeline.study import Study


@dataclass(frozen=True)
class Trained:
    """One model, or one for each fold. ``learned`` holds each method's `Method.learn`, by name."""

    models: tuple[Model, ...]
    learned: dict[str, Any]


def without_wild(rows: Rows, blueprint: Blueprint) -> Rows:
    """With each value that lies far outside the training range as a gap, like an unseen level."""
    wild = blueprint.ranges.far_cells(rows.values)
    if not wild.any():
        return rows
    spoilt = wild.max(axis=1)
    rows = rows.hide(wild, blueprint.design.incidence)
    return replace(rows, unseen=spoilt if rows.unseen is None else spoilt | rows.unseen)


def train(study: Study, options: Options, methods: Iterable[str] = ()) -> Trained:
    """Train for the method of ``options``, and for any further ``methods``."""
    blueprint, rows, outcome = study.blueprint, study.training, study.blueprint.outcome
    task = Task(blueprint.design, options.level, options.seed, folded=options.folds is not None)
    task = outcome.describe(task)
    if options.is_built_in:
        rows = without_wild(rows, blueprint)

    def fit(fold: int) -> Model:
        own = rows.take(np.flatnonzero(study.training_fold != fold)) if options.folds else rows
        return models.train(options.model, options.imputer, own, task)

    # Users' estimators have threads of their own, and may not be safe in ours.
    with threads.limit(None if options.is_built_in else 1):
        fitted = tuple(threads.run(fit, range(options.folds or 1)))

    def sample(most: int) -> Sample:
        some = replace(rows.sample(most), groups=None)
        return Sample.of(fitted[:1], some, outcome.scorer(some.y, fitted[0], options.seed))

    names = dict.fromkeys([options.method, *methods])
    return Trained(fitted, {name: METHODS[name].learn(sample, rows.values.shape) for name in names})
