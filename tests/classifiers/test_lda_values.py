"""LDA and its variants against slow references, and against the best possible rule."""

import numpy as np
import pandas as pd
import pytest
from classifier_tables import Table
from numpy.testing import assert_allclose
from scipy.special import softmax
from scipy.stats import multivariate_normal
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from mdcp import datasets
from mdcp.models.classification import fit_informative_lda
from mdcp.scikit import PatternLDA


def posterior(x, means, covariance, priors):
    seen = ~np.isnan(x)
    if not seen.any():
        return priors / priors.sum()
    block = covariance[np.ix_(seen, seen)]
    densities = [multivariate_normal.logpdf(x[seen], mean[seen], block) for mean in means]
    return softmax(densities + np.log(priors))


def split(data):
    return data.drop(columns="y"), data.y


@pytest.mark.parametrize("estimates", ["em", "available"])
@pytest.mark.parametrize("n_classes", [2, 5])
def test_complete_data_agree_with_scikit_learn(n_classes, estimates):
    data = Table.draw(500, 6, n_classes, missing=0)
    ours = PatternLDA(shrinkage=False, estimates=estimates).fit(data.x, data.y)
    theirs = LinearDiscriminantAnalysis(solver="lsqr").fit(data.x, data.y)
    assert_allclose(ours.predict_proba(data.x), theirs.predict_proba(data.x), atol=1e-7)
    for name in ("means_", "covariance_", "priors_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-7)
    if n_classes == 2:
        assert_allclose(ours.coef_, theirs.coef_, rtol=1e-6)
        assert_allclose(ours.intercept_, theirs.intercept_, rtol=1e-6)


@pytest.mark.parametrize("priors", [None, [0.7, 0.1, 0.2]])
def test_each_pattern_gets_the_gaussian_posterior(priors):
    data = Table.draw(200, 4, 3, missing=0.5)
    model = PatternLDA(priors=priors).fit(data.x, data.y)
    assert np.isnan(data.x).all(axis=1).any()
    shares = model.priors_ if priors is None else np.array(priors)
    expected = [posterior(x, model.means_, model.covariance_, shares) for x in data.x]
    assert_allclose(model.predict_proba(data.x), expected, atol=1e-10)


def test_available_case_estimates():
    data = Table.draw(300, 3, 2)
    model = PatternLDA(shrinkage=False, estimates="available").fit(data.x, data.y)
    means = pd.DataFrame(data.x).groupby(data.y).mean().to_numpy()
    residuals = data.x - means[data.y]
    assert_allclose(model.means_, means)
    assert_allclose(
        model.covariance_, np.nanmean(residuals[:, None] * residuals[..., None], axis=0)
    )


def test_em_corrects_its_available_case_start():
    rng = np.random.default_rng(0)
    y = np.arange(30_000) % 2
    x = rng.normal(size=(30_000, 2)) @ [[1, 0.8], [0, 0.6]] + y[:, None]
    x[x[:, 0] > 1, 1] = np.nan
    x = np.column_stack([x * 50 + 1e6, np.ones(30_000)])
    em, available = (PatternLDA(estimates=e).fit(x, y).means_ for e in ("em", "available"))
    assert_allclose((em[:, 1] - 1e6) / 50, [0, 1], atol=0.03)
    assert (available[1, 1] - 1e6) / 50 < 0.5


def test_contradictory_pairs_still_give_a_covariance():
    z = np.random.default_rng(0).normal(size=90)
    x = np.full((90, 3), np.nan)
    x[:30, [0, 1]], x[30:60, [1, 2]] = z[:30, None], z[30:60, None]
    x[60:, [0, 2]] = z[60:, None] * [1, -1]
    model = PatternLDA(shrinkage=False, estimates="available").fit(x, np.arange(90) % 2)
    assert np.linalg.eigvalsh(model.covariance_)[0] > 0.1


def test_sparse_keeps_the_columns_that_matter():
    rng = np.random.default_rng(0)
    y = np.arange(600) % 2
    x = rng.normal(size=(600, 200)) + 1.5 * np.outer(y, np.arange(200) < 4)
    x[rng.random(x.shape) < 0.2] = np.nan
    sparse, dense = (PatternLDA(sparse=flag).fit(x[:100], y[:100]) for flag in (True, False))
    assert sparse.coef_[0, :4].all()
    assert np.count_nonzero(sparse.coef_) <= 7
    assert sparse.score(x[100:], y[100:]) > dense.score(x[100:], y[100:]) + 0.05


def reversed_where_missing(n, seed):
    """Without x1, class 1 is more common and x0 points the other way."""
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=n)
    gap = rng.random(n) < np.where(y, 0.5, 0.2)
    x = rng.normal(size=(n, 2)) @ [[1, 0.5], [0, 0.75**0.5]]
    x[:, 0] += np.where(gap, 3 - 2 * y, 2 * y)
    x[gap, 1] = np.nan
    return x, y


