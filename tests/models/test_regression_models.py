import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import mdcp
from mdcp import masks
from mdcp.datasets import gaussian_oracle, make_gaussian_regression
from mdcp.frames import PlainEncoding
from mdcp.models import Rows, Task, train

PREDICTION, LOW, HIGH = range(3)


def arrays(frame):
    x = np.ascontiguousarray(frame.drop(columns="y"))
    rows = Rows(x, masks.encode(np.isnan(x)), x, frame["y"].to_numpy())
    return rows, Task(PlainEncoding.learn(frame.drop(columns="y")))


def outputs(model, frame):
    rows, _ = arrays(frame)
    return model.predict(model.prepare(rows), masks.singly(rows.masks))[[0, 3, 9]]


def test_the_oracle_is_gaussian_conditioning():
    rows = make_gaussian_regression(20, 4, 0.4)
    beta, covariance = np.array([1, 2, -1, 3]), 0.8 + 0.2 * np.eye(4)
    for x, found in zip(rows.to_numpy()[:, :4], gaussian_oracle(rows).to_numpy(), strict=True):
        o = ~np.isnan(x)
        slopes = np.linalg.solve(covariance[o][:, o], (covariance @ beta)[o])
        variance = 1 + beta @ covariance @ beta - slopes @ (covariance @ beta)[o]
        mean, half = beta.sum() + slopes @ (x[o] - 1), 1.6448536269514722 * variance**0.5
        assert_allclose(found, [mean, mean - half, mean + half])


def test_linear_approaches_the_oracle_under_every_mask():
    model = train("linear", "auto", *arrays(make_gaussian_regression(40_000, 5)))
    test = make_gaussian_regression(300, 5, 0.5, random_state=1)
    assert_allclose(outputs(model, test)[:3].T, gaussian_oracle(test), atol=0.25)


def test_linear_is_least_squares_on_complete_rows():
    data = make_gaussian_regression(5000, 4, 0)
    rows, task = arrays(data)
    model = train("linear", "auto", rows, task)
    for hidden in ([], [1], [0, 3]):
        kept = [j for j in range(4) if j not in hidden]
        expected = np.linalg.lstsq(np.c_[np.ones(5000), rows.matrix[:, kept]], rows.y, rcond=None)[
            0
        ]
        intercept, slopes = model.coefficients(masks.encode(np.isin([range(4)], hidden))[0])
        assert_allclose(np.r_[intercept, slopes[0, kept]], expected, atol=0.02)
        assert not slopes[0, hidden].any()


def test_linear_follows_uneven_and_skewed_noise():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, 20_000)
    data = pd.DataFrame({"x": x, "y": 2 * x + np.exp(x) * (rng.exponential(size=20_000) - 1)})
    at = np.array([-0.8, 0, 0.8])
    found = outputs(train("linear", "auto", *arrays(data)), pd.DataFrame({"x": at, "y": 0}))
    expected = 2 * at + np.exp(at) * (-np.log([[0.95], [0.05]]) - 1)
    assert_allclose(found[[LOW, HIGH]], expected, atol=0.2)


def curved(n, seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-2, 2, (n, 3))
    mean, spread = 2 * np.sin(2 * x[:, 0]) + x[:, 1] ** 2, 0.2 + 0.8 * (np.abs(x[:, 2]) < 1)
    frame = pd.DataFrame(x).add_prefix("x").assign(y=mean + spread * rng.normal(size=n))
    return frame, mean, spread


@pytest.mark.parametrize("name", ["auto", "boosting"])
def test_trees_learn_a_curved_mean_and_its_spread(name):
    model, (test, mean, spread) = train(name, "auto", *arrays(curved(6000, 0)[0])), curved(999, 1)
    found = outputs(model, test)
    assert np.abs(found[PREDICTION] - mean).mean() < 0.15
    for value in (0.2, 1.0):
        width = np.median((found[HIGH] - found[LOW])[spread == value])
        assert 0.9 < width / (3.29 * value) < 1.45


def test_auto_predicts_the_mean_of_a_skewed_outcome():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 1, 8000)
    data = pd.DataFrame({"x": x, "y": (3 + 2 * x + rng.normal(size=8000)) ** 2})
    error = mdcp.regress("y ~ x", data).predict(data)["prediction"] - ((3 + 2 * x) ** 2 + 1)
    assert abs(error.mean()) < 0.3


def test_auto_extrapolates_a_trend():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"t": np.arange(500.0), "y": np.arange(500) - 1000 + rng.normal(size=500)})
    with pytest.warns(mdcp.errors.DataWarning, match="outside"):
        result = mdcp.regress("y ~ t", data).predict(pd.DataFrame({"t": [-100.0, 600.0]}))
    assert (result["lower"] < [-1100, -400]).all() and (result["upper"] > [-1100, -400]).all()


@pytest.mark.parametrize("name", ["linear", "boosting", "quantile"])
def test_weights_act_on_the_fit(name):
    rng = np.random.default_rng(0)
    heavy = rng.random(2000) < 0.5
    data = pd.DataFrame({"x": rng.normal(size=2000), "y": 10 * heavy + rng.normal(size=2000)})
    fit = mdcp.regress("y ~ x", data.assign(w=np.where(heavy, 999, 1)), weights="w", model=name)
    assert_allclose(fit.predict(data)["prediction"].mean(), 10, atol=0.3)
