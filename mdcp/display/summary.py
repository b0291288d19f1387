"""A fit on one screen, as text and as HTML."""

import textwrap
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mdcp.arrays import Floats
from mdcp.assessment.coverage import Tables
from mdcp.assessment.grouping import CLASS
from mdcp.assessment.tally import Tally
from mdcp.display import pages, prose, wording
from mdcp.display.records import Facts, Tested

# The groups that are printed of each table.
MOST_ROWS = 10
_CELL_WIDTH = 36


@dataclass(frozen=True, repr=False)
class Summary:
    """What ``fit.summary()`` returns. It prints as text, and shows as HTML in a notebook.

    Attributes
    ----------
    title : str
    fields : dict of str
        The formula, model, method, rows and guarantee, and any caution.
    tables : dict of DataFrame
        The tables with all their rows, by heading.
    notes : dict of str
        How to read a table, by its heading.
    excerpts : dict of DataFrame
        What is shown in place of a table, by its heading.
    """

    title: str
    fields: dict[str, str]
    tables: dict[str, pd.DataFrame]
    notes: dict[str, str]
    excerpts: dict[str, pd.DataFrame] = field(default_factory=dict)

    def _shown(self) -> dict[str, list["_Column"]]:
        return {name: _columns(table) for name, table in (self.tables | self.excerpts).items()}

    def __repr__(self) -> str:
        parts = [f"{self.title}\n{wording.fields(self.fields)}"]
        for heading, columns in self._shown().items():
            note = textwrap.wrap(self.notes.get(heading, ""), wording.WIDTH)
            parts.append("\n".join([heading, *_aligned(columns), *note]))
        return "\n\n".join(parts)

    def _repr_html_(self) -> str:
        return pages.render("summary.html", summary=self, tables=self._shown())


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


class Section(NamedTuple):
    heading: str
    table: pd.DataFrame
    shown: pd.DataFrame
    note: str = ""


def of_calibration(facts: Facts, patterns: pd.DataFrame, covered: Floats | None) -> Summary:
    """``patterns`` come commonest first, and ``covered`` is a share for each class."""
    note = "To check coverage, pass rows that the fit has not seen: .summary(test)."
    if facts.by_pattern:
        note = f"The split favoured smaller patterns, so these are not the data's shares. {note}"
    shown = patterns[:MOST_ROWS]
    sections = [Section("Patterns in the calibration rows", patterns, shown, note)]
    if facts.classes is not None:
        table = facts.classes.assign(coverage=covered)
        note = (
            "These rows set the thresholds, so this shows how the classes share the errors and is "
            f"no test of the fit. {prose.class_promise(facts)}"
        )
        shown = table.nlargest(MOST_ROWS, "n_calibration").sort_index()
        sections.append(Section("Coverage by class, in the calibration rows", table, shown, note))
    return _summary(facts, sections)


def of_test(
    facts: Facts, tested: Tested, tables: Tables, tallies: dict[str | None, Tally]
) -> Summary:
    """``tallies`` are by the name of their one key, with that of all rows under None."""
    heading = f"Coverage on {tested.n:,} test rows"
    heading += f", weighted by {tested.weights}" * (tested.weights is not None)
    note = f"Each value of {facts.options.groups} counts once." * tested.clustered
    overall = tables.full(tallies[None])
    sections = [Section(heading, overall, overall, note)]
    for name in filter(None, tallies):
        whole, excerpt = tables.full(tallies[name]), tables.excerpt(tallies[name], MOST_ROWS)
        note = prose.verdicts(excerpt, name) + f" {prose.class_promise(facts)}" * (name == CLASS)
        sections.append(Section(f"Coverage by {name}", whole, excerpt.table, note))
    return _summary(facts, sections, tested.seen)


def _summary(facts: Facts, sections: list[Section], seen: bool = False) -> Summary:
    fields = prose.fields(facts)
    if facts.linear_part_only is not None:
        part = "shows only the model's linear part" if facts.linear_part_only else "shows the model"
        fields["Terms"] = (
            f".tidy() {part}. Its coefficients are shrunken: they describe a predictor, and "
            "estimate no effect."
        )
    if seen:
        fields["Caution"] = prose.SEEN
    notes = {}
    for heading, table, _, note in sections:
        if len(table) > MOST_ROWS:
            note = f"{MOST_ROWS} of {len(table):,} are shown; .tables has them all. {note}"
        if note:
            notes[heading] = note
    tables = {section.heading: section.table for section in sections}
    excerpts = {section.heading: section.shown for section in sections}
    return Summary(prose.title(facts), fields, tables, notes, excerpts)
