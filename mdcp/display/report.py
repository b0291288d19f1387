"""One HTML page about a fit, for readers who did not make it."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import partial
from importlib import metadata
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mdcp import masks
from mdcp.assessment.coverage import MEAN_SET_SIZE, MEAN_WIDTH, Excerpt
from mdcp.assessment.grouping import CLASS, N_MISSING
from mdcp.assessment.verdict import TOO_FEW, UNDERCOVERS
from mdcp.display import methods, pages, prose, scales, wording
from mdcp.display.records import Facts, Findings, Subgroups
from mdcp.display.scales import Scale

# The groups in a table, the variables named in a pattern, and the calibration charts.
MOST_GROUPS, _MOST_NAMES, _MOST_CURVES = 15, 12, 6


class _Metric(NamedTuple):
    name: str
    meaning: str
    write: Callable[[float], str] = partial(wording.decimals, places=3)


_two_places = partial(wording.decimals, places=2)
_METRICS = {
    "rmse": _Metric("RMSE", "Root mean squared error of the prediction", wording.number),
    "mae": _Metric("MAE", "Mean absolute error of the prediction", wording.number),
    "r2": _Metric("R²", "Share of the variance that is explained; 1 is perfect"),
    "interval_score": _Metric(
        "Interval score", "Width, plus a penalty for misses; lower is better", wording.number
    ),
    "crps": _Metric("CRPS", "Error of the whole distribution; lower is better", wording.number),
    "auc": _Metric("AUC", "How well rows are ranked; 0.5 is chance, 1 is perfect"),
    "brier": _Metric("Brier score", "Mean squared error of the probabilities; lower is better"),
    "log_loss": _Metric("Log loss", "Mean surprise at the true label; lower is better"),
    "accuracy": _Metric("Accuracy", "Share of rows whose likeliest label was the true one"),
    "calibration_intercept": _Metric(
        "Calibration intercept", "Ideally 0; above it, probabilities are too low", _two_places
    ),
    "calibration_slope": _Metric(
        "Calibration slope", "Ideally 1; below it, probabilities are too extreme", _two_places
    ),
}
# Those that a row of the subgroups' table has room for.
_MAIN_METRICS = ("rmse", "mae", "r2", "auc", "brier", "calibration_intercept", "calibration_slope")


@dataclass(frozen=True)
class _Chart:
    """A coverage table's rows, the scale that they are drawn on, and their verdicts in words."""

    rows: list[dict[str, Any]]
    scale: Scale
    excerpt: Excerpt
    verdicts: str

    @property
    def short(self) -> list[dict[str, Any]]:
        return [row for row in self.rows if row["short"]]


def _coverage_rows(table: pd.DataFrame, labels: list[str]) -> list[dict[str, Any]]:
    rows = table.loc[:, "n":].rename(columns={MEAN_WIDTH: "size", MEAN_SET_SIZE: "size"})
    short, too_few = table["verdict"] == UNDERCOVERS, table["verdict"] == TOO_FEW
    return rows.assign(label=labels, short=short, too_few=too_few).to_dict("records")


def _charts(facts: Facts, found: Findings) -> dict[str, _Chart]:
    def chart(excerpt: Excerpt, labels: list[str], noun: str) -> _Chart:
        scale = Scale.of_coverage(excerpt.table, facts.options.level)
        rows = _coverage_rows(excerpt.table, labels)
        return _Chart(rows, scale, excerpt, prose.verdicts(excerpt, noun))

    def keyed(excerpt: Excerpt, names: list[Hashable], noun: str) -> _Chart:
        return chart(excerpt, wording.keys(excerpt.table, names), noun)

    charts = {
        "pattern": chart(found.by_pattern, _pattern_labels(facts, found.by_pattern), "pattern"),
        "count": keyed(found.by_n_missing, [N_MISSING], "group"),
    }
    if found.by_class is not None:
        charts["class"] = keyed(found.by_class, [CLASS], "class")
    if found.subgroups is not None:
        charts["subgroup"] = keyed(found.subgroups.coverage, found.subgroups.names, "subgroup")
    return charts


def _pattern_labels(facts: Facts, excerpt: Excerpt) -> list[str]:
    labels = []
    for gaps in masks.decode(excerpt.masks, len(facts.variables)):
        names = [facts.variables[v] for v in np.flatnonzero(gaps)]
        more = f" and {len(names) - _MOST_NAMES} more" * (len(names) > _MOST_NAMES)
        labels.append(", ".join(names[:_MOST_NAMES]) + more if names else "Nothing missing")
    if excerpt.n_pooled:
        labels.append(wording.counted(excerpt.n_pooled, "other pattern"))
    return labels


def _estimates(performance: pd.DataFrame) -> list[dict[str, str]]:
    """Some rows of a performance table, as text."""
    rows = []
    for key, estimate, low, high in performance.loc[:, "metric":"conf_high"].to_numpy(object):
        name, meaning, write = _METRICS[key]
        limits = f"{write(low)} to {write(high)}" if np.isfinite([low, high]).all() else ""
        rows.append({"name": name, "meaning": meaning, "value": write(estimate), "limits": limits})
    return rows


def _subgroup_estimates(subgroups: Subgroups) -> list[tuple[str, list[dict[str, str]]]]:
    """The main metrics of each subgroup that the coverage table shows."""
    table = subgroups.performance[subgroups.performance["metric"].isin(_MAIN_METRICS)]
    labels = np.array(wording.keys(table, subgroups.names), object)
    shown = wording.keys(subgroups.coverage.table, subgroups.names)
    return [(label, _estimates(table[labels == label])) for label in shown if label in labels]


def _costs(costs: pd.DataFrame) -> list[dict[str, Any]]:
    """In order of ``shift``, which ranks the variables even where every set has one label."""
    table = costs.assign(bar=(costs["shift"] / costs["shift"].max()).fillna(0))
    return table.sort_values("shift", ascending=False, kind="stable").to_dict("records")


def render(facts: Facts, found: Findings, title: str | None) -> str:
    classify = facts.classes is not None
    curves = scales.curves(found.reliability, [CLASS] * classify, _MOST_CURVES)
    paragraphs, references = methods.describe(facts, found.tested)
    return pages.render(
        "report.html",
        title=f"{facts.sets_name.capitalize()} for {facts.outcome}" if title is None else title,
        facts=facts,
        found=found,
        classify=classify,
        seen=prose.SEEN if found.tested.seen else None,
        rare_classes=prose.rare_classes(facts),
        left_out=prose.left_out(facts),
        overall=_coverage_rows(found.overall, ["All rows"])[0],
        charts=_charts(facts, found),
        by=found.subgroups and wording.joined(found.subgroups.names),
        estimates=_estimates(found.performance),
        subgroup_estimates=found.subgroups and _subgroup_estimates(found.subgroups),
        curves=[
            (label, Scale.of_reliability(rows), rows.to_dict("records")) for label, rows in curves
        ],
        costs=_costs(found.costs),
        paragraphs=paragraphs,
        references=references,
        version=metadata.version("mdcp"),
    )
