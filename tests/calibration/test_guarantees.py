"""Each guarantee by seeded simulation.

A level is met if it is within three standard errors, and never more than 0.02 short.
"""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import mdcp
from mdcp.datasets import gaussian_oracle, make_gaussian_regression

pytestmark = pytest.mark.filterwarnings("ignore::mdcp.errors.MdcpWarning")


def simulate(n_train, n_cal, repeats, data=None, change=None, n_test=1000, **options):
    runs = []
    for seed in range(repeats):
        rows = make_gaussian_regression(n_train + n_cal + n_test, random_state=seed, **data or {})
        train, cal, test = rows[:n_train], rows[n_train:-n_test], rows[-n_test:]
        test = change(test, seed) if change else test
        fit = mdcp.regress("y ~ .", train, **({"calibration": cal} if n_cal else {}), **options)
        oracle = gaussian_oracle(test)
        runs.append(fit.augment(test).assign(seed=seed, best=oracle.upper - oracle.lower))
    return pd.concat(runs).eval("covered = lower <= y <= upper\nwidth = upper - lower")


def coverage(runs):
    """The coverage, and three standard errors of it over the repeats."""
    mean = runs["covered"].mean()
    by_seed = (runs["covered"] - mean).groupby(runs["seed"]).sum()
    return mean, 3 * np.sqrt((by_seed**2).sum()) / len(runs)


def assert_valid(runs, level=0.9, most=1.0):
    mean, slack = coverage(runs)
    slack = min(slack, 0.02)
    assert level - slack <= mean <= most + slack


def worst_mask(test, seed):
    complete = make_gaussian_regression(len(test), missing=0, random_state=1000 + seed)
    return complete.assign(**{f"x{j}": np.nan for j in range(1, 11) if j != 3})


@pytest.mark.parametrize(
    ("sizes", "data", "widest"),
    [
        ((500, 250, 40), {}, 1.13),
        ((500, 250, 40), {"missing": 0.4}, 1.17),
        ((2000, 1000, 8), {"d": 30}, 1.27),
    ],
    ids=["paper", "heavy", "wide"],
)
def test_the_default_is_valid_finite_and_near_the_oracle(sizes, data, widest):
    runs = simulate(*sizes, data)
    assert_valid(runs)
    for _, rows in runs.groupby("n_missing"):
        if len(rows) > 400:
            assert_valid(rows)
    assert runs["width"].mean() <= widest * runs["best"].mean()


@pytest.mark.parametrize(("method", "most"), [("auto", 0.95), ("exact", 0.91), ("nested", 1.0)])
def test_the_worst_mask_is_covered(method, most):
    assert_valid(
        simulate(500, 1000, 15, change=worst_mask, n_test=300, method=method, model="linear"),
        most=most,
    )


def test_split_cqr_fails_as_gaps_grow_where_exact_holds_and_nested_is_conservative():
    runs = {
        method: simulate(500, 250, 12, None, worst_mask, 200, model="quantile", method=method)
        for method in ("split", "exact")
    }
    assert sum(coverage(runs["split"])) < 0.9
    assert_valid(runs["exact"], most=0.91)
    nested = simulate(500, 250, 5, model="quantile", method="nested", n_test=300)
    assert np.subtract(*coverage(nested)) > 0.9


@pytest.mark.parametrize("method", ["auto", "mondrian", "weighted"])
def test_informative_gaps(method):
    runs = simulate(1000, 1000, 20, {"d": 3, "informative": True}, method=method, model="linear")
    assert_valid(runs)
    assert_valid(runs[runs["x1"].isna()])


def test_weighting_mends_exact_where_patterns_are_rare():
    def lacking_x1(method):
        runs = simulate(4000, 2000, 6, {"informative": True}, method=method, model="linear")
        return runs[runs["x1"].isna()]

    assert sum(coverage(lacking_x1("exact"))) < 0.85
    weighted = lacking_x1("weighted")
    assert weighted["covered"].mean() >= 0.88
    assert weighted["width"].mean() < 1.5 * weighted["best"].mean()


def test_auto_is_marginally_valid_when_rare_gaps_mark_the_outliers():
    runs = []
    for seed in range(25):
        rng, rows = (
            np.random.default_rng(seed),
            make_gaussian_regression(1000, 12, 0, random_state=seed),
        )
        wild = rng.random(1000) < 0.25
        x = rows.drop(columns="y").mask(wild[:, None] & (rng.random((1000, 12)) < 0.3))
        rows = x.assign(y=rows["y"] + 30 * wild * rng.normal(size=1000))
        # The training rows are clean, so the model knows nothing of this.
        clean = make_gaussian_regression(200, 12, 0, random_state=seed + 99)
        for method in ("auto", "exact"):
            fit = mdcp.regress(
                "y ~ .", clean, calibration=rows[:300], model="linear", method=method
            )
            runs.append(fit.augment(rows[300:]).assign(seed=seed, method=method))
    runs = pd.concat(runs).eval("covered = lower <= y <= upper")
    assert_valid(runs.query("method == 'auto'"))
    assert sum(coverage(runs.query("method == 'exact'"))) < 0.85


