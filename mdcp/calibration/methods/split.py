"""Split conformal prediction: every calibration row, as it is."""

import numpy as np

from mdcp.calibration.cells import Cells
from mdcp.calibration.method import Choice, Guarantee, Method, Setup
from mdcp.calibration.sample import Query, Sample
from mdcp.masks import Blocks


class Split(Method):
    guarantee = Guarantee.MARGINAL

    def __init__(self, sample: Sample, setup: Setup) -> None:
        super().__init__(sample, setup)
        self.cells = Cells(sample)

    @classmethod
    def rule(cls, setup: Setup, units: str) -> str:
        return "One threshold, from all calibration rows, served every pattern of gaps."

    def choose(self, query: Query, patterns: Blocks, level: float) -> Choice:
        n_rows = np.full(len(patterns), len(self.sample))
        return Choice(n_rows, [self.cells.compare(query, patterns)])
