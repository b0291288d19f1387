"""Design matrices against values computed by hand or with plain NumPy."""

import math
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import formulaic
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from mdcp.errors import DataError, FormulaError
from mdcp.formula import parse
from mdcp.frames import PlainEncoding

NAN = np.nan
X = np.array([1.0, NAN, 4.0, 2.0, 7.0, 5.0])
W = np.array([-1.0, 2.0, NAN, 3.0, 0.5, 1.0])
FRAME = pd.DataFrame(
    {
        "y": np.arange(6.0),
        "x": X,
        "w": W,
        "g": ["a", "b", "c", None, "b", "a"],
        "h": ["u", "v", "v", "u", "u", "v"],
    }
)
A, B, C = (np.where(FRAME.g.isna(), NAN, FRAME.g == level) for level in "abc")
V = (FRAME.h == "v").to_numpy(dtype=float)


def capped(values, cap=3):
    return np.minimum(values, cap)


def learn(text, frame=FRAME, rows=None, **names):
    return parse(text, frame, names).learn(frame, np.arange(len(frame)) if rows is None else rows)


def matrix(design, frame=FRAME):
    cells, missing = design.build(design.read(frame), slice(None))
    assert_array_equal(np.isnan(cells), missing @ design.incidence)
    return cells


def given(x, values):
    return np.where(np.isnan(x), NAN, values)


@pytest.mark.parametrize(
    ("right", "expected"),
    [
        ("w + g + x", {"w": W, "g[b]": B, "g[c]": C, "x": X}),
        ("x:w + x + 1", {"x:w": X * W, "x": X}),
        ("x * h", {"x": X, "h[v]": V, "x:h[v]": X * V}),
        ("x:h", {"x:h[u]": X * (1 - V), "x:h[v]": X * V}),
        ("g * h", {"g[b]": B, "g[c]": C, "h[v]": V, "g[b]:h[v]": B * V, "g[c]:h[v]": C * V}),
        ("h / x", {"h[v]": V, "h[u]:x": X * (1 - V), "h[v]:x": X * V}),
        ("x + w %in% x", {"x": X, "x:w": X * W}),
        ("(x + w)^2", {"x": X, "w": W, "x:w": X * W}),
        ("(x + w)**99 - w:x", {"x": X, "w": W}),
        (". - g + -h", {"x": X, "w": W}),
        ("(. - g - h)^2", {"x": X, "w": W, "x:w": X * W}),
        ("x + `x` + Q('x') +\n + x", {"x": X}),
        ("log(x) + log( x )", {"log(x)": np.log(X)}),
        ("{x + w}", {"I(x + w)": X + W}),
        ("C(h, Treatment('v'))", {"C(h, Treatment('v'))[u]": 1 - V}),
        ("C(h, levels=['v', 'z', 'u'])", {"C(h, levels=['v', 'z', 'u'])[u]": 1 - V}),
        ("C(g, contr.sum)", {"C(g, contr.sum)[a]": A - C, "C(g, contr.sum)[b]": B - C}),
        ("C(h, {'k': [2, 5]})", {"C(h, {'k': [2, 5]})[k]": 2 + 3 * V}),
        ("as.factor(h)", {"as.factor(h)[v]": V}),
        ("factor(h, Treatment)", {"factor(h, Treatment)[v]": V}),
    ],
)
def test_terms(right, expected):
    design = learn(f"y ~ {right}")
    assert design.columns == tuple(expected)
    assert_allclose(matrix(design), np.column_stack(list(expected.values())))


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("I(x^2)", X**2),
        ("I(-x^2 + 2^x)", 2**X - X**2),
        ("np.sqrt(x * np.pi)", np.sqrt(X * np.pi)),
        ("w.abs()", np.abs(W)),
        ("(w.clip(0, 1))", W.clip(0, 1)),
        ("center(x)", X - 3.8),
        ("scale(x)", (X - 3.8) / np.nanstd(X, ddof=1)),
        ("standardize(x)", (X - 3.8) / np.nanstd(X)),
        ("I(center(x) * center(x))", (X - 3.8) ** 2),
        ("I(x > 3)", given(X, X > 3)),
        ("np.where(x > 3, 10, 20)", given(X, np.where(X > 3, 10, 20))),
        ("I((x > 1) + (x > 3))", given(X, 1.0 * (X > 1) + (X > 3))),
        ("I((x > 1) & ~(w > 2))", given(X + W, (X > 1) & (W <= 2))),
        ("I(g == 'b')", B),
        ("g.isin(kept)", A + C),
        ("g.map(table)", A + 2 * B + 4 * C),
        ("g.str.contains('\\w')", A + B + C),
        ("x.map(lambda value: value + k)", X + 2),
        ("capped(x, cap=k)", np.minimum(X, 2)),
        ("I(x * k)", X * 2),
        ("log(x)", np.log(X)),
        ("C(x > 3)", given(X, X > 3)),
        ("pd.cut(x, [0, 3, 9])", given(X, X > 3)),
        ("np.where(x > 3, 'tall', 'short')", given(X, X > 3)),
    ],
)
def test_code_in_a_batch_alone_and_after_pickling(term, expected):
    names = {"k": 2, "kept": ["a", "c"], "table": {"a": 1, "b": 2, "c": 4}, "capped": capped}
    names |= {"pd": pd, "log": math.log, "C": 1.0, "x": "shadowed", "unused": lambda: 0}
    design = pickle.loads(pickle.dumps(learn(f"y ~ {term}", **names)))
    assert_allclose(matrix(design)[:, 0], expected)
    assert_allclose([matrix(design, FRAME.iloc[[row]])[0, 0] for row in range(6)], expected)


