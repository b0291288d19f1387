"""The default classifier: boosted trees and LDA, weighted by held-out likelihood."""

from dataclasses import dataclass

import numpy as np

from mdcp import masks
from mdcp.arrays import Bytes, Floats, Ints, Words, softmax
from mdcp.masks import Blocks
from mdcp.models.base import Rows, Task
from mdcp.models.classification.base import Classifier, Targets, fit_gaussian
from mdcp.models.classification.boosting import Trees, boost, compact, training_set
from mdcp.models.classification.lda import LDA, lda_from, leave_one_out
from mdcp.models.classification.logistic import fit_logistic
from mdcp.models.levels import CompactDesign
from mdcp.models.training_set import LEAST_ROWS, MOST_ROWS, TrainingSet

# LDA is overconfident in the tails, and must not veto a class. Its scores are held within this of
# the best, and 1 more for each class: among many, the order of the unlikely ones matters.
_SCORE_RANGE = 4.0
# A tree splits for one class at a time. With more classes than this, trees would take long to
# learn what LDA knows, so they start from its scores.
_FEW_CLASSES = 8
# With more rows than this in the average group, LDA is judged by fitting it again, which is slower.
_ROWS_PER_GROUP = 1.1
# Two weights are settled by this many held-out rows, or by fewer with this many scores in all.
_JUDGES, _JUDGED_SCORES = 5_000, 200_000
# Pulls the weights toward an even share, which is where a small sample should leave them.
_PENALTY = 5.0
# Newton's method takes steps of at most the first size, and stops below the second.
_STEPS, _MOST_STEPS = (0.3, 0.01), 30


@dataclass(frozen=True)
class Blend(Classifier):
    """The log priors, plus weighted corrections from LDA and from the trees."""

    columns: CompactDesign
    log_priors: Floats
    lda: LDA
    trees: Trees
    lda_weight: float
    tree_weight: float

    @property
    def description(self) -> str:
        return (
            f"blend of LDA (weight {self.lda_weight:.2f}) and "
            f"{len(self.trees.forest):,} boosted trees (weight {self.tree_weight:.2f})"
        )

    @property
    def linear_part_only(self) -> bool:
        return True

    @property
    def block_rows(self) -> int:
        return self.lda.block_rows

    def prepare(self, rows: Rows) -> tuple[Floats, Bytes]:
        matrix = self.columns(rows.matrix)
        return self.lda.gaussian.scaler(matrix), self.trees.design.bins(matrix)

    def scores(self, prepared: tuple[Floats, Bytes], blocks: Blocks) -> Floats:
        base = self.log_priors[:, None]
        scores = _bounded(self.lda.scores(prepared[0], blocks) - base)
        scores *= self.lda_weight
        scores += base
        if len(self.trees.forest):
            scores += self.tree_weight * self.trees(prepared[1], blocks, len(base))
        return scores

    def coefficients(self, mask: Words) -> tuple[Floats, Floats]:
        intercepts, slopes = zip(
            *map(self.columns.expand, *self.lda.coefficients(mask)), strict=True
        )
        return np.array(intercepts), np.array(slopes)


def _bounded(scores: Floats) -> Floats:
    scores -= scores.max(axis=0)
    return np.maximum(scores, -_SCORE_RANGE - len(scores), out=scores)


def blend_weights(base: Floats, parts: Floats, y: Ints, expected: Floats) -> Floats:
    """Non-negative weights for corrections to ``base``, (models, classes, rows).

    They maximise the likelihood of ``y``, less a penalty on their distance from ``expected``.
    """
    weights, flat = expected, parts.reshape(len(parts), -1)
    truth = parts[:, y, np.arange(len(y))].sum(axis=1)
    for _ in range(_MOST_STEPS):
        weighted = parts * softmax(base + (weights @ flat).reshape(parts.shape[1:]))
        means = weighted.sum(axis=1)
        gradient = means.sum(axis=1) - truth + 2 * _PENALTY * (weights - expected)
        hessian = weighted.reshape(flat.shape) @ flat.T - means @ means.T
        # A weight that is held at zero drops out of the system.
        free = (weights > 0) | (gradient < 0)
        hessian = hessian * free * free[:, None] + 2 * _PENALTY * np.eye(len(free))
        step = np.linalg.solve(hessian, gradient * free)
        size = np.abs(step).max()
        weights = np.maximum(weights - step / max(size / _STEPS[0], 1), 0)
        if size < _STEPS[1]:
            break
    return weights


def _fit_lda(rows: Rows, task: Task, targets: Targets, training: TrainingSet) -> tuple[LDA, Floats]:
    """LDA and its held-out scores. On its own rows it may look perfect, and get all the weight."""
    sources = training.design.sources
    found = fit_gaussian(rows, sources, targets)
    lda = lda_from(found, rows, targets)
    scores = leave_one_out(lda, found, rows, targets)
    # Leaving one row out is not enough where the rest of its group stays in.
    clustered = len(rows) > _ROWS_PER_GROUP * (training.units.max() + 1)
    for part in range(training.folds.count if clustered else 0):
        inside = training.folds.part[: len(rows)] == part
        held, others = (rows.take(np.flatnonzero(side)) for side in (inside, ~inside))
        if others.weights is None or others.weights.any():
            own = Targets.of(others, task)
            again = lda_from(fit_gaussian(others, sources, own), others, own)
            logits = again.logits(again.prepare(held), masks.singly(held.masks))
            scores[:, inside] = logits[targets.present]
    return lda, scores


def fit_auto(rows: Rows, task: Task) -> Classifier:
    """The blend, or logistic regression where there is too little to judge one by."""
    rows = rows.sample(MOST_ROWS, task.seed)
    targets = Targets.of(rows, task)
    k, base = len(targets.counts), np.log(targets.counts)[:, None]
    if len(rows) < LEAST_ROWS or not task.columns or k == 1:
        return fit_logistic(rows, task)
    columns, rows = compact(rows, task, targets)
    training = training_set(rows, task, columns, k)
    lda, held_out = _fit_lda(rows, task, targets, training)
    linear = _bounded(held_out - base)
    judges = training.judges(min(_JUDGES, _JUDGED_SCORES // k))
    y = targets.y[judges]

    start, head_start = base, 0.0
    if k > _FEW_CLASSES:
        head_start = blend_weights(base, linear[None, :, judges], y, np.ones(1))[0]
        start = base + head_start * linear[:, training.source]
    trees, boosted = boost(training, targets, start)
    corrections = boosted[:, judges] - base - head_start * linear[:, judges]
    parts = np.stack([linear[:, judges], corrections])
    expected = np.array([head_start, 1.0] if head_start else [0.5, 0.5])
    weights = blend_weights(base, parts, y, expected).tolist()
    return Blend(targets.present, columns, base[:, 0], lda, trees, *weights)