def test_auto_is_finite_and_valid_with_the_fewest_rows():
    runs = simulate(50, 9, 150, {"missing": 0.4}, n_test=50, model="linear")
    assert np.isfinite(runs["width"]).all()
    assert_valid(runs)


@pytest.mark.parametrize("method", ["auto", "exact", "nested_star"])
def test_folds_cover_a_small_study(method):
    runs = simulate(150, 0, 15, {"d": 4}, n_test=300, folds=5, method=method, model="linear")
    assert_valid(runs, most=0.96)
    assert_valid(runs.query("n_missing >= 2"))


@pytest.mark.parametrize("model", ["auto", "boosting"])
def test_a_variable_that_training_never_lacked_may_be_blanked(model):
    runs = simulate(
        400, 200, 15, {"d": 4, "missing": 0}, lambda t, _: t.assign(x4=np.nan), model=model
    )
    assert_valid(runs, most=0.91)


def clustered(n_groups, rng):
    # Large groups are quiet, so counting rows would make the intervals too short.
    sizes = rng.choice([1, 12], n_groups)
    ids = np.repeat(np.arange(n_groups), sizes)
    rows = make_gaussian_regression(len(ids), 3, random_state=rng)
    effect = rng.normal(size=n_groups) * np.where(sizes == 1, 5, 0.5)
    return rows.assign(id=ids, y=rows["y"] + effect[ids])


@pytest.mark.parametrize("method", ["auto", "split", "exact", "mondrian"])
def test_groups_cover_new_groups(method):
    runs = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        fit = mdcp.regress("y ~ .", clustered(300, rng), groups="id", model="linear", method=method)
        runs.append(fit.augment(clustered(300, rng).drop_duplicates("id")).assign(seed=seed))
    assert_valid(pd.concat(runs).eval("covered = lower <= y <= upper"), 0.9, most=0.97)


@pytest.mark.parametrize("method", ["auto", "split", "exact"])
def test_weights_cover_the_target_population(method):
    runs = []
    for seed in range(15):
        rng, rows = (
            np.random.default_rng(seed),
            make_gaussian_regression(4000, 3, random_state=seed),
        )
        noisy = rng.random(4000) < 0.5
        rows = rows.assign(y=rows["y"] + 6 * noisy * rng.normal(size=4000), w=np.where(noisy, 5, 1))
        drawn = rows[:3000][rng.random(3000) < 1 / rows["w"][:3000]]
        fit = mdcp.regress("y ~ .", drawn, weights="w", model="linear", method=method)
        runs.append(fit.augment(rows[3000:]).assign(seed=seed))
    assert_valid(pd.concat(runs).eval("covered = lower <= y <= upper"), most=0.93)


def labelled(n, seed):
    rows = make_gaussian_regression(n, 4, 0.25, random_state=seed)
    chance = expit(rows["y"] - 8)
    return rows.assign(y=np.random.default_rng(seed + 1).random(n) < chance)


def label_runs(repeats=30, **options):
    runs = []
    for seed in range(0, 2 * repeats, 2):
        rows = labelled(3000, seed)
        runs.append(
            mdcp.classify("y ~ .", rows[:1500], **options).augment(rows[1500:]).assign(seed=seed)
        )
    runs = pd.concat(runs)
    return runs.assign(covered=np.where(runs["y"], runs["in_set_True"], runs["in_set_False"]))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"method": "exact", "score": "aps"},
        {"method": "nested"},
        {"method": "weighted"},
        {"folds": 3},
    ],
    ids=str,
)
def test_label_sets_cover_each_pattern(options):
    runs = label_runs(level=0.95, **{"model": "logistic", **options} if options else {})
    assert runs["set_size"].min() == 1 and runs["set_size"].mean() < 1.6
    # The rarest patterns have too few rows to be judged alone, so they are judged together.
    rare = runs.groupby("pattern")["covered"].transform("size") < 1000
    assert rare.any()
    for _, rows in runs.groupby(runs["pattern"].mask(rare, "rare")):
        assert_valid(rows, 0.95)


def test_by_class_covers_the_rare_class():
    assert sum(coverage(label_runs(model="logistic").query("y"))) < 0.9
    for _, rows in label_runs(model="logistic", by_class=True).groupby("y"):
        assert_valid(rows)
        # Returning both labels would cover too.
        assert rows["set_size"].mean() < 1.6
