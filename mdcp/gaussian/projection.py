"""A fitted Gaussian, and what it says about a row whose columns are partly missing."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mdcp import masks, threads
from mdcp.arrays import Floats, Ints, Words
from mdcp.caching import cached
from mdcp.gaussian.covariance import Dense, LowRank
from mdcp.gaussian.scaler import Scaler
from mdcp.masks import Blocks

_CELLS_PER_TASK = 1 << 17


@dataclass(frozen=True)
class Gaussian:
    """Class means, (classes, p), and one covariance, of columns standardised by ``scaler``.

    The weighted average of the class means is zero. ``sources[j]`` is the mask of the variables
    that column j depends on.
    """

    scaler: Scaler
    means: Floats
    structure: Dense | LowRank
    sources: Words

    @classmethod
    def centred(
        cls,
        scaler: Scaler,
        means: Floats,
        counts: Floats,
        structure: Dense | LowRank,
        sources: Words,
    ) -> Self:
        """The Gaussian with its origin at the mean of classes that have these counts."""
        centre = counts @ means / counts.sum()
        return cls(scaler.moved(centre), means - centre, structure, sources)

    @property
    def covariance(self) -> Floats:
        return self.structure.matrix

    @property
    def block_rows(self) -> int:
        """About how many rows are projected in the time that one more mask takes."""
        return 4 + len(self.sources) // 4

    def fill(self, x: Floats, patterns: Words, offsets: Ints) -> None:
        """Replace the zero in each gap by its conditional mean. Rows are in block order."""

        def work(span: slice) -> None:
            self.structure.fill(
                x, self.sources, patterns[span], offsets[span.start : span.stop + 1]
            )

        if x.size:
            costs = (offsets[1:] - offsets[:-1] + 4) * x.shape[1]
            threads.run(work, threads.spans_by_cost(costs, _CELLS_PER_TASK))

    def impute(self, matrix: Floats, row_masks: Words) -> Floats:
        """The standardised matrix with each gap at its conditional mean."""
        blocks = masks.group(row_masks)
        x = self.scaler(matrix, blocks.rows)
        self.fill(x, blocks.masks, blocks.offsets)
        return x.take(masks.inverse(blocks.rows), axis=0)


@dataclass(frozen=True)
class Projection:
    """Linear forms of the standardised columns, (forms, p), as seen through any mask."""

    gaussian: Gaussian
    forms: Floats

    @cached
    def covaried(self) -> Floats:
        """The covariance of each form with each column."""
        return self.gaussian.structure.times(self.forms)

    def __call__(self, x: Floats, blocks: Blocks) -> tuple[Floats, Floats]:
        """Conditional means, (forms, rows), and conditional variances, (blocks, forms).

        ``x`` comes from the Gaussian's scaler. The Gaussian is taken to have mean zero.
        """
        g, forms = self.gaussian, np.ascontiguousarray(self.forms)
        means = np.zeros((len(forms), len(blocks.rows)))
        variances = np.zeros((len(blocks), len(forms)))
        if forms.size:
            g.structure.project(forms, self.covaried, g.sources, x, blocks, means, variances)
        return means, variances

    def variances(self, patterns: Words) -> Floats:
        """The forms' conditional variances under each mask, (masks, forms)."""
        no_rows = Blocks(patterns, np.zeros(len(patterns) + 1, np.intp), np.zeros(0, np.intp))
        return self(np.zeros((0, self.forms.shape[1])), no_rows)[1]

    def slopes(self, mask: Words) -> Floats:
        """The forms' coefficients, (forms, p), on the standardised columns under one mask."""
        p = self.forms.shape[1]
        return self(np.eye(p), Blocks(mask.reshape(1, -1), np.array([0, p]), np.arange(p)))[0]
