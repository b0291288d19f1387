"""evaluate, against a plain loop over the folds."""

import io
import sys
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import LinearRegression, QuantileRegressor

import mdcp
from mdcp.datasets import make_gaussian_regression
from mdcp.errors import DataError, DataWarning, OptionError
from mdcp.evaluation import tasks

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
    assert np.isinf(others["mean_width"]).all() and table["n"].sum() == 900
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
