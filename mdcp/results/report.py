"""One HTML page about a fit, for readers who did not make it."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from importlib import metadata
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mdcp import frames, masks
from mdcp.assessment.coverage import UNDERCOVERS, Excerpt
from mdcp.calibration import Guarantee
from mdcp.errors import InputTypeError
from mdcp.results import components, methods, notices, pages, wording
from mdcp.results.assessment import Assessment, assess
from mdcp.results.predicting import Predicting

_MOST_GROUPS = 15
# The cost of a variable is a mean, which this many rows settle. They are predicted once per
# variable, so a wide table gets fewer.
_COST_ROWS, _COST_PREDICTIONS = (50, 2_000), 30_000
_MOST_NAMES = 12


@dataclass(frozen=True)
class _Chart:
    """A coverage table, whose rows are drawn on a scale from ``start`` to 1."""

    rows: list[dict[str, Any]]
    start: float
    ticks: list[float]

    def place(self, value: float) -> str:
        """Across the drawing, in percent, with room for the end labels."""
        return f"{7 + 85 * (value - self.start) / (1 - self.start):.2f}%"


def _chart(fit: Predicting, table: pd.DataFrame, labels: list[str]) -> _Chart:
    lowest = min(table["coverage_low"].min(), fit.level - 0.05)
    step = 5 if lowest >= 0.8 else 10 if lowest >= 0.6 else 20 if lowest >= 0.2 else 25
    start = step * math.floor(100 * max(lowest, 0) / step)
    rows = table.assign(
        label=labels, size=table[fit.size_column], short=table["verdict"] == UNDERCOVERS
    )
    ticks = [tick / 100 for tick in range(start, 101, step)]
    return _Chart(rows.to_dict("records"), start / 100, ticks)


def _pattern_labels(fit: Predicting, excerpt: Excerpt) -> list[str]:
    labels = []
    for gaps in masks.decode(excerpt.masks, len(fit.variables)):
        names = [fit.variables[v] for v in np.flatnonzero(gaps)]
        more = f" and {len(names) - _MOST_NAMES} more" * (len(names) > _MOST_NAMES)
        labels.append(", ".join(names[:_MOST_NAMES]) + more if names else "Nothing missing")
    if excerpt.n_pooled:
        labels.append(wording.counted(excerpt.n_pooled, "other pattern"))
    return labels


def _variables(fit: Predicting, found: Assessment) -> dict[str, Any]:
    """How often each variable is missing, and what that costs."""
    n = len(found.frame)
    most = int(np.clip(_COST_PREDICTIONS // max(len(fit.variables), 1), *_COST_ROWS))
    rows = np.sort(np.random.default_rng(0).choice(n, min(n, most), replace=False))
    table = components.missing_cost(fit, found.frame.iloc[rows], None)
    gaps = masks.decode(found.rows.masks, len(fit.variables))
    table = table.assign(
        missing=table["variable"].map(dict(zip(fit.variables, gaps.mean(axis=0), strict=True))),
        measured=table[fit.size_column],
        blanked=table[f"{fit.size_column}_missing"],
        change=table["ratio"] - 1,
    )
    table["bar"] = (table["shift"] / table["shift"].max()).fillna(0)
    table = table.sort_values("shift", ascending=False, kind="stable")
    return {
        "variables": table.to_dict("records"),
        "n_cost_rows": len(rows),
        "incomplete": gaps.any(axis=1).mean(),
    }


def write(
    fit: Predicting, path: Any, data: Any, title: str | None, weights: Hashable | None
) -> Path:
    if not isinstance(path, str | PathLike):
        raise InputTypeError(
            f"path must be the name of a file, not a {type(path).__name__}. It comes before the "
            'data: fit.report("report.html", test).'
        )
    frame, predictor = frames.as_frame(data), fit.predictor
    with notices.collect() as held:
        found = assess(fit, frame, weights, _MOST_GROUPS)
        variables = _variables(fit, found)
    notices.repeat({type(warning): warning for warning in reversed(held)}.values())
    n_test, counts = len(found.frame), found.by_n_missing.table
    charts = {
        "pattern": _chart(fit, found.by_pattern.table, _pattern_labels(fit, found.by_pattern)),
        "count": _chart(fit, counts, counts["n_missing"].astype(str).tolist()),
    }
    if found.by_class is not None:
        charts["class"] = _chart(fit, found.by_class, list(map(str, found.by_class["class"])))
    paragraphs, references = methods.describe(fit, n_test, found.clustered, weights)
    shares = np.bincount(found.rows.guarantee, minlength=len(Guarantee)) / n_test
    kind = "Label sets" if predictor.settings.classify else "Prediction intervals"
    page = pages.render(
        "report.html",
        title=f"{kind} for {fit._outcome_name}" if title is None else title,
        fit=fit,
        outcome=fit._outcome_name,
        settings=predictor.settings,
        counts=predictor.counts,
        guarantee=wording.guarantee(predictor),
        guarantees={each.name.lower(): shares[each] for each in Guarantee},
        n_given=len(frame),
        overall=_chart(fit, found.overall, ["All rows"]).rows[0],
        found=found,
        flags=wording.flags(found.by_pattern, "pattern"),
        charts=charts,
        weights=weights,
        paragraphs=paragraphs,
        references=references,
        version=metadata.version("mdcp"),
        **variables,
    )
    target = Path(path).expanduser()
    target.write_text(page, encoding="utf-8")
    return target
