"""The default method where rows are few: at the edge of rare, in pools, strata and surveys."""

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyRegressor

import mdcp
from mdcp.calibration.methods import METHODS, split
from mdcp.datasets import make_gaussian_regression
from mdcp.outcomes import intervals

# It knows nothing, so all the coverage comes from calibration.
BLIND = {"model": DummyRegressor(strategy="constant", constant=0), "imputer": None}


def covered(fit, test, **options):
    result = fit.augment(test, **options)
    return result.assign(covered=result["y"].between(result["lower"], result["upper"]))


def edge_table(n, rng):
    """Ten patterns that each have about 26 of 500 rows, and the more gaps the more noise."""
    pattern = np.where(rng.random(n) < 0.52, rng.integers(1, 11, n), 0)
    x = np.where(pattern[:, None] >> np.arange(4) & 1, np.nan, rng.normal(size=(n, 4)))
    return pd.DataFrame(x).add_prefix("x").assign(y=1.6**pattern * rng.normal(size=n))


@pytest.mark.parametrize(("n", "share"), [(500, None), (1450, 0.25)])
def test_informative_gaps_at_the_edge_between_rare_and_common(n, share):
    runs = []
    for seed in range(60):
        rng = np.random.default_rng([seed, 12])
        fit = mdcp.regress(
            "y ~ .", edge_table(n, rng), calibration=share, random_state=seed, **BLIND
        )
        runs.append(covered(fit, edge_table(500, rng)))
    runs = pd.concat(runs)
    gappy = runs[runs["n_missing"] > 0]
    own = gappy["guarantee"] == "pattern"
    assert 0.2 < own.mean() < 0.8
    assert gappy["covered"][own].mean() == pytest.approx(0.9, abs=0.02)
    assert gappy["covered"][~own].mean() > 0.88
    assert runs["covered"].mean() > 0.89


@pytest.mark.parametrize(("n", "is_left_out"), [(60, False), (600, True)])
def test_a_pool_of_few_rows_is_left_out_only_within_the_budget(n, is_left_out):
    train, cal, new = (make_gaussian_regression(k, 3, 0, random_state=k) for k in (200, n, 5))
    cal.loc[:2, "x1"], cal.loc[0, "y"] = np.nan, cal.loc[0, "y"] + 12
    auto, exact = (
        mdcp.regress("y ~ .", train, calibration=cal, model="linear", method=method)
        .predict(new.assign(x2=np.nan))
        .eval("upper - lower")
        for method in ("auto", "exact")
    )
    assert ((auto / exact).max() < 1.2) == is_left_out


def test_a_low_threshold_from_few_rows_is_raised_toward_the_models(monkeypatch):
    def widths():
        train, new = make_gaussian_regression(1000, 2, 0), make_gaussian_regression(1, 2, 0)
        frames = (make_gaussian_regression(19, 2, 0, random_state=seed) for seed in range(1, 41))
        fits = (mdcp.regress("y ~ .", train, calibration=cal, model="linear") for cal in frames)
        return np.array([fit.predict(new).eval("upper - lower")[0] for fit in fits])

    steadied = widths()
    monkeypatch.setattr(intervals, "_PULL", 0)
    plain = widths()
    assert (steadied >= plain).all() and steadied.min() > 1.2 * plain.min()
    assert steadied.max() == plain.max() and steadied.mean() < 1.08 * plain.mean()


def test_one_choice_of_rows_serves_every_level():
    data = make_gaussian_regression(1100, 6, 0.25)
    fit, levels = (
        mdcp.regress("y ~ .", data[:900], model="linear"),
        [*np.arange(10, 20) / 20, 0.97, 0.99],
    )
    results = [fit.predict(data[900:], level) for level in levels]
    assert np.isfinite(results[-1]["upper"]).all()
    assert (np.diff([result["upper"] for result in results], axis=0) >= 0).all()
    assert all(
        result["n_calibration"].equals(results[0]["n_calibration"]) for result in results[:9]
    )


def test_a_level_too_high_for_a_patterns_rows_borrows_more():
    runs = []
    for seed in range(15):
        data = make_gaussian_regression(2500, 5, 0.2, random_state=seed)
        runs.append(
            covered(mdcp.regress("y ~ .", data[:1500], model="linear"), data[1500:], level=0.99)
        )
    runs = pd.concat(runs)
    assert (runs["n_calibration"] >= 99).all() and 0.987 < runs["covered"].mean() < 0.998


def test_a_pattern_whose_rows_are_light_borrows_and_stays_finite():
    data = make_gaussian_regression(1200, 2, 0).assign(w=10.0)
    data.loc[:119, ["x1", "w"]] = np.nan, 0.5
    result = mdcp.regress("y ~ .", data, weights="w", model="linear").predict(
        data[:5].assign(w=10.0)
    )
    assert np.isfinite(result["upper"]).all()


def survey(rng, n_clusters):
    cluster = np.repeat(np.arange(n_clusters), 160)
    rows = make_gaussian_regression(len(cluster), 3, 0.1, random_state=rng)
    w = rng.lognormal(size=len(rows))
    y = rows["y"] + 0.3 * rng.normal(size=n_clusters)[cluster] + (w > 2) * rng.normal(size=len(w))
    return rows.assign(y=y, w=w, cluster=cluster)


