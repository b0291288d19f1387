"""On a Dask cluster, results equal the local ones."""

import sys
from functools import partial

import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from distributed import Client, LocalCluster, get_task_stream

import mdcp
from mdcp.datasets import make_gaussian_regression
from mdcp.errors import DataError, DataWarning, InputTypeError

ROWS = make_gaussian_regression(1800, d=4).assign(
    id=np.arange(1800) % 150 + 1000 * (np.arange(1800) >= 1200),
    site=["a", "b", None] * 600,
    w=[1, 2] * 900,
)
ROWS["label"] = np.where(ROWS["y"] > 5, "high", "low")
TRAIN, TEST = ROWS[:1200], ROWS[1200:]


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, scheduler_kwargs=scheduler, **options) as c,
        Client(c) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def fits():
    return [
        mdcp.regress("y ~ x1 + np.tanh(x2) + x3 + x4 + site", TRAIN, model="linear", groups="id"),
        mdcp.classify("label ~ x1 + x2 + x3 + x4", TRAIN, model="lda"),
    ]


@pytest.fixture(scope="module")
def parts():
    """More partitions than one round of adding takes. Two are empty."""
    return dd.from_pandas(TEST, npartitions=20).query("index >= 1260")


def same(found, expected):
    """Dask stores text in a type of its own."""
    found, expected = (frame.convert_dtypes() for frame in (found, expected))
    pd.testing.assert_frame_equal(found, expected, check_dtype=False)


def test_predictions_are_lazy_and_equal_the_local_ones(client, fits, parts):
    for fit, call, level in [(fits[0], "augment", [0.8, 0.9]), (fits[1], "predict", None)]:
        with get_task_stream(client) as stream:
            lazy = getattr(fit, call)(parts, level)
        assert not stream.data and lazy.npartitions == 20
        result = lazy.compute()
        same(result, getattr(fit, call)(TEST[60:], level))
        assert result.dtypes.equals(lazy.dtypes)


def test_an_absent_column_is_reported_at_once(fits, parts):
    with pytest.raises(DataError, match="no column 'x3'"):
        fits[0].predict(parts.drop(columns="x3"))


@pytest.mark.parametrize(
    ("which", "options"),
    [(0, {"min_rows": 25}), (0, {"by": "site", "weights": "w"}), (1, {"by": ["class", "pattern"]})],
)
def test_coverage_adds_up_over_partitions(client, fits, parts, which, options):
    same(fits[which].coverage(parts, **options), fits[which].coverage(TEST[60:], **options))


@pytest.mark.parametrize(("which", "options"), [(0, {"by": "site", "weights": "w"}), (1, {})])
def test_performance_equals_the_local_one(client, fits, parts, which, options):
    same(fits[which].performance(parts, **options), fits[which].performance(TEST[60:], **options))


def test_the_other_calls_on_rows_equal_the_local_ones(fits, parts):
    for fit, call, options in [
        (fits[0], "quantiles", {"probabilities": [0.1, 0.5]}),
        (fits[0], "probability", {"above": "x1"}),
        (fits[0], "p_values", {}),
        (fits[0], "next_measurement", {}),
        (fits[1], "probability", {"of": "high"}),
        (fits[1], "p_values", {}),
    ]:
        lazy = getattr(fit, call)(parts.partitions[:4], **options)
        found = lazy.compute(scheduler="sync")
        same(found, getattr(fit, call)(TEST[60:120], **options))
        assert found.dtypes.equals(lazy.dtypes)


def test_calls_that_need_all_rows_at_once_refuse(fits, parts):
    functions = (mdcp.regress, mdcp.evaluate, mdcp.cross_predict)
    for call in (fits[0].drift, fits[0].missing_cost, *(partial(f, "y ~ x1") for f in functions)):
        with pytest.raises(InputTypeError, match="is a Dask DataFrame"):
            call(parts)


def test_a_scripts_function_reaches_the_workers(client, parts, monkeypatch):
    script = {"__name__": "__main__"}
    exec("def double(x): return 2 * x", script)
    monkeypatch.setattr(sys.modules["__main__"], "double", script["double"], raising=False)
    double = script["double"]  # noqa: F841 (the formula reads it)
    fit = mdcp.regress("y ~ double(x1) + x2", TRAIN, model="linear")
    same(fit.coverage(parts), fit.coverage(TEST[60:]))


def test_cross_predict_sends_a_polars_frame_to_the_cluster(client):
    call = partial(mdcp.cross_predict, "y ~ x1 + site", pl.from_pandas(ROWS), 2, model="linear")
    with joblib.parallel_config("dask"):
        found = call()
    assert found.equals(call())


def test_evaluate_runs_on_the_cluster_with_the_callers_function(client):
    def cube(x):
        return x**3

    formula, options = "y ~ site + cube(x2)", {"model": "linear", "method": ["auto", "split"]}
    rows = ROWS.assign(site=["rare", *ROWS["site"][1:]])
    with pytest.warns(DataWarning, match="'rare'"):
        local = mdcp.evaluate(formula, rows, **options)
    with (
        get_task_stream(client) as stream,
        joblib.parallel_config("dask"),
        pytest.warns(DataWarning, match="'rare'"),
    ):
        table = mdcp.evaluate(formula, rows, **options)
    assert sum("run_fit" in str(task["key"]) for task in stream.data) == 10
    assert table.equals(local)
