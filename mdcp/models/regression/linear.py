"""Linear regression for every pattern at once, from one joint Gaussian."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from mdcp import gaussian, masks
from mdcp.arrays import Floats, Ints, Words
from mdcp.gaussian import Projection
from mdcp.masks import Blocks
from mdcp.models.base import Model, Rows, Task, generator
from mdcp.models.regression.noise import (
    GRID,
    LogScale,
    latent_scores,
    reread,
    scale_slopes,
    shape_of,
)
from mdcp.models.regression.outcome import Outcomes, Root, Units
from mdcp.models.ridge import Ridge
from mdcp.models.training_set import representative

# Rounds of stochastic EM for the shape of a count's noise, or of noise cut off by a limit.
_REDRAWS = 4
# It starts from normal noise this many times as wide as the residuals, which a limit has squeezed.
_START = 2.0
# With this many rows per column, a row barely moves its own fitted value.
_ROWS_PER_COLUMN = 100
# A family of scale terms enters if it explains this many standard errors more than chance would.
_EVIDENCE = 4.0
# Each of its terms needs this many rows, and is shrunk with the weight of that many per term.
_ROWS_PER_TERM, _PENALTY_PER_TERM = 10, 2.0


@dataclass(frozen=True)
class LinearPart:
    """The mean and spread of a standardised outcome, given the observed columns.

    The projection's first form holds the slopes.
    """

    projection: Projection
    intercept: float
    noise_variance: float

    @classmethod
    def learn(cls, rows: Rows, sources: Words, z: Floats) -> Self:
        joint = gaussian.fit(rows.matrix, rows.masks, sources, outcome=z, weights=rows.weights)
        projection = Projection(joint.gaussian, joint.slopes[None])
        return cls(projection, float(joint.intercept), joint.noise_variance)

    def prepare(self, matrix: Floats) -> Floats:
        return self.projection.gaussian.scaler(matrix)

    def __call__(self, prepared: Floats, blocks: Blocks) -> tuple[Floats, Floats]:
        """The conditional mean of each form, (forms, rows), and the outcome's spread."""
        means, variances = self.projection(prepared, blocks)
        means[0] += self.intercept
        return means, np.repeat(np.sqrt(self.noise_variance + variances[:, 0]), blocks.sizes)

    def by_row(self, prepared: Floats, row_masks: Words, rows: Ints) -> tuple[Floats, Floats]:
        """The outcome's mean and spread for these prepared rows, each under its own mask."""
        blocks = masks.group(row_masks)
        means, spread = self(prepared, replace(blocks, rows=rows[blocks.rows]))
        order = masks.inverse(blocks.rows)
        return means[0, order], spread[order]

    def optimism(self, rows: Rows, z: Floats) -> Floats:
        """What to take from each training row's mean, to get that of a fit without the row."""
        if len(rows) >= _ROWS_PER_COLUMN * rows.matrix.shape[1]:
            return np.zeros(len(rows))
        roots = np.sqrt(rows.relative_weights())
        imputed = self.projection.gaussian.impute(rows.matrix, rows.masks)
        found = Ridge.of(imputed * roots[:, None]).optimism((z - self.intercept) * roots)
        return found / np.maximum(roots, 1e-150)

    def coefficients(self, mask: Words) -> tuple[float, Floats]:
        """The intercept and slopes under one mask, on the columns in their own units."""
        scaler = self.projection.gaussian.scaler
        slopes = self.projection.slopes(mask)[0] * scaler.factor
        return self.intercept - float(slopes @ scaler.centre), slopes