@pytest.mark.filterwarnings("error")
def test_a_survey_with_few_clusters_is_finite_and_covers_the_population():
    runs = []
    for rng in map(np.random.default_rng, range(6)):
        fit = mdcp.regress("y ~ .", survey(rng, 62), groups="cluster", weights="w", model="linear")
        runs.append(covered(fit, survey(rng, 30)))
    runs = pd.concat(runs)
    assert np.isfinite(runs["upper"]).all()
    assert np.average(runs["covered"], weights=runs["w"]) == pytest.approx(0.905, abs=0.02)


def wards(n, seed):
    rng = np.random.default_rng([seed, 13])
    ward = rng.choice(["adults", "children", None, "tiny"], n, p=[0.7, 0.2, 0.09, 0.01])
    x = np.where(rng.random(n) < 0.25, np.nan, rng.normal(size=n))
    spread = np.where(ward == "children", 4, 1) * np.where(np.isnan(x), 2, 1)
    return pd.DataFrame({"x": x, "ward": ward, "y": spread * rng.normal(size=n)})


@pytest.mark.parametrize("method", ["auto", "mondrian"])
@pytest.mark.filterwarnings("ignore::mdcp.errors.InfiniteBoundWarning")
def test_strata_hold_the_level_by_pattern_within_each(method):
    def runs(**options):
        fits = (
            mdcp.regress("y ~ x", wards(1500, s), method=method, **options, **BLIND)
            for s in range(25)
        )
        return pd.concat(covered(fit, wards(1500, 99 + s)) for s, fit in enumerate(fits))

    plain, found = runs(), runs(strata="ward").fillna({"ward": "unknown"})
    assert plain.query("ward == 'children'")["covered"].mean() < 0.7
    tiny = found["ward"] == "tiny"
    assert found[~tiny].groupby(["ward", "pattern"])["covered"].mean().between(0.875, 0.94).all()
    assert set(found["guarantee"][tiny]) == {"approximate"}
    assert set(found.query("ward == 'children'")["guarantee"]) == {"pattern"}


def test_a_stratum_that_the_fit_never_saw_has_no_guarantee():
    fit = mdcp.regress("y ~ x", wards(600, 0), strata=["ward"], model="linear")
    result = fit.predict([{"x": 0, "ward": "adults"}, {"x": 0, "ward": "new"}])
    assert list(result["guarantee"]) == ["pattern", "approximate"]
    assert np.isfinite(result["upper"]).all()
    assert "In 1 of the 4 strata it is approximate" in " ".join(repr(fit).split())


def test_a_registered_method_needs_nothing_else(monkeypatch):
    class Halved(split.Split):
        caveat = "it is only a trial"

        def __init__(self, sample, setup):
            super().__init__(sample.take(np.arange(0, len(sample), 2)), setup)

    monkeypatch.setitem(METHODS, "halved", Halved)
    data = make_gaussian_regression(400, 3)
    fit = mdcp.regress("y ~ .", data, method="halved", model="linear")
    assert fit.predict(data[:1]).loc[0, ["n_calibration", "guarantee"]].tolist() == [
        50,
        "approximate",
    ]
    assert "because it is only a trial" in " ".join(repr(fit).split())


@pytest.mark.parametrize("scale", [1e-30, 1e-300])
def test_calibration_weights_on_another_scale_give_a_warning_that_says_so(scale):
    train, cal = (make_gaussian_regression(300, 3, random_state=seed) for seed in (0, 1))
    fit = mdcp.regress("y ~ .", train.assign(w=1.0), calibration=cal.assign(w=scale), weights="w")
    with pytest.warns(mdcp.errors.InfiniteBoundWarning, match="large beside the calibration rows'"):
        assert np.isinf(fit.predict(train[:20])["upper"]).all()


def test_a_high_threshold_is_lowered_where_ties_leave_room(monkeypatch):
    def zeros(n, seed):
        return make_gaussian_regression(n, 2, 0, random_state=seed).eval("y = (y > 4) * (y - 4)")

    def runs():
        fits = (
            mdcp.regress("y ~ .", zeros(500, 0), calibration=zeros(19, seed), model="linear")
            for seed in range(1, 41)
        )
        return pd.concat(covered(fit, zeros(300, 99)).assign(fit=k) for k, fit in enumerate(fits))

    pulled = runs()
    monkeypatch.setattr(intervals, "_PULL", 0)
    spreads = [each.groupby("fit")["upper"].mean().quantile(0.9) for each in (pulled, runs())]
    assert spreads[0] < 0.98 * spreads[1] and pulled["covered"].mean() > 0.9


@pytest.mark.parametrize(("n", "is_pooled"), [(19, True), (20, False)])
def test_a_pattern_with_just_enough_rows_is_in_the_pool_too(n, is_pooled):
    train, cal, new = (make_gaussian_regression(k, 3, 0, random_state=k) for k in (50, 80, 1))
    cal.loc[: n - 1, "x1"], cal.loc[: n - 1, "y"] = np.nan, 1000 + cal["y"]
    # The new row has x1, so it borrows complete rows alone.
    cal.loc[n:, "x3"] = np.nan
    fit = mdcp.regress("y ~ .", train, calibration=cal, **BLIND)
    assert (fit.predict(new.assign(x2=np.nan, x3=np.nan))["upper"][0] > 900) == is_pooled
