"""Rows given as a dict, a Series or a list of dicts, as a service receives them."""

import functools
import re
from collections.abc import Collection, Hashable, Mapping
from difflib import SequenceMatcher
from typing import Any

import numpy as np
import pandas as pd

from mdcp.errors import DataError
from mdcp.frames.cells import listing
from mdcp.frames.lookup import column_name

# The share of letters that a typo has in common with its name. One wrong in three passes it.
_TYPO_LIKENESS = 0.66
# A long name's typo is a slip or two, and not another word with the same stem.
_TYPO_LETTERS = 2


def is_records(data: Any) -> bool:
    """Whether `data` is one record or a list of them."""
    if isinstance(data, list | tuple):
        return all(isinstance(item, Mapping | pd.Series) for item in data)
    return isinstance(data, Mapping | pd.Series)


def frame_of(
    data: Any, expected: Collection[str] = (), known: Collection[Hashable] = ()
) -> pd.DataFrame:
    """A frame of objects with the `expected` columns, and one for each other key."""
    given = data if isinstance(data, list | tuple) else [data]
    rows = [
        dict(zip(r.index, r.array, strict=True)) if isinstance(r, pd.Series) else r for r in given
    ]
    places = {name: j for j, name in enumerate(expected)}
    place_of_key = {}
    for keys in dict.fromkeys(map(tuple, rows)):
        names = _checked_names(keys, tuple(expected), tuple(known))
        for key, name in zip(keys, names, strict=True):
            place_of_key[key] = places.setdefault(name, len(places))
    cells = np.full((len(rows), len(places)), None, object)
    for line, row in zip(cells, rows, strict=True):
        for key, value in row.items():
            line[place_of_key[key]] = value
    if isinstance(data, Mapping) and any(
        isinstance(value, list | np.ndarray | pd.Series) for value in cells[0, : len(expected)]
    ):
        raise DataError(
            "A dict is read as one row, but this one holds lists. Pass pd.DataFrame(data), or a "
            "list with a dict for each row."
        )
    is_named = isinstance(data, pd.Series) and data.name is not None
    index = pd.Index([data.name]) if is_named else pd.RangeIndex(len(rows))
    return pd.DataFrame(cells, index, _header(tuple(places)), dtype=object, copy=False)


@functools.lru_cache(maxsize=256)
def _header(names: tuple[str, ...]) -> pd.Index:
    return pd.Index(names, dtype=object)


# A service sees the same few sets of keys again and again.
@functools.lru_cache(maxsize=256)
def _checked_names(
    keys: tuple[Hashable, ...], expected: tuple[str, ...], known: tuple[Hashable, ...]
) -> list[str]:
    names = [column_name(key) for key in keys]
    present, familiar = set(names), {*expected, *map(column_name, known)}
    if len(present) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise DataError(f"A record has the key {twice!r} in two spellings. Keep one of them.")
    unknown = [name for name in names if name not in familiar]
    for name in expected:
        if name not in present and (typos := [key for key in unknown if _is_typo(key, name)]):
            raise DataError(
                f"A record has the key {typos[0]!r}, and none called {name!r}. Correct the "
                f"spelling, or add {name!r}: None if that value is missing."
            )
    if expected and names and len(unknown) == len(names):
        raise DataError(
            f"A record has the keys {listing(names)}, but none of the fit's variables: "
            f"{listing(expected, 12)}. Use those as keys, with None for a missing value."
        )
    return names


def _is_typo(key: str, name: str) -> bool:
    key, name = (re.sub(r"[\W_]", "", text.casefold()) for text in (key, name))
    if key == name or (len(name) > 3 and key == name[1:]) or key == name[1::-1] + name[2:]:
        return True
    # Another first letter or another number makes another variable: hdl and ldl, x1 and x2.
    if key[:1] != name[:1] or re.sub(r"\d+", "0", key) == re.sub(r"\d+", "0", name):
        return False
    match = SequenceMatcher(None, key, name)
    shared = sum(block.size for block in match.get_matching_blocks())
    return match.ratio() > _TYPO_LIKENESS and max(len(key), len(name)) - shared <= _TYPO_LETTERS