def test_variables_and_incidence():
    frame = FRAME.rename(columns={"x": "Solar.R"})
    design = learn("y ~ scale(w) + log(Solar.R):g + w.abs()", frame)
    assert design.variables == ("w", "Solar.R", "g")
    assert_array_equal(design.incidence, [[1, 0, 0, 0, 1], [0, 1, 1, 1, 0], [0, 1, 1, 1, 0]])


@pytest.mark.parametrize(
    "name",
    ["Solar.R", "größe", "体重", "°C", "class", "lambda", "log", "C", "I", "np", "_column_1", "f0"],
)
def test_names_that_need_no_quotes(name):
    frame = FRAME.rename(columns={"x": name})
    design = learn(f"y ~ {name} + I(np.log({name}) + w) + {name}:w", frame)
    assert_allclose(matrix(design, frame), np.column_stack([X, np.log(X) + W, X * W]))


@pytest.mark.parametrize("name", ["body mass", "a-b", "1st", "x~(", "1/0", "it's #1", "in"])
def test_names_in_backticks_are_never_code(name):
    frame = FRAME[["y", "x"]].rename(columns={"x": name})
    design = pickle.loads(pickle.dumps(learn(f"y ~ . + log(`{name}`)", frame)))
    assert design.columns == (name, f"log(`{name}`)")
    assert_allclose(matrix(design, frame), np.column_stack([X, np.log(X)]))


def test_the_dot_leaves_out_the_response_and_the_excluded():
    formula = parse("scale(y) ~ .", FRAME, exclude=("g", "w"))
    assert formula.learn(FRAME).variables == ("x", "h")


def test_the_dot_equals_the_plain_encoding():
    rows = np.array([0, 1, 3, 4])
    plain, design = PlainEncoding.learn(FRAME.drop(columns="y"), rows), learn("y ~ .", rows=rows)
    assert (plain.variables, plain.columns) == (design.variables, design.columns)
    assert_array_equal(plain.incidence, design.incidence)
    assert_array_equal(matrix(plain), matrix(design))


def test_a_subtracted_column_is_never_read():
    assert learn("y ~ . - junk", FRAME.assign(junk=[[1]] * 6)).variables == ("x", "w", "g", "h")


def test_state_comes_from_the_training_rows():
    design = learn("y ~ center(x) + g", rows=np.array([0, 1, 3]))
    assert design.read(FRAME).unseen == {"g": ["c"]}
    assert_allclose(matrix(design), np.column_stack([X - 1.5, np.where(C == 1, NAN, B)]))


def test_small_integers_neither_overflow_nor_xor():
    frame = pd.DataFrame({"y": 0, "a": np.int8([100, -3]), "b": np.uint8([200, 2])})
    expected = [[10_000, 20_000, 20_000], [9, -6, -6]]
    assert_array_equal(matrix(learn("y ~ I(a^2) + a:b + I(a * b)", frame), frame), expected)


