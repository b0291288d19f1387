"""A cached property without a lock.

In Python 3.11, ``functools.cached_property`` holds one lock for all instances while it computes.
That makes threads queue, and a process forked at such a moment would wait for ever.
"""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class cached(Generic[T]):
    """Two threads may both compute the value, so it must not matter whose is kept."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> T:
        if instance is None:
            return self  # type: ignore[return-value]
        return vars(instance).setdefault(self._compute.__name__, self._compute(instance))
