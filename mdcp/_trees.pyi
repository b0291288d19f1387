from typing import final

import numpy as np
from numpy.typing import NDArray

from mdcp.arrays import Bytes, Floats, Ints, Singles, Words

LOSSES: tuple[str, ...]

def place_edges(ordered: Floats, shares: Floats, edges: Floats) -> None: ...
def digitise(values: Floats, edges: Floats, out: Bytes) -> None: ...
def gather(
    binned: Bytes, sources: Words, masks: Words, offsets: Ints, rows: Ints, out: Bytes
) -> None: ...
def score(features: Bytes, splits: NDArray[np.int32], values: Singles, total: Singles) -> None: ...

@final
class Grower:
    def __init__(
        self,
        features: Bytes,
        n_bins: Ints,
        y: Singles,
        weights: Singles,
        raw: Singles,
        train: Ints,
        loss: str,
        n_sampled: int,
        n_tried: int,
        slots: int,
        depth: int,
        rate: float,
        penalty: float,
        cap: float,
        seed: int,
    ) -> None: ...
    def grow(self, splits: NDArray[np.int32], values: Singles) -> None: ...
    def judge(self, rows: Ints, weights: Floats) -> float: ...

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
