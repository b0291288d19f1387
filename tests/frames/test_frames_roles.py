"""Outcomes, class labels, weights and groups."""

import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from mdcp.errors import DataError, InputTypeError, LimitError
from mdcp.frames import Labels, read_groups, read_groups_apart, read_numbers, read_weights


@pytest.mark.parametrize(
    ("values", "dtype", "classes", "kind"),
    [
        (["yes ", "", "no"], object, ["no", "yes"], "O"),
        (["yes", None, "no"], "string", ["no", "yes"], "O"),
        (["10", None, "9"], object, ["9", "10"], "O"),
        ([True, None, False], object, [False, True], "b"),
        ([True, None, False], "boolean", [False, True], "b"),
        ([7, np.nan, -1], float, [-1, 7], "i"),
        ([7, None, -1], "Int8", [-1, 7], "i"),
        ([1.5, None, 0.5], float, [0.5, 1.5], "f"),
    ],
)
def test_labels_keep_their_type(values, dtype, classes, kind):
    series = pd.Series(values, dtype=dtype)
    labels = pickle.loads(pickle.dumps(Labels.learn(series)))
    assert labels.classes.tolist() == classes
    assert_array_equal(labels.encode(series), [1, -1, 0])
    decoded = labels.decode(np.array([1, 1, 0]))
    assert decoded.tolist() == [classes[1], classes[1], classes[0]]
    assert decoded.dtype.kind == kind


def test_categorical_labels_keep_their_dtype_and_order():
    dtype = pd.CategoricalDtype(["low", "unused", "high"], ordered=True)
    labels = Labels.learn(pd.Series(["high", "low", None], dtype=dtype))
    assert labels.classes.tolist() == ["low", "high"]
    decoded = labels.decode(labels.encode(["high", "low"]))
    assert decoded.dtype == dtype
    assert decoded.tolist() == ["high", "low"]


def test_categories_that_differ_by_space_are_one_class():
    labels = Labels.learn(pd.Series(["a", "a ", "b", " "], dtype="category"))
    assert labels.decode(np.array([0, 1])).tolist() == ["a", "b"]
    assert len(labels.classes) == 2


def test_a_label_that_is_no_class():
    assert_array_equal(Labels.learn(np.array([1, 2])).encode([2.0, 3, None, "1"]), [1, -2, -1, 0])


@pytest.mark.parametrize("values", [np.linspace(0, 1, 10), np.arange(50), np.arange(900) % 30 / 7])
def test_a_continuous_outcome_is_refused(values):
    with pytest.raises(DataError, match=r"'price' looks continuous.*regression"):
        Labels.learn(pd.Series(values, name="price"))


def test_too_many_classes():
    with pytest.raises(LimitError, match="201 classes"):
        Labels.learn([f"c{n}" for n in range(201)])


def test_numeric_outcomes():
    assert_array_equal(read_numbers(pd.Series(["1", " ", 2.5])), [1, np.nan, 2.5])
    with pytest.raises(DataError, match=r"'y' has an infinite value, inf in row 'b'"):
        read_numbers(pd.Series([1, np.inf], index=["a", "b"], name="y"))


def test_weights_from_a_frame_or_an_array():
    frame = pd.DataFrame({"w": [0.0, 2.0]})
    for weights in (read_weights(frame, "w"), read_weights([0, 2]), read_weights(frame.w)):
        assert_array_equal(weights, [0, 2])
        assert not np.shares_memory(weights, frame.w.to_numpy())


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([1, -2], "row 1 has -2"),
        ([1, None], "missing in 1"),
        ([np.inf], "infinite"),
        (["a"], "'a'"),
    ],
)
def test_bad_weights(values, message):
    with pytest.raises(DataError, match=f"'sample_weight'.*{message}"):
        read_weights(np.array(values), "sample_weight")


def test_weights_are_one_dimensional():
    with pytest.raises(InputTypeError, match=r"shape is \(2, 2\)"):
        read_weights(np.ones((2, 2)))


@pytest.mark.parametrize("repeats", [1, 4])
@pytest.mark.parametrize(
    "ids",
    [
        [2**60 + 1, 2**60, 2**60 + 1],
        [Decimal(10**18 + 1), Decimal(10**18), Decimal(10**18 + 1)],
        ["p2", "p1", " p2"],
        [2.5, "a", 2.5],
        [pd.Timestamp(5), pd.Timestamp(1), pd.Timestamp(5)],
    ],
)
def test_groups_of_any_type(ids, repeats):
    assert_array_equal(read_groups(pd.DataFrame({"id": ids * repeats}), "id"), [0, 1, 0] * repeats)
    assert_array_equal(read_groups(pd.Categorical(ids * repeats)), [0, 1, 0] * repeats)


def test_groups_of_two_frames_are_compared_exactly():
    signed, unsigned = pd.Series([2**60, 5], name="id"), pd.Series([2**60 + 1], dtype="uint64")
    assert [codes.tolist() for codes in read_groups_apart([signed, unsigned])] == [[0, 1], [2]]
    with pytest.raises(DataError, match="groups 5 of 'id' are in both"):
        read_groups_apart([signed, pd.Series([5.0, 6.0], name="id")])


def test_groups_have_no_limit_and_no_gaps():
    assert_array_equal(read_groups([f"p{n}" for n in range(5000)]), np.arange(5000))
    for ids in (["a", " "], [1, np.nan]):
        with pytest.raises(DataError, match=r"'groups' is missing in 1.*row 1"):
            read_groups(ids)
