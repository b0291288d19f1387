"""Fill a design matrix and its mask from normalised columns."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, product
from typing import Any

import numpy as np
import pandas as pd

from mdcp import _columns, threads
from mdcp.arrays import Bools, Floats, Ints
from mdcp.errors import DataError
from mdcp.frames import limits, states
from mdcp.frames.levels import Levels
from mdcp.frames.lookup import other_columns
from mdcp.frames.schema import Column, Schema, Table, gaps

# Rows are filled in blocks that stay in cache, yet are long enough to hide the cost of a call.
_BLOCK_CELLS = 1 << 17
_BLOCK_ROWS = 1 << 10


@dataclass(frozen=True)
class Part:
    """The k design columns of one factor.

    `slot` is the place of its values among the gathered columns, and `sources` are the variables
    behind it. Level codes either have `indicated`, the levels that get a column of 0 and 1, or a
    `coding` of shape (k, levels + 1), whose last column, of NaN, serves the code -1.
    """

    slot: int
    sources: tuple[int, ...]
    names: tuple[str, ...]
    coding: Floats | None = None
    indicated: range | None = None

    @classmethod
    def coded(
        cls, slot: int, sources: tuple[int, ...], label: str, keys: Sequence[Any], weights: Floats
    ) -> "Part":
        """A categorical factor; `weights` is (k, levels), with a row for each of `keys`."""
        coding = np.full((weights.shape[0], weights.shape[1] + 1), np.nan)
        coding[:, :-1] = weights
        return cls(slot, sources, tuple(f"{label}[{key}]" for key in keys), coding)

    @classmethod
    def indicators(
        cls, slot: int, sources: tuple[int, ...], label: str, levels: Levels, reduced: bool = True
    ) -> "Part":
        """One column for each level, except the first if `reduced`."""
        indicated = range(min(int(reduced), len(levels.values)), len(levels.values))
        names = tuple(f"{label}[{levels.values[code]}]" for code in indicated)
        return cls(slot, sources, names, indicated=indicated)

    def values(self, columns: Sequence[Column]) -> Floats:
        """Shape (k, rows), or (rows,) for a single numeric column."""
        held = columns[self.slot]
        if self.indicated is not None:
            return np.where(held < 0, np.nan, held == np.array(self.indicated)[:, None])
        return held if self.coding is None else self.coding.take(held, axis=1)

    def state(self) -> states.State:
        """What `from_state` needs, as JSON values and an array."""
        return {
            "slot": self.slot,
            "sources": list(self.sources),
            "names": list(self.names),
            "coding": self.coding,
        }

    @classmethod
    def from_state(cls, state: states.State, slots: Sequence[Levels | int], d: int) -> "Part":
        """Check and restore the result of `state`, given the levels or the width of each slot."""
        slot, *sources = states.list_of(int, [state["slot"], *state["sources"]])
        names, coding = states.list_of(str, state["names"]), state["coding"]
        known = 0 <= slot < len(slots) and all(0 <= v < d for v in sources)
        states.require(known and (slot >= d or sources == [slot]), "an unknown variable")
        held, indicated = slots[slot], None
        if not isinstance(held, Levels):
            fits = coding is None and len(names) == held
        elif coding is None:
            indicated = range(len(held.values) - len(names), len(held.values))
            fits = indicated.start in (0, 1)
        else:
            fits = coding.dtype == np.float64 and coding.shape == (len(names), len(held.values) + 1)
            fits = fits and np.isfinite(coding[:, :-1]).all() and np.isnan(coding[:, -1]).all()
        states.require(fits, "a term that does not fit its variable")
        return cls(slot, tuple(sources), tuple(names), coding, indicated)


class Encoding:
    """Design columns as products of parts.

    A cell is NaN exactly when one of its source variables is missing, and finite otherwise.

    Attributes
    ----------
    variables : the d source variables
    columns : the names of the p design columns
    incidence : (d, p), whether column j depends on variable v
    """

    def __init__(self, schema: Schema, terms: Sequence[Sequence[Part]]) -> None:
        self.schema = schema
        self.terms = tuple(map(tuple, terms))
        self.variables = schema.names
        names = [
            [":".join(reversed(each)) for each in product(*(part.names for part in term[::-1]))]
            for term in terms
        ]
        self.columns = tuple(name for term_names in names for name in term_names)
        self.incidence: Bools = np.zeros((len(self.variables), len(self.columns)), dtype=bool)
        self._terms = []
        edges = np.cumsum([0, *map(len, names)]).tolist()
        for term, (start, stop) in zip(terms, pairwise(edges), strict=True):
            if stop > start:
                self._terms.append((slice(start, stop), tuple(term)))
                for part in term:
                    for source in part.sources:
                        self.incidence[source, start:stop] = True
        # The commonest design has each variable once, in order. One kernel fills it.
        main = [term[0] for term in terms if len(term) == 1 and term[0].coding is None]
        in_order = [part.slot for part in main] == list(range(len(self.variables)))
        is_plain = in_order and len(main) == len(terms)
        self._indicated = [part.indicated for part in main] if is_plain else None

    def read(self, frame: pd.DataFrame) -> Table:
        """Check and normalise the columns that `build` needs."""
        return self.schema.read(frame)

    def build(self, table: Table, rows: slice | Ints = slice(None)) -> tuple[Floats, Bools]:
        """Return the (n, p) matrix and the (n, d) mask of `rows`, both new and C-ordered."""
        d, p = self.incidence.shape
        chosen = _positions(rows, len(table))
        matrix, missing = np.empty((len(chosen), p)), np.empty((len(chosen), d), dtype=bool)

        def fill(span: slice) -> None:
            if self._indicated is not None:
                sources, flags = table.columns[:d], missing[span].view(np.uint8)
                _columns.interleave(sources, chosen[span], self._indicated, matrix[span], flags)
            else:
                self._fill(self._gather(table, chosen[span]), matrix[span], missing[span])

        threads.run(fill, threads.spans(len(chosen), max(_BLOCK_ROWS, _BLOCK_CELLS // max(p, 1))))
        return matrix, missing

    def values(self, table: Table, rows: slice | Ints = slice(None)) -> Floats:
        """The (n, d) source variables of `rows`, with level codes as floats and NaN in gaps."""
        sources = table.columns[: len(self.variables)]
        chosen = _positions(rows, len(table))
        values = np.empty((len(chosen), len(sources)))
        flags = np.empty(values.shape, np.uint8)
        _columns.interleave(sources, chosen, [None] * len(sources), values, flags)
        return values

    def state(self) -> states.State:
        """The schema and the terms, as JSON values and arrays."""
        terms = [[part.state() for part in term] for term in self.terms]
        return {"schema": self.schema.state(), "terms": terms}

    @staticmethod
    @states.reading("design")
    def from_state(state: states.State, added: Sequence[Levels | int] = ()) -> "Encoding":
        """Check and restore the result of `state`.

        `added` holds the levels, or the number of columns, of each slot that a subclass adds.
        """
        schema = Schema.from_state(state["schema"])
        slots = [field if isinstance(field, Levels) else 1 for field in schema.fields]
        d, slots = len(slots), [*slots, *added]
        terms = [[Part.from_state(part, slots, d) for part in term] for term in state["terms"]]
        orders = [len(term) for term in terms]
        states.require(
            all(0 < n <= limits.MAX_TERM_ORDER for n in orders), "a term of a wrong order"
        )
        width = sum(math.prod(len(part.names) for part in term) for term in terms)
        states.require(width <= limits.MAX_COLUMNS, "too many columns")
        return Encoding(schema, terms)

    def _fill(self, columns: list[Column], matrix: Floats, missing: Bools) -> None:
        (n, p), d = matrix.shape, missing.shape[1]
        # Both are transposed, so that each column is written in one contiguous run. The spare
        # cells keep their rows from sharing cache sets when n is a power of two.
        cells, absent = np.empty((p, n + 8))[:, :n], np.empty((d, n + 64), dtype=bool)[:, :n]
        for v in range(d):
            absent[v] = gaps(columns[v])
        for span, term in self._terms:
            if len(term) == 1:
                cells[span] = term[0].values(columns)
            else:
                cells[span] = self._multiply(span, term, columns)
        matrix[:], missing[:] = cells.T, absent.T

    def _gather(self, table: Table, block: Ints) -> list[Column]:
        """The values of every slot for some rows. The first d are the source variables."""
        return [values[block] for values in table.columns]

    def _multiply(self, span: slice, term: Sequence[Part], columns: list[Column]) -> Floats:
        """All products of the parts' columns, with the first part varying fastest."""
        result = np.atleast_2d(term[0].values(columns))
        for part in term[1:]:
            values = np.atleast_2d(part.values(columns))
            with np.errstate(over="ignore", under="ignore"):
                result = (values[:, None] * result).reshape(-1, values.shape[1])
            if np.isinf(result).any():
                row = np.isinf(result).any(axis=0).argmax()
                sources = dict.fromkeys(v for each in term for v in each.sources)
                where = ", ".join(
                    f"{self.variables[v]} = {columns[v][row]:g}"
                    for v in sources
                    if columns[v].dtype.kind == "f"
                )
                raise DataError(
                    f"The term {self.columns[span.start]!r} overflows where {where}. Correct "
                    "the values, or rescale the columns."
                )
        return result


def _positions(rows: slice | Ints, n: int) -> Ints:
    if isinstance(rows, slice):
        return np.arange(*rows.indices(n))
    return np.ascontiguousarray(rows, np.intp)


class PlainEncoding(Encoding):
    """Every column of a frame as a main effect: the design of the formula `y ~ .`."""

    @classmethod
    def learn(cls, frame: pd.DataFrame, rows: Ints | None = None) -> "PlainEncoding":
        """Learn the levels of the categorical columns from `rows`."""
        schema = Schema.learn(frame, other_columns(frame), rows)
        fields = dict(zip(schema.names, schema.fields, strict=True))
        widths = {
            name: max(len(field.values) - 1, 0) if isinstance(field, Levels) else 1
            for name, field in fields.items()
        }
        limits.check_columns(sum(widths.values()), max(widths, key=widths.__getitem__, default=""))
        parts = [
            Part.indicators(v, (v,), name, field)
            if isinstance(field, Levels)
            else Part(v, (v,), (name,))
            for v, (name, field) in enumerate(fields.items())
        ]
        return cls(schema, [[part] for part in parts])
