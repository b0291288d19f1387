"""Predict rows out of fold, and compare models and methods there."""

from mdcp.evaluation.comparison import evaluate
from mdcp.evaluation.plot import plot_comparison
from mdcp.evaluation.prediction import cross_predict

__all__ = ["cross_predict", "evaluate", "plot_comparison"]
