"""Copied rows are found, and ties that chance explains are not."""

import io

import numpy as np
import pandas as pd
import pytest

from mdcp.frames.copies import Fingerprints, copies, shared_rows


def measured(n, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "x": np.where(rng.random(n) < 0.2, np.nan, rng.normal(size=n)),
            "age": rng.integers(18, 80, n),
            "site": rng.choice(["a", "b", None], n),
            "day": pd.Timestamp("2020") + pd.to_timedelta(rng.integers(0, 99, n), "D"),
            "y": rng.normal(size=n),
        }
    )


def binary(n, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).random((n, 4)) < 0.3).add_prefix("x")


def symptoms(n, seed=0):
    """Each disease has its usual 25 signs, so ties far outnumber those of independent columns."""
    rng, usual = np.random.default_rng(seed), np.random.default_rng(99).integers(0, 3, (15, 25))
    signs = usual[rng.integers(0, 15, n)]
    return pd.DataFrame((signs + (rng.random(signs.shape) < 0.06)) % 3).add_prefix("x")


def rounded(n, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, 1)) + 0.5 * rng.normal(size=(n, 3))
    return pd.DataFrame(x.round(1)).add_prefix("x")


def mostly_gaps(n, seed=0):
    rng = np.random.default_rng(seed)
    x = np.where(rng.random((n, 1)) < 0.05, np.nan, rng.normal(size=(n, 8)))
    return pd.DataFrame(x).add_prefix("x").assign(y=rng.integers(0, 20, n))


DISCRETE = [binary, symptoms, rounded, mostly_gaps]


def arrays(table):
    values = table.to_numpy(float)
    return values[:, :-1], values[:, -1]


@pytest.mark.parametrize(
    "origin",
    [
        np.tile(np.arange(300), 2),
        np.random.default_rng(0).integers(0, 300, 300),
        np.append(np.arange(300), np.arange(15).repeat(10)),
        np.append(np.arange(300), [3, 4, 5]),
    ],
    ids=["pasted", "bootstrap", "oversampled", "a few"],
)
def test_units_are_the_original_rows(origin):
    table = measured(300).iloc[origin].assign(unused=np.arange(len(origin)))
    names = list(table)[:-1]
    np.testing.assert_array_equal(copies(table, names), pd.factorize(origin)[0])
    assert copies(table, names, np.unique(origin, return_index=True)[1]) is None


@pytest.mark.parametrize("make", [measured, *DISCRETE])
@pytest.mark.parametrize("n", [60, 400, 3000])
def test_chance_ties_are_no_copies(make, n):
    for seed in range(5):
        table, fresh = make(n, seed), make(n // 2, seed + 10)
        assert copies(table, list(table)) is None
        assert shared_rows(table, fresh, list(table)) is None


@pytest.mark.parametrize("make", [symptoms, rounded])
def test_a_discrete_table_pasted_twice_falls_into_pairs(make):
    table = pd.concat([make(500)] * 2)
    units = copies(table, list(table))
    assert (np.bincount(units) == 2).all()
    assert (table.groupby(units).nunique() == 1).all(axis=None)


def test_rows_of_gaps_stay_single_among_copies():
    table = mostly_gaps(1000)
    table = pd.concat([table, table.dropna()[:200]])
    units = copies(table, list(table))
    assert units.max() + 1 == 1000


@pytest.mark.parametrize("size", [4, 150])
@pytest.mark.parametrize(
    "store",
    [
        lambda rows: rows,
        lambda rows: rows.astype({"x": "float32", "age": "Float64", "site": "category"}),
        lambda rows: pd.read_csv(io.StringIO(rows.to_csv(index=False)), dtype={"age": str}),
    ],
)
def test_shared_rows_are_found_however_they_were_stored(store, size):
    table = measured(400)
    calibration = store(pd.concat([measured(50, 1), table[100 : 100 + size]], ignore_index=True))
    found = shared_rows(table, calibration, list(table), np.arange(50, 400))
    assert np.flatnonzero(found).tolist() == list(range(50, 50 + size))


def test_discrete_rows_are_known_by_their_index():
    table = binary(600)
    calibration = table.sample(100, random_state=0)
    found = shared_rows(table, calibration, list(table))
    np.testing.assert_array_equal(found, table.index.isin(calibration.index))


def test_halves_of_a_sorted_table_share_nothing():
    table = binary(2000).sort_values(["x0", "x1", "x2", "x3"])
    halves = [table[k::2].reset_index(drop=True) for k in (0, 1)]
    assert shared_rows(*halves, list(table)) is None


def test_discrete_rows_without_their_index_are_taken_out_one_for_one():
    table = symptoms(600)
    calibration = table[400:].reset_index(drop=True)
    left = table[~shared_rows(table, calibration, list(table))]
    assert sorted(map(tuple, left.to_numpy())) == sorted(map(tuple, table[:400].to_numpy()))


@pytest.mark.parametrize("make", DISCRETE)
def test_fingerprints_know_their_table_and_no_other(make):
    table = make(600)
    record = Fingerprints.of(*arrays(table))
    assert record.found_in(*arrays(table[::-1].astype("float32")))
    assert not any(record.found_in(*arrays(make(600, seed))) for seed in range(1, 30))


@pytest.mark.parametrize("n", [600, 50_000])
def test_fingerprints_notice_a_part(n):
    table = mostly_gaps(n).dropna()
    record = Fingerprints.of(*arrays(table))
    assert record.found_in(*arrays(pd.concat([table[:60], mostly_gaps(300, 1)])))
