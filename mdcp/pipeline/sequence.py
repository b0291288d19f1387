"""Train on some rows, calibrate on others."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import pandas as pd

from mdcp import calibration, masks, models, threads
from mdcp.arrays import Floats, Ints
from mdcp.calibration import Method, Sample
from mdcp.calibration.sample import take_rows
from mdcp.distribution import Support
from mdcp.errors import DataWarning, warn
from mdcp.frames import Encoding, Table
from mdcp.frames.cells import listing
from mdcp.models import Model, Rows, Task
from mdcp.models.base import shuffled_units
from mdcp.pipeline.predictor import Counts, Predictor, design
from mdcp.pipeline.settings import Settings
from mdcp.pipeline.splitting import check_enough, count_units

_PROPENSITY_ROWS = 20_000


@dataclass(frozen=True)
class Source:
    """Labelled rows of a table: their positions, and for each its outcome, weight and group."""

    table: Table
    rows: Ints
    y: np.ndarray
    weights: Floats | None = None
    groups: Ints | None = None

    def take(self, chosen: Ints) -> Self:
        return take_rows(self, chosen)

    def build(self, encoding: Encoding) -> Rows:
        return Rows(*design(encoding, self.table, self.rows), self.y, self.weights, self.groups)


def fit(
    settings: Settings,
    encoding: Encoding,
    training: Source,
    held_out: Source,
    classes: pd.Index | None = None,
) -> Predictor:
    """Train and calibrate. With folds, the training rows do both and ``held_out`` is empty."""
    task = Task(
        encoding,
        settings.level,
        settings.seed,
        classes,
        Support() if classes is not None else Support.learn(training.y),
        settings.folds is not None,
    )
    train = partial(models.train, settings.model, settings.imputer, task=task)
    calibrating = held_out if settings.folds is None else training
    n_units, unit = count_units(len(calibrating.rows), calibrating.groups)
    check_enough(n_units, unit, settings.level, f"Add {unit} with an outcome, or lower the level.")
    counts = Counts(
        len(training.rows),
        len(calibrating.rows),
        None if calibrating.groups is None else n_units,
        None if classes is None else _count_classes(classes, training, calibrating),
    )
    with threads.limit(settings.n_jobs):
        rows = training.build(encoding)
        if settings.folds is None:
            trained, folds = [train(rows)], [held_out.build(encoding)]
        else:
            fold = shuffled_units(len(rows), rows.groups, settings.seed) % settings.folds
            trained = [train(rows.take(np.flatnonzero(fold != k))) for k in range(settings.folds)]
            folds = [rows.take(np.flatnonzero(fold == k)) for k in range(settings.folds)]
        score = (
            calibration.LabelScore(settings.score)
            if task.n_classes
            else calibration.IntervalScore(trained[0].grid)
        )
        sample = Sample.of(trained, folds, score, task.n_variables)
        large_weight = 1.0 if rows.weights is None else float(np.quantile(rows.weights, 0.99))
        build = _method(settings, task, trained[0], rows, sample, large_weight)
        used = sample.one_row_per_group(settings.seed) if settings.method == "auto" else sample
        method = (
            calibration.ByClass(used, task.n_classes, build) if settings.by_class else build(used)
        )
    weighted = rows.weights is not None
    return Predictor(
        settings,
        encoding,
        method,
        counts,
        sample,
        large_weight if weighted else None,
    )


def _method(
    settings: Settings, task: Task, model: Model, rows: Rows, sample: Sample, large_weight: float
) -> Callable[[Sample], Method]:
    """The method's constructor, with whatever it learns from the training rows filled in."""

    def training(most: int) -> Sample:
        return Sample.of([model], [rows.sample(most)], sample.score, task.n_variables)

    match settings.method:
        case "auto":
            gaps = masks.decode(sample.masks, task.n_variables).sum(axis=0) > 0
            worth = calibration.variable_worth(training(calibration.WORTH_ROWS), gaps)
            return partial(calibration.Auto, worth=worth, large_weight=large_weight)
        case "weighted":
            propensity = calibration.Propensity(training(_PROPENSITY_ROWS), task.n_classes)
            return partial(calibration.Weighted, propensity=propensity)
        case "nested_star":
            return partial(calibration.NestedStar, max_extra=settings.max_extra)
    plain: dict[str, Callable[[Sample], Method]] = {
        "split": calibration.Split,
        "mondrian": calibration.Mondrian,
        "exact": calibration.Exact,
        "nested": calibration.Nested,
    }
    return plain[settings.method]


def _count_classes(classes: pd.Index, training: Source, calibrating: Source) -> pd.DataFrame:
    table = pd.DataFrame({"class": classes})
    notes = []
    for part, source, effect in [
        ("training", training, "so the model gives them no probability"),
        ("calibration", calibrating, "so only by_class=True guarantees their coverage"),
    ]:
        table[f"n_{part}"] = n = np.bincount(source.y, minlength=len(classes))
        if not n.all():
            notes.append(
                f"No {part} row has the classes {listing(list(classes[n == 0]))}, {effect}."
            )
    if notes:
        warn(" ".join([*notes, "Merge rare classes, add rows, or use folds=5."]), DataWarning)
    return table
