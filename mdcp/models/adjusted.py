"""Trained models as a recalibrated fit uses them: averaged over folds, and corrected for a site."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from mdcp.arrays import Floats, Ints, Words, softmax
from mdcp.distribution import Support
from mdcp.masks import Blocks
from mdcp.models import corrections
from mdcp.models.base import KNOTS, MEAN, Model, Rows
from mdcp.models.classification.base import per_class

Coefficients = tuple[Floats, Floats] | None

# Added to a probability before its log is taken, so that a correction can raise one that was 0.
_LEAST_CHANCE = 1e-6


@dataclass(frozen=True)
class _Wrapper(Model):
    """A model that is like the one inside it, until a subclass says otherwise."""

    model: Model

    @property
    def grid(self) -> Floats:
        return self.model.grid

    @property
    def knows_shape(self) -> bool:
        return self.model.knows_shape

    @property
    def batch_rows(self) -> int:
        return self.model.batch_rows

    @property
    def block_rows(self) -> int:
        return self.model.block_rows

    @property
    def threaded(self) -> bool:
        return self.model.threaded

    @property
    def linear_part_only(self) -> bool:
        return self.model.linear_part_only

    def prepare(self, rows: Rows) -> Any:
        return self.model.prepare(rows)


@dataclass(frozen=True)
class Averaged(_Wrapper):
    """The mean of the first fold's model and the ``others``."""

    others: tuple[Model, ...]

    @property
    def _all(self) -> tuple[Model, ...]:
        return self.model, *self.others

    @property
    def description(self) -> str:
        return f"{self.model.description}, averaged over {len(self._all)} folds"

    def prepare(self, rows: Rows) -> list[Any]:
        return [model.prepare(rows) for model in self._all]

    def predict(self, prepared: list[Any], blocks: Blocks) -> Floats:
        first, *rest = (
            model.predict(ready, blocks) for model, ready in zip(self._all, prepared, strict=True)
        )
        return sum(rest, first) / len(prepared)

    def coefficients(self, mask: Words) -> Coefficients:
        found = [each for model in self._all if (each := model.coefficients(mask)) is not None]
        if len(found) < len(self._all):
            return None
        intercepts, slopes = zip(*found, strict=True)
        return np.mean(intercepts, axis=0), np.mean(slopes, axis=0)


@dataclass(frozen=True)
class AdjustedNumbers(_Wrapper):
    """A straight line through the model's mean, with knots ``spread`` times as far from it."""

    intercept: float
    slope: float
    spread: float

    @classmethod
    def learn(
        cls, model: Model, outputs: Floats, y: Floats, weights: Floats, support: Support
    ) -> Self:
        """From the model's ``outputs`` for rows whose ``weights`` sum to their effective number."""
        mean = outputs[MEAN]
        intercept, slope = corrections.line(mean, y, weights)
        around = outputs[KNOTS] - mean
        centre = intercept + slope * mean
        spread = corrections.spread(model.grid, centre, around, y, weights, support)
        return cls(model, intercept, slope, spread)

    @property
    def description(self) -> str:
        return (
            f"{self.model.description}; adjusted (intercept {self.intercept:.3g}, "
            f"slope {self.slope:.3g})"
        )

    def predict(self, prepared: Any, blocks: Blocks) -> Floats:
        outputs = self.model.predict(prepared, blocks)
        mean = self.intercept + self.slope * outputs[MEAN]
        knots = mean + self.spread * (outputs[KNOTS] - outputs[MEAN])
        return np.vstack([mean, knots])

    def coefficients(self, mask: Words) -> Coefficients:
        if (found := self.model.coefficients(mask)) is None:
            return None
        return self.intercept + self.slope * found[0], self.slope * found[1]


@dataclass(frozen=True)
class AdjustedLabels(_Wrapper):
    """A classifier whose classes stand at ``places`` among ``n_classes``.

    With ``intercepts``, each class's log-probability becomes its intercept plus ``slope`` times
    the model's. Without them, a class that the model does not know has the probability 0.
    """

    places: Ints
    n_classes: int
    intercepts: Floats | None = None
    slope: float = 1.0

    @classmethod
    def among(cls, model: Model, places: Ints, n_classes: int) -> Self:
        """The same answers, for the model's classes at ``places`` among more."""
        if not isinstance(model, cls):
            return cls(model, places, n_classes)
        intercepts = None
        if model.intercepts is not None:
            intercepts = np.full(n_classes, model.intercepts.min())
            intercepts[places] = model.intercepts
        return cls(model.model, places[model.places], n_classes, intercepts, model.slope)

    def corrected(self, chances: Floats, y: Ints, weights: Floats) -> Self:
        """From uncorrected ``chances`` for rows whose ``weights`` sum to their effective number."""
        intercepts, slope = corrections.log_odds(np.log(chances + _LEAST_CHANCE), y, weights)
        return replace(self, intercepts=intercepts, slope=slope)

    @property
    def description(self) -> str:
        if self.intercepts is None:
            return self.model.description
        level = "an intercept for each class"
        if self.n_classes == 2:
            level = f"intercept {self.intercepts[1] - self.intercepts[0]:.3g}"
        return f"{self.model.description}; log-odds adjusted ({level}, slope {self.slope:.3g})"

    def predict(self, prepared: Any, blocks: Blocks) -> Floats:
        chances = np.zeros((self.n_classes, len(blocks.rows)))
        chances[self.places] = self.model.predict(prepared, blocks)
        if self.intercepts is None:
            return chances
        return softmax(self.intercepts[:, None] + self.slope * np.log(chances + _LEAST_CHANCE))

    def coefficients(self, mask: Words) -> Coefficients:
        """A class that the model does not know has NaN."""
        if (found := self.model.coefficients(mask)) is None:
            return None
        own = np.column_stack(found)
        scores = np.full((self.n_classes, own.shape[1]), np.nan)
        scores[self.places] = per_class(own, len(self.places))
        if self.intercepts is not None:
            scores *= self.slope
            scores[:, 0] += self.intercepts
        if self.n_classes == 2:
            scores = scores[1:] - scores[:1]
        return scores[:, 0], scores[:, 1:]


def uncorrected(model: Model) -> Model:
    """The model as it was trained, so that a new correction replaces the last."""
    if isinstance(model, AdjustedLabels):
        return replace(model, intercepts=None, slope=1.0)
    return model.model if isinstance(model, AdjustedNumbers) else model
