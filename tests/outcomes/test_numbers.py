"""Intervals, one-sided bounds, quantiles, probabilities and p-values for numbers."""

import functools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import Ridge

import mdcp
from mdcp.calibration import METHODS
from mdcp.datasets import gaussian_oracle, make_gaussian_regression
from mdcp.errors import InfiniteBoundWarning

pytestmark = pytest.mark.filterwarnings("ignore::mdcp.errors.InfiniteBoundWarning")

SHAPES = {
    "plain": lambda z, rng: z,
    "skewed": lambda z, rng: np.exp(z / 2),
    "zeros": lambda z, rng: np.maximum(z, 0) ** 2,
    "capped": lambda z, rng: z.clip(-1, 1) + 3.5,
    "count": lambda z, rng: rng.poisson(np.exp(z / 2)),
}


def table(shape, n, seed):
    rng = np.random.default_rng([seed, 5])
    x = rng.normal(size=(n, 3))
    y = SHAPES[shape](x @ [1, 0.5, 0] + rng.normal(size=n), rng)
    return pd.DataFrame(np.where(rng.random((n, 3)) < 0.15, np.nan, x), columns=list("abc")).assign(
        y=y
    )


@functools.cache
def fitted(shape, left="y", model="auto", n=1500, **options):
    model = Ridge() if model == "own" else model
    return mdcp.regress(f"{left} ~ .", table(shape, n, 0), model=model, **options)


@pytest.mark.parametrize("model", ["linear", Ridge()], ids=["linear", "own"])
@pytest.mark.parametrize("shape", SHAPES)
def test_each_side_holds_its_level_with_and_without_gaps(shape, model):
    runs = []
    for seed in range(25):
        fit, test = (
            mdcp.regress("y ~ .", table(shape, 900, seed), model=model),
            table(shape, 900, 99 + seed),
        )
        runs += [
            fit.augment(test, side=side).assign(side=side) for side in ("both", "lower", "upper")
        ]
    runs = pd.concat(runs).eval("covered = lower <= y <= upper\ngappy = n_missing > 0")
    coverage = runs.groupby(["side", "gappy"])["covered"].mean()
    assert coverage.min() > 0.88
    if shape in ("plain", "skewed"):
        assert coverage.max() < 0.93


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("shape", "least", "most"),
    [("plain", -np.inf, np.inf), ("zeros", 0, np.inf), ("capped", 2.5, 4.5)],
)
def test_the_other_end_of_a_bound_is_the_outcomes_limit(shape, least, most):
    fit, new = fitted(shape), table(shape, 50, 1)
    assert set(fit.predict(new, side="upper")["lower"]) == {least}
    assert set(fit.predict(new, side="lower")["upper"]) == {most}


@pytest.mark.parametrize("model", ["auto", "linear", "quantile", "own"])
@pytest.mark.parametrize("left", ["y", "log1p(y)", "sqrt(y)", "I(-y)"])
def test_bounds_of_a_count_are_counts(model, left):
    result = fitted("count", left, model).augment(table("count", 500, 1))
    bounds = result[["lower", "upper"]].to_numpy()
    assert (bounds >= 0).all() and (bounds % 1 == 0).all() and bounds.max() < 100
    assert result["y"].between(result["lower"], result["upper"]).mean() > 0.88


def test_open_bounds_switch_the_support_off():
    result = fitted("count", model="linear", bounds=(None, None)).predict(table("count", 200, 1))
    assert (result["lower"] < 0).any() and (result["upper"] % 1 > 0).all()


def test_rows_at_a_floor_do_not_hand_their_misses_to_the_upper_side():
    result = fitted("zeros").augment(table("zeros", 5000, 1))
    assert 0.02 < (result["y"] > result["upper"]).mean() < 0.07


@pytest.mark.parametrize("shape", ["zeros", "count"])
def test_drawn_latent_values_make_the_scores_of_ties_normal(shape):
    sample = fitted(shape, n=4000).predictor.calibration.sample
    scores = sample.scorer(sample.own_outputs, sample.position, "signed")
    chances = np.array([0.05, 0.25, 0.5, 0.75, 0.95])
    assert_allclose((scores < norm.ppf(chances)[:, None]).mean(axis=1), chances, atol=0.05)


