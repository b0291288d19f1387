"""next_measurement and missing_cost against closed forms, and drift through a whole fit."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import expit
from sklearn.linear_model import LinearRegression

import mdcp
from mdcp.datasets import gaussian_oracle, make_gaussian_regression
from mdcp.errors import DataWarning, InfiniteBoundWarning

ROWS = make_gaussian_regression(6000, d=4)
TEST = make_gaussian_regression(300, d=4, missing=0.3, random_state=1)


@pytest.fixture(scope="module")
def fit():
    return mdcp.regress("y ~ .", ROWS, model="linear")


def widths(table):
    return (table["upper"] - table["lower"]).to_numpy()


@pytest.mark.parametrize(
    ("options", "tolerance"),
    [
        ({"model": "linear"}, 0.05),
        ({"model": "linear", "folds": 3}, 0.05),
        ({"model": LinearRegression()}, 0.15),
    ],
)
def test_gains_match_the_gaussian_closed_form(options, tolerance):
    found = mdcp.regress("y ~ .", ROWS, **options).next_measurement(TEST)
    assert len(found) == TEST.isna().sum().sum() and (found["gain"] >= 0).all()
    np.testing.assert_allclose(found["gain"], found["width"] - found["expected_width"])
    for name, rows in found.groupby("variable"):
        assert rows.index.equals(TEST.index[TEST[name].isna()])
        now = widths(gaussian_oracle(TEST.loc[rows.index]))
        after = widths(gaussian_oracle(TEST.loc[rows.index].assign(**{name: 0.0})))
        assert np.mean(np.abs(rows["width"] / now - 1)) < tolerance
        assert np.mean(np.abs(rows["gain"] - (now - after))) < 2 * tolerance * np.mean(now - after)


def test_a_rows_answer_does_not_depend_on_the_others(fit):
    whole = fit.next_measurement(pd.concat([TEST] * 10, ignore_index=True))
    for place in (0, 7, 2999):
        alone = fit.next_measurement(TEST.iloc[[place % 300]].set_axis([place]))
        pd.testing.assert_frame_equal(alone, whole[whole.index == place])
    assert whole.groupby(level=0)["gain"].is_monotonic_decreasing.all()
    assert fit.next_measurement(TEST.dropna()).dtypes.equals(whole.dtypes)
    np.testing.assert_allclose(
        fit.next_measurement(pl.from_pandas(TEST))["gain"], whole.loc[:299, "gain"]
    )


def test_a_level_is_worth_measuring_only_where_it_is_in_doubt_and_matters():
    rng = np.random.default_rng(0)
    clue, treated = rng.integers(0, 2, (2, 4000))
    carrier = rng.random(4000) < 0.5 * clue
    rows = pd.DataFrame({"clue": clue, "treated": treated, "gene": np.where(carrier, "b", "a")})
    rows["y"] = 2 * carrier * treated + rng.normal(size=4000)
    fit = mdcp.regress("y ~ clue + treated * gene", rows, model="linear")
    found = fit.next_measurement([{"clue": c, "treated": t} for c, t in [(1, 1), (0, 1), (1, 0)]])
    kept = found["expected_width"] / found["width"]
    np.testing.assert_allclose(kept, [1 / np.sqrt(2), 1, 1], atol=0.03)


def test_a_gap_that_tells_something_gains_nothing_by_that():
    rng = np.random.default_rng(1)
    rows = pd.DataFrame(rng.normal(size=(3000, 2)), columns=["useful", "useless"])
    gaps = rng.random(3000) < 0.3
    rows["y"] = rows["useful"] + np.where(gaps, 3, 1) * rng.normal(size=3000)
    rows.loc[gaps, "useless"] = np.nan
    cost = mdcp.regress("y ~ .", rows).missing_cost(rows[:300]).set_index("variable")["cost"]
    assert 0 <= cost["useless"] < 0.1 * cost["useful"]


def test_label_sets_shrink_as_the_true_risks_say():
    rng = np.random.default_rng(2)
    rows = pd.DataFrame(rng.normal(size=(5000, 3)), columns=["a", "b", "noise"])
    rows["y"] = rng.random(5000) < expit(rows["a"] + 3 * rows["b"])
    found = mdcp.classify("y ~ .", rows, model="logistic").next_measurement({"a": 0.0})
    likelier = expit(np.abs(3 * rng.normal(size=100_000)))
    after = 1 + ((0.9 - likelier) / (1 - likelier)).clip(0).mean()
    assert found["variable"].tolist() == ["b", "noise"]
    np.testing.assert_allclose(found["expected_width"], [after, 1.8], atol=0.04)


def test_values_at_which_a_term_is_undefined_are_passed_over():
    rng = np.random.default_rng(3)
    rows = pd.DataFrame({"start": rng.normal(40, 5, 600)})
    rows["end"] = rows["start"] + rng.exponential(5, 600)
    rows["y"] = np.log(rows["end"] - rows["start"]) + 0.3 * rng.normal(size=600)
    fit = mdcp.regress("y ~ log(end - start)", rows, model="linear")
    found = fit.next_measurement({"end": 45.0}).iloc[0]
    assert 0.2 < found["expected_width"] / found["width"] < 0.5


def test_missing_cost_equals_blanking_by_hand_and_ranks_as_the_oracle(fit):
    before = TEST.copy()
    table = fit.missing_cost(TEST.drop(columns="y")).set_index("variable")
    assert table["cost"].is_monotonic_decreasing and TEST.equals(before)
    for name, row in table.iterrows():
        given = TEST[TEST[name].notna()]
        blanked = given.assign(**{name: np.nan})
        a, b = fit.predict(given), fit.predict(blanked)
        shift = (a["prediction"] - b["prediction"]).abs().mean()
        expected = [len(given), widths(a).mean(), widths(b).mean(), shift, 0]
        np.testing.assert_allclose(row.drop(["cost", "ratio"]), expected)
        first, second = (widths(gaussian_oracle(rows)).mean() for rows in (given, blanked))
        assert row["cost"] == pytest.approx(second - first, rel=0.15)
        assert row["ratio"] == pytest.approx(second / first, rel=0.04)


def test_missing_cost_blanks_dates_and_levels_and_warns_once():
    rows = ROWS[:3000].assign(
        day=pd.Timestamp("2020-01-01") + pd.to_timedelta(ROWS["x4"].round(1) * 10, "D"),
        sign=np.where(ROWS["x2"][:3000] > 1, "up", "down"),
    )
    fit = mdcp.regress("y ~ day + sign + C(x1 > 1)", rows[:2400], model="linear", method="mondrian")
    new = rows[2400:].copy()
    new.loc[2400, "sign"] = "flat"
    with pytest.warns(mdcp.MdcpWarning) as caught:
        table = fit.missing_cost(new).set_index("variable")
    assert {w.category for w in caught} == {DataWarning, InfiniteBoundWarning} and len(caught) == 2
    assert table.loc["sign", ["n", "n_infinite"]].tolist() == [599, 599]
    assert table.loc["day", "ratio"] > 1.3 and table.loc["sign", "cost"] > 0


def test_drift_allows_for_the_split_within_patterns():
    old, new = (make_gaussian_regression(4000, 4, 0.05, random_state=seed) for seed in (0, 1))
    fit = mdcp.regress("y ~ .", old, model="linear")
    incomplete, found = old.isna().any(axis=1).mean(), fit.drift(new)
    assert fit.predictor.calibration.rows.masks.any(axis=1).mean() > incomplete + 0.1
    assert found["missing_before"][0] == pytest.approx(incomplete, abs=0.03)
    assert found["verdict"].eq("ok").all()


def test_drift_reads_the_fits_weights_and_groups():
    people = ROWS[:1500].assign(id=np.arange(1500), w=np.where(ROWS["x1"][:1500] > 1, 4, 1))
    fit = mdcp.regress("y ~ x1 + x2", people[:1400], model="linear", groups="id", weights="w")
    assert fit.drift(people[1470:].loc[lambda d: d.index.repeat(50)])["verdict"].eq("ok").all()
    found = fit.drift(people.assign(x2=None).drop(columns=["w", "y"]))
    assert found["change"].tolist() == ["gaps", "gaps and values", "gaps"]
