"""Boosted trees for labels."""

from dataclasses import dataclass, replace

import numpy as np

from mdcp import trees
from mdcp.arrays import Bytes, Floats
from mdcp.masks import Blocks
from mdcp.models.base import Rows, Task, generator
from mdcp.models.classification.base import Classifier, Targets, per_class
from mdcp.models.levels import CompactDesign
from mdcp.models.training_set import MOST_ROWS, BinnedDesign, TrainingSet
from mdcp.trees import Forest, Growth, Loss

# A category with many levels gets at most this many columns of effects. More tell more classes
# apart, and take longer.
_MOST_EFFECTS = 8
# A lower rate fits a little better, with as many more trees. Only a small table is worth them.
_SLOW_RATE, _FAST_RATE, _SMALL_TABLE = 0.1, 0.2, 1_500
_MOST_TREES = 500
# Added to each leaf's curvature, so that a leaf of few rows moves little.
_LEAF_PENALTY = 3.0
_DEEPEST = 6
# A tree takes time for each row and class. Past this many of them, one fold of so many is held
# out, and no others are averaged with it.
_SCORES_FOR_ONE_FOLD, _PARTS_FOR_ONE_FOLD = 500_000, 10
# Bounds the time and the size of a forest for hundreds of classes, at some loss of fit.
_MOST_TREES_TIMES_CLASSES = 24_000


@dataclass(frozen=True)
class Trees:
    """Corrections to the class scores, on the columns of a compact design."""

    design: BinnedDesign
    forest: Forest

    def __call__(self, binned: Bytes, blocks: Blocks, n_present: int) -> Floats:
        return per_class(self.forest(self.design.features(binned, blocks)), n_present)


@dataclass(frozen=True)
class Boosting(Classifier):
    """Trees alone. They tell a gap from every value, so they use gaps that are informative."""

    columns: CompactDesign
    log_priors: Floats
    trees: Trees

    @property
    def description(self) -> str:
        return f"{len(self.trees.forest):,} boosted trees"

    def prepare(self, rows: Rows) -> Bytes:
        return self.trees.design.bins(self.columns(rows.matrix))

    def scores(self, prepared: Bytes, blocks: Blocks) -> Floats:
        return self.log_priors[:, None] + self.trees(prepared, blocks, len(self.log_priors))


def compact(rows: Rows, task: Task, targets: Targets) -> tuple[CompactDesign, Rows]:
    """Each category of many levels as its effects on the classes, and the rows in those columns."""
    k = len(targets.counts)
    if k > _MOST_EFFECTS:
        # Random scores keep the classes apart in fewer dimensions.
        codes = generator(task.seed, "class codes").normal(size=(_MOST_EFFECTS, k))
    else:
        codes = np.eye(k)[int(k == 2) :]
    columns, matrix = CompactDesign.learn(rows, task, codes[0, targets.y])
    for code in codes[1:] if columns.categories else []:
        more, effects = CompactDesign.learn(rows, task, code[targets.y])
        columns = replace(columns, categories=columns.categories + more.categories)
        matrix = np.hstack([matrix, effects[:, len(more.kept) :]])
    return columns, replace(rows, matrix=matrix)


def training_set(rows: Rows, task: Task, columns: CompactDesign, n_present: int) -> TrainingSet:
    """What the trees learn from. ``rows`` are in the compact columns."""
    training = TrainingSet.of(rows, task, columns.sources(task))
    if len(training) * n_present <= _SCORES_FOR_ONE_FOLD:
        return training
    folds = replace(training.folds, part=training.units % _PARTS_FOR_ONE_FOLD, count=1)
    return replace(training, folds=folds)


def boost(training: TrainingSet, targets: Targets, start: Floats) -> tuple[Trees, Floats]:
    """Trees that correct the scores ``start``, (classes, rows), and the held-out result."""
    loss: Loss
    if len(start) == 2:
        start, loss, depth = start[1:] - start[:1], "logistic", training.depth
    else:
        # All classes share a tree's splits, so it needs more of them.
        loss, depth = "softmax", min(training.depth + 1, _DEEPEST)
    most_trees = min(_MOST_TREES, _MOST_TREES_TIMES_CLASSES // len(start))
    rate = _SLOW_RATE if len(training) < _SMALL_TABLE else _FAST_RATE
    growth = Growth(depth, rate, _LEAF_PENALTY, most_trees)
    start = np.broadcast_to(start, (len(start), len(training)))
    y = targets.y[training.source]
    found = trees.boost(training.features, y, start, loss, training.folds, growth)
    return Trees(training.design, found.forest), per_class(found.raw, len(targets.counts))


def fit_boosting(rows: Rows, task: Task) -> Boosting:
    rows = rows.sample(MOST_ROWS, task.seed)
    targets = Targets.of(rows, task)
    columns, rows = compact(rows, task, targets)
    log_priors = np.log(targets.counts)
    training = training_set(rows, task, columns, len(log_priors))
    found, _ = boost(training, targets, log_priors[:, None])
    return Boosting(targets.present, columns, log_priors, found)