@dataclass(frozen=True)
class Linear(Model):
    """A linear mean, plus noise of one ``shape``.

    The noise's scale is the Gaussian spread under the mask, times a factor whose log is the part's
    second form plus ``per_gap`` for each missing variable.
    """

    units: Units
    part: LinearPart
    per_gap: Floats
    log_scale: LogScale
    shape: Floats
    floor: float
    ceiling: float

    @property
    def description(self) -> str:
        return "linear (joint Gaussian, projected on each pattern)"

    @property
    def grid(self) -> Floats:
        return GRID

    @property
    def block_rows(self) -> int:
        return self.part.projection.gaussian.block_rows

    def prepare(self, rows: Rows) -> Floats:
        return self.part.prepare(rows.matrix)

    def predict(self, prepared: Floats, blocks: Blocks) -> Floats:
        means, scale = self.part(prepared, blocks)
        if len(means) > 1:
            of_gaps = (masks.decode(blocks.masks, len(self.per_gap)) * self.per_gap).sum(axis=1)
            scale *= self.log_scale(means[1] + np.repeat(of_gaps, blocks.sizes))
        out = np.multiply.outer(np.append(0, self.shape), self.units.size * scale)
        out += self.units.inverse(means[0])
        out[0] = out[0].clip(self.floor, self.ceiling)
        return out

    def coefficients(self, mask: Words) -> tuple[Floats, Floats]:
        intercept, slopes = self.part.coefficients(mask)
        return self.units.inverse(np.array([intercept])), self.units.size * slopes[None]


def fit_linear(rows: Rows, task: Task) -> Linear:
    outcomes = Outcomes.of(rows.y, task.support)
    standard = Root.learn(outcomes)
    z, units = standard.forward(outcomes.y), standard.line(outcomes)
    part = LinearPart.learn(rows, task.sources, z)

    typical = representative(rows.relative_weights())
    some, outcomes = rows.take(typical), outcomes.take(typical)
    mean, spread = part.by_row(part.prepare(some.matrix), some.masks, np.arange(len(some)))
    imputed = part.projection.gaussian.impute(some.matrix, some.masks).T
    gaps = masks.decode(some.masks, task.n_variables).T
    held_out = mean - part.optimism(rows, z)[typical]
    sizes = np.abs(z[typical] - held_out) / spread

    slopes = part.projection.forms
    log_scale, (along_mean, per_gap, per_column) = _fit_scale(
        sizes, [slopes @ imputed, gaps.astype(float), imputed]
    )
    if len(log_scale.slopes):
        form = per_column + along_mean * slopes[0]
        spread = spread * log_scale(form @ imputed + per_gap @ gaps)
        projection = Projection(part.projection.gaussian, np.vstack([slopes, form]))
        part = replace(part, projection=projection)
    cells = standard.forward(np.stack([outcomes.y, outcomes.low, outcomes.high]))
    noise, low, high = (cells - held_out) / spread
    shape = _fit_shape(noise, low, high, task.seed)
    return Linear(units, part, per_gap, log_scale, shape, task.support.floor, task.support.ceiling)


def _fit_shape(noise: Floats, low: Floats, high: Floats, seed: int) -> Floats:
    """The knots of latent noise, of which each value lies between ``low`` and ``high``."""
    if (low == high).all():
        return shape_of(noise)
    shape, rng = (
        noise.mean() + _START * (noise.std() + 1e-9) * GRID,
        generator(seed, "latent outcomes"),
    )
    for _ in range(_REDRAWS):
        scores = latent_scores(shape[:, None].repeat(len(noise), axis=1), low, high, rng)
        shape = reread(shape, shape_of(scores))
    return shape


def _fit_scale(sizes: Floats, families: list[Floats]) -> tuple[LogScale, list[Floats]]:
    """Regress the sizes on the families of (terms, rows) that matter. Each gets its slopes."""
    unexplained = np.sqrt(sizes) - np.sqrt(sizes).mean()
    used = np.zeros(len(families), bool)
    for f, terms in enumerate(families):
        if 0 < len(terms) * _ROWS_PER_TERM <= len(sizes):
            ridge = Ridge.of(terms.T - terms.mean(axis=1))
            fitted, freedom = ridge.fitted(unexplained, 1.0), np.count_nonzero(ridge.squares > 0.5)
            by_chance = (freedom + _EVIDENCE * (1 + (2 * freedom) ** 0.5)) * unexplained.var()
            used[f] = fitted @ unexplained > by_chance
            unexplained = unexplained - used[f] * fitted
    widths = [len(terms) for terms in families]
    is_used = np.repeat(used, widths)
    penalties = _PENALTY_PER_TERM * np.repeat(widths, widths)[is_used]
    terms, slopes = np.vstack(families)[is_used], np.zeros(len(is_used))
    slopes[is_used] = found = scale_slopes(sizes, terms, 0 * penalties, penalties)
    log_scale = LogScale.around(found, found @ terms)
    return log_scale, np.split(slopes, np.cumsum(widths)[:-1])
