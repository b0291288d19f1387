"""Simulated tables from sites that differ in their outcomes."""

import numpy as np
import pandas as pd
from scipy.special import softmax

FORMULA = "y ~ a + b + c"


def site(n, seed, *, shift=0.0, slope=1.0, noise=1.0, gaps=0.15, classes=None):
    """Numbers, or labels whose log-odds against the first are shifted."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, 3)) + 0.7 * rng.normal(size=(n, 1))
    signal = slope * x @ [1.0, 0.7, -0.5]
    if classes is None:
        y = shift + signal + noise * rng.normal(size=n)
    else:
        steps = np.linspace(0, 1, len(classes))
        chances = softmax(np.outer(signal, steps) + shift * (steps > 0), axis=1)
        y = np.array(classes)[(chances.cumsum(axis=1) < rng.random((n, 1))).sum(axis=1)]
    x[rng.random(x.shape) < gaps] = np.nan
    return pd.DataFrame(x, columns=list("abc")).assign(
        y=y, w=rng.uniform(0.5, 2, n), id=np.arange(n) // 3, sex=rng.choice(["f", "m"], n)
    )


def covered(fit, rows):
    found = fit.predict(rows)
    if "set_size" not in found:
        return rows["y"].between(found["lower"], found["upper"])
    return sum((rows["y"] == label) & found[f"in_set_{label}"] for label in fit.classes) > 0


def width(fit, rows):
    found = fit.predict(rows)
    return (found["upper"] - found["lower"]).mean()
