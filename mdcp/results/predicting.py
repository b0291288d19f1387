"""The methods of a fit that answer for each row."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any, Literal

import pandas as pd

from mdcp import frames
from mdcp.errors import DataError
from mdcp.frames.cells import listing
from mdcp.pipeline.predictor import Predictor
from mdcp.results import by_row, partitions
from mdcp.results.base import FitBase

Levels = float | Sequence[float] | None
Sides = Literal["both", "lower", "upper"]
# From a predictor and a pandas frame to a result.
Verb = Callable[[Predictor, pd.DataFrame], pd.DataFrame]


def for_rows(predictor: Predictor, verb: Verb, data: Any) -> Any:
    """A verb's result for any frame or records, in the same library. For Dask it is lazy."""
    if partitions.is_partitioned(data):
        return partitions.apply(partial(verb, predictor), data)
    return frames.like(verb(predictor, predictor.blueprint.frame(data)), data)


def _augment(predictor: Predictor, verb: Verb, data: Any) -> Any:
    data = frames.collected(data)
    frame = predictor.blueprint.frame(data)
    result = verb(predictor, frame)
    if taken := [name for name in result.columns if name in frame.columns]:
        raise DataError(
            f"augment adds the columns {listing(taken)}, which the data already have. Rename or "
            "drop them, or use predict."
        )
    return frames.beside(data, result, len(result) // max(len(frame), 1))


class Predicting(FitBase):
    def predict(self, data: Any, level: Levels = None, *, side: Sides = "both") -> Any:
        """Predict each row of ``data``, with a set that is honest for its missing values.

        Parameters
        ----------
        data : DataFrame, dict, Series or list of dicts
            The predictors' columns: pandas, polars, Arrow, or Dask for a lazy result. No row is
            dropped, and the index is kept. In a record, an absent key is a gap.
        level : float or list of float, optional
            The fit's level by default. A list gives one row per input row and level, with a
            ``level`` column; each row's sets are nested.
        side : {"both", "lower", "upper"}
            For regression, ``"upper"`` gives a bound that the outcome stays below with the level's
            guarantee, and ``"lower"`` one that it stays above. The other end is its limit.

        Returns
        -------
        DataFrame
            ``prediction, lower, upper`` for regression; ``prediction``, ``prob_<label>``,
            ``in_set_<label>`` and ``set_size`` for classification, with ``lower, upper`` if
            the labels are ordered; then ``pattern, n_missing,
            n_calibration, guarantee``.

        Examples
        --------
        >>> import mdcp
        >>> people = mdcp.datasets.load_nhanes()
        >>> fit = mdcp.regress("sbp ~ age + bmi + chol", people[:6000], model="linear")
        >>> fit.predict(people[6000:6002].assign(bmi=[27, None], chol=190))["pattern"].tolist()
        ['(complete)', 'bmi']
        """
        return for_rows(self.predictor, partial(by_row.predict, level=level, side=side), data)

    def augment(self, data: Any, level: Levels = None, *, side: Sides = "both") -> Any:
        """The columns of ``data``, followed by those of `predict`, which has the same parameters.

        Examples
        --------
        >>> import mdcp
        >>> rows = mdcp.datasets.make_gaussian_regression(500, d=2)
        >>> fit = mdcp.regress("y ~ .", rows[:400], model="linear")
        >>> list(fit.augment(rows[400:]).columns[:6])
        ['x1', 'x2', 'y', 'prediction', 'lower', 'upper']
        """
        augment = partial(_augment, self.predictor, partial(by_row.predict, level=level, side=side))
        return partitions.apply(augment, data) if partitions.is_partitioned(data) else augment(data)

    def quantiles(self, data: Any, probabilities: float | Sequence[float]) -> Any:
        """Estimate quantiles of each row's numeric outcome.

        They are finite and never cross. For a bound with a guarantee, use ``predict(side=)``.

        Parameters
        ----------
        data
            As in `predict`.
        probabilities : float or list of float
            Strictly between 0 and 1.

        Returns
        -------
        DataFrame
            ``probability, quantile, pattern``, with one row per input row and probability.

        Examples
        --------
        >>> import mdcp
        >>> fit = mdcp.regress("sbp ~ age + bmi", mdcp.datasets.load_nhanes())
        >>> fit.quantiles({"age": 60}, [0.1, 0.5, 0.9])["quantile"].is_monotonic_increasing
        True
        """
        return for_rows(self.predictor, partial(by_row.quantiles, chances=probabilities), data)

    def probability(
        self,
        data: Any,
        *,
        above: float | Hashable | None = None,
        below: float | Hashable | None = None,
        of: Any = None,
    ) -> Any:
        """The chance of an event for each row, with bounds that carry the row's guarantee.

        Parameters
        ----------
        data
            As in `predict`.
        above, below : number or column name
            For regression, one of the events y > ``above`` and y ≤ ``below``.
        of : label
            For classification, the event that the outcome is this label.

        Returns
        -------
        DataFrame
            The estimate ``probability``; ``probability_low, probability_high``, from the rank rule
            or the Venn–Abers pair; then ``pattern, n_missing, n_calibration, guarantee``. The
            bounds show how finely the calibration rows settle the chance. They are no confidence
            interval for one person's true risk.

        Examples
        --------
        >>> import mdcp
        >>> fit = mdcp.regress("hba1c ~ age + bmi", mdcp.datasets.load_nhanes())
        >>> young, old = fit.probability([{"age": 20}, {"age": 70}], above=6.5)["probability"]
        >>> young < 0.05 < old
        True
        """
        verb = partial(by_row.probability, above=above, below=below, of=of)
        return for_rows(self.predictor, verb, data)

    def p_values(self, data: Any) -> Any:
        """How well an outcome fits each row. It is in the set at level 1 − α if p is above α.

        Parameters
        ----------
        data
            As in `predict`. For regression it holds the outcome too.

        Returns
        -------
        DataFrame
            ``p_value`` of the row's outcome, or NaN if it has none; for classification,
            ``p_<label>`` for each label. Then ``pattern, n_missing, n_calibration, guarantee``.

        Examples
        --------
        >>> import mdcp
        >>> fit = mdcp.regress("sbp ~ age + bmi", mdcp.datasets.load_nhanes())
        >>> readings = [{"age": 30, "bmi": 25, "sbp": sbp} for sbp in (115, 190)]
        >>> (fit.p_values(readings)["p_value"] > 0.1).tolist()
        [True, False]
        """
        return for_rows(self.predictor, by_row.p_values, data)
