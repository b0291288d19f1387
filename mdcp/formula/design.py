"""The right-hand side of a formula, learned on training rows and replayed on any others."""

from collections.abc import Sequence
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np
import pandas as pd

from mdcp.arrays import Ints
from mdcp.errors import FormulaError
from mdcp.formula.computed import Computed, Result
from mdcp.formula.contrasts import contrast_part, plan_codings
from mdcp.formula.expressions import Variable
from mdcp.formula.factors import Factor
from mdcp.formula.stored import Functions
from mdcp.formula.terms import Term
from mdcp.frames.cells import clean, listing
from mdcp.frames.encoding import Encoding, Part
from mdcp.frames.levels import GAP, Levels
from mdcp.frames.limits import MAX_COLUMNS, check_columns
from mdcp.frames.schema import Column, Schema, Table
from mdcp.frames.states import State, list_of, reading, require

# As in R, a truth value in an interaction is a category, so that `flag:x` has two slopes.
_TRUTHS = Levels((False, True))


class Design(Encoding):
    """The design of a formula: see `Encoding` for its attributes and `build`.

    Slots hold the source variables, then the computed categories with their levels, then the
    computed numbers with their counts of columns.
    """

    def __init__(
        self,
        schema: Schema,
        terms: Sequence[Sequence[Part]],
        categories: Sequence[tuple[Computed, Levels]],
        numbers: Sequence[tuple[Computed, int]],
    ) -> None:
        super().__init__(schema, terms)
        self._categories, self._numbers = categories, numbers

    def read(self, frame: pd.DataFrame) -> Table:
        """Check and normalise the columns that `build` needs."""
        return self.completed(self.schema.read(frame))

    def completed(self, table: Table) -> Table:
        """A table of the source variables, with the computed categories after them."""
        if not self._categories:
            return table
        # Labels are computed here and not in `build`, because an unseen one changes the mask.
        columns, unseen, has_unseen = list(table.columns), dict(table.unseen), table.has_unseen
        for computed, levels in self._categories:
            present, codes = computed.present(table.columns), np.full(len(table), GAP, np.intp)
            columns.append(codes)
            if levels.values and present.any():
                result = computed.compute(table.columns, present)
                codes[present], new = levels.encode(_as_labels(result, computed.label))
                if new:
                    unseen[computed.label] = new
            if (lost := present & (codes == GAP)).any():
                has_unseen = lost if has_unseen is None else has_unseen | lost
                for v in computed.sources:
                    gap = np.nan if columns[v].dtype.kind == "f" else GAP
                    columns[v] = np.where(lost, gap, columns[v])
        for slot, (computed, _) in enumerate(self._categories, len(table.columns)):
            columns[slot][~computed.present(columns)] = GAP
        return replace(table, columns=columns, unseen=unseen, has_unseen=has_unseen)

    def _gather(self, table: Table, block: Ints) -> list[Column]:
        columns = super()._gather(table, block)
        return columns + [computed.numbers(columns, width) for computed, width in self._numbers]

    def state(self) -> State:
        """What `from_state` needs, as JSON values and arrays."""
        return super().state() | {
            "categories": [each.state() | levels.state() for each, levels in self._categories],
            "numbers": [each.state() | {"width": width} for each, width in self._numbers],
        }

    @staticmethod
    @reading("design")
    def from_state(state: State, functions: Functions = None) -> "Design":  # type: ignore[override]
        """Check and restore the result of `state`, with the caller's `functions` by name."""
        levels = [Levels.from_state(each) for each in state["categories"]]
        widths = list_of(int, [each["width"] for each in state["numbers"]])
        require(all(0 < width <= MAX_COLUMNS for width in widths), "a term of a wrong width")
        base = Encoding.from_state(state, [*levels, *widths])
        stored, d = [*state["categories"], *state["numbers"]], len(base.variables)
        computed = [Computed.from_state(each, base.schema, functions) for each in stored]
        parts = [part for term in base.terms for part in term if part.slot >= d]
        require(all(p.sources == computed[p.slot - d].sources for p in parts), "wrong sources")
        require(sum(widths) <= 2 * MAX_COLUMNS, "too many columns")
        categories = list(zip(computed, levels, strict=False))
        numbers = list(zip(computed[len(levels) :], widths, strict=True))
        return Design(base.schema, base.terms, categories, numbers)


