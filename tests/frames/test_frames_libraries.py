"""polars frames, Arrow tables and records come in, and results go back."""

import datetime
import subprocess
import sys
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from mdcp import frames
from mdcp.errors import DataError, DataWarning, InputTypeError
from mdcp.frames import PlainEncoding, as_frame, as_rows, column, deferred, like

NAN = np.nan
DATA = {"x": [1, None, 3], "g": ["b", None, "a"], "d": [datetime.date(1970, 1, 3)] * 3}
LIBRARIES = pytest.mark.parametrize("table", [pl.DataFrame, pl.LazyFrame, pa.table])


def design(frame, new=None):
    encoding = PlainEncoding.learn(frame)
    new = frame if new is None else as_rows(new, encoding.variables)
    return encoding.build(encoding.read(new))[0]


@pytest.mark.parametrize(
    "data",
    [
        pl.DataFrame(DATA),
        pl.LazyFrame(DATA),
        pl.DataFrame(DATA).cast({"g": pl.Categorical, "x": pl.Int128}),
        pl.DataFrame(DATA).cast({"g": pl.Enum(["a", "b"]), "x": pl.Decimal(9, 2)}),
        pa.table(DATA | {"g": pa.array(DATA["g"]).dictionary_encode()}),
    ],
)
def test_other_libraries_give_the_same_design(data):
    expected = np.array([[1, 1, 2], [NAN, NAN, 2], [3, 0, 2]])
    assert_array_equal(design(as_frame(data)), expected)
    assert_array_equal(design(as_frame(data).iloc[[2, 0] * 6]), expected[[2, 0] * 6])


@LIBRARIES
def test_zones_and_long_ids_survive(table):
    moment = datetime.datetime(2021, 6, 1, tzinfo=ZoneInfo("Europe/Berlin"))
    frame = as_frame(table(pa.table({"t": [moment] * 3, "id": [2**60, 2**60 + 1, None]})))
    assert column(frame, "t")[0].isoformat() == moment.isoformat()
    assert_array_equal(frames.read_groups(frame.iloc[:2], "id"), [0, 1])


@LIBRARIES
def test_only_the_columns_that_are_read_are_converted(table, monkeypatch):
    seen, convert = [], deferred._convert
    monkeypatch.setattr(deferred, "_convert", lambda s: seen.append(s.name) or convert(s))
    frame = as_frame(table(DATA | {"notes": [[1], [], None]}))
    schema = frames.Schema.learn(frame, ["x"])
    assert_array_equal(schema.read(frame[frame.index > 0]).columns[0], [NAN, 3])
    assert seen == ["x"]
    with pytest.raises(DataError, match="nearest names are 'notes'"):
        column(frame, "note")


def test_a_totals_row_is_found_by_a_caption_in_an_unused_column():
    frame = as_frame(pl.DataFrame({"y": [1, 2, 4, 7], "shop": ["a", "b", "c", "Total"]}))
    with pytest.warns(DataWarning, match="totals"):
        assert frames.find_totals(frame, ["y"]).tolist() == [3]


def test_repeated_names_in_an_arrow_table():
    with pytest.raises(DataError, match=r"(?s)repeated columns.*'a'"):
        as_frame(pa.table([[1], [2]], names=["a", "a"]))


def test_a_query_computes_only_the_columns_asked_for():
    query = pl.LazyFrame(DATA).with_columns(broken=pl.col("g").cast(pl.Int8))
    assert column(as_frame(query, columns=["g", "absent"]), "g")[0] == "b"


@LIBRARIES
def test_results_go_back_with_their_types(table):
    result = pd.DataFrame(
        {
            "p": [0.5, NAN],
            "n": [1, 2],
            "text": ["a", None],
            "label": pd.Categorical(["hi", "lo"]),
        },
        index=[4, 9],
    )
    back = like(result, table(DATA))
    assert isinstance(back, pa.Table if table is pa.table else pl.DataFrame)
    assert pl.DataFrame(back).rows() == [(0.5, 1, "a", "hi"), (None, 2, None, "lo")]
    assert pl.DataFrame(back).schema["label"] == pl.Categorical


