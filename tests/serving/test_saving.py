"""A loaded fit answers as the saved one did, and its file holds no more than it says."""

import os
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
import specimens
from sites import FORMULA, site
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from specimens import FUNCTIONS, THREE, TWO

import mdcp
from mdcp.calibration import METHODS
from mdcp.errors import DataWarning, FormulaError, InputTypeError, StorageError
from mdcp.models import CLASSIFIERS, REGRESSORS


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fit.mdcp"


@pytest.fixture(scope="module")
def fit():
    return mdcp.regress(FORMULA, site(200, 0), model="linear")


def assert_same_answers(first, second, rows):
    before, after = (specimens.answers(each, rows) for each in (first, second))
    for name in before:
        pd.testing.assert_frame_equal(after[name], before[name], check_exact=True)
    assert repr(second) == repr(first)


def reloaded(fit, path):
    fit.save(path)
    return mdcp.load(path, FUNCTIONS)


@pytest.mark.filterwarnings("ignore::mdcp.errors.MdcpWarning")
@pytest.mark.parametrize("name", specimens.SPECIMENS)
def test_a_loaded_fit_is_the_same_in_every_way(name, path):
    fit, rows = specimens.make(name)
    again, saved = reloaded(fit, path), path.read_bytes()
    assert type(again) is type(fit)
    assert_same_answers(fit, again, rows)
    for call in (
        lambda each: each.glance(),
        lambda each: each.drift(rows),
        lambda each: each.next_measurement(rows[:5]),
        lambda each: each.predict(rows.iloc[0].to_dict()),
        lambda each: each.recalibrate(rows, adjust=True).predict(rows),
    ):
        pd.testing.assert_frame_equal(call(again), call(fit), check_exact=True)
    again.save(path)
    assert path.read_bytes() == saved


def test_the_specimens_have_every_model_and_method():
    options = [specimens.make(name)[0].predictor.options for name in specimens.SPECIMENS]
    assert {each.method for each in options} == set(METHODS)
    for call, models in [("regress", REGRESSORS), ("classify", CLASSIFIERS)]:
        assert {each.model for each in options if each.kind.call == call} == set(models)


AWKWARD = {
    "no predictor": lambda rows: ("y ~ 1", rows),
    "a constant and an empty column": lambda rows: (FORMULA, rows.assign(a=1.0, b=np.nan)),
    "few rows": lambda rows: (FORMULA, rows[:36]),
    "one outcome": lambda rows: (FORMULA, rows.assign(y=rows["y"].iloc[0])),
    "columns without names": lambda rows: (
        "y ~ .",
        rows[[*"aby"]].rename(columns={"a": 0, "b": 1}),
    ),
}


@pytest.mark.filterwarnings("ignore::mdcp.errors.MdcpWarning")
@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_fits_of_every_model_are_saved(case, path):
    for call, models, classes in [
        (mdcp.regress, REGRESSORS, None),
        (mdcp.classify, CLASSIFIERS, TWO),
    ]:
        formula, rows = AWKWARD[case](site(80, 0, classes=classes))
        for model in models:
            fit = call(formula, rows, model=model)
            assert reloaded(fit, path).predict(rows).equals(fit.predict(rows))


@pytest.mark.parametrize(
    "labels",
    [
        [False, True],
        np.array([3, 7], np.int8),
        [0.5, 1.5],
        pd.array(["a", "b"], "string"),
        pd.to_datetime(["2020-01-01", "2021-01-01"]),
        pd.cut([1, 5], [0, 2, 9]),
    ],
    ids=lambda labels: str(pd.Series(labels).dtype),
)
def test_labels_keep_their_type(labels, path):
    rows = site(200, 0, classes=[0, 1])
    rows["y"] = rows["sex"] = pd.Series(labels).array.take(rows["y"].to_numpy())
    fit = mdcp.classify(FORMULA, rows, model="lda", strata="sex")
    assert_same_answers(fit, reloaded(fit, path), rows)


def test_a_new_process_gets_the_same_answers_without_scikit_learn(path):
    fit = mdcp.regress(FORMULA, site(200, 0), model="quantile", imputer="iterative")
    fit.save(path)
    script = (
        "import mdcp, sys; print(mdcp.load(sys.argv[1]).predict({'a': 1})['upper'][0].hex());"
        "print('sklearn' in sys.modules)"
    )
    found = subprocess.check_output([sys.executable, "-c", script, path], text=True)
    assert found.split() == [fit.predict({"a": 1})["upper"][0].hex(), "False"]


