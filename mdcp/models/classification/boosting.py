"""Boosted trees for labels."""

from dataclasses import dataclass

import numpy as np

from mdcp.arrays import Bytes, Floats
from mdcp.masks import Blocks
from mdcp.models.base import Rows, Task
from mdcp.models.boosted.stages import MOST_ROWS, BinnedDesign, Lesson, Stage
from mdcp.models.classification.base import Classifier, Targets, per_class
from mdcp.trees import Growth, Loss


@dataclass(frozen=True)
class Boosting(Classifier):
    """Trees alone. They tell a gap from every value, so they use gaps that are informative."""

    design: BinnedDesign
    base: Floats
    stage: Stage

    @property
    def description(self) -> str:
        return f"{len(self.stage.forest):,} boosted trees"

    def prepare(self, rows: Rows) -> Bytes:
        return self.design.bins(rows.matrix)

    def scores(self, prepared: Bytes, blocks: Blocks) -> Floats:
        start = self.base.repeat(len(blocks.rows), axis=1)
        raw = start + self.stage(self.design.features(prepared, blocks, 0), start[:0])
        return per_class(raw, np.count_nonzero(self.present))


def boost(lesson: Lesson, targets: Targets) -> tuple[Boosting, Floats]:
    """The trees, and their held-out scores."""
    base = np.log(targets.counts)[:, None]
    loss, growth = Loss("softmax"), Growth(min(lesson.depth + 1, 6), 0.1, 2.0, 600)
    if len(base) == 2:
        base = np.diff(base, axis=0)
        loss, growth = Loss("logistic"), Growth(lesson.depth, 0.1, 2.0, 400)
    y = targets.y[lesson.blocks.rows]
    start = base.repeat(len(y), axis=1)
    stage, found = lesson.teach(start[:0], y, start, loss, growth)
    model = Boosting(targets.present, lesson.design, base, stage)
    return model, per_class(found.raw, len(targets.counts))


def fit_boosting(rows: Rows, task: Task) -> Boosting:
    rows = rows.sample(MOST_ROWS, task.seed)
    return boost(Lesson(rows, task, n_hints=0), Targets.of(rows, task))[0]
