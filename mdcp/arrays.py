"""Names for the array types that cross layers, and the softmax that they all share."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Ints = NDArray[np.intp]
Bools = NDArray[np.bool_]
Bytes = NDArray[np.uint8]
Words = NDArray[np.uint64]


def softmax(scores: Floats) -> Floats:
    """Probabilities from (classes, rows) scores. A row's result is the same alone as in a batch."""
    odds = np.exp(scores - scores.max(axis=0))
    # Class by class, because NumPy sums a lone column in another order than a batch.
    return odds / sum(odds)
