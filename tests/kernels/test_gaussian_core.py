import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from mdcp import gaussian, masks, threads
from mdcp.errors import ConvergenceWarning
from mdcp.gaussian import Dense, Gaussian, LowRank, Projection, Scaler, em, factors, fitting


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


def drawn(p, rank, sources=None):
    """A Gaussian with a dense covariance, or one of this rank plus a diagonal."""
    rng = np.random.default_rng(p)
    structure = LowRank(rng.normal(size=(rank or p, p)), rng.uniform(0.2, 2, p))
    return Gaussian(
        Scaler(np.arange(p, dtype=float), rng.uniform(0.5, 2, p)),
        np.zeros((1, p)),
        structure if rank else Dense(structure.matrix),
        masks.encode(np.eye(p, dtype=bool)) if sources is None else sources,
    )


@pytest.mark.parametrize("rank", [None, 1, 7])
@pytest.mark.parametrize(("p", "rate"), [(1, 0.3), (6, 0.2), (6, 0.8), (65, 0.1), (65, 0.5)])
def test_projection_and_imputation_are_gaussian_conditioning(p, rate, rank):
    model = drawn(p, rank)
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


@pytest.mark.parametrize("rank", [None, 3])
@given(seed=st.integers(0, 10**6), p=st.integers(1, 40), n=st.integers(1, 20))
@settings(max_examples=25, deadline=None, derandomize=True)
def test_a_mask_gives_the_same_digits_alone_as_among_others(rank, seed, p, n):
    rng = np.random.default_rng(seed)
    projection = Projection(drawn(p, rank), rng.normal(size=(2, p)))
    x, row_masks = rng.normal(size=(n, p)), masks.encode(rng.random((n, p)) < rng.random((n, 1)))
    means, variances = projection(x, masks.singly(row_masks))
    for i in range(n):
        mean, variance = projection(x[[i]], masks.singly(row_masks[[i]]))
        assert (mean[:, 0] == means[:, i]).all()
        assert (variance[0] == variances[i]).all()


@pytest.mark.parametrize("rank", [None, 2])
@pytest.mark.parametrize(("variable", "hidden"), [(0, [0]), (70, [0, 1]), (129, [2]), (64, [])])
def test_a_column_is_hidden_with_any_of_its_variables(rank, variable, hidden):
    enters = np.zeros((3, 130), bool)
    enters[[0, 0, 1, 2], [0, 70, 70, 129]] = True
    projection = Projection(drawn(3, rank, masks.encode(enters)), np.ones((1, 3)))
    slopes = projection.slopes(masks.encode(np.arange(130)[None] == variable))
    assert np.flatnonzero(slopes[0] == 0).tolist() == hidden


def test_low_rank_algebra_is_that_of_its_matrix():
    structure, rows = drawn(9, 3).structure, np.random.default_rng(0).uniform(1, 2, (2, 9))
    matrix = structure.matrix
    assert_allclose(structure.times(rows), rows @ matrix)
    assert_allclose(structure.solve(rows), rows @ np.linalg.inv(matrix))
    assert_allclose(structure.variances, matrix.diagonal())
    assert_allclose(structure.scaled(3).matrix, 3 * matrix)


def factor_table(n, p, rate):
    """Rows with gaps, an outcome, the complete rows and their covariance."""
    rng = np.random.default_rng(0)
    loadings = rng.normal(size=(5, p)) / 2
    whole = rng.normal(size=(n, 5)) @ loadings + rng.normal(size=(n, p)) / 2
    y = whole[:, :10].sum(axis=1) + rng.normal(size=n)
    x = np.where(rng.random((n, p)) < rate, np.nan, whole)
    return x, y / y.std(), whole, loadings.T @ loadings + np.eye(p) / 4


