"""All the comparisons of a query, read in bounded batches."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mdcp import threads
from mdcp.arrays import Floats, Ints
from mdcp.calibration.comparison import Comparison
from mdcp.calibration.method import Choice
from mdcp.calibration.remasked import Batch
from mdcp.calibration.sample import Query
from mdcp.models.base import Model

# From a comparison to (any, tests) values. It is told the one label that the comparison is for,
# under by_class, and then gives that label's row alone.
Reader = Callable[[Comparison, int | None], Floats]


@dataclass(frozen=True)
class Compared:
    """A query, the choices of rows for it, and for each of its rows what stands behind them.

    Attributes
    ----------
    choices
        Each with its label under by_class, and otherwise None.
    n_calibration, guarantee : (rows,)
    n_behind, n_shared : (rows,)
        As ``n_rows`` and ``n_shared`` of `Choice`, but counted in independent rows.
    """

    query: Query
    choices: list[tuple[Choice, int | None]]
    n_calibration: Ints
    guarantee: np.ndarray
    n_behind: Floats
    n_shared: Floats

    @property
    def model(self) -> Model:
        """One of the folds' models. They all have the same kind of outputs."""
        return self.query.prepared.models[0]

    def read(self, reader: Reader, width: int, extras: bool = True) -> Floats:
        """(width, rows): for each new row, the largest values from any of its comparisons.

        Without ``extras``, each row has exactly one comparison for each label.
        """

        def work(job: tuple[Comparison | Batch, int | None]) -> tuple[Ints, Floats] | None:
            comparison = job[0] if isinstance(job[0], Comparison) else job[0]()
            if comparison.extra and not extras:
                return None
            return comparison.tests, reader(comparison, job[1])

        ready = [(each, label) for choice, label in self.choices for each in choice.ready]
        later = [(each, label) for choice, label in self.choices for each in choice.batches]
        with threads.limit(None if self.model.threaded else 1):
            results = [*map(work, ready), *threads.run(work, later)]
        out = np.full((width, len(self.query)), -np.inf)
        for (_, label), result in zip([*ready, *later], results, strict=True):
            if result is not None:
                tests, values = result
                target = out if label is None else out[label : label + 1]
                target[:, tests] = np.maximum(target.take(tests, axis=1), values)
        return out
