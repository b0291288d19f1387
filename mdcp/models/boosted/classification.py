"""Boosted classification, and its blend with the linear classifiers."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.optimize import minimize

from mdcp import masks, threads
from mdcp.arrays import Bytes, Floats, Ints, Words
from mdcp.masks import Blocks
from mdcp.models.base import Model, Rows, Task
from mdcp.models.boosted.stages import LEAST_ROWS, MOST_ROWS, Lesson
from mdcp.models.linear_classifiers import LDA, LinearClassifier, Logistic
from mdcp.trees import Growth, Loss

# Linear scores are held within this of the best, so that one model cannot veto a class.
_SCORE_RANGE = 12.0
# With this many rows per coefficient, a linear model's own residuals are nearly held-out ones.
_ROWS_PER_COEFFICIENT = 30
_BLEND_ROWS = 5_000
# Pulls the blend toward equal weights, which is where a small sample should leave it.
_BLEND_PENALTY = 10.0


def _probabilities(scores: Floats, present: Ints, n_classes: int) -> Floats:
    odds = np.exp(scores - scores.max(axis=0))
    out = np.zeros((n_classes, scores.shape[1]))
    # Row by row, because NumPy sums a lone column in another order than a batch.
    out[present] = odds / sum(odds)
    return out


class Boosting(Model):
    """Trees alone. They tell a gap from every value, so they use gaps that are informative."""

    description = ""

    def __init__(self, rows: Rows, task: Task) -> None:
        self._learn(rows.sample(MOST_ROWS, task.seed), task)
        self.description = f"{len(self.stage.forest):,} boosted trees"

    def _learn(self, rows: Rows, task: Task) -> tuple[Lesson, Ints, Floats]:
        """Returns the lesson, its classes, and their held-out scores."""
        self.n_classes, (self.present, y) = task.n_classes, np.unique(rows.y, return_inverse=True)
        lesson = Lesson(rows, task, n_hints=0)
        self.design, self.base = lesson.design, np.log(np.bincount(y, rows.weights))[:, None]
        loss, growth = Loss("softmax"), Growth(min(lesson.depth + 1, 6), 0.1, 2.0, 600)
        if len(self.present) == 2:
            self.base = np.diff(self.base, axis=0)
            loss, growth = Loss("logistic"), Growth(lesson.depth, 0.1, 2.0, 400)
        y = y[lesson.blocks.rows]
        start = self.base.repeat(len(y), axis=1)
        self.stage, found = lesson.teach(start[:0], y, start, loss, growth)
        return lesson, y, self._per_class(found.raw)

    def _per_class(self, raw: Floats) -> Floats:
        """Trees give two classes one score, their log-odds."""
        return np.vstack([np.zeros_like(raw), raw]) if len(self.present) == 2 else raw

    def _tree_scores(self, binned: Bytes, blocks: Blocks) -> Floats:
        start = self.base.repeat(len(blocks.rows), axis=1)
        return self._per_class(
            start + self.stage(self.design.features(binned, blocks, 0), start[:0])
        )

    def prepare(self, rows: Rows) -> list[np.ndarray]:
        return [self.design.bins(rows.matrix)]

    def predict(self, prepared: list[np.ndarray], blocks: Blocks) -> Floats:
        return _probabilities(self._tree_scores(prepared[0], blocks), self.present, self.n_classes)


class Blend(Boosting):
    """Trees, logistic regression and LDA, with their scores weighted by held-out likelihood."""

    def __init__(self, rows: Rows, task: Task, logistic: Logistic, lda: LDA) -> None:
        rows = rows.sample(MOST_ROWS, task.seed)
        self.linear: list[LinearClassifier] = [logistic, lda]
        lesson, y, trees = self._learn(rows, task)
        judges = np.flatnonzero(lesson.original & (lesson.folds.part < lesson.folds.count))
        judges = judges[:: -(-len(judges) // _BLEND_ROWS)]
        refits: list[Callable[..., LinearClassifier]] = [
            partial(Logistic, penalty=logistic.penalty, gaussian=logistic.gaussian),
            LDA,
        ]
        judged = rows.take(lesson.blocks.rows[judges])
        scores = [trees[:, judges]]
        for model, refit in zip(self.linear, refits, strict=True):
            if len(rows) >= _ROWS_PER_COEFFICIENT * len(task.columns) * len(self.base):
                scores.append(self._own_scores(model, judged))
            else:
                scores.append(self._held_out(refit, rows, task, lesson, judged, judges))
        self.weights = _blend(np.stack(scores), y[judges], lesson.folds.checks[judges])
        shares = self.weights / max(self.weights.sum(), 1e-12)
        self.description = (
            "blend of boosted trees ({:.0%}), logistic ({:.0%}) and LDA ({:.0%})".format(*shares)
        )

    def _linear_scores(self, model: LinearClassifier, prepared: Floats, blocks: Blocks) -> Floats:
        scores = model.logits(prepared, blocks)[self.present]
        return np.maximum(scores - scores.max(axis=0), -_SCORE_RANGE)

    def _own_scores(self, model: LinearClassifier, rows: Rows) -> Floats:
        return self._linear_scores(model, model.prepare(rows), masks.singly(rows.masks))

    def _held_out(
        self,
        refit: Callable[..., LinearClassifier],
        rows: Rows,
        task: Task,
        lesson: Lesson,
        judged: Rows,
        judges: Ints,
    ) -> Floats:
        """A linear model may separate its own training rows, and would then take all the weight."""
        scores = np.empty((len(self.present), len(judged)))

        def without(part: int) -> None:
            model = refit(rows.take(np.flatnonzero(lesson.part_of_row != part)), task)
            inside = np.flatnonzero(lesson.folds.part[judges] == part)
            scores[:, inside] = self._own_scores(model, judged.take(inside))

        threads.run(without, range(lesson.folds.count))
        return scores

    def prepare(self, rows: Rows) -> list[np.ndarray]:
        return [*super().prepare(rows), *(model.prepare(rows) for model in self.linear)]

    def predict(self, prepared: list[np.ndarray], blocks: Blocks) -> Floats:
        scores = np.zeros((len(self.present), len(blocks.rows)))
        if self.weights[0]:
            scores += self.weights[0] * self._tree_scores(prepared[0], blocks)
        for model, weight, ready in zip(self.linear, self.weights[1:], prepared[1:], strict=True):
            if weight:
                scores += weight * self._linear_scores(model, ready, blocks)
        return _probabilities(scores, self.present, self.n_classes)

    def coefficients(self, mask: Words) -> tuple[Floats, Floats] | None:
        return self.linear[0].coefficients(mask)


def _blend(scores: Floats, y: Ints, weights: Floats) -> Floats:
    """Non-negative weights for (models, classes, rows) scores, by penalised likelihood."""
    even, (_, k, n) = np.full(len(scores), 1 / len(scores)), scores.shape
    flat, truth = scores.reshape(len(scores), -1), np.arange(k)[:, None] == y

    def objective(blend: Floats) -> tuple[float, Floats]:
        chances = _probabilities((blend @ flat).reshape(k, n), np.arange(k), k)
        loss = -weights @ np.log(chances[y, np.arange(n)] + 1e-300)
        gradient = flat @ ((chances - truth) * weights).ravel()
        away = blend - even
        return loss + _BLEND_PENALTY * away @ away, gradient + 2 * _BLEND_PENALTY * away

    return minimize(objective, even, jac=True, bounds=[(0, 2)] * len(even), tol=1e-7).x


def auto(rows: Rows, task: Task) -> Model:
    """The blend, or logistic regression where there is too little to judge one by."""
    if len(rows) < LEAST_ROWS or not task.columns or np.ptp(rows.y) == 0:
        return Logistic(rows, task)
    lda = LDA(rows, task)
    return Blend(rows, task, Logistic(rows, task, gaussian=lda.gaussian), lda)
