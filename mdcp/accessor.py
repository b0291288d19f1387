"""``df.mdcp``: the functions of mdcp as methods of a pandas frame."""

from typing import TYPE_CHECKING, Any

import pandas as pd

import mdcp
from mdcp import amputation, api, explore
from mdcp.results.fit import ClassificationFit, RegressionFit

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@pd.api.extensions.register_dataframe_accessor("mdcp")
class Accessor:
    """Each method calls the function of the same name, with the frame as ``data``.

    Examples
    --------
    >>> import mdcp
    >>> people = mdcp.datasets.load_nhanes()
    >>> people.query("age > 18").mdcp.regress("sbp ~ age + bmi", model="linear").variables
    ('age', 'bmi')
    """

    def __init__(self, frame: pd.DataFrame) -> None:
        self._frame = frame

    def regress(self, formula: str, **options: Any) -> RegressionFit:
        """See `mdcp.regress`."""
        return api.regress(formula, self._frame, **options)

    def classify(self, formula: str, **options: Any) -> ClassificationFit:
        """See `mdcp.classify`."""
        return api.classify(formula, self._frame, **options)

    def evaluate(self, formula: str, **options: Any) -> pd.DataFrame:
        """See `mdcp.evaluate`."""
        return mdcp.evaluate(formula, self._frame, **options)

    def cross_predict(self, formula: str, **options: Any) -> pd.DataFrame:
        """See `mdcp.cross_predict`."""
        return mdcp.cross_predict(formula, self._frame, **options)

    def missing_patterns(self, *arguments: Any, **options: Any) -> pd.DataFrame:
        """See `mdcp.missing_patterns`."""
        return explore.missing_patterns(self._frame, *arguments, **options)

    def plot_patterns(self, *arguments: Any, **options: Any) -> "Figure":
        """See `mdcp.plot_patterns`."""
        return explore.plot_patterns(self._frame, *arguments, **options)

    def ampute(self, *arguments: Any, **options: Any) -> pd.DataFrame:
        """See `mdcp.ampute`."""
        return amputation.ampute(self._frame, *arguments, **options)