def learn_design(
    factors: Sequence[Factor], terms: Sequence[Term], frame: pd.DataFrame, rows: Ints | None
) -> Design:
    """Learn levels and constants from `rows`. Every one of `factors` stands in some term."""
    schema = _learn_schema(factors, frame, rows)
    place = {name: v for v, name in enumerate(schema.names)}
    crossed = {f for term in terms if len(term) > 1 for f in term}
    categories: dict[int, tuple[Computed, Levels]] = {}
    numbers: dict[int, tuple[Computed, int]] = {}
    slots, levels = {}, {}
    for f, factor in enumerate(factors):
        field = schema.fields[v := place[factor.variables[0]]]
        if isinstance(field, Levels):
            as_read = not factor.arranges_levels
        else:
            as_read = not (factor.categorical or (field.kind == "boolean" and f in crossed))
        if as_read and isinstance(factor.node, Variable):
            slots[f] = v
            if isinstance(field, Levels):
                levels[f] = field
            continue
        computed = Computed(factor.label, factor.node, schema)
        result = computed.learn(computed.schema.read(frame).columns, rows)
        if factor.categorical or isinstance(result, pd.Series):
            levels[f] = _arranged(Levels.learn(_as_labels(result, factor.label)), factor)
        elif f in crossed and result.dtype == bool and result.ndim == 1:
            levels[f] = _TRUTHS
        else:
            numbers[f] = computed, prod(result.shape[1:])
            continue
        categories[f] = computed, levels[f]
    slots |= {f: slot for slot, f in enumerate([*categories, *numbers], len(schema.names))}

    def width(f: int, reduced: bool) -> int:
        if f in levels:
            return max(len(levels[f].values) - reduced, 0)
        return numbers[f][1] if f in numbers else 1

    def part(f: int, reduced: bool) -> Part:
        factor, k = factors[f], width(f, reduced)
        label, sources = factor.label, tuple(place[name] for name in factor.variables)
        if f not in levels:
            names = (label,) if k == 1 else tuple(f"{label}[{j + 1}]" for j in range(k))
            return Part(slots[f], sources, names)
        if reduced and factor.contrasts is not None:
            return contrast_part(slots[f], sources, label, levels[f], factor.contrasts)
        found = Part.indicators(slots[f], sources, label, levels[f], reduced)
        return replace(found, names=(label,)) if reduced and levels[f] is _TRUTHS else found

    widths = {coding: prod(width(*use) for use in coding) for coding in plan_codings(terms, levels)}
    widest = max(widths, key=widths.__getitem__, default=())
    check_columns(sum(widths.values()), ":".join(factors[f].label for f, _ in widest))
    codings = [coding for coding, count in widths.items() if count]
    parts = {use: part(*use) for use in {use for coding in codings for use in coding}}
    blocks = [[parts[use] for use in coding] for coding in codings]
    return Design(schema, blocks, list(categories.values()), list(numbers.values()))


def _learn_schema(factors: Sequence[Factor], frame: pd.DataFrame, rows: Ints | None) -> Schema:
    """A column that stands only in C() is read as labels, whatever it holds."""
    marked: dict[str, bool] = {}
    for factor in factors:
        is_marked = factor.categorical and isinstance(factor.node, Variable)
        marked |= {name: is_marked and marked.get(name, True) for name in factor.variables}
    return Schema.learn(frame, marked, rows, categorical={name for name in marked if marked[name]})


def _arranged(levels: Levels, factor: Factor) -> Levels:
    """The training levels that the factor lists, in that order, with its reference first."""
    if factor.levels is not None:
        codes = dict.fromkeys(levels.code(clean(value)) for value in factor.levels)
        levels = Levels(levels.values[code] for code in codes if code >= 0)
    if factor.ref is None or not levels.values:
        return levels
    # As in R, a number is a place among the levels, counted from 1.
    ref: Any = factor.ref
    first = ref - 1 if type(ref) is int else levels.code(clean(ref)) if np.isscalar(ref) else GAP
    if not 0 <= first < len(levels.values):
        raise FormulaError(
            f"In {factor.label!r}, ref= is none of the levels in the training rows, which are "
            f"{listing(levels.values)}. Name one of those, in quotes."
        )
    return Levels(dict.fromkeys([levels.values[first], *levels.values]))


def _as_labels(result: Result, label: str) -> pd.Series:
    if result.ndim > 1:
        raise FormulaError(f"In {label!r}, C() got several columns. Give it one.")
    return pd.Series(result, name=label)
