"""A numeric outcome, whose sets are intervals."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import ndtri

from mdcp import distribution, models
from mdcp.arrays import Bools, Floats
from mdcp.calibration import Compared, Query, Scorer, Side
from mdcp.distribution import Support
from mdcp.errors import DataError, InfiniteBoundWarning, warn
from mdcp.formula import Response, Scale
from mdcp.frames.ranges import Ranges
from mdcp.models.base import KNOTS, MEAN, Model, Task
from mdcp.outcomes.base import Outcome, Part
from mdcp.outcomes.estimates import Estimate
from mdcp.outcomes.intervals import Intervals
from mdcp.outcomes.latent import OUTSIDE, LatentScorer

# A bound is rebuilt from a score, and rounding must not leave a tied outcome just outside it.
_PADDING = 8 * np.finfo(float).eps
# A transform and its inverse lose more. Bounds get this share of the smallest outcome besides.
_RESOLUTION = 1e-9
# The mean of a transformed outcome is a sum over these normal scores.
_NODES = np.linspace(-3.5, 3.5, 29)[:, None]
_NODE_WEIGHTS = np.exp(-(_NODES**2) / 2) / np.exp(-(_NODES**2) / 2).sum()
# In that sum, outcomes stop this share of the training range beyond it. The far tail of a
# transform such as 1 / y would otherwise decide the mean.
_MARGIN = 0.37
# From (lower, upper) to a set, and back.
_SIGNS = np.array([[-1.0], [1.0]])
_OTHER_SIDE: dict[Side, Side] = {"both": "both", "lower": "upper", "upper": "lower"}


@dataclass(frozen=True)
class Numbers(Outcome):
    """Sets are (2, rows): -lower and upper.

    Attributes
    ----------
    scale
        Reads the outcome, and maps it to the model's scale and back.
    bounds
        The user's, with ±inf for an open end.
    span, resolution
        For a transformed outcome: a little more than the training range, and a negligible amount.
    """

    response: Response
    scale: Scale
    support: Support
    bounds: tuple[float, float]
    span: tuple[float, float]
    resolution: float

    call, sets_name, size_column = "regress", "prediction intervals", "mean_width"
    covering, when_unbounded = "Intervals hold the outcome", "a bound is infinite"
    models = models.REGRESSORS

    @classmethod
    def learn(
        cls, response: Response, training: Part, others: Sequence[Part], **options: Any
    ) -> Self:
        scale, bounds = response.learn(training.frame, training.rows), options["bounds"]
        y, *held = (scale.read(part.frame)[part.rows] for part in (training, *others))
        # This only warns, of a code such as -999.
        Ranges.learn(np.concatenate([y, *held])[:, None], [scale.name], ["number"])
        support = Support.learn(y, None if scale.name == response.name else scale, bounds)
        span, resolution = (-np.inf, np.inf), 0.0
        if support.transform is not None:
            span = float(y.min() - _MARGIN * np.ptp(y)), float(y.max() + _MARGIN * np.ptp(y))
            resolution = _RESOLUTION * float(np.abs(y[y != 0]).min(initial=np.ptp(y) or 1.0))
        return cls(response, scale, support, bounds or (-np.inf, np.inf), span, resolution)

    @property
    def name(self) -> str:
        return self.scale.name

    def read(self, frame: pd.DataFrame) -> Floats:
        return self.scale.read(frame)

    def modelled(self, y: Floats) -> Floats:
        low, high = self.bounds
        if len(outside := y[(y < low) | (y > high)]):
            raise DataError(
                f"{len(outside):,} values of {self.name!r} lie outside the bounds, {low:g} to "
                f"{high:g}, such as {outside[0]:g}. Correct them, or widen bounds=."
            )
        return self.scale.forward(y)

    def shown(self, frame: pd.DataFrame) -> pd.Series:
        return pd.Series(self.read(frame))

    def describe(self, task: Task) -> Task:
        return replace(task, support=self.support)

    def scorer(self, y: Floats, model: Model, seed: int) -> Scorer:
        return LatentScorer.of(y, self.support, model, seed)

    def point(self, query: Query) -> Floats:
        model, support, outputs = query.prepared.models[0], self.support, query.mean_outputs
        mean = support.reported(outputs[MEAN])
        if not model.knows_shape:
            return mean.clip(*self.bounds)[None]
        if support.transform is not None:
            # The mean is not the image of the model's mean: the transform bends, and adds the gap
            # between the mean of the images and the image of the mean.
            latent = distribution.quantiles(model.grid, outputs[KNOTS], _NODES)
            latent = latent.clip(support.floor, support.ceiling)
            images = support.reported(latent)
            middle = np.nan_to_num(images[len(_NODES) // 2], posinf=0, neginf=0)
            images = images.clip(np.minimum(self.span[0], middle), np.maximum(self.span[1], middle))
            image = support.reported(np.asarray(sum(_NODE_WEIGHTS * latent)))
            usable = np.isfinite(mean) & np.isfinite(image)
            mean = sum(_NODE_WEIGHTS * images) + np.subtract(
                mean, image, where=usable, out=0 * middle
            )
        return mean.clip(support.least, support.most)[None]

    def _intervals(self, compared: Compared, side: Side) -> Intervals:
        return Intervals(compared, side if self.support.increasing else _OTHER_SIDE[side])

    def sets(self, compared: Compared, level: float, side: Side) -> tuple[Floats, Bools]:
        intervals, outputs = self._intervals(compared, side), compared.query.mean_outputs
        found = intervals.ends(level)
        reach, threshold = found[:2], found[2]
        if (empty := reach[0] == -np.inf).any():
            # An interval that would be empty becomes a point.
            reach[:, empty] = _SIGNS * outputs[MEAN, empty]
        reach += _PADDING * (np.abs(outputs[1]) + np.abs(outputs[-1]) + np.abs(reach))
        if intervals.side != "both":
            reach[int(intervals.side == "lower")] = np.inf
        sets = self._reported(reach, threshold >= OUTSIDE)
        ends = sets if side == "both" else sets[None, int(side == "upper")]
        unbounded = threshold == np.inf
        if count := np.count_nonzero((ends == np.inf).any(axis=0) & ~unbounded):
            warn(
                f"For {count:,} rows the interval reaches values that {self.response.name} cannot "
                f"take, so a bound on {self.name} is infinite. Use another transform, such as log, "
                "or give bounds=.",
                InfiniteBoundWarning,
            )
        return sets, unbounded

    def _reported(self, reach: Floats, leaves_support: Bools) -> Floats:
        """Sets on the outcome's own scale, from those of latent values."""
        support, signs = self.support, _SIGNS
        latent = (reach * signs)[:: 1 if support.increasing else -1]
        sets = support.outcomes(latent) * signs
        if support.transform is not None and not support.whole:
            padded = (sets * (1 + _PADDING * np.sign(sets)) + self.resolution) * signs
            inner = (latent > support.floor) & (latent < support.ceiling)
            sets = np.where(inner, padded.clip(support.least, support.most) * signs, sets)
        if leaves_support.any():
            free = Support(whole=support.whole, transform=support.transform).outcomes(latent)
            sets = np.where(leaves_support, np.maximum(sets, free.clip(*self.bounds) * signs), sets)
        return sets

    def comparable(self, y: Floats) -> Floats:
        support = self.support
        limits = (support.floor, support.ceiling)[:: 1 if support.increasing else -1]
        return np.select([y == support.least, y == support.most], limits, support.latent(y))

    def p_values(self, compared: Compared, y: Floats, side: Side = "both") -> Floats:
        p = self._intervals(compared, side).p_values(self.comparable(y), self.support)
        low, high = self.bounds
        return np.where((y < low) & (side != "upper") | (y > high) & (side != "lower"), 0, p)[None]

    def quantiles(self, estimate: Estimate, chances: Floats) -> Floats:
        """(chances, rows) estimates."""
        latent = estimate.quantiles(chances if self.support.increasing else 1 - chances)
        found = self.support.outcomes(latent)
        if np.isinf(found).any():
            # Past the range of the transform, the furthest finite value stands in.
            finite = np.where(np.isinf(found), np.mean(self.span), found)
            low, high = (
                finite.min(axis=0, initial=self.span[0]),
                finite.max(axis=0, initial=self.span[1]),
            )
            found = found.clip(low, high)
        return found

    def chances_below(self, compared: Compared, estimate: Estimate, t: Floats) -> Floats:
        """(3, rows): an estimate of P(y ≤ t), and the rank rule's bounds on it."""
        support = self.support
        t = np.floor(t) if support.whole else t
        edge = support.latent(t + 0.5) if support.whole else self.comparable(t)
        chance = estimate.chance_below(edge, inclusive=support.increasing)
        chance = chance if support.increasing else 1 - chance
        chance = np.select([t < support.least, t >= support.most], [0.0, 1.0], chance)
        following = t + 1 if support.whole else np.nextafter(t, np.inf)
        (above,), (below,) = (
            self.p_values(compared, following, "upper"),
            self.p_values(compared, t, "lower"),
        )
        return np.array([chance, np.minimum(1 - above, chance), np.maximum(below, chance)])

    def own_sizes(self, model: Model, outputs: Floats, level: float) -> Floats:
        scores = ndtri((1 + np.array([[-level], [level]])) / 2)
        grid, support = model.grid, self.support
        latent = distribution.quantiles(grid, outputs[KNOTS], scores)
        ends = support.reported(latent.clip(support.floor, support.ceiling))
        return np.abs(
            np.diff(np.nan_to_num(ends, posinf=self.span[1], neginf=self.span[0]), axis=0)
        )[0]

    def columns(self, point: Floats, sets: Floats) -> dict[str, Any]:
        return {"prediction": point[0], "lower": 0 - sets[0], "upper": sets[1]}

    def sizes(self, sets: Floats) -> Floats:
        return sets[0] + sets[1]

    def covers(self, sets: Floats, y: Floats) -> Bools:
        return (-sets[0] <= y) & (y <= sets[1])

    def shifts(self, first: Floats, second: Floats) -> Floats:
        return np.abs(first - second)[0]
