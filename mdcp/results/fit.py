"""The fits that ``mdcp.regress`` and ``mdcp.classify`` return."""

import os
from collections.abc import Callable, Mapping
from typing import Any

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


def load(
    path: str | os.PathLike[str], functions: Mapping[str, Callable[..., Any]] | None = None
) -> Fit:
    """Open a fit that ``fit.save`` wrote, in this or in any earlier version. It runs no code.

    Parameters
    ----------
    path : str or path
    functions : dict, optional
        Your own functions that the formula calls, by the names that it uses.

    Returns
    -------
    RegressionFit or ClassificationFit
        It gives the same answers as the fit that was saved.

    Raises
    ------
    mdcp.errors.StorageError
        If the file is damaged, edited, too large or of a newer format, or a function is lacking.
    """
    from mdcp.results import storage

    return fit_of(storage.load(path, functions))
