"""Dask DataFrames, one partition at a time. Dask is imported only by those who pass one."""

from collections.abc import Callable
from typing import Any

import pandas as pd
from narwhals.dependencies import is_dask_dataframe as is_partitioned

from mdcp import threads
from mdcp.assessment.tally import Tally, add_up

__all__ = ["apply", "is_partitioned", "total"]

_FAN_IN = 16


def apply(work: Callable[[pd.DataFrame], pd.DataFrame], data: Any) -> Any:
    """A lazy frame of results. A run on no rows gives their types, and finds absent columns."""
    return data.map_partitions(work, meta=work(data._meta))


def total(work: Callable[[pd.DataFrame], Tally], data: Any) -> Tally:
    """The sum of the partitions' tallies. No row leaves its worker."""
    from dask.delayed import delayed

    task = delayed(work)
    parts = [task(part) for part in data.to_delayed()]
    while len(parts) > 1:
        parts = [delayed(add_up)(*parts[span]) for span in threads.spans(len(parts), _FAN_IN)]
    return parts[0].compute()
