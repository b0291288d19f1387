"""The names of missingness patterns, and their order in a table."""

import functools
from collections.abc import Hashable, Iterable, Sequence
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from mdcp import masks
from mdcp.arrays import Bools, Ints, Words
from mdcp.errors import OptionError
from mdcp.frames.cells import FEW_ROWS, listing
from mdcp.frames.lookup import column_name

COMPLETE = "(complete)"
RARE = "(rare)"

_TEXT = pd.Index([], dtype=str).dtype
_BIT_COUNTS = np.array([octet.bit_count() for octet in range(256)], np.uint8)


def _octets(row_masks: Words) -> np.ndarray:
    return np.ascontiguousarray(row_masks, dtype="<u8").view(np.uint8)


@functools.lru_cache(maxsize=256)
def _spellings(variables: tuple[str, ...]) -> np.ndarray:
    """(2, 256): each subset of up to 8 variables, at the start of a name and after a "+"."""
    subsets: list[list[str]] = [[]]
    for variable in variables:
        subsets += [[*subset, variable] for subset in subsets]
    first = ["+".join(subset) for subset in subsets]
    return np.array([first, ["", *(f"+{text}" for text in first[1:])]], object)


def names(row_masks: Words, variables: Sequence[str]) -> np.ndarray:
    """For each mask, its missing variables joined by "+"."""
    if len(row_masks) <= FEW_ROWS:
        gaps = masks.decode(row_masks, len(variables)).tolist()
        return np.array(["+".join(compress(variables, row)) or COMPLETE for row in gaps], object)
    octets = _octets(row_masks)
    labels, started = np.full(len(octets), "", object), np.zeros(len(octets), np.intp)
    for k in range(-(-len(variables) // 8)):
        rows = np.flatnonzero(octets[:, k])
        spellings = _spellings(tuple(variables[8 * k : 8 * k + 8]))
        labels[rows] += spellings[started[rows], octets[rows, k]]
        started[rows] = 1
    labels[started == 0] = COMPLETE
    return labels


def count_missing(row_masks: Words) -> Ints:
    return _BIT_COUNTS[_octets(row_masks)].sum(axis=1, dtype=np.intp)


def order(row_masks: Words, n: np.ndarray) -> Ints:
    """Commonest first, then by fewest gaps. The order of the rows in a frame plays no part."""
    by_mask = np.lexsort(row_masks.T) if row_masks.shape[1] > 1 else np.argsort(row_masks[:, 0])
    rank = count_missing(row_masks) - n.astype(np.int64) * (64 * row_masks.shape[1] + 1)
    return by_mask[np.argsort(rank[by_mask], kind="stable")]


def census(row_masks: Words) -> tuple[Words, Ints]:
    """The distinct masks in table order, and the number of rows with each."""
    ids, first = masks.number(row_masks)
    n = np.bincount(ids, minlength=len(first))
    ranked = order(row_masks[first], n)
    return row_masks[first[ranked]], n[ranked]


def text_column(values: Any, ids: Ints | None = None) -> Any:
    """``values[ids]`` in pandas' usual text type. Each distinct text is converted only once."""
    if ids is not None and len(ids) <= FEW_ROWS:
        values, ids = [values[i] for i in ids.tolist()], None
    if ids is None and len(values) == 1:
        return _one_text(values[0]).copy()
    column = pd.array(values, dtype=_TEXT)
    return column if ids is None else column.take(ids)


# A service names the same few patterns again and again.
@functools.lru_cache(maxsize=1024)
def _one_text(text: str) -> Any:
    return pd.array([text], dtype=_TEXT)


def describe(row_masks: Words, variables: Sequence[str]) -> dict[str, Any]:
    """The ``pattern`` and ``n_missing`` columns for rows with these masks."""
    if len(row_masks) <= FEW_ROWS:
        named = text_column(names(row_masks, variables))
        return {"pattern": named, "n_missing": count_missing(row_masks)}
    ids, first = masks.number(row_masks)
    return {
        "pattern": text_column(names(row_masks[first], variables), ids),
        "n_missing": count_missing(row_masks[first])[ids],
    }


def read(pattern: str | Iterable[Hashable] | None, variables: Sequence[str]) -> Bools:
    """The gaps of a pattern, given by its name or as a list of the missing variables."""
    if pattern is None or (isinstance(pattern, str) and pattern == COMPLETE):
        missing = []
    elif isinstance(pattern, str):
        missing = _split(pattern, variables)
    else:
        missing = [column_name(name) for name in np.atleast_1d(np.array(pattern, object))]
    if unknown := [name for name in missing if name not in variables]:
        raise OptionError(
            f"The pattern names {listing(unknown)}, but the fit's variables are "
            f"{listing(variables, 12)}. Name the missing ones, joined by '+' or in a list."
        )
    return np.array([name in missing for name in variables], bool)


def _split(pattern: str, variables: Sequence[str]) -> list[str]:
    """Cut at each "+", except inside the name of a variable such as "CD4+ count"."""
    pieces, found = pattern.split("+"), []
    while pieces:
        runs = ["+".join(pieces[:k]).strip() for k in range(1, len(pieces) + 1)]
        longest = max((k for k, run in enumerate(runs) if run in variables), default=0)
        found.append(runs[longest])
        del pieces[: longest + 1]
    return found
