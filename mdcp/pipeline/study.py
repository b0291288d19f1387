"""From the user's frames to a blueprint, training rows and calibration rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from mdcp import frames, masks
from mdcp.arrays import Bools, Floats, Ints
from mdcp.errors import DataWarning, warn
from mdcp.formula import Formula
from mdcp.frames.copies import Fingerprints, shared_rows
from mdcp.frames.lookup import column_name
from mdcp.frames.ranges import Ranges
from mdcp.models import Rows
from mdcp.pipeline.blueprint import Blueprint
from mdcp.pipeline.options import Options
from mdcp.pipeline.source import Source
from mdcp.pipeline.split import split
from mdcp.pipeline.strata import Strata

# A new row without a weight gets this quantile of the training weights, to err on the wide side.
_LARGE_WEIGHT = 0.99


@dataclass(frozen=True)
class Flow:
    """The rows that were passed, calibration frame included, and what became of them.

    ``n_repeated`` rows were copies of a calibration row, and were left out. ``marks`` counts, by
    column, the cells such as "?" that were read as gaps. Once a fit is ``recalibrated``, the rows
    are those that trained it, the ``n_adjusting`` that corrected it, and the rest of the new frame.
    """

    n_rows: int
    n_without_outcome: int
    n_zero_weight: int
    n_totals: int
    n_repeated: int
    n_training: int
    marks: dict[str, dict[Any, int]]
    recalibrated: bool = False
    n_adjusting: int = 0


@dataclass(frozen=True)
class HeldOut:
    """Calibration rows. ``fold``, ``allocated`` and ``prevalence`` are as in `Split`.

    They are ``reused`` if the model is known to have learned from some of them.
    """

    rows: Rows
    fold: Ints
    allocated: Bools
    prevalence: Floats
    reused: bool = False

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
    response, roles = formula.response, (options.groups, options.weights)
    with frames.remembering():
        sources = [Source.read(frame, response, formula.variables, *roles) for frame in given]
        strata = learn_strata(sources, options)
        training, training_fold, held, of_held = _divide(sources, formula, strata, options)
        blueprint, training_rows, held_rows = _learn(formula, training, held, strata, options)
        marks = frames.count_marks(training.frame, [*response.variables, *blueprint.variables])

    # Under folds the calibration rows are the training rows.
    distinct = [
        training_rows if training.units is None else training_rows.take(training.numbered()[1])
    ]
    distinct += [] if options.folds or options.separate else [held_rows]
    values, y = (
        np.vstack([rows.values for rows in distinct]),
        np.hstack([rows.y for rows in distinct]),
    )
    flow = Flow(
        sum(map(len, given)),
        sum(source.n_without_outcome for source in sources),
        sum(source.n_zero_weight for source in sources),
        sum(source.n_totals for source in sources),
        sum(map(len, sources)) - len(training) - (0 if options.folds else len(held)),
        len(training),
        marks,
    )
    held_out = HeldOut(held_rows, *of_held) if of_held else HeldOut.plain(held_rows)
    return Study(
        blueprint, training_rows, training_fold, held_out, flow, Fingerprints.of(values, y)
    )


def _divide(
    sources: Sequence[Source], formula: Formula, strata: Strata | None, options: Options
) -> tuple[Source, Ints, Source, tuple[Ints, Bools, Floats] | None]:
    """The training rows and their folds; the calibration rows and what the split says of them."""
    source = _apart(sources[0], sources[1], formula, options) if options.separate else sources[0]
    unit_of, firsts = source.numbered()
    cells = None
    if options.splits_by_pattern:
        cells = _cells(source.take(firsts), formula.variables, strata)
    chosen = split(len(firsts), options.unit, options, cells)
    trains = chosen.trains[unit_of]
    training, training_fold = source.take(trains), chosen.fold[unit_of[trains]]
    if options.separate:
        return training, training_fold, sources[1].without_copies(options.groups), None
    # Copies of a row would count as independent evidence, so only the first calibrates.
    positions = firsts if options.groups is None else np.arange(len(source))
    positions = positions[chosen.calibrates[unit_of[positions]]]
    units, held = unit_of[positions], source.take(positions).without_copies(options.groups)
    of_held = chosen.fold[units], chosen.allocated[units], chosen.prevalence[units]
    return training, training_fold, held, of_held


def _learn(
    formula: Formula, training: Source, held: Source, strata: Strata | None, options: Options
) -> tuple[Blueprint, Rows, Rows]:
    """The blueprint of the training rows, and both kinds of row as it reads them."""
    outcome = options.kind.learn(
        formula.response, training.part, [] if options.folds else [held.part],
        bounds=options.limits, score=options.score, by_class=bool(options.by_class),
    )  # fmt: skip
    design = formula.learn(training.frame, training.rows)
    tables = [design.read(training.frame), *([design.read(held.frame)] if options.separate else [])]
    frames.warn_unseen(*tables)
    training_rows = training.build(design, tables[0], outcome, strata)
    held_rows = held.build(design, tables[-1], outcome, strata)
    others = None if options.folds else held_rows.values
    blueprint = Blueprint(
        formula.text,
        design,
        outcome,
        Ranges.learn(training_rows.values, design.variables, design.schema.kinds, others),
        options.groups,
        options.weights,
        strata,
        large_weight(training.weights),
        tuple(name for name in map(column_name, training.frame) if name not in design.variables),
    )
    return blueprint, training_rows, held_rows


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


def large_weight(weights: Floats | None) -> float:
    return 1.0 if weights is None else float(np.quantile(weights, _LARGE_WEIGHT))


def learn_strata(sources: Sequence[Source], options: Options) -> Strata | None:
    if not options.strata:
        return None
    columns = [pd.concat([source.column(name) for source in sources]) for name in options.strata]
    return Strata.learn(options.strata, columns)


def _cells(source: Source, variables: Sequence[str], strata: Strata | None) -> Ints:
    """Each row's pattern of gaps, and its stratum, as one number."""
    keys = masks.encode(frames.gaps_in(source.frame, variables))
    if strata is not None:
        keys = masks.keyed(keys, strata.read(source.frame))
    return masks.number(keys[source.rows])[0]
