"""Recalibration equals a calibration frame, and adjustment finds a site's level."""

import numpy as np
import pandas as pd
import pytest
from sites import FORMULA, covered, site, width
from sklearn.linear_model import LogisticRegression, Ridge

import mdcp
from mdcp.errors import DataError, DataWarning, OptionError

TWO, THREE = ["no", "yes"], ["high", "low", "mid"]


@pytest.fixture(scope="module")
def fit():
    return mdcp.regress(FORMULA, site(1500, 0), model="linear")


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"model": Ridge()},
        {"model": "quantile", "method": "exact"},
        {"method": "weighted"},
        {"strata": "sex", "method": "nested"},
        {"groups": "id"},
    ],
    ids=str,
)
def test_it_equals_a_fit_with_that_calibration_frame(options):
    training, first, new = site(200, 0), site(150, 1), site(20, 3)
    second = site(300, 2, shift=1).astype({"a": object})
    second.loc[:4, "y"], second.loc[5, "a"] = np.nan, "?"
    second = pd.concat([second, second[50:60]])
    first["id"] += 1000
    second["id"] += 1000
    moved = mdcp.regress(FORMULA, training, calibration=first, **options).recalibrate(second)
    direct = mdcp.regress(FORMULA, training, calibration=second, **options)
    pd.testing.assert_frame_equal(moved.predict(new), direct.predict(new))
    pd.testing.assert_frame_equal(moved.glance(), direct.glance())


def test_the_old_fit_and_the_frame_are_left_alone(fit):
    rows, new = site(300, 1, shift=3), site(20, 2)
    before, copy = fit.predict(new), rows.copy()
    fit.recalibrate(rows, adjust=True)
    pd.testing.assert_frame_equal(fit.predict(new), before)
    pd.testing.assert_frame_equal(rows, copy)


@pytest.mark.parametrize("adjust", [False, True])
def test_coverage_returns_at_a_shifted_site(fit, adjust):
    test = site(1500, 99, shift=2)
    assert covered(fit, test).mean() < 0.6
    fits = [fit.recalibrate(site(300, seed, shift=2), adjust) for seed in range(1, 21)]
    assert 0.89 < np.mean([covered(each, test).mean() for each in fits]) < 0.935
    assert np.mean([width(each, test) for each in fits]) / width(fit, test) == pytest.approx(
        1.05 if adjust else 1.85, rel=0.1
    )


@pytest.mark.parametrize("model", ["auto", "quantile", Ridge()], ids=str)
@pytest.mark.parametrize("change", [{"shift": 3}, {"slope": 0.4}, {"slope": 18, "noise": 18}])
def test_adjusting_finds_the_level_and_the_slope(model, change):
    test, trained = site(1500, 99, **change), mdcp.regress(FORMULA, site(600, 0), model=model)
    moved = trained.recalibrate(site(300, 1, **change), adjust=True)
    own = mdcp.regress(FORMULA, site(600, 0, **change), model=model)
    errors, own_errors = (test["y"] - each.predict(test)["prediction"] for each in (moved, own))
    assert abs(errors.mean()) < 0.2 * errors.std()
    assert (errors**2).mean() < 1.1 * (own_errors**2).mean()
    assert width(moved, test) < 1.3 * width(own, test)


def test_adjusting_rescales_the_models_own_spread(fit):
    """Without that, the default method would not let an interval shrink so far."""
    quiet = {"noise": 0.25, "slope": 0.25}
    moved, test = fit.recalibrate(site(300, 1, **quiet), adjust=True), site(500, 2, **quiet)
    ends = moved.quantiles(test, [0.05, 0.95])["quantile"].to_numpy().reshape(-1, 2)
    assert np.diff(ends).mean() == pytest.approx(width(fit, test) / 4, rel=0.15)
    sizes = [each.next_measurement(test[:50])["width"].mean() for each in (moved, fit)]
    assert sizes[0] / sizes[1] == pytest.approx(0.25, rel=0.2)


def test_adjusting_keeps_the_spread_of_an_outcome_with_a_floor():
    """Its errors are small at the floor, although its latent values are as spread as ever."""

    def floored(n, seed):
        rows = site(n, seed)
        return rows.assign(y=(rows["y"] - 2).clip(0))

    fit, test = mdcp.regress(FORMULA, floored(1000, 0)), floored(1000, 2)
    before, after = (
        each.performance(test).set_index("metric")["estimate"]["interval_score"]
        for each in (fit, fit.recalibrate(floored(1000, 1), adjust=True))
    )
    assert after < 1.15 * before


