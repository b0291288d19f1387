import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import expit, log_softmax

import mdcp
from mdcp.models.classification import blend


def accuracy(data, **options):
    half = len(data) // 2
    result = mdcp.classify("y ~ .", data[:half], **options).predict(data[half:])
    return (result["prediction"] == data["y"][half:]).mean()


@pytest.mark.parametrize("model", ["auto", "boosting"])
def test_informative_gaps_give_the_class(model):
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=1200)
    data = pd.DataFrame(rng.normal(size=(1200, 3))).add_prefix("x").mask(y[:, None] == np.arange(3))
    assert accuracy(data.assign(y=y), model=model) > 0.99
    assert accuracy(data.assign(y=y), model="logistic") < 0.6


@pytest.mark.parametrize("model", ["auto", "boosting"])
def test_an_interaction_is_found(model):
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(3000, 3))).add_prefix("x")
    assert accuracy(data.assign(y=data["x0"] * data["x1"] > 0), model=model) > 0.93


def test_auto_is_close_to_a_logistic_truth():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(4000, 3))).add_prefix("x")
    chance = expit(data["x0"] - 2 * data["x1"])
    fit = mdcp.classify("y ~ .", data.assign(y=rng.random(4000) < chance))
    assert (fit.predict(data)["prob_True"] - chance).abs().mean() < 0.02


def test_blend_weights_maximise_the_penalised_likelihood():
    rng = np.random.default_rng(0)
    scores, weights = rng.normal(size=(3, 4, 500)), rng.uniform(0.5, 2, 500)
    y = (scores[0] + 0.4 * scores[1] - scores[2] + rng.gumbel(size=(4, 500))).argmax(axis=0)

    def loss(shares):
        log_chances = log_softmax(np.tensordot(shares, scores, 1), axis=0)[y, np.arange(500)]
        return -weights @ log_chances + 10 * ((shares - 1 / 3) ** 2).sum()

    expected = minimize(loss, np.ones(3), method="SLSQP", bounds=[(0, 2)] * 3, tol=1e-9).x
    assert_allclose(blend.blend_weights(scores, y, weights), expected, atol=2e-3)
