"""A saved formula gives the same design, holds no outcome, and runs nothing that it names."""

import copy
import pickle
import struct
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from mdcp.errors import DataError, FormulaError, MdcpError, OptionError
from mdcp.formula import Design, Response, Scale, parse

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "x": RNG.uniform(1, 9, 60),
        "w": RNG.normal(size=60),
        "g": RNG.choice(["ant", "bee", "cat"], 60),
        "day": pd.date_range("2021", periods=60, tz="Asia/Tokyo"),
    }
).mask(RNG.random((60, 4)) < 0.1)
FRAME["y"] = RNG.uniform(1, 5, 60)


def own_log(values):
    return np.log(values)


def weighted(values, settings):
    return values * settings["by"][0] + settings["plus"].sum()


FUNCTIONS = {"own_log": own_log, "weighted": weighted}
NAMES = {
    **FUNCTIONS,
    **{"pd": pd, "xp": np, "partial": partial, "k": np.int64(4), "kept": {"ant", "cat"}},
    "table": {"ant": 1, "bee": np.float32(2.5), "cat": -1},
    "settings": {"by": (2, 3), "plus": np.arange(3)},
    "anything": object(),
}


def learn(right):
    return parse(f"y ~ {right}", FRAME, NAMES).learn(FRAME, np.arange(40))


def matrix(design):
    return design.build(design.read(FRAME))[0]


def assert_plain(state):
    if isinstance(state, dict | list):
        assert isinstance(state, list) or all(type(key) is str for key in state)
        for each in state.values() if isinstance(state, dict) else state:
            assert_plain(each)
    elif isinstance(state, np.ndarray):
        assert state.dtype == np.float64
    else:
        assert type(state) in (str, int, bool, type(None)) or np.isfinite(state)


@pytest.mark.parametrize(
    "right",
    [
        "1",
        ".",
        "bs(x, df=k + 1) * g + cr(w, df=3, constraints='center') + cc(x, df=3) + poly(w, 2)",
        "scale(poly(x, 2)) + I(w > 0):x + C(floor(x / 3), contr.helmert)",
        "xp.arctan2(w, x * xp.pi) + x.clip(upper=np.inf) + w.where(w > 0, 0) + w.round(1)",
        "g.isin(kept) + g.map(table) + g.str.contains('a|e') + C(g.str.upper().str[:2])",
        "C(day.dt.day_name()) + I(day > pd.Timestamp('2021-01-20', tz='UTC'))",
        "own_log(x) + x.map(own_log) + weighted(w, settings=settings)",
        "cut(x, np.arange(0, 12, 3)) + I(w * settings['by'][1])",
    ],
)
def test_a_loaded_design_is_identical(right):
    design = learn(right)
    assert_plain(state := design.state())
    loaded = Design.from_state(state, FUNCTIONS)
    assert (loaded.columns, loaded.variables) == (design.columns, design.variables)
    assert_array_equal(loaded.incidence, design.incidence)
    assert_array_equal(matrix(loaded), matrix(design))
    assert_array_equal(matrix(Design.from_state(loaded.state(), FUNCTIONS)), matrix(design))


LEFTS = ["y", "log(y + 1, 3)", "scale(sqrt(y))", "I(-1 / y)", "own_log(y)", "tanh(y)", "I(y - x)"]


@pytest.mark.parametrize("left", LEFTS)
def test_a_loaded_outcome_is_identical(left):
    response = parse(f"{left} ~ w", FRAME, NAMES).response
    scale, z = response.learn(FRAME), np.r_[-np.inf, np.linspace(-3, 3, 13), np.inf]
    assert_plain([scale.state(), response.state()])
    loaded = Scale.from_state(scale.state(), FUNCTIONS)
    assert (loaded.name, loaded.increasing) == (scale.name, scale.increasing)
    assert_array_equal(loaded.forward(loaded.read(FRAME)), scale.forward(scale.read(FRAME)))
    assert_array_equal(loaded.inverse(z), scale.inverse(z))
    again = Response.from_state(response.state(), FUNCTIONS)
    assert (again.name, again.variables) == (response.name, response.variables)


@pytest.mark.parametrize("left", [*LEFTS, "poly(y, 1)"])
def test_a_pickle_holds_no_training_outcome(left):
    formula = parse(f"{left} ~ bs(x, df=5)", FRAME, NAMES)
    stored = pickle.dumps([formula, formula.response.learn(FRAME), formula.learn(FRAME)])
    assert not any(struct.pack(order, y) in stored for y in FRAME.y for order in ("<d", ">d"))


@pytest.mark.parametrize(
    "term",
    [
        "x.map(lambda v: v + 1)",
        "I([v + 1 for v in x])",
        "x.apply(own_log)",
        "x.pipe(own_log)",
        "x.map(partial(own_log))",
        "x.transform('sqrt')",
        "np.vectorize(own_log)(x)",
        "np.interp(x, [0, 9], [1, 2])",
        "pd.cut(x, [0, 5, 9])",
        "x.__abs__()",
        "g.str.contains('(?:a+)+$')",
        "g.str.repeat(2)",
        "weighted(x, {'by': [1], 'plus': np.ones(1), 'other': anything})",
    ],
)
def test_any_other_term_works_but_is_refused_at_saving(term):
    design = learn(term)
    with pytest.raises(FormulaError, match=r"cannot be saved.*pickle") as refusal:
        design.state()
    assert repr(term) in str(refusal.value)


