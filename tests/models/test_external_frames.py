"""Estimators that pick their own columns get the source columns, under any mask."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import (
    TransformedTargetRegressor,
    make_column_selector,
    make_column_transformer,
)
from sklearn.ensemble import HistGradientBoostingRegressor, StackingRegressor, VotingRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

import mdcp
from mdcp.errors import DataError, OptionError

COLUMNS = ["age", "dose", "ward"]


def patients(n, seed, gaps=0.15):
    """Age lies far from 0, and the dose tells most of it. Wards keep a file's leading space."""
    rng = np.random.default_rng(seed)
    dose = rng.integers(1, 6, n)
    frame = pd.DataFrame(
        {
            "age": 50 + 2 * dose + rng.normal(size=n),
            "dose": dose,
            "ward": rng.choice([" east", " north", " west"], n),
        }
    )
    y = frame.age - 56 + 3 * (frame.ward == " west") + rng.normal(size=n)
    lacking = rng.random((2, n)) < gaps
    return frame.assign(age=frame.age.mask(lacking[0]), ward=frame.ward.mask(lacking[1]), y=y)


TRAIN, CAL, TEST = patients(300, 0), patients(150, 1), patients(200, 2)
COMPLETE = patients(300, 3, gaps=0)


def regress(model, train=TRAIN, formula="y ~ .", calibration=CAL, **options):
    return mdcp.regress(formula, train, calibration=calibration, model=model, **options)


def split_columns(numbers=("age", "dose"), labels=("ward",), last=None):
    numbers, labels = (c if callable(c) else list(c) for c in (numbers, labels))
    columns = make_column_transformer(
        (SimpleImputer(), numbers), (OneHotEncoder(handle_unknown="ignore"), labels)
    )
    return make_pipeline(columns, last or Ridge())


def numbers_alone(frame):
    return frame[["age", "dose"]]


SELECTING = {
    "names": split_columns(),
    "dtypes": split_columns(
        make_column_selector(dtype_include="number"),
        make_column_selector(dtype_include=[object, "string"]),
    ),
    "search": GridSearchCV(split_columns(), {"ridge__alpha": [1, 99]}, cv=2),
    "stack": StackingRegressor([("a", split_columns())], cv=2),
    "vote": VotingRegressor([("a", split_columns()), ("b", split_columns(["dose"]))]),
    "target": TransformedTargetRegressor(split_columns(), transformer=StandardScaler()),
    "own code": make_pipeline(FunctionTransformer(numbers_alone), SimpleImputer(), Ridge()),
}


@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.parametrize("name", SELECTING)
def test_the_prediction_is_that_of_the_model_on_the_users_frame(name, frozen):
    own = clone(SELECTING[name]).fit(TRAIN[COLUMNS], TRAIN.y)
    fit = regress(FrozenEstimator(own) if frozen else SELECTING[name])
    found = pickle.loads(pickle.dumps(fit)).predict(TEST)
    assert_allclose(found.prediction, own.predict(TEST[COLUMNS]))


def test_calibration_rows_reach_the_pipeline_under_the_new_rows_mask():
    own = split_columns().fit(TRAIN[COLUMNS], TRAIN.y)
    row = TEST[:1].assign(age=np.nan, dose=np.nan, ward=TEST.ward.mask(TEST.index == 0))
    found = regress(split_columns(), method="exact").predict(row)
    misses = np.sort(np.abs(CAL.y - own.predict(row[COLUMNS])))
    assert_allclose(found.upper - found.prediction, misses[135])  # the rank is ⌈0.9 × 151⌉


def test_declared_categories_stay_categories_and_terms_are_not_applied():
    train = TRAIN.astype({"ward": "category"})
    model = split_columns(labels=make_column_selector(dtype_include="category"))
    fit = regress(model, train, "y ~ log(age) + dose + ward")
    expected = model.fit(train[COLUMNS], train.y).predict(TEST[COLUMNS])
    assert_allclose(fit.predict(TEST).prediction, expected)
    assert "on the source columns" in str(fit)


