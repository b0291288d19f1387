"""What the rest of the package asks of a kind of outcome."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from mdcp.arrays import Bools, Floats, Ints
from mdcp.calibration import Compared, Query, Scorer, Side
from mdcp.formula import Response
from mdcp.models import Model, Task


@dataclass(frozen=True)
class Part:
    """Some rows of a frame, by position."""

    frame: pd.DataFrame
    rows: Ints

    def __len__(self) -> int:
        return len(self.rows)


class Outcome(ABC):
    """A learned outcome.

    ``y`` is as `read` gives it. A *point* is (1, rows) predictions or (classes, rows)
    probabilities. *Sets* are (any, rows) arrays whose maximum is their union.
    """

    response: Response

    #: The call that fits this kind, the name of its sets, and that of the column of their size.
    call: ClassVar[str]
    sets_name: ClassVar[str]
    size_column: ClassVar[str]
    #: What a set does when it is right, and what too few calibration rows lead to.
    covering: ClassVar[str]
    when_unbounded: ClassVar[str]
    #: The built-in models, by name.
    models: ClassVar[Mapping[str, Callable[..., Model]]]

    @classmethod
    @abstractmethod
    def learn(
        cls, response: Response, training: Part, others: Sequence[Part], **options: Any
    ) -> Self:
        """From the training rows. The ``others`` calibrate, and only add to the known labels."""

    @property
    @abstractmethod
    def name(self) -> str:
        """What the results are about: "y" for the response log(y)."""

    @property
    def classes(self) -> pd.Index | None:
        return None

    @property
    def n_separate(self) -> int:
        """The number of classes if each is calibrated on its own, and otherwise 0."""
        return 0

    @property
    def caveat(self) -> str | None:
        """Why no level is proved for this outcome, if none is."""
        return None

    @abstractmethod
    def read(self, frame: pd.DataFrame) -> np.ndarray:
        """Each row's number on the outcome's own scale, or its place among the classes."""

    def modelled(self, y: np.ndarray) -> np.ndarray:
        """The outcomes of rows that train or calibrate, as a model sees them."""
        return y

    def comparable(self, y: np.ndarray) -> np.ndarray:
        """As `modelled`, for any outcomes, even those that the fit would have refused."""
        return y

    @abstractmethod
    def shown(self, frame: pd.DataFrame) -> pd.Series:
        """Each row's outcome as results spell it, on a fresh index."""

    @abstractmethod
    def describe(self, task: Task) -> Task:
        """The task with what a model must know of the outcome."""

    @abstractmethod
    def scorer(self, y: np.ndarray, model: Model, seed: int) -> Scorer:
        """For rows with these `modelled` outcomes."""

    @abstractmethod
    def point(self, query: Query) -> Floats: ...

    @abstractmethod
    def sets(self, compared: Compared, level: float, side: Side) -> tuple[np.ndarray, Bools]:
        """The calibrated sets, and which of them rule nothing out for want of calibration rows."""

    @abstractmethod
    def p_values(self, compared: Compared, y: np.ndarray) -> Floats:
        """(1, rows) for the numbers ``y``, or (classes, rows)."""

    @abstractmethod
    def own_sizes(self, model: Model, outputs: Floats, level: float) -> Floats:
        """The width or the size of each row's set by the model alone, with no calibration."""

    @abstractmethod
    def columns(self, point: Floats, sets: np.ndarray) -> dict[str, Any]:
        """The result columns of `predict` that are this kind's own."""

    @abstractmethod
    def sizes(self, sets: np.ndarray) -> Floats: ...

    @abstractmethod
    def covers(self, sets: np.ndarray, y: np.ndarray) -> Bools: ...

    @abstractmethod
    def shifts(self, first: Floats, second: Floats) -> Floats:
        """How far each row's prediction moves between two points."""
