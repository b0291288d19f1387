"""Calibration restores coverage for any model, so these tests bound width and bias without it."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from regression_tables import Fitted, interval_score, uniform
from scipy.special import expit
from scipy.stats import poisson

import mdcp
from mdcp import masks, threads
from mdcp.datasets import gaussian_oracle, make_gaussian_regression

MODELS = ["auto", "boosting", "linear"]
Z = np.array([[-1.645], [1.645]])


def test_the_oracle_is_gaussian_conditioning():
    rows = make_gaussian_regression(20, 4, 0.4)
    beta, covariance = np.array([1, 2, -1, 3]), 0.8 + 0.2 * np.eye(4)
    for x, found in zip(rows.to_numpy()[:, :4], gaussian_oracle(rows).to_numpy(), strict=True):
        o = ~np.isnan(x)
        slopes = np.linalg.solve(covariance[o][:, o], (covariance @ beta)[o])
        variance = 1 + beta @ covariance @ beta - slopes @ (covariance @ beta)[o]
        mean, half = beta.sum() + slopes @ (x[o] - 1), 1.6448536269514722 * variance**0.5
        assert_allclose(found, [mean, mean - half, mean + half])


@pytest.mark.parametrize("name", ["auto", "linear"])
def test_the_oracle_is_approached_under_every_mask(name):
    fitted = Fitted(name, make_gaussian_regression(20_000, 5))
    test = make_gaussian_regression(300, 5, 0.5, random_state=1)
    assert_allclose(np.c_[fitted.mean(test), fitted.band(test).T], gaussian_oracle(test), atol=0.4)
    assert not fitted.model.linear_part_only


def test_auto_is_as_good_as_linear_on_small_gaussian_tables():
    test, distances = make_gaussian_regression(500, random_state=99), []
    for seed in range(8):
        train = make_gaussian_regression(500, random_state=seed)
        auto, linear = (Fitted(name, train).band(test) for name in ("auto", "linear"))
        distances.append(np.abs(auto - linear).mean())
    assert np.mean(distances) < 0.06


@pytest.mark.parametrize("name", ["auto", "linear"])
def test_coefficients_are_least_squares_on_the_observed_columns(name):
    fitted = Fitted(name, make_gaussian_regression(5000, 4, 0))
    rows = fitted.training
    for hidden in ([], [1], [0, 3]):
        kept = [j for j in range(4) if j not in hidden]
        design = np.c_[np.ones(5000), rows.matrix[:, kept]]
        intercept, slopes = fitted.model.coefficients(masks.encode(np.isin([range(4)], hidden))[0])
        expected = np.linalg.lstsq(design, rows.y, rcond=None)[0]
        assert_allclose(np.r_[intercept, slopes[0, kept]], expected, atol=0.02)
        assert not slopes[0, hidden].any()


def test_linear_follows_uneven_and_skewed_noise():
    frame, (x, u), rng = uniform(20_000, 2, 0)
    y = 2 * x + np.exp(u / 2) * (rng.exponential(size=len(x)) - 1)
    at = np.array([-1.6, 0, 1.6])
    found = Fitted("linear", frame.assign(y=y)).band(pd.DataFrame({"x0": 0.0, "x1": at}))
    assert_allclose(found, np.exp(at / 2) * (-np.log([[0.95], [0.05]]) - 1), atol=0.2)


@pytest.mark.parametrize("name", ["auto", "linear"])
def test_tails_allow_for_overfitting(name):
    # With 60 columns and 120 rows, training residuals are half the size of new ones.
    frame, x, rng = uniform(3120, 60, 0)
    frame["y"] = x.sum(axis=0) + rng.normal(size=3120)
    test = frame[120:]
    assert 0.85 < test["y"].between(*Fitted(name, frame[:120]).band(test)).mean() < 0.96


def curved(n, seed):
    frame, x, rng = uniform(n, 3, seed)
    mean, spread = 2 * np.sin(2 * x[0]) + x[1] ** 2 - 9, 0.2 + 0.8 * (np.abs(x[2]) < 1)
    return frame.assign(y=mean + spread * rng.normal(size=n)), mean, spread


@pytest.mark.parametrize(("name", "folded"), [("auto", False), ("auto", True), ("boosting", False)])
def test_trees_learn_a_curved_mean_and_its_spread(name, folded):
    fitted, (test, mean, spread) = Fitted(name, curved(6000, 0)[0], folded=folded), curved(999, 1)
    assert np.abs(fitted.mean(test) - mean).mean() < 0.16
    ratio = np.diff(fitted.band(test), axis=0)[0] / (3.29 * spread)
    assert 0.9 < np.median(ratio[spread == 1]) < 1.1
    assert 1.0 < np.median(ratio[spread < 1]) < 1.55


def mean_error(truth, n_train, d, noise):
    """The root mean square error of auto's mean, averaged over a few tables."""
    errors = []
    for seed in range(6):
        frame, x, rng = uniform(n_train + 1000, d, seed)
        frame["y"] = truth(x) + noise * rng.normal(size=len(frame))
        errors.append(np.std((Fitted("auto", frame[:n_train]).mean(frame) - truth(x))[n_train:]))
    return np.mean(errors)


