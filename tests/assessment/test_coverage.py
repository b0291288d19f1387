"""Coverage tables against pandas and scipy, and the verdict's error rates by simulation."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import mdcp
from mdcp.datasets import make_gaussian_regression
from mdcp.errors import DataError, DataWarning, InfiniteBoundWarning, OptionError

ROWS = make_gaussian_regression(2500, d=5)
TRAIN = ROWS[:1500]
TEST = ROWS[1500:].assign(site=["b", "a", None, "a"] * 250, w=np.arange(1000) % 4)


@pytest.fixture(scope="module")
def fit():
    return mdcp.regress("y ~ .", TRAIN, model="linear")


def checked(fit, rows, level=None):
    result = fit.augment(rows.dropna(subset="y"), level)
    covered = result["y"].between(result["lower"], result["upper"])
    return result.assign(covered=covered, width=result["upper"] - result["lower"])


@pytest.mark.parametrize("by", [["pattern"], ["n_missing"], ["site"], ["site", "pattern"]])
def test_coverage_equals_a_groupby(fit, by):
    rows = TEST.assign(y=TEST["y"].mask(TEST.index % 7 == 0))
    expected = (
        checked(fit, rows, 0.8)
        .groupby(by, dropna=False)
        .agg(n=("y", "size"), n_covered=("covered", "sum"), mean_width=("width", "mean"))
        .reset_index()
    )
    table = fit.coverage(rows, by, level=0.8)
    found = table.sort_values(by, ignore_index=True)[list(expected)]
    pd.testing.assert_frame_equal(found, expected, check_dtype=False)
    for row in table[:6].itertuples():
        limits = stats.binomtest(row.n_covered, row.n).proportion_ci()
        assert (row.coverage_low, row.coverage_high) == pytest.approx(tuple(limits))
        assert row.coverage == row.n_covered / row.n


def test_the_order_of_groups_does_not_depend_on_that_of_rows(fit):
    table = fit.coverage(TEST)
    pd.testing.assert_frame_equal(fit.coverage(TEST[::-1]), table)
    assert table["n"].is_monotonic_decreasing
    assert fit.coverage(TEST, "site")["site"].fillna("gap").tolist() == ["a", "b", "gap"]


def test_keys_are_read_as_a_fit_reads_them(fit):
    untidy = TEST.assign(site=["b", " a", "", "a "] * 250)
    pd.testing.assert_frame_equal(fit.coverage(untidy, "site"), fit.coverage(TEST, "site"))
    bands = TEST.assign(band=pd.cut(TEST["x1"], [-9, 0, 2, 10, 11]))
    assert fit.coverage(bands, "band")["band"].cat.codes.tolist() == [0, 1, 2, -1]


def test_rare_patterns_are_pooled_last(fit):
    table, pooled = fit.coverage(TEST), fit.coverage(TEST, min_rows=30)
    rare = table[table["n"] < 30]
    assert pooled["pattern"].tolist() == [*table["pattern"][table["n"] >= 30], "(rare)"]
    last = pooled.iloc[-1]
    assert (last["n"], last["n_covered"]) == (rare["n"].sum(), rare["n_covered"].sum())
    assert last["mean_width"] == pytest.approx(np.average(rare["mean_width"], weights=rare["n"]))


def test_weights_equal_repetition_but_add_no_certainty(fit):
    weighted = fit.coverage(TEST, "site", weights="w")
    repeated = fit.coverage(TEST.loc[TEST.index.repeat(TEST["w"])], "site")
    means = ["site", "coverage", "mean_width"]
    pd.testing.assert_frame_equal(weighted[means], repeated[means])
    for scale in (1e-200, 1e200):
        scaled = fit.coverage(TEST.assign(w=scale * TEST["w"]), "site", weights="w")
        pd.testing.assert_frame_equal(scaled, weighted)
    assert (weighted["coverage_low"] < repeated["coverage_low"]).all()


def test_copies_within_a_cluster_add_no_certainty():
    rows = ROWS.assign(id=ROWS.index)
    fit = mdcp.regress("y ~ .", rows[:1500], model="linear", groups="id")
    once, thrice = fit.coverage(rows[1500:]), fit.coverage(pd.concat([rows[1500:]] * 3))
    assert thrice["n"].equals(3 * once["n"])
    limits = ["coverage_low", "coverage_high"]
    np.testing.assert_allclose(thrice[limits], once[limits])


def test_coverage_and_performance_count_each_cluster_once():
    grouped = mdcp.regress("y ~ .", TRAIN.assign(id=TRAIN.index), model="linear", groups="id")
    rows = TEST.assign(id=np.sqrt(np.arange(1000)).astype(int))
    result = checked(grouped, rows).assign(mae=lambda r: abs(r["y"] - r["prediction"]))
    expected = result.groupby("id")[["covered", "mae"]].mean().mean()
    assert grouped.coverage(rows, None)["coverage"].item() == pytest.approx(expected["covered"])
    assert grouped.performance(rows)["estimate"][1] == pytest.approx(expected["mae"])
    with pytest.raises(DataError, match="Every row needs a group"):
        grouped.coverage(rows.assign(id=rows["site"]))


def test_performance_scores_what_predict_and_quantiles_give(fit):
    rows = TEST.assign(y=TEST["y"].mask(TEST.index % 7 == 0))
    found = fit.performance(rows, "site", 0.8, weights="w").query("site == 'a'")
    own = checked(fit, rows.query("site == 'a' and w > 0"), 0.8)
    outside = (own["lower"] - own["y"]).clip(0) + (own["y"] - own["upper"]).clip(0)
    at = fit.quantiles(own, np.arange(1, 20) / 20).join(own["y"]).eval("error = y - quantile")
    pinball = (at["error"] * (at["probability"] - (at["error"] < 0))).groupby(level=0).mean()
    losses = [abs(own["y"] - own["prediction"]), own["width"] + 10 * outside, 2 * pinball]
    expected = np.average(losses, axis=1, weights=own["w"])
    np.testing.assert_allclose(found["estimate"].iloc[[1, 3, 4]], expected, rtol=1e-3)
    assert (found["n"] == len(own)).all()


@pytest.mark.parametrize("call", ["coverage", "performance"])
def test_the_fitting_rows_are_recognised(fit, call):
    with pytest.warns(DataWarning, match="made from"):
        getattr(fit, call)(TRAIN)


def test_infinite_intervals_are_counted_and_left_out_of_the_mean():
    fit = mdcp.regress("y ~ .", TRAIN, model="linear", method="mondrian")
    with pytest.warns(InfiniteBoundWarning):
        row, widths = fit.coverage(TEST, None).iloc[0], checked(fit, TEST)["width"]
    assert 0 < row["n_infinite"] == np.isinf(widths).sum()
    assert row["mean_width"] == pytest.approx(widths[np.isfinite(widths)].mean())


def test_coverage_by_class_counts_an_unseen_label_as_missed():
    rows = ROWS.assign(y=np.where(ROWS["y"] > 5, "yes", "no"))
    fit, test = mdcp.classify("y ~ .", rows[:1500], model="lda"), rows[1500:].copy()
    test.loc[:1504, "y"] = "maybe"
    table, result = fit.coverage(test, "class").set_index("class"), fit.augment(test)
    assert table.loc["maybe", ["n", "n_covered", "verdict"]].tolist() == [5, 0, "undercovers"]
    for label in ("no", "yes"):
        own = result[result["y"] == label]
        assert table.loc[label, "n_covered"] == own[f"in_set_{label}"].sum()
        assert table.loc[label, "mean_set_size"] == pytest.approx(own["set_size"].mean())


@pytest.mark.parametrize("by", ["pattern", None, "site"])
def test_no_rows_give_no_groups(fit, by):
    labels = mdcp.classify("I(y > 5) ~ .", TRAIN, model="lda")
    for call in (fit.coverage, fit.performance, labels.performance):
        table = call(TEST[:0], by)
        assert len(table) == 0 and list(table) == list(call(TEST, by))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "site", "min_rows": 5}, "needs by="),
        ({"by": "n"}, "also the name"),
        ({"level": [0.8, 0.9]}, "one level"),
        ({"level": 90}, "use 0.9"),
    ],
)
def test_bad_options_are_explained(fit, options, message):
    with pytest.raises(OptionError, match=message):
        fit.coverage(TEST, **options)


@pytest.mark.parametrize("role", [{"groups": "id"}, {"weights": "w"}])
def test_clustered_or_weighted_calibration_rows_count_for_less(role):
    """600 rows that are worth about 40 cannot tell a coverage of 0.85 from 0.9."""
    held = TRAIN[900:].assign(id=np.arange(600) // 15, w=np.where(np.arange(600) < 30, 100, 1))
    training = TRAIN[:900].assign(id=100 + np.arange(900), w=1)
    rows = make_gaussian_regression(4000, d=5, random_state=9)

    def verdict(share, **options):
        options |= {"model": "linear", "method": "split", "calibration": held}
        fit = mdcp.regress("y ~ x1 + x2 + x3 + x4 + x5", training, **options)
        y = fit.predict(rows)["prediction"] + 99 * (rows.index >= share * 4000)
        return fit.coverage(rows.assign(y=y), None)["verdict"].item()

    assert verdict(0.85) == verdict(0.7, **role) == "undercovers"
    assert verdict(0.85, **role) == "ok"


def test_a_totals_row_is_no_test_row(fit):
    rows = ROWS[1500:1700]
    with pytest.warns(DataWarning, match="totals"):
        found = fit.performance(pd.concat([rows, rows.sum().to_frame().T]))
    pd.testing.assert_frame_equal(found, fit.performance(rows))


def test_a_shortfall_over_many_rare_patterns_is_seen():
    verdicts = []
    for seed in range(10):
        rows = make_gaussian_regression(3800, missing=0.3, random_state=seed)
        fit = mdcp.regress("y ~ .", rows[:800], model="linear")
        y = fit.predict(rows[800:])["prediction"] + 99 * (np.arange(3000) >= 2460)
        verdicts.append(fit.coverage(rows[800:].assign(y=y), None)["verdict"].item())
    assert verdicts == ["undercovers"] * 10


def flagged_tables(repeats, **options):
    """The workload of Zaffran et al.: 2,000 test rows as they come, and 500 of the worst mask."""
    flagged = []
    for seed in range(repeats):
        rows = make_gaussian_regression(2750, random_state=seed)
        fit = mdcp.regress("y ~ .", rows[:500], calibration=rows[500:750], **options)
        worst = make_gaussian_regression(500, missing=0, random_state=10_000 + seed)[["x3", "y"]]
        table = fit.coverage(pd.concat([rows[750:], worst]))
        flagged.append((table["verdict"] == "undercovers").any())
    return np.mean(flagged)


def test_a_valid_method_is_seldom_flagged():
    assert flagged_tables(40, model="linear") <= 0.05


def test_an_exactly_valid_method_with_few_calibration_rows_is_seldom_flagged():
    """Large test groups behind 19 calibration rows each: the raw worst group is far below 0.9."""
    worst, flagged = [], []
    for seed in range(60):
        rows = make_gaussian_regression(8200 + 8 * 19, d=3, missing=0, random_state=seed)
        gaps = (np.arange(len(rows))[:, None] >> np.arange(3)) % 2 == 1
        rows[["x1", "x2", "x3"]] = rows[["x1", "x2", "x3"]].mask(gaps)
        fit = mdcp.regress(
            "y ~ .", rows[:200], calibration=rows[8200:], model="linear", method="mondrian"
        )
        table = fit.coverage(rows[200:8200])
        worst.append(table["coverage"].min())
        flagged.append((table["verdict"] == "undercovers").any())
    assert np.mean(worst) < 0.82
    assert stats.binomtest(sum(flagged), 60, 0.05, "greater").pvalue > 0.05


def test_split_cqr_is_flagged():
    assert flagged_tables(20, model="quantile", method="split") >= 0.5


def test_a_summary_leaves_out_a_captioned_totals_row_as_coverage_does(fit):
    rows = ROWS[1500:1700]
    total = rows.sum().to_frame().T.assign(x1="Total")
    with pytest.warns(DataWarning, match="totals"):
        found = fit.summary(pd.concat([rows, total]))
    assert repr(found) == repr(fit.summary(rows))
