"""The coverage tables of a summary or a report, from one pass over the test rows."""

from collections.abc import Hashable
from dataclasses import dataclass, replace

import pandas as pd

from mdcp.assessment.coverage import Excerpt
from mdcp.assessment.grouping import CLASS, N_MISSING, PATTERN
from mdcp.assessment.tally import Checked
from mdcp.results.predicting import Predicting


@dataclass(frozen=True)
class Assessment:
    """``frame`` holds the test rows that have an outcome. ``by_class`` is None in regression."""

    frame: pd.DataFrame
    clustered: bool
    rows: Checked
    overall: pd.DataFrame
    by_pattern: Excerpt
    by_n_missing: Excerpt
    by_class: pd.DataFrame | None


def assess(fit: Predicting, frame: pd.DataFrame, weights: Hashable | None, most: int) -> Assessment:
    frame, tables = fit._test_rows(frame), fit._tables()
    rows = replace(fit._check(frame), interval_score=None)
    whole = fit._grouping(frame, [], weights)

    def excerpt(name: str) -> Excerpt:
        return tables.excerpt(replace(whole, names=[name], columns=[None]).tally(rows), most)

    by_class = None
    if fit.predictor.settings.classify:
        classes = fit._outcomes(frame)
        by_class = tables.full(replace(whole, names=[CLASS], columns=[classes]).tally(rows))
    overall = tables.full(whole.tally(rows))
    clustered = whole.units is not None
    return Assessment(
        frame, clustered, rows, overall, excerpt(PATTERN), excerpt(N_MISSING), by_class
    )
