from typing import final

import numpy as np
from numpy.typing import NDArray

from mdcp.arrays import Bytes, Floats, Ints, Singles

LOSSES: tuple[str, ...]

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
