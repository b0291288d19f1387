"""The rank rule, and what a comparison reads from its scores."""

from types import SimpleNamespace

import numpy as np
import pytest
import reference
from hypothesis import given
from hypothesis import strategies as st
from sklearn.isotonic import IsotonicRegression

from mdcp import quantiles
from mdcp.calibration import Comparison
from mdcp.calibration.reference import Reference
from mdcp.masks import offsets_of

levels = st.sampled_from([0.1, 0.5, 0.55, 0.8, 0.9, 0.95])
scores = st.lists(st.integers(-8, 8).map(float) | st.floats(-1e6, 1e6), max_size=60)


def compare(values, offsets, sets, weights=None, own=1.0, set_offsets=None, y=None, **options):
    """A comparison whose calibration rows have these scores, or these chances of label 0."""
    values, sets = np.array(values, float), np.array(sets, np.intp)
    sample = SimpleNamespace(
        scorer=lambda outputs, rows, side: outputs[0], n_folds=1, rows=SimpleNamespace(y=y)
    )
    weights = None if weights is None else np.array(weights, float)
    rows = Reference(
        sample, np.arange(len(values)), values[None], weights, np.array(offsets), set_offsets
    )
    outputs = options.pop("outputs", None)
    return Comparison(np.arange(len(sets)), sets, outputs, np.full(len(sets), own), rows, **options)


def weighted(values, weights, level, own=1.0, **options):
    return compare(values, [0, len(values)], [0], weights, own, **options).thresholds(level)[0]


@pytest.mark.parametrize(
    ("n", "level", "k"),
    [
        (99, 0.55, 55),
        (9, 0.9, 9),
        (8, 0.9, 9),
        (9, 1 - 0.7, 3),
        (2, 2 / 3, 2),
        (10**7, 1 - 1e-12, 10**7 + 1),
    ],
)
def test_rank_is_exact_where_floats_are_not(n, level, k):
    assert quantiles.rank(np.array([n]), level)[0] == k


@given(levels, st.integers(1, 5))
def test_rows_needed_is_the_least_that_suffices(level, misses):
    n = quantiles.rows_needed(level, misses)
    assert n + 1 - reference.rank(n, level) >= misses > n - reference.rank(n - 1, level)


def test_excess_rows_are_dropped_down_to_an_exact_level():
    sizes = quantiles.without_excess(np.array([0, 8, 9, 18, 19, 45, 199]), 0.9)
    assert list(sizes) == [0, 8, 9, 9, 19, 39, 199]


@given(st.lists(scores, max_size=5), levels)
def test_selection_equals_sorting(blocks, level):
    flat = [value for block in blocks for value in block]
    offsets, sets = offsets_of(np.array([len(b) for b in blocks], np.intp)), range(len(blocks))
    expected = [reference.quantile(block, level) for block in blocks]
    assert list(compare(flat, offsets, sets).thresholds(level)) == expected
    capped = [min(q, max(b, default=np.inf)) for q, b in zip(expected, blocks, strict=True)]
    assert list(compare(flat, offsets, sets, extra=True).thresholds(level)) == capped


@given(scores, levels, st.data())
def test_integer_weights_equal_repetition_at_any_scale(values, level, data):
    weights = data.draw(st.lists(st.integers(0, 4), min_size=len(values), max_size=len(values)))
    expected = reference.quantile(list(np.repeat(values, weights)), level)
    for scale in (1, 0.1, 1 / 3, 1e-30, 1e30):
        assert weighted(values, np.array(weights) * scale, level, scale) == expected


def test_a_heavy_test_row_makes_the_quantile_infinite_unless_capped():
    assert weighted(range(20), [1] * 20, 0.9, own=2) == 19
    assert weighted(range(20), [1] * 20, 0.9, own=3) == np.inf
    assert weighted(range(20), [1] * 20, 0.9, own=3, extra=True) == 19


