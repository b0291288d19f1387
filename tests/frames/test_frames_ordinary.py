"""Tables as files and other programs deliver them read as the clean table does."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from mdcp import frames
from mdcp.errors import DataError, DataWarning
from mdcp.frames import Labels, PlainEncoding, Schema, is_missing, read_numbers

NAN = np.nan
MARKS = ["?", ".", " NA ", "N/A", "NULL", "\\N", "#N/A", "#DIV/0!", ".b", b"", b"NA"]
# One repeat is read cell by cell, and four a column at a time.
REPEATS = pytest.mark.parametrize("repeats", [1, 4])


def read(values, new=None, dtype=None):
    frame = pd.DataFrame({"x": pd.Series(values, dtype=dtype)})
    table = Schema.learn(frame, ["x"]).read(frame if new is None else pd.DataFrame({"x": new}))
    assert not table.unseen
    return table.columns[0]


def levels(values, dtype=None):
    frame = pd.DataFrame({"x": pd.Series(values, dtype=dtype)})
    return list(Schema.learn(frame, ["x"]).fields[0].values)


@REPEATS
@pytest.mark.parametrize("mark", MARKS)
def test_a_mark_is_a_gap_in_every_role(mark, repeats):
    numbers, labels = (pd.Series([a, mark, b] * repeats) for a, b in (("1.5", 2), ("b", "a")))
    assert_array_equal(read(numbers), [1.5, NAN, 2] * repeats)
    assert_array_equal(read(labels), [1, -1, 0] * repeats)
    assert_array_equal(read(["1970-01-02", mark] * repeats), [1, NAN] * repeats)
    assert_array_equal(read_numbers(numbers), [1.5, NAN, 2] * repeats)
    assert_array_equal(Labels.learn(labels).encode(labels), [1, -1, 0] * repeats)
    assert_array_equal(is_missing(labels), [False, True, False] * repeats)


def test_marks_are_counted():
    frame = pd.DataFrame({"x": ["1", "?", "?", "NA", None], "y": 1.0, "g": list("abab.")})
    assert frames.count_marks(frame, frame) == {"x": {"?": 2, "NA": 1}, "g": {".": 1}}
    assert frames.count_marks(frame.astype("category"), frame) == {}


@REPEATS
def test_none_and_the_levels_of_a_category_stay_labels(repeats):
    assert levels(["None", "Some"] * repeats) == ["None", "Some"]
    assert levels(["NA", "EU"] * repeats, "category") == ["EU", "NA"]
    assert_array_equal(read(["NA", "EU"], ["NA", "?"] * repeats, "category"), [1, -1] * repeats)


def test_statas_tagged_gaps():
    file = io.BytesIO()
    pd.DataFrame({"x": [1.5, NAN] * 6}).to_stata(file, write_index=False)
    tagged = pd.read_stata(io.BytesIO(file.getvalue()), convert_missing=True)
    assert_array_equal(read(tagged["x"]), [1.5, NAN] * 6)


@pytest.mark.parametrize(
    "labels",
    [["9", "10", "other"], ["1", "2a", "2b"], ["0.5", "1", "placebo"], ["1", "2", "3+", "<1"]],
)
def test_a_handful_of_labels_may_look_like_numbers(labels):
    assert levels(labels * 5) == labels


def test_many_numbers_with_a_word_are_no_labels():
    with pytest.raises(DataError, match=r"mostly numbers.*'other'"):
        levels([*map(str, range(40)), "other"] * 5)


def test_digits_that_a_float_would_merge_are_labels():
    ids = [str(10**18), str(10**18 + 1)]
    assert levels(ids) == ids
    assert_array_equal(read(ids, [10**18 + 1]), [1])


def test_typographic_numbers():
    assert_array_equal(read(["−1.5", "\uff12\uff0e\uff15"]), [-1.5, 2.5])


@REPEATS
@pytest.mark.parametrize(
    "text",
    [
        ["1970-01-11", "1970-01-02 12:00"],
        ["1970-01-11T02:00:00+02:00", "1970-01-02T14:00:00+02:00"],
        ["1970/1/11", "1970-01-02T12:00:00Z"],
        ["11 Jan 1970", "Friday, January 2, 1970 12:00"],
        ["10 days 00:00:00", "1 days 12:00:00"],
    ],
)
def test_dates_and_durations_as_text(text, repeats):
    assert_array_equal(read(text * repeats), [10, 1.5] * repeats)


@REPEATS
def test_a_date_without_a_zone_is_in_the_training_zone(repeats):
    tokyo = pd.to_datetime(["1970-01-02 09:00"]).tz_localize("Asia/Tokyo")
    for new in (["1970-01-02 09:00"] * repeats * 3, tokyo.tz_localize(None).repeat(repeats * 3)):
        assert_array_equal(read(tokyo, new), 1)


def test_several_offsets_are_read_in_utc_with_a_warning():
    with pytest.warns(DataWarning, match="'x' have several time zones.*tz_convert"):
        assert_array_equal(read(["1970-01-02 01:00+01:00", "1970-01-03 02:00+02:00"]), [1, 2])


def test_a_duration_is_an_outcome_in_days():
    stays = pd.Series(pd.to_timedelta([None, 36], "h"))
    for series in (stays, stays.astype(object), stays.astype(str)):
        assert_array_equal(read_numbers(series), [NAN, 1.5])


def test_a_category_is_a_number_only_if_it_is_a_measurement():
    measured = np.arange(30) / 4
    assert_array_equal(read(measured, dtype="category"), measured)
    assert levels(np.arange(30.0), "category") == list(range(30))
    assert levels([0.5, 1, 2], "category") == [0.5, 1, 2]


@REPEATS
def test_rows_with_an_unseen_level_are_marked(repeats):
    schema = Schema.learn(pd.DataFrame({"g": ["a"], "h": ["u"], "e": [NAN]}), "ghe")
    new = pd.DataFrame({"g": ["a", "z", None, "a"], "h": "u", "e": [None, None, None, "w"]})
    table = schema.read(pd.concat([new] * repeats))
    assert_array_equal(table.has_unseen, [False, True, False, True] * repeats)
    assert schema.read(new.iloc[[0, 2]]).has_unseen is None


def test_indicators_agree_with_pandas_on_both_routes():
    rng = np.random.default_rng(3)
    frame = pd.DataFrame({"g": rng.choice([*"abcde", None], 500), "one": "k", "x": rng.random(500)})
    expected = pd.get_dummies(frame["g"], drop_first=True, dtype=float).mask(frame["g"].isna())
    plain = PlainEncoding.learn(frame)
    assert_array_equal(plain.build(plain.read(frame))[0], expected.assign(x=frame["x"]))
    reordered = frames.Encoding(plain.schema, [plain.terms[2], plain.terms[0]])
    assert_array_equal(reordered.build(plain.read(frame))[0][:, 1:], expected)


def test_columns_are_remembered_only_inside_the_block():
    frame = pd.DataFrame({"x": [1.0]})
    with frames.remembering():
        assert frames.column(frame, "x") is frames.column(frame, "x")
        assert frames.column(frame + 1, "x")[0] == 2
        assert frames.column(frame + 2, "x")[0] == 3
    frame["x"] = 5.0
    assert frames.column(frame, "x")[0] == 5
