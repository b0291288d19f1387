"""The right-hand side of a formula, learned on training rows and replayed on any others."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
import pandas as pd

from mdcp.arrays import Floats, Ints
from mdcp.errors import FormulaError
from mdcp.formula.computed import Computed
from mdcp.formula.contrasts import contrast_part, plan_codings
from mdcp.formula.factors import Factor
from mdcp.formula.terms import Term
from mdcp.frames.cells import clean
from mdcp.frames.encoding import Encoding, Part
from mdcp.frames.levels import GAP, Levels
from mdcp.frames.limits import check_columns
from mdcp.frames.schema import Column, Schema, Table


@dataclass(frozen=True)
class _NumericCode:
    """Code that gives `width` numbers a row. Without `trained`, no training row had its columns."""

    computed: Computed
    width: int
    trained: bool = True

    def values(self, columns: Sequence[Column]) -> Floats:
        present = self.computed.present(columns)
        values = np.full((self.width, len(present)), np.nan)
        if not self.trained:
            values[:, present] = 0.0
        elif present.any():
            inputs = self.computed.select(columns, present)
            result = self.computed.evaluate(inputs)
            self.computed.check_defined(result, inputs)
            if isinstance(result, pd.Series) or result.shape[1] != self.width:
                raise FormulaError(
                    f"The term {self.computed.code.label!r} gave {self.width} numbers a row in "
                    "training, but something else now. Make its result the same for any rows."
                )
            values[:, present] = result.T
        return values


@dataclass(frozen=True)
class _CategoricalCode:
    """Code that gives a label a row."""

    computed: Computed
    levels: Levels

    def encode(self, columns: Sequence[Column]) -> tuple[Ints, list[Any]]:
        present = self.computed.present(columns)
        codes = np.full(len(present), GAP, dtype=np.intp)
        if not self.levels.values or not present.any():
            return codes, []
        inputs = self.computed.select(columns, present)
        result = self.computed.evaluate(inputs)
        self.computed.check_defined(result, inputs)
        codes[present], unseen = self.levels.encode(_as_labels(result, self.computed.code.label))
        return codes, unseen


class Design(Encoding):
    """The design of a formula: see `Encoding` for its attributes and `build`.

    Slots hold the source variables, then the categorical code, then the numeric code.
    """

    def __init__(
        self,
        schema: Schema,
        terms: Sequence[Sequence[Part]],
        categorical: Sequence[_CategoricalCode],
        numeric: Sequence[_NumericCode],
    ) -> None:
        super().__init__(schema, terms)
        self._categorical = categorical
        self._numeric = numeric

    def read(self, frame: pd.DataFrame) -> Table:
        """Check and normalise the columns that `build` needs."""
        table = super().read(frame)
        if not self._categorical:
            return table
        # Labels are computed here and not in `build`, because an unseen one changes the mask.
        columns, unseen, coded = list(table.columns), dict(table.unseen), []
        for code in self._categorical:
            codes, new = code.encode(table.columns)
            coded.append(codes)
            if new:
                unseen[code.computed.code.label] = new
            lost = (codes == GAP) & code.computed.present(table.columns)
            if lost.any():
                for source in code.computed.sources:
                    gap = np.nan if columns[source].dtype.kind == "f" else GAP
                    columns[source] = np.where(lost, gap, columns[source])
        for code, codes in zip(self._categorical, coded, strict=True):
            codes[~code.computed.present(columns)] = GAP
        return Table([*columns, *coded], unseen, len(table))

    def _gather(self, table: Table, block: Ints) -> list[Column]:
        columns = super()._gather(table, block)
        return columns + [code.values(columns) for code in self._numeric]


def learn_design(
    factors: Sequence[Factor], terms: Sequence[Term], frame: pd.DataFrame, rows: Ints | None
) -> Design:
    """Learn levels and states from `rows`. Every one of `factors` stands in some term."""
    schema = _learn_schema(factors, frame, rows)
    place = {name: v for v, name in enumerate(schema.names)}
    codes = _learn_code(factors, schema, frame, rows)
    categorical = {f: code for f, code in codes.items() if isinstance(code, _CategoricalCode)}
    numeric = {f: code for f, code in codes.items() if isinstance(code, _NumericCode)}
    slots = {f: slot for slot, f in enumerate([*categorical, *numeric], len(schema.names))}
    levels = {f: code.levels for f, code in categorical.items()}
    for f, factor in enumerate(factors):
        if f not in codes:
            slots[f] = place[factor.variables[0]]
            if isinstance(field := schema.fields[slots[f]], Levels):
                levels[f] = field

    def width(f: int, reduced: bool) -> int:
        if f in levels:
            return max(len(levels[f].values) - reduced, 0)
        return numeric[f].width if f in numeric else 1

    def part(f: int, reduced: bool) -> Part:
        label, sources = factors[f].label, tuple(place[name] for name in factors[f].variables)
        if f not in levels:
            k = width(f, reduced)
            names = (label,) if k == 1 else tuple(f"{label}[{j + 1}]" for j in range(k))
            return Part(slots[f], sources, names)
        contrasts = factors[f].settings().get("contrasts")
        if contrasts is None or not reduced or len(levels[f].values) < 2:
            return Part.indicators(slots[f], sources, label, levels[f], reduced)
        return contrast_part(slots[f], sources, label, levels[f], contrasts)

    widths = {coding: prod(width(*use) for use in coding) for coding in plan_codings(terms, levels)}
    widest = max(widths, key=widths.__getitem__, default=())
    check_columns(sum(widths.values()), ":".join(factors[f].label for f, _ in widest))
    codings = [coding for coding, count in widths.items() if count]
    parts = {use: part(*use) for use in {use for coding in codings for use in coding}}
    blocks = [[parts[use] for use in coding] for coding in codings]
    return Design(schema, blocks, list(categorical.values()), list(numeric.values()))


def _learn_schema(factors: Sequence[Factor], frame: pd.DataFrame, rows: Ints | None) -> Schema:
    names = dict.fromkeys(name for factor in factors for name in factor.variables)
    marked = {f.variables[0] for f in factors if f.categorical and f.code is None}
    unmarked = {name for f in factors if f.code or not f.categorical for name in f.variables}
    return Schema.learn(frame, names, rows, categorical=marked - unmarked)


def _learn_code(
    factors: Sequence[Factor], schema: Schema, frame: pd.DataFrame, rows: Ints | None
) -> dict[int, _NumericCode | _CategoricalCode]:
    """Learn each factor that the schema does not already deliver as it is needed."""
    learned: dict[int, _NumericCode | _CategoricalCode] = {}
    columns = None
    for f, factor in enumerate(factors):
        code, order = factor.code, factor.settings().get("levels")
        if code is None and factor.categorical:
            field = schema.fields[schema.names.index(factor.variables[0])]
            code = factor.itself if order is not None or not isinstance(field, Levels) else None
        if code is None:
            continue
        columns = columns or schema.read(frame).columns
        computed = Computed(code, schema)
        present = computed.present(columns)
        inputs = computed.select(columns, present if rows is None else rows[present[rows]])
        if not len(inputs[0]):
            empty = _CategoricalCode(computed, Levels(()))
            learned[f] = empty if factor.categorical else _NumericCode(computed, 1, trained=False)
            continue
        result = computed.learn(inputs)
        computed.check_defined(result, inputs)
        if factor.categorical or isinstance(result, pd.Series):
            levels = Levels.learn(_as_labels(result, factor.label))
            learned[f] = _CategoricalCode(computed, _reorder(levels, order, factor.label))
        else:
            learned[f] = _NumericCode(computed, result.shape[1])
    return learned


def _reorder(levels: Levels, order: Any, label: str) -> Levels:
    """Keep the training levels that `order` lists, in that order."""
    if order is None:
        return levels
    if not pd.api.types.is_list_like(order) or not all(map(pd.api.types.is_scalar, order)):
        raise FormulaError(f"In {label!r}, levels= must be a list, such as ['low', 'high'].")
    codes = dict.fromkeys(levels.code(clean(value)) for value in order)
    return Levels(levels.values[code] for code in codes if code >= 0)


def _as_labels(result: Floats | pd.Series, label: str) -> pd.Series:
    if isinstance(result, pd.Series):
        return result
    if result.shape[1] != 1:
        raise FormulaError(f"In {label!r}, C() got several columns. Give it one.")
    return pd.Series(result[:, 0], name=label)
