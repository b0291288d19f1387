"""Codes and wild values are found, and long tails are left alone."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import mdcp
from mdcp.datasets import load_nhanes, make_gaussian_regression
from mdcp.errors import DataWarning
from mdcp.frames.numbers import Numbers
from mdcp.frames.ranges import Ranges

DRAWS = {
    "waist": lambda rng, n: rng.normal(95, 18, n).round(1),
    "age": lambda rng, n: rng.integers(18, 81, n),
    "income": lambda rng, n: rng.lognormal(10, 1, n).round(),
    "bilirubin": lambda rng, n: 0.3 + rng.lognormal(0, 1, n).round(1),
    "visits": lambda rng, n: rng.negative_binomial(0.3, 0.1, n),
    "smoker": lambda rng, n: rng.random(n) < 0.3,
    "rare": lambda rng, n: rng.random(n) < 0.004,
    "temperature": lambda rng, n: rng.normal(37, 0.8, n).round(1),
    "change": lambda rng, n: rng.normal(0, 3, n).round(),
    "wage": lambda rng, n: (rng.random(n) < 0.6) * rng.normal(50, 2, n),
    "scaled": lambda rng, n: (rng.random(n) < 0.8) * rng.normal(5, 0.1, n) - 3.7,
    "standard dose": lambda rng, n: np.where(rng.random(n) < 0.6, 500, rng.normal(50, 5, n)),
    "capped": lambda rng, n: np.minimum(rng.lognormal(6, 0.7, n).round(), 999),
    "dose": lambda rng, n: rng.choice([0, 1, 10, 100, 1000], n),
    "year": lambda rng, n: rng.choice([92, 95, 99], n),
}


def draw(name, n, seed=0):
    return DRAWS[name](np.random.default_rng(seed), n).astype(float).reshape(n, 1)


def learn(values, name="x", kind="number"):
    return Ranges.learn(values, [name] * values.shape[1], [kind] * values.shape[1])


@pytest.mark.parametrize("n", [300, 9000])
@pytest.mark.parametrize(
    ("name", "value", "share"),
    [
        ("waist", 9999, 0.0),
        ("waist", 1e200, 0.0),
        ("waist", 4321, 0.0),
        ("waist", -200, 0.15),
        ("waist", 999, 0.7),
        ("age", -1, 0.1),
        ("age", 200, 0.1),
        ("waist", -1, 0.1),
        ("income", -99, 0.0),
        ("bilirubin", 9999, 0.05),
        ("smoker", -9, 0.1),
        ("smoker", 99, 0.1),
        ("change", -200, 0.15),
        ("temperature", 98.6, 0.0),
    ],
)
def test_exactly_the_spoilt_cells_are_wild_and_are_named(name, value, share, n):
    values = np.column_stack([draw("income", n, 1), draw(name, n)])
    values[::7] = np.nan
    spoilt = np.zeros(values.shape, dtype=bool)
    spoilt[1 : 4 + int(share * n), 1] = True
    values[spoilt] = value
    with pytest.warns(DataWarning) as caught:
        ranges = Ranges.learn(values, ["other", name], ["number"] * 2)
    assert f"'{name}' has {value:g} in {spoilt.sum():,} rows" in str(caught[0].message)
    sane = np.where(spoilt, np.nan, values)
    np.testing.assert_allclose(ranges.sane, [np.nanmin(sane, axis=0), np.nanmax(sane, axis=0)])
    np.testing.assert_array_equal(ranges.far_cells(values), spoilt)


def test_several_codes_at_both_ends():
    values = draw("waist", 500)
    values[:40, 0] = [7777, 9999, -999, -998] * 10
    with pytest.warns(DataWarning, match="in 40 rows"):
        assert np.flatnonzero(learn(values).far_cells(values)).tolist() == list(range(40))


def test_a_wild_value_is_named_once_whichever_side_of_the_split_it_falls_on():
    for place in range(12):
        rows = make_gaussian_regression(200, d=2)
        rows.loc[place, "x1"] = 9999
        with pytest.warns(DataWarning, match="'x1' has 9999 in 1 row") as caught:
            mdcp.regress("y ~ .", rows, model="linear")
        assert len(caught) == 1


@pytest.mark.parametrize("name", DRAWS)
def test_ordinary_columns_raise_no_alarm(name):
    old, new = (np.hstack([draw(name, 300, [k, seed]) for seed in range(100)]) for k in (0, 1))
    assert learn(old).far_cells(new).any(axis=0).sum() <= 1


def test_a_real_table_raises_no_alarm():
    values = load_nhanes().select_dtypes("number").to_numpy(float)
    assert learn(values[::20]).check(values) is None


@pytest.mark.parametrize(
    ("name", "near", "far"),
    [
        ("waist", 190, -99),
        ("age", 101, -1),
        ("income", 900_000, -5),
        ("temperature", 42, 98.6),
        ("bilirubin", 90, 999),
        ("change", -14, -99),
    ],
)
def test_only_far_values_are_marked_with_one_warning(name, near, far):
    values = draw(name, 1000)
    with pytest.warns(DataWarning) as caught:
        marked = learn(values, name).check(np.array([[near], [far], [np.nan], [far]]))
    assert marked.tolist() == [False, True, False, True]
    (message,) = (str(each.message) for each in caught)
    assert f"'{name}' has {far} in 2 rows" in message
    assert f"from {values.min():g} to {values.max():g}" in message


def test_a_code_is_known_inside_the_fence_of_a_long_tail():
    ranges = learn(np.geomspace(1, 500, 200)[:, None])
    assert ranges.far_cells(np.array([[999.0], [1001.0]])).ravel().tolist() == [True, False]


def test_the_record_holds_no_exact_training_value():
    values = np.random.default_rng(0).normal(size=(200, 3)) * [1e-6, 1, 1e6]
    low, high = learn(values).sane
    assert not np.isin([low, high], values).any()
    margins = np.array([values.min(axis=0) - low, high - values.max(axis=0)]) / (high - low)
    assert ((margins > 0) & (margins < 1e-3)).all()


def test_dates_read_as_dates():
    def days(dates):
        return Numbers("date").read(pd.Series(pd.to_datetime(dates)))[:, None]

    ranges = learn(days(pd.date_range("2020-01-01", "2020-12-31")), kind="date")
    assert ranges.check(days(["2021-06-01"])) is None
    with pytest.warns(DataWarning, match="1900-01-01 in 1 row.* from 2020-01-01 to 2020-12-31"):
        ranges.check(days(["1900-01-01"]))


def test_level_codes_and_columns_without_a_range_are_not_checked():
    values = np.column_stack([np.arange(60) % 3, np.zeros(60), np.full(60, np.nan)])
    ranges = Ranges.learn(values, "abc", [None, "number", "number"])
    assert ranges.check(np.array([[999.0, 50, 50]])) is None


@settings(max_examples=100, derandomize=True, deadline=None)
@given(arrays(float, st.tuples(st.integers(0, 30), st.integers(0, 3)), elements=st.floats()))
@pytest.mark.filterwarnings("ignore::mdcp.errors.DataWarning")
def test_a_training_cell_is_far_exactly_when_it_is_outside_the_sane_range(values):
    values = np.where(np.isinf(values), np.nan, values)
    ranges = learn(values)
    outside = (values < ranges.sane[0]) | (values > ranges.sane[1])
    np.testing.assert_array_equal(ranges.far_cells(values), outside)
