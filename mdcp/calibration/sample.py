"""The two sides of a comparison: scored calibration rows, and the rows to be predicted."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from mdcp import masks
from mdcp.arrays import Floats, Ints, Words
from mdcp.calibration.scores import Score
from mdcp.masks import Blocks
from mdcp.models.base import Model, Rows


def take_rows(record: Any, rows: Ints) -> Any:
    arrays = {k: v for k, v in vars(record).items() if isinstance(v, np.ndarray)}
    return replace(record, **{k: v.take(rows, axis=0) for k, v in arrays.items()})


@dataclass(frozen=True)
class Predictions:
    """Rows prepared for one model per fold, to be predicted under any masks."""

    models: Sequence[Model]
    prepared: Sequence[Any]

    def __call__(self, blocks: Blocks, fold: Ints | None = None) -> Floats:
        """Outputs for the blocks, each from the model of its ``fold``."""
        if fold is None or len(self.models) == 1:
            return self.models[0].predict_many(self.prepared[0], blocks)
        order = np.argsort(np.repeat(fold, blocks.sizes), kind="stable")
        parts = [
            model.predict_many(prepared, blocks.take(np.flatnonzero(fold == k)))
            for k, (model, prepared) in enumerate(zip(self.models, self.prepared, strict=True))
        ]
        return np.concatenate(parts, axis=1).take(masks.inverse(order), axis=1)


@dataclass(frozen=True)
class Sample:
    """Labelled rows, each tied to the model of its fold."""

    predictions: Predictions
    score: Score
    n_variables: int
    masks: Words
    y: np.ndarray
    fold: Ints
    position: Ints  # among the prepared rows of its fold
    scores: Floats  # under the row's own mask
    weights: Floats | None
    groups: Ints | None
    share_of_group: Floats | None  # a group's rows share one unit of weight

    @classmethod
    def of(
        cls, models: Sequence[Model], folds: Sequence[Rows], score: Score, n_variables: int
    ) -> Self:
        prepared = [model.prepare(rows) for model, rows in zip(models, folds, strict=True)]
        scores = [
            score(model.predict_rows(ready, masks.group(rows.masks)), rows.y)
            for model, ready, rows in zip(models, prepared, folds, strict=True)
        ]

        def joined(field: str) -> Any:
            parts = [getattr(rows, field) for rows in folds]
            return None if parts[0] is None else np.concatenate(parts)

        sizes, groups = np.array([len(rows) for rows in folds]), joined("groups")
        return cls(
            Predictions(models, prepared),
            score,
            n_variables,
            joined("masks"),
            joined("y"),
            np.repeat(np.arange(len(folds)), sizes),
            masks.ranges(np.zeros_like(sizes), sizes),
            np.concatenate(scores),
            joined("weights"),
            groups,
            None if groups is None else 1 / np.bincount(groups)[groups],
        )

    def __len__(self) -> int:
        return len(self.y)

    @property
    def n_folds(self) -> int:
        return len(self.predictions.models)

    def take(self, rows: Ints) -> Self:
        return take_rows(self, rows)

    def outputs(self, blocks: Blocks, fold: Ints | None = None) -> Floats:
        """Outputs for blocks of these rows. Each block's rows share a ``fold``."""
        return self.predictions(replace(blocks, rows=self.position[blocks.rows]), fold)

    def as_query(self, fold: int) -> "Query":
        """The rows of one fold, to be predicted only by the model that did not train on them."""
        rows = self.fold == fold
        model, prepared = self.predictions.models[fold], self.predictions.prepared[fold]
        return Query(
            Predictions([model] * self.n_folds, [prepared] * self.n_folds),
            self.masks[rows],
            None if self.weights is None else self.weights[rows],
        )

    def masses(self) -> Floats | None:
        """Each row's weight in a quantile, or None if all count alike."""
        if self.share_of_group is None:
            return self.weights
        return self.share_of_group * (1.0 if self.weights is None else self.weights)

    def one_row_per_group(self, seed: int) -> Self:
        """Independent rows: one from each group, at random."""
        if self.groups is None:
            return self
        rows = np.random.default_rng([seed, 1]).permutation(len(self))
        rows = np.sort(rows[np.unique(self.groups[rows], return_index=True)[1]])
        return replace(self.take(rows), groups=None, share_of_group=None)


class Query:
    """Rows to be predicted. ``weights`` are theirs in a weighted quantile."""

    def __init__(self, predictions: Predictions, row_masks: Words, weights: Floats | None) -> None:
        self.predictions, self.masks = predictions, row_masks
        self.patterns = masks.group(row_masks)
        self.pattern_of = np.empty(len(row_masks), np.intp)
        self.pattern_of[self.patterns.rows] = self.patterns.block_of
        self.weights = np.ones(len(row_masks)) if weights is None else weights
        #: (outputs, rows, folds), under the rows' own masks
        self.outputs = np.stack(
            [
                model.predict_rows(prepared, self.patterns)
                for model, prepared in zip(predictions.models, predictions.prepared, strict=True)
            ],
            axis=-1,
        )

    def __len__(self) -> int:
        return len(self.weights)
