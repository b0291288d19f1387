"""Binned features, and forests that score them under any mask."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from mdcp import _trees, threads
from mdcp.arrays import Bytes, Floats, Singles, Words
from mdcp.masks import Blocks

_SLOTS = 64
_EDGE_ROWS = 8_192
_CELLS_PER_TASK = 1 << 17


@dataclass(frozen=True)
class Bins:
    """Quantile bins. Each column has a sorted row of ``edges``, padded with infinity."""

    edges: Floats

    @classmethod
    def learn(cls, values: Floats, most: int) -> Self:
        if len(values) > _EDGE_ROWS:
            values = values[np.random.default_rng(0).choice(len(values), _EDGE_ROWS, replace=False)]
        sample = np.sort(np.ascontiguousarray(values.T), axis=1)
        edges = np.full((len(sample), _SLOTS), np.inf)
        # Bins are narrower in the tails, where a few rows often differ the most.
        even = np.arange(1, most) / most
        shares = (even + (1 - np.cos(np.pi * even)) / 2) / 2
        _trees.place_edges(sample, shares, edges)
        return cls(edges)

    def __call__(self, values: Floats) -> Bytes:
        """(rows, features) bytes, with 255 for NaN."""
        out = np.empty(values.shape, np.uint8)
        threads.run(
            lambda span: _trees.digitise(values[span], self.edges, out[span]),
            threads.spans(len(values), _CELLS_PER_TASK // max(len(self.edges), 1)),
        )
        return out


def gather(binned: Bytes, sources: Words, blocks: Blocks, spare: int = 0) -> Bytes:
    """(features + spare, rows): the blocks' rows with their masks applied. Spare rows are unset."""
    out = np.empty((binned.shape[1] + spare, len(blocks.rows)), np.uint8)
    _trees.gather(binned, sources, blocks.masks, blocks.offsets, blocks.rows, out)
    return out


@dataclass(frozen=True)
class Forest:
    splits: NDArray[np.int32]  # (trees, depth, 3)
    values: Singles  # (trees, leaves, outputs)

    @classmethod
    def empty(cls) -> Self:
        """No trees, and one output."""
        return cls(np.empty((0, 1, 3), np.int32), np.empty((0, 2, 1), np.float32))

    def __len__(self) -> int:
        return len(self.splits)

    def __call__(self, features: Bytes) -> Floats:
        """The sum of the trees, (outputs, rows), for features of shape (features, rows)."""
        return self.by_row(features).T.astype(float)

    def by_row(self, features: Bytes) -> Singles:
        """The same sum as the kernel leaves it, (rows, outputs)."""
        total = np.zeros((features.shape[1], self.values.shape[2]), np.float32)
        _trees.score(features, self.splits, self.values, total)
        return total
