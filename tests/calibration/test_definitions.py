"""Each method, through the public calls, against its row-by-row definition."""

import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose
from reference import Band, Centroids, table

import mdcp

pytestmark = pytest.mark.filterwarnings("ignore::mdcp.errors.InfiniteBoundWarning")

METHODS = ["split", "mondrian", "exact", "nested", "nested_star"]
PAIR = {"model": (Band(-1), Band(1)), "imputer": None}


def xy(frame):
    return frame.filter(regex="^x").to_numpy(), frame["y"].to_numpy()


def bands(frame):
    return [Band(side).fit(*xy(frame)) for side in (-1, 1)]


def assert_intervals(result, expected):
    expected = np.array(expected)
    assert np.isfinite(expected[:, 0]).any()
    assert_allclose(result[["lower", "upper", "n_calibration"]], expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("d", "level"), [(4, 0.9), (4, 0.55), (63, 0.8), (64, 0.8), (65, 0.8), (129, 0.8)]
)
def test_intervals(method, d, level):
    train, cal, test = (table(n, d, 0.2, seed) for seed, n in enumerate([300, 99, 15]))
    fit = mdcp.regress("y ~ .", train, calibration=cal, method=method, level=level, **PAIR)
    pair = [bands(train)] * len(cal)
    expected = [reference.interval(method, row, *xy(cal), pair, level) for row in xy(test)[0]]
    assert_intervals(fit.predict(test), expected)


@pytest.mark.parametrize("max_extra", [0, 1, 9])
def test_max_extra(max_extra):
    train, cal, test = (table(n, 4, 0.3, seed) for seed, n in enumerate([100, 80, 12]))
    options = {"level": 0.6, "max_extra": max_extra}
    fit = mdcp.regress("y ~ .", train, calibration=cal, method="nested_star", **options, **PAIR)
    pair = [bands(train)] * len(cal)
    expected = [
        reference.interval("nested_star", r, *xy(cal), pair, **options) for r in xy(test)[0]
    ]
    assert_intervals(fit.predict(test), expected)


@pytest.mark.parametrize("method", METHODS)
def test_weights(method):
    rng = np.random.default_rng(0)
    train, cal, test = (
        table(n, 4, 0.2, seed).assign(w=rng.uniform(0.2, 3, n))
        for seed, n in enumerate([100, 90, 15])
    )
    fit = mdcp.regress(
        "y ~ .", train, calibration=cal, method=method, level=0.8, weights="w", **PAIR
    )
    pair, w = [bands(train)] * len(cal), cal["w"].to_numpy()
    expected = [
        reference.interval(method, row, *xy(cal), pair, 0.8, w, own)
        for row, own in zip(xy(test)[0], test["w"], strict=True)
    ]
    assert_intervals(fit.predict(test), expected)


@pytest.mark.parametrize("method", METHODS)
def test_a_groups_rows_share_one_unit_of_weight(method):
    train, cal, test = (table(n, 4, 0.15, seed) for seed, n in enumerate([100, 120, 15]))
    train["id"], cal["id"] = -1 - np.arange(100), np.sqrt(np.arange(120) * 15).astype(int)
    fit = mdcp.regress(
        "y ~ .", train, calibration=cal, method=method, level=0.8, groups="id", **PAIR
    )
    w = 1 / cal.groupby("id")["y"].transform("size").to_numpy()
    pair = [bands(train)] * len(cal)
    expected = [reference.interval(method, row, *xy(cal), pair, 0.8, w) for row in xy(test)[0]]
    assert_intervals(fit.predict(test), expected)


