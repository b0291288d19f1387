"""A pickle opens in the version that made it, and any other names both."""

import copy
import pickle

import pandas as pd
import pytest
from sites import FORMULA, site

import mdcp
from mdcp.errors import StorageError

ROWS = site(200, 0)
X, LABELS = ROWS[list("abc")], ROWS["y"] > 0
MAKERS = {
    "fit": lambda: mdcp.regress(FORMULA, ROWS, model="linear"),
    "regressor": lambda: mdcp.ConformalRegressor(model="linear").fit(X, ROWS["y"]),
    "classifier": lambda: mdcp.PatternLDA().fit(X, LABELS),
}


@pytest.mark.parametrize("name", MAKERS)
def test_only_the_same_version_opens_a_pickle(name, monkeypatch):
    fitted, version = MAKERS[name](), mdcp.__version__
    stored = pickle.dumps(fitted)
    for again in (pickle.loads(stored), copy.deepcopy(fitted)):
        assert pd.DataFrame(again.predict(X)).equals(pd.DataFrame(fitted.predict(X)))
    monkeypatch.setattr(mdcp, "__version__", "7.1.0")
    with pytest.raises(StorageError, match=f"made by mdcp {version}, and this is mdcp 7.1.0"):
        pickle.loads(stored)


@pytest.mark.parametrize("name", ["fit", "regressor"])
def test_the_refusal_comes_before_a_class_that_has_moved(name):
    stored = pickle.dumps(MAKERS[name](), protocol=2)
    moved = stored.replace(b"mdcp.pipeline.", b"mdcp.gone.").replace(b"mdcp.scikit.", b"mdcp.gone.")
    with pytest.raises(ModuleNotFoundError):
        pickle.loads(moved)
    with pytest.raises(StorageError, match=r"made by mdcp 0\.0\.0"):
        pickle.loads(moved.replace(mdcp.__version__.encode(), b"0.0.0"))
