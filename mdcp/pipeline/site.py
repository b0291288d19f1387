"""What the outcomes of a new site change: the known labels, the support, and the model's level."""

from dataclasses import replace

import numpy as np
import pandas as pd

from mdcp import frames
from mdcp.arrays import Floats, Ints
from mdcp.calibration import Sample
from mdcp.distribution import Support
from mdcp.errors import DataError, DataWarning, warn
from mdcp.frames.cells import listing
from mdcp.frames.ranges import Ranges
from mdcp.models import Model, Rows
from mdcp.models.adjusted import AdjustedLabels, AdjustedNumbers, uncorrected
from mdcp.outcomes import Labels, Numbers, Outcome
from mdcp.pipeline.blueprint import Blueprint
from mdcp.pipeline.options import Options
from mdcp.pipeline.source import Source
from mdcp.pipeline.train import without_wild


def meet(
    outcome: Outcome, model: Model, adjusting: Source, held: Source, options: Options
) -> tuple[Outcome, Model, Source]:
    """The outcome at the site, a model that answers for it, and the rows fit to adjust that model.

    As in a fit, the ``held`` rows calibrate, so they only add to the known labels.
    """
    if isinstance(outcome, Labels):
        labels = _with_labels(outcome, adjusting, held)
        if len(labels.classes) > len(outcome.classes):
            model = AdjustedLabels.among(model, places(outcome, labels), len(labels.classes))
        return labels, model, adjusting
    assert isinstance(outcome, Numbers)
    y = outcome.read(held.frame)
    if len(adjusting):
        own, others = y[adjusting.rows, None], y[held.rows, None]
        wild = Ranges.learn(own, [outcome.name], ["number"], others).far_cells(own)
        adjusting = adjusting.take(~wild[:, 0])
        return _with_support(outcome, y[adjusting.rows], options.limits), model, adjusting
    # This only warns, of a code such as -999.
    Ranges.learn(y[held.rows, None], [outcome.name], ["number"])
    if options.bounds is None:
        _warn_outside(outcome, y[held.rows], options.level)
    return outcome, model, adjusting


def correct(model: Model, rows: Rows, blueprint: Blueprint, options: Options) -> Model:
    """The model as it was trained, with the intercept and the slope that these rows call for."""
    model, outcome = uncorrected(model), blueprint.outcome
    rows = without_wild(rows, blueprint) if options.is_built_in else rows
    sample = Sample.of([model], rows, outcome.scorer(rows.y, model, options.seed))
    weights = np.ones(len(rows)) if sample.masses is None else sample.masses / sample.masses.mean()
    weights = weights * sample.units_per_row
    if isinstance(outcome, Numbers):
        return AdjustedNumbers.learn(model, sample.own_outputs, rows.y, weights, outcome.support)
    k = len(sample.own_outputs)
    return AdjustedLabels.among(model, np.arange(k), k).corrected(
        sample.own_outputs, rows.y, weights
    )


def places(old: Outcome, new: Outcome) -> Ints:
    """Where each of the old classes stands among the new."""
    assert isinstance(new, Labels)
    return new.labels.encode(pd.Series(old.classes))


def _with_labels(outcome: Labels, adjusting: Source, held: Source) -> Labels:
    rows, codes = np.concatenate([adjusting.rows, held.rows]), outcome.read(held.frame)
    if (unseen := rows[codes[rows] < 0]).size:
        found = outcome.response.labels(held.frame).iloc[unseen]
        if len(unseen) == len(rows):
            raise DataError(
                f"The outcome {outcome.name!r} has the labels {listing(found.unique())}, but the "
                f"fit knows {listing(list(outcome.classes))}. Spell them as the fit does."
            )
        wider = replace(outcome, labels=_joined(outcome, found))
        n_training = np.zeros(len(wider.classes), np.intp)
        n_training[places(outcome, wider)] = outcome.n_training
        outcome, codes = replace(wider, n_training=n_training), wider.read(held.frame)
    return outcome.beside(codes[rows])


def _joined(outcome: Labels, unseen: pd.Series) -> frames.Labels:
    """The known classes and these labels, in the order of any category that has them all."""
    known = pd.Series(outcome.classes)
    # Each class counts several times, so that whole numbers are not taken for a quantity.
    labels = pd.concat([known.astype(object).repeat(2), unseen.astype(object)]).rename(outcome.name)
    for dtype in (known.dtype, unseen.dtype):
        if isinstance(dtype, pd.CategoricalDtype) and labels.isin(dtype.categories).all():
            kind = pd.CategoricalDtype(dtype.categories, outcome.labels.ordered)
            return frames.Labels.learn(labels.astype(kind))
    if outcome.labels.ordered:
        raise DataError(
            f"The ordered outcome {outcome.name!r} has the new labels {listing(unseen.unique())}, "
            "whose places in the order are unknown. Give the column an ordered category dtype "
            "that lists all the labels."
        )
    return frames.Labels.learn(labels)


def _with_support(outcome: Numbers, y: Floats, bounds: tuple[float, float] | None) -> Numbers:
    """The outcome with each limit that these few outcomes contradict learned again from them."""
    old = outcome.support
    new = Support.learn(y, old.transform, bounds)
    # A limit moves if outcomes cross it, or if they heap up short of it.
    moves = y.min() < old.least or (new.least == y.min() and np.isfinite(old.least))
    least, low = (new.least, new) if moves else (old.least, old)
    moves = y.max() > old.most or (new.most == y.max() and np.isfinite(old.most))
    most, high = (new.most, new) if moves else (old.most, old)
    if least >= most:
        least, most, low, high = new.least, new.most, new, new
    floor, ceiling = (low.floor, high.ceiling) if old.increasing else (high.floor, low.ceiling)
    support = Support(least, most, old.whole and new.whole, floor, ceiling, old.transform)
    span = min(outcome.span[0], float(y.min())), max(outcome.span[1], float(y.max()))
    return replace(outcome, support=support, span=span)


def _warn_outside(outcome: Numbers, y: Floats, level: float) -> None:
    least, most = outcome.support.least, outcome.support.most
    outside = np.count_nonzero((y < least) | (y > most))
    # They all count as misses, and from half of those allowed they begin to set the width.
    if outside > (1 - level) / 2 * len(y):
        warn(
            f"{outside:,} of {len(y):,} values of {outcome.name!r} lie outside {least:zg} to "
            f"{most:zg}, the limits that the fit learned, so intervals will be wide. Check the "
            "units, or use adjust=True, which learns the limits again.",
            DataWarning,
        )
