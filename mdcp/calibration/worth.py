"""How much the model misses each variable, measured on training rows."""

from collections.abc import Callable

import numpy as np

from mdcp import masks
from mdcp.arrays import Floats
from mdcp.calibration.sample import Sample
from mdcp.errors import OptionError

# Each of a few rows is predicted once without each variable. More predictions rank the variables
# better, so there are two for each training row, within these limits on them and on the rows.
_PREDICTIONS, _LEAST_ROWS, _MOST_ROWS = (384, 4_096), 16, 128
# In a wider table than this, neighbouring variables are hidden together.
_MOST_BUNDLES = 96
# Errors are capped at this quantile, so that one wild outcome cannot make all look worthless.
_CAP = 0.95


def variable_worth(training: Callable[[int], Sample], n_rows: int, n_variables: int) -> Floats:
    """By what share hiding each variable raises the model's typical error."""
    d, count = n_variables, min(n_variables, _MOST_BUNDLES)
    predictions = max(min(2 * n_rows, _PREDICTIONS[1]), _PREDICTIONS[0], _LEAST_ROWS * count)
    sample = training(min(_MOST_ROWS, predictions // max(count, 1)))
    n, bundle = len(sample), np.arange(d) * count // max(d, 1)
    own = sample.scorer.errors(sample.own_outputs, sample.position)
    blanked = masks.encode(np.arange(count)[:, None] == bundle)[:, None] | sample.masks
    blocks = masks.group(blanked.reshape(n * count, sample.masks.shape[1]))
    of_bundle, rows = np.divmod(blocks.rows, n)
    try:
        outputs = sample.outputs(masks.Blocks(blocks.masks, blocks.offsets, rows))
    except OptionError:
        # A user's estimator that takes no gaps, with no imputer, can still serve complete rows.
        return np.ones(d)
    moves = sample.scorer.errors(outputs, rows) - own[:, rows]

    sizes = np.abs(own)
    typical = np.sort(sizes.max(axis=0))[int(_CAP * (n - 1))]
    unit = max(typical, 1e-12 * sizes.max(), 1e-12 * np.abs(moves).max(initial=0), 1e-300)
    noise = (np.minimum(sizes / unit, 1) ** 2).sum() / n + 1e-12
    added = np.bincount(of_bundle, ((moves / unit) ** 2).sum(axis=0), count)
    seen = np.bincount(bundle, (~masks.decode(sample.masks, d)).sum(axis=0), count)
    # A small rise in the variance raises the error by half its share.
    return (added / np.maximum(seen, 1) / noise / 2)[bundle]
