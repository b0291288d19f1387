"""A fit on one screen, as text and as HTML."""

import textwrap
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mdcp.errors import OptionError
from mdcp.frames import patterns
from mdcp.results import pages, wording
from mdcp.results.assessment import assess
from mdcp.results.predicting import Predicting

_MOST_PATTERNS = 10
_WIDTH, _CELL_WIDTH = 88, 36


@dataclass(frozen=True, repr=False)
class Summary:
    """What ``fit.summary()`` returns. It prints as text, and shows as HTML in a notebook.

    Attributes
    ----------
    title : str
    fields : dict of str
        The formula, model, method, rows and guarantee.
    tables : dict of DataFrame
        The tables, by heading.
    notes : dict of str
        How to read a table, by its heading.
    """

    title: str
    fields: dict[str, str]
    tables: dict[str, pd.DataFrame]
    notes: dict[str, str]

    def __repr__(self) -> str:
        parts = [f"{self.title}\n{wording.fields(self.fields, _WIDTH)}"]
        for heading, table in self.tables.items():
            note = textwrap.wrap(self.notes.get(heading, ""), _WIDTH)
            parts.append("\n".join([heading, *_aligned(_columns(table)), *note]))
        return "\n\n".join(parts)

    def _repr_html_(self) -> str:
        tables = {heading: _columns(table) for heading, table in self.tables.items()}
        return pages.render("summary.html", summary=self, tables=tables)


@dataclass(frozen=True)
class _Column:
    header: str
    cells: list[str]
    numeric: bool


def _columns(table: pd.DataFrame) -> list[_Column]:
    """The table as text. Confidence limits share a column, and a column of zeros is left out."""
    columns = []
    for name, values in table.items():
        header, cells = str(name), [_cell(str(name), value) for value in values]
        if name == "coverage_low":
            header = "95% CI"
            cells = [
                f"{a:.3f}-{b:.3f}" for a, b in zip(values, table["coverage_high"], strict=True)
            ]
        if name not in ("coverage_high", "n_covered") and (name != "n_infinite" or values.any()):
            columns.append(_Column(header, cells, name != "class" and values.dtype.kind in "if"))
    return columns


def _cell(name: str, value: Any) -> str:
    if name in ("coverage", "share"):
        return "-" if np.isnan(value) else f"{value:.3f}"
    if name.startswith("mean_"):
        return wording.number(value)
    return f"{value:,}" if name == "n" or name.startswith("n_") else str(value)


def _aligned(columns: list[_Column]) -> list[str]:
    padded = []
    for column in columns:
        cells = [wording.shorten(text, _CELL_WIDTH) for text in (column.header, *column.cells)]
        pad, width = str.rjust if column.numeric else str.ljust, max(map(len, cells))
        padded.append([pad(text, width) for text in cells])
    return [f"  {'  '.join(row)}".rstrip() for row in zip(*padded, strict=True)]


def summarise(fit: Predicting, frame: pd.DataFrame | None, weights: Hashable | None) -> Summary:
    if frame is None and weights is not None:
        raise OptionError("weights= names a column of the test rows. Pass them, or leave it out.")
    sections = _of_calibration(fit) if frame is None else _of_test(fit, frame, weights)
    return Summary(
        fit.title,
        fit._describe(),
        {heading: table for heading, table, _ in sections},
        {heading: note for heading, _, note in sections if note},
    )


_Section = tuple[str, pd.DataFrame, str]


def _of_test(fit: Predicting, frame: pd.DataFrame, weights: Hashable | None) -> list[_Section]:
    found = assess(fit, frame, weights, _MOST_PATTERNS)
    weighted = "" if weights is None else f", weighted by {weights}"
    sections = [
        (f"Coverage on {len(found.frame):,} test rows{weighted}", found.overall, ""),
        ("Coverage by pattern", found.by_pattern.table, wording.flags(found.by_pattern, "pattern")),
    ]
    if found.by_class is not None:
        sections.append(("Coverage by class", found.by_class, wording.classes(fit.predictor)))
    return sections


def _of_calibration(fit: Predicting) -> list[_Section]:
    sample = fit.predictor.calibration
    distinct, n = patterns.census(sample.masks)
    shown = slice(_MOST_PATTERNS)
    table = pd.DataFrame(patterns.describe(distinct[shown], fit.variables))
    table = table.assign(n=n[shown], share=n[shown] / len(sample))
    note = "To check coverage, pass rows that the fit has not seen: .summary(test)."
    if len(n) > _MOST_PATTERNS:
        note = f"These are the {_MOST_PATTERNS} commonest of {len(n):,}. {note}"
    sections = [("Patterns in the calibration rows", table, note)]
    if (classes := fit.predictor.counts.classes) is not None:
        weights = np.ones(len(sample)) if sample.weights is None else sample.weights
        covered, total = (
            np.bincount(sample.y, values, len(classes))
            for values in (weights * fit.predictor.calibration_coverage(), weights)
        )
        note = (
            "These rows set the thresholds, so this shows how the classes share the errors and is "
            f"no test of the fit. {wording.classes(fit.predictor)}"
        )
        table = classes.assign(coverage=pd.Series(covered) / total)
        sections.append(("Coverage by class, in the calibration rows", table, note))
    return sections
