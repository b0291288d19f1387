"""The methods of a fit that ask about the variables: what each is worth, and which have changed.

They import their work when called, so that a script which only fits and predicts starts sooner.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from mdcp import frames
from mdcp.models import Rows
from mdcp.pipeline.blueprint import Blueprint, build
from mdcp.results.base import FitBase
from mdcp.results.predicting import for_rows


def _as_sampled(blueprint: Blueprint, frame: pd.DataFrame) -> Rows:
    """A frame's rows, with the fit's weights and groups if it has those columns."""
    table = blueprint.design.read(frame)
    frames.warn_unseen(table)
    rows = build(blueprint.design, table, slice(None))
    if blueprint.weights is not None and frames.has_column(frame, blueprint.weights):
        rows = replace(rows, weights=frames.read_weights(frame, blueprint.weights))
    if blueprint.groups is not None and frames.has_column(frame, blueprint.groups):
        rows = replace(rows, groups=frames.read_groups(frame, blueprint.groups))
    return rows


class Measuring(FitBase):
    def next_measurement(self, data: Any, level: float | None = None) -> Any:
        """How much narrower each row's answer would be, on average, if one gap were measured.

        The model answers at each value that the gap may hide, given the rest of the row. The
        sizes are the model's own, before calibration, so they differ from those of `predict`.

        Parameters
        ----------
        data
            As in `predict`. Outcomes are not needed.
        level : float, optional
            The fit's level by default.

        Returns
        -------
        DataFrame
            One row per input row and variable that it lacks, each input row's best first:
            ``variable``; ``width``, as the row is; ``expected_width``, once the variable is
            measured; and their difference ``gain``, which is never negative. For labels these are
            set sizes, in which the last label counts in part. The last two are NaN for a variable
            that no calibration row has.

        Examples
        --------
        >>> import mdcp
        >>> fit = mdcp.regress("bmi ~ age + chol + waist", mdcp.datasets.load_nhanes())
        >>> fit.next_measurement({"age": 50})["variable"].tolist()
        ['waist', 'chol']
        """
        from mdcp.results import gains

        return for_rows(self.predictor, partial(gains.next_measurement, level=level), data)

    def missing_cost(self, data: Any, level: float | None = None) -> Any:
        """What it costs to leave each variable unmeasured.

        The rows that have a variable are predicted with it, and again with it blanked. Their
        other gaps stay, and their outcomes are not needed. Those widths depend on each pattern's
        calibration rows, so the ranking comes from the model's own spread instead.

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
            ``mean_set_size_missing``), as `predict` gives them; ``cost``, the mean gain of
            `next_measurement` for the blanked rows, and ``ratio``, the same as a factor;
            ``shift``, the mean distance that the prediction moves (for classes, the probability
            that moves); and ``n_infinite``, the rows left out of the means for an infinite width.

        Examples
        --------
        >>> import mdcp
        >>> rows = mdcp.datasets.make_gaussian_regression(4000, d=4)
        >>> fit = mdcp.regress("y ~ .", rows[:3000], model="linear")
        >>> fit.missing_cost(rows[3000:])["variable"][0]
        'x4'
        """
        from mdcp.results import gains

        frame = self.predictor.blueprint.frame(data)
        return frames.like(gains.missing_cost(self.predictor, frame, level), data)

    def drift(self, data: Any) -> Any:
        """Compare new rows with the calibration rows: their patterns, gaps and values.

        At most 5% of tables from the same population have any row flagged. A large table shows
        small shifts too, so read the centres as well as the verdict.

        Parameters
        ----------
        data : DataFrame or list of dicts
            The predictors' columns; outcomes are not needed. The fit's ``weights`` and ``groups``
            columns are used if they are there.

        Returns
        -------
        DataFrame
            A row for ``(patterns)``, then one per variable: ``variable``; the shares
            ``missing_before`` and ``missing_now``; ``centre_before`` and ``centre_now``, which
            are means, or the share of the level or pattern that moved most, as ``measure`` says;
            ``p_value``, corrected for the whole table; ``change``, whether it is in the "gaps"
            or the "values"; and ``verdict``, "ok" or "shifted".

        Examples
        --------
        >>> import mdcp
        >>> people = mdcp.datasets.load_nhanes()
        >>> fit = mdcp.regress("sbp ~ age + bmi + chol", people[:6000], model="linear")
        >>> new = people[6000:].dropna(subset="sbp")
        >>> table = fit.drift(new.assign(chol=new["chol"] / 38.67))
        >>> table.loc[table["verdict"] == "shifted", "variable"].tolist()
        ['chol']
        """
        from mdcp.assessment import drift

        blueprint, held = self.predictor.blueprint, self.predictor.calibration.held_out
        now = _as_sampled(blueprint, blueprint.frame(data))
        table = drift.drift(blueprint.design.schema, held.rows, now, held.prevalence)
        return frames.like(table, data)
