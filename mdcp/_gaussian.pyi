from mdcp.arrays import Floats, Ints, Words

def complete(
    covariance: Floats,
    precision: Floats,
    pulls: Floats,
    sources: Words,
    x: Floats,
    classes: Ints,
    weights: Floats,
    masks: Words,
    offsets: Ints,
    cross: Floats | None,
    sums: Floats | None,
) -> None: ...
def project(
    covariance: Floats,
    precision: Floats,
    forms: Floats,
    covaried: Floats,
    sources: Words,
    x: Floats,
    masks: Words,
    offsets: Ints,
    rows: Ints,
    mean: Floats,
    variance: Floats,
) -> None: ...
def totals(values: Floats, labels: Ints, count: int, weights: Floats) -> Floats: ...
def summarise(x: Floats) -> Floats: ...
def rescale(
    x: Floats, rows: Ints, centre: Floats, factor: Floats, bound: float, out: Floats
) -> None: ...
