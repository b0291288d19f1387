"""The methods' definitions, one test row at a time, and toy estimators to run them on."""

import math
from fractions import Fraction

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin


def rank(n, level, spare=0):
    return math.ceil(Fraction(str(level)) * (n + 1) - Fraction(str(spare)))


def quantile(values, level, weights=None, own_weight=1.0, spare=0):
    """The conformal quantile, with the test row's weight at +inf."""
    if weights is None:
        k = rank(len(values), level, spare)
        return sorted(values)[k - 1] if k <= len(values) else np.inf
    need = Fraction(str(level)) * (sum(map(Fraction, weights)) + Fraction(own_weight))
    total = Fraction(0)
    for value, weight in sorted(zip(values, weights, strict=True)):
        total += Fraction(weight)
        if total >= need * (1 - Fraction(1, 10**13)):
            return value
    return np.inf


def hull(lows, highs, need, weights=None):
    """The hull of the points that less than ``need`` weight of these intervals excludes."""
    lows, highs = np.array(lows), np.array(highs)
    weights = np.ones(len(lows)) if weights is None else np.array(weights)
    points = [-np.inf, *lows, *highs, np.inf]
    kept = [y for y in points if weights[(y < lows) | (y > highs)].sum() < need]
    return (min(kept), max(kept)) if kept else None


class Band(RegressorMixin, BaseEstimator):
    """Least squares on zero-filled columns, moved by an amount that depends on the gaps."""

    def __init__(self, side=1.0):
        self.side = side

    def fit(self, x, y, sample_weight=None):
        self.coef_ = np.linalg.lstsq(np.nan_to_num(x), y, rcond=None)[0]
        return self

    def predict(self, x):
        gaps = np.isnan(x) @ (0.3 + np.arange(x.shape[1]) % 3 / 10)
        return np.nan_to_num(x) @ self.coef_ + self.side * (0.5 + gaps)


class Centroids(ClassifierMixin, BaseEstimator):
    """Softmax of the distances to the class means, over the observed columns."""

    def fit(self, x, y):
        self.classes_ = np.unique(y)
        self.means_ = np.array([np.nanmean(x[y == c], axis=0) for c in self.classes_])
        return self

    def predict_proba(self, x):
        odds = np.exp(-np.nansum((x[:, None] - self.means_) ** 2, axis=2) / 3)
        return odds / odds.sum(axis=1, keepdims=True)

    def predict(self, x):
        return self.classes_[self.predict_proba(x).argmax(axis=1)]


def table(n, d, rate, seed, classes=0):
    """Gaps fall in a few columns at each end, so that masks use their first and last words."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, d))
    y = x[:, 0] - x[:, -1] + rng.normal(size=n)
    if classes:
        y = np.digitize(y, np.linspace(-1, 1, classes - 1))
    gappy = np.isin(np.arange(d), [0, 1, 62, 63, 64, d - 2, d - 1])
    x[(rng.random((n, d)) < rate) & gappy] = np.nan
    return pd.DataFrame(x).add_prefix("x").assign(y=y)


def pairs(method, row, x_cal, max_extra=2):
    """(calibration index, its masked row, the masked test row) for each row that a method uses."""
    m = np.isnan(row)
    for i, other in enumerate(x_cal):
        mask = np.isnan(other)
        extra = (mask & ~m).sum()
        if method == "split" or (method == "mondrian" and (mask == m).all()):
            yield i, other, row
        elif extra <= {"exact": 0, "nested": len(m), "nested_star": max_extra}.get(method, -1):
            yield i, np.where(mask | m, np.nan, other), np.where(mask | m, np.nan, row)


def interval(
    method, row, x_cal, y_cal, bands, level, weights=None, own_weight=1.0, max_extra=2, spare=0
):
    """(lower, upper, rows used). ``bands[i]`` is the (low, high) pair that scores row i."""
    lows, highs, used = [], [], []
    for i, other, seen in pairs(method, row, x_cal, max_extra):
        low, high = (model.predict(np.array([other, seen])) for model in bands[i])
        score = max(low[0] - y_cal[i], y_cal[i] - high[0])
        lows.append(low[1] - score)
        highs.append(high[1] + score)
        used.append(i)
    w = None if weights is None else list(weights[used])
    if method == "nested_star":
        need = level * (sum(w) + own_weight) if w else rank(len(used), level, spare)
        return *hull(lows, highs, need, w), len(used)
    lower = -quantile([-low for low in lows], level, w, own_weight, spare)
    upper = quantile(highs, level, w, own_weight, spare)
    if lower > upper:
        lower = upper = (lower + upper) / 2
    return lower, upper, len(used)


def label_score(kind, chances, label):
    if kind == "lac":
        return 1 - chances[label]
    likelier = chances[chances > chances[label]]
    return sum(likelier) + (0.05 * max(len(likelier) - 1, 0) if kind == "raps" else 0)


def label_set(method, row, x_cal, y_cal, model, level, kind="lac", by_class=False):
    """Keep a label unless k calibration rows score strictly below it. Add the likeliest.

    By class, the likeliest is added only to an empty set.
    """
    compared = [
        (y_cal[i], *model.predict_proba(np.array([other, seen])))
        for i, other, seen in pairs(method, row, x_cal)
    ]
    members = []
    for label in model.classes_:
        below = [
            label_score(kind, theirs, y) < label_score(kind, ours, label)
            for y, theirs, ours in compared
            if y == label or not by_class
        ]
        members.append(sum(below) < rank(len(below), level))
    if not by_class or not any(members):
        members[model.predict(row[None])[0]] = True
    return members
