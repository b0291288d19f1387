"""The methods of a fit that take it into service: to another site, and to a file."""

import os
from typing import Any, Self

from mdcp import frames
from mdcp.arguments import check_flag
from mdcp.errors import once_each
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
        from mdcp.pipeline.recalibrate import recalibrate

        check_flag("adjust", adjust)
        with once_each():
            return type(self)(recalibrate(self.predictor, frames.as_frame(data), bool(adjust)))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fit to a file that `mdcp.load` opens, in this and in every later version.

        The file holds the calibration rows, with their outcomes, so guard it as you do the data.
        With ``folds=`` those are all the rows. It holds no other row, and no code: a fit with
        your own estimator or transformer is refused, and can be kept with pickle.

        Parameters
        ----------
        path : str or path
            A file that is already there is replaced once the new one is whole.

        Examples
        --------
        >>> import mdcp, tempfile
        >>> people = mdcp.datasets.load_nhanes()
        >>> fit = mdcp.regress("sbp ~ age + bmi + sex", people[:2000])
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     fit.save(f"{folder}/sbp.mdcp")
        ...     again = mdcp.load(f"{folder}/sbp.mdcp")
        >>> again.predict(people[2000:]).equals(fit.predict(people[2000:]))
        True
        """
        # The tables of the format are not worth their time to a script that only fits.
        from mdcp.results import storage

        storage.save(self.predictor, path)
