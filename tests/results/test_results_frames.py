"""predict, augment, tidy, glance and missing_cost, against plain computations."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.linear_model import LinearRegression

import mdcp
from mdcp import masks
from mdcp.datasets import gaussian_oracle, make_gaussian_regression
from mdcp.errors import DataError, DataWarning, InfiniteBoundWarning, OptionError
from mdcp.frames import patterns

LAST = ["pattern", "n_missing", "n_calibration", "guarantee"]
ROWS = make_gaussian_regression(3000, d=4)
TRAIN, TEST = ROWS[:2400], ROWS[2400:]
X = ["x1", "x2", "x3", "x4"]


def graded(rows, edges=(-np.inf, 2, 7, np.inf)):
    labels = ["low", "mid", "high"][: len(edges) - 1]
    return rows.assign(y=pd.cut(rows["y"], list(edges), labels=labels))


@pytest.fixture(scope="module")
def fit():
    return mdcp.regress("y ~ .", TRAIN, model="linear")


@pytest.fixture(scope="module")
def classifier():
    return mdcp.classify("y ~ .", graded(TRAIN), model="lda")


def test_the_column_glossary(fit, classifier):
    counts = ["n", "n_covered", "coverage", "coverage_low", "coverage_high"]
    labels = [f"{kind}_{c}" for kind in ("prob", "in_set") for c in ("low", "mid", "high")]
    ends = ["lower", "upper"]
    assert list(fit.predict(TEST)) == ["prediction", *ends, *LAST]
    assert list(classifier.predict(TEST)) == ["prediction", *labels, "set_size", *ends, *LAST]
    chances = ["probability", "probability_low", "probability_high", *LAST]
    assert list(fit.probability(TEST, above=3)) == chances
    assert list(classifier.probability(TEST, of="mid")) == chances
    assert list(fit.quantiles(TEST, 0.5)) == ["probability", "quantile", "pattern"]
    assert list(fit.p_values(TEST)) == ["p_value", *LAST]
    assert list(classifier.p_values(TEST)) == ["p_low", "p_mid", "p_high", *LAST]
    assert list(fit.coverage(TEST)) == ["pattern", *counts, "mean_width", "n_infinite", "verdict"]
    by_class = classifier.coverage(graded(TEST), "class")
    assert list(by_class) == ["class", *counts, "mean_set_size", "n_infinite", "verdict"]


@pytest.mark.parametrize("d", [1, 8, 9, 63, 64, 65, 129])
def test_pattern_names_list_the_missing_variables(d):
    gaps = np.random.default_rng(d).random((60, d)) < 0.15
    names = np.array([f"v{j}" for j in range(d)])
    found = patterns.describe(masks.encode(gaps), tuple(names.tolist()))
    assert list(found["pattern"]) == ["+".join(names[row]) or "(complete)" for row in gaps]
    assert found["n_missing"].tolist() == gaps.sum(axis=1).tolist()


def test_a_name_with_a_plus_can_be_read_back():
    variables = ("CD4", "CD4+ count", "age")
    assert patterns.read("CD4+ count+age", variables).tolist() == [False, True, True]
    assert patterns.read("CD4 + age", variables).tolist() == [True, False, True]


def test_n_calibration_counts_a_common_patterns_own_rows():
    fit = mdcp.regress("y ~ .", TRAIN[:1000], calibration=TRAIN[1000:], model="linear")
    result = fit.predict(TEST)
    own = result["pattern"].map(fit.predict(TRAIN[1000:])["pattern"].value_counts()).fillna(0)
    common = result["guarantee"] == "pattern"
    assert (common == (own >= 19)).all() and 0 < common.mean() < 1
    assert (result["n_calibration"] == own)[common].all()


def test_label_columns_agree(classifier):
    result = classifier.predict(TEST)
    assert result["prediction"].dtype == graded(TEST)["y"].dtype
    likeliest = result.filter(like="prob_").idxmax(axis=1).str.removeprefix("prob_")
    assert result["prediction"].tolist() == likeliest.tolist()
    assert result["set_size"].equals(result.filter(like="in_set_").sum(axis=1))


def test_augment_keeps_an_awkward_index_at_several_levels(fit):
    rows = TEST[:6].set_axis(pd.MultiIndex.from_arrays([list("aabbcc"), [1, 1, 2, 2, 3, 3]]))
    result = fit.augment(rows, level=[0.8, 0.95])
    for level in (0.8, 0.95):
        part = result[result["level"] == level].drop(columns="level")
        pd.testing.assert_frame_equal(part[list(rows)], rows)
        pd.testing.assert_frame_equal(part.drop(columns=list(rows)), fit.predict(rows, level))
    with pytest.raises(DataError, match="already have"):
        fit.augment(fit.augment(rows))


@pytest.mark.parametrize("convert", [pl.DataFrame.clone, pl.DataFrame.to_arrow])
def test_other_frames_come_back_as_their_own_kind(fit, convert):
    extra = {"id": pl.Series([2**60 + 1, None] * 300), "day": pl.date(2020, 1, 2)}
    given = convert(pl.from_pandas(TEST).with_columns(**extra))
    for call in (fit.predict, fit.coverage, fit.missing_cost):
        result = call(given)
        assert type(result) is type(given)
        expected = call(TEST).reset_index(drop=True)
        pd.testing.assert_frame_equal(result.to_pandas(), expected, check_dtype=False)
    both = pl.DataFrame(fit.augment(given, level=[0.8, 0.9]))
    assert isinstance(fit.augment(given), pa.Table) == isinstance(given, pa.Table)
    assert both[1::2, :7].equals(pl.DataFrame(given))
    assert both["upper"].to_list() == fit.predict(TEST, [0.8, 0.9])["upper"].tolist()


@pytest.mark.parametrize("folds", [None, 3])
@pytest.mark.parametrize("missing", [[], ["x2", "x4"], X])
def test_tidy_reproduces_the_predictions_of_a_pattern(folds, missing):
    fit = mdcp.regress("y ~ .", TRAIN, model="linear", folds=folds)
    rows = TEST.dropna().assign(**dict.fromkeys(missing, np.nan))
    estimates = fit.tidy("+".join(missing) or None).set_index("term")["estimate"]
    assert list(estimates.index) == ["Intercept", *(x for x in X if x not in missing)]
    by_hand = rows.assign(Intercept=1)[estimates.index] @ estimates
    np.testing.assert_allclose(by_hand, fit.predict(rows)["prediction"], atol=1e-8)
    assert fit.tidy(missing).equals(fit.tidy("+".join(missing) or "(complete)"))


def test_tidy_gives_log_odds_or_a_score_per_class(classifier):
    rows = TEST.dropna().assign(x3=np.nan)
    binary = mdcp.classify("y ~ .", graded(TRAIN, (-np.inf, 5, np.inf)), model="lda")
    for fit in (binary, classifier):
        table = fit.tidy("x3").astype({"class": str})
        slopes = table.pivot(index="term", columns="class", values="estimate")
        scores = rows.assign(Intercept=1)[slopes.index] @ slopes
        chances = fit.predict(rows)
        odds = scores["mid"] - scores.get("low", 0)
        np.testing.assert_allclose(odds, np.log(chances.prob_mid / chances.prob_low), atol=1e-6)


def test_tidy_refuses_what_it_cannot_show(fit):
    with pytest.raises(OptionError, match="'x9'"):
        fit.tidy("x1+x9")
    with pytest.raises(OptionError, match="no coefficients"):
        mdcp.regress("y ~ .", TRAIN, model=LinearRegression()).tidy()


def test_glance_accounts_for_every_row():
    rows = TRAIN[:430].assign(w=[0] * 10 + [1] * 420, id=np.arange(430) // 2)
    rows.loc[410:, "y"] = np.nan
    fit = mdcp.regress("y ~ . + x1:x2", rows, model="linear", weights="w", groups="id")
    expected = {"n_rows": 430, "n_without_outcome": 20, "n_zero_weight": 10, "n_training": 300}
    expected |= {"n_calibration": 100, "n_calibration_groups": 50, "n_variables": 4, "n_terms": 5}
    assert fit.glance().iloc[0][list(expected)].to_dict() == expected


def test_missing_cost_equals_blanking_by_hand_and_follows_the_oracle(fit):
    before = TEST.copy()
    table = fit.missing_cost(TEST.drop(columns="y")).set_index("variable")
    assert table["cost"].is_monotonic_decreasing and TEST.equals(before)
    for name, row in table.iterrows():
        rows = TEST[TEST[name].notna()]
        a, b = fit.predict(rows), fit.predict(rows.assign(**{name: np.nan}))
        first, second = (a.upper - a.lower).mean(), (b.upper - b.lower).mean()
        shift = (a.prediction - b.prediction).abs().mean()
        np.testing.assert_allclose(
            row.drop(["cost", "ratio"]), [len(rows), first, second, shift, 0]
        )
    oracle = gaussian_oracle(TEST.dropna(subset="x4").assign(x4=np.nan))
    best = (oracle.upper - oracle.lower).mean()
    assert table.loc["x4", "mean_width_missing"] == pytest.approx(best, rel=0.15)


def test_missing_cost_blanks_dates_and_levels_and_warns_once():
    rows = ROWS.assign(
        day=pd.Timestamp("2020-01-01") + pd.to_timedelta(ROWS["x4"].round(1) * 10, "D"),
        sign=np.where(ROWS["x2"] > 1, "up", "down"),
    )
    fit = mdcp.regress("y ~ day + sign + C(x1 > 1)", rows[:2400], model="linear", method="mondrian")
    new = rows[2400:].copy()
    new.loc[2400, "sign"] = "flat"
    with pytest.warns(mdcp.MdcpWarning) as caught:
        table = fit.missing_cost(new).set_index("variable")
    assert [w.category for w in caught] == [DataWarning, InfiniteBoundWarning]
    assert table.loc["sign", ["n", "n_infinite"]].tolist() == [599, 599]
    assert table.loc["day", "ratio"] > 1.3