@pytest.mark.parametrize("method", METHODS)
def test_folds_are_cv_plus(method):
    data, test = table(80, 4, 0.2, 0), table(12, 4, 0.2, 1)
    fit = mdcp.regress("y ~ .", data, folds=3, method=method, level=0.8, **PAIR)
    held = fit.predictor.calibration.held_out
    fold = data["y"].map(dict(zip(held.rows.y, held.fold, strict=True))).to_numpy()
    assert sorted(np.bincount(fold)) == [26, 27, 27]
    pairs = [bands(data[fold != k]) for k in fold]
    result = fit.predict(test)
    assert_intervals(
        result,
        [reference.interval(method, r, *xy(data), pairs, 0.8, spare=0.5) for r in xy(test)[0]],
    )
    assert set(result["guarantee"]) == {"approximate"}


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("score", "by_class"), [("lac", False), ("aps", False), ("raps", False), ("lac", True)]
)
def test_label_sets(method, score, by_class):
    train, cal, test = (table(n, 4, 0.2, seed, classes=4) for seed, n in enumerate([200, 90, 15]))
    fit = mdcp.classify(
        "y ~ .", train, calibration=cal, model=Centroids(), imputer=None, method=method, level=0.8,
        score=score, by_class=by_class,
    )  # fmt: skip
    model = Centroids().fit(*xy(train))
    expected = [
        reference.label_set(method, row, *xy(cal), model, 0.8, score, by_class)
        for row in xy(test)[0]
    ]
    result = fit.predict(test)
    assert result.filter(like="in_set_").to_numpy().tolist() == expected
    assert_allclose(result.filter(like="prob_"), model.predict_proba(xy(test)[0]))


