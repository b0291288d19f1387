"""Comparing new rows with calibration rows as they are."""

import numpy as np

from mdcp import masks
from mdcp.arrays import Ints
from mdcp.calibration.comparison import Comparison
from mdcp.calibration.reference import Reference
from mdcp.calibration.sample import Query, Sample
from mdcp.masks import Blocks


class Cells:
    """Calibration rows dealt into cells, each of which calibrates on its own."""

    def __init__(self, sample: Sample, cell: Ints | None = None, n_cells: int = 1) -> None:
        folds = sample.n_folds
        block = sample.folds if cell is None else cell * folds + sample.folds
        order, offsets = masks.arrange(block, n_cells * folds)
        rows = sample.position[order]
        self.reference = Reference(
            sample,
            rows,
            sample.own_outputs.take(rows, axis=1),
            None if sample.masses is None else sample.masses[order],
            offsets,
            None if folds == 1 else folds * np.arange(n_cells + 1),
        )
        self.sizes = self.reference.sizes

    def compare(self, query: Query, patterns: Blocks, cell: Ints | None = None) -> Comparison:
        """The rows of these patterns beside those of each one's ``cell``; by default the first."""
        rows = patterns.rows
        outputs = query.outputs.take(rows, axis=1)
        sets = np.zeros_like(rows) if cell is None else cell.repeat(patterns.sizes)
        outputs = outputs.reshape(len(outputs), -1)
        return Comparison(rows, sets, outputs, query.weights[rows], self.reference)
