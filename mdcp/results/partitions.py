"""Dask DataFrames, one partition at a time. Dask is imported only by those who pass one."""

import pickle
import uuid
from collections.abc import Callable
from functools import partial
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
    return data.map_partitions(_Sealed(work), meta=work(data._meta))


def total(work: Callable[[pd.DataFrame], Part], data: Any) -> Part:
    """The partitions' results, joined."""
    from dask.delayed import delayed

    task = delayed(_Sealed(work), name="mdcp")
    parts = [task(part) for part in data.to_delayed()]
    while len(parts) > 1:
        parts = [delayed(_join)(*parts[span]) for span in threads.spans(len(parts), _FAN_IN)]
    return parts[0].compute()


def _join(*parts: Part) -> Part:
    # An empty part may have guessed other types for its keys.
    return parts[0].join([part for part in parts if len(part.masks)] or parts[:1])


class _Sealed:
    """Work that travels as bytes, which only a worker opens.

    A scheduler unpickles a task and pickles it again for a worker. Its copy of a script's function
    is not the script's own, so a fit that holds one would refuse, and the client would hang.
    """

    def __init__(self, work: Callable[[pd.DataFrame], Any]) -> None:
        self._work, self._token = work, uuid.uuid4().hex

    def __call__(self, frame: pd.DataFrame) -> Any:
        return self._work(frame)

    def __dask_tokenize__(self) -> str:
        """Without this, Dask pickles the work several times just to name its tasks."""
        return self._token

    def __reduce__(self) -> tuple[Any, ...]:
        import cloudpickle

        return partial, (_open_and_run, cloudpickle.dumps(self._work))


def _open_and_run(sealed: bytes, frame: pd.DataFrame) -> Any:
    return pickle.loads(sealed)(frame)
