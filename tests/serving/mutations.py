"""Changes to a saved fit that keep its file well formed, and so get past the checksum."""

import copy

import numpy as np

ODD_VALUES = [
    *(None, True, False, 0, 1, -1, 2, 3, 9, 64, 255, 10**6, 2**31, 2**62, 10**30),
    *(0.0, 0.5, -2.5, 1e-300, 1e300, -1e308, "inf", "-inf", "", "a", "eval", [], {}, [[]], [0, 1]),
]
ODD_CELLS = [
    0,
    1,
    -1,
    2,
    7,
    255,
    256,
    2**31 - 1,
    -(2**31),
    1e-300,
    1e30,
    1e300,
    -1e308,
    np.inf,
    np.nan,
]


def places(node):
    """Every (container, key) of a tree. Of a long list, only the first few."""
    keys = (
        node if isinstance(node, dict) else range(len(node))[:4] if isinstance(node, list) else ()
    )
    for key in keys:
        yield node, key
        yield from places(node[key])


def pick(rng, items):
    return items[rng.integers(len(items))]


def mutated(tree, rng):
    tree = copy.deepcopy(tree)
    for _ in range(pick(rng, [1, 1, 1, 2, 3])):
        found = list(places(tree))
        arrays = [(node, key) for node, key in found if isinstance(node[key], np.ndarray)]
        if not found:
            break
        if arrays and rng.random() < 0.6:
            pick(rng, [_cells, _cells, _cells, _scale, _scale, _shape, _size])(arrays, rng)
        else:
            pick(rng, [_odd, _odd, _alike, _alike, _swap, _drop])(found, rng)
    return tree


def _cells(arrays, rng):
    node, key = pick(rng, arrays)
    cells = node[key].reshape(-1)
    with np.errstate(all="ignore"):
        value = np.array(pick(rng, ODD_CELLS)).astype(cells.dtype)
    cells[rng.permutation(len(cells))[: pick(rng, [1, 1, len(cells) // 2, len(cells)])]] = value


def _scale(arrays, rng):
    node, key = pick(rng, arrays)
    array, factor = node[key], pick(rng, [-1.0, 2.0, 1e-200, 1e30, 1e150, 1e306])
    with np.errstate(all="ignore"):
        scaled = (array * factor).astype(array.dtype)
    node[key] = pick(rng, [scaled, scaled, rng.permutation(array.ravel()).reshape(array.shape)])


def _shape(arrays, rng):
    node, key = pick(rng, arrays)
    array = node[key]
    with np.errstate(all="ignore"):
        other_type = array.astype(pick(rng, ["f8", "f4", "i8", "i4", "u8", "?"]))
    node[key] = pick(rng, [array.T, array.ravel(), array[None], array[:-1], array[:0], other_type])


def _size(arrays, rng):
    """Change one length wherever it stands, or in one record, so that shapes still agree."""
    owner, key = pick(rng, arrays)
    old, everywhere = pick(rng, owner[key].shape), rng.random() < 0.5
    new = pick(rng, [0, 1, max(old - 1, 0), old + 1, 2 * old])
    for node, key in arrays:
        if everywhere or node is owner:
            node[key] = np.resize(node[key], [new if n == old else n for n in node[key].shape])


def _odd(found, rng):
    node, key = pick(rng, found)
    node[key] = copy.deepcopy(pick(rng, ODD_VALUES))


def _alike(found, rng):
    """Another value of the same type, from the odd ones or from elsewhere in the tree."""
    node, key = pick(rng, found)
    values = [*ODD_VALUES, *(other[at] for other, at in found)]
    node[key] = copy.deepcopy(pick(rng, [v for v in values if type(v) is type(node[key])]))


def _swap(found, rng):
    (node, key), (other, at) = pick(rng, found), pick(rng, found)
    node[key] = copy.deepcopy(other[at])


def _drop(found, rng):
    node, key = pick(rng, found)
    if isinstance(node, list) and rng.random() < 0.5:
        node.append(copy.deepcopy(node[key]))
    else:
        del node[key]
