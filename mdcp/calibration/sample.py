"""The two sides of a comparison: calibration rows, and the new rows to be predicted."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Protocol, Self

import numpy as np

from mdcp import masks
from mdcp.arrays import Bools, Floats, Ints, Words
from mdcp.caching import cached
from mdcp.masks import Blocks
from mdcp.models.base import Model, Rows, generator

# Which misses a score counts. "signed" is the signed error itself, from which estimates are made.
Side = Literal["both", "lower", "upper", "signed"]


class Scorer(Protocol):
    """Scores some rows' outcomes against a model's outputs, a column for each of ``rows``."""

    @property
    def n_kinds(self) -> int: ...

    @property
    def lenient(self) -> "Scorer | None":
        """If this scorer breaks ties at random: the one that gives each tie its lowest score."""

    def __call__(self, outputs: Floats, rows: Ints, side: Side = "both") -> Floats:
        """How badly each outcome fits."""

    def errors(self, outputs: Floats, rows: Ints) -> Floats:
        """The predictions less the truth, (any, rows)."""

    def kinds(self, outputs: Floats, rows: Ints) -> Ints:
        """Each outcome's label, or for a number, whether it is above the prediction."""


@dataclass(frozen=True)
class Prepared:
    """Rows made ready for one model per fold, to be predicted under any masks."""

    models: Sequence[Model]
    ready: Sequence[Any]

    @classmethod
    def of(cls, models: Sequence[Model], rows: Rows) -> Self:
        return cls(models, [model.prepare(rows) for model in models])

    def outputs(self, blocks: Blocks, fold: Ints | None = None) -> Floats:
        """Outputs for the blocks, each from the model of its ``fold``."""
        if fold is None or len(self.models) == 1:
            return self.models[0].predict_many(self.ready[0], blocks)
        order = np.argsort(np.repeat(fold, blocks.sizes), kind="stable")
        parts = [
            model.predict_many(ready, blocks.take(np.flatnonzero(fold == k)))
            for k, (model, ready) in enumerate(zip(self.models, self.ready, strict=True))
        ]
        return np.concatenate(parts, axis=1).take(masks.inverse(order), axis=1)


def pattern_keys(rows: Rows, chosen: Ints) -> Words:
    """Masks that also tell a real gap from a level that training never saw."""
    unseen = np.zeros(len(chosen), bool) if rows.unseen is None else rows.unseen[chosen]
    return masks.keyed(rows.masks[chosen], unseen)


@dataclass(frozen=True)
class Sample:
    """The rows at ``position`` among some labelled rows, each tied to the model of its fold.

    Attributes
    ----------
    rows, prepared, scorer
        For all the labelled rows, as are the next four.
    fold
        The model that did not train on each row.
    own_outputs
        That model's outputs, under the row's own mask.
    allocated, prevalence
        Whether the split chose the row for its pattern, and not by a random draw from all rows;
        and how many drawn rows it stands for.
    by_group
        Whether a group's rows share one unit of weight.
    """

    rows: Rows
    prepared: Prepared
    scorer: Scorer
    fold: Ints
    own_outputs: Floats
    allocated: Bools
    prevalence: Floats
    position: Ints
    by_group: bool

    @classmethod
    def of(
        cls,
        models: Sequence[Model],
        rows: Rows,
        scorer: Scorer,
        fold: Ints | None = None,
        allocated: Bools | None = None,
        prevalence: Floats | None = None,
    ) -> Self:
        n, prepared = len(rows), Prepared.of(models, rows)
        fold = np.zeros(n, np.intp) if fold is None else fold
        allocated = np.zeros(n, bool) if allocated is None else allocated
        prevalence = np.ones(n) if prevalence is None else prevalence
        blocks, first = masks.group_by(rows.masks, fold)
        own = prepared.outputs(blocks, fold[first]).take(masks.inverse(blocks.rows), axis=1)
        by_group = rows.groups is not None
        return cls(rows, prepared, scorer, fold, own, allocated, prevalence, np.arange(n), by_group)

    def __len__(self) -> int:
        return len(self.position)

    @property
    def n_variables(self) -> int:
        return self.rows.values.shape[1]

    @property
    def n_folds(self) -> int:
        return len(self.prepared.models)

    @property
    def n_drawn(self) -> int:
        """The size of the random draw that these rows stand for."""
        return round(self.prevalence[self.position].sum())

    @cached
    def masks(self) -> Words:
        return self.rows.masks[self.position]

    @cached
    def folds(self) -> Ints:
        return self.fold[self.position]

    @cached
    def masses(self) -> Floats | None:
        """Each row's weight in a quantile, or None if all count alike."""
        weights, groups = self.rows.weights, self.rows.groups
        if self.by_group and groups is not None:
            weights = (1.0 if weights is None else weights) / np.bincount(groups)[groups]
        return None if weights is None else weights[self.position]

    @cached
    def units_per_row(self) -> float:
        """What a row is worth in independent ones (Kish): under 1 with groups or weights."""
        if self.masses is None or not len(self):
            return 1.0
        units: np.ndarray = self.masses / self.masses.max()
        if self.by_group and self.rows.groups is not None:
            units = np.bincount(self.rows.groups[self.position], units)
        return float(units.sum() ** 2 / (units**2).sum() / len(self))

    def take(self, chosen: Ints) -> Self:
        return replace(self, position=self.position[chosen])

    def outputs(self, blocks: Blocks, fold: Ints | None = None) -> Floats:
        """Outputs for blocks of these rows. Each block's rows share a ``fold``."""
        return self.prepared.outputs(replace(blocks, rows=self.position[blocks.rows]), fold)

    def one_row_per_group(self, seed: int) -> Self:
        """Independent rows: one from each group, at random."""
        if self.rows.groups is None:
            return self
        order = generator(seed, "one row per group").permutation(len(self))
        first = np.unique(self.rows.groups[self.position[order]], return_index=True)[1]
        return replace(self.take(np.sort(order[first])), by_group=False)


class Query:
    """Rows to be predicted. ``weights`` are theirs in a weighted quantile.

    The rows of a block of ``patterns`` share their mask, their stratum and whether they have an
    unseen level. ``firsts`` has a row of each.
    """

    def __init__(self, prepared: Prepared, rows: Rows, weights: Floats | None = None) -> None:
        self.prepared, self.rows = prepared, rows
        self.weights = np.ones(len(rows)) if weights is None else weights
        labels = [each for each in (rows.strata, rows.unseen) if each is not None]
        self.patterns, self.firsts = masks.group_by(rows.masks, *labels)
        self.pattern_of = np.empty(len(rows), np.intp)
        self.pattern_of[self.patterns.rows] = self.patterns.block_of
        outputs = [
            model.predict_rows(ready, self.patterns)
            for model, ready in zip(prepared.models, prepared.ready, strict=True)
        ]
        #: (outputs, rows, folds), under the rows' own masks
        self.outputs = outputs[0][..., None] if len(outputs) == 1 else np.stack(outputs, axis=-1)
        #: (outputs, rows): the mean over the folds' models
        self.mean_outputs = sum(outputs[1:], outputs[0]) / len(outputs)

    def __len__(self) -> int:
        return len(self.weights)

    def keys(self, patterns: Blocks) -> Words:
        """The `pattern_keys` of some blocks of ``self.patterns``."""
        return pattern_keys(self.rows, patterns.rows[patterns.offsets[:-1]])
