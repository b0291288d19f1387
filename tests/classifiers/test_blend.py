import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import mdcp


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