def test_trees_take_over_from_a_linear_model_that_is_wrong():
    assert mean_error(lambda x: 4.0 * (x[0] > 0), 300, 30, noise=1) < 0.73


def test_the_forest_corrects_what_shallow_trees_leave():
    assert mean_error(lambda x: x[0] * x[1] * x[2] + 4 * x[0], 400, 3, noise=0.3) < 0.64


def test_outliers_pull_little_on_the_trees():
    frame, x, rng = uniform(2000, 3, 0)
    mean = 2 * np.sin(2 * x[0])
    frame["y"] = mean + rng.normal(size=2000) * np.where(rng.random(2000) < 0.05, 15, 0.2)
    median = Fitted("boosting", frame[:1000]).quantiles(frame, 0.0)[0]
    assert np.abs(median - mean)[1000:].mean() < 0.3


def test_boosting_finds_a_spread_that_many_columns_share():
    frame, x, rng = uniform(12_000, 12, 0)
    spread = np.exp(0.4 * np.sign(x[:8]).sum(axis=0))
    frame["y"] = spread * rng.normal(size=12_000)
    y, band = frame["y"][8000:], Fitted("auto", frame[:8000]).band(frame[8000:])
    assert interval_score(band, y) < 1.06 * interval_score(Z * spread[8000:], y)


def test_the_forest_finds_the_spread_of_a_small_table():
    frame, x, rng = uniform(4000, 3, 0)
    spread = np.where(np.abs(x[1]) < 1, 1.5, 0.3)
    frame["y"] = 6 * x[0] + spread * rng.normal(size=4000)
    y, band = frame["y"][800:], Fitted("auto", frame[:800]).band(frame[800:])
    assert interval_score(band, y) < 1.17 * interval_score((6 * x[0] + Z * spread)[:, 800:], y)


@pytest.mark.parametrize(
    ("name", "effect"),
    [
        ("auto", lambda x: 2 * x),
        ("auto", lambda x: 3 * np.sin(3 * x)),
        ("boosting", lambda x: 2 * x),
    ],
)
def test_a_gap_that_training_lacked_widens_the_band(name, effect):
    frame, x, rng = uniform(1500, 3, 0)
    frame["y"] = effect(x[0]) + x[1] + rng.normal(size=1500) / 3
    fitted, blank = Fitted(name, frame), frame.assign(x0=np.nan)
    assert np.abs(fitted.mean(blank) - x[1]).mean() < 0.5
    noise = np.std(frame["y"] - x[1])
    assert 0.85 < np.diff(fitted.band(blank), axis=0).mean() / (3.29 * noise) < 1.25
    assert np.diff(fitted.band(frame), axis=0).mean() < 1.7


def test_a_skewed_outcome_gets_its_own_quantiles_and_mean():
    frame, x, rng = uniform(4400, 4, 0)
    centre = 3 + x.sum(axis=0) / 5
    frame["y"] = (centre + 0.15 * rng.normal(size=4400)) ** 4
    fitted, test, centre = Fitted("auto", frame[:400]), frame[400:], centre[400:]
    best = interval_score((centre + 0.15 * Z) ** 4, test["y"])
    assert interval_score(fitted.band(test), test["y"]) < 1.05 * best
    assert_allclose(fitted.mean(test).mean(), test["y"].mean(), rtol=0.02)
    slopes = fitted.model.coefficients(masks.encode(np.zeros((1, 4), bool))[0])[1]
    assert_allclose(slopes, 4 * (centre**3).mean() / 5, rtol=0.1)
    assert fitted.model.linear_part_only


