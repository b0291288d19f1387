from mdcp.arrays import Floats, Singles

def spread_out(
    centres: Floats,
    scales: Floats,
    shape: Floats,
    n_roots: int,
    bottom: float,
    top: float,
    reach: float,
    slope: float,
) -> Floats: ...
def invert(below: Singles, thresholds: Floats, shares: Floats) -> Floats: ...
def means(
    knots: Floats, shares: Floats, floor: float, first: float, last: float, ceiling: float
) -> Floats: ...
