"""Turn the columns of any frame into clean arrays, for formulas and estimators alike."""

from mdcp.frames.cells import is_missing
from mdcp.frames.counters import predictor_columns
from mdcp.frames.encoding import Encoding, PlainEncoding
from mdcp.frames.labels import Labels
from mdcp.frames.lookup import column, gaps_in, has_column
from mdcp.frames.memory import remembering
from mdcp.frames.native import as_frame, as_pandas, as_rows, beside, collected, like
from mdcp.frames.numbers import read_numbers
from mdcp.frames.sampling import read_groups, read_groups_apart, read_weights
from mdcp.frames.schema import Schema, Table, count_marks, warn_unseen
from mdcp.frames.totals import find_totals, without_totals

__all__ = [
    "Encoding",
    "Labels",
    "PlainEncoding",
    "Schema",
    "Table",
    "as_frame",
    "as_pandas",
    "as_rows",
    "beside",
    "collected",
    "column",
    "count_marks",
    "find_totals",
    "gaps_in",
    "has_column",
    "is_missing",
    "like",
    "predictor_columns",
    "read_groups",
    "read_groups_apart",
    "read_numbers",
    "read_weights",
    "remembering",
    "warn_unseen",
    "without_totals",
]