@given(
    scores,
    st.sampled_from([0.5, 0.8, 0.9, 0.95]),
    st.booleans(),
    st.booleans(),
    st.sampled_from([0, 0.37, 2]),
)
def test_a_score_is_within_the_threshold_when_its_p_value_is_above_alpha(
    values, level, use_weights, extra, spare
):
    values, candidates = [0.5, *values], np.arange(-9, 10, 0.5)
    weights = 1 + np.arange(len(values)) % 3 if use_weights else None
    comparison = compare(values, [0, len(values)], [0], weights, extra=extra, spare=spare)
    kept = comparison.p_values(candidates[:, None])[:, 0] > 1 - level
    assert list(kept) == list(candidates <= comparison.thresholds(level)[0])


@given(st.integers(0, 2**32), levels, st.booleans(), st.booleans())
def test_many_views_equal_their_expansion(seed, level, use_weights, hull):
    rng, grid = np.random.default_rng(seed), np.array([-8.0, -1, 0, 2, 8])
    offsets, sets = offsets_of(rng.integers(0, 9, size=12)), np.array([0, 1, 1, 5, 12])
    values = rng.integers(0, 6, size=offsets[-1]).astype(float)
    weights = rng.uniform(0.1, 2, size=len(values)) if use_weights else None
    own = rng.integers(4, size=8)
    views = offsets_of(np.diff(sets)[own])
    steps = np.diff(grid, prepend=-9)[:, None] * rng.integers(0, 3, (5, views[-1]))
    knots = np.cumsum(steps, axis=0) + rng.integers(-9, 9, views[-1])
    comparison = compare(values, offsets, own, weights, set_offsets=sets, hull=hull)
    found = comparison.interval_ends(grid, knots, level, "both").T
    for t, j in enumerate(own):
        rows = np.arange(offsets[sets[j]], offsets[sets[j + 1]])
        view = views[t] + np.searchsorted(offsets, rows, side="right") - 1 - sets[j]
        ends = [
            np.interp([-s, s], grid, knots[:, v]) for s, v in zip(values[rows], view, strict=True)
        ]
        lows, highs = np.reshape(ends, (-1, 2)).T
        w = None if weights is None else weights[rows]
        if not hull:
            expected = [reference.quantile(list(end), level, w) for end in (-lows, highs)]
            np.testing.assert_allclose(found[t], expected, atol=1e-12)
            continue
        need = reference.rank(len(rows), level) if w is None else level * (w.sum() + 1)
        if (expected := reference.hull(lows.round(9), highs.round(9), need, w)) is None:
            assert -found[t, 0] > found[t, 1]
        else:
            np.testing.assert_allclose((-found[t, 0], found[t, 1]), expected, atol=1e-8)


@given(st.integers(0, 2**32), st.booleans())
def test_venn_abers_pairs_equal_two_isotonic_fits(seed, use_weights):
    rng = np.random.default_rng(seed)
    offsets = offsets_of(rng.integers(0, 25, size=3))
    chances, new = rng.integers(0, 12, offsets[-1]) / 11, rng.integers(0, 23, 6) / 22
    y, sets = (rng.random(offsets[-1]) > chances).astype(int), rng.integers(3, size=6)
    weights = rng.uniform(0.1, 3, len(y)) if use_weights else np.ones(len(y))
    found = compare(chances, offsets, sets, weights, 1.5, y=y, outputs=new[None]).venn_abers(0)
    for t, own in enumerate(slice(offsets[j], offsets[j + 1]) for j in sets):
        for hit in (0, 1):
            fit = IsotonicRegression().fit(
                [*chances[own], new[t]], [*(y[own] == 0), hit], [*weights[own], 1.5]
            )
            assert found[hit, t] == pytest.approx(fit.predict([new[t]])[0])


def test_the_search_over_views_ends_on_knots_that_are_not_numbers():
    comparison = compare(range(20), [0, 10, 20], [0], set_offsets=np.array([0, 2]))
    ends = comparison.interval_ends(np.array([-1.0, 1]), np.full((2, 2), np.nan), 0.9, "both")
    assert not np.isfinite(ends).any()
