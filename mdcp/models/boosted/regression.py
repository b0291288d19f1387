"""Boosted regression in three stages: the mean, the scale of the noise, and its two tails.

Each stage learns from the held-out residuals of the one before, and stops when trees cease to pay.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from mdcp import threads
from mdcp.arrays import Bytes, Floats, Words
from mdcp.masks import Blocks
from mdcp.models.base import Model, Rows, Task
from mdcp.models.boosted import power
from mdcp.models.boosted.stages import LARGE, LEAST_ROWS, MOST_ROWS, Lesson, Stage
from mdcp.models.linear import Linear
from mdcp.models.outcome import (
    BAND_GRID,
    band_knots,
    fences,
    noise_quantiles,
    representative,
    side_scales,
    standardise,
    tail_shares,
)
from mdcp.trees import Boosted, Growth, Loss

# The scale stage starts from the linear model's spread to this power.
_SPREAD_TRUST = 0.7
# Early stopping finds smaller gains than this, in standard errors, in noise alone.
_CLEAR_GAIN = 1.5
# Where a few trees gain this many standard errors, they start from this share of the linear mean.
_TAKE_OVER_EVIDENCE, _SHARE_KEPT = 0.5, 0.5


def auto(rows: Rows, task: Task) -> Model:
    """Trees on top of a linear model where they pay, and otherwise the linear model."""
    linear = Linear(rows, task)
    if len(rows) < LEAST_ROWS or not task.columns:
        return linear
    boosted = BoostedRegression(rows.sample(MOST_ROWS, task.seed), task, linear)
    return boosted if boosted.pays else linear


def boosting(rows: Rows, task: Task) -> Model:
    return BoostedRegression(rows.sample(MOST_ROWS, task.seed), task, None)


class BoostedRegression(Model):
    """With a ``linear`` model, ``pays`` says whether this one is better on held-out rows."""

    description, grid = "", BAND_GRID

    def __init__(self, rows: Rows, task: Task, linear: Linear | None) -> None:
        rows = replace(rows, y=rows.y.clip(*fences(rows.y)))
        self.linear, self.range = linear, (rows.y.min(), rows.y.max())
        self.straighten, self.power = power.choose(rows)
        transformed = self.power.forward(rows.y)
        self.start: Linear | None = None
        if linear is None:
            _, self.centre, self.spread = standardise(
                transformed[representative(np.arange(len(rows)), rows.weights)]
            )
        else:
            self.start = linear
            if self.straighten.columns or self.power.power != 1:
                straight = replace(rows, matrix=self.straighten(rows.matrix), y=transformed)
                self.start = Linear(straight, task)
            else:
                transformed = rows.y
            self.centre, self.spread = self.start.centre, self.start.spread

        lesson = Lesson(rows, task, n_hints=2)
        self.design = lesson.design
        mean, scale, tails = self._boost(
            lesson, rows, (transformed - self.centre) / self.spread, task
        )
        stages = (self.mean, self.scale, self.tails)
        n_trees = sum(len(stage.forest) for stage in stages)
        self.description = f"{n_trees:,} boosted trees"
        if linear is not None:
            self.description += " on top of a linear model"
            differs = any(s.evidence > _CLEAR_GAIN for s in stages) or self.start is not linear
            self.pays = differs and _beats(
                linear, self._outputs(mean, scale, tails), lesson, rows, task
            )

    def _boost(
        self, lesson: Lesson, rows: Rows, z: Floats, task: Task
    ) -> tuple[Floats, Floats, Floats]:
        """Fit the stages, and return their held-out outputs."""
        z, typical, shallow = z[lesson.blocks.rows], lesson.typical, max(lesson.depth - 1, 2)
        hint = partial(self._hints, self._prepare_start(rows))
        hints = np.hstack(
            threads.run(hint, lesson.blocks.batches(self.batch_rows // 2, len(task.columns)))
        )
        self.mean, found, self.share = _boost_mean(lesson, hints, z, self.start is not None)
        mean = hints[0] = found.raw[0]

        size, spread = np.abs(z - mean), hints[1] ** _SPREAD_TRUST
        self.usual_size = (size / spread)[typical].mean() + 1e-9
        start, growth = np.log(self.usual_size * spread)[None], Growth(shallow, 0.08, 20.0, 300)
        self.scale, found = lesson.teach(hints, size, start, Loss("gamma", (6.0,)), growth)
        scale = np.exp(found.raw[0])

        noise, shares = (z - mean) / scale, tail_shares(task.level)
        low, self.median, high = noise_quantiles(noise[typical], task.level)
        self.quantiles = np.array([[low], [high]])
        self.noise_points = noise[typical].mean() + noise[typical].std() * np.array([[-1], [1]])
        start, growth = self.quantiles.repeat(len(z), axis=1), Growth(shallow, 0.6, 30.0, 300)
        self.tails, found = lesson.teach(
            hints, noise, start, Loss("pinball", shares), growth, scale
        )
        return mean, scale, found.raw

    def _prepare_start(self, rows: Rows) -> Floats | None:
        rows = replace(rows, matrix=self.straighten(rows.matrix))
        return None if self.start is None else self.start.prepare(rows)

    def prepare(self, rows: Rows) -> tuple[Floats | None, Bytes]:
        return self._prepare_start(rows), self.design.bins(rows.matrix)

    def _hints(self, prepared: Floats | None, blocks: Blocks) -> Floats:
        """The linear start's mean and spread."""
        if self.start is None or prepared is None:
            return np.repeat([[0.0], [1.0]], len(blocks.rows), axis=1)
        return np.stack(self.start.moments(prepared, blocks))

    def predict(self, prepared: tuple[Floats | None, Bytes], blocks: Blocks) -> Floats:
        hints = self._hints(prepared[0], blocks)
        features = self.design.features(prepared[1], blocks, len(hints))
        hints[0] = self.share * hints[0] + self.mean(features, hints)[0]
        scale = self.usual_size * np.exp(
            _SPREAD_TRUST * np.log(hints[1]) + self.scale(features, hints)[0]
        )
        return self._outputs(hints[0], scale, self.quantiles + self.tails(features, hints))

    def _outputs(self, mean: Floats, scale: Floats, tails: Floats) -> Floats:
        # Two points with the noise's mean and variance carry the mean back through the transform.
        points = np.empty((5, len(mean)))
        points[0], points[3:] = self.median, self.noise_points
        points[1] = np.minimum(tails[0], self.median - 0.05)
        points[2] = np.maximum(tails[1], self.median + 0.05)
        points *= self.spread * scale
        points += self.centre + self.spread * mean
        if self.start is None or self.start is not self.linear:
            points = self.power.inverse(points)
        middle, low, high, *two = points
        # Past the training outcomes, the upper side is no longer than the lower. The lower end
        # stops at the least outcome, which is often a floor, unless the prediction is below it.
        least, most = self.range
        high = np.minimum(high, np.maximum(most, 2 * middle - low))
        low = np.where(middle > least, np.maximum(low, least), low)
        return band_knots((two[0] + two[1]) / 2, low, high, *side_scales(low, middle, high))

    def coefficients(self, mask: Words) -> tuple[Floats, Floats] | None:
        return None if self.linear is None else self.linear.coefficients(mask)


