import sys

import numpy as np
import pandas as pd
import pytest
import reference
from numpy.testing import assert_allclose
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor, StackingRegressor
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.frozen import FrozenEstimator
from sklearn.impute import IterativeImputer, KNNImputer, SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import mdcp
from mdcp.datasets import make_gaussian_regression
from mdcp.errors import DataError, OptionError
from mdcp.models.external.parts import takes_nan

DATA = make_gaussian_regression(900, 3)
TRAIN, CAL, TEST = DATA[:400], DATA[400:600], DATA[600:]


def x_of(frame):
    return frame.drop(columns="y").to_numpy()


def regress(model, train=TRAIN, **options):
    return mdcp.regress("y ~ .", train, calibration=CAL, model=model, **options)


@pytest.mark.parametrize(
    ("imputer", "same"),
    [
        ("mean", SimpleImputer()),
        ("zero", SimpleImputer(strategy="constant")),
        ("iterative", IterativeImputer()),
        (KNNImputer(), KNNImputer()),
    ],
)
def test_the_estimator_gets_imputed_features_and_the_mask(imputer, same):
    same.fit(x_of(TRAIN))

    def features(frame):
        return np.hstack([same.transform(x_of(frame)), np.isnan(x_of(frame))])

    model = Ridge().fit(features(TRAIN), TRAIN["y"])
    half = reference.quantile(list(np.abs(CAL["y"] - model.predict(features(CAL)))), 0.9)
    result = regress(Ridge(), imputer=imputer, method="split").predict(TEST)
    assert_allclose(result["prediction"], model.predict(features(TEST)))
    assert_allclose(result["upper"] - result["prediction"], half)


def test_gaussian_imputation_is_the_default_and_beats_the_mean():
    default, named, mean = (
        regress(Ridge(), imputer=name).predict(TEST) for name in ("auto", "gaussian", "mean")
    )
    pd.testing.assert_frame_equal(default, named)
    assert (named.upper - named.lower).mean() < 0.95 * (mean.upper - mean.lower).mean()


def test_iterative_imputation_treats_an_empty_row_alike_alone_and_in_a_batch():
    rows = TEST[:5].copy()
    rows.iloc[0, :3] = np.nan
    fit = regress(Ridge(), imputer="iterative")
    pd.testing.assert_frame_equal(fit.predict(rows[:1]), fit.predict(rows)[:1], rtol=1e-10)


def test_iterative_imputation_enables_nothing_that_is_already_public(monkeypatch):
    """From scikit-learn 1.10 it is public, and the import that enables it is deprecated."""
    monkeypatch.delattr("sklearn.experimental.enable_iterative_imputer")
    monkeypatch.setitem(sys.modules, "sklearn.experimental.enable_iterative_imputer", None)
    assert "after iterative imputation" in str(regress(Ridge(), imputer="iterative"))


def test_without_an_imputer_the_estimator_gets_the_design_in_formula_order():
    class Spy(reference.Band):
        def fit(self, x, y):
            seen.append(x.copy())
            return super().fit(x, y)

    seen = []
    mdcp.regress("y ~ x3 + x1:x2 + x1", TRAIN, calibration=CAL, model=Spy(), imputer=None)
    assert_allclose(seen[0], np.column_stack([TRAIN.x3, TRAIN.x1 * TRAIN.x2, TRAIN.x1]))


def test_which_estimators_take_nan():
    trees = HistGradientBoostingRegressor()
    assert takes_nan(trees) and takes_nan(make_pipeline(StandardScaler(), trees))
    assert takes_nan(make_pipeline(StandardScaler(), SimpleImputer(), Ridge()))
    assert not takes_nan(Ridge()) and not takes_nan(make_pipeline(StandardScaler(), Ridge()))


def test_the_users_estimator_is_seeded_and_left_unfitted():
    forest = RandomForestRegressor(5)
    pd.testing.assert_frame_equal(regress(forest).predict(TEST), regress(forest).predict(TEST))
    assert forest.random_state is None and not hasattr(forest, "estimators_")


def test_a_never_observed_column_does_not_break_trees():
    train, trees = TRAIN.assign(x2=np.nan), HistGradientBoostingRegressor(max_iter=20)
    assert regress(trees, train).coverage(TEST, by=None)["coverage"][0] > 0.85


@pytest.mark.parametrize("named", [False, True])
def test_a_frozen_estimator_is_used_as_it_is(named):
    other = make_gaussian_regression(200, 3, 0, random_state=5)
    columns = ["x3", "x1", "x2"] if named else ["x1", "x2", "x3"]
    x = other[columns] if named else other[columns].to_numpy()
    model = LinearRegression().fit(x, other["y"])
    result = regress(FrozenEstimator(model)).predict(other)
    assert_allclose(result["prediction"], model.predict(x))


