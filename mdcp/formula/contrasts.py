"""How the categorical factors of each term are coded, given that models have an intercept."""

from collections.abc import Collection, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from mdcp.errors import FormulaError
from mdcp.formula.terms import Term
from mdcp.frames.cells import listing
from mdcp.frames.encoding import Part
from mdcp.frames.levels import Levels

# Each factor of a block of columns, and whether it drops its reference level.
Coding = tuple[tuple[int, bool], ...]


def plan_codings(terms: Sequence[Term], categorical: Collection[int]) -> list[Coding]:
    """Code the terms so that they span what was asked for, and none repeats another.

    A term spans one margin for each subset of its categorical factors. Terms of low order claim
    theirs first, and a factor keeps all its levels where the margin without it was still free.
    """
    claimed: set[frozenset[int]] = {frozenset()}
    plans: dict[Term, list[Coding]] = {}
    for term in sorted(terms, key=len):
        coded = [factor for factor in term if factor in categorical]
        numeric = dict.fromkeys((factor for factor in term if factor not in categorical), False)
        blocks: list[dict[int, bool]] = []
        for size in range(len(coded) + 1):
            for subset in combinations(coded, size):
                block = numeric | dict.fromkeys(subset, True)
                if frozenset(block) not in claimed:
                    claimed.add(frozenset(block))
                    _absorb(blocks, block)
        plans[term] = [tuple((f, block[f]) for f in term if f in block) for block in blocks]
    return [coding for term in terms for coding in plans[term]]


def _absorb(blocks: list[dict[int, bool]], block: dict[int, bool]) -> None:
    """Add `block`. With the block that lacks one of its reduced factors, it is that one in full."""
    for factor, reduced in block.items():
        rest = {other: value for other, value in block.items() if other != factor}
        if reduced and rest in blocks:
            blocks.remove(rest)
            _absorb(blocks, rest | {factor: False})
            return
    blocks.append(block)


def contrast_part(
    slot: int, sources: tuple[int, ...], label: str, levels: Levels, contrasts: Any
) -> Part:
    """The reduced columns of a factor under the contrasts given to C()."""
    # Imported late, so that a formula without contrasts does not wait for it.
    from formulaic.transforms.contrasts import Contrasts, CustomContrasts

    try:
        if callable(contrasts):
            contrasts = contrasts()
        if not isinstance(contrasts, Contrasts):
            contrasts = CustomContrasts(contrasts)
        matrix = contrasts.get_coding_matrix(list(levels.values), reduced_rank=True)
        weights = np.asarray_chkfinite(matrix, dtype=np.float64).T
    except (ValueError, TypeError, IndexError) as error:
        raise FormulaError(
            f"The contrasts of {label!r} do not fit its levels in the training rows, which are "
            f"{listing(levels.values)}. Name one of those as the reference, or give one weight "
            "for each."
        ) from error
    return Part.coded(slot, sources, label, list(matrix.columns), weights)
