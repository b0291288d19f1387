"""Boosted trees for labels."""

from dataclasses import dataclass

import numpy as np

from mdcp import trees
from mdcp.arrays import Bytes, Floats
from mdcp.masks import Blocks
from mdcp.models.base import Rows, Task
from mdcp.models.classification.base import Classifier, Targets, per_class
from mdcp.models.training_set import MOST_ROWS, BinnedDesign, TrainingSet
from mdcp.trees import Forest, Growth


@dataclass(frozen=True)
class Boosting(Classifier):
    """Trees alone. They tell a gap from every value, so they use gaps that are informative."""

    design: BinnedDesign
    base: Floats
    forest: Forest

    @property
    def description(self) -> str:
        return f"{len(self.forest):,} boosted trees"

    def prepare(self, rows: Rows) -> Bytes:
        return self.design.bins(rows.matrix)

    def scores(self, prepared: Bytes, blocks: Blocks) -> Floats:
        start = self.base.repeat(len(blocks.rows), axis=1)
        raw = start + self.forest(self.design.features(prepared, blocks))
        return per_class(raw, np.count_nonzero(self.present))


def boost(training: TrainingSet, targets: Targets) -> tuple[Boosting, Floats]:
    """The trees, and their held-out scores."""
    base = np.log(targets.counts)[:, None]
    loss, growth = "softmax", Growth(min(training.depth + 1, 6), 0.1, 2.0, 600)
    if len(base) == 2:
        base = np.diff(base, axis=0)
        loss, growth = "logistic", Growth(training.depth, 0.1, 2.0, 400)
    y = targets.y[training.source]
    start = base.repeat(len(y), axis=1)
    found = trees.boost(training.features, y, start, loss, training.folds, growth)
    model = Boosting(targets.present, training.design, base, found.forest)
    return model, per_class(found.raw, len(targets.counts))


def fit_boosting(rows: Rows, task: Task) -> Boosting:
    rows = rows.sample(MOST_ROWS, task.seed)
    return boost(TrainingSet.of(rows, task), Targets.of(rows, task))[0]
