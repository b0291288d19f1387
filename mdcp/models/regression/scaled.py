"""A conditional distribution of one shape, moved and stretched for each row."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mdcp import _regression
from mdcp.arrays import Floats, Singles
from mdcp.models.regression.moments import Located
from mdcp.models.regression.neighbours import RESIDUAL, SIZE
from mdcp.models.regression.noise import LogScale, scale_slopes, shape_of
from mdcp.models.regression.outcome import OFFSET, Outcomes, Root

# The centre moves by this share of the forest's mean residual, which is noisy.
_CORRECTION = 0.7
# The log scale's slopes on the centre, the linear spread, the boosted factor and the forest's size
# are drawn toward these values, with these weights.
_PRIOR, _PENALTIES = np.array([0.0, 1.0, 1.0, 0.5]), np.array([30.0, 10.0, 10.0, 6.0])
# Past the training outcomes, and this many usual errors past a row's median, knots move at this
# share of their pace.
_REACH, _OUTER_SLOPE = 3.0, 0.25


@dataclass(frozen=True)
class ScaledNoise:
    """The ``root`` of the outcome is the centre plus a scale times noise with these knots."""

    root: Root
    log_scale: LogScale
    shape: Floats
    reach: float

    @classmethod
    def learn(
        cls, outcomes: Outcomes, root: Root, held_out: Located, leaves: Singles | None
    ) -> Self:
        centre, terms = _centre_and_terms(held_out, leaves)
        residuals, k = root.forward(outcomes.y) - centre, len(terms)
        # The centre's slope is shrunk as if it had unit variance.
        penalties = np.append(_PENALTIES[0] * (centre.var() + 1e-9), _PENALTIES[1:k])
        slopes = scale_slopes(np.abs(residuals), terms, _PRIOR[:k], penalties)
        # Only the centre can run far from its training range. The spread should, under new masks.
        log_scale = LogScale.around(slopes, slopes[0] * terms[0])
        shape = shape_of(residuals / _scale(log_scale, terms))
        usual = residuals * root.slope(outcomes.y)
        return cls(root, log_scale, shape, _REACH * float(usual.std()))

    def knots(self, located: Located, leaves: Singles | None) -> Floats:
        centre, terms = _centre_and_terms(located, leaves)
        root, scale = self.root, _scale(self.log_scale, terms)
        return _regression.spread_out(
            root.centre + root.spread * centre, root.spread * scale, self.shape, root.count,
            OFFSET, root.top, self.reach, _OUTER_SLOPE,
        )  # fmt: skip


def _scale(log_scale: LogScale, terms: Floats) -> Floats:
    # Term by term, so that a row's result is the same alone as in a batch.
    of_centre, *others = log_scale.slopes[:, None] * terms
    return log_scale(of_centre) * np.exp(sum(others))


def _centre_and_terms(located: Located, leaves: Singles | None) -> tuple[Floats, Floats]:
    terms = [located.centre, located.log_spread, located.log_factor]
    if leaves is None:
        return located.centre, np.array(terms)
    centre = located.centre + _CORRECTION * leaves[:, RESIDUAL]
    return centre, np.array([*terms, np.log(leaves[:, SIZE].astype(float) + 1e-9)])