@pytest.mark.parametrize(
    ("n", "p", "rate", "kind"),
    [(30, 100, 0.5, Dense), (400, 150, 0.05, Dense), (100, 150, 0.05, LowRank),
     (400, 150, 0.5, LowRank)],
)  # fmt: skip
def test_width_and_gaps_choose_the_kind_of_covariance(n, p, rate, kind):
    assert isinstance(fit(factor_table(n, p, rate)[0]).gaussian.structure, kind)


@pytest.mark.parametrize(("n", "rate"), [(120, 0.1), (400, 0.5)])
def test_factors_impute_nearly_as_well_as_the_true_covariance(n, rate):
    x, _, whole, covariance = factor_table(n + 60, 160, rate)
    model, gaps = fit(x[:n]).gaussian, np.isnan(x[n:])
    found = model.impute(x[n:], masks.encode(gaps)) * model.scaler.spread + model.scaler.centre
    best = np.array([condition(row, np.zeros(160), covariance)[0] for row in x[n:]])
    assert ((found - whole[n:])[gaps] ** 2).mean() < 1.1 * ((best - whole[n:])[gaps] ** 2).mean()


@pytest.mark.parametrize(("n", "rate"), [(120, 0.1), (400, 0.5)])
def test_regression_on_factors_matches_the_dense_one_and_knows_its_error(n, rate, monkeypatch):
    x, y, *_ = factor_table(n + 1000, 160, rate)

    def errors():
        joint = fit(x[:n], outcome=y[:n])
        means, variances = Projection(joint.gaussian, joint.slopes[None])(
            joint.gaussian.scaler(x[n:]), masks.singly(masks.encode(np.isnan(x[n:])))
        )
        found = ((means[0] + joint.intercept - y[n:]) ** 2).mean()
        return found, variances.mean() + joint.noise_variance

    found, expected = errors()
    assert expected == pytest.approx(found, rel=0.25)
    monkeypatch.setattr(fitting, "_NARROW", 1000)
    assert found < 1.03 * errors()[0]


def test_factors_correct_class_means_for_gaps_that_depend_on_other_columns(monkeypatch):
    monkeypatch.setattr(fitting, "_too_wide", lambda sample: True)
    rng, classes = np.random.default_rng(0), np.arange(4000) % 2
    x = rng.normal(size=(4000, 1)) + rng.normal(size=(4000, 20)) / 2 + classes[:, None]
    x[x[:, 0] > 1.5, 1] = np.nan
    means, _ = in_own_units(fit(x, classes=classes, n_classes=2).gaussian)
    assert np.nanmean(x[classes == 1, 1]) < 0.65
    assert_allclose(means[:, 1], [0, 1], atol=0.12)


@pytest.mark.parametrize("n", [1, 2, 40])
@pytest.mark.parametrize("column", [np.nan, 7.0, None], ids=["unobserved", "constant", "copied"])
def test_factors_of_columns_that_say_nothing_new(n, column):
    y = np.random.default_rng(0).normal(size=n)
    x = np.tile(y[:, None] if column is None else np.full((n, 1), column), 140)
    joint = fit(x, outcome=y)
    fitted = joint.gaussian.scaler(x) @ joint.slopes + joint.intercept
    if column is not None or n > 2:
        assert_allclose(fitted, y if column is None else y.mean(), atol=0.02)
    assert joint.noise_variance > 0
    assert np.linalg.eigvalsh(joint.gaussian.covariance)[0] > 0


def test_a_value_that_the_sampled_rows_lack_keeps_its_variance(monkeypatch):
    monkeypatch.setattr(factors, "_MOST_ROWS", 40)
    assert fit(np.eye(300)[:200]).gaussian.structure.variances[:200].min() > 0.9


def test_the_available_cases_save_em_steps(monkeypatch):
    x, steps, step = factor_table(5000, 12, 0.3)[0], [], em._Step.__call__
    monkeypatch.setattr(em._Step, "__call__", lambda *args: steps.append(1) or step(*args))
    fit(x)
    assert len(steps) <= 5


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
