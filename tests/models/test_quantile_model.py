"""The quantile model against linear programming and the definition of its intervals."""

import dataclasses

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.linear_model import QuantileRegressor

import mdcp
from mdcp.datasets import make_gaussian_regression
from mdcp.frames import PlainEncoding
from mdcp.masks import encode
from mdcp.models import Rows, Task, imputation
from mdcp.models.pinball import quantile_regression
from mdcp.models.quantile import fit_quantile


@given(
    st.integers(0, 999),
    st.integers(2, 120),
    st.sampled_from([0.005, 0.05, 0.5, 0.95]),
    st.booleans(),
)
def test_the_least_pinball_loss_is_reached_despite_ties_and_collinear_columns(seed, n, q, ties):
    rng = np.random.default_rng(seed)
    x, weights = rng.normal(size=(n, 3)), rng.lognormal(size=n)
    x = np.c_[x, x[:, 0], np.zeros(n), x[:, 1] > 1.5, np.ones(n)]
    y = x.sum(axis=1) + rng.standard_t(2, n)
    if ties:
        x, y = x.round(), y.round().clip(1)
    peer = QuantileRegressor(quantile=q, alpha=0, fit_intercept=False).fit(x, y, weights)
    residuals = y - np.stack([quantile_regression(x, y, q, weights), peer.coef_]) @ x.T
    ours, least = np.maximum(q * residuals, (q - 1) * residuals) @ weights
    assert_allclose(ours, least, atol=1e-6)


@pytest.mark.parametrize(("noise", "direction"), [(0.0, -1), (3.0, 1)])
def test_calibration_moves_both_ends_by_one_amount(noise, direction):
    rng, data = np.random.default_rng(7), make_gaussian_regression(900, 3)
    train, cal, test = data[:402].copy(), data[402:601].copy(), data[601:]
    train["y"] += 1.5 * rng.normal(size=402)
    cal["y"] += noise * rng.normal(size=199)

    def features(frame):
        x = frame.drop(columns="y")
        return np.hstack([x.fillna(train.mean()), x.isna()])

    pair = tuple(QuantileRegressor(quantile=q, alpha=0) for q in (0.05, 0.95))
    low, high = (end.fit(features(train), train.y).predict for end in pair)
    scores = np.maximum(low(features(cal)) - cal.y, cal.y - high(features(cal)))
    shift = np.sort(scores)[179]  # the rank is 0.9 × 200
    assert np.sign(shift) == direction
    expected = np.c_[low(features(test)) - shift, high(features(test)) + shift]
    for model in ("quantile", pair):
        options = {"calibration": cal, "imputer": "mean", "method": "split"}
        found = mdcp.regress("y ~ .", train, model=model, **options).predict(test)
        assert_allclose(found[["lower", "upper"]], expected, atol=1e-5)


def leaves(value):
    if dataclasses.is_dataclass(value):
        return [x for f in dataclasses.fields(value) for x in leaves(getattr(value, f.name))]
    return [value]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("imputer", imputation.NAMES)
def test_the_model_is_plain_arrays_without_a_training_row(imputer):
    data = make_gaussian_regression(211, 3)
    frame = data.drop(columns="y")
    x = np.ascontiguousarray(frame)
    rows = Rows(x, encode(np.isnan(x)), x, data.y.to_numpy())
    for leaf in leaves(fit_quantile(rows, Task(PlainEncoding.learn(frame)), imputer)):
        assert isinstance(leaf, np.ndarray | int | float | str) and np.size(leaf) < 100


def test_without_predictors_the_band_is_the_outcomes_own():
    data = pd.DataFrame({"y": np.random.default_rng(0).normal(size=4000)})
    found = mdcp.regress("y ~ 1", data, model="quantile", imputer="iterative").predict(data[:1])
    assert_allclose(found[["lower", "upper"]], [[-1.645, 1.645]], atol=0.15)


@pytest.mark.filterwarnings("ignore:Some values look like mistakes")
def test_how_far_out_an_outlier_lies_does_not_matter():
    data = make_gaussian_regression(400, 3, 0)
    near, far = (
        mdcp.regress(
            "y ~ .", data.assign(y=data.y.mask(data.index % 100 == 1, y)), model="quantile"
        )
        for y in (1e3, 1e18)
    )
    assert_allclose(far.predict(data).upper, near.predict(data).upper, atol=1e-5)