def test_polars_needs_no_pyarrow():
    script = """
import sys
sys.modules["pyarrow"] = None
import polars as pl
import mdcp
data = pl.DataFrame({"x": [0.5, None, 2.5] * 40, "y": ["a", "b", "c"] * 40})
print(mdcp.classify("y ~ x", data.lazy()).augment(data[2:3])["prediction"].item())
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.strip() == "c", done.stderr


def test_pandas_passes_through():
    frame = pd.DataFrame(DATA)
    assert as_frame(frame) is frame
    assert like(frame, pd.DataFrame()) is frame


@pytest.mark.parametrize(
    ("data", "remedy"),
    [(np.ones((2, 2)), "pd.DataFrame"), ({"x": [1]}, "pd.DataFrame"), ("a.csv", "read_csv")],
)
def test_other_objects_are_refused(data, remedy):
    with pytest.raises(InputTypeError, match=f"`calibration` must be.*{remedy}"):
        as_frame(data, "calibration")


@pytest.mark.parametrize("repeats", [1, 5])
def test_records_read_as_rows_with_gaps_for_absent_keys(repeats):
    records = [{"g": "a", "x": "7", "ward": [4]}, {"d": "1970-01-05", "x": None}, {}] * repeats
    expected = [[7, 0, NAN], [NAN, NAN, 4], [NAN] * 3] * repeats
    assert_array_equal(design(pd.DataFrame(DATA), records), expected)


def test_one_record_is_a_dict_or_a_series():
    frame = pd.DataFrame(DATA, index=list("uvw"))
    for record in (frame.loc["w"], frame.loc["w"].to_dict()):
        assert_array_equal(design(frame, record), [[3, 0, 2]])
    assert as_rows(frame.loc["w"], ["x"]).index.tolist() == ["w"]
    assert len(as_rows([], ["x"])) == 0


def test_results_stand_beside_a_records_own_keys():
    joined = frames.beside({"x": 2}, pd.DataFrame({"p": [0.1, 0.2]}, index=[0, 0]), 2)
    assert joined.to_dict("list") == {"x": [2, 2], "p": [0.1, 0.2]}
    assert joined["x"].dtype.kind == "i"


@pytest.mark.parametrize(
    ("key", "name"),
    [
        ("Age", "age"),
        ("aeg", "age"),
        ("agee", "age"),
        ("wasit", "waist"),
        ("awist", "waist"),
        ("bloodPressure", "blood_pressure"),
        ("cholestrol", "cholesterol"),
        ("hba1", "hba1c"),
    ],
)
def test_a_misspelt_key_is_an_error(key, name):
    with pytest.raises(DataError, match=f"key '{key}', and none called '{name}'"):
        as_rows([{"k": 1, name: 2}, {"k": 1, key: 2}], ["k", name])
    assert as_rows({key: 2, name: None}, [name])[name][0] is None
    assert as_rows({key: 2}, [name], known=[key])[name][0] is None


@pytest.mark.parametrize(
    ("key", "name"),
    [("ldl", "hdl"), ("height", "weight"), ("x2", "x1"), ("pressure_dia", "pressure_sys")],
)
def test_another_variable_is_no_typo(key, name):
    assert as_rows({"k": 1, key: 2}, ["k", name])[name][0] is None


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ({"patient": {"x": 1}}, "none of the fit's variables"),
        ({"x": [1, 2]}, r"pd\.DataFrame\(data\)"),
        ([{"x": [1, 2]}], "'x' holds lists"),
        ({"x": 1, "x ": 2}, "two spellings"),
        ({"x": "high"}, "'x' must hold numbers"),
        ({"x": 10**400}, "'x' has an infinite value"),
    ],
)
def test_bad_records_are_refused(record, message):
    with pytest.raises(DataError, match=message):
        design(pd.DataFrame(DATA), record)