def test_few_rows_leave_a_right_slope_mostly_alone(fit):
    slopes = [
        fit.recalibrate(site(30, seed), adjust=True).tidy()["estimate"][1] for seed in range(1, 31)
    ]
    assert np.mean(np.array(slopes) == fit.tidy()["estimate"][1]) > 0.35


def test_the_adjusting_rows_do_not_calibrate(fit):
    rows = site(300, 1, shift=2)
    moved = fit.recalibrate(rows, adjust=True)
    calibrates = rows["y"].isin(moved.predictor.calibration.rows.y)
    assert calibrates.sum() == 150
    # Neither the correction nor the limits depend on a calibration outcome.
    other = fit.recalibrate(rows.assign(y=rows["y"] - calibrates * rows["w"]), adjust=True)
    assert (
        other.predictor.trained.models[0].intercept == moved.predictor.trained.models[0].intercept
    )
    assert other.predictor.outcome.support == moved.predictor.outcome.support


def test_groups_stay_whole_and_weights_count():
    fit = mdcp.regress(FORMULA, site(600, 0), model="linear", groups="id", weights="w")
    rows = site(1200, 1)
    heavy = rows["id"] % 2 == 0
    rows = rows.assign(y=rows["y"] + 4 * heavy, w=np.where(heavy, 900.0, 100.0))
    moved = fit.recalibrate(rows, adjust=True)
    held = rows["y"].isin(moved.predictor.calibration.rows.y).groupby(rows["id"]).mean()
    assert set(held) == {0, 1}
    gain = moved.predict(rows)["prediction"] - fit.predict(rows)["prediction"]
    assert gain.mean() == pytest.approx(3.6, abs=0.3)


def test_a_code_among_the_outcomes_is_named_and_does_not_adjust(fit):
    rows = site(300, 1)
    rows.loc[:5, "y"] = -999
    with pytest.warns(DataWarning, match="-999"):
        moved = fit.recalibrate(rows, adjust=True)
    assert abs(moved.tidy()["estimate"][0]) < 0.3
    counts = moved.predictor.flow
    assert counts.n_rows == counts.n_training + counts.n_adjusting + len(
        moved.predictor.calibration.rows
    )


@pytest.mark.parametrize("shift", [-1.5, 2.5, 3])
def test_adjusting_learns_the_limits_again(shift):
    def counts(n, seed):
        rows = site(n, seed)
        return rows.assign(y=rows["y"].round().clip(0))

    fit, test = mdcp.regress(FORMULA, counts(800, 0)), counts(800, 2)
    rows, old_width = counts(300, 1).eval(f"y = y + {shift}"), width(fit, test)
    moved, test = fit.recalibrate(rows, adjust=True), test.eval(f"y = y + {shift}")
    found = moved.predict(test)
    assert found["lower"].min() == shift
    assert (found["upper"] % 1 == 0).all() == (shift == 3)
    assert covered(moved, test).mean() > 0.87
    assert width(moved, test) < 1.25 * old_width
    if shift < 0:
        with pytest.warns(DataWarning, match="outside 0 to inf.*adjust=True"):
            assert covered(fit.recalibrate(rows), test).mean() > 0.87


def test_few_rows_do_not_invent_a_limit(fit):
    moved = fit.recalibrate(site(40, 1, shift=6), adjust=True)
    assert moved.predict({"a": -4, "b": -4, "c": 2})["lower"][0] < 0


def test_given_bounds_still_hold():
    fit = mdcp.regress(FORMULA, site(300, 0), model="linear", bounds=(-20, 20))
    with pytest.raises(DataError, match="outside the bounds"):
        fit.recalibrate(site(300, 1, shift=19), adjust=True)


def test_a_transformed_outcome_is_adjusted_on_its_own_scale():
    def amounts(n, seed, factor):
        rows = site(n, seed)
        return rows.assign(y=factor * np.exp(0.3 * rows["y"]))

    fit, test = mdcp.regress("log(y) ~ a + b + c", amounts(600, 0, 1)), amounts(2000, 2, 50)
    moved = fit.recalibrate(amounts(300, 1, 50), adjust=True)
    assert moved.predict(test)["prediction"].mean() == pytest.approx(test["y"].mean(), rel=0.07)


