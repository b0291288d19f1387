"""What every linear classifier promises the calibration methods, on ordinary and awkward data."""

from functools import partial

import numpy as np
import pytest
from classifier_tables import Table
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

from mdcp import masks
from mdcp.masks import Blocks
from mdcp.models.classification import fit_informative_lda, fit_lda, fit_logistic

MODELS = {"lda": fit_lda, "lda_mnar": fit_informative_lda, "logistic": fit_logistic}
VARIANTS = {
    **MODELS,
    "available": partial(fit_lda, estimates="available"),
    "sparse": partial(fit_lda, sparse=True),
    "hard_threshold": partial(fit_informative_lda, hard_threshold=True),
}


@pytest.fixture(params=VARIANTS)
def model(request):
    return VARIANTS[request.param]


@pytest.mark.parametrize("n_classes", [2, 4])
def test_coefficients_give_the_predictions(model, n_classes):
    data = Table.draw(400, 4, n_classes)
    fitted = data.fit(model)
    found = data.probabilities(fitted)
    for i in range(30):
        intercepts, slopes = fitted.coefficients(data.rows.masks[i])
        assert not slopes[:, np.isnan(data.x[i])].any()
        scores = intercepts + slopes @ np.nan_to_num(data.x[i])
        assert_allclose(found[i], softmax([0, *scores] if n_classes == 2 else scores), atol=1e-10)


@pytest.mark.parametrize("p", [3, 70])
def test_masking_equals_blanking(model, p):
    data = Table.draw(300, p, 3, missing=0.1)
    fitted, hidden = data.fit(model), np.arange(p) % 3 == 0
    blanked = Table(np.where(hidden, np.nan, data.x), data.y, 3)
    blocks = Blocks(blanked.rows.masks, np.arange(301), np.arange(300))
    prepared = fitted.prepare(data.rows)
    assert_array_equal(fitted.predict(prepared, blocks).T, blanked.probabilities(fitted))
    logits = fitted.logits(prepared, blocks)
    assert_allclose(softmax(logits, axis=0), fitted.predict(prepared, blocks))


def test_a_row_alone_equals_that_row_in_a_batch(model):
    data = Table.draw(400, 9, 12)
    fitted = data.fit(model)
    alone = [Table(data.x[[i]], data.y[[i]], 12).probabilities(fitted)[0] for i in range(20)]
    assert_array_equal(alone, data.probabilities(fitted)[:20])
    assert Table(data.x[:0], data.y[:0], 12).probabilities(fitted).shape == (0, 12)


def test_units_and_origin_change_nothing(model):
    data = Table.draw(300, 3, 3)
    moved = Table(data.x * [1e6, 1e-6, 1] + [0, 0, 1e9], data.y, 3)
    expected = data.probabilities(data.fit(model))
    assert_allclose(moved.probabilities(moved.fit(model)), expected, atol=1e-5)


def test_absent_classes_have_no_probability(model):
    data = Table.draw(200, 3, 2)
    wider = Table(data.x, 1 + 2 * data.y, 5)
    fitted = wider.fit(model)
    found = wider.probabilities(fitted)
    assert not found[:, [0, 2, 4]].any()
    assert_allclose(found[:, [1, 3]], data.probabilities(data.fit(model)))
    assert np.isfinite(fitted.logits(fitted.prepare(data.rows), masks.group(data.rows.masks))).all()


def test_a_single_class_is_certain(model):
    data = Table(Table.draw(50, 3, 2).x, np.ones(50, np.intp), 2)
    assert_array_equal(data.probabilities(data.fit(model)), [[0, 1]] * 50)


@pytest.mark.parametrize("column", [[], [7.0], [np.nan]], ids=["none", "constant", "unobserved"])
def test_without_information_the_answer_is_the_class_shares(model, column):
    data = Table(np.tile(column, (1000, 1)), (np.arange(1000) < 200).astype(np.intp), 2)
    assert_allclose(data.probabilities(data.fit(model))[:, 1], 0.2, atol=0.005)


def test_collinear_indicators_that_separate_the_classes(model):
    y = np.arange(90) % 3
    x = np.tile(np.eye(3)[y], 2)
    x[::7, :3] = np.nan
    data = Table(x, y, 3)
    assert data.probabilities(data.fit(model))[np.arange(90), y].min() > 0.9


@pytest.mark.parametrize("name", MODELS)
def test_more_columns_than_rows_does_not_make_it_overconfident(name):
    data = Table.draw(2030, 100, 2, missing=0.1)
    fitted = Table(data.x[:30], data.y[:30], 2).fit(MODELS[name])
    assert -np.log(data.probabilities(fitted)[np.arange(2030), data.y][30:]).mean() < 0.75


def test_a_wild_value_gives_probabilities(model):
    data = Table.draw(200, 3, 3)
    wild = Table(np.array([[1e300, -1e300, np.nan]]), data.y[:1], 3)
    assert_allclose(wild.probabilities(data.fit(model)).sum(), 1)


def test_weights_act_like_repeated_rows(model):
    data = Table.draw(3000, 3, 3, missing=0.15)
    weights = np.where(data.y == 0, 4, np.arange(3000) % 2)
    weighted = Table(data.x, data.y, 3, weights * 1e3)
    repeated = Table(data.x.repeat(weights, axis=0), data.y.repeat(weights), 3)
    expected = data.probabilities(repeated.fit(model))
    assert np.abs(data.probabilities(weighted.fit(model)) - expected).mean() < 0.01
    assert np.abs(data.probabilities(data.fit(model)) - expected).mean() > 0.05