def test_auto():
    train, cal, test = (table(n, 70, 0.2, seed) for seed, n in enumerate([300, 130, 60]))
    fit = mdcp.regress("y ~ .", train, calibration=cal, **PAIR)
    (x, y), pair = xy(cal), [bands(train)] * len(cal)
    gaps = np.isnan(x)
    same = (gaps[:, None] == gaps).all(axis=2).sum(axis=1)
    # The ranking and the order of the donors are free choices; the rest is the definition.
    method = fit.predictor.calibration.method()
    donors = method.borrower.sample.position
    assert (np.diff(gaps[donors].sum(axis=1)) <= 0).all()
    expected, guarantees, n_grown = [], [], 0
    for row in xy(test)[0]:
        own = (gaps == np.isnan(row)).all(axis=1).sum()
        guarantees.append("pattern" if own >= 19 else "pattern_if_mcar")
        if own >= 19:
            expected.append(reference.interval("mondrian", row, x, y, pair, 0.9))
            continue
        grown = np.ones(70, bool)
        for v in method.ranking:
            before = (gaps <= grown).all(axis=1).sum()
            grown[v] = np.isnan(row[v])
            left = (gaps <= grown).all(axis=1).sum()
            grown[v] |= left < 19 or (left < 39 and 1 / left - 1 / before > method.setup.learned[v])
        core = (gaps == np.isnan(row) & (gaps.sum(axis=0) >= 19)).all(axis=1).sum()
        grown = np.isnan(row) if core >= 19 else grown
        n_grown += (grown != np.isnan(row)).any()
        used = donors[(gaps[donors] <= grown).all(axis=1)]
        used = used[:core] if core >= 19 else used
        used = used[: (len(used) + 1) // 10 * 10 - 1]
        hidden = np.where(grown, np.nan, row)
        low, high, n = reference.interval("exact", hidden, x[used], y[used], pair, 0.9)
        pooled = reference.interval("split", row, x[same <= 19], y[same <= 19], pair, 0.9)
        expected.append((min(low, pooled[0]), max(high, pooled[1]), n))
    result = fit.predict(test)
    assert_intervals(result, expected)
    assert list(result["guarantee"]) == guarantees
    assert len(set(guarantees)) == 2 and n_grown


def test_auto_borrows_from_the_same_pattern_when_a_variable_is_withheld():
    train, cal, test = table(100, 3, 0.2, 0), table(129, 3, 0, 1), table(5, 3, 0, 2)
    cal.loc[:28, "x0"], test["x0"], test["x1"] = np.nan, np.nan, np.nan
    pair = [bands(train)] * 29
    expected = [reference.interval("exact", row, *xy(cal[:29]), pair, 0.9) for row in xy(test)[0]]
    assert_intervals(mdcp.regress("y ~ .", train, calibration=cal, **PAIR).predict(test), expected)


def test_auto_takes_the_largest_score_of_a_short_pool():
    train, cal, test = table(100, 3, 0.2, 0), table(60, 3, 0, 1), table(1, 3, 0, 2)
    cal.loc[:2, "x0"], cal.loc[0, "y"], test["x1"] = np.nan, 50.0, np.nan
    low, high = bands(train)
    score = 50 - high.predict(xy(cal)[0][:1])[0]
    result = mdcp.regress("y ~ .", train, calibration=cal, **PAIR).predict(test)
    assert_allclose(result["upper"], high.predict(xy(test)[0]) + score)
    assert_allclose(result["lower"], low.predict(xy(test)[0]) - score)


def test_auto_hides_the_least_useful_variable_first():
    data = mdcp.datasets.make_gaussian_regression(4000, 10, 0.2)
    ranking = mdcp.regress("y ~ .", data, model="linear").predictor.calibration.method().ranking
    assert list(ranking[:2]) == [3, 1] and set(ranking[-4:]) == {4, 6, 8, 9}


def test_a_variables_worth_is_half_the_share_it_adds_to_the_variance():
    tables = [mdcp.datasets.make_gaussian_regression(800, 2, 0, random_state=s) for s in range(10)]
    # Given the other column, each has variance 0.36; the slopes are 1 and 2, the noise 1.
    fits = [mdcp.regress("y ~ .", data, model="linear") for data in tables]
    worth = np.mean([fit.predictor.trained.learned["auto"] for fit in fits], axis=0)
    assert_allclose(worth, [0.18, 0.72], rtol=0.3)


def test_weighted():
    train, cal, test = (
        mdcp.datasets.make_gaussian_regression(n, 3, informative=True, random_state=seed)
        for seed, n in enumerate([1500, 200, 40])
    )
    fit = mdcp.regress("y ~ .", train, calibration=cal, method="weighted", **PAIR)
    propensity, (low, high) = fit.predictor.trained.learned["weighted"], bands(train)
    assert list(propensity.variables) == [0]
    # The bands of the score are in normal scores, which rise with the band's own score.
    band = fit.predictor.trained.models[0].band
    beyond = propensity.score_edges - band.edge
    edges, expected = beyond * np.where(beyond > 0, band.spread, 2 * band.inward / band.edge), []
    for row in xy(test)[0]:
        chances = np.exp(propensity.tables[0] * np.isnan(row[0]))
        scores, weights = [], []
        for i, other, _ in reference.pairs("exact", row, xy(cal)[0]):
            y, a, b = cal["y"][i], low.predict(other[None])[0], high.predict(other[None])[0]
            scores.append(max(a - y, y - b))
            cell = 5 * (y > (a + b) / 2) + (edges < scores[-1]).sum()
            weights.append(chances[(propensity.forecast_edges < (a + b) / 2).sum(), cell])
        a, b = low.predict(row[None])[0], high.predict(row[None])[0]
        bound = chances[(propensity.forecast_edges < (a + b) / 2).sum()].max()
        q = reference.quantile(scores, 0.9, weights, bound)
        expected.append((a - q, b + q, len(scores)))
    assert_intervals(fit.predict(test), expected)


@pytest.mark.parametrize("method", [*METHODS, "auto", "weighted"])
def test_small_batches_change_nothing(method, monkeypatch):
    data, test = table(300, 4, 0.2, 0), table(150, 4, 0.2, 1)
    fit = mdcp.regress("y ~ .", data, method=method, **PAIR)
    expected = fit.predict(test)
    monkeypatch.setattr(type(fit.predictor.trained.models[0]), "batch_rows", 17)
    assert_allclose(fit.predict(test)[["lower", "upper"]], expected[["lower", "upper"]], atol=1e-12)


@pytest.mark.parametrize("method", ["auto", "exact", "nested"])
def test_an_estimator_gets_a_few_batches_not_one_per_pattern(method, monkeypatch):
    data = mdcp.datasets.make_gaussian_regression(1000)
    fit, calls, predict = mdcp.regress("y ~ .", data[:700], method=method, **PAIR), [], Band.predict
    monkeypatch.setattr(Band, "predict", lambda self, x: calls.append(1) or predict(self, x))
    assert fit.predict(data[700:])["pattern"].nunique() > 100
    assert len(calls) <= 6