def _beats(linear: Linear, held_out: Floats, lesson: Lesson, rows: Rows, task: Task) -> bool:
    """Whether these outputs have a better interval score than the linear model's."""
    y, loss = rows.y[lesson.blocks.rows], Loss("pinball", tail_shares(task.level))
    plain = linear.predict_many(linear.prepare(rows), lesson.blocks)
    # The folds' average predicts better than each fold, so a small sample gives trees the benefit
    # of the doubt. In a large one, a sliver of a gain is not worth the time.
    kept, needed = (1.0, -0.5) if len(rows) < LARGE else (0.997, 0.0)
    gains = kept * loss(y, plain[2:4]) - loss(y, held_out[2:4])
    return lesson.folds.evidence(gains) > needed


def _boost_mean(
    lesson: Lesson, hints: Floats, z: Floats, has_start: bool
) -> tuple[Stage, Boosted, float]:
    """Boost from a share of the linear mean, and return that share too.

    Where a linear model is wrong, trees undo its errors more slowly than they learn afresh.
    """
    linear = hints[:1]
    loss = Loss("huber", (np.quantile(np.abs(z - linear[0])[lesson.typical], 0.9) + 1e-6,))

    def teach(share: float, most_trees: int = 400) -> tuple[Stage, Boosted, float]:
        growth = Growth(lesson.depth, 0.1, 5.0, most_trees)
        return *lesson.teach(hints, z, share * linear, loss, growth, 1 / hints[1]), share

    if has_start:
        if (trial := teach(1.0, most_trees=30))[1].evidence < _TAKE_OVER_EVIDENCE:
            return trial
        freer = teach(_SHARE_KEPT)
        if lesson.folds.evidence(loss(z, linear) - loss(z, freer[1].raw)) > 0:
            return freer
    return teach(1.0)
