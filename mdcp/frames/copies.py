"""Rows that are used twice: copies within a table, and rows that two tables share.

Equal rows are ordinary in discrete data, so each test here asks whether there are more of them
than chance explains. The tests lean towards chance: ties are left alone unless the evidence is
strong.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import numpy as np
import pandas as pd

from mdcp.arrays import Bools, Floats, Ints, Words
from mdcp.frames.cells import as_floats, distinct
from mdcp.frames.lookup import column
from mdcp.frames.text import parse_number

# The chance of a false alarm that each test allows itself.
_RISK = 1e-4
# A row is distinctive if independent columns would give it fewer twins than this.
_DISTINCTIVE = 0.1
# Columns are not independent, so copies must outnumber the expected ties by this factor.
_MARGIN = 3.0
# Rows that two tables hold more often than this in all are on both sides anyway.
_FEW_TIES = 4
# More hashes would notice a smaller overlap, and make a fit larger and slower.
_MOST_HASHES = 20_000


def copies(frame: pd.DataFrame, names: Sequence[Hashable], rows: Ints | None = None) -> Ints | None:
    """A unit for each of `rows`, which its copies share; None if every row stands alone.

    `names` are the columns in use, the outcome among them. Units count from 0 in order of first
    appearance.
    """
    rows = np.arange(len(frame)) if rows is None else rows
    columns = _columns([frame], names, [rows])
    return None if columns is None else _units(columns)


def shared_rows(
    data: pd.DataFrame,
    calibration: pd.DataFrame,
    names: Sequence[Hashable],
    rows: Ints | None = None,
) -> Bools | None:
    """Mark those of the `rows` of `data` that are also in `calibration`; None if none are."""
    rows = np.arange(len(data)) if rows is None else rows
    n = len(rows)
    columns = _columns([data, calibration], names, [rows, np.arange(len(calibration))])
    if columns is None:
        return None
    ties = _Ties.of(columns)
    own = ties.kind[:n]
    here, there = (np.bincount(part, minlength=len(ties)) for part in (own, ties.kind[n:]))
    both = (here > 0) & (there > 0)
    if not both.any():
        return None
    shared = _same_labels(data.index[rows], calibration.index, ties.kind)
    if not shared.any() and _overlap(here, there):
        shared = _occurrence(own) < there[own]
    shared |= ties.unexplained(both)[own]
    return shared if shared.any() else None


@dataclass(frozen=True, eq=False)
class Fingerprints:
    """Hashes of the rows that made a fit, by which they are known when they come back."""

    hashes: Words

    @classmethod
    def of(cls, values: Floats, y: np.ndarray) -> Self:
        """From (n, d) source values and outcomes. Of known copies, pass one row each."""
        step = 1 + len(y) // _MOST_HASHES
        return cls(np.sort(_hash_rows(values[::step], y[::step])))

    def found_in(self, values: Floats, y: np.ndarray) -> bool:
        """Whether these rows hold more of the fitting rows than fresh ones would."""
        kind, kinds = pd.factorize(np.concatenate([self.hashes, _hash_rows(values, y)]))
        parts = np.split(kind, [len(self.hashes)])
        here, there = (np.bincount(part, minlength=len(kinds)) for part in parts)
        if np.array_equal(here, there):
            # Two samples agree in a count of c with a probability of about 1 / sqrt(4c).
            return bool(np.log(4.0 * here).sum() / 2 > -np.log(_RISK))
        return _overlap(here, there)


@cache
def _multipliers(size: int) -> Words:
    return np.random.default_rng(0).integers(0, 2**64, size, dtype=np.uint64) | np.uint64(1)


def _hash_rows(*columns: np.ndarray) -> Words:
    """Equal for rows that are equal in single precision, as after a trip through a file."""
    with np.errstate(over="ignore"):
        cells = np.column_stack([each.astype(np.float32) for each in columns])
    # NaN and zero each have several bit patterns.
    cells = np.fmax(cells, -np.inf) + np.float32(0)
    return cells.view(np.uint32).astype(np.uint64) @ _multipliers(cells.shape[1])


def _keys(series: pd.Series, rows: Ints) -> Floats:
    """A number for each cell, equal for equal values whatever the dtype, and NaN for a gap."""
    if series.dtype.kind in "fiub":
        return as_floats(series)[rows]
    if series.dtype.kind in "mM":
        moments = series.array[rows]
        unit = f"{series.dtype.kind}8[us]"
        ticks = moments.to_numpy(dtype=unit, na_value=np.array("NaT", unit)).view(np.int64)
        return np.where(moments.isna(), np.nan, ticks)
    codes, values = distinct(series)
    return np.array([_key(value) for value in values])[codes[rows]]


def _key(value: Any) -> float:
    if value is None:
        return np.nan
    number = parse_number(value)
    return float(hash(str(value))) if number is None else number


def _columns(
    frames: list[pd.DataFrame], names: Sequence[Hashable], rows: list[Ints]
) -> list[Floats] | None:
    """The keys of each column, with the frames end to end.

    None if no two rows are equal, or if one of the frames has no part in any tie.
    """
    # A few measurements tell most rows apart. So floats are read first, in growing batches, and
    # the rest are read only if some rows are still tied.
    floats = {name for name, dtype in frames[0].dtypes.items() if dtype.kind == "f"}
    names = sorted(names, key=lambda name: name not in floats)
    source = np.repeat(np.arange(len(frames)), [len(at) for at in rows])
    tied, hashes = np.arange(len(source)), np.zeros(len(source), dtype=np.uint64)
    columns: list[Floats] = []
    while batch := names[len(columns) : 2 * len(columns) + 2]:
        columns += [_joined_keys([column(frame, name) for frame in frames], rows) for name in batch]
        added = _hash_rows(*(keys[tied] for keys in columns[-len(batch) :]))
        hashes = hashes * _multipliers(1) + added
        kind = pd.factorize(hashes)[0]
        again = np.bincount(kind)[kind] > 1
        tied, hashes = tied[again], hashes[again]
        if not np.bincount(source[tied], minlength=len(frames)).all():
            return None
    return columns or None


def _joined_keys(parts: list[pd.Series], rows: list[Ints]) -> Floats:
    """The keys of one column of several frames, which may have stored it in different ways."""
    if len({part.dtype.kind == "M" for part in parts}) > 1:
        parts = [pd.to_datetime(part, errors="coerce", format="mixed", utc=True) for part in parts]
    keys = np.concatenate([_keys(part, at) for part, at in zip(parts, rows, strict=True)])
    if len(parts) == 1:
        return keys
    # Single precision, or a trip through a text file, changes the last digits.
    with np.errstate(over="ignore"):
        return np.where(keys == np.rint(keys), keys, keys.astype(np.float32))


@dataclass(frozen=True, eq=False)
class _Ties:
    """The k different rows of a table.

    `kind` is (n,): which of them each row equals. `codes` is (d, k), with 0 for a gap.
    """

    kind: Ints
    codes: Ints

    @classmethod
    def of(cls, columns: list[Floats]) -> Self:
        codes = np.array([pd.factorize(keys)[0] + 1 for keys in columns])
        kind, kinds = pd.factorize(_multipliers(len(codes)) @ codes.astype(np.uint64))
        example = np.empty(len(kinds), dtype=np.intp)
        example[kind] = np.arange(len(kind))
        return cls(kind, codes[:, example])

    def __len__(self) -> int:
        return self.codes.shape[1]

    def unexplained(self, repeated: Bools) -> Bools:
        """Those of the `repeated` kinds of row that chance cannot explain.

        Chance makes near ties as well as ties, and copying does not. So the rows that differ in
        just one column tell how many ties to expect, however the columns depend on each other.
        """
        k = len(self)
        shares = [np.bincount(codes) / k for codes in self.codes]
        twins = np.full(k, float(k))
        for codes, share in zip(self.codes, shares, strict=True):
            # Gaps come in blocks, so agreeing in one is no evidence.
            twins *= np.append(1.0, share[1:])[codes]
        distinctive = twins < _DISTINCTIVE
        found = repeated & distinctive
        count, expected = int(found.sum()), float(twins[distinctive].sum())
        multipliers = _multipliers(len(self.codes))
        whole = multipliers @ self.codes.astype(np.uint64)
        for codes, share, multiplier in zip(self.codes, shares, multipliers, strict=True):
            if not _exceeds(count, _MARGIN * expected):
                break
            rest = pd.factorize(whole - codes.astype(np.uint64) * multiplier)[0]
            near = np.bincount(rest)[rest[distinctive]] - 1
            agree = min(float(share @ share), 0.5)
            expected += np.minimum(near * agree / (1 - agree), 1).sum() / 2
        return found & _exceeds(count, _MARGIN * expected)


def _exceeds(count: int, expected: float) -> bool:
    """Whether a Poisson count is too large for its mean, by Chernoff's bound."""
    if count <= expected:
        return False
    surprise = count * np.log(count / max(expected, 1e-300)) - count + expected
    return bool(surprise > -np.log(_RISK))


