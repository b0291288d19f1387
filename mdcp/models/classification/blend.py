"""The default classifier: trees and linear models, weighted by held-out likelihood."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from mdcp import masks
from mdcp.arrays import Floats, Ints, Words, softmax
from mdcp.masks import Blocks
from mdcp.models.base import Rows, Task
from mdcp.models.classification.base import Classifier, LinearClassifier, Targets, fit_gaussian
from mdcp.models.classification.boosting import Boosting, boost
from mdcp.models.classification.lda import LDA, fit_lda, lda_from
from mdcp.models.classification.logistic import Logistic, fit_logistic
from mdcp.models.training_set import LEAST_ROWS, MOST_ROWS, TrainingSet

# Linear scores are held within this of the best, so that one model cannot veto a class.
_SCORE_RANGE = 12.0
# With this many rows per coefficient, a linear model's own residuals are nearly held-out ones.
_ROWS_PER_COEFFICIENT = 30
_BLEND_ROWS = 5_000
# Pulls the blend toward equal weights, which is where a small sample should leave it.
_BLEND_PENALTY = 10.0


@dataclass(frozen=True)
class Blend(Classifier):
    """The weighted sum of three models' scores."""

    trees: Boosting
    logistic: Logistic
    lda: LDA
    weights: Floats

    @property
    def description(self) -> str:
        shares = self.weights / max(self.weights.sum(), 1e-12)
        return "blend of boosted trees ({:.0%}), logistic ({:.0%}) and LDA ({:.0%})".format(*shares)

    @property
    def linear_part_only(self) -> bool:
        return True

    @property
    def block_rows(self) -> int:
        return self.logistic.block_rows

    def prepare(self, rows: Rows) -> list[np.ndarray]:
        return [model.prepare(rows) for model in (self.trees, self.logistic, self.lda)]

    def scores(self, prepared: list[np.ndarray], blocks: Blocks) -> Floats:
        scores = self.weights[0] * self.trees.scores(prepared[0], blocks)
        for i, model in enumerate((self.logistic, self.lda), 1):
            if self.weights[i]:
                scores += self.weights[i] * _bounded(model.scores(prepared[i], blocks))
        return scores

    def coefficients(self, mask: Words) -> tuple[Floats, Floats]:
        return self.logistic.coefficients(mask)


def _bounded(scores: Floats) -> Floats:
    return np.maximum(scores - scores.max(axis=0), -_SCORE_RANGE)


def blend_weights(scores: Floats, y: Ints, weights: Floats) -> Floats:
    """Non-negative weights for (models, classes, rows) scores, by penalised likelihood."""
    even = np.full(len(scores), 1 / len(scores))
    truth = scores[:, y, np.arange(len(y))] @ weights
    blend = even
    for _ in range(30):
        chances = softmax(np.tensordot(blend, scores, 1))
        means = (scores * chances).sum(axis=1)
        gradient = means @ weights - truth + 2 * _BLEND_PENALTY * (blend - even)
        spread = ((scores - means[:, None]) * np.sqrt(chances * weights)).reshape(len(blend), -1)
        hessian = spread @ spread.T + 2 * _BLEND_PENALTY * np.eye(len(blend))
        free = (blend > 0) | (gradient < 0)
        step = np.zeros(len(blend))
        step[free] = np.linalg.solve(hessian[free][:, free], gradient[free])
        blend = np.maximum(blend - step.clip(-0.3, 0.3), 0)
        if np.abs(step).max() < 0.002:
            break
    return blend


def fit_auto(rows: Rows, task: Task) -> Classifier:
    """The blend, or logistic regression where there is too little to judge one by."""
    if len(rows) < LEAST_ROWS or not task.columns or np.ptp(rows.y) == 0:
        return fit_logistic(rows, task)
    rows = rows.sample(MOST_ROWS, task.seed)
    targets = Targets.of(rows, task)
    gaussian = fit_gaussian(rows, task, targets)
    lda = lda_from(gaussian, rows, targets)
    logistic = fit_logistic(rows, task, gaussian=gaussian.pooled(targets.counts))
    training = TrainingSet.of(rows, task)
    trees, held_out = boost(training, targets)
    judges = np.flatnonzero(training.folds.part[: len(rows)] < training.folds.count)
    judges = judges[:: -(-len(judges) // _BLEND_ROWS)]
    judged, parts = rows.take(judges), training.folds.part[judges]

    def own_scores(model: LinearClassifier, some: Rows) -> Floats:
        logits = model.logits(model.prepare(some), masks.singly(some.masks))
        return _bounded(logits[targets.present])

    scores = [held_out[:, judges], own_scores(logistic, judged), own_scores(lda, judged)]
    if len(rows) < _ROWS_PER_COEFFICIENT * len(task.columns) * len(trees.base):
        # A linear model may separate its own training rows, and would then take all the weight.
        again = partial(fit_logistic, penalty=logistic.penalty, gaussian=logistic.gaussian)
        for part in range(training.folds.count):
            others = rows.take(np.flatnonzero(training.folds.part[: len(rows)] != part))
            inside = np.flatnonzero(parts == part)
            scores[1][:, inside] = own_scores(again(others, task), judged.take(inside))
            scores[2][:, inside] = own_scores(fit_lda(others, task), judged.take(inside))
    y = targets.y[judges]
    weights = blend_weights(np.stack(scores), y, training.folds.checks[judges])
    return Blend(targets.present, trees, logistic, lda, weights)