@pytest.mark.parametrize("side", ["both", "upper"])
def test_sets_leave_the_support_when_many_calibration_outcomes_do(side):
    train = table("plain", 500, 0).eval("y = abs(y)")
    frames = (table("plain", 400, seed) for seed in range(1, 9))
    fits = (mdcp.regress("y ~ .", train, calibration=cal, model="linear") for cal in frames)
    result = pd.concat(fit.augment(table("plain", 2000, 9), side=side) for fit in fits)
    assert result["y"].between(result["lower"], result["upper"]).mean() > 0.885


def test_counts_that_are_not_whole_in_calibration_are_still_covered():
    halves = [table("count", n, seed).eval("y = y + 0.4") for n, seed in [(600, 1), (3000, 2)]]
    fit = mdcp.regress("y ~ .", table("count", 500, 0), calibration=halves[0], model="linear")
    assert 0.88 < fit.coverage(halves[1], by=None)["coverage"][0] < 0.95


@pytest.mark.parametrize(
    ("shape", "left"),
    [("zeros", "y"), ("zeros", "log1p(y)"), ("skewed", "log(y)"), ("count", "sqrt(y)")],
)
def test_the_prediction_is_the_mean_on_the_outcomes_own_scale(shape, left):
    result = fitted(shape, left).augment(table(shape, 8000, 1))
    assert result["prediction"].mean() == pytest.approx(result["y"].mean(), rel=0.1)
    assert ((result["y"] - result["prediction"]) ** 2).mean() < 0.8 * result["y"].var()


@pytest.mark.parametrize("left", ["log(y + 1)", "exp(y)", "I(1 / (y + 2))", "scale(y)"])
@pytest.mark.parametrize(("tie", "unit"), [(0.01, 1), (0.0, 1), (0.3, 1), (3e-5, 1e-4)])
def test_a_tied_outcome_survives_a_transform_and_its_inverse(left, tie, unit):
    rng = np.random.default_rng(3)
    y = np.where(rng.random(900) < 0.97, tie, unit * rng.uniform(-0.5, 2, 900))
    data = pd.DataFrame({"g": rng.integers(2, size=900), "y": y})
    fit = mdcp.regress(f"{left} ~ g", data[:600], model=DummyRegressor(strategy="median"))
    result = fit.predict(data[600:])
    assert (result["upper"] - result["lower"] < 1e-8).all()
    assert ((result["lower"] <= tie) & (tie <= result["upper"])).all()


def test_an_interval_past_the_range_of_a_transform_warns():
    data = table("plain", 400, 0).eval("y = 1 / exp(y)")
    fit = mdcp.regress("I(1 / y) ~ .", data, model=Ridge())
    with pytest.warns(InfiniteBoundWarning, match="another transform"):
        assert np.isposinf(fit.predict(data[:50])["upper"]).any()
    assert np.isfinite(fit.quantiles(data[:50], [0.01, 0.99])["quantile"]).all()


OPTIONS = [{"method": m} for m in METHODS if m != "nested_star"] + [{"folds": 3}, {"model": "own"}]


@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize(("shape", "left"), [("plain", "y"), ("count", "y"), ("zeros", "I(-y)")])
def test_an_outcome_is_in_its_interval_exactly_when_p_is_above_alpha(shape, left, options):
    fit, test = fitted(shape, left, **{"model": "linear", **options}), table(shape, 200, 1)
    p = fit.p_values(test)["p_value"]
    for level in (0.5, 0.8, 0.9):
        result = fit.predict(test, level)
        assert list(test["y"].between(result["lower"], result["upper"])) == list(p > 1 - level)


def test_a_row_without_an_outcome_has_no_p_value():
    p = fitted("plain").p_values(table("plain", 3, 1).assign(y=[0, None, 99]))["p_value"]
    assert p[0] > 0.05 > p[2] and np.isnan(p[1])


