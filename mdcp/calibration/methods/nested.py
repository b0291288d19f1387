"""CP-MDA-Nested: every calibration row gives an interval, and each end is a quantile of theirs."""

from mdcp.calibration.method import Setup
from mdcp.calibration.methods.exact import Exact
from mdcp.calibration.remasked import Remasker


class Nested(Exact):
    caveat = "each pair of rows is compared under a mask of its own"

    def _remasker(self) -> Remasker:
        return Remasker(self.sample, extra=self.sample.n_variables)

    @classmethod
    def rule(cls, setup: Setup, units: str) -> str:
        return (
            "A new row was compared with every calibration row, after hiding in both the variables "
            "that either lacked (CP-MDA-Nested)."
        )

    @classmethod
    def proved_level(cls, level: float) -> float | None:
        return 2 * level - 1 if level > 0.5 else None
