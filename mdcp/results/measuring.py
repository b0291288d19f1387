"""The methods of a fit that say what a variable is worth."""

from typing import Any

from mdcp.results.base import FitBase


class Measuring(FitBase):
    def missing_cost(self, data: Any, level: float | None = None) -> Any:
        """What it costs to leave each variable unmeasured.

        The rows that have a variable are predicted with it, and again with it blanked. Their
        other gaps stay, and their outcomes are not needed. A blanked row is calibrated as its new
        pattern, so a large ``cost`` with a small ``shift`` points to that pattern's calibration
        rows, and not to the variable.

        Parameters
        ----------
        data : DataFrame
            Rows like those to be predicted. A few thousand are enough.
        level : float, optional
            The fit's level by default.

        Returns
        -------
        DataFrame
            One row per variable, the costliest first: ``variable``; ``n``, the rows that have it;
            ``mean_width`` and ``mean_width_missing`` (or ``mean_set_size`` and
            ``mean_set_size_missing``); their difference ``cost`` and their ``ratio``; ``shift``,
            the mean distance that the prediction moves (for classes, the probability that moves);
            and ``n_infinite``, the rows left out of the means for an infinite width.

        Examples
        --------
        >>> import mdcp
        >>> rows = mdcp.datasets.make_gaussian_regression(4000, d=4)
        >>> fit = mdcp.regress("y ~ .", rows[:3000], model="linear")
        >>> fit.missing_cost(rows[3000:])["variable"][0]
        'x4'
        """
        raise NotImplementedError
