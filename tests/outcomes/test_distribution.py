"""Quantile functions held as knots, and the support."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from mdcp.distribution import Support, normal_scores, quantiles

GRID = np.array([-2.5, -1.0, 0.0, 0.5, 2.0])


@given(st.integers(0, 2**32))
def test_quantiles_interpolate_and_scores_undo_them(seed):
    rng = np.random.default_rng(seed)
    knots, scores = np.cumsum(rng.uniform(0.5, 3, (5, 7)), axis=0), rng.uniform(-5, 5, (3, 7))
    found = quantiles(GRID, knots, scores)
    for i, own in enumerate(knots.T):
        slopes = np.diff(own) / np.diff(GRID)
        far = [own[0] - 10 * slopes[0], *own, own[-1] + 10 * slopes[-1]]
        assert_allclose(found[:, i], np.interp(scores[:, i], [-12.5, *GRID, 12], far))
    for values, expected in zip(found, scores, strict=True):
        assert_allclose(normal_scores(GRID, knots, values), expected, atol=1e-12)


def test_a_flat_stretch_has_a_first_and_a_last_score():
    knots, value = np.array([[0.0, 1, 1, 1, 4]]).T, np.ones(1)
    assert normal_scores(GRID, knots, value) == -1
    assert normal_scores(GRID, knots, value, last=True) == 0.5


def test_flat_ends_still_give_every_value_a_finite_score():
    scores = normal_scores(GRID, np.full((5, 2), 3.0), np.array([2.0, 4.0]))
    assert np.isfinite(scores).all() and scores[0] < -2.5 and scores[1] > 2


@pytest.mark.parametrize(
    ("y", "bounds", "expected"),
    [
        (np.linspace(-1, 1, 100), None, (-np.inf, np.inf, False)),
        (np.linspace(5, 9.5, 100), None, (0, np.inf, False)),
        (-np.linspace(5, 9.5, 100), None, (-np.inf, 0, False)),
        (np.linspace(0, 9.5, 100).clip(2.5, 8), None, (2.5, 8, False)),
        (np.arange(100.0), None, (0, np.inf, True)),
        (np.arange(100.0), (-0.5, 200), (0, 200, True)),
        (np.arange(100.0), (-np.inf, np.inf), (-np.inf, np.inf, False)),
    ],
)
def test_the_support_is_what_the_outcomes_show(y, bounds, expected):
    support = Support.learn(y, bounds=bounds)
    assert (support.least, support.most, support.whole) == expected


def test_a_cell_holds_the_latent_values_that_give_its_outcome():
    support, latent = Support.learn(np.arange(100.0).clip(0, 90)), np.linspace(-9.01, 99, 500)
    low, high = support.cells(support.outcomes(latent))
    assert ((low <= latent) & (latent <= high)).all()
    assert set((high - low).tolist()) == {1, np.inf}
