"""CP-MDA-Nested*: the rows with at most ``max_extra`` more gaps vote on each outcome."""

from mdcp.calibration.method import Setup
from mdcp.calibration.methods.nested import Nested
from mdcp.calibration.remasked import Remasker


class NestedStar(Nested):
    citations = (
        "Zaffran M, Josse J, Romano Y, Dieuleveut A. Predictive uncertainty quantification with "
        "missing covariates. 2024. arXiv:2405.15641.",
    )

    def _remasker(self) -> Remasker:
        return Remasker(self.sample, extra=self.setup.max_extra, hull=True)

    @classmethod
    def rule(cls, setup: Setup, units: str) -> str:
        return (
            "A new row was compared with the calibration rows that lacked at most "
            f"{setup.max_extra} more of the variables, after hiding in both those that either "
            "lacked (CP-MDA-Nested*)."
        )
