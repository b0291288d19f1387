"""Label sets, their p-values, and risks."""

import numpy as np
import pandas as pd
import pytest
import reference
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from reference import Centroids, table
from scipy.special import expit
from sklearn.isotonic import IsotonicRegression

import mdcp
from mdcp.calibration import METHODS
from mdcp.outcomes.label_scores import candidate_scores, scores_of

pytestmark = pytest.mark.filterwarnings("ignore::mdcp.errors.InfiniteBoundWarning")


@given(st.integers(0, 2**32), st.sampled_from(["lac", "aps", "raps"]))
def test_scores_equal_their_definition_with_ties(seed, kind):
    chances = np.random.default_rng(seed).integers(0, 4, (6, 5)) + np.eye(6, 5)
    chances /= chances.sum(axis=0)
    expected = [
        [reference.label_score(kind, row, label) for row in chances.T] for label in range(6)
    ]
    candidates = candidate_scores(kind, chances)
    assert_allclose(candidates, expected, atol=1e-12)
    for label in range(6):
        assert (candidates[label] <= scores_of(kind, chances, label)).all()
        assert_allclose(scores_of(kind, chances, label), expected[label], atol=1e-12)


@pytest.mark.parametrize(
    "options",
    [*({"method": m} for m in METHODS), {"folds": 3}, {"by_class": True}, {"score": "raps"}],
    ids=str,
)
def test_a_set_is_the_labels_with_p_above_alpha_and_the_likeliest(options):
    fit, new = (
        mdcp.classify("y ~ .", table(700, 4, 0.2, 0, 3), model="lda", **options),
        table(150, 4, 0.2, 1),
    )
    p = fit.p_values(new).filter(regex="^p_").to_numpy()
    for level in (0.6, 0.8):
        result, expected = fit.predict(new, level), p > 1 - level
        rows = ~expected.any(axis=1) if "by_class" in options else np.ones(len(new), bool)
        expected[rows, result["prediction"].to_numpy()[rows]] = True
        assert (result.filter(like="in_set_").to_numpy() == expected).all()


def rare_disease(n, seed):
    rng = np.random.default_rng([seed, 8])
    x = rng.normal(size=(n, 2))
    risk = expit(2.5 * x[:, 0] - 5)
    return pd.DataFrame(
        {
            "a": x[:, 0],
            "b": np.where(x[:, 1] > 1, np.nan, x[:, 1]),
            "risk": risk,
            "y": rng.random(n) < risk,
        }
    )


def test_by_class_gives_true_cases_a_one_label_answer():
    fit = mdcp.classify("y ~ a + b", rare_disease(8000, 0), model="logistic", by_class=True)
    result = fit.augment(rare_disease(20_000, 1))
    cases, others = result[result["y"]], result[~result["y"]]
    assert cases["in_set_True"].mean() > 0.86 and others["in_set_False"].mean() > 0.88
    assert (cases["in_set_True"] & (cases["set_size"] == 1)).mean() > 0.6
    assert result["set_size"].min() == 1


@pytest.mark.parametrize("by_class", [False, True])
def test_a_risk_has_the_venn_abers_pair_of_its_own_pattern(by_class):
    train, cal, new = (table(n, 2, 0.3, seed, classes=3) for seed, n in enumerate([200, 400, 12]))
    fit = mdcp.classify(
        "y ~ .", train, calibration=cal, model=Centroids(), imputer=None, by_class=by_class
    )
    theirs, found = fit.augment(cal), fit.probability(new, of=2)
    for i, row in fit.predict(new).iterrows():
        own = theirs[theirs["pattern"] == row["pattern"]]
        x = [*own["prob_2"], row["prob_2"]]
        pair = [
            IsotonicRegression().fit(x, [*(own["y"] == 2), hit]).predict(x[-1:])[0]
            for hit in (0, 1)
        ]
        assert_allclose(found.loc[i, ["probability_low", "probability_high"]].astype(float), pair)
        assert found.loc[i, "probability"] == pytest.approx(np.clip(row["prob_2"], *pair))
        assert found.loc[i, "n_calibration"] == len(own)


@pytest.mark.parametrize("options", [{}, {"method": "nested"}, {"method": "weighted"}], ids=str)
def test_risks_mend_a_model_from_another_population(options):
    train = rare_disease(2000, 0)
    train = pd.concat([train[train["y"]], train[~train["y"]][:150]])
    fit = mdcp.classify(
        "y ~ a + b", train, calibration=rare_disease(3000, 1), model="logistic", **options
    )
    new = rare_disease(500, 2)
    assert (fit.predict(new)["prob_True"] - new["risk"]).abs().mean() > 0.1
    assert (fit.probability(new, of=True)["probability"] - new["risk"]).abs().mean() < 0.025


def test_ordered_labels_give_sets_without_holes():
    rng = np.random.default_rng(0)
    grades = ["none", "mild", "severe"]
    data = pd.DataFrame(
        {"x": rng.normal(size=900), "y": rng.choice(grades, 900, p=[0.46, 0.04, 0.5])}
    )
    data.loc[data["x"] > 1, "y"] = "severe"
    plain, ordered = (
        mdcp.classify("y ~ x", data.assign(y=pd.Categorical(data["y"], grades, flag))).predict(data)
        for flag in (False, True)
    )
    both = plain["in_set_none"] & plain["in_set_severe"]
    assert both.any() and not both.all() and not plain["in_set_mild"].any() and "lower" not in plain
    assert list(ordered["in_set_mild"]) == list(both)
    assert list(ordered["lower"]) == list(np.where(plain["in_set_none"], "none", "severe"))
    assert list(ordered["upper"] > ordered["lower"]) == list(both)


@pytest.mark.filterwarnings("ignore::mdcp.errors.DataWarning")
@pytest.mark.parametrize(("n_classes", "labels"), [(150, {"approximate"}), (5, {"pattern"})])
def test_no_level_is_claimed_where_many_classes_were_never_seen(n_classes, labels):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(size=200), "y": rng.integers(n_classes, size=200)})
    fit = mdcp.classify("y ~ x", data.astype({"y": "category"}), model="lda")
    assert set(fit.predict(data)["guarantee"]) == labels
    assert ("never saw" in " ".join(repr(fit).split())) == (n_classes == 150)
