"""Weights reach the models inside any wrapper, with metadata routing on or off."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import config_context, ensemble
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LogisticRegression, Ridge, RidgeCV
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

import mdcp
from mdcp.errors import DataWarning

# Nothing but its weight shows whether a row is among those around 10, or those around 0.
RNG = np.random.default_rng(0)
HEAVY = RNG.random(300) < 0.5
DATA = pd.DataFrame(
    {
        "x": RNG.normal(size=300),
        "y": 10 * HEAVY + RNG.normal(size=300) / 4,
        "w": np.where(HEAVY, 999.0, 1.0),
    }
)


def scaled(model):
    return make_pipeline(StandardScaler(), model)


def predictions(model):
    return mdcp.regress("y ~ x", DATA, model=model, weights="w").predict(DATA).prediction


@pytest.fixture(params=[False, True], ids=["routing off", "routing on"])
def routing(request):
    with config_context(enable_metadata_routing=request.param):
        yield


REGRESSORS = {
    "bare": Ridge(),
    "pipeline": scaled(Ridge()),
    "columns": make_pipeline(make_column_transformer((StandardScaler(), ["x"])), Ridge()),
    "own scorer": scaled(RidgeCV()),
    "no routing": scaled(ensemble.AdaBoostRegressor(Ridge(), n_estimators=1)),
    "search": GridSearchCV(Ridge(), {"alpha": [1, 2]}, cv=2),
    "search in pipeline": scaled(GridSearchCV(Ridge(), {"alpha": [1]}, cv=2)),
    "search of steps": GridSearchCV(
        Pipeline([("last", Ridge())]),
        {"last": [Ridge(2), DummyRegressor()]},
        cv=2,
        scoring=["r2", "neg_max_error"],
        refit="r2",
    ),
    "target": TransformedTargetRegressor(scaled(Ridge())),
    "stack": ensemble.StackingRegressor([("a", Ridge())], cv=2),
    "stack of pipelines": ensemble.StackingRegressor([("a", scaled(Ridge()))], cv=2),
    "vote": ensemble.VotingRegressor([("a", scaled(Ridge())), ("b", Ridge())]),
    "bagging": ensemble.BaggingRegressor(Ridge(), n_estimators=2),
}


@pytest.mark.parametrize("name", REGRESSORS)
def test_regressors(name, routing):
    assert_allclose(predictions(REGRESSORS[name]).mean(), 10, atol=0.2)


@pytest.mark.parametrize("wrapper", [CalibratedClassifierCV, OneVsRestClassifier, scaled])
def test_classifiers(wrapper, routing):
    data, model = DATA.assign(y=HEAVY), wrapper(scaled(LogisticRegression()))
    fit = mdcp.classify("y ~ x", data, model=model, weights="w")
    assert fit.predict(data).prob_True.mean() > 0.95


def test_a_search_over_a_pipeline_scores_with_the_weights(routing):
    model = scaled(DummyRegressor(strategy="constant"))
    grid = {"dummyregressor__constant": [5, 10]}
    search = GridSearchCV(model, grid, cv=2, scoring="neg_mean_squared_error")
    assert_allclose(predictions(search), 10)


def test_the_users_own_requests_stand_and_their_estimator_is_not_changed():
    with config_context(enable_metadata_routing=True):
        declines, silent = Ridge().set_fit_request(sample_weight=False), Ridge()
        vote = ensemble.VotingRegressor([("a", declines), ("b", silent)])
        assert_allclose(predictions(vote).mean(), 7.5, atol=0.4)
        assert silent.get_metadata_routing().fit.requests == {"sample_weight": None}


@pytest.mark.parametrize(
    "model",
    [
        KNeighborsRegressor(),
        scaled(KNeighborsRegressor()),
        GridSearchCV(KNeighborsRegressor(), {"p": [1]}, cv=2),
        ensemble.VotingRegressor([("a", Ridge()), ("b", KNeighborsRegressor())]),
    ],
    ids=["bare", "pipeline", "search", "vote"],
)
def test_a_model_that_takes_no_weights_is_named(model, routing):
    with pytest.warns(DataWarning, match="KNeighborsRegressor takes no sample weights"):
        assert predictions(model).mean() < 8
