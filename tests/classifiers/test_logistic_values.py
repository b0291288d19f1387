"""The integrated logistic model against slow references, and against the best possible rule."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from classifier_tables import Table
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import scale

from mdcp import datasets
from mdcp.errors import ConvergenceWarning
from mdcp.models.classification import fit_logistic, optimise
from mdcp.models.classification.base import Targets
from mdcp.models.classification.likelihood import Likelihood
from mdcp.scikit import PatternLogistic


def integrated(x, gaussian, theta):
    """One row's probabilities, by conditioning on its observed block."""
    if len(theta) == 1:
        theta = np.vstack([np.zeros_like(theta), theta])
    seen, covariance = ~np.isnan(x), gaussian.covariance
    z = (x - gaussian.scaler.centre) * gaussian.scaler.factor
    gain = covariance[:, seen] @ np.linalg.inv(covariance[np.ix_(seen, seen)])
    left = covariance - gain @ covariance[seen]
    v = np.mean([(a - b) @ left @ (a - b) for a, b in combinations(theta[:, :-1], 2)])
    return softmax(theta @ np.append(gain @ z[seen], 1) / np.sqrt(1 + np.pi * v / 8))


def parameters(model):
    return np.hstack([model.projection.forms, model.intercepts[:, None]])


@pytest.mark.parametrize("n_classes", [2, 4])
def test_predictions_loss_and_gradient(n_classes):
    data = Table.draw(80, 4, n_classes, missing=0.4)
    model, rng = data.fit(fit_logistic), np.random.default_rng(1)

    def reference(theta):
        return np.array([integrated(x, model.gaussian, theta) for x in data.x])

    assert_allclose(data.probabilities(model), reference(parameters(model)), atol=1e-10)
    weights, theta = rng.uniform(0, 2, 80), rng.normal(size=parameters(model).shape)
    likelihood = Likelihood(
        model.gaussian, data.rows, replace(Targets.of(data.rows, data.task), weights=weights)
    )
    loss, gradient = likelihood(theta)
    assert_allclose(loss, -weights @ np.log(reference(theta)[np.arange(80), data.y]))
    numeric = approx_fprime(theta.ravel(), lambda t: likelihood(t.reshape(theta.shape))[0], 1e-7)
    assert_allclose(gradient.ravel(), numeric, atol=1e-4)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_the_fit_is_the_penalised_maximum(n_classes):
    data = Table.draw(300, 4, n_classes)
    model = data.fit(fit_logistic, penalty=3.0, exact=True)
    theta = parameters(model)
    _, gradient = Likelihood(model.gaussian, data.rows, Targets.of(data.rows, data.task))(theta)
    assert_allclose(-gradient, 3 * theta * [1, 1, 1, 1, 0], atol=1e-4)


@pytest.mark.parametrize("penalty", [0, 5])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_complete_data_agree_with_scikit_learn(n_classes, penalty):
    data = Table.draw(500, 5, n_classes, missing=0)
    ours = PatternLogistic(penalty=penalty).fit(data.x, data.y)
    theirs = LogisticRegression(C=1 / (penalty or 1e-12), tol=1e-10, max_iter=1000)
    theirs.fit(scale(data.x), data.y)
    assert_allclose(ours.predict_proba(data.x), theirs.predict_proba(scale(data.x)), atol=1e-5)
    assert_allclose(ours.coef_ * data.x.std(axis=0), theirs.coef_, atol=1e-4)


@pytest.mark.parametrize("size", [0.2, 1.0])
def test_the_penalty_finds_the_size_of_the_slopes(size):
    rng = np.random.default_rng(0)
    x, slopes = rng.normal(size=(3000, 40)), size * rng.choice([-1, 1], 40)
    model = PatternLogistic().fit(x, x @ slopes + rng.logistic(size=3000) > 0)
    assert model.penalty_ == pytest.approx(1 / size**2, rel=0.5)


def test_a_diagonal_information_matrix_gives_a_like_fit(monkeypatch):
    data = Table.draw(600, 5, 4)
    expected = data.probabilities(data.fit(fit_logistic))
    monkeypatch.setattr(optimise, "_MOST_PRODUCTS", 0)
    assert_allclose(data.probabilities(data.fit(fit_logistic)), expected, atol=0.02)


def test_stopping_early_is_reported(monkeypatch):
    monkeypatch.setattr(optimise, "_STEPS_PER_ROUND", 1)
    monkeypatch.setattr(optimise, "_MOST_ROUNDS", 1)
    with pytest.warns(ConvergenceWarning, match="larger penalty"):
        Table.draw(100, 3, 2).fit(fit_logistic, penalty=0.0)


@pytest.mark.parametrize("correlation", [0, 0.6])
def test_it_nears_the_true_probabilities(correlation):
    data = datasets.make_logistic_classification(60_000, correlation=correlation)
    X, y = data.drop(columns="y"), data.y
    found = PatternLogistic().fit(X[:50_000], y[:50_000]).predict_proba(X[50_000:])[:, 1]
    chance = datasets.logistic_oracle(X[50_000:], correlation=correlation)
    assert np.abs(found - chance).mean() < 0.01
    assert (((found > 0.5) != (chance > 0.5)) * np.abs(2 * chance - 1)).mean() < 0.002


@pytest.mark.parametrize("n_classes", [2, 3])
def test_with_more_columns_than_rows_it_agrees_with_scikit_learn(n_classes):
    data = Table.draw(40, 150, n_classes, missing=0)
    ours = PatternLogistic(penalty=5).fit(data.x, data.y)
    theirs = LogisticRegression(C=0.2, tol=1e-10, max_iter=1000).fit(scale(data.x), data.y)
    assert_allclose(ours.coef_ * data.x.std(axis=0), theirs.coef_, atol=1e-4)
