"""Take each column from its frame, and find its distinct values, only once in a fit."""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])

_results: ContextVar[dict[Any, tuple[Any, Any]] | None] = ContextVar("results", default=None)


@contextmanager
def remembering() -> Iterator[None]:
    """Inside this block no frame changes, so the steps of a fit can share what they read."""
    outer = _results.get()
    token = _results.set({} if outer is None else outer)
    try:
        yield
    finally:
        _results.reset(token)


def remembered(function: Function) -> Function:
    """Inside `remembering`, call `function` once for each frame or Series and further arguments."""

    @functools.wraps(function)
    def call(data: Any, *arguments: Any) -> Any:
        if (results := _results.get()) is None:
            return function(data, *arguments)
        key = (function, id(data), *arguments)
        if key not in results:
            # Holding `data` keeps its id from passing to another object.
            results[key] = data, function(data, *arguments)
        return results[key][1]

    return cast(Function, call)
