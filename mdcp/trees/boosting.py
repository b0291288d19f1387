"""Gradient boosting on several folds at once, stopped by their held-out loss."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from mdcp import _boosting, _trees, threads
from mdcp.arrays import Bytes, Floats, Ints, Singles
from mdcp.trees.forest import Forest

# Each tree sees these shares of the rows and the features, within these limits. Less is faster and
# overfits less, but needs more trees.
_ROW_SHARE, _ROWS = 0.6, (8_192, 32_768)
_FEATURE_SHARE, _FEATURES = 0.5, (3, 48)
_TREES_PER_CHECK = 10
# A check counts as progress if it adds this share of the gain so far.
_LEAST_PROGRESS = 0.002
# Boosting stops after this many trees without progress, or this share of those kept.
_PATIENCE, _PATIENCE_SHARE = 20, 0.25
# Below this many cells a tree, handing work to a thread takes longer than the work.
_THREADED_CELLS = 10_000


# "huber" is squared up to a cap, and linear beyond. "gamma" fits the log of a positive mean.
Loss = Literal["huber", "gamma", "logistic", "softmax"]


@dataclass(frozen=True)
class Growth:
    depth: int
    rate: float
    penalty: float  # added to each leaf's curvature
    most_trees: int
    cap: float = math.inf  # on the residual under "huber", and on the ratio under "gamma"


@dataclass(frozen=True)
class Folds:
    """Fold k < ``count`` trains on the rows outside ``part`` k, and is judged on those inside."""

    part: Ints
    count: int
    weights: Floats  # in training
    checks: Floats  # in the held-out loss
    seed: int


@dataclass(frozen=True)
class Boosted:
    forest: Forest
    raw: Floats  # (outputs, rows); a held-out row's comes from the fold that did not see it


def boost(
    features: Bytes, y: np.ndarray, start: Floats, loss: Loss, folds: Folds, growth: Growth
) -> Boosted:
    """Boost each fold from ``start``, (outputs, rows), and average the folds.

    ``features`` is (features, rows). All folds stop together, where their joint held-out loss is
    least. That may be before the first tree.
    """
    width = len(features)
    # Adding 1 wraps the missing byte round to 0.
    n_bins = (features + np.uint8(1)).max(axis=1, initial=1).astype(np.intp)
    slots = 1 << int(n_bins.max(initial=1)).bit_length()
    n_tried = min(width, _within(_FEATURE_SHARE * width, _FEATURES))
    target, weights = y.astype(np.float32), folds.weights.astype(np.float32)
    most_trees = growth.most_trees if width and folds.part.any() else 0
    splits = np.empty((folds.count, most_trees, growth.depth, 3), np.int32)
    values = np.empty((folds.count, most_trees, 1 << growth.depth, len(start)), np.float32)

    raws: list[Singles] = []
    growers, judged, checks = [], [], []
    for k in range(folds.count):
        train = (folds.part != k).nonzero()[0]
        n_sampled = min(math.ceil(_ROW_SHARE * len(train)), _within(len(train) / 8, _ROWS))
        raws.append(np.array(start.T, np.float32, order="C"))
        growers.append(
            _boosting.Grower(
                features, n_bins, target, weights, raws[k], train, loss,
                n_sampled, n_tried, slots, growth.depth, growth.rate, growth.penalty,
                growth.cap,
                folds.seed * 1_000_003 + 7_919 * k + 1,
            )
        )  # fmt: skip
        judged.append(((folds.part == k) & (folds.checks > 0)).nonzero()[0])
        checks.append(folds.checks[judged[k]])

    def grow(span: slice, k: int) -> float:
        """Add these trees to a fold, and return its held-out loss."""
        growers[k].grow(splits[k, span], values[k, span])
        return growers[k].judge(judged[k], checks[k])

    kept = done = 0
    first = best = sum(grow(slice(0), k) for k in range(folds.count))
    with threads.limit(None if len(y) * n_tried > _THREADED_CELLS else 1):
        while done < most_trees and done - kept < max(_PATIENCE, _PATIENCE_SHARE * kept):
            span = slice(done, min(done + _TREES_PER_CHECK * (1 + done // 100), most_trees))
            done, now = span.stop, sum(threads.run(partial(grow, span), range(folds.count)))
            if best - now > _LEAST_PROGRESS * (first - best):
                kept, best = done, now

    for k, raw in enumerate(raws):
        _trees.score(features, splits[k, kept:done], -values[k, kept:done], raw)
    out = sum(raws[1:], raws[0].astype(float)) / folds.count
    for k, raw in enumerate(raws):
        np.copyto(out, raw, where=(folds.part == k)[:, None])
    forest = Forest(
        np.concatenate(splits[:, :kept]), np.concatenate(values[:, :kept]) / np.float32(folds.count)
    )
    return Boosted(forest, np.ascontiguousarray(out.T) if kept else start)


def _within(wanted: float, limits: tuple[int, int]) -> int:
    return min(max(math.ceil(wanted), limits[0]), limits[1])
