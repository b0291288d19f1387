"""Which rows train and which calibrate. A group's rows always stay together."""

import math

import numpy as np

from mdcp import quantiles
from mdcp.arrays import Ints
from mdcp.errors import DataError
from mdcp.models.base import shuffled_units
from mdcp.pipeline.settings import Settings

_LEAST_TRAINING = 2


def count_units(n: int, groups: Ints | None) -> tuple[int, str]:
    """How many independent units there are, and what they are called."""
    return (n, "rows") if groups is None else (len(np.unique(groups)), "groups")


def check_enough(n_units: int, unit: str, level: float, remedy: str) -> None:
    if n_units < (needed := quantiles.rows_needed(level)):
        raise DataError(
            f"level={level:g} needs at least {needed} calibration {unit}, but there are "
            f"{n_units}. {remedy}"
        )


def hold_out(n: int, groups: Ints | None, settings: Settings) -> tuple[Ints, Ints]:
    """Positions of the training rows and the calibration rows, in order.

    With folds, or with calibration rows given separately, every row is a training row.
    """
    n_units, unit = count_units(n, groups)
    level, share = settings.level, settings.share
    if settings.folds is not None:
        check_enough(n_units, unit, level, f"Add {unit} with an outcome, or lower the level.")
        if settings.folds > n_units:
            raise DataError(f"folds={settings.folds} is more than the {n_units} {unit}. Use fewer.")
    held = 0
    if settings.folds is None and share is not None:
        held = math.floor(share * n_units + 0.5)
        total = math.ceil((quantiles.rows_needed(level) - 0.5) / share)
        check_enough(
            held,
            unit,
            level,
            f"With calibration={share:g} that takes {total} {unit} with an outcome, and the data "
            f"have {n_units}. Add {unit}, raise calibration, use folds=5, or lower the level.",
        )
    left = n_units - (held if settings.folds is None else math.ceil(n_units / settings.folds))
    if left < _LEAST_TRAINING:
        raise DataError(
            f"Training needs at least {_LEAST_TRAINING} {unit} with an outcome, but has "
            f"{left}. Add {unit}, or hold out fewer for calibration."
        )
    calibrates = shuffled_units(n, groups, settings.seed) < held
    return np.flatnonzero(~calibrates), np.flatnonzero(calibrates)
