"""How often a coverage table has a flagged group: for valid fits, and when the noise has grown.

python benchmarks/verdict.py [--repeats 400] [--seed 0]
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression

import mdcp
from mdcp.datasets import gaussian_oracle, make_gaussian_regression

# With this much more noise, an exact 90% interval covers 80%.
GROWTH = 1.283


def gaussian(rng, n, d=10, missing=0.3):
    rows = make_gaussian_regression(n, d, missing, random_state=rng)
    return rows, gaussian_oracle(rows)["prediction"]


def rare_patterns(rng):
    fit = mdcp.regress("y ~ .", gaussian(rng, 800)[0], model="linear")
    return fit, *gaussian(rng, 3000), {}


def common_patterns(rng):
    fit = mdcp.regress("y ~ .", gaussian(rng, 1200, 3, 0.5)[0], model="linear")
    return fit, *gaussian(rng, 3000, 3, 0.5), {}


def a_withheld_variable(rng):
    """The pool of rare rows is large, but says little about this one pattern."""
    fit = mdcp.regress("y ~ .", gaussian(rng, 1000, missing=0.2)[0], model=LinearRegression())
    test = gaussian(rng, 2000, missing=0)[0].assign(x4=np.nan)
    return fit, test, gaussian_oracle(test)["prediction"], {}


def clusters(rng):
    """400 people calibrate and 300 are tested, each with ten visits that are much alike."""

    def visits(people, first):
        x = rng.normal(size=10 * people)
        noise = rng.normal(size=people).repeat(10) + 0.3 * rng.normal(size=len(x))
        return pd.DataFrame({"id": first + np.arange(len(x)) // 10, "x": x, "y": x + noise})

    held, test = visits(400, 1000), visits(300, 2000)
    fit = mdcp.regress("y ~ x", visits(200, 0), calibration=held, groups="id", model="linear")
    return fit, test, test["x"], {}


def log_normal_test_weights(rng):
    fit = mdcp.regress("y ~ .", gaussian(rng, 8000, 3, 0.2)[0], model="linear")
    test, mean = gaussian(rng, 3000, 3, 0.2)
    return fit, test.assign(w=rng.lognormal(size=3000)), mean, {"weights": "w"}


def a_survey(rng):
    """Noisy rows are sampled seldom, and so weigh much."""

    def sample(n):
        z, x = rng.normal(size=(2, n))
        return pd.DataFrame({"x": x, "w": np.exp(z), "y": x + np.exp(z / 4) * rng.normal(size=n)})

    test = sample(3000)
    fit = mdcp.regress("y ~ x", sample(8000), weights="w", model="linear")
    return fit, test, test["x"], {"weights": "w"}


STUDIES = (
    rare_patterns,
    common_patterns,
    a_withheld_variable,
    clusters,
    log_normal_test_weights,
    a_survey,
)


def trial(study, rng):
    fit, test, mean, options = study(rng)
    found = {}
    for name, growth in (("valid", 1), ("noisier", GROWTH)):
        rows = test.assign(y=mean + growth * (test["y"] - mean))
        overall, by_pattern = (fit.coverage(rows, by, **options) for by in (None, "pattern"))
        found[name, "coverage"] = overall["coverage"].item()
        found[name, "overall"] = overall["verdict"].item() == "undercovers"
        found[name, "by pattern"] = (by_pattern["verdict"] == "undercovers").any()
    return pd.Series(found, dtype=float)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=400)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    warnings.simplefilter("ignore", mdcp.MdcpWarning)
    rng = np.random.default_rng(options.seed)
    means = {
        study.__name__: sum(trial(study, rng) for _ in range(options.repeats)) / options.repeats
        for study in STUDIES
    }
    print(pd.DataFrame(means).T.round(3).to_string())


if __name__ == "__main__":
    main()
