"""Run independent pieces of work on a pool of threads.

Work is cut by its size alone, never by the number of threads, so results do not depend on it.
"""

import functools
import itertools
import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ContextDecorator, ExitStack, contextmanager, suppress
from contextvars import ContextVar, copy_context
from typing import TypeVar

import numpy as np
import scipy.linalg  # noqa: F401  (its BLAS must be loaded before the controller looks)
from threadpoolctl import ThreadpoolController

from mdcp.arrays import Ints
from mdcp.caching import cached

T = TypeVar("T")
R = TypeVar("R")

_MOST_THREADS = 256

_n_jobs: ContextVar[int] = ContextVar("n_jobs", default=-1)


def cores() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def limit(n_jobs: int | None) -> Iterator[None]:
    """Use ``n_jobs`` threads inside the block: -1 is every core, and None changes nothing."""
    token = _n_jobs.set(_n_jobs.get() if n_jobs is None else n_jobs)
    try:
        yield
    finally:
        _n_jobs.reset(token)


class _SerialBlas(ContextDecorator):
    """Holds BLAS to one thread while any caller is inside.

    Our matrices are small, and BLAS's idle threads spin on the cores that the pool needs. The
    setting is global, so it is restored only when the last caller leaves.
    """

    def __init__(self) -> None:
        self._lock, self._inside, self._undo = threading.Lock(), 0, ExitStack()
        if hasattr(os, "register_at_fork"):
            # A child would inherit a lock that another thread holds, and wait for it for ever.
            os.register_at_fork(
                before=self._lock.acquire,
                after_in_parent=self._lock.release,
                after_in_child=self._lock.release,
            )

    @cached
    def _controller(self) -> ThreadpoolController:
        return ThreadpoolController().select(user_api="blas")

    def __enter__(self) -> None:
        with self._lock:
            if not self._inside:
                self._undo.enter_context(self._controller.limit(limits=1))
            self._inside += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                self._undo.close()


serial_blas = _SerialBlas()


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    """Threads start as they are needed, and do not survive a fork: each process has its own."""
    return ThreadPoolExecutor(_MOST_THREADS, "mdcp")


def run(work: Callable[[T], R], pieces: Sequence[T]) -> list[R]:
    """Apply ``work`` to each piece. Results keep their order, and work inside it is serial."""
    n_jobs = _n_jobs.get()
    if len(pieces) > 1 and n_jobs < 0:
        n_jobs += cores() + 1
    workers = min(n_jobs, len(pieces))
    if workers <= 1:
        return [work(piece) for piece in pieces]
    waiting, results = deque(enumerate(pieces)), {}

    def drain() -> None:
        try:
            with limit(1):
                while True:
                    try:
                        i, piece = waiting.popleft()
                    except IndexError:
                        return
                    results[i] = work(piece)
        finally:
            # After an error or Ctrl-C, only the pieces under way are finished.
            waiting.clear()

    # The caller works too, so it never waits for a thread that other callers keep busy.
    others = []
    # Once the main thread has ended, Python starts no more threads, and the caller works alone.
    with suppress(RuntimeError):
        for _ in range(workers - 1):
            others.append(_pool(os.getpid()).submit(copy_context().run, drain))
    try:
        drain()
    finally:
        for other in others:
            if not other.cancel():
                other.result()
    return [results[i] for i in range(len(pieces))]


def spans(n: int, size: int) -> list[slice]:
    """Cut ``range(n)`` into near-equal spans of at most ``size``."""
    count = -(-n // max(size, 1))
    return [slice(n * i // count, n * (i + 1) // count) for i in range(count)]


def spans_by_cost(costs: Ints, budget: float) -> list[slice]:
    """Cut a sequence into spans that each cost at most ``budget`` plus one item."""
    if len(costs) <= 1:
        return spans(len(costs), 1)
    starts = np.flatnonzero(np.diff((np.cumsum(costs, dtype=float) - costs) // budget)) + 1
    return [slice(a, b) for a, b in itertools.pairwise([0, *starts.tolist(), len(costs)])]