def test_the_mean_counts_a_tail_beyond_the_knots():
    frame, _, rng = uniform(5000, 1, 1)
    frame["y"] = 50.5 * (rng.random(5000) < 0.002)
    found = Fitted("auto", frame).mean(frame)
    assert_allclose(found.mean(), frame["y"].mean(), rtol=0.1)
    assert found.std() < found.mean()


def two_part(n, seed):
    frame, x, rng = uniform(n, 2, seed)
    chance, size = expit(2 * x[0] - 1), np.exp(3 + x[1] / 4)
    y = (rng.random(n) < chance) * size * rng.gamma(9, 1 / 9, n)
    return frame.assign(y=y), chance, size


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("name", ["auto", "boosting"])
def test_an_atom_at_a_floor_or_a_ceiling_gets_its_chance(name, sign):
    train, (test, chance, size) = two_part(3000, 0)[0], two_part(1000, 1)
    fitted = Fitted(name, train.assign(y=sign * train["y"]))
    beyond = fitted.chance_below(test, 0)
    errors = (1 - beyond if sign > 0 else beyond) - chance
    assert abs(errors.mean()) < 0.02
    assert np.abs(errors).mean() < 0.04
    mean = sign * fitted.mean(test)
    assert mean.min() >= 0
    assert np.abs(mean - chance * size).mean() < 1.2


def test_linear_puts_an_atom_in_the_latent_tail():
    frame, x, rng = uniform(3000, 1, 0)
    frame["y"] = np.maximum(x[0] / 2 + rng.normal(size=3000) - 0.5, 0)
    fitted = Fitted("linear", frame)
    assert abs(fitted.chance_below(frame, 0).mean() - (frame["y"] == 0).mean()) < 0.03
    assert fitted.mean(frame).min() >= 0


def test_a_tie_inside_the_range_is_a_flat_stretch():
    frame, _, rng = uniform(2000, 1, 0)
    frame["y"] = np.where(rng.random(2000) < 0.6, 37.5, rng.uniform(10, 60, 2000))
    found = Fitted("auto", frame).quantiles(frame, -0.6, 0, 0.6)
    assert np.abs(found - 37.5).mean() < 0.3


def test_counts_get_the_quantiles_of_their_distribution():
    frame, x, rng = uniform(5000, 2, 0)
    rate = np.exp(x[0] * 0.7)
    frame["y"] = rng.poisson(rate)
    fitted = Fitted("auto", frame)
    assert np.abs(fitted.band(frame) - poisson.ppf([[0.05], [0.95]], rate)).mean() < 0.2
    assert np.abs(fitted.chance_below(frame, 0.5) - np.exp(-rate)).mean() < 0.04
    assert np.abs(fitted.mean(frame) - rate).mean() < 0.1


def test_the_mean_of_zeros_and_ones_is_a_chance():
    frame, x, rng = uniform(3000, 1, 0)
    chance = expit(3 * x[0])
    found = Fitted("auto", frame.assign(y=rng.random(3000) < chance)).mean(frame)
    assert np.abs(found - chance).mean() < 0.03


def test_the_blend_is_calibrated():
    # Noise that leans one way and then the other brings in the forest, whose leaves are too wide.
    frame, x, rng = uniform(12_000, 2, 0)
    frame["y"] = x[0] + np.sign(x[1]) * (rng.exponential(size=12_000) - 1)
    fitted, test = Fitted("auto", frame[:2000]), frame[2000:]
    assert test["y"].between(*fitted.band(test)).mean() == pytest.approx(0.9, abs=0.015)


def test_knots_do_not_run_far_past_the_training_outcomes():
    frame, x, rng = uniform(300, 4, 1)
    y = np.exp(x.sum(axis=0) / 2 + rng.normal(size=300))
    corner = pd.DataFrame(2.0, [0], frame.columns)
    assert Fitted("auto", frame.assign(y=y)).outputs(corner).max() < 1.5 * y.max()


def test_auto_extrapolates_a_trend():
    t = np.arange(500.0)
    fitted = Fitted("auto", pd.DataFrame({"t": t, "y": t - 999 + np.sin(t * t)}))
    assert_allclose(fitted.band(pd.DataFrame({"t": [-100, 600]})), [[-1099, -399]] * 2, atol=2)


