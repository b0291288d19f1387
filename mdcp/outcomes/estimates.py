"""A row's estimated distribution: the model's, corrected by the scores of the compared rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtr, ndtri

from mdcp import distribution
from mdcp.arrays import Floats
from mdcp.calibration import Compared, Comparison
from mdcp.calibration.reference import Reference
from mdcp.models.base import KNOTS

# The normal scores at which the correction is worked out. It is linear between them.
_ANCHORS = np.linspace(-3, 3, 31)
_CHANCES = ndtr(_ANCHORS)
# A model is corrected first by all the calibration rows, and then by the row's own. At each step
# what came before counts as this many rows: more where the model knows the shape of its errors.
_TRUST, _TRUST_WITHOUT_SHAPE = (80.0, 80.0), (0.0, 10.0)


@dataclass(frozen=True)
class Estimate:
    """``corrected`` has, for each row, the model's normal score that each anchor stands for."""

    grid: Floats
    knots: Floats
    corrected: Floats

    @classmethod
    def of(cls, compared: Compared) -> Self:
        model = compared.model
        of_all, of_own = _TRUST if model.knows_shape else _TRUST_WITHOUT_SHAPE
        overall = _blend(_ANCHORS[:, None], of_all, compared.everyone().reference)

        def read(comparison: Comparison, _: int | None) -> Floats:
            return _blend(overall, of_own, comparison.reference).take(comparison.sets, axis=1)

        corrected = compared.read(read, len(_ANCHORS), extras=False)
        return cls(model.grid, compared.query.mean_outputs[KNOTS], corrected)

    def quantiles(self, chances: Floats) -> Floats:
        """(chances, rows) latent values."""
        scores = distribution.quantiles(_ANCHORS, self.corrected, ndtri(chances)[:, None])
        return distribution.quantiles(self.grid, self.knots, scores)

    def chance_below(self, latent: Floats, inclusive: bool) -> Floats:
        scores = distribution.normal_scores(self.grid, self.knots, latent, inclusive)
        return ndtr(distribution.normal_scores(_ANCHORS, self.corrected, scores, inclusive))


def _blend(prior: Floats, trust: float, reference: Reference) -> Floats:
    n = reference.sizes * reference.sample.units_per_row
    share = n / np.maximum(n + trust, 1e-300)
    return share * reference.normal_quantiles(_ANCHORS, _CHANCES) + (1 - share) * prior
