"""A numeric outcome's conditional distribution: a continuous latent value, and a support.

A model gives *knots*: the latent value's quantiles at a fixed ``grid`` of normal scores, with one
column per row. The outcome is the latent value clipped to the support and, for counts, rounded.
So the chance of an outcome at the floor is the latent mass below the floor.
"""

from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from mdcp import _distribution
from mdcp.arrays import Floats
from mdcp.caching import cached

# The least or greatest outcome is a limit if this many training rows, and this share, sit on it.
_ATOM_ROWS, _ATOM_SHARE = 5, 0.02
# Past this size, half a unit is lost in rounding.
_LARGEST_COUNT = 2.0**48


def quantiles(grid: Floats, knots: Floats, scores: Floats) -> Floats:
    """Latent quantiles, (k, rows), at normal ``scores`` of shape (k, rows) or (k, 1)."""
    if scores.shape[1] != knots.shape[1]:
        scores = np.broadcast_to(scores, (len(scores), knots.shape[1]))
    return _distribution.quantiles(grid, np.ascontiguousarray(knots), scores)


def normal_scores(grid: Floats, knots: Floats, values: Floats, last: bool = False) -> Floats:
    """The inverse of `quantiles`, for one value a row. A tie gets its first score, or its last."""
    return _distribution.normal_scores(grid, np.ascontiguousarray(knots), values, last)


class Transform(Protocol):
    """A strictly monotone map from the outcome's own scale to the model's."""

    @property
    def increasing(self) -> bool: ...

    def forward(self, y: Floats) -> Floats: ...

    def inverse(self, z: Floats) -> Floats: ...


@dataclass(frozen=True)
class Support:
    """The values that an outcome takes.

    ``least`` and ``most`` are on the outcome's own scale. ``floor`` and ``ceiling`` are the same
    limits on the model's, where a decreasing ``transform`` swaps them.
    """

    least: float = -np.inf
    most: float = np.inf
    whole: bool = False
    floor: float = -np.inf
    ceiling: float = np.inf
    transform: Transform | None = None

    @classmethod
    def learn(
        cls,
        y: Floats,
        transform: Transform | None = None,
        bounds: tuple[float, float] | None = None,
    ) -> Self:
        """From training outcomes on their own scale. Two infinite ``bounds`` switch it off."""
        if bounds == (-np.inf, np.inf):
            return cls(transform=transform)
        whole = bool(np.abs(y).max() < _LARGEST_COUNT and (y == np.rint(y)).all())
        least, most = bounds or (_lower_limit(y), 0 - _lower_limit(-y))
        if whole:
            least, most = float(np.ceil(least)), float(np.floor(most))
        if least == most:
            most = np.inf
        ends = cls(transform=transform).latent(np.array([least, most]))
        for k, limit in enumerate((least, most)):
            # The edge of a transform's domain has a finite image if an outcome lies on it.
            if transform is not None and (y == limit).any():
                ends[k] = transform.forward(np.array([limit]))[0]
        return cls(least, most, whole, float(ends.min()), float(ends.max()), transform)

    @property
    def increasing(self) -> bool:
        return self.transform is None or self.transform.increasing

    @cached
    def domain(self) -> Floats:
        """The least and the greatest outcome that the transform can give back."""
        return np.sort(self.reported(np.array([-np.inf, np.inf])))

    def reported(self, latent: Floats) -> Floats:
        """From the model's scale to the outcome's own, with no clipping or rounding."""
        return latent if self.transform is None else self.transform.inverse(latent)

    def latent(self, y: Floats) -> Floats:
        """From the outcome's own scale to the model's; infinite past the transform's domain."""
        if self.transform is None:
            return y
        low, high = self.domain
        inside = (y > low) & (y < high)
        out = np.where((y <= low) == self.increasing, -np.inf, np.inf)
        out[inside] = self.transform.forward(y[inside])
        return out

    def outcomes(self, latent: Floats) -> Floats:
        """The outcomes, on their own scale, that latent values stand for."""
        y = self.reported(latent)
        y = (np.rint(y) + 0.0 if self.whole else y).clip(self.least, self.most)
        # A limit comes back exactly, whatever the rounding in the transform.
        at_floor, at_ceiling = (self.least, self.most)[:: 1 if self.increasing else -1]
        if self.transform is not None:
            y[(latent <= self.floor) & np.isfinite(self.floor)] = at_floor
            y[(latent >= self.ceiling) & np.isfinite(self.ceiling)] = at_ceiling
        return y

    def cells(self, modelled: Floats) -> tuple[Floats, Floats]:
        """The (low, high) range of latent values that give each outcome on the model's scale.

        For a count that is not whole, low > high: an interval must reach the counts on both sides.
        """
        low = high = modelled
        if self.whole:
            y = self.reported(modelled)
            near = np.rint(y)
            y = np.where(np.abs(y - near) <= 1e-9 * np.abs(near).clip(1, 1e6), near, y)
            ends = self.latent(np.ceil(y) - 0.5), self.latent(np.floor(y) + 0.5)
            low, high = ends if self.increasing else ends[::-1]
        return (
            np.where(modelled <= self.floor, -np.inf, low),
            np.where(modelled >= self.ceiling, np.inf, high),
        )


def _lower_limit(y: Floats) -> float:
    """The least outcome if many sit on it; otherwise zero if none is negative."""
    least = float(y.min())
    if np.count_nonzero(y == least) >= max(_ATOM_ROWS, _ATOM_SHARE * len(y)):
        return least
    return 0.0 if least >= 0 else -np.inf
