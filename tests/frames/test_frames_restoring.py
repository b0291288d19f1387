"""Normalised values go back to the user's own, and what was learned survives being stored."""

import copy
import datetime
import enum
import json
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal, assert_index_equal

from mdcp.errors import DataError
from mdcp.frames import Encoding, Labels, PlainEncoding, Schema
from mdcp.frames.encoding import Part

STAMPS = pd.to_datetime(["2021-03-28 00:00", "2021-03-28 12:30:01.5", "1960-01-01"], format="mixed")
TABLE = pd.DataFrame(
    {
        "float": [0.5, 1.5, -2.0],
        "small": np.array([1, 2, 3], np.int8),
        "nullable": pd.array([4, 5, 4], "Int64"),
        "flag": [True, False, True],
        "words": ["TRUE", "FALSE", "TRUE"],
        "digits": ["101", "205", "101"],
        "spaced": pd.Series([" b", " a", " b"], dtype=object),
        "text": ["u", "v", "w"],
        "grade": pd.Categorical(["lo", "hi", "lo"], ["lo", "mid", "hi"], ordered=True),
        "zoned": STAMPS.tz_localize("Europe/Berlin"),
        "stay": pd.to_timedelta([1, 36, 2], "h"),
        7: [1.0, 2.0, 3.5],
    }
)


def values_of(encoding, frame):
    return encoding.values(encoding.read(frame))


def through_json(state):
    return json.loads(json.dumps(state, allow_nan=False))


@pytest.mark.parametrize("repeats", [1, 4])
def test_a_frame_comes_back_as_it_was_given(repeats):
    table = pd.concat([TABLE] * repeats, ignore_index=True)
    encoding = PlainEncoding.learn(table)
    assert_frame_equal(encoding.schema.frame(values_of(encoding, table)), table)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.lists(st.booleans(), min_size=TABLE.size, max_size=TABLE.size))
def test_a_frame_with_any_gaps_reads_back_the_same(hidden):
    encoding, hidden = PlainEncoding.learn(TABLE), np.reshape(hidden, TABLE.shape)
    values = np.where(hidden, np.nan, values_of(encoding, TABLE))
    frame = encoding.schema.frame(values)
    assert_array_equal(frame.isna(), hidden)
    assert_array_equal(values_of(encoding, frame), values)


def test_a_narrow_dtype_never_cuts_a_later_value():
    schema = Schema.learn(TABLE, ["small"])
    assert schema.frame(np.array([[300.0], [0.5]]))["small"].tolist() == [300, 0.5]


def test_values_are_numbers_and_level_codes():
    frame = pd.DataFrame({"g": ["b", None, "a"], "x": [np.nan, 2.5, 1]})
    encoding = PlainEncoding.learn(frame)
    found = encoding.values(encoding.read(frame), np.array([2, 1, 0]))
    assert_array_equal(found, [[0, 1], [np.nan, 2.5], [1, np.nan]])


def seen_by_terms(values, **options):
    frame = pd.DataFrame({"x": values})
    schema = Schema.learn(frame, ["x"])
    return schema.series(0, schema.read(frame).columns[0], **options)


def test_terms_see_the_users_values():
    for name in ("flag", "words", "digits", "text", "zoned", "stay"):
        assert seen_by_terms(TABLE[name]).tolist() == TABLE[name].tolist()
    assert seen_by_terms(TABLE["zoned"]).dt.hour.tolist() == [0, 12, 0]
    assert (seen_by_terms(TABLE["grade"]) > "lo").tolist() == [False, True, False]


def test_text_that_is_a_quantity_is_seen_as_numbers_unless_text_is_asked_for():
    assert seen_by_terms(["34", "?", "51"]).dropna().tolist() == [34, 51]
    assert seen_by_terms(["34", "?", "51"], text=True).dropna().tolist() == ["34", "51"]
    assert seen_by_terms(["34", "51"], text=False).tolist() == [34, 51]


def test_a_stored_encoding_builds_the_same_design():
    encoding = PlainEncoding.learn(TABLE)
    loaded = Encoding.from_state(through_json(encoding.state()))
    assert loaded.columns == encoding.columns
    new = TABLE.assign(zoned=STAMPS, text=["w", None, "u"])
    assert_array_equal(loaded.build(loaded.read(new))[0], encoding.build(encoding.read(new))[0])
    for v, values in enumerate(encoding.read(TABLE).columns):
        assert (
            loaded.schema.series(v, values).tolist() == encoding.schema.series(v, values).tolist()
        )


@pytest.mark.parametrize(
    "labels",
    [
        ["b", "a"],
        [True, False],
        [2**70, -1],
        [0.5, 1.5],
        [b"\xff", b"a"],
        [(1, "a"), (2, "b")],
        [datetime.date(2020, 1, 1), datetime.date(2021, 1, 1)],
        [datetime.time(8), datetime.time(20)],
        STAMPS.tz_localize(ZoneInfo("Asia/Tokyo")),
        STAMPS.to_period("M"),
        pd.to_timedelta([1, 2], "h"),
        pd.cut([1, 9], [-np.inf, 0, 5, np.inf]),
        pd.Categorical([3, 1], [3, 2, 1]),
    ],
)
def test_stored_classes_keep_their_type(labels):
    learned = Labels.learn(pd.Series(labels))
    loaded = Labels.from_state(through_json(learned.state()))
    assert_index_equal(loaded.classes, learned.classes)
    assert loaded.ordered == learned.ordered == getattr(labels, "ordered", False)
    decoded = loaded.decode(loaded.encode(pd.Series(labels)))
    assert pd.Series(decoded).tolist() == pd.Series(labels).tolist()


def test_a_label_of_the_users_own_type_is_refused_by_name():
    with pytest.raises(DataError, match="type Colour, which cannot be saved"):
        Labels.learn(list(enum.Enum("Colour", "red green"))).state()


def places(state, path=()):
    yield path
    if isinstance(state, dict | list):
        for key in state if isinstance(state, dict) else range(len(state)):
            yield from places(state[key], (*path, key))


@pytest.mark.parametrize("wrong", [None, -1, 10**9, "x", [], [[]], {}, np.zeros((1, 1))])
def test_a_damaged_state_is_refused_or_still_consistent(wrong):
    frame = TABLE[["float", "text", "zoned"]]
    schema = Schema.learn(frame, frame.columns)
    contrast = Part.coded(1, (1,), "text", ["linear"], np.array([[-1.0, 0, 1]]))
    state = PlainEncoding.learn(frame).state()
    state["terms"].append([contrast.state()])
    refused = 0
    for *parents, last in list(places(state))[1:]:
        holder = damaged = copy.deepcopy(state)
        for key in parents:
            holder = holder[key]
        holder[last] = wrong
        try:
            loaded = Encoding.from_state(damaged)
        except DataError:
            refused += 1
            continue
        if loaded.variables == schema.names:
            matrix, _ = loaded.build(schema.read(frame))
            assert matrix.shape[1] == len(loaded.columns)
            assert np.isfinite(matrix).all()
    assert refused > 30