@pytest.mark.parametrize("values", [[2.0, 3.0, NAN], ["2", "3.0", ""], np.float32([2, 3, NAN])])
@pytest.mark.parametrize("right", ["C(k)", "C(k) + I(0 * k)"])
def test_codes_match_across_dtypes(right, values):
    design = learn(f"y ~ {right}", pd.DataFrame({"y": 0, "k": [1, 2, 3]}))
    assert_array_equal(
        matrix(design, pd.DataFrame({"k": values}))[:, :2], [[1, 0], [0, 1], [NAN] * 2]
    )


def test_c_accepts_labels_that_look_like_spoilt_numbers():
    assert learn("y ~ C(k)", pd.DataFrame({"y": 0, "k": ["1", "2", "3+"]})).columns == (
        "C(k)[2]",
        "C(k)[3+]",
    )


def test_an_unseen_computed_level_blanks_its_variable_everywhere():
    design = learn("y ~ x + C(floor(x / 3)) + C(x > 1)", rows=np.arange(4))
    assert design.read(FRAME).unseen == {"C(floor(x / 3))": [2]}
    assert_array_equal(design.read(FRAME).has_unseen, X == 7)
    assert_array_equal(matrix(design)[3:], [[2, 0, 1], [NAN] * 3, [5, 1, 1]])


def test_an_ordered_category_compares_in_its_own_order():
    frame = FRAME.astype({"g": pd.CategoricalDtype(["c", "a", "b"], ordered=True)})
    assert_array_equal(matrix(learn("y ~ I(g >= 'a')", frame), frame)[:, 0], A + B)


def test_dates_in_code():
    end = pd.to_datetime(["2020-03-01", None])
    frame = pd.DataFrame({"y": 0, "start": pd.Timestamp("2020-02-01"), "end": end})
    design = learn("y ~ I(end - start) + end.dt.month", frame)
    assert_array_equal(matrix(design, frame), [[29, 3], [NAN, NAN]])


@pytest.fixture(scope="module")
def large():
    rng = np.random.default_rng(0)
    labels = {name: rng.choice(list("abc"), 300) for name in "ghk"}
    return pd.DataFrame({"y": 0.0, "x": rng.uniform(size=300), **labels})


@pytest.mark.parametrize(
    "term",
    [
        "bs(x, df=6)",
        "bs(x, knots=[0.2, 0.5], degree=2, include_intercept=True)",
        "poly(x, 3)",
        "poly(x, 2, raw=True)",
        "cr(x, df=4)",
        "cc(x, df=4)",
        "C(g, contr.helmert)",
        "C(g, contr.poly)",
        "C(g, contr.diff(backward=False))",
        "cr(x, df=4, constraints='center')",
    ],
)
def test_bases_equal_those_of_formulaic(large, term):
    expected = formulaic.model_matrix(term, large, context={}).to_numpy()[:, 1:]
    actual = matrix(learn(f"y ~ {term}", large), large)
    assert_allclose(actual[:, -expected.shape[1] :], expected, atol=1e-12)


@pytest.mark.parametrize("right", ["g:h", "g:h:k", "g:h + h:k", "x:g:h + g", "g/h/k", "g*h*x - g"])
def test_interactions_span_their_cells_without_redundancy(large, right):
    ours = np.column_stack([np.ones(len(large)), matrix(learn(f"y ~ {right}", large), large)])
    full = formulaic.model_matrix(right, large, context={}, ensure_full_rank=False).to_numpy()
    rank = np.linalg.matrix_rank
    assert ours.shape[1] == rank(ours) == rank(full) == rank(np.hstack([ours, full]))


def test_splines_go_on_as_straight_lines(large):
    design = learn("y ~ bs(x, df=5)", large)
    for edge, step in ((large.x.max(), 1.0), (large.x.min(), -1.0)):
        points = edge + step * np.array([-1e-7, 0, 1, 100])
        inside, at, near, far = matrix(design, pd.DataFrame({"x": points}))
        assert_allclose(near - at, (at - inside) / 1e-7, atol=1e-3)
        assert_allclose(far - at, 100 * (near - at), atol=1e-9)


