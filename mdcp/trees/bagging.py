"""Extremely randomised trees (Geurts, Ernst and Wehenkel, 2006) with a vector in each leaf."""

import numpy as np

from mdcp import _bagging, threads
from mdcp.arrays import Bytes, Floats, Ints, Singles
from mdcp.trees.forest import Forest

# Random splits tried at each level. More follow the data closer, and make the trees more alike.
_CANDIDATES = 12
# The splits are chosen on at most this many rows. The leaves use all.
_SEARCHED_ROWS = 640
# Each node is shrunk toward its parent with the weight of this many rows.
_PENALTY = 10.0
# Trees have about this many rows per leaf, within the depths that the kernel allows.
_LEAF_ROWS, _DEPTHS = 4, (3, 8)
_THREADED_ROWS = 1_000


def bag(
    features: Bytes,
    targets: Singles,
    guides: Floats,
    *,
    weights: Floats,
    units: Ints,
    pool: Ints,
    n_pairs: int,
    rng: np.random.Generator,
) -> tuple[Forest, Singles]:
    """A forest for the mean of ``targets``, (rows, outputs), and its out-of-bag means.

    Parameters
    ----------
    features : (features, rows)
    guides : (guides, rows)
        The levels of a tree take turns in choosing their split to predict one of these.
    units : (rows,)
        A pair of trees divides the units between them, so each row is left out by half the trees.
    pool : array
        The features from which splits are drawn. One that is repeated is drawn more often.
    """
    n, q = targets.shape
    depth = min(max((n // _LEAF_ROWS).bit_length() - 1, _DEPTHS[0]), _DEPTHS[1])
    half = rng.integers(2, size=(n_pairs, units.max() + 1), dtype=np.uint8)
    # Neither tree of a pair may go without rows.
    half[:, -1] = 1 - half[:, 0]
    chosen, seeds = np.stack([half, 1 - half]).take(units, axis=2), rng.integers(1 << 62, size=2)
    splits = np.empty((2, n_pairs, depth, 3), np.int32)
    values = np.empty((2, n_pairs, 1 << depth, q), np.float32)
    unseen = np.zeros((2, n, q), np.float32)
    singles = guides.astype(np.float32), targets, weights.astype(np.float32)

    def grow(side: int) -> None:
        _bagging.grow_random(
            features, pool, *singles, chosen[side], _CANDIDATES, _SEARCHED_ROWS, _PENALTY,
            int(seeds[side]), splits[side], values[side], unseen[side],
        )  # fmt: skip

    with threads.limit(None if n > _THREADED_ROWS else 1):
        threads.run(grow, range(2))
    forest = Forest(np.concatenate(splits), np.concatenate(values) / np.float32(2 * n_pairs))
    return forest, (unseen[0] + unseen[1]) / np.float32(n_pairs)
