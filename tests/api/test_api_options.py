import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge

import mdcp
from mdcp.datasets import make_gaussian_regression
from mdcp.errors import DataError, DataWarning, InfiniteBoundWarning

DATA = make_gaussian_regression(400, 3)
NEW = make_gaussian_regression(60, 3, random_state=1)
LABELLED = DATA.assign(y=np.where(DATA["y"] > 2, "yes", "no"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"level": 90}, "between 0 and 1.*use 0.9"),
        ({"level": 0}, "between 0 and 1"),
        ({"level": np.nan}, "between 0 and 1"),
        ({"level": "0.9"}, "must be a number"),
        ({"level": [0.8, 0.9]}, "one level"),
        ({"level": 0.999}, "at least 999 calibration rows.*takes 3994 rows"),
        ({"method": "exakt"}, "Did you mean 'exact'"),
        ({"model": "lda"}, "model='lda' is not one of"),
        ({"model": Ridge}, r"Pass an instance: Ridge\(\)"),
        ({"model": LogisticRegression()}, "mdcp.classify"),
        ({"model": (Ridge(),) * 3}, "pair"),
        ({"model": None}, "no fit and predict"),
        ({"imputer": "mean"}, "imputer='mean' cannot be used with model='auto'"),
        ({"imputer": "median", "model": Ridge()}, "imputer='median' is not one of"),
        ({"imputer": None, "model": "quantile"}, "needs an imputer"),
        ({"calibration": 100}, "share of the rows"),
        ({"calibration": "cal"}, "share of the rows"),
        ({"calibration": 0.999}, "Training needs at least 2 rows"),
        ({"calibration": NEW[:8]}, "at least 9 calibration rows, but there are 8"),
        ({"folds": 1}, "folds must be a whole number from 2"),
        ({"folds": 401}, "more than the 400 rows"),
        ({"folds": 5, "calibration": NEW}, "folds= cannot be used with calibration="),
        ({"folds": 5, "method": "weighted"}, "folds= cannot be used with method="),
        ({"folds": 5, "model": FrozenEstimator(Ridge())}, "FrozenEstimator"),
        ({"model": FrozenEstimator(Ridge())}, "frame of rows that it has not seen as calibration="),
        ({"strata": "x1"}, "subgroups, and the limit is 200"),
        ({"max_extra": 1}, "max_extra applies to"),
        ({"bounds": (1, 0)}, "lowest, highest"),
        ({"bounds": (0, None)}, "values of 'y' lie outside the bounds"),
        ({"groups": "idd"}, "no column 'idd'"),
        ({"groups": np.arange(400)}, "name of a column"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"random_state": 1.5}, "random_state"),
    ],
)
def test_bad_options_are_refused_by_name(options, message):
    with pytest.raises(mdcp.MdcpError, match=message) as error:
        mdcp.regress("y ~ .", DATA, **options)
    assert isinstance(error.value, ValueError | TypeError)


def test_bad_data_are_refused_by_name():
    with pytest.raises(mdcp.MdcpError, match="The formula comes first"):
        DATA.pipe(mdcp.regress, "y ~ .")
    with pytest.raises(mdcp.MdcpError, match=r"no column 'x11'.*'x1'"):
        mdcp.regress("y ~ x11", DATA)
    with pytest.raises(mdcp.MdcpError, match=r"'x2'.*inf"):
        mdcp.regress("y ~ .", DATA).predict(NEW.assign(x2=np.inf))
    with pytest.raises(mdcp.MdcpError, match="at least 999 calibration rows, but there are 100"):
        mdcp.regress("y ~ .", DATA, calibration=0.25).predict(NEW, level=0.999)


def test_the_stated_number_of_rows_is_the_least_that_works():
    with pytest.raises(DataError, match="takes 34 rows"):
        mdcp.regress("y ~ .", DATA[:33])
    assert np.isfinite(mdcp.regress("y ~ .", DATA[:34]).predict(NEW)["upper"]).all()


def test_rows_without_an_outcome_or_weight_leave_before_the_split():
    clean = DATA.assign(w=np.linspace(1, 2, 400))
    extra = pd.concat([clean[:5].assign(y=np.nan, w=np.nan), clean[:3].assign(w=0.0), clean])
    fit = mdcp.regress("y ~ .", extra, weights="w")
    assert_frame_equal(fit.predict(NEW), mdcp.regress("y ~ .", clean, weights="w").predict(NEW))
    printed = " ".join(repr(fit).split())
    assert "300 training, 100 calibration" in printed
    assert re.search(r"\b5 [a-z ]*without an outcome", printed)
    assert re.search(r"\b3 [a-z ]*zero weight", printed)


def test_calibration_outcomes_do_not_touch_the_model():
    fits = [mdcp.regress("y ~ .", DATA, calibration=NEW.assign(y=NEW.y * k)) for k in (1, 9)]
    first, second = (fit.predict(DATA) for fit in fits)
    assert_frame_equal(
        first.drop(columns=["lower", "upper"]), second.drop(columns=["lower", "upper"])
    )
    assert (second["upper"] > first["upper"]).all()


@pytest.mark.parametrize("folds", [None, 4])
def test_a_group_stays_on_one_side(folds):
    data = DATA.assign(id=np.arange(400) % 80)
    held = mdcp.regress("y ~ .", data, groups="id", folds=folds).predictor.calibration.held_out
    side = data["y"].map(dict(zip(held.rows.y, held.fold, strict=True))).fillna(-1)
    assert side.groupby(data["id"]).nunique().max() == 1
    assert side.nunique() == (folds or 2)


