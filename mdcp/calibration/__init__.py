"""Comparing new rows with calibration rows, and the methods that choose those rows."""

from mdcp.calibration.compared import Compared
from mdcp.calibration.comparison import Comparison
from mdcp.calibration.method import Choice, Guarantee, Method, Setup
from mdcp.calibration.methods import METHODS
from mdcp.calibration.sample import Prepared, Query, Sample, Scorer, Side

__all__ = [
    "METHODS",
    "Choice",
    "Compared",
    "Comparison",
    "Guarantee",
    "Method",
    "Prepared",
    "Query",
    "Sample",
    "Scorer",
    "Setup",
    "Side",
]
