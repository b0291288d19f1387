"""Which rows train and which calibrate. A unit, such as a group, always stays together."""

import math
from dataclasses import dataclass

import numpy as np

from mdcp import masks, quantiles
from mdcp.arrays import Bools, Floats, Ints
from mdcp.calibration.methods.auto import common_rows
from mdcp.errors import DataError
from mdcp.models.base import generator
from mdcp.pipeline.options import DEFAULT_SHARE, Options

_LEAST_TRAINING = 2
# A pattern's threshold adds about 1 / n to its interval score, for n calibration rows, and each of
# those rows is lost to training. The sum is least when n grows as the root of the pattern's rows:
# by this factor in a table of _SMALL_TABLE rows, and by more where training has rows to spare.
_ROOT_FACTOR, _SMALL_TABLE, _SPARE_POWER = 3.6, 300, 0.2
# A large pattern gives this share, up to this many scores above the threshold (599 rows at 0.9),
# so that the coverage of any one fit is close to the level.
_LARGE_SHARE, _LARGE_MISSES = 0.2, 60
# The most that a pattern gives beyond its least, and the most that the table gives.
_MOST_OF_PATTERN, _MOST_OF_TABLE = 0.65, 0.42


@dataclass(frozen=True)
class Split:
    """For each unit, whether it trains and whether it calibrates.

    Attributes
    ----------
    fold
        With folds, each unit's.
    allocated
        Whether it calibrates because of its pattern, and not by the random draw.
    prevalence
        How many of the randomly drawn units it stands for.
    """

    trains: Bools
    calibrates: Bools
    fold: Ints
    allocated: Bools
    prevalence: Floats


def check_enough(n_units: int, unit: str, level: float, remedy: str) -> None:
    if n_units < (needed := quantiles.rows_needed(level)):
        raise DataError(
            f"level={level:g} needs at least {needed} calibration {unit}, but there are "
            f"{n_units}. {remedy}"
        )


def split(n: int, unit: str, options: Options, cells: Ints | None = None) -> Split:
    """Split n units, which are called ``unit``. ``cells`` numbers the patterns, if any."""
    level, share, folds = options.level, options.share or DEFAULT_SHARE, options.folds
    held = 0
    if folds is not None:
        check_enough(n, unit, level, f"Add {unit} with an outcome, or lower the level.")
        if folds > n:
            raise DataError(f"folds={folds} is more than the {n} {unit}. Use fewer.")
    elif not options.separate:
        held = math.floor(share * n + 0.5)
        total = math.ceil((quantiles.rows_needed(level) - 0.5) / share)
        check_enough(
            held,
            unit,
            level,
            f"With calibration={share:g} that takes {total} {unit} with an outcome, and the data "
            f"have {n}. Add {unit}, raise calibration, use folds=5, or lower the level.",
        )
    left = n - (held if folds is None else math.ceil(n / folds))
    if left < _LEAST_TRAINING:
        raise DataError(
            f"Training needs at least {_LEAST_TRAINING} {unit} with an outcome, but has "
            f"{left}. Add {unit}, or hold out fewer for calibration."
        )
    place = generator(options.seed, "split").permutation(n)
    drawn, allocated, prevalence = place < held, np.zeros(n, bool), np.ones(n)
    if folds is not None:
        return Split(~drawn, ~drawn, place % folds, allocated, prevalence)
    if cells is not None:
        sizes, n_drawn = np.bincount(cells), np.bincount(cells, drawn)
        # Only the rows outside the draw decide, so that the drawn rows of the other patterns remain
        # a random sample of them.
        quota = quotas((sizes - n_drawn).astype(np.intp), 1 - share, level)
        by_place = masks.inverse(place)
        order, offsets = masks.arrange(cells[by_place], len(sizes))
        allocated = masks.inverse(by_place[order]) - offsets[cells] < quota[cells]
        drawn = allocated | drawn & (quota == 0)[cells]
        prevalence = np.where(allocated, (n_drawn / np.maximum(quota, 1))[cells], 1)
    return Split(~drawn, drawn, 0 * place, allocated, prevalence)


def quotas(counts: Ints, share: float, level: float) -> Ints:
    """The calibration rows that each pattern gives, or 0 for one that is left to the random draw.

    ``counts`` are the patterns' rows in a random ``share`` of the table. Each quota is a number of
    rows at which the rank rule holds the level without excess.
    """
    least, rows = common_rows(level), counts / share
    total, scale = rows.sum(), quantiles.rows_needed(level) / quantiles.rows_needed(0.9)
    by_root = _ROOT_FACTOR * np.sqrt(rows * max(scale, 1)) * (total / _SMALL_TABLE) ** _SPARE_POWER
    by_share = np.minimum(
        _LARGE_SHARE * rows, quantiles.rows_needed(min(level, 0.999), _LARGE_MISSES)
    )
    wanted = np.maximum(np.minimum(np.maximum(by_root, by_share), _MOST_OF_PATTERN * rows), least)

    # The largest patterns get their least first. What is left of the budget goes to the rest.
    order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts >= least)]
    spent = (1 - share) * total + np.cumsum(least - (1 - share) * rows[order])
    order = order[: np.count_nonzero(np.maximum.accumulate(spent) <= _MOST_OF_TABLE * total)]
    quota = np.zeros_like(counts)
    if len(order):
        more = wanted[order] - least
        more *= min(1, (_MOST_OF_TABLE * total - spent[len(order) - 1]) / max(more.sum(), 1))
        nearest = least + more + 0.5 / (1 - level)
        quota[order] = quantiles.without_excess(
            np.minimum(nearest.astype(np.intp), counts[order]), level
        )
    return quota
