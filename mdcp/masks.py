"""Masks of missing variables: encoding, grouping by pattern, and subset search.

A mask is a row of 64-bit words with one bit per source variable, set where it is missing.
a ⊆ b means that b lacks all that a lacks.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mdcp import _kernels, threads
from mdcp.arrays import Bools, Floats, Ints, Words

_ROWS_PER_TASK = 1 << 15
_WORDS_PER_TASK = 1 << 23


def encode(missing: Bools) -> Words:
    """Pack an (n, d) table of gaps into (n, words) masks. There is always at least one word."""
    flags = np.ascontiguousarray(missing, dtype=bool).view(np.uint8)
    masks = np.empty((len(flags), max(1, -(-flags.shape[1] // 64))), np.uint64)
    threads.run(
        lambda span: _kernels.encode(flags[span], masks[span]),
        threads.spans(len(flags), _ROWS_PER_TASK),
    )
    return masks


def decode(masks: Words, n_variables: int) -> Bools:
    """Unpack masks into an (n, d) table of gaps."""
    octets = np.ascontiguousarray(masks, dtype="<u8").view(np.uint8)
    return np.unpackbits(octets, axis=1, count=n_variables, bitorder="little").view(bool)


def offsets_of(sizes: Ints) -> Ints:
    """Where consecutive blocks of these sizes start, followed by the total."""
    offsets = np.zeros(len(sizes) + 1, np.intp)
    np.cumsum(sizes, out=offsets[1:])
    return offsets


def ranges(starts: Ints, sizes: Ints) -> Ints:
    """``range(start, start + size)`` for each pair, joined."""
    offsets = offsets_of(sizes)
    return np.repeat(starts - offsets[:-1], sizes) + np.arange(offsets[-1])


def inverse(order: Ints) -> Ints:
    """The permutation that undoes ``order``."""
    position = np.empty_like(order)
    position[order] = np.arange(len(order))
    return position


def number(keys: Words) -> tuple[Ints, Ints]:
    """Number the distinct rows as they first appear. Return each row's number, and the firsts."""
    keys = np.ascontiguousarray(keys)
    spans = threads.spans(len(keys), _ROWS_PER_TASK)
    if len(spans) <= 1:
        return _kernels.number(keys)
    local_ids, local_firsts = zip(
        *threads.run(lambda span: _kernels.number(keys[span]), spans), strict=True
    )
    firsts = np.concatenate([f + s.start for f, s in zip(local_firsts, spans, strict=True)])
    merged, first = _kernels.number(keys[firsts])
    starts = offsets_of(np.array([len(f) for f in local_firsts]))[:-1]
    ids = [merged[start + local] for start, local in zip(starts, local_ids, strict=True)]
    return np.concatenate(ids), firsts[first]


def arrange(ids: Ints, count: int) -> tuple[Ints, Ints]:
    """The stable order that sorts ids in ``range(count)``, and where each id's block starts."""
    return _kernels.arrange(np.ascontiguousarray(ids, dtype=np.intp), count)


def keyed(masks: Words, *labels: np.ndarray) -> Words:
    """Masks with further columns, so that ``number`` also tells these labels apart."""
    return np.concatenate([masks, *(label[:, None].astype(np.uint64) for label in labels)], axis=1)


