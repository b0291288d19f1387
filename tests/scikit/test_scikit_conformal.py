"""The conformal estimators give the numbers of the formula calls."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scikit_tables import people
from sklearn.linear_model import Perceptron, Ridge
from sklearn.svm import LinearSVC

import mdcp
from mdcp.errors import DataError, DataWarning, OptionError
from mdcp.scikit import ConformalClassifier, ConformalRegressor, MidpointImputer

SHARED = [
    {"method": "split", "level": 0.8},
    {"folds": 3},
    {"calibration": 0.4, "random_state": 5},
    {"calibration": 0.25},
    {"strata": "ward"},
]


def assert_same_intervals(model, fit, data, **options):
    expected = fit.predict(data)
    assert_array_equal(model.predict(data), expected.prediction)
    assert_array_equal(model.predict_interval(data, **options), expected[["lower", "upper"]])


@pytest.mark.parametrize(
    "options",
    [{}, {"model": Ridge(), "imputer": "mean", "bounds": (-6, 11)}]
    + [{"model": "linear", **options} for options in SHARED],
    ids=str,
)
def test_intervals(options):
    X, y, _ = people()
    fit = mdcp.regress("y ~ .", X.assign(y=y), **options)
    model = ConformalRegressor(**options).fit(X, y)
    assert_same_intervals(model, fit, X)
    assert_array_equal(model.predict_interval(X, 0.5), fit.predict(X, 0.5)[["lower", "upper"]])


@pytest.mark.parametrize(
    "options",
    [{}, {"model": "logistic", "score": "aps"}, {"model": "lda_mnar", "by_class": True}]
    + [{"model": "lda", **options} for options in SHARED],
    ids=str,
)
def test_label_sets(options):
    X, _, grade = people()
    expected = mdcp.classify("y ~ .", X.assign(y=grade), **options).predict(X)
    renamed = {"conformity_score" if name == "score" else name: v for name, v in options.items()}
    model = ConformalClassifier(**renamed).fit(X, grade)
    assert model.classes_.tolist() == ["high", "low", "mid"]
    assert model.predict(X).tolist() == expected.prediction.tolist()
    assert_array_equal(model.predict_proba(X), expected[[f"prob_{c}" for c in model.classes_]])
    assert_array_equal(model.predict_set(X), expected[[f"in_set_{c}" for c in model.classes_]])


@pytest.mark.parametrize("separate", [False, True])
def test_weights_groups_and_calibration_rows(separate):
    X, y, _ = people()
    data = X.assign(y=y, w=np.arange(400) % 5 / 2, g=np.arange(400) // 2)
    first, second = (data[:200], data[200:]) if separate else (data, None)
    options = {"model": "linear", "method": "split"}
    held = {"calibration": second} if separate else {}
    fit = mdcp.regress("y ~ .", first, weights="w", groups="g", **options, **held)
    arguments = {"groups": first.g}
    if separate:
        arguments.update(
            X_calibration=second,
            y_calibration=second.y,
            sample_weight_calibration=second.w,
            groups_calibration=second.g,
        )
    model = ConformalRegressor(**options).fit(first[X.columns], first.y, first.w, **arguments)
    assert_same_intervals(model, fit, X)
    assert_same_intervals(model, fit, data, sample_weight=data.w)


@pytest.mark.parametrize("model", ["linear", Ridge()], ids=str)
def test_one_sided_bounds_quantiles_and_probabilities(model):
    X, y, _ = people()
    fit = mdcp.regress("y ~ .", X.assign(y=y), model=model)
    estimator, X = ConformalRegressor(model).fit(X, y), X.set_axis(X.index[::-1])
    for side in ("lower", "upper"):
        expected = fit.predict(X, side=side)[["lower", "upper"]]
        assert_array_equal(estimator.predict_interval(X, side=side), expected)
    expected = fit.quantiles(X, [0.1, 0.5, 0.7])["quantile"].to_numpy().reshape(-1, 3)
    assert_array_equal(estimator.predict_quantiles(X, [0.1, 0.5, 0.7]), expected)
    above = fit.probability(X, above=3).probability
    assert_array_equal(estimator.predict_probability(X, above=3), above)
    expected = fit.probability(X.assign(t=y.to_numpy()), below="t").iloc[:, :3]
    assert_array_equal(estimator.predict_probability(X, below=y, return_bounds=True), expected)
    with pytest.raises(OptionError, match="exactly one event"):
        estimator.predict_probability(X)
    with pytest.raises(OptionError, match="Did you mean 'upper'"):
        estimator.predict_interval(X, side="uper")


def test_columns_may_have_the_names_of_the_arguments():
    X, y, _ = people()
    extras = {"sample_weight": np.arange(400) % 3 + 1, "groups": np.arange(400) // 2}
    named = X.set_axis(["y", "sample_weight", "groups"], axis=1)
    before = named.copy()
    plain, clashing = (ConformalRegressor("linear").fit(x, y, **extras) for x in (X, named))
    assert_array_equal(clashing.predict_interval(named), plain.predict_interval(X))
    assert_array_equal(
        plain.predict_interval(X.assign(sample_weight=99)), plain.predict_interval(X)
    )
    pd.testing.assert_frame_equal(named, before)


def test_a_row_counter_is_left_out_of_a_frame_but_not_of_an_array():
    X, y, _ = people()
    counted = X.assign(id=np.arange(400))
    with pytest.warns(DataWarning, match="only numbering the rows: 'id'"):
        model = ConformalRegressor("linear").fit(counted, y)
    assert_array_equal(model.predict(counted), ConformalRegressor("linear").fit(X, y).predict(X))
    x = counted[["id", "age"]].to_numpy()
    assert ConformalRegressor("linear").fit(x, y + counted.id).score(x, y + counted.id) > 0.99


def test_too_few_rows_give_predictions_but_no_intervals():
    X, y, _ = people()
    with pytest.warns(DataWarning, match="Only point predictions.*at least 9"):
        model = ConformalRegressor("linear").fit(X[:24], y[:24])
    assert model.score(X, y) > 0.3
    with pytest.raises(DataError, match="at least 9 calibration rows"):
        model.predict_interval(X)


def test_refusals():
    X, y, _ = people()
    model, held = ConformalRegressor("linear"), {"X_calibration": X, "y_calibration": y}
    with pytest.raises(OptionError, match="y_calibration"):
        model.fit(X, y, X_calibration=X)
    with pytest.raises(OptionError, match="sample_weight_calibration"):
        model.fit(X, y, np.ones(400), **held)
    with pytest.raises(DataError, match=r"groups 0, 1.* are in both"):
        model.fit(X, y, groups=X.index, groups_calibration=X.index, **held)
    with pytest.raises(OptionError, match=r"calibration=0\.5"):
        ConformalRegressor(calibration=0.5).fit(X, y, **held)
    with pytest.raises(OptionError, match="fit without it"):
        model.fit(X, y).predict_interval(X, sample_weight=np.ones(400))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("imputer", ["zero", "mean", "iterative", MidpointImputer()], ids=str)
@pytest.mark.parametrize("classifier", [Perceptron(), LinearSVC()], ids=repr)
def test_imputation_before_a_classifier_without_probabilities(classifier, imputer):
    data = mdcp.datasets.make_lda_classification(5000, d=3, missing=0.2)
    X, y = data.drop(columns="y"), data.y.to_numpy()
    model = ConformalClassifier(classifier, imputer=imputer, method="split", calibration=0.5)
    sets = model.fit(X[:2000], y[:2000]).predict_set(X[2000:])
    assert sets[np.arange(3000), y[2000:]].mean() > 0.87
    assert sets.sum(axis=1).mean() < 1.6
