"""Dask DataFrames, one partition at a time. Dask is imported only by those who pass one."""

import uuid
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import pandas as pd
from narwhals.dependencies import is_dask_dataframe as is_partitioned

from mdcp import threads

if TYPE_CHECKING:
    from mdcp.assessment.performance import Scored
    from mdcp.assessment.tally import Tally

__all__ = ["apply", "is_partitioned", "total"]

Part = TypeVar("Part", "Tally", "Scored")

# Parts joined by one task. More means fewer tasks, and more memory for each.
_FAN_IN = 16


class _Work:
    """Work with a name of its own. Dask would otherwise hash the whole fit, caches and all."""

    def __init__(self, work: Callable[[pd.DataFrame], Any]) -> None:
        self._work, self._token = work, uuid.uuid4().hex

    def __call__(self, frame: pd.DataFrame) -> Any:
        return self._work(frame)

    def __dask_tokenize__(self) -> str:
        return self._token


def apply(work: Callable[[pd.DataFrame], pd.DataFrame], data: Any) -> Any:
    """A lazy frame of results. A run on no rows gives their types, and finds absent columns."""
    return data.map_partitions(_Work(work), meta=work(data._meta))


def total(work: Callable[[pd.DataFrame], Part], data: Any) -> Part:
    """The partitions' results, joined."""
    from dask.delayed import delayed

    task = delayed(_Work(work), name="mdcp")
    parts = [task(part) for part in data.to_delayed()]
    while len(parts) > 1:
        parts = [delayed(_join)(*parts[span]) for span in threads.spans(len(parts), _FAN_IN)]
    return parts[0].compute()


def _join(*parts: Part) -> Part:
    # An empty part may have guessed other types for its keys.
    return parts[0].join([part for part in parts if len(part.masks)] or parts[:1])
