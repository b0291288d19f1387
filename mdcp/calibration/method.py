"""What a calibration method is: a choice of rows to compare with, and what that guarantees."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, ClassVar

import numpy as np

from mdcp.arrays import Floats, Ints
from mdcp.calibration.comparison import Comparison
from mdcp.calibration.remasked import Batch
from mdcp.calibration.sample import Query, Sample
from mdcp.masks import Blocks

MCAR = "if values are missing completely at random"


class Guarantee(IntEnum):
    """From the weakest to the strongest. Users see the names in lower case."""

    APPROXIMATE = 0
    MARGINAL = 1
    PATTERN_IF_MCAR = 2
    PATTERN = 3


_SCOPES = {
    Guarantee.MARGINAL: "on average over patterns; a given pattern may be covered far less often",
    Guarantee.PATTERN_IF_MCAR: f"in each pattern of missing values, {MCAR}",
    Guarantee.PATTERN: "in each pattern of missing values, whatever caused the gaps",
}


@dataclass(frozen=True)
class Setup:
    """What a method is told besides its rows.

    ``level`` is the fit's, and ``learned`` is from `Method.learn`. ``large_weight`` is a weight in
    a quantile that few new rows exceed.
    """

    level: float
    max_extra: int
    learned: Any = None
    large_weight: float = 1.0


@dataclass(frozen=True)
class Choice:
    """The rows that some patterns are compared with. A new row's answer joins its comparisons.

    Attributes
    ----------
    n_rows : (patterns,)
        The calibration rows behind each.
    ready, batches
        Comparisons, and work that makes further ones.
    guarantee : (patterns,), optional
        Where it is not the method's own for all.
    n_shared : (patterns,), optional
        The rows behind the threshold that a pattern shares with others: +inf if it shares none,
        and by default ``n_rows``.
    """

    n_rows: Ints
    ready: Sequence[Comparison] = ()
    batches: Sequence[Batch] = ()
    guarantee: np.ndarray | None = None
    n_shared: Floats | None = None


class Method(ABC):
    """A rule for choosing and weighting calibration rows. It never sees a model's insides."""

    #: Where the level holds.
    guarantee: ClassVar[Guarantee]
    #: Why the level is not proved there, if it is not. Every row is then labelled approximate.
    caveat: ClassVar[str | None] = None
    #: Full references for the report.
    citations: ClassVar[tuple[str, ...]] = ()
    #: Whether the proof allows a split that treats patterns differently.
    splits_by_pattern: ClassVar[bool] = False
    #: Whether it takes one row from each group. Otherwise a group's rows share a unit of weight.
    needs_independent_rows: ClassVar[bool] = False

    def __init__(self, sample: Sample, setup: Setup) -> None:
        self.sample, self.setup = sample, setup

    @classmethod
    def learn(cls, training: Callable[[int], Sample], shape: tuple[int, int]) -> Any:
        """Whatever the method needs to know of the training rows.

        ``training`` gives at most so many of them. ``shape`` counts all their rows and variables.
        """
        return None

    @classmethod
    @abstractmethod
    def rule(cls, setup: Setup, units: str) -> str:
        """What was done, for a report. ``units`` is what is counted, such as "rows"."""

    @classmethod
    def scope(cls, setup: Setup, units: str) -> str:
        """Where the level holds, in words."""
        return _SCOPES[cls.guarantee]

    @classmethod
    def proved_level(cls, level: float) -> float | None:
        """The coverage that is proved within the scope, if any."""
        return level if cls.caveat is None else None

    @abstractmethod
    def choose(self, query: Query, patterns: Blocks, level: float) -> Choice:
        """The rows to compare some blocks of ``query.patterns`` with, for a set at ``level``."""
