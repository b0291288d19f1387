"""Regression on real tables, with each loss divided by that of the best peer on the task.

python benchmarks/real_data.py [--data FOLDER] [--cache FOLDER] [--folds 5] [--steadiness]

Beside the losses: "withheld" is the coverage without the strongest predictor, "impossible" the
share of rows with an impossible bound, and "pattern" that of incomplete rows with this guarantee.
"""

import argparse
import json
import logging
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import tasks

import mdcp

LEVEL = 0.9
PROBABILITIES = np.arange(1, 20) / 20
STEADINESS_SEEDS = 6


def interval_score(bounds: np.ndarray, y: np.ndarray) -> float:
    low, high = np.sort(bounds, axis=1).T
    outside = np.maximum(low - y, y - high).clip(0)
    return float((high - low + 2 / (1 - LEVEL) * outside).mean())


def rmse(mean: np.ndarray, y: np.ndarray) -> float:
    return float(np.sqrt(np.mean((mean - y) ** 2)))


def crps(quantiles: np.ndarray, y: np.ndarray) -> float:
    """Twice the mean pinball loss."""
    miss = y[:, None] - quantiles
    return float(2 * np.mean(miss * PROBABILITIES - np.minimum(miss, 0)))


# Each loss, and the functions of peers.py that compete on it.
PEERS: dict[Callable[[np.ndarray, np.ndarray], float], list[str]] = {
    interval_score: [
        "mapie_boosted", "mapie_linear", "forest_cqr", "catboost_normalised", "catboost_cqr",
        "lightgbm_cqr",
    ],
    rmse: ["catboost_mean", "forest_mean", "ridge_mean"],
    crps: ["crepes_forest", "forest_quantiles"],
}  # fmt: skip


def peer_losses(task: tasks.RealTask, seed: int, cache: Path | None) -> dict[str, float]:
    path = cache and cache / f"{task.name}-{task.outcome}-{seed}.json"
    if path and path.exists():
        return json.loads(path.read_text())
    import peers  # slow to import, and not needed once the cache is full

    train, calibration, test = task.split(seed)
    y = test[task.outcome].to_numpy(float)
    losses = {
        name: loss(getattr(peers, name)(train, calibration, task.outcome)(test), y)
        for loss, names in PEERS.items()
        for name in names
    }
    if path:
        path.write_text(json.dumps(losses))
    return losses


def impossible(bounds: np.ndarray, outcomes: pd.Series) -> float:
    """The share of rows with a negative bound for a non-negative outcome, or part of a count."""
    if outcomes.min() < 0:
        return 0.0
    is_count = (outcomes % 1 == 0).all() and outcomes.median() < 20
    return float(((bounds < 0) | is_count & (bounds % 1 > 0)).any(axis=1).mean())


def covered(found: pd.DataFrame, y: np.ndarray) -> float:
    return float(((found["lower"] <= y) & (y <= found["upper"])).mean())


def strongest(fit: mdcp.RegressionFit, train: pd.DataFrame) -> str:
    """The variable whose loss moves the predictions most."""
    some = train[:200]
    before = fit.predict(some)["prediction"]
    return max(
        fit.variables,
        key=lambda name: (fit.predict(some.assign(**{name: np.nan}))["prediction"] - before).std(),
    )


def our_losses(task: tasks.RealTask, seed: int, **options) -> dict[str, float]:
    """mdcp gets the training and calibration rows together, and makes its own split."""
    *parts, test = task.split(seed)
    fit = mdcp.regress(task.formula, pd.concat(parts), **options)
    y, found = test[task.outcome].to_numpy(float), fit.predict(test)
    bounds = found[["lower", "upper"]].to_numpy()
    quantiles = fit.quantiles(test, PROBABILITIES).sort_values("probability", kind="stable")
    return {
        "interval_score": interval_score(bounds, y),
        "rmse": rmse(found["prediction"].to_numpy(), y),
        "crps": crps(quantiles["quantile"].to_numpy().reshape(-1, len(y)).T, y),
        "coverage": covered(found, y),
        "withheld": covered(fit.predict(test.assign(**{strongest(fit, parts[0]): np.nan})), y),
        "impossible": impossible(bounds, task.data[task.outcome]),
        "pattern": found["guarantee"][found["n_missing"] > 0].eq("pattern").mean(),
    }


def steadiness(task: tasks.RealTask, seed: int, **options) -> dict[str, float]:
    """How the width of one row's interval moves with ``random_state``."""
    *parts, test = task.split(seed)
    fits = (
        mdcp.regress(task.formula, pd.concat(parts), random_state=state, **options)
        for state in range(STEADINESS_SEEDS)
    )
    widths = np.array([fit.predict(test).eval("upper - lower") for fit in fits])
    return {
        "doubles": np.mean(widths.max(axis=0) > 2 * widths.min(axis=0)),
        "variation": np.nanmedian(widths.std(axis=0, ddof=1) / widths.mean(axis=0)),
    }


def compare(task: tasks.RealTask, args: argparse.Namespace) -> dict[str, float]:
    seeds = range(args.seed, args.seed + task.repeats(args.effort))
    options = {"model": args.model, "folds": args.folds}
    theirs = pd.DataFrame([peer_losses(task, seed, args.cache) for seed in seeds]).mean()
    ours = pd.DataFrame([our_losses(task, seed, **options) for seed in seeds]).mean()
    for loss, names in PEERS.items():
        best = theirs[names].min()
        theirs[names] /= best
        ours[loss.__name__] /= best
    return {**ours, **(steadiness(task, args.seed, **options) if args.steadiness else {}), **theirs}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder with index.json and <name>.csv.gz")
    parser.add_argument("--cache", type=Path, help="a folder that keeps the peers' losses")
    parser.add_argument("--effort", type=float, default=1, help="scales the number of splits")
    parser.add_argument("--seed", type=int, default=2000)
    parser.add_argument("--sources", nargs="*", default=["development", "held-out"])
    parser.add_argument("--model", default="auto")
    parser.add_argument("--folds", type=int)
    parser.add_argument("--steadiness", action="store_true", help="refit with six seeds")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.INFO)
    if args.cache:
        args.cache.mkdir(parents=True, exist_ok=True)

    table = pd.DataFrame.from_dict(
        {
            (task.source, task.name, len(task.data)): compare(task, args)
            for task in tasks.load(args.data, args.sources)
        },
        orient="index",
    )
    losses = [loss.__name__ for loss in PEERS]
    peer_names = [name for names in PEERS.values() for name in names]
    ours = table.drop(columns=peer_names)
    print(ours.round(3).to_string())
    logs = np.log(table[losses + peer_names])
    ratios = np.exp(logs.groupby(level=0).mean().T.assign(all=logs.mean(), worst=logs.max()))
    print(f"\nLoss over the best peer's, in geometric mean\n{ratios.round(3).to_string()}")
    print(f"\nMeans over the tasks\n{ours.drop(columns=losses).mean().round(3).to_string()}")


if __name__ == "__main__":
    main()
