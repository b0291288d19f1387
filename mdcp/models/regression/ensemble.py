"""The default regression: a blend of two conditional distributions.

One is a centre plus scaled noise, which is efficient where the noise has one shape. The other is
that of the outcomes in a forest's leaves, which can take any shape, atoms included. Each step of
the fit learns from the held-out errors of those before it.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import ndtr

from mdcp.arrays import Bytes, Floats, Singles, Words
from mdcp.masks import Blocks
from mdcp.models.base import KNOTS, MEAN, Model, Rows, Task, generator
from mdcp.models.levels import CompactDesign
from mdcp.models.regression.linear import LinearPart, fit_linear
from mdcp.models.regression.mean import Mean
from mdcp.models.regression.moments import Located, Moments
from mdcp.models.regression.neighbours import Neighbours
from mdcp.models.regression.noise import GRID, SHARES, latent_scores, reread, shape_of
from mdcp.models.regression.outcome import Outcomes, Root, Units
from mdcp.models.regression.scaled import ScaledNoise
from mdcp.models.training_set import LEAST_ROWS, MOST_ROWS, TrainingSet

# The forest's candidate weights, judged by a pinball loss with these weights on the knots.
_WEIGHTS = np.linspace(0, 1, 6)
_KNOT_WEIGHTS = np.array([0, 1, 2, 1, 0.5, 0.5, 0.5, 1, 2, 1, 0])
# A candidate's log odds fall by this much per row for each unit of relative loss.
_SHARPNESS = 0.3
# A forest below this weight is dropped, unless it lowers the loss by this share in other ways.
_LEAST_WEIGHT, _LEAST_GAIN = 0.02, 0.006
# A small sample gives it the benefit of the doubt: that share falls by this over the rows.
_DOUBT = 2.5
# In calibrating the blend, no held-out normal score counts for more than this.
_LARGEST_SCORE = 3.1


@dataclass(frozen=True)
class Blend:
    """The two distributions, averaged knot by knot."""

    scaled: ScaledNoise
    neighbours: Neighbours | None

    @classmethod
    def learn(
        cls, training: TrainingSet, outcomes: Outcomes, root: Root, held_out: Located, task: Task
    ) -> tuple[Self, Mean]:
        """Also returns the rule for the mean of its knots."""
        z = root.forward(outcomes.y)
        # The copies show how much wider the noise gets when a variable is hidden.
        judges = training.judges(copies=True)
        neighbours, leaves = Neighbours.learn(training, outcomes, z, held_out, task)
        outcomes, held_out, leaves = outcomes.take(judges), held_out.take(judges), leaves[judges]
        scaled = ScaledNoise.learn(outcomes, root, held_out, leaves)
        first, second = scaled.knots(held_out, leaves), neighbours.knots(leaves)
        losses = np.array(
            [_pinball(first + w * (second - first), outcomes, task) for w in _WEIGHTS]
        )
        odds = np.exp(-_SHARPNESS * len(judges) * (losses / losses.min() - 1))
        weight = float(odds @ _WEIGHTS / odds.sum())
        if weight < _LEAST_WEIGHT:
            alone = ScaledNoise.learn(outcomes, root, held_out, None)
            knots = alone.knots(held_out, None)
            if losses[0] > (1 - _LEAST_GAIN + _DOUBT / len(judges)) * _pinball(
                knots, outcomes, task
            ):
                return cls(alone, None), Mean.learn(knots, outcomes, task.support)

        # An average of two distributions is calibrated no better than by chance, so it is read at
        # the normal scores where the held-out outcomes fell.
        rng = generator(task.seed, "latent outcomes")
        found = latent_scores(first + weight * (second - first), outcomes.low, outcomes.high, rng)
        scores = shape_of(found.clip(-_LARGEST_SCORE, _LARGEST_SCORE))
        shape = reread(scaled.shape, scores)
        blend = cls(
            replace(scaled, shape=shape), replace(neighbours, shares=ndtr(scores), weight=weight)
        )
        return blend, Mean.learn(blend.knots(held_out, leaves), outcomes, task.support)

    def knots(self, located: Located, leaves: Singles | None = None) -> Floats:
        """``leaves`` stand in for the forest's own."""
        if self.neighbours is None:
            return self.scaled.knots(located, None)
        leaves = self.neighbours.forest.by_row(located.features) if leaves is None else leaves
        knots = self.scaled.knots(located, leaves)
        knots *= 1 - self.neighbours.weight
        knots += self.neighbours.weight * self.neighbours.knots(leaves)
        return knots


