"""Outcomes, their transforms and the way back."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from mdcp.errors import DataError, FormulaError
from mdcp.formula import parse
from mdcp.frames import Labels

INF, NAN = np.inf, np.nan
Y = np.array([0.2, NAN, 0.5, 0.9, 0.35])
FRAME = pd.DataFrame({"y": Y, "x": [1.0, 2, NAN, 4, 5], "g": ["a", "b", " ", "a", "b"], "u": 0})


def box_cox(y):
    return (y**0.25 - 1) / 0.25


def own_log(y):
    return np.log(y)


def own_square(y):
    return y * y


def own_reciprocal(y):
    return 1 / y


def own_exp(y):
    return np.exp(y)


def response(left, frame=FRAME):
    return parse(f"{left} ~ u", frame, globals()).response


def outcome(left, frame=FRAME, rows=None):
    return response(left, frame).learn(frame, np.arange(len(frame)) if rows is None else rows)


@pytest.mark.parametrize(
    ("left", "function", "ends"),
    [
        ("y", lambda y: y, (-INF, INF)),
        ("-y", lambda y: -y, (INF, -INF)),
        ("log(y)", np.log, (0, INF)),
        ("np.log1p(y)", np.log1p, (-1, INF)),
        ("log2(y)", np.log2, (0, INF)),
        ("log10(y)", np.log10, (0, INF)),
        ("log(y + 1)", np.log1p, (-1, INF)),
        ("log(2 - y)", lambda y: np.log(2 - y), (2, -INF)),
        ("sqrt(y)", np.sqrt, (0, INF)),
        ("exp(y)", np.exp, (-INF, INF)),
        ("I(2^y)", np.exp2, (-INF, INF)),
        ("I(y/100)", lambda y: y / 100, (-INF, INF)),
        ("I(3 * y - 1)", lambda y: 3 * y - 1, (-INF, INF)),
        ("I(y^0.5)", np.sqrt, (0, INF)),
        ("I(y^2)", np.square, (0, INF)),
        ("I((y - 1)^2)", lambda y: (y - 1) ** 2, (1, -INF)),
        ("I((y - 0.4)^3)", lambda y: (y - 0.4) ** 3, (-INF, INF)),
        ("I(-1/y)", lambda y: -1 / y, (0, INF)),
        ("1/y", lambda y: 1 / y, (INF, 0)),
        ("1/(y - 1)", lambda y: 1 / (y - 1), (1, -INF)),
        ("logit(y)", lambda y: np.log(y / (1 - y)), (0, 1)),
        ("log(y / (1 - y))", lambda y: np.log(y / (1 - y)), (0, 1)),
        ("scale(y)", lambda y: (y - np.nanmean(Y)) / np.nanstd(Y, ddof=1), (-INF, INF)),
        ("center(log(y))", lambda y: np.log(y) - np.nanmean(np.log(Y)), (0, INF)),
        ("tanh(y)", np.tanh, (-INF, INF)),
        ("box_cox(y)", box_cox, (0, INF)),
        ("own_log(y)", np.log, (0, INF)),
        ("own_exp(y)", np.exp, (-INF, INF)),
        ("own_square(y)", np.square, (0, INF)),
        ("own_reciprocal(y)", own_reciprocal, (INF, 0)),
    ],
)
def test_monotone_transforms_invert(left, function, ends):
    found = pickle.loads(pickle.dumps(outcome(left)))
    assert found.name == "y"
    assert found.increasing == (ends[0] < ends[1])
    assert_array_equal(found.read(FRAME), Y)
    assert_allclose(found.forward(Y), function(Y), rtol=1e-12)
    y = np.array([[0.001, 0.3], [0.77, 0.999]])
    assert_allclose(found.inverse(function(y)), y, rtol=1e-10)
    assert_allclose(found.inverse([-INF, INF]), ends, atol=1e-12)
    back = found.inverse([-INF, -1e300, -50, -1, -0.0, 0.0, 1, 50, 1e300, INF])
    assert (back[1:] >= back[:-1] if found.increasing else back[1:] <= back[:-1]).all()
    assert found.inverse(np.empty((0, 2))).shape == (0, 2)


def test_a_searched_inverse_reaches_far_beyond_the_training_values():
    y = np.array([1e-9, 1e3, 1e40])
    assert_allclose(outcome("own_log(y)").inverse(np.log(y)), y, rtol=1e-10)


def test_state_comes_from_the_training_rows():
    assert_allclose(outcome("center(y)", rows=np.array([0, 1, 2])).forward(Y), Y - 0.35)


@pytest.mark.parametrize("left", ["log(y)", "scale(y)", "own_log(y)"])
def test_a_constant_outcome(left):
    found = outcome(left, FRAME.assign(y=3.0))
    assert_allclose(found.inverse(found.forward([3.0, 4.0])), [3, 4])


@pytest.mark.parametrize(
    ("left", "value", "message"),
    [
        ("log(y)", 0, r"'log\(y\)' is undefined.*y = 0"),
        ("sqrt(y)", -2, "y = -2"),
        ("I(y^2)", -2, "from 0 to inf, but a row has -2"),
        ("own_reciprocal(y)", -2, "a row has -2"),
    ],
)
def test_a_value_outside_the_domain_is_named(left, value, message):
    with pytest.raises(DataError, match=message):
        outcome(left).forward([1, value])


@pytest.mark.parametrize(
    "left",
    [
        "I((y - 0.4)^2)",
        "abs(y - 0.4)",
        "1/(y - 0.4)",
        "I(y > 0.4)",
        "y.clip(0, 0.6)",
        "I(0*y)",
        "exp(-2000 * y)",
    ],
)
def test_other_transforms_of_one_column_are_refused(left):
    with pytest.raises(FormulaError, match=r"does not rise or fall strictly.*as a column"):
        outcome(left)


def test_several_columns_are_reported_on_their_own_scale():
    formula = parse("I(y - x) ~ x", FRAME)
    found = pickle.loads(pickle.dumps(formula.response.learn(FRAME)))
    assert (found.name, formula.response.variables) == ("I(y - x)", ("y", "x"))
    assert_array_equal(found.read(FRAME), Y - FRAME.x)
    assert_array_equal(found.inverse(found.forward([-1, 2])), [-1, 2])
    assert_array_equal(formula.response.observed(FRAME), [True, False, False, True, True])


@pytest.mark.parametrize(
    ("left", "expected"),
    [
        *[(left, False) for left in ("y", "log(y)", "scale(y)", "I(y - x)", "u")],
        *[(left, True) for left in ("g", "C(u)", "I(y > 0.4)", "flag", "g.str.upper()")],
    ],
)
def test_is_categorical(left, expected):
    frame = FRAME.assign(flag=[True, None, False, True, True], v=0)
    assert parse(f"{left} ~ v", frame).response.is_categorical(frame) is expected


@pytest.mark.parametrize(
    ("left", "classes", "codes"),
    [
        ("g", ["a", "b"], [0, 1, -1, 0, 1]),
        ("C(x)", [1, 2, 4, 5], [0, 1, -1, 2, 3]),
        ("I(y > 0.4)", [False, True], [0, -1, 1, 1, 0]),
        ("np.where(x > 2, 'hi', 'lo')", ["hi", "lo"], [1, 1, -1, 0, 0]),
    ],
)
def test_labels(left, classes, codes):
    frame = FRAME.set_axis([3] * 5)
    series = response(left).labels(frame)
    labels = Labels.learn(series)
    assert list(map(repr, labels.classes.tolist())) == list(map(repr, classes))
    assert_array_equal(labels.encode(series), codes)
    assert_array_equal(response(left).observed(frame), np.array(codes) >= 0)
    assert len(response(left).labels(frame.iloc[:0])) == 0


def test_labels_are_no_numeric_outcome():
    with pytest.raises(DataError, match=r"'g' holds labels.*'a', 'b'.*classification"):
        outcome("g")
    with pytest.raises(FormulaError, match="categorical"):
        outcome("C(y)")
    with pytest.raises(DataError, match="'<5'"):
        outcome("y", FRAME.assign(y=["1", "2", "<5", "4", "5"]))
