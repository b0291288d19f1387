"""The drift table: its figures, what it flags, and how often it cries wolf."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from mdcp import masks
from mdcp.assessment.drift import drift
from mdcp.errors import DataError
from mdcp.frames import Schema
from mdcp.frames.levels import Levels
from mdcp.frames.numbers import Numbers
from mdcp.models import Rows

SCHEMA = Schema(("weight", "cost", "site"), (Numbers(), Numbers(), Levels("abc")))


def table(n, rng):
    weight = rng.normal(80, 15, n)
    cost = (rng.random(n) < 0.05) * rng.lognormal(size=n)
    values = np.column_stack([weight, cost, rng.choice(3, n, p=[0.6, 0.3, 0.1])])
    values[rng.random(n) < np.where(weight > 85, 0.4, 0.05), 2] = np.nan
    values[rng.random(n) < 0.1, 0] = np.nan
    return values


def rows(values, **design):
    return Rows(values, masks.encode(np.isnan(values)), values, **design)


def plain(rng):
    return rows(table(100, rng)), rows(table(1000, rng))


def oversampled(rng):
    values = table(1000, rng)
    chance = np.where(np.isnan(values[:, 2]), 0.7, 0.15)
    kept = rng.random(1000) < chance
    return rows(values[kept], weights=1 / chance[kept]), rows(table(1000, rng))


def weighted(rng):
    return [rows(table(n, rng), weights=rng.lognormal(0, 1.2, n)) for n in (300, 600)]


def clustered(rng):
    people = [np.arange(n).repeat(rng.integers(1, 12, n)) for n in (60, 150)]
    return [rows(table(ids[-1] + 1, rng)[ids], groups=ids) for ids in people]


def clustered_without_ids(rng):
    before, now = clustered(rng)
    return before, replace(now, groups=None)


def sites(rng, n_new=6, effect=6):
    def draw(n):
        ids = np.arange(n).repeat(80)
        values = table(len(ids), rng)
        values[:, 0] += rng.normal(0, effect, n)[ids]
        return rows(values, groups=ids)

    return draw(8), draw(n_new)


@pytest.mark.parametrize(
    "draw", [plain, oversampled, weighted, clustered, clustered_without_ids, sites]
)
def test_at_most_one_table_in_twenty_is_flagged(draw):
    rng = np.random.default_rng(0)
    flagged = [(drift(SCHEMA, *draw(rng))["verdict"] == "shifted").any() for _ in range(150)]
    assert np.mean(flagged) <= 0.05


@pytest.mark.parametrize("draw", [plain, oversampled, weighted, clustered])
@pytest.mark.parametrize(
    ("factor", "change"), [(2.2, "values"), (np.nan, "gaps")], ids=["pounds", "gone"]
)
def test_a_changed_variable_is_named(draw, factor, change):
    before, now = draw(np.random.default_rng(1))
    now = rows(now.values * [factor, 1, 1], weights=now.weights, groups=now.groups)
    found = drift(SCHEMA, before, now).set_index("variable")
    assert found["change"].tolist() == ["gaps" if change == "gaps" else "", change, "", ""]
    assert (found["verdict"] == "shifted").equals(found["change"] != "")


def test_new_units_are_seen_at_one_new_site_if_sites_are_alike():
    before, now = sites(np.random.default_rng(1), n_new=1, effect=0)
    now = rows(now.values * [2.2, 1, 1], groups=now.groups)
    assert drift(SCHEMA, before, now)["change"].tolist() == ["", "values", "", ""]


def test_new_units_are_seen_behind_many_zeros():
    rng = np.random.default_rng(2)
    found = drift(SCHEMA, rows(table(400, rng)), rows(table(400, rng) * [1, 100, 1]))
    assert found["change"].tolist() == ["", "", "values", ""]


def test_a_level_that_grew_is_named():
    rng = np.random.default_rng(3)
    before, now = table(400, rng), table(400, rng)
    now[:150, 2] = now[:150, 2] * 0 + 2
    found = drift(SCHEMA, rows(before), rows(now)).iloc[3]
    assert (found["measure"], found["change"]) == ("share of c", "values")
    assert found["centre_now"] == pytest.approx(pd.Series(now[:, 2]).dropna().eq(2).mean())


def test_gaps_that_now_come_together_are_a_shift_of_patterns_alone():
    rng = np.random.default_rng(4)
    before, now = (np.nan_to_num(table(500, rng)) for _ in range(2))
    before[:100, 0] = before[100:200, 1] = now[:100, :2] = np.nan
    assert drift(SCHEMA, rows(before), rows(now))["verdict"].tolist() == ["shifted", *["ok"] * 3]


@pytest.mark.parametrize(("share", "verdict"), [(0.3, "ok"), (0.39, "shifted")])
def test_the_count_of_gaps_decides_where_every_pattern_is_rare(share, verdict):
    rng, schema = np.random.default_rng(8), Schema(tuple(map(str, range(26))), (Numbers(),) * 26)
    before, now = (np.where(rng.random((150, 26)) < each, np.nan, 1) for each in (0.3, share))
    assert drift(schema, rows(before), rows(now))["verdict"][0] == verdict


def test_figures_equal_the_plain_tests_and_means():
    rng = np.random.default_rng(5)
    before, now = table(300, rng), table(200, rng) + np.array([8, 0, 0])
    now[:12, 1] = np.nan
    found = drift(SCHEMA, rows(before), rows(now))
    x, z = (pd.Series(values[:, 0]).dropna() for values in (before, now))
    scaled = stats.ks_2samp(x, z).statistic / np.sqrt(1 / len(x) + 1 / len(z))
    fisher = stats.fisher_exact([[12, 188], [0, 300]], "greater").pvalue
    expected = 8 * np.array([stats.kstwobign.sf(scaled), 2 * fisher])
    np.testing.assert_allclose(found["p_value"][1:3], expected)
    np.testing.assert_allclose(found["missing_now"][1:], np.isnan(now).mean(axis=0))
    np.testing.assert_allclose(found["centre_before"][1:3], np.nanmean(before[:, :2], axis=0))


def test_rows_beyond_the_random_draw_add_no_evidence():
    rng = np.random.default_rng(7)
    before, now = table(200, rng), table(300, rng)
    now[:40, 0] = np.nan
    drawn = drift(SCHEMA, rows(before), rows(now))
    doubled = drift(SCHEMA, rows(before.repeat(2, axis=0)), rows(now), np.full(400, 0.5))
    assert drawn["p_value"][1] < 1
    pd.testing.assert_frame_equal(doubled, drawn)


def test_no_rows_are_refused():
    values = table(50, np.random.default_rng(6))
    with pytest.raises(DataError, match="no rows"):
        drift(SCHEMA, rows(values), rows(values[:0]))
