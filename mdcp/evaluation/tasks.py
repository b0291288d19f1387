"""Run fits side by side, in threads or on the user's joblib backend."""

import sys
from collections.abc import Callable, Sequence
from typing import TypeVar

from mdcp import errors, frames, threads

T = TypeVar("T")

# Work that ends within this many seconds shows no progress bar.
_QUIET_SECONDS = 2.0


def run_all(tasks: Sequence[Callable[[], T]], n_jobs: int | None, title: str) -> list[T]:
    """The tasks' results, in order. Their warnings are given here, wherever they ran."""
    # Neither is needed for a single fit, and both are slow to import.
    import joblib
    from tqdm import tqdm

    n_jobs = -1 if n_jobs is None else n_jobs
    # Fits get threads of their own only where there are more cores than fits.
    each = max(1, min(joblib.effective_n_jobs(n_jobs), threads.cores()) // len(tasks))
    pool = joblib.Parallel(n_jobs, prefer="threads", return_as="generator", batch_size=1)
    running = pool(joblib.delayed(_run_fit)(task, each) for task in tasks)
    in_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    # For tqdm, None means: only on a terminal.
    hidden = False if in_notebook else None
    done = list(
        tqdm(running, title, len(tasks), False, unit="fit", delay=_QUIET_SECONDS, disable=hidden)
    )
    errors.repeat(warning for _, held in done for warning in held)
    return [result for result, _ in done]


def _run_fit(task: Callable[[], T], n_threads: int) -> tuple[T, list[errors.MdcpWarning]]:
    with errors.collect() as held, threads.limit(n_threads), frames.remembering():
        return task(), held