def _pinball(knots: Floats, outcomes: Outcomes, task: Task) -> float:
    """The loss of the outcomes that the knots stand for."""
    support, units = task.support, outcomes.units
    if support.whole:
        knots = units.forward(support.latent(support.outcomes(units.inverse(knots))))
    misses = outcomes.y - knots.clip(*units.forward(np.array([support.floor, support.ceiling])))
    losses = SHARES * misses.sum(axis=1) - np.minimum(misses, 0).sum(axis=1)
    return float(_KNOT_WEIGHTS @ losses) + 1e-12


@dataclass(frozen=True)
class Ensemble(Model):
    """Works in ``units``. ``linear_units`` take the linear part to the outcome's own."""

    units: Units
    linear_units: Units
    columns: CompactDesign
    moments: Moments
    blend: Blend
    mean: Mean

    @property
    def _n_boosted(self) -> int:
        return len(self.moments.centre_trees) + len(self.moments.spread_trees)

    @property
    def description(self) -> str:
        n_trees = self._n_boosted
        parts = [
            *["a linear model"] * (self.moments.linear is not None),
            *[f"{n_trees:,} boosted trees"] * (n_trees > 0 or self.moments.linear is None),
            *["a forest"] * (self.blend.neighbours is not None),
        ]
        return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))

    @property
    def grid(self) -> Floats:
        return GRID

    @property
    def linear_part_only(self) -> bool:
        has_trees = len(self.moments.centre_trees) > 0 or self.blend.neighbours is not None
        return has_trees or self.blend.scaled.root.count > 0

    @property
    def batch_rows(self) -> int:
        return 1 << 13

    @property
    def block_rows(self) -> int:
        linear = self.moments.linear
        return super().block_rows if linear is None else linear.projection.gaussian.block_rows

    def prepare(self, rows: Rows) -> tuple[Bytes, Floats]:
        has_trees = self._n_boosted > 0 or self.blend.neighbours is not None
        return self.moments.prepare(self.columns(rows.matrix), has_trees)

    def predict(self, prepared: tuple[Bytes, Floats], blocks: Blocks) -> Floats:
        knots = self.blend.knots(self.moments(prepared, blocks))
        out = np.empty((1 + len(knots), len(blocks.rows)))
        out[MEAN], out[KNOTS] = self.mean(knots), knots
        out *= self.units.size
        out += self.units.origin
        return out

    def coefficients(self, mask: Words) -> tuple[Floats, Floats] | None:
        if self.moments.linear is None:
            return None
        intercept, slopes = self.columns.expand(*self.moments.linear.coefficients(mask))
        units = self.linear_units
        return units.inverse(np.array([intercept])), units.size * slopes[None]


def fit_auto(rows: Rows, task: Task) -> Model:
    """The ensemble, or the linear model where there is too little for trees to learn."""
    if len(rows) < LEAST_ROWS or not task.columns:
        return fit_linear(rows, task)
    return _fit(rows, task, is_linear=True)


def fit_boosting(rows: Rows, task: Task) -> Model:
    """The ensemble without its linear part."""
    return _fit(rows, task, is_linear=False)


def _fit(rows: Rows, task: Task, is_linear: bool) -> Model:
    rows = rows.sample(MOST_ROWS, task.seed)
    outcomes = Outcomes.of(rows.y, task.support)
    if not outcomes.units.size:
        return fit_linear(rows, task)
    columns, matrix = CompactDesign.learn(rows, task, outcomes.y)
    root = Root.choose(outcomes, matrix)
    z = root.forward(outcomes.y)
    if root.count:
        columns, matrix = CompactDesign.learn(rows, task, z)
    rows, sources = replace(rows, matrix=matrix, y=z), columns.sources(task)

    training = TrainingSet.of(rows, task, sources)
    linear = LinearPart.learn(rows, sources, z) if is_linear else None
    moments, held_out = Moments.learn(rows, training, linear)
    blend, mean = Blend.learn(training, outcomes.take(training.source), root, held_out, task)
    return Ensemble(outcomes.units, root.line(outcomes), columns, moments, blend, mean)
