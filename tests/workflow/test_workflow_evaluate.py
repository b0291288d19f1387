"""evaluate and cross_predict, against a plain loop over the folds."""

import io
import sys
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import metrics
from sklearn.linear_model import LinearRegression, QuantileRegressor

import mdcp
from mdcp.datasets import make_gaussian_regression
from mdcp.errors import DataError, DataWarning, OptionError
from mdcp.evaluation import folds, tasks

ROWS = make_gaussian_regression(900, d=3).assign(id=np.arange(900) // 3, w=[1, 2, 3] * 300)
FORMULA = "y ~ x1 + x2 + x3"


def by_hand(rows, prepare=lambda part: part, groups=None, **options):
    fold = mdcp.cross_predict(FORMULA, rows, model="linear", groups=groups)["fold"]
    result = pd.concat(
        mdcp.regress(
            FORMULA, prepare(rows[fold != k]), model="linear", groups=groups, **options
        ).augment(prepare(rows[fold == k]))
        for k in range(5)
    )
    outside = (result.lower - result.y).clip(0) + (result.y - result.upper).clip(0)
    width, alpha = result.upper - result.lower, 1 - options.get("level", 0.9)
    return result.assign(
        coverage=outside == 0, mean_width=width, interval_score=width + 2 / alpha * outside
    )


MEANS = ["coverage", "mean_width", "interval_score"]


@pytest.mark.parametrize("options", [{}, {"level": 0.8, "folds": 2}, {"groups": "id"}])
def test_it_equals_a_loop_over_folds(options):
    rows = pd.concat([ROWS, ROWS[:50].assign(y=np.nan)])
    table = mdcp.evaluate(FORMULA, rows, model="linear", method=["split", "auto"], **options)
    assert table["method"].unique().tolist() == ["split", "auto"]
    for method, found in table.set_index("pattern").sort_index().groupby("method"):
        groups = by_hand(ROWS, method=method, **options).groupby("pattern")
        assert found["n"].to_dict() == groups.size().to_dict()
        np.testing.assert_allclose(found[MEANS], groups[MEANS].mean())
        errors = groups[["y", "prediction"]].apply(
            lambda g: metrics.root_mean_squared_error(*g.T.values)
        )
        np.testing.assert_allclose(found["rmse"], errors)


@pytest.mark.parametrize("options", [{}, {"groups": "id"}, {"strata": "w", "level": 0.8}])
def test_cross_predict_equals_a_loop_over_folds(options):
    rows = ROWS.sample(frac=1, random_state=1)
    found = rows.mdcp.cross_predict(FORMULA, model="linear", **options)
    expected = by_hand(rows, **options).loc[rows.index, found.columns[:-1]]
    pd.testing.assert_frame_equal(found.drop(columns="fold"), expected)
    assert found["fold"].value_counts().tolist() == [180] * 5


def test_groups_and_copies_stay_in_one_fold_and_count_once():
    rows = ROWS.assign(y=ROWS["y"].mask(ROWS.index % 7 == 0))
    found = mdcp.cross_predict(FORMULA, rows, model="linear", groups="id")
    assert (found.groupby(rows["id"])["fold"].nunique() == 1).all()
    assert found["prediction"].notna().all()
    twice = pd.concat([ROWS, ROWS])
    found = mdcp.cross_predict(FORMULA, twice, model="linear")
    pd.testing.assert_frame_equal(found[:900], found[900:])
    row = mdcp.evaluate(FORMULA, twice, model="linear", by=None).iloc[0]
    assert row["coverage_high"] - row["coverage_low"] > 3.9 * np.sqrt(0.9 * 0.1 / 1000)


def test_a_class_that_one_fit_never_saw_has_no_probability_there():
    rows = ROWS.assign(label=["a", *np.where(ROWS["y"] > 2, "b", "c")[1:]])
    with pytest.warns(DataWarning, match="'a'"):
        found = mdcp.cross_predict("label ~ x1 + x2", rows, model="lda")
        table = mdcp.evaluate("label ~ x1 + x2", rows, model="lda", by=None)
    assert found.loc[0, ["prob_a", "in_set_a"]].tolist() == [0, False]
    y, p = rows["label"], found[found.columns[1:4]]
    expected = [
        metrics.roc_auc_score(y, p, multi_class="ovr"),
        metrics.log_loss(y, p),
        metrics.accuracy_score(y, found["prediction"]),
    ]
    np.testing.assert_allclose(table.loc[0, ["auc", "log_loss", "accuracy"]].tolist(), expected)


@pytest.mark.parametrize("groups", [None, "id"])
def test_methods_that_split_alike_share_one_training(monkeypatch, groups):
    options = {"model": "linear", "calibration": 0.25, "by": None, "cv": 3, "groups": groups}
    methods, trainings, train = ["auto", "split", "exact", "weighted"], [], folds.train
    alone = pd.concat(mdcp.evaluate(FORMULA, ROWS, method=m, **options) for m in methods)
    monkeypatch.setattr(folds, "train", lambda *given: trainings.append(1) or train(*given))
    together = mdcp.evaluate(FORMULA, ROWS, method=methods, **options)
    assert len(trainings) == 3
    pd.testing.assert_frame_equal(together, alone.reset_index(drop=True))


def test_a_row_counter_stays_out_of_every_fold():
    rows = ROWS[["x1", "y"]].assign(row=np.arange(900))
    with pytest.warns(DataWarning, match="'row'"):
        found = mdcp.cross_predict("y ~ .", rows, model="linear")
    assert found.equals(mdcp.cross_predict("y ~ x1", rows, model="linear"))


def test_every_distinct_warning_is_given_once():
    def spelled(rare):
        return [rare, *["a", "b"] * 449, "a"]

    rows = ROWS.assign(y=(ROWS["y"] > 2) * 1, treatment_a=spelled("c"), treatment_b=spelled("d"))
    with pytest.warns(DataWarning) as caught:
        mdcp.evaluate("y ~ x1 + treatment_a + treatment_b", rows, model="linear")
    messages = [str(warning.message) for warning in caught]
    assert sum("write C(y) ~" in message for message in messages) == 1
    assert all(any(name in text for text in messages) for name in ("treatment_a", "treatment_b"))
    assert len(set(messages)) == len(messages)


def test_weights_act_on_the_fits_and_on_the_means():
    rows = pd.concat([ROWS, ROWS[:9].assign(w=0)])
    table = mdcp.evaluate("y ~ . - id", rows, model="linear", weights="w", by=None)
    expected = by_hand(ROWS, weights="w")
    means = np.average(expected[MEANS].astype(float), axis=0, weights=expected["w"])
    np.testing.assert_allclose(table[MEANS].iloc[0], means)
    assert table["n"].item() == 900


def test_complete_case_analysis_answers_only_complete_rows():
    table = mdcp.evaluate(FORMULA, ROWS, model="linear", method="complete_case")
    complete, others = table.iloc[0], table[1:]
    expected = by_hand(ROWS, pd.DataFrame.dropna, method="split")
    np.testing.assert_allclose(complete[MEANS].astype(float), expected[MEANS].mean())
    assert complete["n_infinite"] == 0 and others["n_infinite"].equals(others["n"])
    assert np.isinf(others[["mean_width", "interval_score"]]).all(axis=None)
    assert others["rmse"].isna().all() and table["n"].sum() == 900
    with pytest.warns(DataWarning, match="answers no row") as caught:
        table = mdcp.evaluate(FORMULA, ROWS[:60], model="linear", method="complete_case", by=None)
    assert len(caught) == 1 and table["n_infinite"].item() == 60


@pytest.mark.parametrize("response", ["label", "C(code)", "I(y > 2)"])
def test_a_categorical_response_is_classification(response):
    rows = ROWS.assign(label=np.where(ROWS["y"] > 2, "b", "a"), code=(ROWS["y"] > 2).astype(int))
    formula, methods = f"{response} ~ x1 + x2", ["auto", "complete_case"]
    table = mdcp.evaluate(formula, rows, model="lda", method=methods, by="class", by_class=False)
    assert table["n"].tolist() == np.bincount(rows["code"]).tolist() * 2
    assert table["n_infinite"][2:].sum() == rows[["x1", "x2"]].isna().any(axis=1).sum()
    assert table["mean_set_size"].between(1, 2).all() and "interval_score" not in table
    assert table["accuracy"].isna().tolist() == [False, False, True, True]


def test_models_are_named_and_get_only_the_options_they_use():
    pair = tuple(QuantileRegressor(quantile=q, alpha=0) for q in (0.05, 0.95))
    models = ["linear", LinearRegression(), LinearRegression(fit_intercept=False), pair]
    table = mdcp.evaluate(FORMULA, ROWS[:300], model=models, imputer="mean", by=None, cv=2)
    names = ["linear", "LinearRegression", "LinearRegression (2)", "QuantileRegressor"]
    assert table["model"].tolist() == names
    alone = mdcp.evaluate(FORMULA, ROWS[:300], model={"CQR": pair}, imputer="mean", by=None, cv=2)
    assert alone.iloc[0].tolist() == ["CQR", *table.iloc[3, 1:]]


def test_too_few_rows_are_explained_in_terms_of_the_folds():
    with pytest.raises(DataError, match=r"16 of the 20 rows.*needs at least 9"):
        mdcp.evaluate(FORMULA, ROWS[:20])


def test_pooling_and_polars():
    table = mdcp.evaluate(FORMULA, pl.from_pandas(ROWS), model="linear", min_rows=50)
    counts = mdcp.missing_patterns(ROWS)["n"]
    assert table["n"].to_list() == [*counts[counts >= 50], counts[counts < 50].sum()]
    assert table["pattern"][-1] == "(rare)"


def test_any_number_of_threads_gives_the_same_table_and_warnings():
    scale, filters = 3, list(warnings.filters)

    def shrink(x):
        return np.tanh(x / scale)

    rows, tables = ROWS.assign(site=["rare", *["a", "b"] * 449, "a"]), []
    for n_jobs in (1, 3):
        with pytest.warns(mdcp.MdcpWarning) as caught:
            options = {"model": "linear", "method": ["auto", "mondrian"], "n_jobs": n_jobs}
            tables.append(mdcp.evaluate("y ~ shrink(x1) + np.exp(x2) + x3 + site", rows, **options))
        assert sorted(w.category is DataWarning for w in caught) == [False, True]
        assert {w.filename for w in caught} == {__file__}
    assert tables[0].equals(tables[1])
    assert warnings.filters == filters


@pytest.mark.parametrize(
    ("terminal", "delay", "shown"), [(True, 0, True), (True, 600, False), (False, 0, False)]
)
def test_the_bar_needs_long_work_and_a_terminal(monkeypatch, terminal, delay, shown):
    class Stream(io.StringIO):
        def isatty(self):
            return terminal

    monkeypatch.setattr(sys, "stderr", Stream())
    monkeypatch.setattr(tasks, "_QUIET_SECONDS", delay)
    mdcp.evaluate(FORMULA, ROWS, model="linear")
    assert ("0/5" in sys.stderr.getvalue()) == bool(sys.stderr.getvalue()) == shown


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": ["auto", "exakt"]}, "Did you mean 'exact'"),
        ({"model": ["linear", "lda"]}, "model='lda'"),
        ({"by_class": True}, r"write C\(y\)"),
        ({"imputer": "mean"}, "takes missing values as they are"),
        ({"cv": 1}, "from 2 up"),
        ({"model": []}, "at least one"),
    ],
)
def test_bad_options_are_explained(options, message):
    with pytest.raises(OptionError, match=message):
        mdcp.evaluate(FORMULA, ROWS, **options)