@pytest.mark.parametrize("model", ["auto", Ridge()], ids=["auto", "own"])
def test_estimates_match_the_gaussian_closed_form(model):
    train, test = (make_gaussian_regression(n, 4, random_state=n) for n in (5000, 500))
    fit, oracle = mdcp.regress("y ~ .", train, model=model), gaussian_oracle(test)
    truth = norm(oracle["prediction"], (oracle["upper"] - oracle["lower"]) / 2 / norm.ppf(0.95))
    for chance in (0.1, 0.5, 0.8):
        found = fit.quantiles(test, chance)["quantile"]
        assert np.mean(np.abs(found - truth.ppf(chance)) / truth.std()) < 0.17
    assert np.mean(np.abs(fit.probability(test, above=5)["probability"] - truth.sf(5))) < 0.02


@pytest.mark.parametrize(
    "options",
    [{}, {"model": "own"}, {"method": "mondrian"}, {"method": "nested"}, {"folds": 3}],
    ids=str,
)
@pytest.mark.parametrize(
    ("shape", "left"), [("skewed", "I(-y)"), ("count", "y"), ("zeros", "log1p(y)")]
)
def test_quantiles_are_finite_and_never_cross(shape, left, options):
    chances, new = [1e-6, *np.arange(1, 20) / 20, 1 - 1e-6], table(shape, 60, 1)
    new.iloc[0] = np.nan
    result = fitted(shape, left, **options).quantiles(new, chances)
    assert list(result.columns) == ["probability", "quantile", "pattern"]
    assert list(result.index) == list(new.index.repeat(len(chances)))
    found = result["quantile"].to_numpy().reshape(len(new), -1)
    assert np.isfinite(found).all() and (np.diff(found) >= 0).all() and found.min() >= 0


@pytest.mark.parametrize("model", ["auto", "linear", "quantile", "own"])
@pytest.mark.parametrize(
    ("shape", "t"),
    [
        ("plain", 1),
        ("skewed", 2),
        ("zeros", 0),
        ("zeros", 2),
        ("count", 0),
        ("count", 2.5),
        ("capped", 4.4),
    ],
)
def test_the_mean_probability_is_the_observed_share(shape, t, model):
    fit, test = fitted(shape, model=model, n=4000), table(shape, 4000, 1)
    below, above = fit.probability(test, below=t), fit.probability(test, above=t)
    assert below["probability"].mean() == pytest.approx((test["y"] <= t).mean(), abs=0.03)
    assert below["probability"].between(below["probability_low"], below["probability_high"]).all()
    assert_allclose(above["probability"], 1 - below["probability"])
    assert_allclose(above["probability_low"], 1 - below["probability_high"])


def test_probability_bounds_count_the_residuals():
    train, cal, new = (table("plain", n, n).dropna() for n in (200, 120, 12))
    fit = mdcp.regress("y ~ .", train, calibration=cal, model=Ridge(), method="split")
    residuals = (cal["y"] - fit.predict(cal)["prediction"]).to_numpy()
    count = (residuals < (new["y"] - fit.predict(new)["prediction"]).to_numpy()[:, None]).sum(
        axis=1
    )
    found = fit.probability(new, below="y")
    expected = np.column_stack([count, count + 1]) / (len(cal) + 1)
    assert_allclose(found[["probability_low", "probability_high"]], expected, atol=0.01)


def test_the_event_must_suit_the_outcome():
    fit, new = fitted("plain"), table("plain", 3, 1)
    labels = mdcp.classify("I(y > 0) ~ .", table("plain", 200, 0), model="logistic")
    for call, message in [
        (lambda: fit.probability(new), "exactly one event"),
        (lambda: fit.probability(new, above=0, below=1), "exactly one event"),
        (lambda: fit.probability(new, of=1), "of= is for labels"),
        (lambda: fit.probability(new, above=[1, 2, 3]), "number or the name of a column"),
        (lambda: fit.quantiles(new, [0.5, 1]), "probability must lie strictly between"),
        (lambda: fit.predict(new, side="up"), "side='up' is not one of"),
        (lambda: labels.predict(new, side="upper"), "side= is for a numeric outcome"),
        (lambda: labels.quantiles(new, 0.5), "quantiles is for a numeric outcome"),
        (lambda: labels.probability(new, above=0), "of="),
        (lambda: labels.probability(new, of="maybe"), "not one of the classes"),
    ]:
        with pytest.raises(mdcp.MdcpError, match=message):
            call()
