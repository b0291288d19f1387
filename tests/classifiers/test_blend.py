"""The default classifier and its trees. Each mechanism has a table on which it must earn a loss."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from classifier_tables import Table
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.special import expit, log_softmax, softmax

import mdcp
from mdcp import masks
from mdcp.masks import Blocks
from mdcp.models.classification import blend, boosting, fit_auto, fit_boosting, fit_lda
from mdcp.models.classification.base import Targets, fit_gaussian
from mdcp.models.classification.lda import lda_from, leave_one_out

WITH_TREES = pytest.mark.parametrize("model", ["auto", "boosting"])


def frame(x, y):
    return pd.DataFrame(x).add_prefix("x").assign(y=y)


def draw(chances, rng):
    return (chances.cumsum(axis=1) < rng.random((len(chances), 1))).sum(axis=1)


def results(data, n, **options):
    """Predictions for the rows after the first ``n``, which alone train."""
    fit = mdcp.classify("y ~ .", data[:n], calibration=data[n : n + 300], method="split", **options)
    return fit.predict(data[n:])


def brier(data, n, **options):
    chances = results(data, n, **options).filter(like="prob_").to_numpy()
    return ((chances - pd.get_dummies(data["y"])[n:].to_numpy()) ** 2).sum(axis=1).mean()


def least_brier(chances):
    return 1 - (chances**2).sum(axis=1).mean()


@WITH_TREES
def test_informative_gaps_give_the_class(model):
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=1200)
    data = frame(np.where(y[:, None] == np.arange(3), np.nan, rng.normal(size=(1200, 3))), y)
    assert brier(data, 600, model=model) < 0.01
    assert brier(data, 600, model="logistic") > 0.5


@WITH_TREES
def test_an_interaction_is_found(model):
    x = np.random.default_rng(0).normal(size=(3000, 3))
    found = results(frame(x, x[:, 0] * x[:, 1] > 0), 1500, model=model)
    assert (found["prediction"] == (x[1500:, 0] * x[1500:, 1] > 0)).mean() > 0.93
    assert found["set_size"].mean() < 1.01


@pytest.mark.parametrize("folds", [None, 5])
def test_auto_is_close_to_a_logistic_truth(folds):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(4000, 3))
    chance = expit(x[:, 0] - 2 * x[:, 1] - 1)
    data = frame(x, rng.random(4000) < chance)
    found = mdcp.classify("y ~ .", data, folds=folds).predict(data)
    assert (found["prob_True"] - chance).abs().mean() < 0.02


def test_the_blend_beats_both_of_its_parts():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(4000, 20))
    data = frame(x, x.sum(axis=1) / 2 + 3 * (abs(x[:, 0]) > 1) + rng.logistic(size=4000) > 1)
    assert brier(data, 1000) < 0.99 * min(brier(data, 1000, model=m) for m in ("lda", "boosting"))


def test_lda_gets_no_weight_for_separating_its_own_rows():
    excesses = []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=(1000, 60))
        data = frame(x, x.sum(axis=1) / 5 + 2 * (abs(x[:, 0]) > 0.67) > 1 + rng.logistic(size=1000))
        found = results(data, 120)["prob_True"]
        excesses.append(((found - data["y"][120:]) * (found - 0.5)).mean() / found.var())
    # The share of the spread in the probabilities that the outcomes do not bear out.
    assert np.mean(excesses) < 0.2


def test_lda_gets_no_weight_for_recognising_groups():
    rng = np.random.default_rng(0)
    person = np.arange(360) // 6
    x = rng.normal(size=(60, 40))[person] + rng.normal(size=(360, 40)) / 10
    data = Table(x, rng.integers(2, size=60)[person], 2)
    model = fit_auto(replace(data.rows, groups=person), data.task)
    strangers = Table(rng.normal(size=(500, 40)), np.zeros(500, np.intp), 2)
    assert np.abs(strangers.probabilities(model) - 0.5).mean() < 0.15


@pytest.mark.parametrize(("n_classes", "missing"), [(2, 0), (4, 0), (3, 0.2)])
def test_leaving_one_out_is_close_to_fitting_again(n_classes, missing):
    data = Table.draw(60, 8, n_classes, missing)
    targets = Targets.of(data.rows, data.task)
    found = fit_gaussian(data.rows, data.task.sources, targets)
    lda = lda_from(found, data.rows, targets)
    quick = softmax(leave_one_out(lda, found, data.rows, targets), axis=0).T
    slow = [
        data.probabilities(fit_lda(data.rows.take(np.delete(np.arange(60), i)), data.task))[i]
        for i in range(60)
    ]
    assert np.abs(quick - slow).mean() < 0.4 * np.abs(data.probabilities(lda) - slow).mean()


def test_lda_cannot_veto_a_class():
    y = np.arange(1000) % 2
    x = (y + np.random.default_rng(0).normal(size=1000) / 3)[:, None]
    model = Table(x, y, 2).fit(fit_auto)
    assert Table(np.array([[-9.0], [10.0]]), y[:2], 2).probabilities(model).min() > 1e-5


@WITH_TREES
def test_a_variable_that_training_never_lacked_can_be_withheld(model):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(3000, 3))
    data = frame(x, rng.random(3000) < expit(4 * x[:, 0] + x[:, 1]))
    found = mdcp.classify("y ~ .", data, model=model).predict(data.assign(x0=np.nan))
    assert (found["prob_True"] - expit(0.37 * x[:, 1])).abs().mean() < 0.08


@pytest.mark.parametrize("one_fold", [False, True])
def test_with_many_classes_few_trees_suffice(one_fold, monkeypatch):
    monkeypatch.setattr(boosting, "_MOST_TREES", 10)
    monkeypatch.setattr(boosting, "_SCORES_FOR_ONE_FOLD", 0 if one_fold else 10**9)
    rng = np.random.default_rng(0)
    means, y = rng.normal(size=(30, 8)), rng.integers(30, size=3000)
    x = means[y] + rng.normal(size=(3000, 8))
    x[:, 0] = rng.choice([-1, 1], 3000) * (1 + 2 * (y % 2)) + rng.normal(size=3000) / 4
    assert brier(frame(x, y), 2000) < 0.9 * brier(frame(x, y), 2000, model="lda")
    # No tree knows as much as LDA does, so they must start from it.
    assert Table(x, y, 30).fit(fit_auto).lda_weight > 0.9


@WITH_TREES
@pytest.mark.parametrize("n_classes", [2, 4, 12])
def test_a_category_of_many_levels_is_learned(model, n_classes):
    rng = np.random.default_rng(0)
    level = rng.integers(200, size=4000)
    chances = softmax(3 * rng.normal(size=(200, n_classes)), axis=1)[level]
    data = frame(rng.normal(size=(4000, 2)), draw(chances, rng))
    data["town"] = pd.Categorical([f"town {i}" for i in level])
    gained = least_brier(chances.mean(axis=0)[None]) - brier(data, 3000, model=model)
    assert gained > 0.75 * (least_brier(chances.mean(axis=0)[None]) - least_brier(chances))


@pytest.mark.parametrize("n_classes", [2, 3])
def test_coefficients_are_the_linear_part_on_the_whole_design(n_classes, monkeypatch):
    seen = []
    monkeypatch.setitem(
        mdcp.models.CLASSIFIERS, "auto", lambda *given: seen.extend(given) or fit_auto(*given)
    )
    rng = np.random.default_rng(0)
    level = rng.integers(25, size=600)
    data = frame(rng.normal(size=(600, 2)), (level + (rng.random(600) < 0.3)) % n_classes)
    mdcp.classify("y ~ .", data.assign(town=pd.Categorical(level)))
    (rows, _), model = seen, fit_auto(*seen)
    # The town is one column of effects for each score, and not 24 indicators.
    assert model.lda.gaussian.means.shape[1] == (3 if n_classes == 2 else 5)
    intercepts, slopes = model.coefficients(rows.masks[0])
    logits = model.lda.logits(model.prepare(rows)[0], masks.singly(rows.masks))
    expected = logits[1:] - logits[:1] if n_classes == 2 else logits
    assert_allclose(intercepts[:, None] + slopes @ rows.matrix.T, expected, atol=1e-9)


@pytest.mark.parametrize("fit", [fit_auto, fit_boosting])
@pytest.mark.parametrize("n_classes", [2, 12])
def test_a_row_is_the_same_masked_or_blanked_and_alone_or_in_a_batch(fit, n_classes):
    data = Table.draw(400, 6, n_classes, missing=0.1)
    model = data.fit(fit)
    blanked = Table(np.where(np.arange(6) % 3 == 0, np.nan, data.x), data.y, n_classes)
    blocks = Blocks(blanked.rows.masks, np.arange(401), np.arange(400))
    expected = blanked.probabilities(model)
    assert_array_equal(model.predict(model.prepare(data.rows), blocks).T, expected)
    for i in range(5):
        alone = Table(blanked.x[[i]], data.y[[i]], n_classes)
        assert_array_equal(alone.probabilities(model)[0], expected[i])


@pytest.mark.parametrize("fit", [fit_auto, fit_boosting])
def test_weights_set_the_shares_and_may_remove_a_class(fit):
    y = np.arange(900) % 3
    data = Table(np.random.default_rng(0).normal(size=(900, 2)), y, 3, np.array([3.0, 0, 1])[y])
    assert_allclose(data.probabilities(data.fit(fit)).mean(axis=0), [0.75, 0, 0.25], atol=0.02)


def test_blend_weights_maximise_the_penalised_likelihood():
    rng = np.random.default_rng(0)
    base, parts = rng.normal(size=(4, 1)), rng.normal(size=(3, 4, 500))
    y = (base + parts[0] + 0.4 * parts[1] - parts[2] + rng.gumbel(size=(4, 500))).argmax(axis=0)
    prior = np.array([0.5, 0.5, 1.0])

    def loss(weights):
        log_chances = log_softmax(base + np.tensordot(weights, parts, 1), axis=0)
        return -log_chances[y, np.arange(500)].sum() + 5 * ((weights - prior) ** 2).sum()

    expected = minimize(loss, prior, method="SLSQP", bounds=[(0, None)] * 3, tol=1e-9).x
    assert_allclose(blend.blend_weights(base, parts, y, prior), expected, atol=2e-3)
