"""What a variable is worth: to a row that lacks it, and to the rows that have it.

The model answers for a row at each value that its gap may hide. Those answers are compared with
their own mixture, which stands for not knowing the value. So a variable that moves no answer
gains nothing, even where a gap in it tells the model something, and calibration adds no noise.
"""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import ndtri

from mdcp import masks, threads
from mdcp.arrays import Bools, Floats, Ints
from mdcp.assessment.plausible import N_VALUES, Plausible
from mdcp.calibration import Query
from mdcp.errors import DataError, InfiniteBoundWarning, warn
from mdcp.frames import Encoding, patterns
from mdcp.models import Model, Rows
from mdcp.outcomes import Numbers
from mdcp.outcomes.estimates import Estimate
from mdcp.pipeline.blueprint import build
from mdcp.pipeline.predictor import Predictor
from mdcp.results.base import one_level

# Filled-in rows are predicted in batches of about this many numbers, of which working takes these.
_BATCH_CELLS, _WORKING_CELLS = 1 << 22, 64
# A variable's cost is a mean over at most this many rows, and in a wide table over as few as this.
_MOST_COSTED, _LEAST_COSTED = 300, 8
# Between those limits, the costs of all variables take about this many batches.
_COSTING_BATCHES = 4


def next_measurement(
    predictor: Predictor, frame: pd.DataFrame, level: float | None = None
) -> pd.DataFrame:
    """The table of `Fit.next_measurement`."""
    worth, names = _Worth.of(predictor, level), predictor.blueprint.variables

    def work(span: slice, query: Query) -> tuple[Ints, Ints, Floats, Floats]:
        row, variable = np.nonzero(masks.decode(query.rows.masks, len(names)))
        return row + span.start, variable, *worth.sizes(query, row, variable)

    parts = predictor.each(frame, work, width=N_VALUES * len(names))
    row, variable, now, expected = map(np.concatenate, zip(*parts, strict=True))
    order = np.lexsort([expected, row])
    columns = {
        "variable": patterns.text_column(list(names), variable[order]),
        "width": now[order],
        "expected_width": expected[order],
        "gain": (now - expected)[order],
    }
    return pd.DataFrame(columns, index=frame.index[row[order]], copy=False)


def missing_cost(
    predictor: Predictor, frame: pd.DataFrame, level: float | None = None
) -> pd.DataFrame:
    """The table of `Fit.missing_cost`."""
    worth, outcome = _Worth.of(predictor, level), predictor.outcome
    calibration, design = predictor.calibration, predictor.blueprint.design
    d = len(design.variables)
    n_costed = np.clip(
        _COSTING_BATCHES * worth.batch_gaps // max(d, 1), _LEAST_COSTED, _MOST_COSTED
    )

    def answer(query: Query) -> tuple[Floats, Floats, Bools]:
        sets, unbounded = outcome.sets(calibration.compare(query, worth.level), worth.level, "both")
        return outcome.sizes(sets), outcome.point(query), unbounded

    def blanked(rows: Rows, row: Ints, variable: Ints) -> Query:
        cells = variable[:, None] == np.arange(d)
        return calibration.query(rows.take(row).hide(cells, design.incidence))

    def work(_: slice, query: Query) -> Floats:
        has, (sizes, point, unbounded) = ~masks.decode(query.rows.masks, d), answer(query)
        sums, costed = np.zeros((6, d)), np.zeros(has.shape, dtype=bool)
        most = math.ceil(n_costed * len(query) / max(len(frame), 1))
        for v in np.flatnonzero(has.any(axis=0)):
            row = np.flatnonzero(has[:, v])
            costed[row[np.linspace(0, len(row) - 1, most).astype(np.intp)], v] = True
            without, moved, lost = answer(blanked(query.rows, row, np.full(len(row), v)))
            found = np.array([sizes[row], without, outcome.shifts(point[:, row], moved)])
            finite = np.isfinite(found).all(axis=0)
            sums[:3, v] = len(row), finite.sum(), (unbounded[row] | lost).sum()
            sums[3:, v] = found[:, finite].sum(axis=1)
        row, variable = np.nonzero(costed)
        own = worth.sizes(blanked(query.rows, row, variable), np.arange(len(row)), variable)
        stands_for = sums[0, variable] / costed.sum(axis=0)[variable]
        return np.vstack([sums, *(np.bincount(variable, stands_for * each, d) for each in own)])

    totals = np.sum(predictor.each(frame, work), axis=0)
    n, n_finite, n_unbounded, size, without, shift, own_without, own = totals
    if n_unbounded.any():
        warn(
            f"With or without some variables, method={predictor.options.method!r} has too few "
            "calibration rows to bound every row. Add calibration rows, or change the method.",
            InfiniteBoundWarning,
        )
    with np.errstate(invalid="ignore", divide="ignore"):
        columns = {
            "variable": patterns.text_column(list(design.variables)),
            "n": n.astype(np.int64),
            outcome.size_column: size / n_finite,
            f"{outcome.size_column}_missing": without / n_finite,
            "cost": (own_without - own) / n,
            "ratio": own_without / own,
            "shift": shift / n_finite,
            "n_infinite": (n - n_finite).astype(np.int64),
        }
    return pd.DataFrame(columns).sort_values(["cost", "shift"], ascending=False, ignore_index=True)