@dataclass(frozen=True)
class Blocks:
    """Rows in consecutive blocks, each block under one mask. A row may be in many blocks."""

    masks: Words
    offsets: Ints
    rows: Ints

    def __len__(self) -> int:
        return len(self.masks)

    @property
    def sizes(self) -> Ints:
        return self.offsets[1:] - self.offsets[:-1]

    @property
    def block_of(self) -> Ints:
        """The block of each entry of ``rows``."""
        return np.arange(len(self)).repeat(self.sizes)

    def part(self, span: slice) -> Self:
        """A run of consecutive blocks, without a copy."""
        offsets = self.offsets[span.start : span.stop + 1]
        rows = self.rows[offsets[0] : offsets[-1]]
        return type(self)(self.masks[span], offsets - offsets[0], rows)

    def where(self, chosen: Bools) -> Self:
        return self if chosen.all() else self.take(np.flatnonzero(chosen))

    def take(self, blocks: Ints) -> Self:
        sizes = self.sizes[blocks]
        rows = self.rows[ranges(self.offsets[blocks], sizes)]
        return type(self)(self.masks[blocks], offsets_of(sizes), rows)

    def cut(self, most: int) -> tuple[Self, Ints]:
        """Split blocks longer than ``most``. Also return the block that each piece came from."""
        if len(self.rows) <= most:
            return self, np.arange(len(self))
        pieces = np.maximum(-(-self.sizes // most), 1)
        source = np.repeat(np.arange(len(self)), pieces)
        starts = self.offsets[source] + most * ranges(np.zeros_like(pieces), pieces)
        return type(self)(self.masks[source], np.append(starts, len(self.rows)), self.rows), source

    def batches(self, size: int, per_block: int = 0) -> list[Self]:
        """The same rows in the same order, in non-empty parts of less than twice ``size``.

        Each block counts as ``per_block`` further rows.
        """
        if len(self.rows) + per_block * len(self) < 2 * size:
            return [self] if len(self.rows) else []
        blocks, _ = self.cut(size)
        parts = map(blocks.part, threads.spans_by_cost(blocks.sizes + per_block, size))
        return [part for part in parts if len(part.rows)]


def group_by(masks: Words, *labels: np.ndarray) -> tuple[Blocks, Ints]:
    """A block of row numbers per distinct mask and labels, as they first appear; and the firsts."""
    if len(masks) == 1:
        return singly(masks), np.zeros(1, np.intp)
    ids, first = number(keyed(masks, *labels) if labels else masks)
    order, offsets = arrange(ids, len(first))
    return Blocks(masks[first], offsets, order), first


def group(masks: Words) -> Blocks:
    """One block of row numbers per distinct mask, in order of first appearance."""
    return group_by(masks)[0]


def singly(masks: Words, rows: Ints | None = None) -> Blocks:
    """One block per mask, each with one row: by default the row in the same position."""
    offsets = np.arange(len(masks) + 1)
    return Blocks(masks, offsets, offsets[:-1] if rows is None else rows)


def find(known: Words, masks: Words) -> Ints:
    """The position of each mask among the distinct masks ``known``, or -1."""
    ids = number(np.concatenate([known, masks]))[0][len(known) :]
    return np.where(ids < len(known), ids, -1)


class SubsetIndex:
    """Finds the rows whose mask fits inside a given one, 64 rows per machine instruction."""

    def __init__(self, masks: Words, n_variables: int) -> None:
        self.n_rows = len(masks)
        has = np.ones((n_variables + 1, len(masks)), bool)
        has[:-1] = ~decode(masks, n_variables).T
        self._observed = encode(has)

    def _spans(self, masks: Words) -> list[slice]:
        return threads.spans(len(masks), _WORDS_PER_TASK // self._observed.size)

    def count(self, masks: Words, extra: int = 0, most: int | None = None) -> Ints:
        """How many rows lack at most ``extra`` variables beyond each mask, up to ``most``."""
        counts = np.full(len(masks), self.n_rows if most is None else most, np.intp)
        threads.run(
            lambda span: _kernels.subsets(self._observed, masks[span], extra, counts[span], None),
            self._spans(masks),
        )
        return counts

    def select(self, masks: Words, counts: Ints, extra: int = 0) -> Blocks:
        """The first ``counts`` of those rows, for each mask; fewer if there are not so many."""
        found = np.array(counts, np.intp)
        rows = np.empty(found.sum(), np.intp)
        _kernels.subsets(self._observed, masks, extra, found, rows)
        offsets = offsets_of(found)
        return Blocks(masks, offsets, rows[: offsets[-1]])

    def grow(
        self, masks: Words, ranking: Ints, worth: Floats, fewest: int, plenty: int
    ) -> tuple[Words, Ints]:
        """Add variables to each mask so that more rows fit inside it, and count those rows.

        Variables are visited in the order of ``ranking``. One stays observed if that leaves
        ``plenty`` of rows, or leaves ``fewest`` and raises 1 / rows by at most its ``worth``.
        """
        grown, counts = masks.copy(), np.empty(len(masks), np.intp)
        threads.run(
            lambda s: _kernels.grow(
                self._observed, grown[s], ranking, worth, fewest, plenty, counts[s]
            ),
            self._spans(masks),
        )
        return grown, counts
