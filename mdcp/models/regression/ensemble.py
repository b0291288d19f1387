"""The default regression: a blend of two conditional distributions.

One is a centre plus scaled noise, on a root of the outcome. The centre comes from a linear model
and boosted trees, and the scale from a forest. The other is the distribution of the outcomes in
the forest's leaves, which can take any shape. Each step learns from held-out errors.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from mdcp import _regression, trees
from mdcp.arrays import Bytes, Floats, Words
from mdcp.distribution import Support
from mdcp.masks import Blocks
from mdcp.models.base import Model, Rows, Task, generator
from mdcp.models.levels import CompactDesign
from mdcp.models.regression.linear import LinearPart, fit_linear
from mdcp.models.regression.neighbours import N_SUMMARIES, Neighbourhood, Neighbours
from mdcp.models.regression.noise import GRID, NOISE_ROWS, SHARES, LogScale, learn_shape
from mdcp.models.regression.outcome import Outcomes, Root, Units
from mdcp.models.training_set import LEAST_ROWS, MOST_ROWS, BinnedDesign, TrainingSet
from mdcp.trees import Forest, Growth, Loss

_START_SHARE = 0.5
_GIVEN_UP = 1e9
_RATE, _LEAF_PENALTY, _MOST_TREES = 0.1, 5.0, 400
_FOLDED_RATE = 0.2
_HUBER = 4.0
_BLEND_ROWS = 10.0
_LEAST_WEIGHT = 0.05
_CORRECTION = 0.5
_SCALE_PRIOR = np.array([1.0, 0.0, 0.5])
_SCALE_PENALTIES = np.array([10.0, 30.0, 6.0])
_FOREST_WEIGHTS = np.linspace(0, 1, 6)
_KNOT_WEIGHTS = np.array([0, 1, 2, 1, 0.5, 0.5, 0.5, 1, 2, 1, 0])
_SHARPNESS = 0.5
_OUTER_SLOPE = 0.25


@dataclass(frozen=True)
class Mean:
    floor: float
    first: float
    last: float
    ceiling: float
    shift: float = 0.0
    factor: float = 1.0

    @classmethod
    def learn(cls, knots: Floats, outcomes: Outcomes, support: Support) -> Self:
        limits = np.array([support.floor, support.ceiling])
        low, high = support.cells(np.where(np.isfinite(limits), limits, 0))
        edges = np.where(np.isfinite(limits), [high[0], low[1]], limits)
        floor, ceiling = outcomes.units.forward(limits).tolist()
        plain = cls(floor, *outcomes.units.forward(edges).tolist(), ceiling)
        wanted, found = float(outcomes.y.mean()), float(plain(knots).mean())
        if not np.isfinite(floor) or found <= floor:
            return replace(plain, shift=wanted - found)
        factor = (wanted - floor) / (found - floor)
        return replace(plain, shift=floor * (1 - factor), factor=factor)

    def __call__(self, knots: Floats) -> Floats:
        means = _regression.means(knots, SHARES, self.floor, self.first, self.last, self.ceiling)
        return (self.shift + self.factor * means).clip(self.floor, self.ceiling)


@dataclass(frozen=True)
class ScaledNoise:
    root: Root
    log_scale: LogScale
    shape: Floats
    reach: float

    @classmethod
    def learn(cls, outcomes, root, centre, spread, near: Neighbourhood, task: Task) -> Self:
        z = root.forward(np.stack([outcomes.y, outcomes.low, outcomes.high]))
        terms = _scale_terms(centre, spread, near)
        residuals = z - (centre + _CORRECTION * near.residual)
        penalties = _SCALE_PENALTIES * [1, centre.var() + 1e-9, 1]
        log_scale = LogScale.learn(np.abs(residuals[0]), terms, _SCALE_PRIOR, penalties)
        noise = residuals / log_scale(log_scale.slopes @ terms)
        shape = learn_shape(*noise, rng=generator(task.seed, "latent noise"))
        return cls(root, log_scale, shape, 3 * float((outcomes.y - root.inverse(centre)).std()))

    def knots(self, centre: Floats, spread: Floats, near: Neighbourhood) -> Floats:
        terms = _scale_terms(centre, spread, near)
        scale = self.log_scale(sum(self.log_scale.slopes[:, None] * terms))
        centre = centre + _CORRECTION * near.residual
        knots = self.root.inverse(centre + self.shape[:, None] * scale)
        middle = knots[len(GRID) // 2]
        limit = np.maximum(middle + self.reach, self.root.top)
        return np.minimum(knots, limit + _OUTER_SLOPE * (knots - limit))


def _scale_terms(centre: Floats, spread: Floats, near: Neighbourhood) -> Floats:
    return np.stack([np.log(spread), centre, np.log(near.size + 1e-9)])


@dataclass(frozen=True)
class Ensemble(Model):
    units: Units
    compact: CompactDesign
    design: BinnedDesign
    linear: LinearPart | None
    linear_share: float
    linear_units: Units
    boosted: Forest
    neighbours: Neighbours
    noise: ScaledNoise
    forest_weight: float
    mean: Mean

    @property
    def description(self) -> str:
        parts = ["a linear model"] * (self.linear is not None)
        parts += [f"{len(self.boosted):,} boosted trees"] * (len(self.boosted) > 0)
        return f"{', '.join(parts)} and a forest" if parts else "a forest"

    @property
    def grid(self) -> Floats:
        return GRID

    @property
    def linear_part_only(self) -> bool:
        return True

    @property
    def batch_rows(self) -> int:
        return 1 << 13

    @property
    def block_rows(self) -> int:
        return 2 if self.linear is None else self.linear.projection.gaussian.block_rows

    def prepare(self, rows: Rows) -> tuple[Bytes, Floats]:
        matrix = self.compact(rows.matrix)
        scaled = matrix[:0] if self.linear is None else self.linear.prepare(matrix)
        return self.design.bins(matrix), scaled

    def predict(self, prepared: tuple[Bytes, Floats], blocks: Blocks) -> Floats:
        features = self.design.features(prepared[0], blocks, N_SUMMARIES)
        centre, spread = self.boosted(features)[0], np.ones(len(blocks.rows))
        if self.linear is not None:
            means, spread = self.linear(prepared[1], blocks)
            centre += self.linear_share * means[0]
        near = self.neighbours(features, centre, spread)
        knots = _blend(self.noise.knots(centre, spread, near), near.knots, self.forest_weight)
        return self.units.inverse(np.vstack([self.mean(knots), knots]))

    def coefficients(self, mask: Words) -> tuple[Floats, Floats] | None:
        if self.linear is None:
            return None
        intercept, slopes = self.compact.expand(*self.linear.coefficients(mask))
        units = self.linear_units
        return units.inverse(np.array([intercept])), units.size * slopes[None]


def fit_auto(rows: Rows, task: Task) -> Model:
    if len(rows) < LEAST_ROWS or not task.columns or rows.y.min() == rows.y.max():
        return fit_linear(rows, task)
    return _fit(rows, task, with_linear=True)


def fit_boosting(rows: Rows, task: Task) -> Model:
    return _fit(rows, task, with_linear=False)


def _fit(rows: Rows, task: Task, with_linear: bool) -> Ensemble:
    rows = rows.sample(MOST_ROWS, task.seed)
    outcomes = Outcomes.of(rows.y, task.support)
    compact, matrix = CompactDesign.learn(rows, task, outcomes.y)
    root = Root.choose(outcomes.y, matrix)
    z = root.forward(outcomes.y)
    if root.count:
        compact, matrix = CompactDesign.learn(rows, task, z)
    rows, sources = replace(rows, matrix=matrix), compact.sources(task)
    training = TrainingSet.of(rows, task, sources)
    judges = training.judges(NOISE_ROWS)

    linear, start, spread = None, np.zeros(len(training)), np.ones(len(training))
    slope, origin = root.spread, root.centre
    if with_linear:
        linear = LinearPart.learn(rows, sources, z)
        start, spread = linear.by_row(linear.prepare(matrix), training.masks, training.source)
        if root.count:
            x, y = start[judges], outcomes.y[judges]
            slope = float((x - x.mean()) @ y / (len(x) * x.var() + 1e-9))
            origin = float(y.mean() - slope * x.mean())
        start -= linear.optimism(rows, z)[training.source]
    z, outcomes = z[training.source], outcomes.take(training.source)
    boosted, share, centre = _boost(training, z, start, judges, task)

    neighbours, leaves = Neighbours.learn(training, outcomes, z, centre, spread, task)
    near, outcomes = neighbours.read(leaves[judges]), outcomes.take(judges)
    centre, spread = centre[judges], spread[judges]
    noise = ScaledNoise.learn(outcomes, root, centre, spread, near, task)
    knots = noise.knots(centre, spread, near)
    weight = _forest_weight(knots, near.knots, outcomes, task.support)
    mean = Mean.learn(_blend(knots, near.knots, weight), outcomes, task.support)
    units = outcomes.units
    linear_units = Units(units.origin + units.size * origin, units.size * slope)
    return Ensemble(
        units, compact, training.design, linear, share, linear_units, boosted, neighbours, noise,
        weight, mean,
    )  # fmt: skip


def _boost(training, z, start, judges, task) -> tuple[Forest, float, Floats]:
    errors = (z - start)[judges]
    share = max(_START_SHARE, 1 - _GIVEN_UP * errors.std() / (start[judges].std() + 1e-9))
    growth = Growth(
        training.depth, _FOLDED_RATE if task.folded else _RATE, _LEAF_PENALTY, _MOST_TREES
    )
    loss = Loss("huber", _HUBER * float(errors.std()) + 1e-6)
    found = trees.boost(training.features, z, share * start[None], loss, training.folds, growth)
    change = found.raw[0] - start
    prior, moved = _BLEND_ROWS * errors.var() + 1e-12, change[judges]
    weight = min(float((moved @ errors + prior / 2) / (moved @ moved + prior)), 1.0)
    if not start.any():
        weight = 1.0
    kept = len(found.forest) if weight > _LEAST_WEIGHT else 0
    weight *= weight > _LEAST_WEIGHT
    forest = Forest(found.forest.splits[:kept], found.forest.values[:kept] * np.float32(weight))
    return forest, 1 - weight * (1 - share), start + weight * change


def _blend(first: Floats, second: Floats, weight: float) -> Floats:
    return (1 - weight) * first + weight * second


def _forest_weight(first: Floats, second: Floats, outcomes: Outcomes, support: Support) -> float:
    floor, ceiling = outcomes.units.forward(np.array([support.floor, support.ceiling]))
    losses = np.empty(len(_FOREST_WEIGHTS))
    for i, weight in enumerate(_FOREST_WEIGHTS):
        misses = outcomes.y - _blend(first, second, weight).clip(floor, ceiling)
        losses[i] = _KNOT_WEIGHTS @ (SHARES * misses.sum(axis=1) - misses.clip(max=0).sum(axis=1))
    chances = np.exp(-_SHARPNESS * len(outcomes.y) * (losses / (losses.min() + 1e-12) - 1))
    return float(chances @ _FOREST_WEIGHTS / chances.sum())
