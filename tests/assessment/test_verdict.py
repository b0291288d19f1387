"""The verdict against scipy, and its size and power on simulated uniform scores."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from mdcp.assessment.coverage import Tables
from mdcp.assessment.grouping import Grouping
from mdcp.assessment.tally import Checked, Tally
from mdcp.assessment.verdict import Evidence, chance_so_few

TABLES = Tables([f"x{k}" for k in range(8)], 0.9, "mean_width")


def tally(covered, pattern=0, behind=1e6, shared=None, by=(), clusters=None, weights=None):
    def each(value):
        return np.broadcast_to(value, len(covered))

    rows = Checked(
        masks=each(pattern).astype(np.uint64)[:, None],
        covered=np.asarray(covered, bool),
        size=each(1.0),
        infinite=each(False),
        n_behind=each(behind),
        n_shared=each(behind if shared is None else shared),
        guarantee=each(0),
    )
    columns = [None if key is None else pd.Series(key) for key in dict(by).values()]
    clusters = None if clusters is None else pd.Series(clusters)
    return Tally.of(rows, Grouping(list(dict(by)), columns, clusters, weights))


def flagged(draw, repeats):
    """The share of simulated tables, of one group each, that are flagged."""
    rng = np.random.default_rng(5)
    verdicts = [TABLES.full(draw(rng))["verdict"].item() for _ in range(repeats)]
    return np.mean(np.array(verdicts) == "undercovers")


@pytest.mark.parametrize(("n", "behind"), [(1, 9), (40, 9), (40, 19), (40, 2499), (3000, 249)])
def test_the_chance_of_a_shortfall_is_beta_binomial(n, behind):
    covered, k = np.arange(n + 1.0), round(0.9 * (behind + 1))
    chance = chance_so_few(covered, np.full(n + 1, n), np.full(n + 1, behind), 0.9)
    expected = stats.betabinom.pmf(covered, n, k, behind + 1 - k).cumsum()
    np.testing.assert_allclose(chance, expected, rtol=1e-4, atol=1e-10)


def test_groups_too_small_to_be_flagged_take_no_share_of_the_false_alarms():
    for least in ([1e-9] * 10, [1e-9] * 10 + [0.1] * 500 + [0.01] * 50):
        assert Evidence(np.ones(len(least)), np.array(least)).bar() == 0.005


def test_too_few_means_that_no_coverage_could_be_flagged():
    pattern = np.repeat(np.arange(12), [200, 200, 9, 5, 4, 3, 3, 2, 2, 1, 1, 1])
    none, every = (
        tally(np.full(len(pattern), c), pattern, 19, by={"pattern": None}) for c in (0, 1)
    )
    assert TABLES.full(none)["verdict"].tolist() == ["undercovers"] * 7 + ["too_few"] * 5
    assert TABLES.full(every)["verdict"].tolist() == ["ok"] * 7 + ["too_few"] * 5
    shown = TABLES.excerpt(none, 3)
    assert (shown.n_groups, shown.n_judged, shown.n_rows_judged, shown.n_flagged) == (12, 7, 424, 7)
    assert shown.table.iloc[-1][["pattern", "n"]].tolist() == ["(9 other patterns)", 22]


def test_a_row_weighs_one_over_the_size_of_its_whole_cluster():
    rng = np.random.default_rng(1)
    rows = pd.DataFrame(
        {"id": rng.zipf(1.5, 600), "pattern": rng.choice(3, 600, p=[0.6, 0.3, 0.1])}
    )
    rows = rows.assign(covered=rng.random(600) < 0.8, w=rng.lognormal(size=600))

    def of(part):
        options = {"clusters": part["id"].to_numpy(), "weights": part["w"].to_numpy()}
        return tally(part["covered"], part["pattern"], by={"pattern": None}, **options)

    mass = rows["w"] / rows.groupby("id")["id"].transform("size")
    expected = (mass * rows["covered"]).groupby(rows["pattern"]).sum()
    table = TABLES.full(of(rows))
    np.testing.assert_allclose(table["coverage"], expected / mass.groupby(rows["pattern"]).sum())
    # Clusters straddle the parts.
    parts = Tally.join([of(rows[:100]), of(rows[100:450]), of(rows[450:])])
    pd.testing.assert_frame_equal(TABLES.full(parts), table)


def test_heavy_rows_that_miss_more_often_raise_no_false_alarms():
    """The weighted coverage is 0.9. Kish's count of trials alone flags too many of these groups."""
    rng = np.random.default_rng(2)
    z = rng.normal(size=(600, 1000))
    covered = 0.8 * rng.normal(size=z.shape) + 0.6 * (z - 1) < stats.norm.ppf(0.9)
    draws = (tally(hit, weights=np.exp(log)) for hit, log in zip(covered, z, strict=True))
    assert flagged(lambda _: next(draws), 300) <= 0.05

    def short(rng):
        return tally(rng.random(1000) < 0.83, weights=rng.lognormal(size=1000))

    assert flagged(short, 40) >= 0.85


def test_misses_on_heavy_rows_discount_the_calibration_rows_too():
    coverage, trials, most, behind = np.array([[0.85], [500], [1000], [400]])
    found = Evidence.of(coverage, trials, most, behind, 0.9).chance
    assert found == pytest.approx(stats.betabinom.cdf(425, 500, 0.9 * 201, 0.1 * 201))


def test_clusters_that_miss_together_are_one_trial_each():
    def draw(coverage):
        ids = np.arange(100).repeat(10)
        return lambda rng: tally((rng.random(100) < coverage)[ids], clusters=ids)

    assert flagged(draw(0.9), 150) <= 0.06
    assert flagged(draw(0.76), 40) >= 0.9


@pytest.mark.parametrize(("n_thresholds", "shared", "short"), [(1, 19, 0.7), (16, np.inf, 0.9)])
def test_thresholds_of_their_own_average_out_and_shared_ones_do_not(n_thresholds, shared, short):
    """Sixteen patterns behind 19 rows each. The method is exact, so about 5% are flagged."""

    def draw(factor):
        pattern = np.arange(1600) % 16

        def table(rng):
            true = factor * rng.beta(18, 2, n_thresholds)[pattern % n_thresholds]
            return tally(rng.random(1600) < true, pattern, 19, shared)

        return table

    assert 0.01 <= flagged(draw(1), 200) <= 0.08
    assert flagged(draw(short), 40) >= 0.85


def test_one_rare_pattern_cannot_lean_on_the_pool():
    covered = np.arange(2000) % 100 < 82
    one, many = (tally(covered, pattern, 19, 200) for pattern in (1, np.arange(2000) // 10))
    assert [TABLES.full(each)["verdict"].item() for each in (one, many)] == ["ok", "undercovers"]
