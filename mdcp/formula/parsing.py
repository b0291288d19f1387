"""Read a formula against the columns of a frame."""

from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mdcp.arrays import Ints
from mdcp.errors import FormulaError, InputTypeError
from mdcp.formula.design import Design, learn_design
from mdcp.formula.expressions import Call
from mdcp.formula.factors import Factor
from mdcp.formula.response import Response
from mdcp.formula.syntax import Scope
from mdcp.formula.terms import Term, expand
from mdcp.formula.tokens import Atom, Token, split_formula
from mdcp.frames.counters import predictor_columns


@dataclass(frozen=True, repr=False)
class Formula:
    """A parsed formula. It holds no data, and of the caller's names only those that it uses."""

    text: str
    response: Response
    _factors: tuple[Factor, ...] = ()
    _terms: tuple[Term, ...] = ()

    @property
    def variables(self) -> tuple[str, ...]:
        """The predictors' source columns."""
        return tuple(dict.fromkeys(name for factor in self._factors for name in factor.variables))

    def learn(self, frame: pd.DataFrame, rows: Ints | None = None) -> Design:
        """Learn the design, with all levels, knots and means from the positions `rows`."""
        rows = None if rows is None else np.asarray(rows, dtype=np.intp)
        return learn_design(self._factors, self._terms, frame, rows)

    def __repr__(self) -> str:
        return f"Formula({self.text!r})"


def parse(
    text: str,
    frame: pd.DataFrame,
    namespace: Mapping[str, Any] | None = None,
    exclude: Collection[Hashable] = (),
) -> Formula:
    """Parse `text`, with the caller's `namespace`. A `.` leaves out the columns in `exclude`."""
    if not isinstance(text, str):
        raise InputTypeError(
            f"`formula` must be a string such as 'y ~ x + z', not {type(text).__name__}. It comes "
            "before the data."
        )
    left, right = split_formula(text)
    scope = Scope(frame, {} if namespace is None else namespace)
    response = _parse_response(left, scope)
    found: dict[str, tuple[int, Factor]] = {}

    def number(factor: Factor) -> int:
        return found.setdefault(factor.key, (len(found), factor))[0]

    items = [number(Factor.parse(i, scope)) if isinstance(i, Atom) else i for i in right]
    dot = []
    if any(isinstance(item, Token) and item.text == "." for item in items):
        named = {name for _, factor in found.values() for name in factor.variables}
        others = predictor_columns(frame, [*response.variables, *exclude], named)
        dot = [number(Factor.of_column(name)) for name in others]
    terms = expand(items, dot)

    # Factors that were only subtracted are forgotten, so that their columns are never read.
    used = {old: new for new, old in enumerate(dict.fromkeys(f for term in terms for f in term))}
    every = [factor for _, factor in found.values()]
    factors = tuple(every[old] for old in used)
    if {name for factor in factors for name in factor.variables} >= set(response.variables):
        raise FormulaError(
            f"The outcome {response.name!r} is also among the predictors, so it would have to be "
            "known in order to be predicted. Remove it from the right-hand side."
        )
    return Formula(text, response, factors, tuple(tuple(used[f] for f in term) for term in terms))


def _parse_response(atom: Atom, scope: Scope) -> Response:
    factor = Factor.parse(atom, scope)
    if factor.contrasts is not None or factor.arranges_levels:
        raise FormulaError(
            f"The outcome {factor.label!r} takes no contrasts or levels. Write C(column), and "
            "give the column the category dtype to order its classes."
        )
    is_sum = isinstance(factor.node, Call) and factor.node.function == "add"
    if is_sum and len(factor.variables) > 1 and not factor.categorical:
        raise FormulaError(
            f"The formula has several outcomes, {factor.label!r}. Fit one at a time, or write "
            f"I({factor.label}) for their sum."
        )
    return Response(factor.label, factor.node, factor.categorical)
