"""The centre and the spread of a standardised outcome: a linear model, corrected by boosting."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from mdcp import trees
from mdcp.arrays import Bytes, Floats, Ints
from mdcp.masks import Blocks
from mdcp.models.base import Rows
from mdcp.models.regression.linear import LinearPart
from mdcp.models.training_set import BinnedDesign, TrainingSet
from mdcp.trees import Bins, Forest, Growth

# The features that follow the design's: the centre, and the linear part's spread.
N_SUMMARIES = 2

# Where a linear model is wrong, trees undo its errors more slowly than they learn afresh. So they
# start from a part of it. At most this share is given up, and no more than the size of its errors.
_MOST_GIVEN_UP = 0.7
# A lower rate fits a little better, with as many more trees.
_RATE = 0.2
_MOST_TREES = 300
# Leaves are shrunk with the weight of this many rows. The sizes of residuals are the noisier.
_CENTRE_PENALTY, _SPREAD_PENALTY = 10.0, 20.0
# An outlier pulls no harder on the centre than the largest of this share of the starting errors,
# and no harder on the spread than a residual of this many times the usual size.
_UNCAPPED, _LARGEST_RATIO = 0.9, 6.0
# The boosted centre's weight against the linear one is drawn toward a half by this many rows.
_BLEND_ROWS = 10.0
# Below this weight, the trees are not worth the time that they take.
_LEAST_WEIGHT = 0.05
# With fewer rows, boosting finds nothing about the spread that the forest does not.
_SPREAD_ROWS = 2_000


@dataclass(frozen=True)
class Located:
    """What `Moments` says of some rows. ``features`` is (columns + summaries, rows)."""

    features: Bytes
    centre: Floats
    log_spread: Floats  # of the linear part
    log_factor: Floats  # by which the trees would change that spread

    def take(self, rows: Ints) -> Self:
        return type(self)(*(array.take(rows, axis=-1) for array in vars(self).values()))


@dataclass(frozen=True)
class Moments:
    """The centre is ``linear_share`` of the linear mean, plus the ``centre_trees``."""

    design: BinnedDesign
    linear: LinearPart | None
    linear_share: float
    centre_trees: Forest
    summary_bins: Bins
    spread_trees: Forest

    @classmethod
    def learn(
        cls, rows: Rows, training: TrainingSet, linear: LinearPart | None
    ) -> tuple[Self, Located]:
        """Also returns held-out answers for the training set. ``rows.y`` is standardised."""
        start, spread = np.zeros(len(training)), np.ones(len(training))
        if linear is not None:
            prepared = linear.prepare(rows.matrix)
            start, spread = linear.by_row(prepared, training.masks, training.source)
            start -= linear.optimism(rows, rows.y)[training.source]
        z = rows.y[training.source]
        growth = Growth(training.depth, _RATE, _CENTRE_PENALTY, _MOST_TREES)
        share, centre_trees, centre = _boost_centre(training, z, start, growth, linear is not None)

        summaries = np.column_stack([centre, np.log(spread)])
        bins = Bins.learn(summaries, training.most_bins)
        features = np.empty((len(training.features) + N_SUMMARIES, len(z)), np.uint8)
        features[:-N_SUMMARIES], features[-N_SUMMARIES:] = training.features, bins(summaries).T
        growth = replace(
            growth, depth=max(growth.depth - 1, 2), penalty=_SPREAD_PENALTY, cap=_LARGEST_RATIO
        )
        spread_trees, log_factor = Forest.empty(), np.zeros(len(z))
        if len(rows) >= _SPREAD_ROWS:
            sizes = np.abs(z - centre) / spread
            sizes /= sizes.mean() + 1e-12
            found = trees.boost(features, sizes, log_factor[None], "gamma", training.folds, growth)
            spread_trees, log_factor = found.forest, found.raw[0]
        moments = cls(training.design, linear, share, centre_trees, bins, spread_trees)
        return moments, Located(features, centre, summaries[:, 1], log_factor)

    def prepare(self, matrix: Floats, binned: bool) -> tuple[Bytes, Floats]:
        """Where no tree will read them, the columns need not be ``binned``."""
        scaled = matrix[:0] if self.linear is None else self.linear.prepare(matrix)
        return self.design.bins(matrix if binned else matrix[:, :0]), scaled

    def __call__(self, prepared: tuple[Bytes, Floats], blocks: Blocks) -> Located:
        features = self.design.features(prepared[0], blocks, N_SUMMARIES)
        centre, log_spread = summaries = np.zeros((N_SUMMARIES, len(blocks.rows)))
        centre += self.centre_trees(features)[0]
        if self.linear is not None:
            means, spread = self.linear(prepared[1], blocks)
            centre += self.linear_share * means[0]
            log_spread += np.log(spread)
        features[-N_SUMMARIES:] = self.summary_bins(summaries.T).T
        return Located(features, centre, log_spread, self.spread_trees(features)[0])


def _boost_centre(
    training: TrainingSet, z: Floats, start: Floats, growth: Growth, is_linear: bool
) -> tuple[float, Forest, Floats]:
    """The share of ``start`` that the centre keeps, the trees to add, and the held-out centre."""
    judges = training.judges()
    errors = (z - start)[judges]
    given_up = min(_MOST_GIVEN_UP, float(errors.std() / (start[judges].std() + 1e-12)))
    growth = replace(
        growth, cap=float(np.sort(np.abs(errors))[int(_UNCAPPED * len(errors))]) + 1e-6
    )
    found = trees.boost(
        training.features, z, (1 - given_up) * start[None], "huber", training.folds, growth
    )
    change, weight = found.raw[0] - start, 1.0
    if is_linear:
        prior, moved = _BLEND_ROWS * errors.var() + 1e-12, change[judges]
        weight = min(float((moved @ errors + prior / 2) / (moved @ moved + prior)), 1.0)
    if weight < _LEAST_WEIGHT:
        return 1.0, Forest.empty(), start
    forest = replace(found.forest, values=found.forest.values * np.float32(weight))
    return 1 - weight * given_up, forest, start + weight * change