def test_a_new_correction_replaces_the_last(fit):
    rows, new = site(300, 2, shift=-1), site(20, 3)
    once = fit.recalibrate(rows, adjust=True)
    twice = fit.recalibrate(site(300, 1, shift=2), adjust=True).recalibrate(rows, adjust=True)
    pd.testing.assert_frame_equal(twice.predict(new), once.predict(new))
    assert repr(twice) == repr(once)
    kept = once.recalibrate(site(100, 4, shift=-1))
    pd.testing.assert_series_equal(kept.predict(new)["prediction"], once.predict(new)["prediction"])


def test_tidy_gives_the_adjusted_predictions(fit):
    moved, new = fit.recalibrate(site(300, 1, shift=2, slope=2), adjust=True), site(9, 2, gaps=0)
    intercept, *slopes = moved.tidy()["estimate"]
    expected = intercept + new[list("abc")] @ slopes
    np.testing.assert_allclose(moved.predict(new)["prediction"], expected)


def test_folds_become_one_model_with_the_full_guarantee():
    folded, new = mdcp.regress(FORMULA, site(300, 0), model="linear", folds=3), site(500, 2)
    moved = folded.recalibrate(site(300, 1))
    before, after = folded.predict(new), moved.predict(new)
    np.testing.assert_allclose(after["prediction"], before["prediction"])
    pd.testing.assert_frame_equal(moved.tidy(), folded.tidy())
    assert set(before["guarantee"]) == {"approximate"}
    assert set(after["guarantee"]) == {"pattern", "pattern_if_mcar"}
    assert "at least 90%" in repr(moved)
    assert "averaged over 3 folds" in moved.glance()["model"][0]


def test_a_variable_that_had_no_gaps_gets_its_own_calibration():
    def informative(n, seed):
        rows = site(n, seed, gaps=0)
        return rows.assign(a=rows["a"].mask(rows["y"] > 1))

    fit, test = mdcp.regress(FORMULA, site(600, 0, gaps=0)), informative(3000, 2)
    fits = [fit.recalibrate(informative(600, seed)) for seed in range(3, 23)]
    lacking = test[test["a"].isna()]
    assert set(fits[0].predict(lacking)["guarantee"]) == {"pattern"}
    assert covered(fit, lacking).mean() < 0.85
    assert np.mean([covered(each, lacking).mean() for each in fits]) > 0.88


def test_strata_are_those_of_the_new_rows():
    fit = mdcp.regress(FORMULA, site(400, 0), model="linear", strata="sex")
    moved = fit.recalibrate(site(300, 1).replace({"sex": {"m": "x"}}))
    new = site(3, 2, gaps=0).assign(sex=["f", "x", "m"])
    assert moved.predict(new)["guarantee"].tolist() == ["pattern", "pattern", "approximate"]


def test_the_fitting_rows_are_noticed():
    rows, later = site(400, 0), site(300, 1)
    fit = mdcp.regress(FORMULA, rows, model="linear")
    adjusted = fit.recalibrate(later, adjust=True)
    for old, given in [(fit, rows), (adjusted, rows), (adjusted, later)]:
        with pytest.warns(DataWarning, match="the model learned from"):
            moved = old.recalibrate(given)
        assert set(moved.predict(later)["guarantee"]) == {"approximate"}
    with pytest.warns(DataWarning, match="the fit was made from"):
        adjusted.coverage(later)
    # Calibration rows taught the model nothing, so they may serve again beside newer ones.
    grown = fit.recalibrate(later).recalibrate(pd.concat([later, site(50, 2)]))
    assert grown.glance()["n_calibration"][0] == 350