@pytest.mark.parametrize(
    ("classes", "model"),
    [*((None, model) for model in REGRESSORS), *((THREE, model) for model in CLASSIFIERS)],
)
def test_no_value_of_a_training_row_is_in_the_file(classes, model, path):
    training, calibration = site(300, 0, classes=classes), site(100, 1, classes=classes)
    call = mdcp.regress if classes is None else mdcp.classify
    call(FORMULA, training, calibration=calibration, model=model).save(path)
    saved = path.read_bytes()

    def found(rows):
        values = rows.select_dtypes(float).drop(columns="w").to_numpy().ravel()
        values = values[~np.isnan(values)]
        return [x.tobytes() in saved or str(x)[:12].encode() in saved for x in values]

    assert not any(found(training))
    assert all(found(calibration))


def test_the_file_has_no_other_column_and_no_id(path):
    rows = site(300, 0).assign(id=lambda rows: "patient-" + rows["id"].astype(str), note="secret")
    mdcp.regress(FORMULA, rows, model="linear", groups="id").save(path)
    assert b"patient-" not in path.read_bytes()
    assert b"secret" not in path.read_bytes()


def test_indicator_columns_cost_nothing_for_a_calibration_row(path):
    def size(n_calibration):
        rows = site(600 + n_calibration, 0)
        rows["ward"] = pd.Categorical(np.arange(len(rows)) % 100)
        mdcp.regress("y ~ a + ward", rows[:600], calibration=rows[600:], model="linear").save(path)
        return path.stat().st_size

    assert size(1100) - size(100) < 1000 * 50


def test_a_loaded_fit_still_knows_the_table_that_it_was_split_from(fit, path):
    again = reloaded(fit, path)
    with pytest.warns(DataWarning, match="the model learned from"):
        again.recalibrate(site(200, 0))
    with pytest.warns(DataWarning, match="the fit was made from"):
        again.coverage(site(200, 0))


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ({"model": Ridge()}, "Ridge"),
        ({"model": "quantile", "imputer": SimpleImputer()}, "SimpleImp"),
    ],
)
def test_a_users_object_is_refused_by_name(options, name, path):
    fit = mdcp.regress(FORMULA, site(100, 0), **options)
    with pytest.raises(StorageError, match=f"{name}.*pickle"):
        fit.save(path)
    assert not os.listdir(path.parent)


def test_a_term_that_is_code_is_refused_by_name(path):
    fit = mdcp.regress("y ~ a.apply(lambda v: v + 1)", site(100, 0), model="linear")
    with pytest.raises(FormulaError, match=r"a\.apply.*pickle"):
        fit.save(path)


@pytest.mark.parametrize("formula", ["y ~ bend(a)", "bend(y) ~ a"])
def test_a_function_must_be_passed_again_and_be_the_same(formula, path):
    def bend(x):
        return np.arcsinh(x)

    fit = mdcp.regress(formula, site(100, 0), model="linear")
    fit.save(path)
    assert_same_answers(fit, mdcp.load(path, {"bend": bend}), site(9, 1))
    with pytest.raises(StorageError, match=r"functions=\{'bend': bend\}"):
        mdcp.load(path)
    with pytest.raises(StorageError, match=r"'bend\(.\)' gives other values"):
        mdcp.load(path, {"bend": lambda x: 1.01 * bend(x)})


@pytest.mark.parametrize(
    ("owner", "step", "error"),
    [
        (zipfile.ZipFile, "writestr", KeyboardInterrupt()),
        (os, "fsync", OSError(28, "No space left on device")),
        (os, "replace", PermissionError(13, "Permission denied")),
    ],
)
def test_a_failed_save_leaves_the_old_file_and_no_other(fit, path, monkeypatch, owner, step, error):
    def fail(*_):
        raise error

    path.write_bytes(b"the old file")
    monkeypatch.setattr(owner, step, fail)
    with pytest.raises(type(error)):
        fit.save(path)
    assert path.read_bytes() == b"the old file"
    assert os.listdir(path.parent) == [path.name]


@pytest.mark.skipif(os.name != "posix", reason="needs links and modes")
def test_saving_again_keeps_a_link_and_the_files_mode(fit, path):
    link = path.with_name("current")
    path.touch(0o600)
    link.symlink_to(path)
    fit.save(link)
    assert link.is_symlink()
    assert path.stat().st_mode & 0o777 == 0o600
    assert mdcp.load(str(path)).variables == fit.variables


def test_a_wrong_path_is_named(fit, path):
    with pytest.raises(FileNotFoundError, match=r"nowhere.+fit\.mdcp"):
        fit.save(path.parent / "nowhere" / path.name)
    with pytest.raises(FileNotFoundError, match=r"fit\.mdcp"):
        mdcp.load(path)
    for call in (fit.save, mdcp.load):
        with pytest.raises(StorageError, match="is a folder"):
            call(path.parent)
        with pytest.raises(InputTypeError, match="name of a file"):
            call(3)
