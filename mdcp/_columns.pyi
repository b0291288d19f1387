import numpy as np

from mdcp.arrays import Bytes, Floats, Ints

def interleave(
    columns: list[np.ndarray],
    rows: Ints,
    indicators: list[range | None],
    matrix: Floats,
    missing: Bytes,
) -> None: ...
