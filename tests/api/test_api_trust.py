"""Invariants, and frames as people really have them, through the public calls."""

import functools
import io
import pickle
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal
from scipy.special import expit

import mdcp
from mdcp import masks, threads
from mdcp.calibration import METHODS
from mdcp.datasets import load_nhanes, make_gaussian_regression
from mdcp.errors import DataWarning
from mdcp.pipeline import predictor

pytestmark = pytest.mark.filterwarnings("ignore::mdcp.errors.InfiniteBoundWarning")

PEOPLE = load_nhanes().dropna(subset="hba1c")[["hba1c", "age", "sex", "bmi", "chol", "health"]]
PEOPLE = PEOPLE.reset_index(drop=True)
TRAIN, NEW = PEOPLE[:700], PEOPLE[700:900]
RIGHT = "bs(age, df=4) + sex * bmi + log(chol) + health"

setups = st.sampled_from(
    [("regress", "auto", method) for method in METHODS]
    + [("regress", model, "auto") for model in ("linear", "quantile", "boosting")]
    + [("classify", model, "auto") for model in ("auto", "lda", "lda_mnar", "logistic")]
    + [("classify", "auto", "nested")]
)


def fit_to(data, task="regress", right=RIGHT, **options):
    if task == "classify":
        data = data.assign(
            hba1c=pd.cut(data["hba1c"].astype(float), [0, 5.4, 5.9, 99], labels=["a", "b", "c"])
        )
    return getattr(mdcp, task)(f"hba1c ~ {right}", data, **options)


@functools.cache
def fitted(task, model, method):
    return fit_to(TRAIN, task, model=model, method=method)


@st.composite
def new_rows(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    rows = NEW.sample(draw(st.integers(1, 40)), random_state=rng)
    return rows.mask(rng.random(rows.shape) < draw(st.sampled_from([0, 0.3, 0.9])))


@given(setups, new_rows())
def test_a_row_is_the_same_alone_and_in_any_order(setup, rows):
    fit, before = fitted(*setup), rows.copy()
    result = fit.predict(rows)
    assert_frame_equal(fit.predict(rows[-1:]), result[-1:], rtol=1e-12)
    assert_frame_equal(fit.predict(rows[::-1]), result[::-1], rtol=1e-12)
    assert_frame_equal(rows, before)


@given(setups, new_rows(), st.lists(st.floats(0.02, 0.99), min_size=2, max_size=4, unique=True))
def test_sets_are_nested_across_levels(setup, rows, levels):
    result = fitted(*setup).predict(rows, level=levels).sort_values("level")
    if setup[0] == "regress":
        assert (result["lower"] <= result["upper"]).all()
        reach = result[["lower", "upper"]] * [-1, 1]
    else:
        assert (result["set_size"] >= 1).all()
        reach = result.filter(like="in_set_").astype(int)
    assert_frame_equal(reach.groupby(level=0).cummax(), reach)


@given(setups, new_rows(), st.integers(0, 4))
def test_remasking_the_matrix_equals_blanking_the_column(setup, rows, v):
    fit = fitted(*setup)
    blueprint, (model,) = fit.predictor.blueprint, fit.predictor.trained.models
    given, blanked = blueprint.rows(rows), blueprint.rows(rows.assign(**{fit.variables[v]: None}))
    blocks = masks.singly(blanked.masks)
    remasked, direct = (model.predict(model.prepare(each), blocks) for each in (given, blanked))
    assert (remasked == direct).all()


@pytest.mark.parametrize("task", ["regress", "classify"])
def test_threads_and_chunks_change_nothing(task, monkeypatch):
    one = fit_to(PEOPLE, task, n_jobs=1).predict(PEOPLE)
    fit = fit_to(PEOPLE, task, n_jobs=3)
    monkeypatch.setattr(predictor, "_BATCH_CELLS", 50_000)
    monkeypatch.setattr(type(fit.predictor.trained.models[0]), "batch_rows", 500)
    assert_frame_equal(fit.predict(PEOPLE), one, check_exact=True)


def test_one_fit_serves_several_threads_at_several_levels():
    fit, levels = fit_to(TRAIN), list(np.linspace(0.5, 0.95, 12)) * 3
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda level: fit.predict(NEW, level), levels))
    for level, result in zip(levels, results, strict=True):
        assert_frame_equal(result, fit.predict(NEW, level))


