"""How often the 95% intervals of ``performance`` hold the true value of each metric.

python benchmarks/performance.py [--repeats 1000] [--seed 0]
"""

import argparse

import numpy as np
import pandas as pd
from scipy.special import expit, ndtri, softmax

from mdcp.assessment.grouping import Grouping
from mdcp.assessment.performance import PROBABILITIES, LabelScores, NumberScores, Scored

# name: (clusters, rows in each, standard deviation of the log-weights)
DESIGNS = {
    "30 rows": (30, 1, 0),
    "100 rows": (100, 1, 0),
    "1,000 rows": (1000, 1, 0),
    "50 clusters of 6": (50, 6, 0),
    "300 weighted rows": (300, 1, 1),
}
POPULATION = 1_000_000


def numbers(normal):
    mean = 1.5 * normal()
    quantiles = mean + ndtri(PROBABILITIES)[:, None]
    return NumberScores.of(mean + normal(), mean, quantiles[0], quantiles[-1], 0.9, quantiles)


def two_classes(normal, centre=-1):
    odds = 1.3 * normal() + centre
    risk = expit(1.2 * odds + 0.3)
    return LabelScores((ndtri(expit(odds)) > normal()).astype(int), np.c_[1 - risk, risk])


def a_rare_class(normal):
    return two_classes(normal, centre=-3.7)


def three_classes(normal):
    signal = np.c_[normal(), normal(), normal()]
    y = (signal + np.c_[normal(), normal(), normal()]).argmax(axis=1)
    return LabelScores(y, softmax(1.5 * signal, axis=1))


def tables(rng, outcome, repeats, clusters, size, spread):
    """Each repeat is a group. Rows of one cluster have a correlation of one half."""
    n = repeats * clusters * size

    def normal():
        return (rng.normal(size=n // size).repeat(size) + rng.normal(size=n)) / np.sqrt(2)

    grouping = Grouping(
        ["repeat"],
        [pd.Series(np.arange(n) // (clusters * size))],
        pd.Series(np.arange(n) // size) if size > 1 else None,
        rng.lognormal(0, spread, n),
    )
    return Scored(outcome(normal), np.zeros((n, 1), np.uint64), grouping).table([])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng = np.random.default_rng(options.seed)
    for outcome in (numbers, two_classes, a_rare_class, three_classes):
        truth = tables(rng, outcome, 1, POPULATION, 1, 0).set_index("metric")["estimate"]
        held = {}
        for name, design in DESIGNS.items():
            table = tables(rng, outcome, options.repeats, *design).dropna().set_index("metric")
            inside = truth[table.index].between(table["conf_low"], table["conf_high"])
            held[name] = inside.groupby("metric", sort=False).mean()
        print(f"\n{outcome.__name__}\n{pd.DataFrame(held).round(3).to_string()}")


if __name__ == "__main__":
    main()
