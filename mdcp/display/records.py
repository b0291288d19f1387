"""What the print, the summary and the report are told about a fit and its test rows."""

from collections.abc import Hashable
from dataclasses import dataclass

import pandas as pd

from mdcp.assessment.coverage import Excerpt
from mdcp.distribution import Support
from mdcp.pipeline.options import Options
from mdcp.pipeline.study import Flow


@dataclass(frozen=True)
class Facts:
    """A fit, without its models or its rows.

    Attributes
    ----------
    sets_name
        Such as "prediction intervals".
    outcome, response
        What results are about, and what was modelled: "y" and "log(y)".
    knows_shape, linear_part_only
        The model's. The second is None if it has no coefficients.
    guarantee, rule
        What is promised, and what the method did, in words.
    by_pattern
        Whether the split gave some patterns a quota of calibration rows.
    one_row_per_group
        Whether the method used only one row from each group.
    support
        For numbers.
    classes, ordered
        For labels: a table of ``class, n_training, n_calibration``, and whether they have an order.
    """

    options: Options
    flow: Flow
    formula: str
    variables: tuple[str, ...]
    sets_name: str
    outcome: str
    response: str
    model: str
    knows_shape: bool
    linear_part_only: bool | None
    guarantee: str
    rule: str
    n_calibration: int
    n_calibration_units: int
    by_pattern: bool
    one_row_per_group: bool
    support: Support | None = None
    classes: pd.DataFrame | None = None
    ordered: bool = False


@dataclass(frozen=True)
class Tested:
    """The test rows: ``n_given`` were passed, and ``n`` of them have an outcome and some weight.

    ``clustered`` says that each group of the fit's ``groups`` column counts once, and ``seen`` that
    the rows include ones that the fit was made from.
    """

    n_given: int
    n_without_outcome: int
    n: int
    weights: Hashable | None
    clustered: bool
    seen: bool


@dataclass(frozen=True)
class Subgroups:
    """Coverage by the user's ``names``, and the performance table of the same keys."""

    names: list[Hashable]
    coverage: Excerpt
    performance: pd.DataFrame


@dataclass(frozen=True)
class Findings:
    """The tables of a report.

    Attributes
    ----------
    overall
        The coverage table's one row for all test rows.
    single
        That for the label sets that hold one label, if any do.
    guarantees
        The share of the test rows that have each label of the ``guarantee`` column.
    reliability
        A table of `mdcp.assessment.reliability`.
    costs, n_cost_rows
        The table of ``missing_cost`` with a column of shares ``missing``, and the rows behind it.
    incomplete
        The share of the test rows that lack a variable.
    """

    tested: Tested
    overall: pd.DataFrame
    by_pattern: Excerpt
    by_n_missing: Excerpt
    by_class: Excerpt | None
    subgroups: Subgroups | None
    single: pd.Series | None
    guarantees: dict[str, float]
    performance: pd.DataFrame
    reliability: pd.DataFrame
    costs: pd.DataFrame
    n_cost_rows: int
    incomplete: float