@pytest.mark.parametrize("task", ["regress", "classify"])
@pytest.mark.parametrize("method", METHODS)
def test_a_fit_survives_pickling(task, method):
    fit = fit_to(TRAIN, task, f"{expit.__name__}(bmi / 30) + np.sqrt(age) + sex", method=method)
    before = fit.predict(NEW)
    assert_frame_equal(pickle.loads(pickle.dumps(fit)).predict(NEW), before, check_exact=True)


def saved(**options):
    read = {key: value for key, value in options.items() if key in ("sep", "decimal", "encoding")}
    return lambda d: pd.read_csv(io.BytesIO(_csv(d, options)), **read)


def _csv(frame, options):
    buffer = io.BytesIO()
    frame.to_csv(buffer, index=False, **options)
    return buffer.getvalue()


FORMS = {
    "nullable": lambda d: d.convert_dtypes(),
    "arrow": lambda d: d.convert_dtypes(dtype_backend="pyarrow"),
    "objects": lambda d: d.astype(object).where(d.notna(), None),
    "small types": lambda d: d.astype({"age": "int8", "chol": "float32", "sex": "category"}),
    "blank and padded text": lambda d: d.assign(
        health=d.health.fillna(" "), sex=" " + d.sex + "\xa0"
    ),
    "other columns": lambda d: d.assign(note="x").iloc[:, ::-1],
    "duplicated index": lambda d: d.set_axis(pd.Index([7] * len(d), name="id")),
    "multi-level index": lambda d: d.set_index([d.index % 3, d.index // 3]),
    "units": lambda d: d.assign(bmi=d.bmi * 1e6),
    "origin": lambda d: d.assign(age=d.age + 1e12),
    "dates": lambda d: d.assign(age=pd.Timestamp("2000-01-01") + pd.to_timedelta(d.age, "D")),
    "windows csv": saved(lineterminator="\r\n", encoding="utf-8-sig"),
    "european csv": saved(sep=";", decimal=","),
    "spaces for gaps": saved(na_rep=" "),
}


@pytest.mark.parametrize("task", ["regress", "classify"])
@pytest.mark.parametrize("form", FORMS)
def test_other_forms_give_the_clean_result(task, form):
    train, new = FORMS[form](TRAIN), FORMS[form](NEW)
    before, right = train.copy(), "age + sex + bmi + chol + health"
    expected = fit_to(TRAIN, task, right).predict(NEW).set_axis(new.index)
    assert_frame_equal(fit_to(train, task, right).predict(new), expected, rtol=1e-4, atol=1e-5)
    assert_frame_equal(train, before)


def test_empty_rows_and_zero_rows():
    padded = TRAIN.reindex(np.arange(0, 700, 0.5))
    fit = fit_to(TRAIN)
    assert_frame_equal(fit_to(padded).predict(NEW), fit.predict(NEW))
    for task in ("regress", "classify"):
        for method in METHODS:
            fit = fitted(task, "auto", method)
            assert_frame_equal(fit.predict(NEW[:0]), fit.predict(NEW)[:0])


def test_marks_for_a_gap_are_gaps_and_the_print_counts_them():
    marked = fit_to(saved(na_rep="?")(TRAIN), right="bmi")
    assert_frame_equal(marked.predict(NEW), fit_to(TRAIN, right="bmi").predict(NEW))
    assert f"{TRAIN['bmi'].isna().sum()} in bmi ('?')" in repr(marked)


def test_an_unseen_level_is_a_gap_in_calibration_and_prediction():
    odd = NEW.assign(health=NEW["health"].mask(NEW.index % 5 == 0, "Superb"))
    blank = odd.replace({"health": {"Superb": None}})
    with pytest.warns(DataWarning, match="'Superb'") as at_fit:
        fit = fit_to(TRAIN, calibration=odd)
    with pytest.warns(DataWarning, match="'Superb'") as at_prediction:
        result = fit.predict(odd)
    assert len(at_fit) == len(at_prediction) == 1
    same = ["prediction", "pattern", "n_missing"]
    assert_frame_equal(result[same], fit_to(TRAIN, calibration=blank).predict(blank)[same])
    assert list(result["guarantee"] == "marginal") == list(odd["health"] == "Superb")


def wide(d):
    extra = make_gaussian_regression(len(d), 150, random_state=1).drop(columns="y")
    return d.join(extra.add_prefix("z"))


AWKWARD = {
    "constant": lambda d: d.assign(c=3.3, t="same"),
    "duplicated and collinear": lambda d: d.assign(a=d.x1, b=d.x1 - 2 * d.x2),
    "never observed": lambda d: d.assign(c=np.nan, t=None),
    "observed once": lambda d: d.assign(c=d.x1.where(d.index == 1)),
    "more columns than rows": wide,
    "no complete row": lambda d: d.assign(
        x1=d.x1.where(d.index % 2 == 0), x2=d.x2.where(d.index % 2 == 1)
    ),
    "no predictor": lambda d: d[["y"]],
    "all gaps": lambda d: d.assign(x1=np.nan, x2=np.nan, x3=np.nan),
    "constant outcome": lambda d: d.assign(y=0.1),
    "tied outcome": lambda d: d.assign(y=np.where(d.y > 6, 1.7, 0.1)),
    "exact outcome": lambda d: d.assign(y=3 * d.x1.fillna(0) + 0.1, x1=d.x1.fillna(0)),
    "wild outcome": lambda d: d.assign(y=d.y.mask(d.index == 1, 1e15)),
    "wild predictor": lambda d: d.assign(x1=d.x1.mask(d.index == 1, -1e15)),
    "tiny units": lambda d: d * 1e-120,
    "huge units": lambda d: d * 1e120,
    "huge outcome": lambda d: d.assign(y=d.y * 1e200),
}


@pytest.mark.parametrize("model", ["auto", "linear", "boosting", "quantile"])
@pytest.mark.parametrize("kind", AWKWARD)
@pytest.mark.filterwarnings("ignore::mdcp.errors.DataWarning")
def test_awkward_data_get_a_valid_interval(kind, model):
    data = AWKWARD[kind](make_gaussian_regression(700, 3))
    fit = mdcp.regress("y ~ .", data[:100], calibration=data[100:400], model=model)
    result = fit.predict(data[400:])
    assert np.isfinite(result[["prediction", "lower", "upper"]]).all().all()
    assert data["y"][400:].between(result["lower"], result["upper"]).mean() > 0.84
    if kind.startswith("wild"):
        assert (result["upper"] - result["lower"]).median() < 8


@pytest.mark.parametrize("model", ["auto", "lda", "lda_mnar", "logistic", "boosting"])
@pytest.mark.parametrize("kind", AWKWARD)
@pytest.mark.filterwarnings("ignore::mdcp.errors.DataWarning")
def test_awkward_data_get_a_valid_set(kind, model):
    data = AWKWARD[kind](make_gaussian_regression(700, 3))
    data["y"] = data["y"] > data["y"].median()
    fit = mdcp.classify("y ~ .", data[:100], calibration=data[100:400], model=model)
    assert np.allclose(fit.predict(data[400:]).filter(like="prob_").sum(axis=1), 1)
    found = fit.coverage(data[400:], by=None).iloc[0]
    assert found["coverage"] > 0.84
    if kind not in ("no predictor", "all gaps", "more columns than rows"):
        assert found["mean_set_size"] < 1.45


def test_memory_for_distinct_patterns_is_that_of_a_chunk(monkeypatch):
    data = make_gaussian_regression(42_000, 30, 0.3)
    fit, new = mdcp.regress("y ~ .", data[:2000], model="linear"), data[2000:]
    monkeypatch.setattr(predictor, "_BATCH_CELLS", 100_000)
    tracemalloc.start()
    forecast = fit.predictor.forecast(new)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(np.unique(forecast.sets[0].masks)) > 39_000
    assert peak < 1.5 * new.to_numpy().nbytes


def test_an_interrupt_cancels_the_pieces_not_yet_started():
    started, release = [], threading.Event()

    def work(piece):
        started.append(piece)
        if piece == 3:
            raise KeyboardInterrupt
        release.wait(0.01)

    with threads.limit(2), pytest.raises(KeyboardInterrupt):
        threads.run(work, range(1000))
    assert len(started) < 500
