"""Small fits that between them use every record of the stored format, and all that they answer."""

import functools
import warnings

import numpy as np
import pandas as pd
from sites import FORMULA, site

import mdcp
from mdcp.errors import MdcpWarning

TWO, THREE = ["no", "yes"], ["high", "low", "mid"]
TERMS = (
    "squash(y) ~ ns(a, df=3) + poly(b, 2) + scale(c):sex + bs(w, df=4)"
    " + cut(c, c(-Inf, 0, 1, Inf)) + I(day > '2021-06-01') + I(ward %in% c('w1', 'w2'))"
    " + day.dt.month + I(grade >= 'II') + stay + smokes"
)


def squash(y):
    return np.arcsinh(y / 2)


FUNCTIONS = {"squash": squash}


def table(n, seed, **change):
    """A site's rows with a column of each kind."""
    rows, rng = site(n, seed, **change), np.random.default_rng([seed, 1])
    days = pd.to_timedelta(rng.integers(0, 365, n), "D")
    grade = pd.Categorical(rng.choice(["I", "II", "III", None], n), ["I", "II", "III"], True)
    return rows.assign(
        day=pd.Timestamp("2021-01-01", tz="Europe/Oslo") + days,
        stay=days / 20,
        ward=rng.choice([*(f"w{j}" for j in range(18)), "?"], n),
        grade=grade,
        smokes=rng.random(n) < 0.3,
    )


def counts(n, seed, shift=0):
    rows = table(n, seed)
    return rows.assign(y=rows["y"].round().clip(0) + shift)


def uneven(n, seed):
    """A skewed outcome whose noise grows with one variable."""
    rows = site(n, seed)
    noise = np.random.default_rng([seed, 3]).normal(size=n) * np.exp(
        rows["c"].fillna(0).clip(-1, 1)
    )
    return rows.assign(y=(12 + rows["y"] + noise) ** 3)


def two_noises(n, seed):
    rows, noisy = site(n, seed), site(n, seed, noise=3)
    return rows.assign(y=rows["y"].where(rows["a"].abs() > 1, noisy["y"]))


def wide(n, seed, **change):
    rows, rng = site(n, seed, **change), np.random.default_rng([seed, 2])
    more = rows[["b"]].fillna(0).to_numpy() + rng.normal(size=(n, 130))
    more[rng.random(more.shape) < 0.01] = np.nan
    return rows[[*"abcy"]].join(pd.DataFrame(more.round(2)).add_prefix("x"))


def informative(n, seed, **change):
    rows = site(n, seed, gaps=0.05, **change)
    hidden = rows["y"] == "yes" if "classes" in change else rows["y"] > 1
    return rows.assign(a=rows["a"].mask(hidden & (rows["w"] > 1)))


def _ordered(n, seed):
    rows = table(n, seed, classes=THREE)
    return rows.assign(y=pd.Categorical(rows["y"], ["low", "mid", "high", "extreme"], True))


def _regress(rows, formula=FORMULA, n=120, **options):
    return lambda: (mdcp.regress(formula, rows(n, 0), **options), rows(40, 1))


def _classify(classes, rows=site, formula=FORMULA, n=120, **options):
    def make():
        fit = mdcp.classify(formula, rows(n, 0, classes=classes), **options)
        return fit, rows(40, 1, classes=classes)

    return make


def _moved(make, rows, adjust):
    return lambda: (make()[0].recalibrate(rows(80, 2), adjust), rows(40, 3))


SPECIMENS = {
    "ensemble": _regress(counts, "y ~ a + b + c + ward"),
    "terms": _regress(table, TERMS, n=160, model="linear", strata="sex"),
    "boosted_numbers": _regress(uneven, model="boosting", method="nested"),
    "boosted_spread": _regress(two_noises, n=2000, calibration=two_noises(60, 2)),
    "survey": _regress(site, model="quantile", groups="id", weights="w", n=180, level=0.8),
    "iterative": _regress(site, model="quantile", imputer="iterative", method="split"),
    "mean_fill": _regress(site, model="quantile", imputer="mean", method="exact", bounds=(None, 9)),
    "weighted": _regress(informative, model="linear", method="weighted", n=300),
    "wide": _regress(wide, "y ~ .", model="linear", n=60),
    "folds": _regress(uneven, model="linear", n=300, folds=3, method="nested_star", max_extra=1),
    "adjusted_numbers": _moved(
        _regress(counts, "log1p(y) ~ a + b + c", model="linear", folds=2),
        lambda n, seed: counts(n, seed, shift=2),
        adjust=True,
    ),
    "blend": _classify(TWO, table, "y ~ a + b + ward", by_class=True, n=200),
    "boosted_labels": _classify(THREE, model="boosting", score="aps", method="mondrian"),
    "informative": _classify(TWO, informative, model="lda_mnar", method="weighted", n=300),
    "ordered": lambda: (
        mdcp.classify(FORMULA, _ordered(120, 0), model="logistic", score="raps"),
        _ordered(40, 1),
    ),
    "adjusted_labels": _moved(
        _classify([2, 3], model="lda"),
        lambda n, seed: site(n, seed, classes=[1, 2, 3]),
        adjust=True,
    ),
}


@functools.cache
def make(name):
    """The fit, and new rows with outcomes."""
    with warnings.catch_warnings(action="ignore", category=MdcpWarning):
        return SPECIMENS[name]()


def answers(fit, rows):
    """The frames that a fit gives for each row, by name."""
    with warnings.catch_warnings(action="ignore", category=MdcpWarning):
        found = {"predict": fit.predict(rows), "p_values": fit.p_values(rows)}
        if isinstance(fit, mdcp.ClassificationFit):
            return found | {"probability": fit.probability(rows, of=fit.classes[-1])}
        return found | {
            "upper": fit.predict(rows, side="upper"),
            "quantiles": fit.quantiles(rows, [0.2, 0.9]),
            "probability": fit.probability(rows, above=1.0),
        }
