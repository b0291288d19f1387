"""What a model learns from, and the one question it answers: these rows under these masks."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from mdcp import masks, threads
from mdcp.arrays import Bools, Floats, Ints, Words
from mdcp.caching import cached
from mdcp.distribution import Support
from mdcp.frames import Encoding
from mdcp.masks import Blocks

# The rows of a regression model's output. See `mdcp.distribution` for the knots.
MEAN, KNOTS = 0, slice(1, None)
# A batch's rows should fit in the cache. Masks take time but no room, so they may make a batch last
# this many times longer. More would delay Ctrl-C.
_TIME_PER_BATCH = 16


def lost_columns(gaps: Bools, incidence: Bools) -> Bools:
    """For (n, variables) gaps, the (n, columns) cells of the design that depend on one."""
    # BLAS multiplies floats many times faster than NumPy does booleans.
    return gaps.astype(np.float32) @ incidence.astype(np.float32) > 0


@dataclass(frozen=True)
class Rows:
    """Some rows of a table, as arrays.

    Attributes
    ----------
    matrix : (n, p)
        The design. A cell is NaN exactly when one of its variables is missing.
    masks : (n, words)
    values : (n, d)
        The source variables: numbers or level codes, with NaN in the gaps.
    y : (n,)
        Numbers on the model's scale, or positions in the classes. Empty for rows to be predicted.
    weights, groups, strata : (n,), optional
        ``groups`` and ``strata`` hold codes. A group's rows stay on one side of every split.
    unseen, outlying : (n,), optional
        The rows in which a level that training never saw became a gap, and those with a value far
        outside the training range.
    """

    matrix: Floats
    masks: Words
    values: Floats
    y: np.ndarray = field(default_factory=lambda: np.empty(0))
    weights: Floats | None = None
    groups: Ints | None = None
    strata: Ints | None = None
    unseen: Bools | None = None
    outlying: Bools | None = None

    def __len__(self) -> int:
        return len(self.masks)

    def take(self, rows: Ints) -> Self:
        # A design of plain numbers is the same array as its values, and stays so.
        arrays = {id(a): a for a in vars(self).values() if a is not None and len(a) == len(self)}
        taken = {key: array.take(rows, axis=0) for key, array in arrays.items()}
        return type(self)(*(taken.get(id(array), array) for array in vars(self).values()))

    def followed_by(self, others: "Rows") -> "Rows":
        """These rows and then the others, with only what a model needs to predict them."""
        parts = ((rows.matrix, rows.masks, rows.values) for rows in (self, others))
        return Rows(*map(np.concatenate, zip(*parts, strict=True)))

    def hide(self, cells: Bools, incidence: Bools) -> Self:
        """With further gaps, in the (n, d) ``cells``. ``incidence`` is the encoding's."""
        rows = np.flatnonzero(cells.any(axis=1))
        matrix = self.matrix.copy()
        matrix[rows] = np.where(lost_columns(cells[rows], incidence), np.nan, matrix[rows])
        values = np.where(cells, np.nan, self.values)
        return replace(self, matrix=matrix, masks=self.masks | masks.encode(cells), values=values)

    def relative_weights(self) -> Floats:
        """The weights on a scale with mean 1; all 1 if there are none."""
        return np.ones(len(self)) if self.weights is None else self.weights / self.weights.mean()

    def sample(self, most: int, seed: int = 0) -> Self:
        """These rows, or ``most`` of them at random."""
        if len(self) <= most:
            return self
        return self.take(np.random.default_rng(seed).choice(len(self), most, replace=False))


def generator(seed: int, purpose: str) -> np.random.Generator:
    """Random numbers for one purpose. They replay neither another purpose nor a user's own seed."""
    return np.random.default_rng(np.array([seed, *purpose.encode()], np.uint32))


def shuffled_units(n: int, groups: Ints | None, seed: int, purpose: str = "inner folds") -> Ints:
    """Each row's place in a random order of the rows, or of the groups if there are any."""
    rng = generator(seed, purpose)
    if groups is None:
        return rng.permutation(n)
    ids, first = masks.number(groups.astype(np.uint64)[:, None])
    return rng.permutation(len(first))[ids]


@dataclass(frozen=True)
class Task:
    """All that a model may know besides its rows.

    ``classes`` is for labels, and ``support`` for numbers. With ``folded``, the model is one of
    several whose answers are combined, so it need not average over folds of its own.
    """

    encoding: Encoding
    level: float = 0.9
    seed: int = 0
    classes: pd.Index | None = None
    support: Support = field(default_factory=Support)
    folded: bool = False

    @property
    def columns(self) -> tuple[str, ...]:
        return self.encoding.columns

    @property
    def incidence(self) -> Bools:
        """(variables, columns): which columns each variable enters."""
        return self.encoding.incidence

    @property
    def n_variables(self) -> int:
        return len(self.incidence)

    @property
    def n_classes(self) -> int:
        return 0 if self.classes is None else len(self.classes)

    @cached
    def sources(self) -> Words:
        """Per column, the mask of the variables that it depends on."""
        return masks.encode(self.incidence.T)


class Model(ABC):
    """A trained model.

    Outputs have one column per row asked for. Their rows are the ``MEAN`` and the ``KNOTS`` in
    regression, and one probability per class in classification. An output depends only on the
    row's cells that the mask leaves observed, and on the mask.
    """

    @property
    @abstractmethod
    def description(self) -> str:
        """A few words for print-outs."""

    @property
    def grid(self) -> Floats:
        """The increasing normal scores of a regression model's knots: at least two."""
        raise NotImplementedError

    @property
    def knows_shape(self) -> bool:
        """Whether the knots estimate the quantiles. If not, they only rank the outcomes."""
        return True

    @property
    def batch_rows(self) -> int:
        """About how many rows one ``predict`` call should get."""
        return 1 << 15

    @property
    def block_rows(self) -> int:
        """How many rows cost as much as one more mask."""
        return 2

    @property
    def mask_cost(self) -> int:
        """How many rows a mask counts for in a batch."""
        return self.block_rows // _TIME_PER_BATCH

    @property
    def threaded(self) -> bool:
        """Whether calls are spread over threads. Users' estimators have threads of their own."""
        return True

    @abstractmethod
    def prepare(self, rows: Rows) -> Any:
        """Do, once, the work on these rows that no mask changes."""

    @abstractmethod
    def predict(self, prepared: Any, blocks: Blocks) -> Floats:
        """Outputs for ``blocks.rows``. Each row's own mask is a subset of its block's."""

    def coefficients(self, mask: Words) -> tuple[Floats, Floats] | None:
        """Intercepts (k,) and slopes (k, columns) of the model's linear part, under one mask.

        They are in the design's own units. k is 1 for regression and for the log-odds of the
        second of two classes; otherwise there is one linear score per class.
        """
        return None

    @property
    def linear_part_only(self) -> bool:
        """Whether predictions rest on more than ``coefficients`` shows."""
        return False

    def predict_many(self, prepared: Any, blocks: Blocks) -> Floats:
        """As ``predict``, in batches of bounded memory and time."""
        batches = blocks.batches(self.batch_rows, self.mask_cost)
        if len(batches) <= 1:
            return self.predict(prepared, blocks)
        with threads.limit(None if self.threaded else 1):
            parts = threads.run(lambda batch: self.predict(prepared, batch), batches)
        return np.concatenate(parts, axis=1)

    def predict_rows(self, prepared: Any, patterns: Blocks) -> Floats:
        """Outputs in row order, for blocks that hold each prepared row once."""
        return self.predict_many(prepared, patterns).take(masks.inverse(patterns.rows), axis=1)
