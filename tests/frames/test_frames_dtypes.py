"""Every dtype that holds the same values gives the same design."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from mdcp.errors import DataError, DataWarning
from mdcp.frames import PlainEncoding, Schema, is_missing, warn_unseen

NAN = np.nan
# One repeat stays below, and four go above, the size at which a column is factorised.
REPEATS = pytest.mark.parametrize("repeats", [1, 4])


def design(frame, new=None, rows=None):
    encoding = PlainEncoding.learn(frame, rows)
    return encoding.build(encoding.read(frame if new is None else new), slice(None))


def one_column(values, dtype=None, repeats=1):
    return pd.DataFrame({"x": pd.Series(list(values) * repeats, dtype=dtype)})


@REPEATS
@pytest.mark.parametrize(
    ("values", "dtype"),
    [
        ([1, NAN, 100], "float64"),
        ([1, NAN, 100], "float32"),
        ([1, NAN, 100], "Sparse[float64]"),
        ([1, None, 100], "Int8"),
        ([1, None, 100], "UInt64"),
        ([1, None, 100], "Float32"),
        ([1, None, 100], "int16[pyarrow]"),
        ([1, None, 100], "double[pyarrow]"),
        ([1, None, 100.0], object),
        ([np.int8(1), pd.NA, np.float32(100)], object),
        ([Decimal(1), pd.NaT, Decimal("100.0")], object),
        (["1", "", " 1e2 "], object),
        (["1.0", "  ", "100"], "string"),
        (["1.0", None, "100"], pd.ArrowDtype(pa.string())),
    ],
)
def test_numbers(values, dtype, repeats):
    frame = one_column(values, dtype, repeats)
    for matrix, missing in (design(frame), design(one_column([5.0]), frame)):
        assert_array_equal(matrix[:, 0], [1, NAN, 100] * repeats)
        assert_array_equal(missing[:, 0], [False, True, False] * repeats)
    assert_array_equal(is_missing(frame.x), [False, True, False] * repeats)


@REPEATS
@pytest.mark.parametrize(
    ("values", "dtype"),
    [
        ([True, None, False], "boolean"),
        ([True, None, False], "bool[pyarrow]"),
        ([True, NAN, False], object),
        ([" TRUE", "", "false"], object),
    ],
)
def test_booleans(values, dtype, repeats):
    frame = one_column(values, dtype, repeats)
    assert_array_equal(design(frame)[0][:, 0], [1, NAN, 0] * repeats)
    assert_array_equal(design(one_column([True]), frame)[0][:, 0], [1, NAN, 0] * repeats)


@REPEATS
@pytest.mark.parametrize(
    ("values", "dtype"),
    [
        (["b", None, "a", "é"], None),
        (["b", NAN, "a", "é"], object),
        (["b", pd.NA, "a", "e\u0301"], object),
        ([" b", "\xa0", "a\t", "é\u200b"], object),
        (["b\0", pd.NaT, "a", "é"], object),
        (["b", None, "a", "é"], "string[python]"),
        (["b", "", "a", "é"], "string[pyarrow]"),
        (["b", None, "a", "é"], pd.ArrowDtype(pa.large_string())),
        (["b", None, "a", "é"], pd.ArrowDtype(pa.dictionary(pa.int8(), pa.string()))),
        (["b", None, "a", "é"], "category"),
        (["b ", " ", "a", "é"], "category"),
        (["b", None, "a", "é"], pd.CategoricalDtype(["unused", "a", "b", "é"])),
    ],
)
def test_labels(values, dtype, repeats):
    frame = one_column(values, dtype, repeats)
    expected = [[1, 0], [NAN, NAN], [0, 0], [0, 1]] * repeats
    assert PlainEncoding.learn(frame).columns == ("x[b]", "x[é]")
    assert_array_equal(design(frame)[0], expected)
    assert_array_equal(design(one_column("abé"), frame)[0], expected)
    assert_array_equal(is_missing(frame.x), [False, True, False, False] * repeats)


DATES = pd.Series(pd.to_datetime(["1970-01-11", None, "1969-12-31"]))


@pytest.mark.parametrize(
    "dates",
    [
        DATES,
        DATES.astype("datetime64[s]"),
        DATES.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"),
        DATES.astype("timestamp[ms][pyarrow]"),
        DATES.dt.date.astype("date32[pyarrow]"),
        DATES.dt.date,
        DATES.astype(object),
        DATES.dt.to_period("D"),
        DATES - pd.Timestamp(0),
        (DATES - pd.Timestamp(0)).astype("duration[s][pyarrow]"),
        pd.Series([datetime.timedelta(10), None, datetime.timedelta(-1)], dtype=object),
    ],
)
def test_dates_and_durations_are_days(dates):
    assert_array_equal(design(pd.DataFrame({"x": dates}))[0][:, 0], [10, NAN, -1])


def test_a_nan_inside_an_arrow_column_is_a_gap():
    series = pd.Series(pd.arrays.ArrowExtensionArray(pa.array([1.0, NAN, None])))
    assert_array_equal(is_missing(series), [False, True, True])


@pytest.mark.parametrize("gap", [None, NAN, pd.NA, pd.NaT, ""])
def test_a_row_of_gaps_is_missing_whatever_its_dtype(gap):
    train = pd.DataFrame({"x": [1.0, 2, 3], "g": list("aba"), "d": DATES, "b": True})
    matrix, missing = design(train, pd.DataFrame([dict.fromkeys(train, gap)]))
    assert matrix.shape == (1, 4)
    assert np.isnan(matrix).all() and missing.all()


def test_category_order_sets_the_reference():
    frame = one_column(["low", "high"], pd.CategoricalDtype(["low", "high"]))
    assert PlainEncoding.learn(frame).columns == ("x[high]",)


def test_digits_with_leading_zeros_are_labels():
    frame = one_column(["01", "02", "10"])
    assert PlainEncoding.learn(frame).columns == ("x[02]", "x[10]")
    assert_array_equal(design(frame, one_column([2]))[0], [[1, 0]])


def test_letter_case_is_forgiven_when_one_level_fits():
    assert_array_equal(design(one_column(["F", "M"]), one_column(["m", "f"]))[0], [[1], [0]])
    with pytest.warns(DataWarning, match="letter case.*'AB', 'ab'"):
        encoding = PlainEncoding.learn(one_column(["ab", "AB"]))
    table = encoding.read(one_column(["ab", "Ab"]))
    assert table.unseen == {"x": ["Ab"]}
    assert_array_equal(encoding.build(table)[0], [[1], [NAN]])


def test_unseen_levels_are_missing_with_one_warning():
    frame = pd.DataFrame({"g": list("abcd"), "h": list("uvvw")})
    encoding = PlainEncoding.learn(frame, np.array([0, 1]))
    tables = [encoding.read(frame.iloc[:3]), encoding.read(frame)]
    assert_array_equal(encoding.build(tables[1])[1], [[0, 0], [0, 0], [1, 0], [1, 1]])
    with pytest.warns(DataWarning, match="'g' has 'c', 'd'; 'h' has 'w'") as caught:
        warn_unseen(*tables)
    assert len(caught) == 1
    warn_unseen(encoding.read(frame.iloc[:2]))


def test_a_column_blank_in_training_takes_any_kind_later():
    encoding = PlainEncoding.learn(one_column([NAN, NAN]))
    assert_array_equal(encoding.build(encoding.read(one_column([2, 3])))[0], [[2], [3]])
    table = encoding.read(one_column(["a"]))
    assert table.unseen == {"x": ["a"]}
    assert_array_equal(encoding.build(table)[1], [[True]])


@pytest.mark.parametrize(
    "index",
    [[7, 7, 7], pd.Index(list("abc"), name="x"), pd.MultiIndex.from_arrays([[1, 1, 2], [0, 0, 0]])],
)
def test_index_column_order_and_extra_columns_change_nothing(index):
    frame = pd.DataFrame({"x": [1.0, NAN, 3], "größe": list("aab")})
    new = frame[["größe", "x"]].set_axis(index).assign(extra=[[1], [2], [3]])
    new = pd.concat([new, new[["extra"]]], axis=1).rename(columns={"größe": " gro\u0308ße"})
    assert_array_equal(design(frame, new)[0], [[1, 0], [NAN, 0], [3, 1]])


def test_integer_column_labels():
    frame = pd.DataFrame(np.arange(6.0).reshape(3, 2))
    assert PlainEncoding.learn(frame).variables == ("0", "1")
    assert_array_equal(design(frame)[0], frame)


def test_zero_rows():
    frame = pd.DataFrame({"x": [1.0, 2], "g": list("ab")})
    for empty in (frame.iloc[:0], pd.DataFrame(columns=["x", "g"])):
        matrix, missing = design(frame, empty)
        assert matrix.shape == missing.shape == (0, 2)


def test_floats_are_read_in_place_and_built_afresh():
    frame = pd.DataFrame({"x": np.linspace(0, 1, 20)})
    assert np.shares_memory(Schema.learn(frame, ["x"]).read(frame).columns[0], frame.x.to_numpy())
    assert not np.shares_memory(design(frame)[0], frame.x.to_numpy())


@pytest.mark.parametrize(
    "rows", [slice(None), slice(5, 7000, 3), slice(None, None, -1), np.arange(9000)[::-2]]
)
def test_rows_across_several_blocks(rows):
    values = np.random.default_rng(0).normal(size=(9000, 70))
    values[values > 1] = NAN
    frame = pd.DataFrame(values).add_prefix("x")
    encoding = PlainEncoding.learn(frame)
    matrix, missing = encoding.build(encoding.read(frame), rows)
    assert_array_equal(matrix, values[rows])
    assert_array_equal(missing, np.isnan(values[rows]))
    assert matrix.flags.c_contiguous and missing.flags.c_contiguous


@pytest.mark.parametrize(
    ("train", "new", "message"),
    [
        ([1.0], DATES, "must hold numbers"),
        (DATES, [1.0], "must hold dates"),
        (DATES, ["01/02/2020"], "dates as text.*to_datetime"),
        ([1.0], ["lost"], r"must hold numbers.*'lost'.*na_values"),
        ([True], [2], "must hold booleans, but has 2"),
        ([1.0], [1.0, -np.inf], "infinite value, -inf in row 1"),
    ],
)
def test_a_change_of_kind_is_refused(train, new, message):
    with pytest.raises(DataError, match=f"'x'.*{message}"):
        design(one_column(train), one_column(new))
