"""The fits that ``mdcp.regress`` and ``mdcp.classify`` return."""

import pandas as pd

from mdcp.pipeline.predictor import Predictor
from mdcp.results.assessing import Assessing
from mdcp.results.describing import Describing
from mdcp.results.measuring import Measuring
from mdcp.results.predicting import Predicting
from mdcp.results.serving import Serving
from mdcp.results.showing import Showing


class Fit(Predicting, Assessing, Measuring, Serving, Describing, Showing):
    """A trained and calibrated model. Each base class holds one group of its methods."""


class RegressionFit(Fit):
    """The result of ``mdcp.regress``."""


class ClassificationFit(Fit):
    """The result of ``mdcp.classify``. It has the same methods as `RegressionFit`."""

    @property
    def classes(self) -> pd.Index:
        """The labels, in the order of the result columns."""
        classes = self.predictor.outcome.classes
        assert classes is not None
        return classes


def fit_of(predictor: Predictor) -> Fit:
    return (RegressionFit if predictor.outcome.classes is None else ClassificationFit)(predictor)
