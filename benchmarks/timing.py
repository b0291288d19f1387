"""A stopwatch, and the simulated tables that the speed benchmarks share."""

import time
from collections.abc import Callable

import numpy as np
import pandas as pd

import mdcp
from mdcp.datasets import make_gaussian_regression

Parts = tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]


def seconds(work: Callable[[], object], budget: float = 1.5, least: int = 1) -> float:
    """The fastest of as many runs as fit in the budget."""
    times: list[float] = []
    while len(times) < least or (sum(times) < budget and len(times) < 200):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def simulated(n: int, d: int, missing: float, seed: int, curved: bool = False) -> Parts:
    """Training and calibration rows, 3 : 1, and as many test rows as both."""
    rng = np.random.default_rng(seed)
    rows = make_gaussian_regression(2 * n, d, 0, random_state=rng)
    if curved:
        rows["y"] += 3 * np.sin(2 * rows["x1"]) + 2 * rows["x2"] * rows["x3"] + rows["x4"].abs()
    rows = rows.mask(np.c_[rng.random((2 * n, d)) < missing, np.zeros(2 * n, bool)])
    return rows[: n * 3 // 4].copy(), rows[n * 3 // 4 : n].copy(), rows[n:].copy()


def ours(parts: Parts, outcome: str = "y", call: Callable = mdcp.regress, **options) -> Callable:
    """From frames to results. mdcp gets all the labelled rows, and makes its own split."""
    data, test = pd.concat(parts[:2]), parts[2]
    return lambda: call(f"{outcome} ~ .", data, **options).predict(test)
