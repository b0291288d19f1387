"""What all the estimators share: scikit-learn's rules, and the way that frames are read."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scikit_tables import people
from scipy import sparse
from sklearn.base import clone, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression, Perceptron, Ridge
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from mdcp.errors import DataError, DataWarning, InputTypeError, MdcpError, OptionError
from mdcp.scikit import (
    ConformalClassifier,
    ConformalRegressor,
    GaussianImputer,
    MidpointImputer,
    PatternByPattern,
    PatternLDA,
    PatternLogistic,
)

ESTIMATORS = [
    PatternLDA(),
    PatternLogistic(),
    PatternByPattern(Ridge()),
    GaussianImputer(),
    MidpointImputer(),
    ConformalRegressor("linear"),
    ConformalClassifier("lda"),
]
VARIANTS = [
    PatternLDA(mnar=True),
    PatternLDA(sparse=True),
    PatternLDA(estimates="available", shrinkage=False),
    PatternByPattern(LogisticRegression()),
    PatternByPattern(Perceptron()),
    ConformalRegressor(),
    ConformalClassifier(),
]
WEIGHTS_ARE_NOT_COUNTS = {
    "check_sample_weight_equivalence_on_dense_data": "copies of a row can fall on both sides of "
    "the split, but a weighted row cannot"
}


@pytest.mark.filterwarnings("ignore:Only point predictions", "ignore:No (training|calibration) row")
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("estimator", ESTIMATORS + VARIANTS, ids=repr)
def test_check_estimator(estimator):
    splits = isinstance(estimator, ConformalRegressor | ConformalClassifier)
    results = check_estimator(
        estimator, expected_failed_checks=WEIGHTS_ARE_NOT_COUNTS if splits else None, on_skip=None
    )
    assert sum(result["status"] == "passed" for result in results) > 40


@pytest.fixture(params=ESTIMATORS, ids=repr)
def case(request):
    X, y, grade = people()
    return clone(request.param), X, y if is_regressor(request.param) else grade


def answer(estimator, X):
    method = next(m for m in ("transform", "predict_proba", "predict") if hasattr(estimator, m))
    return getattr(estimator, method)(X)


def test_a_messy_frame_gives_the_clean_result_and_is_not_changed(case):
    estimator, X, y = case
    expected = answer(estimator.fit(X, y), X)
    messy = X.assign(
        age=X.age.astype(object).where(X.age.notna(), None),
        dose=X.dose.astype("Int8"),
        ward=(" " + X.ward).fillna(""),
    ).set_axis([7] * len(X))
    before = messy.copy()
    estimator = pickle.loads(pickle.dumps(estimator.fit(messy, y)))
    assert_array_equal(answer(estimator, messy), expected)
    assert_array_equal(answer(estimator, X.iloc[:, ::-1].assign(extra=1)), expected)
    assert_array_equal(answer(estimator, X.to_numpy()), expected)
    assert_allclose(answer(estimator, X[:3].to_numpy().tolist()), expected[:3])
    assert answer(estimator, X[:0]).shape == expected[:0].shape
    pd.testing.assert_frame_equal(messy, before)


def test_polars_frames(case):
    estimator, X, y = case
    expected = answer(estimator.fit(X, y), X)
    X, y = pl.from_pandas(X), pl.Series(y.tolist())
    assert_allclose(answer(estimator.fit(X, y), X), expected)
    assert list(estimator.feature_names_in_) == ["age", "dose", "ward"]


def test_masked_cells_are_gaps():
    X, _, grade = people()
    x = X[["age", "dose"]].to_numpy()
    masked = np.ma.array(np.nan_to_num(x, nan=-999), mask=np.isnan(x))
    assert_array_equal(PatternLDA().fit(masked, grade).coef_, PatternLDA().fit(x, grade).coef_)


def test_an_unseen_level_is_a_gap(case):
    estimator, X, y = case
    estimator.fit(X, y)
    with pytest.warns(DataWarning, match="'ward' has 'south'"):
        found = answer(estimator, X.assign(ward="south"))
    assert_array_equal(found, answer(estimator, X.assign(ward=None)))


def test_errors_are_mdcp_errors(case):
    estimator, X, y = case
    with pytest.raises(NotFittedError) as caught:
        answer(estimator, X)
    assert isinstance(caught.value, MdcpError)
    with pytest.raises(DataError, match=r"'dose'.*'<5'"):
        estimator.fit(X.assign(dose=X.age.astype(object).fillna("<5")), y)
    with pytest.raises(InputTypeError, match="dense"):
        estimator.fit(sparse.eye(len(y)).tocsr(), y)
    estimator.fit(X, y)
    with pytest.raises(DataError, match="no column 'age'"):
        answer(estimator, X.drop(columns="age"))
    with pytest.raises(DataError, match="infinite"):
        answer(estimator, X.assign(age=np.inf))


@pytest.mark.parametrize("estimator", [PatternLDA(), PatternLogistic()], ids=repr)
def test_a_wild_training_value_is_named_and_counts_as_a_gap(estimator):
    X, _, grade = people()
    spoilt, blank = (X.assign(age=X.age.mask(X.index == 3, value)) for value in (-9999, np.nan))
    with pytest.warns(DataWarning, match="'age' has -9999 in 1 row"):
        found = clone(estimator).fit(spoilt, grade)
    assert_allclose(found.coef_, clone(estimator).fit(blank, grade).coef_)


def test_rows_without_an_outcome_are_left_out_with_a_warning():
    X, _, grade = people()
    with pytest.warns(DataWarning, match="100 of 400 rows"):
        model = PatternLDA().fit(X, grade.where(X.index >= 100))
    assert_array_equal(model.coef_, PatternLDA().fit(X[100:], grade[100:]).coef_)
    with pytest.raises(DataError, match="399 values for 400 rows"):
        model.fit(X, grade[1:])


@pytest.mark.parametrize("estimator", [PatternLogistic(), ConformalClassifier("lda")], ids=repr)
def test_scorers_read_the_classes_in_the_right_order(estimator):
    X, _, grade = people()
    assert cross_val_score(estimator, X, grade, scoring="neg_log_loss", cv=2).min() > -0.9


def test_a_search_over_a_pipeline():
    X, y, grade = people()
    pipeline = make_pipeline(GaussianImputer(), StandardScaler(), PatternLogistic())
    grid = {"patternlogistic__penalty": [1e6, "auto"]}
    assert GridSearchCV(pipeline, grid, cv=2).fit(X, grade).best_index_ == 1
    search = GridSearchCV(ConformalRegressor(Ridge()), {"model__alpha": [1e9, 1]}, cv=2)
    assert search.fit(X, y).best_index_ == 1


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (PatternLDA(shrinkage=0.5), "shrinkage must be True or False"),
        (PatternLDA(hard_threshold=True), "mnar=True"),
        (PatternLDA(priors=[0.5, 0.5]), "3 positive numbers"),
        (PatternLDA(estimates="EM"), "Did you mean 'em'"),
        (PatternLogistic(penalty="l2"), "not 'l2'"),
        (PatternByPattern(Perceptron(), min_rows=0), "min_rows"),
        (ConformalClassifier(level=90), "use 0.9"),
    ],
)
def test_bad_options_are_named(estimator, message):
    with pytest.raises(OptionError, match=message):
        estimator.fit(people()[0], people()[2])
