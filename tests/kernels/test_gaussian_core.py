import numpy as np
import pytest
from numpy.testing import assert_allclose

from mdcp import gaussian, masks, threads
from mdcp.errors import ConvergenceWarning
from mdcp.gaussian import Projection, Scaler, em


def sample(n, p, rate, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, p)) @ (np.eye(p) + rng.normal(size=(p, p)) / p**0.5 / 2) + np.arange(p)
    x[rng.random((n, p)) < rate] = np.nan
    return x


def fit(x, **options):
    identity = masks.encode(np.eye(x.shape[1], dtype=bool))
    return gaussian.fit(x, masks.encode(np.isnan(x)), identity, **options)


def condition(row, mean, covariance):
    m, o = np.isnan(row), ~np.isnan(row)
    gain = np.linalg.solve(covariance[np.ix_(o, o)], covariance[np.ix_(o, m)]).T
    filled, spread = row.copy(), np.zeros_like(covariance)
    filled[m] = mean[m] + gain @ (row - mean)[o]
    spread[np.ix_(m, m)] = covariance[np.ix_(m, m)] - gain @ covariance[np.ix_(o, m)]
    return filled, spread


def in_own_units(model):
    factor = model.scaler.factor
    return model.means / factor + model.scaler.centre, model.covariance / np.outer(factor, factor)


@pytest.mark.parametrize("n_classes", [1, 3])
def test_em_stops_at_a_fixed_point_of_textbook_em(n_classes, monkeypatch):
    monkeypatch.setattr(em, "_EXACT_TOLERANCE", 1e-14)
    rng = np.random.default_rng(1)
    classes, weights = rng.integers(n_classes, size=300), rng.uniform(0.5, 2, 300)
    x = sample(300, 4, 0.3) + classes[:, None]
    options = {"classes": classes, "n_classes": n_classes, "weights": weights}
    means, covariance = in_own_units(fit(x, shrink=False, **options).gaussian)
    steps = [condition(row, means[c], covariance) for row, c in zip(x, classes, strict=True)]
    filled, spreads = map(np.array, zip(*steps, strict=True))
    new_means = [np.average(filled, 0, weights * (classes == c)) for c in range(n_classes)]
    centred = filled - means[classes]
    scatter = np.average(centred[:, :, None] * centred[:, None] + spreads, 0, weights)
    assert_allclose(means, new_means, atol=1e-6)
    assert_allclose(covariance, scatter, atol=1e-6)


@pytest.mark.parametrize(("p", "rate"), [(1, 0.3), (6, 0.2), (6, 0.8), (65, 0.1), (65, 0.7)])
def test_projection_and_imputation_are_gaussian_conditioning(p, rate):
    model = fit(sample(400, p, 0.1)).gaussian
    x, forms = sample(30, p, rate, seed=1), np.random.default_rng(2).normal(size=(3, p))
    x[0] = np.nan
    row_masks = masks.encode(np.isnan(x))
    blocks = masks.group(row_masks)
    # Cells under the mask hold other values, which must not be read.
    means, variances = Projection(model, forms)(model.scaler(np.nan_to_num(x, nan=99)), blocks)
    imputed = model.impute(x, row_masks)
    for place, (i, b) in enumerate(zip(blocks.rows, blocks.block_of, strict=True)):
        row = (x[i] - model.scaler.centre) * model.scaler.factor
        filled, spread = condition(row, np.zeros(p), model.covariance)
        assert_allclose(imputed[i], filled, atol=1e-9)
        assert_allclose(means[:, place], forms @ filled, atol=1e-9)
        assert_allclose(variances[b], np.diag(forms @ spread @ forms.T), atol=1e-9)


def test_scaler_matches_numpy_and_zeroes_what_does_not_vary():
    x = np.column_stack([sample(50, 2, 0.2) + 1e9, np.full(50, 0.1), np.full(50, np.nan)])
    scaler = Scaler.learn(x)
    assert_allclose(scaler.centre[:3], np.nanmean(x[:, :3], axis=0), rtol=1e-14)
    assert_allclose(scaler.factor, [*1 / np.nanstd(x[:, :2], axis=0), 0, 0], rtol=1e-6)
    assert_allclose(scaler(x), np.nan_to_num((x - scaler.centre) * scaler.factor))


def test_threads_leave_the_estimate_alone():
    x = sample(25_000, 8, 0.3)
    with threads.limit(1):
        one = fit(x).gaussian
    with threads.limit(3):
        assert (fit(x).gaussian.covariance == one.covariance).all()


def test_em_says_when_it_has_not_converged(monkeypatch):
    monkeypatch.setattr(em, "MAX_ITERATIONS", 2)
    with pytest.warns(ConvergenceWarning, match="had not converged"):
        fit(sample(300, 4, 0.6))
