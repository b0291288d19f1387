"""The tables behind calibration plots: what was predicted, beside what was observed."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from mdcp.arrays import Floats, Ints
from mdcp.assessment.grouping import CLASS, Grouping
from mdcp.assessment.uncertainty import Sample

# More bins show more of the curve, and each of them less surely.
_MOST_BINS, _FEWEST_ROWS_PER_BIN = 10, 20


def of_risks(y: Ints, probabilities: Floats, classes: pd.Index, grouping: Grouping) -> pd.DataFrame:
    """Rows in bins of about equal size by their (n, classes) probabilities. Ties share a bin.

    One row for each class and bin: ``class, predicted, observed, conf_low, conf_high, n``. Of two
    classes only the second is given.
    """
    n_bins = int(np.clip(len(y) // _FEWEST_ROWS_PER_BIN, 1, _MOST_BINS))
    tables = []
    for k in range(len(classes) == 2, len(classes)):
        risk = probabilities[:, k]
        edges = np.quantile(risk, np.arange(1, n_bins) / n_bins)
        used, bins = np.unique(np.searchsorted(edges, risk), return_inverse=True)
        sample = Sample.of(bins, len(used), grouping)
        with np.errstate(all="ignore"):
            observed, low, high = sample.share(y == k)
        table = _table(sample.mean(risk), observed, low, high, np.bincount(bins))
        table.insert(0, CLASS, classes[[k] * len(table)])
        tables.append(table)
    return pd.concat(tables, ignore_index=True)


def of_quantiles(
    y: Floats, quantiles: Floats, probabilities: Sequence[float] | Floats, grouping: Grouping
) -> pd.DataFrame:
    """The share of outcomes below their quantiles, which have shape (len(probabilities), n).

    One row for each probability: ``predicted, observed, conf_low, conf_high, n``. Where outcomes
    equal their quantile, as counts do, it is right for any probability from the share below it to
    the share at or below it. The nearest of these is ``observed``, and the limits span them all.
    """
    sample = Sample.of(np.zeros(len(y), np.intp), 1, grouping)
    with np.errstate(all="ignore"):
        below, low, _ = np.hstack([sample.share(y < quantile) for quantile in quantiles])
        at_most, _, high = np.hstack([sample.share(y <= quantile) for quantile in quantiles])
    return _table(probabilities, np.clip(probabilities, below, at_most), low, high, len(y))


def _table(*columns: object) -> pd.DataFrame:
    names = ("predicted", "observed", "conf_low", "conf_high", "n")
    return pd.DataFrame(dict(zip(names, columns, strict=True)))