@dataclass(frozen=True)
class _Worth:
    """Sizes of the model's own answers at one level, before and after a gap is measured."""

    predictor: Predictor
    plausible: Plausible
    level: float

    @classmethod
    def of(cls, predictor: Predictor, level: float | None) -> Self:
        level, schema = one_level(predictor, level), predictor.blueprint.design.schema
        with threads.limit(predictor.options.n_jobs):
            return cls(predictor, Plausible.learn(schema, predictor.calibration.sample.rows), level)

    @property
    def model(self) -> Model:
        return self.predictor.trained.models[0]

    @property
    def batch_gaps(self) -> int:
        cells = len(self.predictor.blueprint.design.columns) + _WORKING_CELLS
        return max(1, _BATCH_CELLS // (N_VALUES * cells * len(self.predictor.trained.models)))

    def sizes(self, query: Query, row: Ints, variable: Ints) -> tuple[Floats, Floats]:
        """For each gap, the size of its row's answer now, and its mean size once measured."""
        values, chances = self.plausible.draw(query.rows, row, variable)
        now, expected = self._own_sizes(query)[row], np.empty(len(row))
        for gaps in threads.spans(len(row), self.batch_gaps):
            rows = query.rows.take(row[gaps])
            answers = self._answers(rows, variable[gaps], values[gaps], chances[gaps])
            expected[gaps] = self._expected(now[gaps], *answers)
        return now, expected

    def _own_sizes(self, query: Query) -> Floats:
        outcome = self.predictor.outcome
        if isinstance(outcome, Numbers) and not self.model.knows_shape:
            # A user's regressor has no spread but that of the compared residuals.
            chances = np.array([1 - self.level, 1 + self.level]) / 2
            calibration = self.predictor.calibration
            estimate = Estimate.of(calibration.compare(query), calibration.correction)
            low, high = outcome.quantiles(estimate, chances)
            return high - low
        return outcome.own_sizes(self.model, query.mean_outputs, self.level)

    def _answers(
        self, rows: Rows, variable: Ints, values: Floats, chances: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """The size, the point and the chance of each row's answer at each of its `values`."""
        design, (row, k) = self.predictor.blueprint.design, np.nonzero(chances)
        filled = rows.values[row]
        filled[np.arange(len(row)), variable[row]] = values[row, k]
        try:
            built = _build(design, filled)
        except DataError:
            possible = _computable(design, filled)
            row, k, built = row[possible], k[possible], _build(design, filled[possible])
        strata = None if rows.strata is None else rows.strata[row]
        weights = None if rows.weights is None else rows.weights[row]
        query = self.predictor.calibration.query(replace(built, weights=weights, strata=strata))
        point = self.predictor.outcome.point(query)
        found = np.zeros((2 + len(point), *chances.shape))
        found[:, row, k] = [chances[row, k], self._own_sizes(query), *point]
        total = found[0].sum(axis=1, keepdims=True)
        return found[1], found[2:], found[0] / np.where(total > 0, total, np.nan)

    def _expected(self, now: Floats, sizes: Floats, points: Floats, chances: Floats) -> Floats:
        outcome = self.predictor.outcome
        after, centre = (chances * sizes).sum(axis=1), (chances * points).sum(axis=2)
        if not isinstance(outcome, Numbers):
            return (now + after - outcome.own_sizes(self.model, centre, self.level)).clip(1, now)
        # Widths add in squares, as spreads do, so the mixture is never narrower than their mean.
        moved = 2 * ndtri((1 + self.level) / 2) * (points[0] - centre[0, :, None])
        mixed = np.hypot.reduce(np.sqrt(chances) * np.hypot(sizes, moved), axis=1)
        return now * np.divide(after, mixed, out=np.ones(len(now)), where=mixed != 0).clip(max=1)


def _build(design: Encoding, values: Floats) -> Rows:
    return build(design, design.read(design.schema.frame(values)), slice(None))


def _computable(design: Encoding, values: Floats) -> Bools:
    """The rows where every term has a value. In log(a - b), a may have been drawn below b."""
    try:
        _build(design, values)
    except DataError:
        if len(values) <= 1:
            return np.zeros(len(values), dtype=bool)
        return np.concatenate([_computable(design, half) for half in np.array_split(values, 2)])
    return np.ones(len(values), dtype=bool)
