"""The metrics against scikit-learn, and their intervals by simulation."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from scipy.special import expit, logit, softmax
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

from mdcp.assessment import reliability
from mdcp.assessment.grouping import Grouping
from mdcp.assessment.performance import PROBABILITIES, LabelScores, NumberScores, Scored

Z = stats.norm.ppf(PROBABILITIES)[:, None]
ALIKE = Grouping([], [])


def table(scores, site=None, clusters=None, weights=None):
    n = len(scores.y)
    site = pd.Series(np.zeros(n, int) if site is None else site)
    clusters = None if clusters is None else pd.Series(clusters)
    scored = Scored(
        scores, np.zeros((n, 1), np.uint64), Grouping(["site"], [site], clusters, weights)
    )
    return scored.table([]).set_index(["site", "metric"])


def numbers(y, mean):
    return NumberScores.of(y, mean, mean + Z[0], mean + Z[-1], 0.9, mean + Z)


def labels(y, risk):
    return LabelScores(np.array(y, int), np.c_[1 - np.array(risk), risk])


def calibration(event, risk, w):
    odds = logit(risk)
    line = LogisticRegression(C=1e12, tol=1e-12, solver="newton-cholesky")
    return [
        optimize.brentq(lambda shift: w @ (event - expit(odds + shift)), -40, 40),
        line.fit(odds[:, None], event, w).coef_.item(),
    ]


@pytest.fixture(params=["plain", "weights", "clusters"])
def design(request):
    """The options of ``table`` for 400 rows, and the weight that each row should have."""
    rng = np.random.default_rng(0)
    site, w, ids = rng.integers(0, 3, 400), rng.lognormal(size=400), rng.integers(0, 90, 400)
    return {
        "plain": ({"site": site}, np.ones(400)),
        "weights": ({"site": site, "weights": w}, w),
        "clusters": ({"site": site, "weights": w, "clusters": ids}, w / np.bincount(ids)[ids]),
    }[request.param]


def test_metrics_of_numbers_equal_scikit_learns(design):
    (options, weight), rng = design, np.random.default_rng(1)
    means = rng.normal(size=400)
    outcomes = means + rng.standard_t(4, 400)
    for site, found in table(numbers(outcomes, means), **options).groupby("site"):
        y, mean, w = (v[options["site"] == site] for v in (outcomes, means, weight))
        pinball = [
            metrics.mean_pinball_loss(y, mean + z, alpha=p, sample_weight=w)
            for p, z in zip(PROBABILITIES, Z, strict=True)
        ]
        expected = [
            metrics.root_mean_squared_error(y, mean, sample_weight=w),
            metrics.mean_absolute_error(y, mean, sample_weight=w),
            metrics.r2_score(y, mean, sample_weight=w),
            20 * (pinball[0] + pinball[-1]),
            2 * np.mean(pinball),
        ]
        np.testing.assert_allclose(found["estimate"], expected)
        assert (found["n"] == len(y)).all()


@pytest.mark.parametrize("n_classes", [2, 4])
def test_metrics_of_labels_equal_scikit_learns(design, n_classes):
    (options, weight), rng = design, np.random.default_rng(2)
    signal = rng.normal(size=(400, n_classes)).round()  # with ties
    outcomes, risks = (signal + rng.gumbel(size=signal.shape)).argmax(1), softmax(signal, axis=1)
    for site, found in table(LabelScores(outcomes, risks), **options).groupby("site"):
        y, p, w = (v[options["site"] == site] for v in (outcomes, risks, weight))
        event, risk = (y, p[:, 1]) if n_classes == 2 else (y == p.argmax(1), p.max(1))
        squares = ((p - np.eye(n_classes)[y]) ** 2).sum(axis=1)
        expected = [
            metrics.roc_auc_score(
                y, risk if n_classes == 2 else p, multi_class="ovr", sample_weight=w
            ),
            np.average((event - risk) ** 2 if n_classes == 2 else squares, weights=w),
            metrics.log_loss(y, p, sample_weight=w),
            metrics.accuracy_score(y, p.argmax(1), sample_weight=w),
            *calibration(event, risk, w),
        ]
        np.testing.assert_allclose(found["estimate"], expected, atol=1e-6)


def test_accuracy_has_the_exact_binomial_interval():
    found = table(labels([1] * 17 + [0] * 3, [0.8] * 20)).loc[(0, "accuracy")]
    limits = stats.binomtest(17, 20).proportion_ci()
    assert found[["conf_low", "conf_high"]].tolist() == pytest.approx(list(limits))


@pytest.mark.parametrize("kind", ["numbers", "labels"])
@pytest.mark.parametrize(("size", "spread"), [(1, 0), (5, 0), (1, 0.7)])
def test_intervals_hold_the_true_value_95_times_in_100(kind, size, spread):
    """Each of 400 sites is a repeat of 120 clusters. All of them together give the true value."""
    rng, n = np.random.default_rng(3), 400 * 120 * size

    def normal():
        return (2 * rng.normal(size=n // size).repeat(size) + rng.normal(size=n)) / np.sqrt(5)

    x, noise = normal(), normal()
    scores = labels(x > noise, expit(x + 0.3)) if kind == "labels" else numbers(x + noise, x)
    clusters = np.arange(n) // size
    found = table(scores, clusters // 120, clusters, rng.lognormal(0, spread, n))
    truth = np.tile(table(scores)["estimate"], 400)
    held = ((found["conf_low"] <= truth) & (truth <= found["conf_high"])).groupby("metric").mean()
    assert held.between(0.91, 0.985).all(), held


def test_a_mean_loss_has_students_interval_on_the_log_scale():
    errors = np.array([1.0, 1.1, 1.3, 1.4])
    found = table(numbers(errors, np.zeros(4))).loc[(0, "mae")]
    factor = np.exp(stats.t.ppf(0.975, 3) * stats.sem(errors) / 1.2)
    assert found[:3].tolist() == pytest.approx([1.2, 1.2 / factor, 1.2 * factor])


def test_an_auc_from_a_single_event_says_little():
    found = table(labels(np.arange(1000) == 800, np.arange(1, 1001) / 1001)).loc[(0, "auc")]
    assert found["estimate"] == pytest.approx(800 / 999) and found["conf_low"] < 0.05


def test_few_rows_leave_room_for_events_that_they_do_not_show():
    calm = table(labels([0] * 20, np.linspace(0.04, 0.06, 20))).loc[0]
    assert calm.loc["brier", "conf_high"] > 0.05 * 0.95
    assert calm.loc["log_loss", "conf_high"] > stats.entropy([0.05, 0.95])
    inside = table(numbers(np.linspace(-1, 1, 20), np.zeros(20))).loc[(0, "interval_score")]
    assert inside["conf_high"] > 40 * stats.norm.pdf(Z[0].item()) > inside["estimate"]


def test_what_a_group_cannot_tell_is_nan():
    site = ["one row", "one class", "one class", *["apart"] * 6]
    risk = [0.3, 0.2, 0.4, 0.1, 0.2, 0.3, 0.6, 0.7, 0.8]
    found = table(labels([1, 0, 0, 0, 0, 0, 1, 1, 1], risk), site)
    absent = found[found["estimate"].isna()].reset_index().groupby("site")["metric"].agg(list)
    three = ["auc", "calibration_intercept", "calibration_slope"]
    assert absent.to_dict() == {"apart": three[2:], "one class": three, "one row": three}
    assert found.loc[("apart", "auc")].tolist() == pytest.approx([1, 0.025 ** (1 / 3), 1, 6])
    assert found.loc[("one row", "brier")].isna().tolist() == [False, True, True, False]
    equal = table(numbers(np.full(7, 0.1), np.zeros(7)))["estimate"][0]
    assert np.isnan(equal["r2"]) and equal["rmse"] == pytest.approx(0.1)


def test_extreme_values_give_finite_metrics():
    y, mean = np.random.default_rng(4).normal(size=(2, 50))
    huge, plain = (table(numbers(scale * y, scale * mean)).loc[0] for scale in (1e200, 1))
    np.testing.assert_allclose(huge.loc["rmse"][:3] / 1e200, plain.loc["rmse"][:3])
    np.testing.assert_allclose(huge.loc["r2"], plain.loc["r2"])
    event, risk = np.array([0, 1, 0, 1, 1, 0, 1]), np.array([0, 0, 0.2, 0.5, 1, 1, 0])
    found = table(labels(event, risk))["estimate"].tolist()
    eps = np.finfo(float).eps
    assert found[2] == pytest.approx(metrics.log_loss(event, risk))
    assert found[4:] == pytest.approx(calibration(event, risk.clip(eps, 1 - eps), np.ones(7)))


def test_a_label_that_the_fit_never_saw_has_probability_zero():
    found = table(LabelScores(np.array([-1]), np.array([[0.5, 0.3, 0.2]])))["estimate"][0]
    assert found[["brier", "accuracy"]].tolist() == pytest.approx([1.38, 0])


def test_binned_risks_equal_a_groupby():
    rng = np.random.default_rng(5)
    rows = pd.DataFrame({"risk": rng.random(500), "y": rng.integers(0, 2, 500)})
    scores = labels(rows["y"], rows["risk"])
    found = reliability.of_risks(scores.y, scores.probabilities, pd.Index(["no", "yes"]), ALIKE)
    expected = rows.groupby(pd.qcut(rows["risk"], 10), observed=True).mean()
    np.testing.assert_allclose(found[["predicted", "observed"]], expected)
    limits = stats.binomtest(round(50 * found["observed"][0]), 50).proportion_ci()
    assert found.iloc[0][["conf_low", "conf_high"]].tolist() == pytest.approx(list(limits))
    assert set(found["class"]) == {"yes"}


def test_true_quantiles_of_a_count_lie_on_the_diagonal_and_false_ones_do_not():
    y = np.random.default_rng(6).poisson(1, 4000)
    true, low = (
        reliability.of_quantiles(
            y, stats.poisson.ppf(PROBABILITIES, mean)[:, None] + 0 * y, PROBABILITIES, ALIKE
        )
        for mean in (1, 0.3)
    )
    np.testing.assert_allclose(true["observed"], PROBABILITIES, atol=0.02)
    assert low["observed"][13] == pytest.approx(np.mean(y == 0))
    assert low["conf_high"][13] < PROBABILITIES[13]