@pytest.mark.parametrize("nested", ["unfitted", "frozen", "frozen inside"])
def test_a_calibrated_classifier_keeps_its_labels(nested):
    train, cal = (d.assign(y=np.where(d.y > 1, "high", "fair")) for d in (TRAIN, CAL))
    inner = split_columns(last=LogisticRegression(max_iter=999))
    if nested == "frozen inside":
        inner = FrozenEstimator(inner.fit(train[COLUMNS], train.y))
    model = CalibratedClassifierCV(inner, cv=2)
    own = clone(model).fit(train[COLUMNS], train.y)
    model = FrozenEstimator(own) if nested == "frozen" else model
    found = mdcp.classify("y ~ .", train, model=model, calibration=cal).predict(TEST)
    assert_allclose(found[["prob_fair", "prob_high"]], own.predict_proba(TEST[COLUMNS]))


@pytest.mark.parametrize("train", [TRAIN, COMPLETE], ids=["gaps", "complete"])
def test_gaps_that_a_pipeline_refuses_are_filled_from_the_other_columns(train):
    columns = make_column_transformer(
        (StandardScaler(), ["age", "dose"]), (OneHotEncoder(), ["ward"])
    )
    new = patients(200, 4, gaps=0)
    fit = regress(make_pipeline(columns, Ridge()), train)
    # Filling age with its mean would leave an error of 3.2, and the best possible is 1.4.
    assert (fit.predict(new.assign(age=np.nan)).prediction - new.y).std() < 1.8
    assert np.isfinite(fit.predict(new.assign(ward=None)).upper).all()
    with pytest.raises(OptionError, match="cannot take missing values"):
        regress(make_pipeline(columns, Ridge()), imputer=None)


def test_only_the_refused_gaps_are_filled_and_codes_stay_codes():
    columns = make_column_transformer((SimpleImputer(), ["age"]), (OneHotEncoder(), ["dose"]))
    own = make_pipeline(columns, Ridge()).fit(TRAIN[COLUMNS], TRAIN.y)
    rows = pd.DataFrame({"age": [51, 56.1, np.nan], "dose": [1, 3, 3], "ward": " east"})
    found = regress(FrozenEstimator(own)).predict(rows.assign(dose=np.nan))
    assert_allclose(found.prediction, own.predict(rows))


def test_a_named_imputer_fills_the_frame():
    own = split_columns().fit(TRAIN[COLUMNS], TRAIN.y)
    found = regress(FrozenEstimator(own), imputer="zero").predict(TEST)
    filled = TEST[COLUMNS].fillna({"age": 0, "ward": TRAIN.ward.mode()[0]})
    assert_allclose(found.prediction, own.predict(filled))


def test_a_level_that_one_fold_lacks_is_a_gap_to_that_folds_model():
    data = COMPLETE.assign(ward=["south", *COMPLETE.ward[1:]])
    model = make_pipeline(make_column_transformer((OneHotEncoder(), ["ward"])), Ridge())
    found = mdcp.regress("y ~ ward", data, model=model, folds=3).predict(data)
    west = data.ward == " west"
    assert_allclose(found.prediction[west], data.y[west].mean(), atol=0.2)


def test_a_frozen_estimator_may_name_design_columns():
    design = pd.DataFrame({"dose": COMPLETE.dose, "log(age)": np.log(COMPLETE.age)})
    own = LinearRegression().fit(design, COMPLETE.y)
    fit = regress(FrozenEstimator(own), formula="y ~ log(age) + dose")
    assert_allclose(fit.predict(COMPLETE).prediction, own.predict(design))


