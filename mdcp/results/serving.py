"""The methods of a fit that take it into service: to another site, and to a file."""

from typing import Any, Self

import numpy as np

from mdcp import frames
from mdcp.errors import OptionError, once_each
from mdcp.pipeline.recalibrate import recalibrate
from mdcp.results.base import FitBase


class Serving(FitBase):
    def recalibrate(self, data: Any, adjust: bool = False) -> Self:
        """A new fit with the same model, calibrated on these rows in place of its own.

        Nothing is trained. The guarantee is then for rows like these, and is the full one even
        for a fit with ``folds=``, whose models are averaged.

        Parameters
        ----------
        data : DataFrame
            Rows with outcomes that the model has not seen, and with the fit's columns for groups,
            weights and strata. They are read as a ``calibration=`` frame is.
        adjust : bool
            Whether a random part of the rows, at most half, first corrects the intercept and the
            slope of the predictions or of the log-odds. It replaces any earlier correction.

        Examples
        --------
        >>> import mdcp
        >>> people = mdcp.datasets.load_nhanes()
        >>> fit = mdcp.regress("sbp ~ age + bmi + sex", people[:6000])
        >>> clinic = people[6000:].assign(sbp=people["sbp"] + 20)
        >>> moved = fit.recalibrate(clinic, adjust=True)
        >>> gain = moved.predict(clinic)["prediction"] - fit.predict(clinic)["prediction"]
        >>> round(gain.mean() / 10)
        2
        """
        if not isinstance(adjust, bool | np.bool_):
            raise OptionError(f"adjust must be True or False, not {adjust!r}.")
        with once_each():
            return type(self)(recalibrate(self.predictor, frames.as_frame(data), bool(adjust)))
