"""A row's estimated distribution: the model's, corrected by the calibration rows.

There are two corrections, both monotone. The first moves normal scores, so that a row's quantile
at 0.1 has a tenth of the compared outcomes below it. The second moves outcomes, so that the mean
chance of y ≤ t is the share of such outcomes.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtr, ndtri

from mdcp import distribution
from mdcp.arrays import Floats
from mdcp.calibration import Compared, Comparison, Sample
from mdcp.calibration.cells import Cells
from mdcp.calibration.reference import Reference
from mdcp.distribution import Support
from mdcp.models.base import KNOTS, Model

# The normal scores at which the first correction is worked out. It is linear between them.
_ANCHORS = np.linspace(-3, 3, 31)
_CHANCES = ndtr(_ANCHORS)
# Against the rows that correct it, a model counts as this many rows: more if it knows its shape.
_TRUST, _TRUST_WITHOUT_SHAPE = 80.0, 8.0
# The second correction is worked out at one outcome for so many rows, within these limits, and
# from this many quantiles of each of at most so many rows.
_ROWS_PER_POINT, _POINTS = 25, (2, 24)
_QUANTILES_PER_ROW, _MOST_ROWS = 40, 4_000


def _trust(model: Model) -> float:
    return _TRUST if model.knows_shape else _TRUST_WITHOUT_SHAPE


def _blend(prior: Floats, trust: float, reference: Reference) -> Floats:
    n = reference.sizes * reference.sample.units_per_row
    share = n / np.maximum(n + trust, 1e-300)
    return share * reference.normal_quantiles(_ANCHORS, _CHANCES) + (1 - share) * prior


@dataclass(frozen=True)
class Correction:
    """What all the calibration rows together say about the model.

    ``scores`` is (anchors, 1): the model's normal score that each anchor stands for. The latent
    values ``modelled`` stand for the values ``observed``.
    """

    scores: Floats
    modelled: Floats
    observed: Floats

    @classmethod
    def of(cls, sample: Sample, support: Support) -> Self:
        model = sample.prepared.models[0]
        scores = _blend(
            _ANCHORS[:, None], _trust(model) * model.knows_shape, Cells(sample).reference
        )
        sample = sample.take(np.arange(0, len(sample), -(-len(sample) // _MOST_ROWS)))
        rows, n = sample.position, len(sample) * sample.units_per_row
        weights = np.maximum(sample.prevalence[rows], 1e-9) * (
            1 if sample.masses is None else sample.masses
        )

        # Shares are compared at the edges of outcomes' cells, where an atom is wholly on one side.
        low, high = support.cells(sample.rows.y[rows])
        count = int(np.clip(n // _ROWS_PER_POINT, *_POINTS))
        edges = np.sort(np.where(np.isposinf(high), low, high))
        observed = np.unique(edges[(np.arange(1, 2 * count, 2) * len(edges)) // (2 * count)])
        below = np.where(np.isposinf(high), False, high <= observed[:, None])
        # An outcome that is itself the edge is half below it, unless it is an atom.
        shares = (
            (below - 0.5 * ((low == observed[:, None]) & (low == high))) @ weights / weights.sum()
        )

        steps = ndtri((np.arange(_QUANTILES_PER_ROW)[:, None] + 0.5) / _QUANTILES_PER_ROW)
        steps = distribution.quantiles(_ANCHORS, scores, steps)
        latent = distribution.quantiles(
            model.grid, sample.own_outputs[KNOTS][:, rows], steps
        ).ravel()
        order = np.argsort(latent)
        mass = np.tile(weights, _QUANTILES_PER_ROW)[order]
        latent, chances = latent[order], (np.cumsum(mass) - mass / 2) / mass.sum()

        # A share is believed in full only where it is clearly not the model's.
        gaps = (np.interp(observed, latent, chances) - shares) ** 2
        clear = gaps / (gaps + shares * (1 - shares) / n + 1e-300)
        moves = (np.interp(shares, chances, latent) - observed) * np.maximum(
            clear, n / (n + _trust(model))
        )
        usable = np.isfinite(moves) & (shares > 0) & (shares < 1)
        if not usable.any():
            return cls(scores, np.zeros(1), np.zeros(1))
        return cls(scores, np.maximum.accumulate((observed + moves)[usable]), observed[usable])


def _moved(values: Floats, origins: Floats, targets: Floats) -> Floats:
    """The monotone map through these points, with slope 1 beyond them."""
    return values + np.interp(values, origins, targets - origins)


@dataclass(frozen=True)
class Estimate:
    """``scores`` is as in `Correction`, with a column for each row."""

    grid: Floats
    knots: Floats
    scores: Floats
    correction: Correction

    @classmethod
    def of(cls, compared: Compared, correction: Correction) -> Self:
        def read(comparison: Comparison, _: int | None) -> Floats:
            by_set = _blend(correction.scores, _trust(compared.model), comparison.reference)
            return by_set.take(comparison.sets, axis=1)

        scores = compared.read(read, len(_ANCHORS), extras=False)
        return cls(compared.model.grid, compared.query.mean_outputs[KNOTS], scores, correction)

    def quantiles(self, chances: Floats) -> Floats:
        """(chances, rows) latent values."""
        scores = distribution.quantiles(_ANCHORS, self.scores, ndtri(chances)[:, None])
        latent = distribution.quantiles(self.grid, self.knots, scores)
        return _moved(latent, self.correction.modelled, self.correction.observed)

    def chance_below(self, latent: Floats, inclusive: bool) -> Floats:
        latent = _moved(latent, self.correction.observed, self.correction.modelled)
        scores = distribution.normal_scores(self.grid, self.knots, latent, inclusive)
        return ndtr(distribution.normal_scores(_ANCHORS, self.scores, scores, inclusive))