def test_columns_that_the_formula_lacks_are_named_unless_the_model_drops_them():
    own = split_columns().fit(TRAIN[COLUMNS].assign(id=1), TRAIN.y)
    found = regress(FrozenEstimator(own)).predict(TEST)
    assert_allclose(found.prediction, own.predict(TEST[COLUMNS]))
    for model in (split_columns(), FrozenEstimator(own)):
        with pytest.raises(DataError, match=r"failed on the columns 'age', 'dose'.*formula"):
            regress(model, formula="y ~ age + dose")
    plain = Ridge().fit(COMPLETE[["age", "dose"]], COMPLETE.y)
    with pytest.raises(OptionError, match="expects the columns 'dose'"):
        regress(FrozenEstimator(plain), formula="y ~ age")


def test_a_setting_that_spells_a_columns_name_does_not_ask_for_a_frame():
    train, cal = (d.rename(columns={"age": "distance"}) for d in (TRAIN, CAL))
    fit = regress(KNeighborsRegressor(weights="distance"), train, calibration=cal)
    assert "after gaussian imputation" in str(fit) and "source" not in str(fit)


def booster(library, **settings):
    if library == "sklearn":
        return HistGradientBoostingRegressor(max_iter=20, learning_rate=0.3, **settings)
    module = pytest.importorskip(library)
    settings |= {"n_estimators": 20, "learning_rate": 0.3, "max_depth": 3, "random_state": 0}
    if library == "lightgbm":
        return module.LGBMRegressor(verbose=-1, n_jobs=1, **settings)
    if library == "xgboost":
        return module.XGBRegressor(n_jobs=1, **settings)
    settings |= {"verbose": 0, "thread_count": 1, "allow_writing_files": False}
    return module.CatBoostRegressor(**settings)


@pytest.mark.filterwarnings("ignore:categorical_feature")
@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.parametrize(
    ("library", "settings"),
    [
        ("lightgbm", {"categorical_feature": ["ward"]}),
        ("xgboost", {"enable_categorical": True}),
        ("catboost", {"cat_features": ["dose", "ward"]}),
        ("catboost", {"cat_features": [2]}),
        ("sklearn", {"categorical_features": ["ward"]}),
    ],
)
def test_trees_that_are_told_of_categories_get_them(library, settings, frozen):
    def given(frame):
        if library == "catboost":
            return frame[COLUMNS].fillna({"ward": "nan"})
        return frame[COLUMNS].astype({"ward": "category"})

    own = booster(library, **settings).fit(given(TRAIN), TRAIN.y)
    fit = regress(FrozenEstimator(own) if frozen else booster(library, **settings))
    assert_allclose(fit.predict(TEST).prediction, own.predict(given(TEST)), rtol=1e-6)


@pytest.mark.parametrize("form", ["bare", "frozen", "pair", "passed through", "search"])
@pytest.mark.parametrize("library", ["lightgbm", "xgboost", "catboost"])
def test_a_booster_does_not_misread_a_gap_that_training_lacked(library, form):
    model, new = booster(library), patients(200, 4, gaps=0)
    formula = "y ~ ." if form == "passed through" else "y ~ age + dose"
    if form == "frozen":
        model = FrozenEstimator(model.fit(COMPLETE[["age", "dose"]], COMPLETE.y))
    elif form == "pair":
        model = (model, model)
    elif form == "search":
        model = GridSearchCV(model, {"max_depth": [3]}, cv=2)
    elif form == "passed through":
        labels = make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder())
        columns = make_column_transformer((labels, ["ward"]), remainder="passthrough")
        model = make_pipeline(columns, model)
    found = regress(model, COMPLETE, formula).predict(new.assign(age=np.nan))
    assert abs((found.prediction - new.y).mean()) < 0.5


def test_a_booster_behind_its_own_imputer_gets_the_gap():
    own = split_columns(last=booster("lightgbm")).fit(COMPLETE[COLUMNS], COMPLETE.y)
    found = regress(FrozenEstimator(own), COMPLETE).predict(TEST)
    assert_allclose(found.prediction, own.predict(TEST[COLUMNS]))
