"""From the user's frames to a blueprint, training rows and calibration rows."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from mdcp import frames, masks
from mdcp.arrays import Bools, Floats, Ints
from mdcp.errors import DataWarning, warn
from mdcp.formula import Formula, Response
from mdcp.frames import Encoding, Table
from mdcp.frames.copies import Fingerprints, copies, shared_rows
from mdcp.frames.lookup import column_name
from mdcp.frames.ranges import Ranges
from mdcp.models import Rows
from mdcp.outcomes import Outcome, Part
from mdcp.pipeline.blueprint import Blueprint, build
from mdcp.pipeline.options import Options
from mdcp.pipeline.split import split
from mdcp.pipeline.strata import Strata

# A new row without a weight gets this quantile of the training weights, which errs on the wide side.
_LARGE_WEIGHT = 0.99


@dataclass(frozen=True)
class Source:
    """The rows of a frame that have an outcome and some weight, by position.

    ``units`` numbers what must stay on one side of every split: each row's group, or else the
    rows that are copies of each other. It is None where each row is a unit of its own.
    """

    frame: pd.DataFrame
    rows: Ints
    weights: Floats | None
    units: Ints | None
    n_without_outcome: int
    n_zero_weight: int
    n_totals: int

    @classmethod
    def read(
        cls,
        frame: pd.DataFrame,
        response: Response,
        variables: Sequence[str],
        groups: Hashable | None,
        weights: Hashable | None,
    ) -> Self:
        names, kept = [*response.variables, *variables], response.observed(frame)
        n_without_outcome = len(frame) - int(kept.sum())
        kept[frames.find_totals(frame, names)] = False
        rows, values = np.flatnonzero(kept), None
        n_totals, n_labelled = len(frame) - n_without_outcome - len(rows), len(rows)
        if weights is not None:
            values = frames.read_weights(frames.column(frame, weights).iloc[rows])
            rows, values = rows[values > 0], values[values > 0]
        if groups is None:
            units = copies(frame, names, rows)
        else:
            units = frames.read_groups(frames.column(frame, groups).iloc[rows])
        return cls(frame, rows, values, units, n_without_outcome, n_labelled - len(rows), n_totals)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def part(self) -> Part:
        return Part(self.frame, self.rows)

    def column(self, name: Hashable) -> pd.Series:
        return frames.column(self.frame, name).iloc[self.rows]

    def take(self, chosen: Bools | Ints) -> Self:
        weights, units = (a if a is None else a[chosen] for a in (self.weights, self.units))
        return replace(self, rows=self.rows[chosen], weights=weights, units=units)

    def numbered(self) -> tuple[Ints, Ints]:
        """Each row's unit, counted from 0, and the first row of each unit."""
        if self.units is None:
            return np.arange(len(self)), np.arange(len(self))
        return masks.number(self.units.astype(np.uint64)[:, None])

    def build(
        self, design: Encoding, table: Table, outcome: Outcome, strata: Strata | None
    ) -> Rows:
        """These rows as arrays, with their outcomes. ``table`` is the design's reading of the frame."""
        return replace(
            build(design, table, self.rows),
            y=outcome.modelled(outcome.read(self.frame)[self.rows]),
            weights=self.weights,
            groups=None if self.units is None else self.numbered()[0],
            strata=None if strata is None else strata.read(self.frame)[self.rows],
        )


@dataclass(frozen=True)
class Flow:
    """The rows that were passed, calibration frame included, and what became of them.

    ``n_repeated`` rows were copies of a calibration row, and were left out. ``marks`` counts, by
    column, the cells such as "?" that were read as gaps.
    """

    n_rows: int
    n_without_outcome: int
    n_zero_weight: int
    n_totals: int
    n_repeated: int
    n_training: int
    marks: dict[str, dict[Any, int]]


@dataclass(frozen=True)
class HeldOut:
    """Calibration rows. ``fold``, ``allocated`` and ``prevalence`` are as in `Split`."""

    rows: Rows
    fold: Ints
    allocated: Bools
    prevalence: Floats

    @classmethod
    def plain(cls, rows: Rows) -> Self:
        """Rows that are a random sample, for one model."""
        n = len(rows)
        return cls(rows, np.zeros(n, np.intp), np.zeros(n, bool), np.ones(n))


@dataclass(frozen=True)
class Study:
    """All that training and calibration start from. ``training_fold`` matters only with folds."""

    blueprint: Blueprint
    training: Rows
    training_fold: Ints
    held_out: HeldOut
    flow: Flow
    fingerprints: Fingerprints


