from mdcp.arrays import Floats, Ints, Words

def fill(
    loadings: Floats,
    noise: Floats,
    weights: Floats,
    information: Floats,
    sources: Words,
    x: Floats,
    masks: Words,
    offsets: Ints,
) -> None: ...
def project(
    loadings: Floats,
    noise: Floats,
    weights: Floats,
    information: Floats,
    forms: Floats,
    sources: Words,
    x: Floats,
    masks: Words,
    offsets: Ints,
    rows: Ints,
    mean: Floats,
    variance: Floats,
) -> None: ...
