"""Columns that are read as codes into a fixed list of levels."""

import unicodedata
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray

from mdcp.arrays import Floats, Ints
from mdcp.caching import cached
from mdcp.errors import DataWarning, LimitError, warn
from mdcp.frames import limits, states
from mdcp.frames.cells import clean, distinct, in_formula, is_mark, listing, tally, written
from mdcp.frames.text import parse_number, parse_truth

GAP = -1
UNSEEN = -2
# No id is longer, and Python refuses to convert thousands of digits.
_MOST_DIGITS = 100


class Levels:
    """Matches cells to known levels: exactly, or else loosely if only one level fits.

    `examples` holds a cell of each level as the user wrote it, in the column's own dtype.
    """

    examples: ExtensionArray | None = None

    def __init__(self, values: Iterable[Any], ordered: bool = False) -> None:
        self.values = tuple(values)
        self.ordered = ordered
        self._exact = {value: code for code, value in enumerate(self.values)} | {None: GAP}

    @cached
    def _loose(self) -> dict[Any, int]:
        codes: dict[Any, int] = {}
        for code, key in enumerate(map(_loose_key, self.values)):
            codes[key] = UNSEEN if key in codes else code
        return codes

    @cached
    def dtype(self) -> pd.CategoricalDtype:
        """The category dtype of these levels."""
        return pd.CategoricalDtype(pd.Index(self.values, tupleize_cols=False), self.ordered)

    @classmethod
    def learn(cls, series: pd.Series, rows: Ints | None = None) -> "Levels":
        """Take the levels that occur in `rows` of a predictor."""
        return cls.from_distinct(series, *distinct(series), rows)

    @classmethod
    def from_distinct(
        cls, series: pd.Series, codes: Ints, values: list[Any], rows: Ints | None
    ) -> "Levels":
        """As `learn`, given the result of `distinct(series)`."""
        counts = tally(codes if rows is None else codes[rows], values)
        _check_size(series.name, counts)
        levels = cls.of(series, counts)
        row_of_code = np.full(len(values), -1)
        row_of_code[codes] = np.arange(len(codes))
        row_of = {v: row for v, row in zip(values, row_of_code.tolist(), strict=True) if row >= 0}
        levels.examples = series.array.take([row_of[value] for value in levels.values])
        return levels

    @classmethod
    def of(cls, series: pd.Series, present: Iterable[Any]) -> "Levels":
        """Put the cleaned values `present` in the column's category order, or else sort them."""
        dtype = series.dtype
        if isinstance(dtype, pd.CategoricalDtype):
            found = set(present)
            order = dict.fromkeys(map(clean, dtype.categories.tolist()))
            levels = cls([value for value in order if value in found], bool(dtype.ordered))
        else:
            levels = cls(sorted(present, key=_sort_key))
        _warn_suspect(series.name, levels.values)
        return levels

    def code(self, value: Any) -> int:
        """The code of one cleaned value."""
        if (code := self._exact.get(value)) is not None:
            return code
        return GAP if is_mark(value) else self._loose.get(_loose_key(value), UNSEEN)

    def encode(self, series: pd.Series, unknown: int = GAP) -> tuple[Ints, list[Any]]:
        """Return each row's code, and the values that match no level and got code `unknown`."""
        codes, values = written(series)
        known = [self.code(value) for value in values]
        unseen = []
        if UNSEEN in known:
            unseen = list({v: 0 for v, code in zip(values, known, strict=True) if code == UNSEEN})
            known = [unknown if code == UNSEEN else code for code in known]
        return np.array(known, dtype=np.intp)[codes], unseen

    def restore(self, codes: Ints) -> pd.Series:
        """Undo `encode`. Only ordered levels need the category dtype, to be compared."""
        labels = pd.Series(pd.Categorical.from_codes(codes, dtype=self.dtype))
        return labels if self.ordered else pd.Series(labels.to_numpy())

    def as_given(self, values: Floats) -> pd.Series:
        """Codes, with NaN for gaps, in the spelling and the dtype of the training column."""
        codes = np.where(np.isnan(values), GAP, values).astype(np.intp)
        if self.examples is None:
            return self.restore(codes)
        cells = self.examples.take(codes, allow_fill=True)
        return pd.Series(cells, dtype=cells.dtype)

    def state(self) -> states.State:
        """What `from_state` needs, as JSON values."""
        return {"levels": list(map(states.label_to_json, self.values)), "ordered": self.ordered}

    @classmethod
    @states.reading("levels")
    def from_state(cls, state: states.State) -> "Levels":
        """Check and restore the result of `state`."""
        states.require(len(state["levels"]) <= limits.MAX_LEVELS, "too many levels")
        return cls(states.labels_from_json(state["levels"]), state["ordered"] is True)


def _loose_key(value: Any) -> Any:
    """Equal for "Male" and "MALE", for 2 and "2.0", and for 0.1 in 32 and in 64 bits."""
    if isinstance(value, int):
        return value
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    if isinstance(value, str) and value.isdecimal() and len(value) < _MOST_DIGITS:
        return int(value)
    number = parse_number(value)
    if number is not None:
        if number.is_integer() or abs(number) > 1e30:
            return number
        return float(np.float32(number))
    if isinstance(value, str):
        truth = parse_truth(value)
        return value.casefold() if truth is None else truth
    return value


def _spelling(text: str) -> str:
    """Equal for labels that a reader would take for one: "No", "NO" and "No."."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    return " ".join(folded.split()).rstrip(".") or folded


def _sort_key(value: Any) -> tuple[int, float, str]:
    number = parse_number(value)
    return (1, 0.0, str(value)) if number is None else (0, number, str(value))


def _check_size(name: Hashable, counts: dict[Any, int]) -> None:
    size, rows = len(counts), sum(counts.values())
    if size > limits.IDENTIFIER_LEVELS and size > limits.IDENTIFIER_SHARE * rows:
        problem = f"{size:,} levels in {rows:,} training rows, so it looks like an identifier"
    elif size > limits.MAX_LEVELS:
        problem = f"{size:,} levels, and the limit is {limits.MAX_LEVELS:,}"
    else:
        return
    raise LimitError(
        f"Column {name!r} has {problem}: {listing(counts, 3)}. Leave it out "
        f"(y ~ . - {in_formula(name)}), pass it as groups=, or merge its rare levels."
    )


def _warn_suspect(name: Hashable, values: Sequence[Any]) -> None:
    spellings: dict[str, list[str]] = {}
    for value in values:
        if isinstance(value, str):
            spellings.setdefault(_spelling(value), []).append(value)
    twins = [value for group in spellings.values() if len(group) > 1 for value in group]
    if twins:
        warn(
            f"Column {name!r} has levels that differ only in letter case or typing: "
            f"{listing(twins, 6)}. They are kept apart. To merge them, use .str.lower() or "
            ".replace(...) on the column.",
            DataWarning,
        )
