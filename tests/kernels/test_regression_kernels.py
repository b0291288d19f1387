import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from mdcp import _regression
from mdcp.distribution import Support
from mdcp.models.regression.noise import GRID, SHARES, shape_of
from mdcp.models.regression.outcome import OFFSET, Outcomes, Root
from mdcp.models.ridge import Ridge


def distribution_functions(seed, n=40, inner=9):
    rng = np.random.default_rng(seed)
    below = rng.dirichlet(np.full(inner + 1, 0.3), n).cumsum(axis=1)[:, :-1].astype(np.float32)
    return below, np.sort(rng.normal(size=inner + 2))


def test_inverting_a_distribution_function_is_interpolation():
    below, thresholds = distribution_functions(0)
    expected = [np.interp(SHARES, np.r_[0, row, 1], thresholds) for row in below]
    assert_allclose(_regression.invert(below, thresholds, SHARES).T, expected)


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.integers(0, 999), st.integers(2, 9))
def test_knots_cross_an_atom_at_its_share(seed, inner):
    below, thresholds = distribution_functions(seed, inner=inner)
    thresholds[[0, -1]] = -np.inf, np.inf
    knots = _regression.invert(below, thresholds, SHARES)
    assert np.isfinite(knots).all()
    assert (np.diff(knots, axis=0) >= 0).all()
    assert ((knots <= thresholds[1]) == (SHARES[:, None] <= below[:, 0])).all()
    assert ((knots > thresholds[-2]) == (SHARES[:, None] > below[:, -1])).all()
    for row, column in zip(below, knots.T, strict=True):
        if row[0] > SHARES[0] and ((row[0] < SHARES) & (row[-1] > SHARES)).any():
            assert np.interp(thresholds[1], column, SHARES) == pytest.approx(row[0])


@pytest.mark.parametrize(
    "limits", [(-np.inf, -np.inf, np.inf, np.inf), (0, 0, np.inf, np.inf), (-1, -0.5, 0.5, 1)]
)
def test_the_mean_of_knots_is_an_integral(limits):
    floor, first, last, ceiling = limits
    knots = np.sort(np.random.default_rng(0).normal(size=(len(GRID), 20)).round(1), axis=0)
    shares = (np.arange(100_000) + 0.5) / 100_000
    latent = np.array([np.interp(shares, SHARES, column) for column in knots.T])
    expected = np.select([latent <= first, latent >= last], [floor, ceiling], latent).mean(axis=1)
    assert_allclose(_regression.means(knots, SHARES, *limits), expected, atol=1e-4)


@pytest.mark.parametrize("count", [0, 1, 2])
def test_spreading_knots_undoes_the_root_on_the_whole_line(count):
    root = Root.learn(Outcomes.of(np.array([2.0, 3, 9, 20]), Support()), count)
    centres, scales = np.linspace(-3, 3, 25), np.linspace(0.1, 1, 25)
    plain, held = (
        _regression.spread_out(centres, scales, GRID, count, OFFSET, root.top, 0.5, slope)
        for slope in (1, 0.25)
    )
    roots = root.centre + root.spread * root.forward(plain)
    assert_allclose(roots, centres + GRID[:, None] * scales, atol=1e-10)
    excess = (plain - np.maximum(root.top, plain[len(GRID) // 2] + 0.5)).clip(0)
    assert excess.any()
    assert_allclose(held, plain - 0.75 * excess, atol=1e-10)


def test_a_shape_is_normal_until_the_sample_says_otherwise():
    rng = np.random.default_rng(0)
    errors = [shape_of(rng.normal(size=100))[-1] - GRID[-1] for _ in range(200)]
    assert np.std(errors) < 0.27
    assert_allclose(shape_of(rng.exponential(size=50_000)), -np.log(1 - SHARES), atol=0.1)


@pytest.mark.parametrize("shape", [(30, 5), (12, 20)])
def test_optimism_is_the_change_from_leaving_a_row_out(shape):
    rng = np.random.default_rng(0)
    x = rng.normal(size=shape)
    y = x[:, 0] + rng.normal(size=len(x))
    ridge = Ridge.of(x)
    prior = ridge.penalty(y) * np.eye(shape[1])

    def fit(rows):
        return x @ np.linalg.solve(x[rows].T @ x[rows] + prior, y[rows] @ x[rows])

    everyone = np.arange(len(x))
    expected = [(fit(everyone) - fit(everyone != i))[i] for i in everyone]
    assert_allclose(ridge.optimism(y), expected)
