"""Which rows train and which calibrate."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal
from sklearn.neighbors import KNeighborsRegressor

import mdcp
from mdcp.datasets import make_gaussian_regression
from mdcp.errors import DataWarning
from mdcp.outcomes import Numbers
from mdcp.pipeline.options import Options
from mdcp.pipeline.split import split

# It repeats its training outcomes, so a row on both sides of the split shows at once.
MEMORY = KNeighborsRegressor(1)
DATA, TEST = (make_gaussian_regression(n, 3, 0.1, random_state=n) for n in (900, 3000))


@given(st.lists(st.integers(1, 700), min_size=1, max_size=30), st.sampled_from([0.8, 0.9, 0.95]))
def test_a_quota_holds_the_level_exactly_and_leaves_rows_to_train(sizes, level):
    cells = np.repeat(np.arange(len(sizes) + 1), [100, *sizes])
    found, drawn = (
        split(len(cells), "rows", Options(Numbers, level=level), c) for c in (cells, None)
    )
    assert (found.trains != found.calibrates).all() and found.trains.mean() > 0.5
    quota = np.bincount(cells, found.allocated)
    misses = (quota[quota > 0] + 1) * (1 - level)
    assert np.allclose(misses, misses.round()) and (misses > 1.5).all()
    rest = quota[cells] == 0
    assert (found.calibrates[rest] == drawn.calibrates[rest]).all()
    assert found.prevalence[found.calibrates].sum() == pytest.approx(drawn.calibrates.sum())


def test_the_drawn_rows_do_not_decide_which_patterns_get_a_quota():
    rng, options = np.random.default_rng(0), Options(Numbers)
    cells, drawn = rng.integers(12, size=300), split(300, "rows", options).calibrates
    other = np.where(drawn, rng.integers(3, size=300), cells)
    first, second = (
        np.bincount(c, split(300, "rows", options, c).allocated) for c in (cells, other)
    )
    assert (first == second).all() and 0 < np.count_nonzero(first) < 12


def test_a_mid_sized_pattern_calibrates_on_its_own_unless_a_share_is_given():
    data = make_gaussian_regression(400, 2, 0)
    data.loc[:39, "x1"] = np.nan
    by_default, by_share = (mdcp.regress("y ~ .", data, calibration=c) for c in (None, 0.25))
    assert by_default.predict(data[:1])["guarantee"][0] == "pattern"
    assert by_share.predict(data[:1])["guarantee"][0] == "pattern_if_mcar"
    assert by_share.glance()["n_calibration"][0] == 100


@pytest.mark.parametrize("seed", [0, 7])
def test_the_split_does_not_undo_a_shuffle_with_the_same_seed(seed):
    held = split(2000, "rows", Options(Numbers, random_state=seed)).calibrates
    for order in (
        np.random.default_rng(seed).permutation(2000),
        np.random.RandomState(seed).permutation(2000),
    ):
        for position in (order, np.argsort(order)):
            assert 0.4 < (position[held] < 1000).mean() < 0.6


@pytest.mark.parametrize("options", [{}, {"folds": 3}, {"method": "split"}], ids=str)
def test_copies_of_a_row_stay_on_one_side(options):
    fit = mdcp.regress("y ~ .", pd.concat([DATA, DATA[::-1]]), model=MEMORY, **options)
    once = mdcp.regress("y ~ .", DATA, model=MEMORY, **options)
    widths = [each.predict(TEST).eval("upper - lower").mean() for each in (fit, once)]
    assert widths[0] == pytest.approx(widths[1], rel=0.05)
    held = fit.predictor.calibration.rows.y
    assert len(set(held)) == len(held)


def test_ties_in_discrete_data_are_split_like_any_rows():
    data = pd.DataFrame(np.random.default_rng(0).integers(3, size=(800, 3)), columns=list("aby"))
    counts = mdcp.regress("y ~ .", data, calibration=0.25).glance()
    assert (counts["n_training"][0], counts["n_calibration"][0]) == (600, 200)


def test_rows_of_a_calibration_frame_do_not_train():
    with pytest.warns(DataWarning, match="300 rows of the data are also in the calibration frame"):
        fit = mdcp.regress("y ~ .", DATA, calibration=DATA[:300], model=MEMORY)
    apart = mdcp.regress("y ~ .", DATA[300:], calibration=DATA[:300], model=MEMORY)
    assert_frame_equal(fit.predict(TEST), apart.predict(TEST))


def test_a_totals_row_is_left_out():
    data = DATA.abs().assign(g=np.resize(list("uvw"), len(DATA)))
    total = pd.DataFrame([{**data.sum(numeric_only=True), "g": "Total"}])
    with pytest.warns(DataWarning, match="(?i)total") as caught:
        fit = mdcp.regress("y ~ .", pd.concat([data, total], ignore_index=True))
    assert len(caught) == 1
    assert_frame_equal(fit.predict(data), mdcp.regress("y ~ .", data).predict(data))
