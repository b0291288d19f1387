"""Time from frames to bounds, beside peers on their better thread setting.

python benchmarks/speed.py [boosters] [others] [--data FOLDER] [--seed 2000]

"boosters" is hand-written CQR on LightGBM and on CatBoost. "others" is MAPIE, and a scikit-learn
loop over the patterns. label_sets.py times classification.
"""

import argparse
import logging
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import peers
import tasks
from threadpoolctl import threadpool_limits
from timing import Parts, ours, seconds, simulated

import mdcp


def peer_seconds(work: Callable[[], object]) -> float:
    with threadpool_limits(1):
        serial = seconds(work, 0.5)
    return min(serial, seconds(work, 0.5))


def theirs(parts: Parts, peer: Callable, outcome: str = "y", **options) -> Callable:
    train, cal, test = parts
    return lambda: peer(train, cal, outcome, **options)(test)


def boosters(args: argparse.Namespace) -> None:
    inputs = {
        (task.source, task.name): (task.split(args.seed), task.outcome)
        for task in tasks.load(args.data, ["development", "held-out"])
    }
    inputs["simulated", "Large, curved"] = simulated(100_000, 20, 0.1, args.seed, True), "y"
    table = {}
    for key, (parts, y) in inputs.items():
        table[key] = {
            "mdcp": seconds(ours(parts, y), 0.3, least=3),
            "5 folds": seconds(ours(parts, y, folds=5), 0.3),
            "LightGBM": peer_seconds(theirs(parts, peers.lightgbm_cqr, y)),
            "CatBoost": peer_seconds(theirs(parts, peers.catboost_cqr, y)),
        }
    ms = 1e3 * pd.DataFrame(table).T
    faster, folds = (
        ms[["LightGBM", "CatBoost"]].min(axis=1) / ms["mdcp"],
        ms["5 folds"] / ms["mdcp"],
    )
    ratios = pd.DataFrame({"faster by": faster, "5 folds / one split": folds})
    print(ms.round(1).join(ratios.round(2)).to_string())
    summary = {
        "geometric mean": np.exp(np.log(ratios).mean()),
        "least": ratios.min(),
        "most": ratios.max(),
    }
    print(pd.DataFrame(summary).round(2).to_string(), flush=True)


def comparisons(seed: int) -> Iterator[tuple[str, str, Callable, Callable]]:
    large, curved = (simulated(100_000, 20, 0.1, seed, c) for c in (False, True))
    linear = ours(large, model="linear")
    yield "Large, linear", "MAPIE iterative", linear, theirs(large, peers.mapie_iterative)
    yield "Large, linear", "MAPIE mean imputation", linear, theirs(large, peers.mapie_linear)
    for name, parts in [("Large", large), ("Large, curved", curved)]:
        yield f"{name}, defaults", "MAPIE boosted", ours(parts), theirs(parts, peers.mapie_boosted)

    rows = mdcp.datasets.make_gaussian_regression(2750, random_state=seed)
    paper = rows[:500], rows[500:750], rows[750:]
    for method in ("exact", "nested"):
        own = ours(paper, model="linear", method=method, calibration=1 / 3)
        loop = theirs(paper, peers.pattern_loop, method=method)
        yield f"Paper, {method}", "scikit-learn loop", own, loop

    train, cal, test = curved
    row = test.loc[[test.isna().sum(axis=1).idxmax()]]
    fit, peer = mdcp.regress("y ~ .", train, calibration=cal), peers.mapie_boosted(train, cal, "y")
    yield "Large, one rare row", "MAPIE boosted", partial(fit.predict, row), partial(peer, row)


def others(args: argparse.Namespace) -> None:
    print(f"{'work':26}{'against':24}{'mdcp, ms':>10}{'peer, ms':>11}{'faster by':>11}")
    for name, against, work, peer in comparisons(args.seed):
        own, other = 1e3 * seconds(work, least=3), 1e3 * peer_seconds(peer)
        print(f"{name:26}{against:24}{own:10.1f}{other:11.1f}{other / own:10.2f}x", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["boosters", "others"])
    parser.add_argument("--data", type=Path, help="a folder with index.json and <name>.csv.gz")
    parser.add_argument("--seed", type=int, default=2000)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.INFO)
    for part in args.parts:
        {"boosters": boosters, "others": others}[part](args)


if __name__ == "__main__":
    main()