@pytest.mark.parametrize("name", MODELS)
def test_one_wild_outcome_changes_little(name):
    frame, x, rng = uniform(1000, 1, 0)
    y = np.r_[1e12, (x[0] + rng.normal(size=1000))[1:]]
    assert np.abs(Fitted(name, frame.assign(y=y)).mean(frame) - x[0]).mean() < 0.25


@pytest.mark.parametrize("factor", [2.0**-660, 2.0**660])
@pytest.mark.parametrize("name", MODELS)
def test_units_change_nothing(name, factor):
    frame = two_part(200, 0)[0]
    expected = Fitted(name, frame).outputs(frame)
    assert_allclose(Fitted(name, frame.eval("y = y * @factor")).outputs(frame) / factor, expected)


@pytest.mark.parametrize("name", MODELS)
def test_a_constant_is_predicted_exactly(name):
    frame = uniform(100, 2, 0)[0].assign(y=0.1)
    assert (Fitted(name, frame).outputs(frame) == 0.1).all()


@pytest.mark.parametrize("name", MODELS)
def test_a_row_depends_on_its_observed_cells_alone(name):
    frame = two_part(2500, 0)[0].assign(g=np.arange(2500) % 20).astype({"g": "category"})
    with threads.limit(1):
        fitted = Fitted(name, frame)
    with threads.limit(3):
        assert_array_equal(Fitted(name, frame).outputs(frame), fitted.outputs(frame))
    blanked = frame[:50].assign(x1=np.nan, g=np.nan)
    expected, blocks = fitted.outputs(blanked), masks.group(fitted.rows(blanked).masks)
    prepared = fitted.model.prepare(fitted.rows(frame))
    assert_array_equal(fitted.model.predict(prepared, blocks), expected)
    assert_array_equal(fitted.outputs(blanked[7:8]), expected[:, 7:8])
    assert (np.diff(expected[1:], axis=0) >= 0).all()


@pytest.mark.parametrize("name", [*MODELS, "quantile"])
def test_weights_act_on_the_fit(name):
    rng = np.random.default_rng(0)
    heavy = rng.random(2000) < 0.5
    data = pd.DataFrame({"x": rng.normal(size=2000), "y": 10 * heavy + rng.normal(size=2000)})
    fit = mdcp.regress("y ~ x", data.assign(w=np.where(heavy, 999, 1)), weights="w", model=name)
    assert_allclose(fit.predict(data)["prediction"].mean(), 10, atol=0.3)


def test_repeated_rows_of_a_group_do_not_vouch_for_each_other():
    frame, _, rng = uniform(2150, 5, 0)
    frame["y"] = rng.normal(size=2150)
    groups, test = np.arange(150).repeat(8), frame[150:]
    fitted = Fitted("boosting", frame.iloc[groups], groups=groups)
    assert test["y"].between(*fitted.band(test)).mean() > 0.84


def many_levels(n, seed):
    frame, x, rng = uniform(n, 1, seed)
    effects, level = np.random.default_rng(99).normal(size=200), rng.integers(200, size=n)
    # The column differs between levels, so their plain means would be far off.
    frame["x0"] = x[0] + 2 * (level % 2)
    mean = 3 * frame["x0"] + effects[level]
    return frame.assign(g=pd.Categorical(level, range(200)), y=mean + rng.normal(size=n) / 2), mean


def test_many_levels_become_one_column_of_effects():
    fitted, (test, mean) = Fitted("auto", many_levels(1500, 0)[0]), many_levels(3000, 1)
    assert len(fitted.model.moments.design.sources) == 2
    assert np.std(fitted.mean(test) - mean) < 0.24
    assert 0.885 < test["y"].between(*fitted.band(test)).mean() < 0.94
    intercept, slopes = fitted.model.coefficients(masks.encode(np.zeros((1, 2), bool))[0])
    errors = intercept + np.nan_to_num(fitted.rows(test).matrix) @ slopes[0] - mean
    assert np.sqrt(np.mean(errors**2)) < 0.24


def test_level_effects_are_told_from_a_column_that_varies_with_them():
    rng = np.random.default_rng(0)
    level, (own, shared) = rng.integers(40, size=3000), rng.normal(size=(2, 40))
    x = 2 * shared[level] + rng.normal(size=3000)
    mean = x + 3 * own[level] + 2 * shared[level]
    frame = pd.DataFrame(
        {"x": x, "g": pd.Categorical(level), "y": mean + rng.normal(size=3000) / 2}
    )
    assert np.std(Fitted("auto", frame).mean(frame) - mean) < 0.08