@pytest.mark.parametrize("model", ["auto", LogisticRegression()], ids=str)
@pytest.mark.parametrize("classes", [TWO, THREE])
def test_adjusted_risks_match_the_site(model, classes):
    fit = mdcp.classify(FORMULA, site(800, 0, classes=classes), model=model)
    test, columns = site(3000, 99, shift=-2, classes=classes), [f"prob_{c}" for c in classes]
    shares = test["y"].value_counts(normalize=True)[classes].to_numpy()
    fits = [fit.recalibrate(site(300, s, shift=-2, classes=classes), True) for s in range(1, 7)]
    misses = [np.abs(each.predict(test)[columns].mean() - shares).max() for each in [fit, *fits]]
    assert misses[0] > 0.25
    assert np.mean(misses[1:]) < 0.045
    assert np.mean([covered(each, test).mean() for each in fits]) > 0.88


def test_the_slope_of_the_log_odds_is_found_and_shown():
    fit = mdcp.classify(FORMULA, site(3000, 0, classes=TWO), model="logistic")
    moved = fit.recalibrate(site(6000, 1, slope=0.4, shift=1, classes=TWO), adjust=True)
    intercept, *slopes = moved.tidy()["estimate"]
    assert [intercept, *slopes] == pytest.approx([1, 0.4, 0.28, -0.2], abs=0.15)
    new = site(9, 2, gaps=0)
    risk = moved.predict(new)["prob_yes"]
    expected = intercept + new[list("abc")] @ slopes
    np.testing.assert_allclose(np.log(risk / (1 - risk)), expected, atol=1e-3)


def test_many_classes_in_few_rows_are_not_made_worse():
    classes = list(range(30))
    fit, test = (
        mdcp.classify(FORMULA, site(3000, 0, classes=classes), model="lda"),
        site(2000, 2, classes=classes),
    )
    moved = fit.recalibrate(site(300, 1, classes=classes), adjust=True)
    before, after = (
        each.performance(test).set_index("metric")["estimate"]["log_loss"] for each in (fit, moved)
    )
    assert after < before + 0.02


@pytest.mark.parametrize("method", ["auto", "weighted"])
@pytest.mark.parametrize("adjust", [False, True])
def test_a_label_that_the_fit_never_saw_is_added(method, adjust):
    fit = mdcp.classify(FORMULA, site(400, 0, classes=["low", "mid"]), model="lda", method=method)
    test = site(3000, 2, classes=THREE)
    with pytest.warns(DataWarning, match="No training row has the classes 'high'"):
        fits = [fit.recalibrate(site(400, seed, classes=THREE), adjust) for seed in range(3, 13)]
    assert np.mean([covered(each, test).mean() for each in fits]) > 0.88
    moved = fits[0]
    assert list(moved.classes) == THREE
    found, share = moved.predict(test), (test["y"] == "high").mean()
    assert found["prob_high"].mean() == pytest.approx(share * adjust, abs=0.06 * adjust)
    if not adjust:
        np.testing.assert_array_equal(found["prob_low"], fit.predict(test)["prob_low"])
    assert moved.tidy().groupby("class")["estimate"].count().tolist() == [0, 4, 4]


def test_a_new_ordered_label_needs_its_place():
    order, rows = ["low", "mid", "high"], site(300, 1, classes=THREE)
    known = site(300, 0, classes=["low", "high"])
    known["y"] = pd.Categorical(known["y"], ["low", "high"], ordered=True)
    fit = mdcp.classify(FORMULA, known, model="lda")
    with pytest.raises(DataError, match="new labels 'mid'"):
        fit.recalibrate(rows)
    with pytest.warns(DataWarning, match="No training row"):
        moved = fit.recalibrate(rows.assign(y=pd.Categorical(rows["y"], order, ordered=True)))
    assert list(moved.classes) == order
    with pytest.raises(DataError, match="Spell them as the fit does"):
        fit.recalibrate(site(100, 2, classes=TWO))


def test_what_cannot_recalibrate_is_refused(fit):
    with pytest.raises(DataError, match="at least 9 calibration rows"):
        fit.recalibrate(site(8, 1))
    with pytest.raises(DataError, match="there are 0"):
        fit.recalibrate(site(30, 1).assign(y=np.nan))
    with pytest.raises(DataError, match="adjust=True needs at least 19 rows"):
        fit.recalibrate(site(18, 1), adjust=True)
    with pytest.raises(DataError, match="'y'"):
        fit.recalibrate(site(30, 1).drop(columns="y"))
    with pytest.raises(OptionError, match="True or False"):
        fit.recalibrate(site(30, 1), adjust="yes")