def prepare(formula: Formula, data: pd.DataFrame, calibration: Any, options: Options) -> Study:
    """Read and split the rows. ``calibration`` is a frame if ``options.separate``."""
    given = [data, *([frames.as_frame(calibration, "calibration")] if options.separate else [])]
    response, variables = formula.response, formula.variables
    sources = [Source.read(f, response, variables, options.groups, options.weights) for f in given]
    n_usable, strata = sum(map(len, sources)), _learn_strata(sources, options)
    source = _apart(*sources, formula, options) if options.separate else sources[0]

    unit_of, firsts = source.numbered()
    cells = _cells(source.take(firsts), variables, strata) if options.splits_by_pattern else None
    chosen = split(len(firsts), "rows" if options.groups is None else "groups", options, cells)
    training = source.take(chosen.trains[unit_of])
    if options.separate:
        held = without_copies(sources[1], options.groups)
    else:
        # Copies of a row would count as independent evidence, so only the first calibrates.
        positions = firsts if options.groups is None else np.arange(len(source))
        positions = positions[chosen.calibrates[unit_of[positions]]]
        held = without_copies(source.take(positions), options.groups)

    others = [] if options.folds else [held.part]
    outcome = options.kind.learn(
        response, training.part, others,
        bounds=options.limits, score=options.score, by_class=bool(options.by_class),
    )  # fmt: skip
    design = formula.learn(data, training.rows)
    tables = [design.read(frame) for frame in given]
    frames.warn_unseen(*tables)
    large = 1.0 if training.weights is None else float(np.quantile(training.weights, _LARGE_WEIGHT))
    unused = tuple(name for name in map(column_name, data.columns) if name not in design.variables)
    training_rows = training.build(design, tables[0], outcome, strata)
    held_rows = held.build(design, tables[-1], outcome, strata)
    kinds = [getattr(field, "kind", None) for field in design.schema.fields]
    ranges = Ranges.learn(
        training_rows.values, design.variables, kinds, None if options.folds else held_rows.values
    )
    blueprint = Blueprint(
        formula.text,
        design,
        outcome,
        ranges,
        options.groups,
        options.weights,
        strata,
        large,
        unused,
    )
    if options.separate:
        held_out = HeldOut.plain(held_rows)
    else:
        units = unit_of[positions]
        held_out = HeldOut(
            held_rows, chosen.fold[units], chosen.allocated[units], chosen.prevalence[units]
        )
    flow = Flow(
        sum(map(len, given)),
        sum(each.n_without_outcome for each in sources),
        sum(each.n_zero_weight for each in sources),
        sum(each.n_totals for each in sources),
        n_usable - len(training) - (0 if options.folds else len(held)),
        len(training),
        frames.count_marks(data, [*response.variables, *design.variables]),
    )
    parts = [training_rows.take(training.numbered()[1]), *([] if options.folds else [held_rows])]
    fingerprints = Fingerprints.of(
        *(np.concatenate([getattr(rows, name) for rows in parts]) for name in ("values", "y"))
    )
    return Study(
        blueprint,
        training_rows,
        chosen.fold[unit_of[chosen.trains[unit_of]]],
        held_out,
        flow,
        fingerprints,
    )


def without_copies(source: Source, groups: Hashable | None) -> Source:
    """Rows that may calibrate: all of each group, but one of each row's copies."""
    if groups is not None or source.units is None:
        return source
    return replace(source.take(source.numbered()[1]), units=None)


def _apart(data: Source, calibration: Source, formula: Formula, options: Options) -> Source:
    """The rows of the data that may train, given separate calibration rows."""
    if options.groups is not None:
        frames.read_groups_apart([each.column(options.groups) for each in (data, calibration)])
    names = [*formula.variables, *formula.response.variables]
    shared = shared_rows(data.frame, calibration.frame, names, data.rows)
    if shared is None:
        return data
    if len(data) - shared.sum() < 2 and not options.is_built_in:
        # A model that is already fitted needs the data only for its columns and levels.
        from mdcp.models import external

        if external.is_frozen(options.model):
            return data
    warn(
        f"{shared.sum():,} rows of the data are also in the calibration frame, so they do not "
        "train. Pass each row in only one of them to avoid this warning.",
        DataWarning,
    )
    return data.take(~shared)


def _learn_strata(sources: Sequence[Source], options: Options) -> Strata | None:
    if not options.strata:
        return None
    columns = [pd.concat([source.column(name) for source in sources]) for name in options.strata]
    return Strata.learn(options.strata, columns)


def _cells(source: Source, variables: Sequence[str], strata: Strata | None) -> Ints:
    """Each row's pattern of gaps, and its stratum, as one number."""
    gaps = np.empty((len(variables), len(source.frame)), bool)
    for v, name in enumerate(variables):
        gaps[v] = frames.is_missing(frames.column(source.frame, name))
    keys = masks.encode(gaps.T)
    if strata is not None:
        keys = masks.keyed(keys, strata.read(source.frame))
    return masks.number(keys[source.rows])[0]
