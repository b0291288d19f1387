"""What a file leaves out of the calibration rows, rebuilt from their source values.

The design may have a thousand indicators for one variable, and could disagree with the values.
"""

import numpy as np

from mdcp import masks
from mdcp.arrays import Floats, Ints, Words
from mdcp.errors import StorageError
from mdcp.formula import Design
from mdcp.frames import Table
from mdcp.frames.copies import Fingerprints
from mdcp.frames.levels import GAP, Levels
from mdcp.frames.states import require
from mdcp.outcomes import Numbers
from mdcp.pipeline.blueprint import Blueprint
from mdcp.pipeline.calibrate import Calibration

# The most numbers that loading may make of the calibration rows: 4 GB of them.
MAX_CELLS = 1 << 29
# Another machine's functions may round otherwise, but not by this share.
_TOLERANCE = 1e-6
# A transform of the outcome is checked on this many rows, since its way back may be a search.
_OUTCOMES = 32


def codes(values: Floats, count: int) -> Ints:
    """Places among ``count`` levels, with NaN as a gap."""
    found = values[~np.isnan(values)]
    require(((found >= 0) & (found < count) & (found % 1 == 0)).all(), "has an unknown level")
    return np.where(np.isnan(values), GAP, values).astype(np.intp)


def matrix_of(values: Floats, design: Design) -> Floats:
    columns = [
        codes(column, len(field.values)) if isinstance(field, Levels) else column
        for field, column in zip(design.schema.fields, np.ascontiguousarray(values.T), strict=True)
    ]
    matrix, missing = design.build(design.completed(Table(columns, {}, len(values))))
    require(np.array_equal(missing, np.isnan(values)), "has a level that its term lacks")
    return matrix


def masks_of(values: Floats) -> Words:
    return masks.encode(np.isnan(values))


def term_sizes(matrix: Floats, y: np.ndarray, blueprint: Blueprint) -> Floats:
    """The mean size of each design column, with gaps as 0, and then of a few outcomes."""
    sizes, outcome = np.abs(matrix), blueprint.outcome
    sizes /= len(matrix)
    y = outcome.scale.inverse(y[:_OUTCOMES]) if isinstance(outcome, Numbers) else y
    return np.append(sizes.sum(axis=0, where=~np.isnan(sizes)), (np.abs(y) / len(y)).sum())


def check_terms(saved: Floats, matrix: Floats, y: np.ndarray, blueprint: Blueprint) -> bool:
    """Notice a function of the caller's that is not the one that the model was trained with."""
    same = np.isclose(term_sizes(matrix, y, blueprint), saved, rtol=_TOLERANCE, atol=0)
    if not same.all():
        name = (*blueprint.design.columns, blueprint.outcome.response.name)[same.argmin()]
        raise StorageError(
            f"The term {name!r} gives other values than when the fit was saved. In functions=, "
            "pass the very functions that the fit was made with."
        )
    return True


def fingerprints(calibration: Calibration) -> Fingerprints:
    """Those of the training rows are not stored. Rows that were split from them stand in."""
    rows, count = calibration.rows, 0 if calibration.options.separate else None
    return Fingerprints.of(rows.values[:count], rows.y[:count])
