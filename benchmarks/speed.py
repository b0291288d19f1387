"""Timings, end to end from frames, as ratios within one run.

python benchmarks/speed.py [targets] [grid] [--data FOLDER] [--seed 2000]

"targets" compares with peers, each on its better thread setting. "grid" times every model, method
and interface on small and large inputs.
"""

import argparse
import logging
import subprocess
import sys
import tempfile
import time
import tracemalloc
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import peers
import tasks
from mdcp.pipeline.settings import METHODS
from threadpoolctl import threadpool_limits

import mdcp
from mdcp.datasets import make_gaussian_regression
from mdcp.models import CLASSIFIERS, REGRESSORS

Parts = tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]


def seconds(work: Callable[[], object], budget: float = 1.5, least: int = 1) -> float:
    """The fastest of as many runs as fit in the budget."""
    times: list[float] = []
    while len(times) < least or (sum(times) < budget and len(times) < 200):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def peer_seconds(work: Callable[[], object]) -> float:
    with threadpool_limits(1):
        serial = seconds(work)
    return min(serial, seconds(work))


def simulated(n: int, d: int, missing: float, seed: int, curved: bool = False) -> Parts:
    """Training and calibration rows, 3 : 1, and as many test rows as both."""
    rng = np.random.default_rng(seed)
    rows = make_gaussian_regression(2 * n, d, 0, random_state=rng)
    if curved:
        rows["y"] += 3 * np.sin(2 * rows["x1"]) + 2 * rows["x2"] * rows["x3"] + rows["x4"].abs()
    rows = rows.mask(np.c_[rng.random((2 * n, d)) < missing, np.zeros(2 * n, bool)])
    return rows[: n * 3 // 4].copy(), rows[n * 3 // 4 : n].copy(), rows[n:].copy()


def ours(parts: Parts, outcome: str = "y", call: Callable = mdcp.regress, **options) -> Callable:
    train, cal, test = parts
    return lambda: call(f"{outcome} ~ .", train, calibration=cal, **options).predict(test)


def theirs(parts: Parts, peer: Callable, outcome: str = "y", **options) -> Callable:
    train, cal, test = parts
    return lambda: peer(train, cal, outcome, **options)(test)


def peak_bytes(work: Callable[[], object]) -> int:
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def comparisons(args: argparse.Namespace) -> Iterator[tuple[str, str, Callable, Callable]]:
    large, curved = (simulated(100_000, 20, 0.1, args.seed, c) for c in (False, True))
    linear = ours(large, model="linear")
    yield "Large, linear", "MAPIE iterative", linear, theirs(large, peers.mapie_iterative)
    yield "Large, linear", "MAPIE mean imputation", linear, theirs(large, peers.mapie_linear)
    for name, parts in [("Large", large), ("Large, curved", curved)]:
        yield f"{name}, defaults", "MAPIE boosted", ours(parts), theirs(parts, peers.mapie_boosted)

    # The loop costs the same for each pattern, and would take minutes on all of Large's.
    few = (*large[:2], large[2][:1000])
    loop = theirs(few, peers.pattern_loop, quantile=False)
    yield (
        "Large, 1,000 test rows, exact",
        "scikit-learn loop",
        ours(few, model="linear", method="exact"),
        loop,
    )
    rows = make_gaussian_regression(2750, random_state=args.seed)
    paper = rows[:500], rows[500:750], rows[750:]
    for method in ("exact", "nested"):
        loop = theirs(paper, peers.pattern_loop, method=method)
        yield (
            f"Paper, {method}",
            "scikit-learn loop",
            ours(paper, model="linear", method=method),
            loop,
        )

    for kind, call, peer in [
        ("regression", mdcp.regress, peers.mapie_boosted),
        ("classification", mdcp.classify, peers.mapie_boosted_sets),
    ]:
        for task in tasks.load(kind, args.data, []):
            parts, y = task.split(args.seed), task.outcome
            yield (
                f"{task.name}, defaults",
                "MAPIE boosted",
                ours(parts, y, call),
                theirs(parts, peer, y),
            )

    people = tasks.RealTask("nhanes", "", mdcp.datasets.load_nhanes().dropna(subset="hba1c"))
    for name, y, (train, cal, test) in [
        ("nhanes", "hba1c", people.split(args.seed)),
        ("Large, curved", "y", curved),
    ]:
        row = test.loc[[test.isna().sum(axis=1).idxmax()]]
        fit, peer = (
            mdcp.regress(f"{y} ~ .", train, calibration=cal),
            peers.mapie_boosted(train, cal, y),
        )
        yield (
            f"{name}, one rare row",
            "MAPIE boosted",
            partial(fit.predict, row),
            partial(peer, row),
        )


def targets(args: argparse.Namespace) -> None:
    print(f"{'work':32}{'against':24}{'mdcp, ms':>10}{'peer, ms':>11}{'faster by':>11}")
    for name, against, work, peer in comparisons(args):
        own, other = seconds(work, least=3), peer_seconds(peer)
        print(
            f"{name:32}{against:24}{1e3 * own:10.1f}{1e3 * other:11.1f}{other / own:10.2f}x",
            flush=True,
        )
    print()
    for name, model, curved in [
        ("linear", "linear", False),
        ("defaults", "auto", False),
        ("defaults, curved", "auto", True),
    ]:
        large, huge = (simulated(n, 20, 0.1, args.seed, curved) for n in (100_000, 1_000_000))
        # Taking turns spreads any drift in the machine's speed over both settings.
        turns = [
            [seconds(ours(large, model=model, n_jobs=k), 0.3) for k in (1, 2)] for _ in range(8)
        ]
        one, two = np.min(turns, axis=0)
        tenfold = seconds(ours(huge, model=model, n_jobs=2), least=2)
        peak, frames = (
            peak_bytes(ours(huge, model=model)),
            sum(part.memory_usage().sum() for part in huge),
        )
        print(
            f"Large, {name}: two threads {one / two:.2f}x faster; peak "
            f"{peak_bytes(ours(large, model=model)) / 1e6:.0f} MB; ten times the rows take "
            f"{tenfold / two:.1f}x the time and {peak / frames:.2f}x the frames' memory",
            flush=True,
        )


def jobs(parts: Parts, folder: Path) -> Iterator[tuple[str, Callable]]:
    train, cal, test = parts
    data, n = pd.concat([train, cal]), len(test)
    labelled = tuple(part.assign(y=part["y"] > train["y"].median()) for part in parts)
    # These methods compare each test pattern with a share of all calibration rows.
    quadratic = {"exact": 1e5, "weighted": 1e5, "nested": 1e4, "nested_star": 1e4}
    for kind, call, models, rows, estimator, ask in [
        ("regress", mdcp.regress, REGRESSORS, parts, mdcp.ConformalRegressor, "predict_interval"),
        ("classify", mdcp.classify, CLASSIFIERS, labelled, mdcp.ConformalClassifier, "predict_set"),
    ]:
        for model in models:
            if model != "quantile" or n * train.shape[1] < 3e5:
                yield f"{kind} model={model}", ours(rows, call=call, model=model)
        for method in METHODS[1:]:
            if n <= quadratic.get(method, np.inf):
                yield f"{kind} method={method}", ours(rows, call=call, method=method)
        both, new = pd.concat(rows[:2]), rows[2]
        if n <= 1e5:
            yield f"{kind} folds=5", lambda c=call, d=both, t=new: c("y ~ .", d, folds=5).predict(t)
        yield (
            f"{kind} accessor",
            lambda k=kind, d=both, t=new: getattr(d.mdcp, k)("y ~ .").predict(t),
        )
        x, y, new = both.drop(columns="y"), both["y"], new.drop(columns="y")
        yield (
            f"{kind} estimator",
            lambda e=estimator, a=ask, x=x, y=y, t=new: getattr(e().fit(x, y), a)(t),
        )
    fit = mdcp.regress("y ~ .", data)
    yield "predict", partial(fit.predict, test)
    yield "coverage", partial(fit.coverage, test)
    yield "report", partial(fit.report, folder / "report.html", test)
    yield "missing_patterns", partial(mdcp.missing_patterns, test)
    yield "evaluate", partial(mdcp.evaluate, "y ~ .", data)


def with_categories(parts: Parts) -> Parts:
    """Every second predictor as text with five levels."""
    edges, names = [-np.inf, 0, 0.7, 1.3, 2, np.inf], list("abcde")
    return tuple(
        part.assign(
            **{c: pd.cut(part[c], edges, labels=names).astype(object) for c in part.columns[:-1:2]}
        )
        for part in parts
    )


def grid(args: argparse.Namespace) -> None:
    """Milliseconds. "distinct" means that nearly every row has a pattern of its own."""
    people = mdcp.datasets.load_nhanes().dropna(subset="hba1c").rename(columns={"hba1c": "y"})
    inputs = {
        "200x5": lambda: simulated(200, 5, 0.1, args.seed),
        "nhanes": lambda: tasks.RealTask("", "", people).split(args.seed),
        "5,000x20 text": lambda: with_categories(simulated(5_000, 20, 0.1, args.seed)),
        "5,000x40 distinct": lambda: simulated(5_000, 40, 0.2, args.seed),
        "2,000x200 distinct": lambda: simulated(2_000, 200, 0.05, args.seed),
        "1,000,000x5": lambda: simulated(1_000_000, 5, 0.1, args.seed),
    }
    table = {}
    with tempfile.TemporaryDirectory() as folder:
        for name, make in inputs.items():
            print(name, file=sys.stderr)
            table[name] = {job: seconds(work, 0.2) for job, work in jobs(make(), Path(folder))}
    print((1e3 * pd.DataFrame(table)).to_string(float_format="{:,.0f}".format, na_rep="-"))
    for module in ("mdcp", "mapie.regression"):
        run = partial(subprocess.run, [sys.executable, "-c", f"import {module}"], check=True)
        print(f"import {module}: {1e3 * seconds(run, least=3):.0f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["targets", "grid"])
    parser.add_argument("--data", type=Path, help="a folder with index.json and <name>.csv.gz")
    parser.add_argument("--seed", type=int, default=2000)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.INFO)
    for part in args.parts:
        {"targets": targets, "grid": grid}[part](args)


if __name__ == "__main__":
    main()