def test_a_missing_function_is_named():
    with pytest.raises(OptionError, match=r"functions=\{'own_log': own_log\}"):
        Design.from_state(learn("own_log(x)").state())


X, G = {"variable": "x"}, {"variable": "g"}


def call(name, *args, **keywords):
    args = [each if isinstance(each, dict) else {"value": each} for each in args]
    return {"call": name, "args": args, "keywords": keywords}


def edited(term):
    state = learn("I(x * (g == 'ant'))").state()
    state["numbers"][0]["term"] = call("add", call("zero", X, G), term)
    return Design.from_state(state, FUNCTIONS)


def test_an_edit_within_the_lists_takes_effect():
    expected = np.where(FRAME.g.isna(), np.nan, 2 * FRAME.x)
    assert_array_equal(matrix(edited(call("multiply", X, 2)))[:, 0], expected)


@pytest.mark.parametrize(
    "term",
    [
        call("eval", "1"),
        call({"function": "eval"}, "1"),
        call(".__class__", X),
        call(".dt.__class__", X),
        call(".to_csv()", X, "written.csv"),
        call(".apply()", X, "to_csv"),
        call(".map()", X, "to_csv"),
        call(".str.contains()", G, "(a+)+$"),
        call(".str.contains()", G, G),
        call(".str.contains()", G, case={"value": "a"}, pat={"value": "(a+)+$"}),
        call(".str.contains()", G, regex={"value": "a"}, pat={"value": "(a+)+$"}),
        call(".dt.day_name()", X, "de_DE"),
        call("add", X, {"list": [{"value": 1}]}),
        call("rescale", X, {"floats": np.ones((9, 1))}, 1),
        call("rescale", X, {"value": ["tuple", ["tuple", 1]]}, 1),
        call("log", {"function": "own_log"}),
        {"variable": "absent"},
        "__import__('os')",
    ],
)
def test_an_edit_beyond_the_lists_is_refused_at_loading(term):
    with pytest.raises((DataError, OptionError)):
        edited(term if isinstance(term, dict) else {"source": term})


@pytest.mark.parametrize(
    "term",
    [
        call("power", 9, call("power", 9, 9)),
        call("multiply", "a", 10**12),
        call("multiply", G, 10**12),
        call("remainder", "%1000000000000d", 1),
        call("add", G, "a" * 2000),
        call("powers", X, 10**12),
        call("spline", X, {"floats": np.arange(2.0)}, 10**9, {"floats": np.ones(4)}, "clip"),
        call("bs", X, 10**12),
        call("exp", X, X),
    ],
)
def test_an_edit_cannot_ask_for_unbounded_work(term):
    with pytest.raises(MdcpError):
        matrix(edited(term))


def test_a_state_that_holds_itself_is_refused():
    term = call("negative", X)
    term["args"] = [term]
    with pytest.raises(DataError, match="cannot be read"):
        edited(term)


def places(state):
    for key in state if isinstance(state, dict) else range(len(state)):
        yield state, key
        if isinstance(state[key], dict | list):
            yield from places(state[key])


JUNK = [
    None,
    -1,
    0,
    10**30,
    1.5,
    "",
    "x",
    "add",
    True,
    [],
    [[]],
    {},
    X,
    G,
    np.ones((2, 2)),
    np.ones(3),
]
DESIGN = learn("bs(x, df=4) + cut(x, c(0, 5, 9)):w + g.map(table) + day.dt.month").state()
RESPONSES = [parse(f"{left} ~ w", FRAME, NAMES).response for left in LEFTS[3:]]
STATES = {
    Design: [DESIGN],
    Scale: [each.learn(FRAME).state() for each in RESPONSES],
    Response: [each.state() for each in RESPONSES],
}


@settings(derandomize=True, database=None, deadline=None, max_examples=600)
@given(st.sampled_from(list(STATES)), st.sampled_from(JUNK), st.data())
def test_a_damaged_state_gives_a_result_or_our_error(kind, junk, data):
    state = copy.deepcopy(data.draw(st.sampled_from(STATES[kind])))
    found = list(places(state))
    holder, key = found[data.draw(st.integers(0, len(found) - 1))]
    holder[key] = junk
    try:
        loaded = kind.from_state(state, FUNCTIONS)
        if kind is Design:
            cells, missing = loaded.build(loaded.read(FRAME))
            assert_array_equal(np.isnan(cells), missing @ loaded.incidence)
        elif kind is Scale:
            assert loaded.inverse(loaded.forward(loaded.read(FRAME))).shape == (60,)
        else:
            assert len(loaded.labels(FRAME)) == 60
    except MdcpError as error:
        assert len(str(error)) > 20
