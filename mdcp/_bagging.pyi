import numpy as np
from numpy.typing import NDArray

from mdcp.arrays import Bytes, Ints, Singles

def grow_random(
    features: Bytes,
    pool: Ints,
    guides: Singles,
    targets: Singles,
    weights: Singles,
    chosen: Bytes,
    n_candidates: int,
    most_searched: int,
    penalty: float,
    seed: int,
    splits: NDArray[np.int32],
    values: Singles,
    unseen: Singles,
) -> None: ...
