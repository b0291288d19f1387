from mdcp.arrays import Floats, Ints

def kth_smallest(values: Floats, offsets: Ints, ranks: Ints) -> Floats: ...
def accumulate(table: Floats, offsets: Ints) -> None: ...
def search(table: Floats, offsets: Ints, column: int, blocks: Ints, values: Floats) -> Ints: ...
def interval_ends(
    table: Floats,
    offsets: Ints,
    first: Ints,
    views: Ints,
    grid: Floats,
    knots: Floats,
    need: Floats,
    hull: bool,
    out: Floats,
) -> None: ...
def venn_abers(
    points: Floats, offsets: Ints, blocks: Ints, places: Ints, scores: Floats, own_weights: Floats
) -> Floats: ...