@pytest.mark.parametrize("hard_threshold", [False, True])
def test_mnar_finds_each_patterns_own_rule(hard_threshold):
    model = PatternLDA(mnar=True, hard_threshold=hard_threshold)
    model.fit(*reversed_where_missing(20_000, 0))
    new, _ = reversed_where_missing(200, 1)
    truth = {False: ([[0, 0], [2, 0]], [0.8, 0.5]), True: ([[3, 0], [1, 0]], [0.2, 0.5])}
    covariance = np.array([[1, 0.5], [0.5, 1]])
    expected = []
    for x in new:
        means, priors = map(np.array, truth[np.isnan(x[1])])
        expected.append(posterior(x, means, covariance, priors))
    assert_allclose(model.predict_proba(new), expected, atol=0.03)


def test_hard_threshold_ignores_the_means_of_small_cells():
    x, y = reversed_where_missing(4000, 0)
    gap = np.isnan(x[:, 1])

    def slope(n_with_gap):
        rows = np.r_[np.flatnonzero(~gap), np.flatnonzero(gap)[:n_with_gap]]
        model = PatternLDA(mnar=True, hard_threshold=True).fit(x[rows], y[rows])
        return model.coefficients("x1").loc["x0", 1]

    assert slope(60) > 1
    assert slope(600) < -1


def test_mnar_costs_little_when_gaps_are_random():
    X, y = split(datasets.make_lda_classification(300, correlation=0.6))
    plain, mnar = (PatternLDA(mnar=flag).fit(X, y).predict_proba(X) for flag in (False, True))
    assert np.abs(plain - mnar).mean() < 0.02


@pytest.mark.parametrize("correlation", [0, 0.6])
@pytest.mark.parametrize(
    ("n", "repeats", "most"), [(40, 80, 0.022), (150, 30, 0.006), (10**4, 2, 1e-3)]
)
def test_excess_risk(correlation, n, repeats, most):
    excess = []
    for seed in range(repeats):
        setting = {"correlation": correlation, "truth": seed}
        X, y = split(datasets.make_lda_classification(n + 4000, **setting, random_state=seed))
        chance = datasets.lda_oracle(X[n:], **setting)
        wrong = PatternLDA().fit(X[:n], y[:n]).predict(X[n:]) != (chance > 0.5)
        excess.append((wrong * np.abs(2 * chance - 1)).mean())
    assert np.mean(excess) < most


def test_noise_columns_leave_the_probabilities_near_even():
    x, y = np.random.default_rng(0).normal(size=(1060, 40)), np.arange(60) % 2
    assert np.abs(PatternLDA().fit(x[:60], y).predict_proba(x[60:]) - 0.5).mean() < 0.12


@pytest.mark.parametrize(("counts", "share"), [((23, 17), 0.5), ((900, 100), 0.9)])
def test_priors_are_evened_only_as_far_as_chance_explains(counts, share):
    x = np.random.default_rng(0).normal(size=(sum(counts), 2))
    priors = PatternLDA().fit(x, np.repeat([0, 1], counts)).priors_
    assert priors[0] == pytest.approx(share, abs=0.03)


def test_mnar_keeps_nothing_of_a_pattern_with_few_rows():
    x, y = reversed_where_missing(500, 0)
    x[np.flatnonzero(~np.isnan(x[:, 1]))[:4], 0] = np.nan
    model = Table(x, y, 2).fit(fit_informative_lda)
    assert sorted(model.patterns[:, 0]) == [0b00, 0b10]
    assert len(model.slopes) == 2 * 2 + 1


@pytest.mark.parametrize("options", [{}, {"mnar": True}])
def test_a_wide_table_with_common_factors_nears_the_best_rule(options):
    rng = np.random.default_rng(0)
    y, loadings = np.arange(1150) % 2, rng.normal(size=(3, 200))
    x = rng.normal(size=(1150, 3)) @ loadings + rng.normal(size=(1150, 200)) + 0.3 * y[:, None]
    x[rng.random(x.shape) < 0.1] = np.nan
    assert PatternLDA(**options).fit(x[:150], y[:150]).score(x[150:], y[150:]) > 0.93
