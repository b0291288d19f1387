"""The classes of a categorical outcome."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from mdcp.arrays import Ints
from mdcp.errors import DataError, LimitError
from mdcp.frames import limits, states
from mdcp.frames.cells import clean, distinct, listing, tally
from mdcp.frames.levels import UNSEEN, Levels
from mdcp.frames.sampling import as_series
from mdcp.frames.text import HANDFUL


@dataclass(frozen=True, eq=False)
class Labels:
    """Turns labels into codes and back. `classes` holds them in sorted or category order."""

    classes: pd.Index
    _levels: Levels

    @classmethod
    def learn(cls, series: Any) -> "Labels":
        """Take the classes that occur in a column or array."""
        series = as_series(series, "y")
        counts = tally(*distinct(series))
        declared = isinstance(series.dtype, pd.CategoricalDtype)
        if not declared and _is_continuous(counts):
            raise DataError(
                f"The outcome {series.name!r} looks continuous: it has {len(counts):,} distinct "
                f"numbers ({listing(counts, 3)}). Use regression, or cut it into classes with "
                "pd.cut. If these are classes, give the column the category dtype."
            )
        if len(counts) > limits.MAX_CLASSES:
            raise LimitError(
                f"The outcome {series.name!r} has {len(counts):,} classes, and the limit is "
                f"{limits.MAX_CLASSES}. Merge the rare ones, or use regression for a quantity."
            )
        return cls._of(Levels.of(series, counts), series.dtype.categories if declared else None)

    @classmethod
    def _of(cls, levels: Levels, categories: Any) -> "Labels":
        if categories is None:
            return cls(pd.Index(levels.values, tupleize_cols=False), levels)
        cleaned = list(dict.fromkeys(map(clean, categories)))
        if cleaned != list(categories):
            categories = [value for value in cleaned if value is not None]
        dtype = pd.CategoricalDtype(categories, levels.ordered)
        codes = [code for code, value in enumerate(categories) if clean(value) in levels.values]
        return cls(pd.CategoricalIndex(pd.Categorical.from_codes(codes, dtype=dtype)), levels)

    @property
    def ordered(self) -> bool:
        """Whether the classes are those of an ordered category."""
        return self._levels.ordered

    def encode(self, series: Any) -> Ints:
        """Each row's place in `classes`: -1 for a gap, -2 for any other label."""
        return self._levels.encode(as_series(series, "y"), unknown=UNSEEN)[0]

    def decode(self, codes: Ints) -> Any:
        """The labels of valid codes, as an array of their own type or a Categorical."""
        if isinstance(self.classes, pd.CategoricalIndex):
            return self.classes.array.take(codes)
        return self.classes.to_numpy()[codes]

    def state(self) -> states.State:
        """What `from_state` needs, as JSON values."""
        dtype = self.classes.dtype
        declared = dtype.categories.tolist() if isinstance(dtype, pd.CategoricalDtype) else None
        return self._levels.state() | {
            "categories": declared and list(map(states.label_to_json, declared))
        }

    @classmethod
    @states.reading("classes")
    def from_state(cls, state: states.State) -> "Labels":
        """Check and restore the result of `state`."""
        levels, stored = Levels.from_state(state), state["categories"]
        states.require(0 < len(levels.values) <= limits.MAX_CLASSES, "a wrong number of classes")
        labels = cls._of(levels, None if stored is None else states.labels_from_json(stored))
        states.require(len(labels.classes) == len(levels.values), "a class that is no category")
        return labels


def _is_continuous(counts: dict[Any, int]) -> bool:
    if not all(isinstance(value, int | float) for value in counts):
        return False
    mostly_unique = len(counts) > max(2, sum(counts.values()) / 2)
    many = len(counts) > HANDFUL
    if any(isinstance(value, float) for value in counts):
        return many or mostly_unique
    return many and mostly_unique
