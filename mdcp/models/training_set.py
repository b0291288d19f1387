"""What trees learn from: the binned rows, some of them again with more gaps, and inner folds."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from mdcp import masks, trees
from mdcp.arrays import Bytes, Floats, Ints, Words
from mdcp.masks import Blocks
from mdcp.models.base import Rows, Task, generator, shuffled_units
from mdcp.trees import Bins, Folds

# Trees need this many rows, and gain little from more than that many.
LEAST_ROWS, MOST_ROWS = 30, 200_000
# This share of the rows is shown again, at this weight, with about two more variables hidden.
_AGAIN_SHARE, _AGAIN_WEIGHT = 0.3, 0.5
# Below so many rows: the number of parts, and how many of them are held out in turn. Small samples
# need every row to judge, and gain the most from averaging the folds.
_FOLDS = ((2_000, 5, 5), (20_000, 4, 4), (math.inf, 10, 2))
# The same for one of several models, whose answers are averaged in any case.
_FEWER_FOLDS = ((2_000, 3, 3), (20_000, 2, 2), (math.inf, 10, 1))
# Boosted trees get one more level each time the rows grow by this factor, within these depths.
_ROWS_PER_LEVEL, _DEPTHS = 4.6, (2, 6)
# Below so many rows, a column has this many bins. Fewer are faster, and fit less noise.
_BINS = ((1_000, 15), (8_000, 31), (math.inf, 63))
# This many rows settle a handful of parameters.
_JUDGES = 6_000


@dataclass(frozen=True)
class BinnedDesign:
    """The bins of a design's columns, and the mask of the variables behind each."""

    bins: Bins
    sources: Words

    def features(self, binned: Bytes, blocks: Blocks, spare: int = 0) -> Bytes:
        """(columns + spare, rows), under the blocks' masks. The spare features are unset."""
        return trees.gather(binned, self.sources, blocks, spare)


def inner_parts(rows: Rows, task: Task) -> tuple[Ints, Ints, int]:
    """Each row's unit (itself or its group) and its part, and how many parts are held out."""
    plans = _FEWER_FOLDS if task.folded else _FOLDS
    parts, count = next(plan[1:] for plan in plans if len(rows) < plan[0])
    units = shuffled_units(len(rows), rows.groups, task.seed)
    return units, units % parts, min(count, int(units.max()) + 1)


@dataclass(frozen=True)
class TrainingSet:
    """The given rows in their order, followed by copies with further variables hidden.

    Trees know nothing of a gap that they never saw, and calibration hides variables at will. A copy
    stays in the fold of its ``source`` row, and only the given rows decide when boosting stops.
    """

    design: BinnedDesign
    features: Bytes  # (columns, rows)
    masks: Words
    source: Ints
    units: Ints
    folds: Folds
    depth: int
    most_bins: int

    @classmethod
    def of(cls, rows: Rows, task: Task, sources: Words | None = None) -> Self:
        """``sources`` is for a matrix whose columns are not the task's."""
        n, d = len(rows), task.n_variables
        rng = generator(task.seed, "training masks")
        again = rng.permutation(n)[: int(n * _AGAIN_SHARE) if d else 0]
        hidden = rng.random((len(again), d)) * d < 1
        hidden[np.arange(len(again)), rng.integers(max(d, 1), size=len(again))] = True
        source = np.concatenate([np.arange(n), again])
        all_masks = np.concatenate([rows.masks, rows.masks[again] | masks.encode(hidden)])

        units, parts, count = inner_parts(rows, task)
        weights = rows.relative_weights()[source]
        checks = weights.copy()
        weights[n:] *= _AGAIN_WEIGHT
        checks[n:] = 0
        folds = Folds(parts[source], count, weights, checks, task.seed)

        most_bins = next(most for below, most in _BINS if n < below)
        bins = Bins.learn(rows.matrix, most_bins)
        design = BinnedDesign(bins, task.sources if sources is None else sources)
        features = design.features(bins(rows.matrix), masks.singly(all_masks, source))
        depth = min(max(round(math.log(n, _ROWS_PER_LEVEL)), _DEPTHS[0]), _DEPTHS[1])
        return cls(design, features, all_masks, source, units[source], folds, depth, most_bins)

    def __len__(self) -> int:
        return len(self.source)

    def judges(self, most: int = _JUDGES, copies: bool = False) -> Ints:
        """Up to ``most`` of the held-out rows, each repeated in proportion to its weight."""
        weights = self.folds.weights if copies else self.folds.checks
        return representative(weights * (self.folds.part < self.folds.count), most)


def representative(weights: Floats, most: int = _JUDGES) -> Ints:
    """A systematic sample of positions, in proportion to the weights."""
    size, total = min(int(np.count_nonzero(weights)), most), np.cumsum(weights)
    return np.searchsorted(total, (np.arange(size) + 0.5) * (total[-1] / size))