@pytest.mark.parametrize("term", ["bs(x, df=5)", "poly(x, 2)", "scale(x)", "cr(x, df=4)"])
@pytest.mark.parametrize(("unit", "origin"), [(1e6, 0), (1e6, 1e12)])
def test_units_and_origin_do_not_change_a_basis(large, term, unit, origin):
    moved = large.assign(x=large.x * unit + origin)
    expected = matrix(learn(f"y ~ {term}", large), large)
    assert_allclose(matrix(learn(f"y ~ {term}", moved), moved), expected, atol=1e-6)


def test_a_spline_of_tied_values_has_fewer_columns():
    frame = pd.DataFrame({"y": 0, "x": [0.0] * 20 + [0.5, 1.0]})
    cells = matrix(learn("y ~ bs(x, df=6)", frame), frame)
    assert_allclose(cells[-3:], [[0, 0, 0], [3 / 8, 3 / 8, 1 / 8], [0, 0, 1]])


def test_degenerate_predictors_give_an_answer():
    frame = FRAME.assign(same=0.1, never=NAN, one="a")
    design = learn("y ~ scale(same) + bs(same) + one*x + bs(never, df=4) + C(never)", frame)
    assert design.variables == ("same", "one", "x", "never")
    assert_allclose(matrix(design, frame)[0], [0, 0, 0, 0, 1, NAN], atol=1e-15)
    assert matrix(design, frame.iloc[:0]).shape == (0, 6)
    assert matrix(design, frame.assign(never=1.0)).shape == (6, 6)


def test_no_predictors():
    design = learn("y ~ 1")
    cells, missing = design.build(design.read(FRAME[[]]), slice(1, None))
    assert cells.shape == missing.shape == (5, 0)


@pytest.mark.parametrize(
    ("right", "value", "message"),
    [
        ("log(x)", -2.0, r"'log\(x\)' is undefined.*x = -2"),
        ("I(1 / x)", 0.0, "x = 0"),
        ("pd.cut(x, [0, 3, 9])", 12.0, "x = 12"),
        ("x:I(x + 1)", 1e200, r"overflows where x = 1e\+200"),
    ],
)
def test_an_undefined_cell_is_an_error_and_no_gap(right, value, message):
    with pytest.raises(DataError, match=message):
        matrix(learn(f"y ~ {right}", pd=pd), pd.DataFrame({"x": [1.0, value]}))


def test_a_later_change_to_the_callers_list_changes_nothing():
    kept = ["a"]
    design = learn("y ~ g.isin(kept)", kept=kept)
    kept.append("b")
    assert_array_equal(matrix(design)[:, 0], A)


def test_a_function_that_writes_to_its_argument_harms_nothing():
    def double(values):
        values *= 2
        return values

    frame = FRAME.copy()
    assert_array_equal(
        matrix(learn("y ~ double(x) + x", frame, double=double), frame).T, [2 * X, X]
    )
    pd.testing.assert_frame_equal(frame, FRAME)


def test_an_unpicklable_function_is_named():
    with pytest.raises(FormulaError, match="'twice', which cannot be pickled"):
        pickle.dumps(learn("y ~ twice(x)", twice=lambda x: 2 * x))


def test_threads_share_a_design(large):
    design = learn("y ~ bs(x, df=4) * g + capped(x)", large, capped=capped)
    table = design.read(large)
    with ThreadPoolExecutor(4) as pool:
        parts = pool.map(lambda at: design.build(table, slice(at, at + 7))[0], range(0, 300, 7))
        assert_array_equal(np.vstack(list(parts)), matrix(design, large))


@pytest.mark.parametrize("term", ["cc(x, df=1)", "cc(x, df=2)", "cc(x, df=5)", "cr(x, df=2)"])
def test_cardinal_splines_sum_to_one(large, term):
    assert_allclose(matrix(learn(f"y ~ {term}", large), large).sum(axis=1), 1)


def test_everyday_formulas_import_nothing_slow():
    script = """
import sys, pandas as pd
from mdcp.formula import parse
frame = pd.DataFrame({"y": range(1, 10), "x": range(1, 10), "g": list("abc") * 3})
design = parse("log(y) ~ (bs(x, df=4) + g)^2 + log(x) + poly(x, 2)", frame).learn(frame)
design.build(design.read(frame))
sys.exit(" ".join({"formulaic", "scipy.interpolate"} & set(sys.modules)) or 0)
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).stderr == b""
