"""How the categorical factors of each term are coded, given that models have an intercept."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from types import SimpleNamespace
from typing import Any

import numpy as np

from mdcp.arrays import Floats
from mdcp.errors import FormulaError
from mdcp.formula import bases
from mdcp.formula.terms import Term
from mdcp.frames.cells import clean, listing
from mdcp.frames.encoding import Part
from mdcp.frames.levels import Levels

# Each factor of a block of columns, and whether it drops its reference level.
Coding = tuple[tuple[int, bool], ...]
# The names of some columns, and their (columns, levels) weights.
Weights = tuple[Sequence[Any], Floats]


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


@dataclass(frozen=True)
class Contrasts:
    """A scheme of weights. A formula may give it settings by calling it: `Treatment("a")`."""

    scheme: Callable[..., Weights]
    args: tuple[Any, ...] = ()
    keywords: Mapping[str, Any] = field(default_factory=dict)

    def __call__(self, *args: Any, **keywords: Any) -> "Contrasts":
        return Contrasts(self.scheme, args, keywords)


def contrast_part(
    slot: int, sources: tuple[int, ...], label: str, levels: Levels, contrasts: Any
) -> Part:
    """The reduced columns of a factor under the contrasts given to C()."""
    if not isinstance(contrasts, Contrasts):
        contrasts = Contrasts(_custom, (contrasts,))
    try:
        names, weights = contrasts.scheme(levels, *contrasts.args, **contrasts.keywords)
        weights = np.asarray_chkfinite(weights, np.float64).reshape(len(names), len(levels.values))
    except (ValueError, TypeError, IndexError) as error:
        raise FormulaError(
            f"The contrasts of {label!r} do not fit its levels in the training rows, which are "
            f"{listing(levels.values)}. Name one of those as the reference, or give one weight "
            "for each."
        ) from error
    return Part.coded(slot, sources, label, names, weights)


def _treatment(levels: Levels, reference: Any = None, *, base: Any = None) -> Weights:
    reference = base if reference is None else reference
    left_out = 0 if reference is None else levels.code(clean(reference))
    kept = [code for code in range(len(levels.values)) if code != left_out]
    if left_out < 0:
        raise ValueError("the reference is no level")
    return [levels.values[code] for code in kept], np.eye(len(levels.values))[kept]


def _last_as_reference(levels: Levels, base: Any = None) -> Weights:
    return _treatment(levels, levels.values[-1] if base is None else base)


def _sum(levels: Levels) -> Weights:
    k = len(levels.values)
    return levels.values[:-1], np.eye(k)[:-1] - np.eye(k)[-1]


def _helmert(levels: Levels, reverse: bool = True, scale: bool = False) -> Weights:
    """Each level against those before it, or unless `reverse` against those after it."""
    k = len(levels.values)
    weights = (np.diag(np.arange(k)) - np.tri(k, k, -1))[1:]
    if scale:
        weights /= np.arange(2, k + 1)[:, None]
    return (levels.values[1:], weights) if reverse else (levels.values[:-1], weights[::-1, ::-1])


def _diff(levels: Levels, backward: bool = True) -> Weights:
    """Each level against the one before it, or unless `backward` against the one after it."""
    k = len(levels.values)
    weights = np.arange(1, k)[:, None] / k - np.tri(k - 1, k)
    return (levels.values[1:], weights) if backward else (levels.values[:-1], -weights)


def _poly(levels: Levels, scores: Sequence[float] | None = None) -> Weights:
    k = len(levels.values)
    x = np.asarray(range(k) if scores is None else scores, dtype=np.float64)
    names = [".L", ".Q", ".C", *(f"^{degree}" for degree in range(4, k))]
    return names[: k - 1], bases.polynomials(x, *bases.poly(x, k - 1)[1:]).T


def _custom(levels: Levels, contrasts: Any, names: Sequence[Any] | None = None) -> Weights:
    """A matrix with a row for each level, or a dict with the weights of each column."""
    if isinstance(contrasts, Mapping):
        return list(contrasts), np.array(list(contrasts.values()))
    weights = np.asarray(contrasts).T
    return range(1, len(np.atleast_2d(weights)) + 1) if names is None else names, weights


_SCHEMES: dict[str, Callable[..., Weights]] = {
    **{"treatment": _treatment, "sum": _sum, "helmert": _helmert, "diff": _diff, "poly": _poly},
    **{"SAS": _last_as_reference, "custom": _custom},
}
CONTRASTS: dict[str, Any] = {
    "contr": SimpleNamespace(**{name: Contrasts(scheme) for name, scheme in _SCHEMES.items()}),
    **{
        name: Contrasts(_SCHEMES[name.lower()])
        for name in ("Treatment", "Sum", "Helmert", "Diff", "Poly")
    },
}