def _units(columns: list[Floats]) -> Ints | None:
    ties = _Ties.of(columns)
    kind, counts = ties.kind, np.bincount(ties.kind)
    # If every count is a multiple of some number, the whole table was repeated that many times.
    times = int(np.gcd.reduce(counts)) if len(ties) > -np.log2(_RISK) else 1
    originals = counts // times
    originals[ties.unexplained(originals > 1)] = 1
    if np.array_equal(originals, counts):
        return None
    return pd.factorize(kind * len(kind) + _occurrence(kind) % originals[kind])[0]


def _occurrence(kind: Ints) -> Ints:
    """How many earlier rows are of each row's kind."""
    return pd.Series(kind).groupby(kind).cumcount().to_numpy()


def _overlap(here: Ints, there: Ints) -> bool:
    """Whether equal rows straddle two tables more often than a random split would make them.

    The arguments count each kind of row in each table. The test is Hoeffding's bound.
    """
    total = here + there
    tied = (total > 1) & (total <= _FEW_TIES)
    if not tied.any():
        return False
    share = here.sum() / total.sum()
    chance = np.mean(1 - share ** total[tied] - (1 - share) ** total[tied])
    seen = np.mean((here[tied] > 0) & (there[tied] > 0))
    if seen <= chance:
        return False
    divergence = seen * np.log(seen / chance)
    if seen < 1:
        divergence += (1 - seen) * np.log((1 - seen) / (1 - chance))
    return bool(tied.sum() * divergence > -np.log(_RISK))


def _same_labels(first: pd.Index, second: pd.Index, kind: Ints) -> Bools:
    """Mark the rows of a first table that a second holds under the same index label.

    Two tables may each be numbered from 0, so this counts only if every label that they share
    has the same values in both, and chance cannot explain that.
    """
    n = len(first)
    label = pd.factorize(first.to_flat_index().append(second.to_flat_index()))[0]
    entry = label * len(kind) + kind
    same = np.isin(entry[:n], entry[n:])
    agreed = np.isin(label[:n][np.isin(label[:n], label[n:])], label[:n][same]).all()
    # Sorted tables agree along whole runs, so each run of equal rows counts once.
    kinds = kind[:n][same]
    runs = kinds[np.diff(kinds, prepend=-1) != 0]
    chance = np.log(np.bincount(kind)[runs] / len(kind)).sum()
    return same & bool(agreed and chance < np.log(_RISK))