def test_a_group_in_both_frames_is_refused():
    with pytest.raises(DataError, match="groups 399 of 'id' are in both"):
        mdcp.regress(
            "y ~ .",
            DATA.assign(id=range(400)),
            calibration=NEW.assign(id=range(399, 459)),
            groups="id",
        )


def test_bounds_only_clip_the_results_of_a_users_model():
    data = DATA.assign(y=DATA["y"].clip(0, 5))
    free, bound = (
        mdcp.regress("y ~ .", data, model=Ridge(), bounds=b).predict(NEW)
        for b in ((None, None), (0, 5))
    )
    ends = ["prediction", "lower", "upper"]
    assert (free["lower"] < 0).any()
    assert_frame_equal(bound[ends], free[ends].clip(0, 5))


@pytest.mark.parametrize(
    ("term", "forward", "back"),
    [
        ("log(y)", np.log, np.exp),
        ("I(-y)", np.negative, np.negative),
        ("sqrt(y)", np.sqrt, lambda z: z.clip(0) ** 2),
    ],
)
def test_a_transformed_response_is_reported_on_its_own_scale(term, forward, back):
    data = DATA.assign(y=np.exp(DATA["y"] / 3))
    options = {"model": Ridge(), "bounds": (None, None)}
    fit = mdcp.regress(f"{term} ~ .", data, **options)
    plain = mdcp.regress("y ~ .", data.assign(y=forward(data["y"])), **options).predict(NEW)
    result = fit.predict(NEW)
    assert_allclose(
        result[["lower", "upper"]], np.sort(back(plain[["lower", "upper"]].to_numpy())), atol=1e-8
    )
    assert_allclose(result["prediction"], back(plain["prediction"]))


def test_several_levels_equal_one_at_a_time():
    fit = mdcp.regress("y ~ .", DATA, method="exact", level=0.8)
    long = fit.predict(NEW, level=[0.9, 0.5])
    assert list(long.index) == list(NEW.index.repeat(2))
    for level in (0.9, 0.5):
        assert_frame_equal(
            long[long["level"] == level].drop(columns="level"), fit.predict(NEW, level)
        )


@pytest.mark.parametrize(
    ("options", "labels", "words"),
    [
        ({}, {"pattern", "pattern_if_mcar"}, "19 or more calibration rows"),
        ({"method": "split"}, {"marginal"}, "on average over patterns"),
        ({"method": "mondrian"}, {"pattern"}, "whatever caused the gaps"),
        ({"method": "exact"}, {"pattern_if_mcar"}, "completely at random"),
        ({"method": "nested"}, {"approximate"}, "at least 80% is proved"),
        ({"method": "nested_star"}, {"approximate"}, "approximate"),
        ({"method": "weighted"}, {"approximate"}, "approximate"),
        ({"folds": 3}, {"approximate"}, "at least 80% less 6 / (n + 3) is proved"),
        ({"weights": "w"}, {"approximate"}, "approximate"),
    ],
)
@pytest.mark.filterwarnings("ignore::mdcp.errors.InfiniteBoundWarning")
def test_the_guarantee_is_the_one_proved(options, labels, words):
    fit = mdcp.regress("y ~ x1 + x2 + x3", DATA.assign(w=1.0), model="linear", **options)
    assert set(fit.predict(NEW)["guarantee"]) == labels
    assert words in " ".join(repr(fit).split())


def test_infinite_bounds_come_with_one_warning():
    fit = mdcp.regress("y ~ .", DATA, method="mondrian")
    with pytest.warns(InfiniteBoundWarning) as caught:
        result = fit.predict(NEW, level=[0.8, 0.9]).query("level == 0.9")
    assert len(caught) == 1 and caught[0].filename == __file__
    assert (np.isinf(result["upper"]) == (result["n_calibration"] < 9)).all()
    assert f"For {np.isinf(result['upper']).sum()} of 60 rows" in str(caught[0].message)


def test_the_callers_functions_are_found_through_pipe():
    def double(x):
        return 2 * x

    fit = DATA.pipe((mdcp.regress, "data"), "y ~ double(x1)", model="linear")
    assert_frame_equal(fit.predict(NEW), mdcp.regress("y ~ x1", DATA, model="linear").predict(NEW))


@pytest.mark.parametrize(
    "labels",
    [
        ["no", "yes"],
        [False, True],
        [3, 10],
        pd.Categorical(["low", "high"], ["low", "high"], ordered=True),
    ],
    ids=["text", "boolean", "integer", "category"],
)
def test_labels_keep_their_type(labels):
    labels = pd.Series(labels)
    y = labels.take((DATA["y"] > 2).astype(int)).reset_index(drop=True)
    result = mdcp.classify("y ~ .", DATA.assign(y=y)).predict(DATA)
    assert result["prediction"].dtype == y.dtype
    assert (result["prediction"] == y).mean() > 0.75
    assert list(result.columns[1:5]) == [f"{p}_{c}" for p in ("prob", "in_set") for c in labels]


@pytest.mark.parametrize("model", ["auto", "boosting", "lda", "logistic", LogisticRegression()])
@pytest.mark.parametrize("part", ["training", "calibration"])
def test_a_class_absent_from_one_side_is_reported(model, part):
    train, cal = LABELLED[:300].copy(), LABELLED[300:].copy()
    (cal if part == "training" else train).iloc[:4, -1] = "maybe"
    with pytest.warns(DataWarning, match=f"No {part} row has the classes 'maybe'"):
        fit = mdcp.classify("y ~ .", train, calibration=cal, model=model, by_class=True)
    with pytest.warns(InfiniteBoundWarning):
        result = fit.predict(NEW)
    assert result["in_set_maybe"].all()
    assert (result["prob_maybe"] == 0).all() == (part == "training")
    assert f"absent from {part}: 'maybe'" in " ".join(repr(fit).split())
