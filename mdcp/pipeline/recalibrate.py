"""Recalibration: the same trained models, with other calibration rows."""

from dataclasses import replace

import numpy as np
import pandas as pd

from mdcp import frames, masks, threads
from mdcp.calibration import Prepared
from mdcp.calibration.methods.weighted import Propensity
from mdcp.errors import DataError, DataWarning, warn
from mdcp.frames.lookup import column_name
from mdcp.models import Model, Rows
from mdcp.models.adjusted import Averaged
from mdcp.models.base import generator
from mdcp.pipeline import site
from mdcp.pipeline.blueprint import Blueprint
from mdcp.pipeline.calibrate import Calibration
from mdcp.pipeline.options import Options
from mdcp.pipeline.predictor import Predictor
from mdcp.pipeline.source import Source
from mdcp.pipeline.split import check_enough
from mdcp.pipeline.study import Flow, HeldOut, large_weight, learn_strata
from mdcp.pipeline.train import Trained
from mdcp.quantiles import rows_needed

# Half of the rows adjust, up to this many times their root: 150 of 300, and 500 of 3,000. The few
# numbers of a correction are soon settled, while each pattern gains from more calibration rows.
_ROOT_FACTOR = 9
# Fewer rows than this would add more error than a shift worth correcting.
_LEAST_ADJUSTING = 10


def recalibrate(old: Predictor, frame: pd.DataFrame, adjust: bool) -> Predictor:
    """Calibrate on ``frame`` alone. With ``adjust``, a part of it first corrects the model."""
    # No fold's model has seen the new rows, so their mean is one model for split calibration.
    options = replace(old.options, folds=None, share=None, separate=True)
    first, *others = old.trained.models
    before = Averaged(first, tuple(others)) if others else first
    response, variables = old.outcome.response, old.blueprint.variables

    with threads.limit(options.n_jobs), frames.remembering():
        given = Source.read(frame, response, variables, options.groups, options.weights)
        source = given.without_copies(options.groups)
        adjusting, held = _split(source, options, adjust)
        blueprint, model, rows = _moved(old, before, source, adjusting, held)
        learned = old.trained.learned[options.method]
        if isinstance(learned, Propensity) and model is not before:
            learned = _carried(learned, old.blueprint, blueprint, (before, model), rows)
        held_out = replace(HeldOut.plain(rows), reused=_has_learned_from(old, source, adjust))
        calibration = Calibration(
            blueprint, Trained((model,), {options.method: learned}), held_out, options
        )
        # A model that cannot score these rows should fail now, and not when it is used.
        _ = calibration.sample
        marks = frames.count_marks(given.frame, [*response.variables, *variables])

    adjusted_before = 0 if adjust else old.flow.n_adjusting
    flow = Flow(
        old.flow.n_training + adjusted_before + len(frame),
        given.n_without_outcome,
        given.n_zero_weight,
        given.n_totals,
        len(given) - len(source),
        old.flow.n_training,
        marks,
        recalibrated=True,
        n_adjusting=adjusted_before + len(adjusting),
    )
    return Predictor(calibration, flow, old.fingerprints)


def _split(source: Source, options: Options, adjust: bool) -> tuple[Source, Source]:
    """The rows that adjust, and those that calibrate. A group stays whole."""
    unit_of, firsts = source.numbered()
    n, unit = len(firsts), options.unit
    check_enough(n, unit, options.level, f"Add {unit} with an outcome.")
    needed = rows_needed(options.level)
    if adjust and n < needed + _LEAST_ADJUSTING:
        raise DataError(
            f"adjust=True needs at least {needed + _LEAST_ADJUSTING} {unit} with an outcome at "
            f"level={options.level:g}, but there are {n}. Add {unit}, or leave adjust out."
        )
    count = min(max(min(n // 2, int(_ROOT_FACTOR * n**0.5)), _LEAST_ADJUSTING), n - needed)
    adjusts = generator(options.seed, "adjusting rows").permutation(n)[unit_of] < count * adjust
    return source.take(adjusts), source.take(~adjusts)


def _moved(
    old: Predictor, model: Model, source: Source, adjusting: Source, held: Source
) -> tuple[Blueprint, Model, Rows]:
    """The blueprint and the model for the new rows' site, and the calibration rows."""
    design, options = old.blueprint.design, old.options
    table = design.read(source.frame)
    frames.warn_unseen(table)
    old.blueprint.ranges.check(design.values(table, source.rows))
    outcome, model, adjusting = site.meet(old.outcome, model, adjusting, held, options)
    names = (*old.blueprint.other_columns, *map(column_name, source.frame.columns))
    blueprint = replace(
        old.blueprint,
        outcome=outcome,
        strata=learn_strata([held], options),
        large_weight=large_weight(source.weights),
        other_columns=tuple(n for n in dict.fromkeys(names) if n not in design.variables),
    )
    if len(adjusting):
        model = site.correct(
            model, adjusting.build(design, table, outcome, None), blueprint, options
        )
    return blueprint, model, held.build(design, table, outcome, blueprint.strata)


def _carried(
    learned: Propensity, old: Blueprint, new: Blueprint, models: tuple[Model, Model], rows: Rows
) -> Propensity:
    """The chances of gaps, for the new model's predictions and the new labels."""
    blocks = masks.group(rows.masks)
    before, after = (np.sort(Prepared.of([model], rows).outputs(blocks)[0]) for model in models)
    learned = replace(learned, forecast_edges=np.interp(learned.forecast_edges, before, after))
    if old.outcome.classes is None or new.outcome.classes is None:
        return learned
    shape, n_known = learned.tables.shape, len(old.outcome.classes)
    known = learned.tables.reshape(*shape[:2], n_known, shape[2] // n_known)
    tables = known.mean(axis=2, keepdims=True).repeat(len(new.outcome.classes), axis=2)
    tables[:, :, site.places(old.outcome, new.outcome)] = known
    return replace(learned, tables=tables.reshape(*shape[:2], tables.shape[2] * tables.shape[3]))


def _has_learned_from(old: Predictor, source: Source, adjust: bool) -> bool:
    """Whether the model has seen some of these rows, with a warning if so."""
    # The rows that adjusted a model are not kept, but came with its calibration rows.
    keeps_correction = old.flow.n_adjusting > 0 and not adjust
    frame = source.frame.iloc[source.rows]
    if seen := old.has_seen(frame, calibration=keeps_correction):
        warn(
            "These rows include ones that the model learned from, so calibrating on them may cover "
            "too little, and every row is labelled 'approximate'. Pass rows that it has not seen.",
            DataWarning,
        )
    return seen
