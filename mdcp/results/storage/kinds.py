"""The kinds of field in a stored record. Each is checked alike when it is saved and loaded.

A *scope* holds, by name, the earlier fields of a record and of the records around it, and the sizes
of their arrays. A *size* is a whole number, a name, or a sum of them such as ``"p+d+1"``. The first
array to use a name fixes it for the rest of its record.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any, Literal

import numpy as np

from mdcp.arguments import is_a
from mdcp.errors import DataError, OptionError, StorageError
from mdcp.frames.states import label_from_json, label_to_json, require

Scope = dict[str, Any]
Size = int | str


def size_of(size: Size, scope: Scope) -> int:
    return sum(scope[term] if term.isidentifier() else int(term) for term in str(size).split("+"))


class Kind:
    """By default a value is stored as it is."""

    def write(self, value: Any, scope: Scope) -> Any:
        return self.read(value, scope)

    def read(self, stored: Any, scope: Scope) -> Any:
        raise NotImplementedError


@dataclass(frozen=True)
class Plain(Kind):
    """Text, or a truth value."""

    type: type

    def write(self, value: Any, scope: Scope) -> Any:
        return self.read(np.asarray(value).item() if self.type is bool else str(value), scope)

    def read(self, stored: Any, scope: Scope) -> Any:
        require(type(stored) is self.type, f"is no {self.type.__name__}")
        return stored


class Label(Kind):
    """A column's name or a level, of any type that a table's cell may have."""

    def write(self, value: Any, scope: Scope) -> Any:
        return label_to_json(value)

    def read(self, stored: Any, scope: Scope) -> Any:
        return label_from_json(stored)


@dataclass(frozen=True)
class Whole(Kind):
    least: float = 0
    most: float = 2**62

    def read(self, stored: Any, scope: Scope) -> int:
        require(is_a(stored, Integral), "is not whole")
        require(self.least <= stored <= self.most, "is out of range")
        return int(stored)


@dataclass(frozen=True)
class Number(Kind):
    """Never NaN. JSON has no infinity, so one that is allowed is stored as "inf" or "-inf"."""

    least: float = -math.inf
    most: float = math.inf
    infinite: bool = False

    def write(self, value: Any, scope: Scope) -> float | str:
        number = self.read(value, scope)
        return number if math.isfinite(number) else str(number)

    def read(self, stored: Any, scope: Scope) -> float:
        require(isinstance(stored, Real) or str(stored) in ("inf", "-inf"), "is no number")
        number = float(stored)
        require(self.least <= number <= self.most, "is out of range")
        require(self.infinite or math.isfinite(number), "is infinite")
        return number


@dataclass(frozen=True)
class Array(Kind):
    """Cells are at ``least`` that size, ``below`` that size, and finite unless ``also`` says."""

    dtype: str
    shape: tuple[Size, ...]
    least: float | None = None
    below: Size | None = None
    also: Literal["", "inf", "NaN", "inf or NaN"] = ""

    def write(self, value: Any, scope: Scope) -> np.ndarray:
        return self.read(np.asarray(value).astype(self.dtype, casting="safe", copy=False), scope)

    def read(self, stored: Any, scope: Scope) -> np.ndarray:
        require(isinstance(stored, np.ndarray), "is no array")
        require(stored.dtype == self.dtype, f"holds {stored.dtype}, not {self.dtype}")
        require(stored.ndim == len(self.shape), f"has the shape {stored.shape}")
        for size, found in zip(self.shape, stored.shape, strict=True):
            if isinstance(size, str) and size.isidentifier():
                scope.setdefault(size, found)
            require(found == size_of(size, scope), f"has the shape {stored.shape}")
        if stored.dtype.kind == "f":
            require("NaN" in self.also or not np.isnan(stored).any(), "holds NaN")
            require("inf" in self.also or not np.isinf(stored).any(), "holds an infinity")
        require(self.least is None or (stored >= self.least).all(), "is out of range")
        require(
            self.below is None or (stored < size_of(self.below, scope)).all(), "is out of range"
        )
        return stored


@dataclass(frozen=True)
class Maybe(Kind):
    """Null, or that kind."""

    kind: Kind

    def write(self, value: Any, scope: Scope) -> Any:
        return None if value is None else self.kind.write(value, scope)

    def read(self, stored: Any, scope: Scope) -> Any:
        return None if stored is None else self.kind.read(stored, scope)


class Many(Kind):
    """A list, which is a tuple in memory. Its items have these kinds in turn, or all the one."""

    def __init__(self, *kinds: Kind) -> None:
        self.kinds = kinds

    def _paired(self, items: Any) -> zip:
        kinds = self.kinds * len(items) if len(self.kinds) == 1 else self.kinds
        require(len(kinds) == len(items), f"has {len(items)} items")
        return zip(kinds, items, strict=True)

    def write(self, value: Any, scope: Scope) -> list[Any]:
        return [kind.write(item, scope) for kind, item in self._paired(value)]

    def read(self, stored: Any, scope: Scope) -> tuple[Any, ...]:
        require(isinstance(stored, list), "is no list")
        return tuple(kind.read(item, scope) for kind, item in self._paired(stored))


@dataclass(frozen=True)
class Converted(Kind):
    """A value that is stored in another form: ``to`` that kind, and ``back``."""

    kind: Kind
    to: Callable[[Any, Scope], Any]
    back: Callable[[Any, Scope], Any]

    def write(self, value: Any, scope: Scope) -> Any:
        return self.kind.write(self.to(value, scope), scope)

    def read(self, stored: Any, scope: Scope) -> Any:
        return self.back(self.kind.read(stored, scope), scope)


@dataclass(frozen=True)
class Stateful(Kind):
    """An object with a ``state()`` of its own, which ``restore`` checks and reads."""

    name: str
    restore: Callable[[Any, Scope], Any]

    def write(self, value: Any, scope: Scope) -> Any:
        return value.state()

    def read(self, stored: Any, scope: Scope) -> Any:
        try:
            return self.restore(stored, scope)
        except OptionError as error:
            # The file is whole, but one of the caller's functions was not passed.
            raise StorageError(str(error)) from None


@dataclass(frozen=True)
class Derived:
    """A size or a field that follows from the scope, and so is not stored."""

    compute: Callable[[Scope], Any]


@dataclass(frozen=True)
class Rule:
    """What must hold among the fields so far. Its name in a record says what that is."""

    holds: Callable[[Scope], Any]


Entries = Mapping[str, Kind | Derived | Rule]


@dataclass(frozen=True)
class Record:
    """The stored form of a dataclass: its ``entries``, in the order in which they are read.

    A stored field that is no attribute of the class has a function in ``extra`` to give its value.
    """

    name: str
    cls: type
    entries: Entries
    extra: Mapping[str, Callable[[Any, Scope], Any]] = field(default_factory=dict)

    @property
    def arguments(self) -> list[str]:
        return [each.name for each in fields(self.cls) if each.init]

    @property
    def stored(self) -> dict[str, Kind]:
        return {name: kind for name, kind in self.entries.items() if isinstance(kind, Kind)}

    def write(self, value: Any, scope: Scope) -> dict[str, Any]:
        stored = {"record": self.name}

        def step(name: str, entry: Kind | Derived) -> Any:
            if isinstance(entry, Derived):
                return getattr(value, name) if name in self.arguments else entry.compute(scope)
            found = self.extra[name](value, scope) if name in self.extra else getattr(value, name)
            stored[name] = entry.write(found, scope)
            return found

        self._visit(step, scope)
        return stored

    def read(self, stored: dict[str, Any], scope: Scope) -> Any:
        if wrong := stored.keys() ^ {"record", *self.stored}:
            raise ValueError(f"lacks, or should not have, the field {min(wrong)!r:.40}")

        def step(name: str, entry: Kind | Derived) -> Any:
            return (
                entry.read(stored[name], scope) if isinstance(entry, Kind) else entry.compute(scope)
            )

        self._visit(step, scope)
        return self.cls(**{name: scope[name] for name in self.arguments})

    def _visit(self, step: Callable[[str, Kind | Derived], Any], scope: Scope) -> None:
        for name, entry in self.entries.items():
            if isinstance(entry, Rule):
                require(entry.holds(scope), f"breaks the rule that {name}")
                continue
            try:
                scope[name] = step(name, entry)
            except ValueError as error:
                # An error of mdcp's own is whole. Any other gains the path to its field.
                if type(error) not in (ValueError, DataError):
                    raise
                joint = "" if str(error).startswith("/") else " "
                raise ValueError(f"/{name}{joint}{error}") from error


class One(Kind):
    """Any one of these records. Inside it, each name in ``sizes`` stands for the size given."""

    def __init__(self, *records: Record, **sizes: Size) -> None:
        self.records, self.sizes = records, sizes

    def _inner(self, scope: Scope) -> Scope:
        return scope | {name: size_of(size, scope) for name, size in self.sizes.items()}

    def write(self, value: Any, scope: Scope) -> Any:
        found = [record for record in self.records if type(value) is record.cls]
        require(found, f"is a {type(value).__name__}, which has no stored form")
        return found[0].write(value, self._inner(scope))

    def read(self, stored: Any, scope: Scope) -> Any:
        name = stored.get("record") if isinstance(stored, dict) else None
        found = [record for record in self.records if type(name) is str and name == record.name]
        require(found, "is not a record that belongs there")
        return found[0].read(stored, self._inner(scope))


def floats(*shape: Size, **limits: Any) -> Array:
    return Array("float64", shape, **limits)


def indices(*shape: Size, below: Size, least: int = 0) -> Array:
    return Array("int64", shape, least, below)


def truths(*shape: Size) -> Array:
    return Array("bool", shape)


def masks(count: Size) -> Array:
    """One mask of variables to a row."""
    return Array("uint64", (count, "words"))


TINY = float(np.finfo(float).smallest_subnormal)
TEXT, TRUTH, LABEL, COUNT = Plain(str), Plain(bool), Label(), Whole()
NUMBER, POSITIVE, SIZE, LIMIT = Number(), Number(TINY), Number(0), Number(infinite=True)
SHARE = Number(0, 1)
