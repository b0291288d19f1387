"""Mondrian conformal prediction: the calibration rows with exactly the new row's pattern."""

import numpy as np

from mdcp import masks
from mdcp.arrays import Ints, Words
from mdcp.calibration.cells import Cells
from mdcp.calibration.method import Choice, Guarantee, Method, Setup
from mdcp.calibration.sample import Query, Sample, pattern_keys
from mdcp.masks import Blocks


class Mondrian(Method):
    guarantee = Guarantee.PATTERN
    splits_by_pattern = True

    def __init__(self, sample: Sample, setup: Setup) -> None:
        super().__init__(sample, setup)
        keys = pattern_keys(sample.rows, sample.position)
        self.cell_of, first = masks.number(keys)
        self._keys = keys[first]
        # The last cell is empty. It stands for every pattern that calibration did not see.
        self.cells = Cells(sample, self.cell_of, len(first) + 1)

    @classmethod
    def rule(cls, setup: Setup, units: str) -> str:
        return "Each pattern of gaps was calibrated on the rows with exactly that pattern."

    def find(self, keys: Words) -> Ints:
        """The cell of each of some `pattern_keys`."""
        return masks.find(self._keys, keys) % len(self.cells.sizes)

    def choose(self, query: Query, patterns: Blocks, level: float) -> Choice:
        cell = self.find(query.keys(patterns))
        comparison = self.cells.compare(query, patterns, cell)
        return Choice(self.cells.sizes[cell], [comparison], n_shared=np.full(len(cell), np.inf))
