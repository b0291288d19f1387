"""A quick ridge regression on complete columns, for choices that come before the real fit."""

from dataclasses import dataclass
from typing import Self

from mdcp.arrays import Floats
from mdcp.gaussian import shrinkage
from mdcp.gaussian.covariance import principal_axes


@dataclass(frozen=True)
class Ridge:
    """Centred columns as principal ``components``, (rows, k), and their sums of squares."""

    components: Floats
    squares: Floats

    @classmethod
    def of(cls, x: Floats) -> Self:
        """The cost is cubic in the smaller side of ``x``."""
        squares, axes = principal_axes(x)
        return cls(x @ axes, squares)

    def penalty(self, y: Floats) -> float:
        """The likeliest penalty for a centred outcome."""
        return shrinkage.ridge_penalty(self.squares, y @ self.components, float(y @ y), len(y))

    def fitted(self, y: Floats, penalty: float) -> Floats:
        """The fit to one centred outcome, or to each row of several."""
        return (y @ self.components / (self.squares + penalty)) @ self.components.T

    def optimism(self, y: Floats) -> Floats:
        """How much each row's fitted value would fall if the row were left out."""
        penalty = self.penalty(y)
        leverage = self.components**2 @ (1 / (self.squares + penalty))
        return (y - self.fitted(y, penalty)) * leverage / (1 - leverage)
