"""Prediction intervals and label sets that hold for each pattern of missing values."""

import importlib
from typing import TYPE_CHECKING, Any

from mdcp import accessor as accessor  # registers df.mdcp
from mdcp import datasets
from mdcp.amputation import ampute
from mdcp.api import classify, regress
from mdcp.errors import MdcpError, MdcpWarning
from mdcp.explore import missing_patterns, plot_patterns
from mdcp.results.fit import ClassificationFit, RegressionFit, load

if TYPE_CHECKING:
    from mdcp.evaluation import cross_predict, evaluate, plot_comparison
    from mdcp.scikit import (
        ConformalClassifier,
        ConformalRegressor,
        GaussianImputer,
        MidpointImputer,
        PatternByPattern,
        PatternLDA,
        PatternLogistic,
    )

__version__ = "0.2.0"

__all__ = [
    "ClassificationFit",
    "ConformalClassifier",
    "ConformalRegressor",
    "GaussianImputer",
    "MdcpError",
    "MdcpWarning",
    "MidpointImputer",
    "PatternByPattern",
    "PatternLDA",
    "PatternLogistic",
    "RegressionFit",
    "ampute",
    "classify",
    "cross_predict",
    "datasets",
    "evaluate",
    "load",
    "missing_patterns",
    "plot_comparison",
    "plot_patterns",
    "regress",
]


def __getattr__(name: str) -> Any:
    """The estimators and the comparisons are imported when first used, for a quick start."""
    if name not in __all__:
        raise AttributeError(f"module 'mdcp' has no attribute {name!r}")
    module = "mdcp.scikit" if name[0].isupper() else "mdcp.evaluation"
    return getattr(importlib.import_module(module), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