def test_a_frozen_classifier_keeps_its_labels():
    data = make_gaussian_regression(300, 2, 0).assign(y=lambda d: np.where(d.y > 3, "hi", "lo"))
    model = LogisticRegression().fit(x_of(data), data["y"])
    data["y"] = pd.Categorical(data["y"], ["lo", "hi"])
    fit = mdcp.classify("y ~ .", data[:150], calibration=data[150:], model=FrozenEstimator(model))
    result = fit.predict(data)
    assert_allclose(result[["prob_hi", "prob_lo"]], model.predict_proba(x_of(data)))


def test_class_weights_are_keyed_by_the_users_labels():
    data = make_gaussian_regression(300, 2, 0).assign(y=lambda d: np.where(d.y > 3, "hi", "lo"))
    model = LogisticRegression(class_weight={"hi": 9})
    fit = mdcp.classify("y ~ .", data[:200], calibration=data[200:], model=model, imputer=None)
    expected = model.fit(x_of(data[:200]), data["y"][:200]).predict_proba(x_of(data))
    assert_allclose(fit.predict(data)[["prob_hi", "prob_lo"]], expected)


@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
def test_boosting_libraries_as_pairs_points_and_frozen(library):
    module = pytest.importorskip(library)

    def make(q):
        if library == "lightgbm":
            return module.LGBMRegressor(objective="quantile", alpha=q, verbose=-1, n_jobs=1)
        return module.XGBRegressor(objective="reg:quantileerror", quantile_alpha=q, n_jobs=1)

    low, high = (make(q).fit(x_of(TRAIN), TRAIN["y"]) for q in (0.05, 0.95))
    for model in [(make(0.05), make(0.95)), (FrozenEstimator(low), FrozenEstimator(high))]:
        result = regress(model, method="exact").predict(TEST[:1])
        expected = [
            reference.interval(
                "exact", row, x_of(CAL), CAL["y"].to_numpy(), [(low, high)] * 200, 0.9
            )
            for row in x_of(TEST[:1])
        ]
        assert_allclose(result[["lower", "upper", "n_calibration"]], expected, rtol=1e-5)
    assert regress(make(0.5)).coverage(TEST, by=None)["coverage"][0] > 0.84


def test_a_stack_is_imputed_for_if_any_member_needs_it():
    trees = ("trees", HistGradientBoostingRegressor(max_iter=5))
    assert takes_nan(StackingRegressor([trees]))
    assert not takes_nan(StackingRegressor([trees], passthrough=True))
    stack = StackingRegressor([trees, ("ridge", Ridge())], cv=2)
    stacked, alone = (regress(model).predict(TEST)["prediction"] for model in (stack, Ridge()))
    assert (stacked - alone).std() < 0.2 * alone.std()


@pytest.mark.parametrize("n_classes", [3, 4])
def test_scores_of_pairs_are_never_taken_for_scores_of_classes(n_classes):
    data = reference.table(400, 2, 0, seed=0, classes=n_classes)
    train, cal = data[:200], data[200:]
    model = make_pipeline(StandardScaler(), SVC(decision_function_shape="ovo"))
    pairs, classes = (
        mdcp.classify("y ~ .", train, calibration=cal, model=each).predict(data)
        for each in (model, make_pipeline(StandardScaler(), SVC()))
    )
    pd.testing.assert_frame_equal(pairs, classes)
    frozen = FrozenEstimator(model.fit(x_of(train), train["y"]))
    with pytest.raises(OptionError, match='decision_function_shape="ovr"'):
        mdcp.classify("y ~ .", train, calibration=cal, model=frozen)


def test_estimators_that_cannot_work_are_refused_by_name():
    with pytest.raises(OptionError, match="Ridge cannot take missing values"):
        regress(Ridge(), imputer=None)
    with pytest.raises(OptionError, match="expects 2 features, but the design has 3"):
        regress(FrozenEstimator(Ridge().fit(np.eye(2), [0, 1])))

    with pytest.raises(OptionError, match="Ridge needs at least one predictor"):
        mdcp.regress("y ~ 1", TRAIN, model=Ridge())
    with pytest.raises(OptionError, match=r"shape \(\d+, 2\)"):
        regress(FrozenEstimator(Ridge().fit(np.eye(3), np.eye(3, 2))))

    class Leaky(reference.Band):
        def predict(self, x):
            return x @ self.coef_

    with pytest.raises(DataError, match="NaN or infinite"):
        regress(Leaky(), imputer=None)


@pytest.mark.parametrize("model", [Ridge(), "quantile"], ids=str)
def test_a_long_tail_does_not_push_intervals_out_of_the_support(model):
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"x": rng.normal(size=1000), "y": rng.lognormal(0, 2, 1000)})
    found = mdcp.regress("y ~ x", data, model=model, level=0.5).predict(data, level=0.95)
    assert (found["lower"] == 0).all() and found["upper"].between(10, 60).all()
