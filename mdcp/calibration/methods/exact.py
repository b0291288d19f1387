"""CP-MDA-Exact: the calibration rows whose mask fits inside the new row's, masked to it."""

from typing import ClassVar

from mdcp.calibration.method import Choice, Guarantee, Method, Setup
from mdcp.calibration.remasked import Remasker
from mdcp.calibration.sample import Query, Sample
from mdcp.masks import Blocks


class Exact(Method):
    guarantee = Guarantee.PATTERN_IF_MCAR
    citations: ClassVar[tuple[str, ...]] = (
        "Zaffran M, Dieuleveut A, Josse J, Romano Y. Conformal prediction with missing values. "
        "International Conference on Machine Learning, 2023. arXiv:2306.02732.",
    )

    def __init__(self, sample: Sample, setup: Setup) -> None:
        super().__init__(sample, setup)
        self.remasker = self._remasker()

    def _remasker(self) -> Remasker:
        return Remasker(self.sample)

    @classmethod
    def rule(cls, setup: Setup, units: str) -> str:
        return (
            "Each pattern of gaps was calibrated on the rows that lacked no other variable, after "
            "hiding the same variables in them (CP-MDA-Exact)."
        )

    def choose(self, query: Query, patterns: Blocks, level: float) -> Choice:
        counts = self.remasker.count(patterns.masks)
        return Choice(counts, batches=self.remasker.batches(query, patterns, counts))
