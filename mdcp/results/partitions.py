"""Dask DataFrames, one partition at a time. Dask is imported only by those who pass one."""

from collections.abc import Callable
from typing import Any, TypeVar

import pandas as pd
from narwhals.dependencies import is_dask_dataframe as is_partitioned

from mdcp import threads
from mdcp.assessment.performance import Scored
from mdcp.assessment.tally import Tally

__all__ = ["apply", "is_partitioned", "total"]

Part = TypeVar("Part", Tally, Scored)

# Parts joined by one task. More means fewer tasks, and more memory for each.
_FAN_IN = 16


def apply(work: Callable[[pd.DataFrame], pd.DataFrame], data: Any) -> Any:
    """A lazy frame of results. A run on no rows gives their types, and finds absent columns."""
    return data.map_partitions(work, meta=work(data._meta))


def total(work: Callable[[pd.DataFrame], Part], data: Any) -> Part:
    """The partitions' results, joined."""
    from dask.delayed import delayed

    task = delayed(work)
    parts = [task(part) for part in data.to_delayed()]
    while len(parts) > 1:
        parts = [delayed(_join)(*parts[span]) for span in threads.spans(len(parts), _FAN_IN)]
    return parts[0].compute()


def _join(*parts: Part) -> Part:
    # An empty part may have guessed other types for its keys.
    return parts[0].join([part for part in parts if len(part.masks)] or parts[:1])
