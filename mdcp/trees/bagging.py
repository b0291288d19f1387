"""Extremely randomised trees (Geurts, Ernst and Wehenkel, 2006) with a vector in each leaf."""

from collections.abc import Sequence

import numpy as np

from mdcp import _trees, threads
from mdcp.arrays import Bytes, Floats, Ints, Singles
from mdcp.trees.forest import Forest

# Random splits tried at each level. More follow the data closer, and make the trees more alike.
_CANDIDATES = 8
# The splits are chosen on at most this many rows. The leaves use all.
_SEARCHED_ROWS = 1_024
# Each node is shrunk toward its parent with the weight of this many rows.
_PENALTY = 10.0
# Trees have about this many rows per leaf, within the depths that the kernel allows.
_LEAF_ROWS, _DEPTHS = 4, (3, 8)
_THREADED_ROWS = 1_000


def bag(
    features: Bytes,
    targets: Singles,
    guides: Sequence[Floats],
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
    guides : sequence of (rows,) arrays
        For each guide, ``n_pairs`` pairs of trees choose their splits to predict it.
    units : (rows,)
        A pair of trees divides the units between them, so each row is left out by half the trees.
    pool : array
        The features from which splits are drawn. One that is repeated is drawn more often.
    """
    n, q = targets.shape
    depth = min(max((n // _LEAF_ROWS).bit_length() - 1, _DEPTHS[0]), _DEPTHS[1])
    halves = rng.integers(2, size=(len(guides), n_pairs, units.max() + 1), dtype=np.uint8)
    # Neither tree of a pair may go without rows.
    halves[..., -1] = 1 - halves[..., 0]
    chosen = np.concatenate([halves, 1 - halves], axis=1).take(units, axis=2)
    seeds, singles = rng.integers(1 << 62, size=len(guides)).tolist(), weights.astype(np.float32)
    splits = np.empty((len(guides), 2 * n_pairs, depth, 3), np.int32)
    values = np.empty((len(guides), 2 * n_pairs, 1 << depth, q), np.float32)
    unseen = np.zeros((len(guides), n, q), np.float32)

    def grow(g: int) -> None:
        _trees.grow_random(
            features, pool, guides[g].astype(np.float32), targets, singles, chosen[g], _CANDIDATES,
            _SEARCHED_ROWS, _PENALTY, seeds[g], splits[g], values[g], unseen[g],
        )  # fmt: skip

    with threads.limit(None if n > _THREADED_ROWS else 1):
        threads.run(grow, range(len(guides)))
    pairs = np.float32(len(guides) * n_pairs)
    forest = Forest(np.concatenate(splits), np.concatenate(values) / (2 * pairs))
    return forest, unseen.sum(axis=0) / pairs
