"""Invariants of every design, and a fuzz of the formula language."""

import numpy as np
import pandas as pd
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from mdcp.errors import MdcpError
from mdcp.formula import parse

FACTORS = [
    *("x", "w", "g", "b", "C(k)", "k", "log(x)", "scale(w)", "bs(x, df=4)", "poly(w, 2)"),
    *("I(x * w)", "I(w > 0)", "w.abs()", "I(g == 'a')", "C(floor(x))", "C(g, contr.sum)"),
]
TERMS = st.lists(st.sampled_from(FACTORS), min_size=1, max_size=3).map(":".join)
SYMBOLS = "y y . . + + - * : / ^ ** %in% ~ | & ( ( ) ) [ ] { } , = == < ` ' \" \\ # ! @ ; $"
FRAGMENTS = "0 1 2 0.5 1e3 007 I( C( Q( log( bs( scale( np. np.log( x. .dt .abs() lambda in"
PIECES = [
    *FACTORS,
    *SYMBOLS.split(),
    *FRAGMENTS.split(),
    *("df=", "levels=", "'a'", "`x`", "`a b`", "é", "²", " ", "\n", "\0", "None", "z", "[1]", ":="),
]


def seeded(examples):
    return settings(derandomize=True, database=None, deadline=None, max_examples=examples)


def make_frame(seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "x": rng.uniform(0.1, 6, 30),
            "w": rng.normal(size=30),
            "g": rng.choice(list("abcd"), 30, p=[0.4, 0.3, 0.25, 0.05]),
            "b": pd.array(rng.random(30) < 0.5, dtype="boolean"),
            "k": rng.integers(1, 4, 30),
        }
    )
    return frame.mask(rng.random(frame.shape) < 0.2).assign(y=rng.uniform(1, 2, 30))


def built(design, frame):
    return design.build(design.read(frame), slice(None))


@seeded(80)
@given(st.lists(TERMS, min_size=1, max_size=3), st.integers(0, 99), st.data())
def test_invariants(terms, seed, data):
    frame = make_frame(seed)
    design = parse("y ~ " + " + ".join(terms), frame).learn(frame, np.arange(20))
    matrix, missing = built(design, frame)

    assert_array_equal(np.isnan(matrix), missing @ design.incidence)
    assert not np.isinf(matrix).any()
    assert_array_equal(missing[:20], frame[list(design.variables)].isna()[:20])

    # Neither order nor company changes a row.
    rows = data.draw(st.lists(st.integers(0, 29), min_size=1, max_size=12))
    assert_allclose(built(design, frame.iloc[rows])[0], matrix[rows], rtol=1e-12)
    assert_allclose(design.build(design.read(frame), np.array(rows))[0], matrix[rows])

    # Masking the matrix equals blanking the column.
    v = data.draw(st.integers(0, len(design.variables) - 1))
    blanked = built(design, frame.assign(**{design.variables[v]: None}))[0]
    assert_array_equal(blanked, np.where(design.incidence[v], np.nan, matrix))

    # Rows outside the training set teach nothing.
    alone = parse("y ~ " + " + ".join(terms), frame).learn(frame.iloc[:20], np.arange(20))
    assert_array_equal(built(alone, frame)[0], matrix)

    pd.testing.assert_frame_equal(frame, make_frame(seed))


FRAME = make_frame(0)
SOUP = st.lists(st.sampled_from(PIECES), max_size=7).map("".join)
FORMULAS = st.one_of(
    SOUP,
    SOUP.map("y ~ {}".format),
    SOUP.map("y ~ I(x {})".format),
    SOUP.map("y ~ C(g, {})".format),
    SOUP.map("y ~ bs(x, {})".format),
    SOUP.map("{} ~ w".format),
    SOUP.map("I(y {}) ~ w".format),
    st.text(max_size=8).map("y ~ x{}".format),
)


def result_or_our_error(text):
    try:
        formula = parse(text, FRAME, {"z": np.ones(30)})
        design = formula.learn(FRAME, np.arange(20))
        matrix, missing = built(design, FRAME)
        if formula.response.is_categorical(FRAME):
            assert len(formula.response.labels(FRAME)) == 30
        else:
            outcome = formula.response.learn(FRAME, np.arange(20))
            y = outcome.read(FRAME)
            assert_allclose(outcome.inverse(outcome.forward(y)), y, rtol=1e-6)
    except MdcpError as error:
        assert len(str(error)) > 20
    else:
        assert_array_equal(np.isnan(matrix), missing @ design.incidence)


@seeded(1500)
@given(FORMULAS)
@example("center(poly(y)) ~ w")
@example("(None | y) ~ w")
@example("bs(x, df=4), g ~ w")
@example("np.array(y, []) ~ w")
def test_any_text_gives_a_result_or_our_error(text):
    result_or_our_error(text)
