"""How mdcp's time and memory grow with its input, and what each call and interface costs.

python benchmarks/scaling.py [hard] [calls] [large] [start] [grid] [--seed 2000]
"""

import argparse
import subprocess
import sys
import tempfile
import tracemalloc
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from timing import Parts, ours, seconds, simulated

import mdcp

METHODS = ["split", "mondrian", "exact", "nested", "nested_star", "weighted"]
# These compare each new pattern with a share of all calibration rows, so they get few rows.
MOST_ROWS = {"exact": 1e5, "weighted": 1e5, "nested": 1e4, "nested_star": 1e4}


def with_levels(n_levels: int, seed: int) -> Parts:
    """20,000 rows, with a category whose levels each shift the outcome."""
    rng = np.random.default_rng(seed)
    effects, parts = rng.normal(size=n_levels), []
    for part in simulated(20_000, 5, 0.1, seed):
        codes = rng.integers(n_levels, size=len(part))
        parts.append(part.assign(g=[f"g{code}" for code in codes], y=part["y"] + effects[codes]))
    return tuple(parts)


def as_classes(parts: Parts, count: int) -> Parts:
    edges = np.r_[-np.inf, parts[0]["y"].quantile(np.arange(1, count) / count), np.inf]
    return tuple(
        part.assign(y=pd.cut(part["y"], edges, labels=range(count), ordered=False))
        for part in parts
    )


def hard(seed: int) -> None:
    """Wide tables, many levels and many classes."""
    classes, levels = as_classes(simulated(20_000, 10, 0.1, seed), 200), with_levels(1_000, seed)
    wide, distinct = simulated(2_000, 500, 0.5, seed), simulated(5_000, 40, 0.2, seed)
    work = {
        **{f"200 x {d:,}": ours(simulated(200, d, 0.1, seed)) for d in (250, 1_000, 2_000)},
        "2,000 x 500, half missing": ours(wide),
        "the same, labels": ours(as_classes(wide, 2), call=mdcp.classify),
        "1,000 levels": ours(levels),
        "1,000 levels, labels": ours(as_classes(levels, 2), call=mdcp.classify),
        "200 classes": ours(classes, call=mdcp.classify),
        "200 classes, aps": ours(classes, call=mdcp.classify, score="aps"),
        "nested, 5,000 x 40": ours(distinct, method="nested"),
        "the same, labels ": ours(as_classes(distinct, 2), call=mdcp.classify, method="nested"),
    }
    for name, each in work.items():
        print(f"{name:28}{seconds(each, 1):8.2f} s", flush=True)


def verbs(parts: Parts, folder: Path) -> dict[str, Callable]:
    data, test, path = pd.concat(parts[:2]), parts[2], folder / "fit.mdcp"
    fit, labels = mdcp.regress("y ~ .", data), mdcp.classify("I(y > 4) ~ .", data)
    fit.save(path)
    return {
        "predict": partial(fit.predict, test),
        "quantiles": partial(fit.quantiles, test, [0.1, 0.5, 0.9]),
        "probability(above=)": partial(fit.probability, test, above=4),
        "probability(of=)": partial(labels.probability, test, of=True),
        "p_values": partial(fit.p_values, test),
        "coverage": partial(fit.coverage, test),
        "performance": partial(fit.performance, test),
        "performance, labels": partial(labels.performance, test),
        "next_measurement": partial(fit.next_measurement, test),
        "drift": partial(fit.drift, test),
        "recalibrate": partial(fit.recalibrate, test),
        "save": partial(fit.save, path),
        "load": partial(mdcp.load, path),
        "report": partial(fit.report, folder / "report.html", test),
    }


def calls(seed: int) -> None:
    """Milliseconds for each call, on 10 columns, with as many new rows as fitted ones."""
    with tempfile.TemporaryDirectory() as folder:
        table = {
            n: {
                name: 1e3 * seconds(work, 0.3, 2)
                for name, work in verbs(simulated(n, 10, 0.1, seed, True), Path(folder)).items()
            }
            for n in (300, 10_000, 100_000)
        }
    ms = pd.DataFrame(table)
    print(ms.assign(ratio=ms[100_000] / ms[10_000]).round(1).to_string(), flush=True)
    people = mdcp.datasets.load_nhanes()
    fit, row = mdcp.regress("hba1c ~ .", people), people.dropna()[:1]
    for name, data in [("a one-row frame", row), ("a record", row.iloc[0].to_dict())]:
        print(f"predict, {name}: {1e3 * seconds(partial(fit.predict, data)):.2f} ms")


def peak_bytes(work: Callable[[], object]) -> int:
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def large(seed: int) -> None:
    """Threads, memory, and ten times the rows."""
    for name, model, curved in [
        ("linear", "linear", False),
        ("defaults", "auto", False),
        ("defaults, curved", "auto", True),
    ]:
        small, huge = (simulated(n, 20, 0.1, seed, curved) for n in (100_000, 1_000_000))
        # Taking turns spreads any drift in the machine's speed over both settings.
        turns = [
            [seconds(ours(small, model=model, n_jobs=k), 0.3) for k in (1, 2)] for _ in range(4)
        ]
        one, two = np.min(turns, axis=0)
        tenfold = seconds(ours(huge, model=model, n_jobs=2), least=1)
        peak, frames = (
            peak_bytes(ours(huge, model=model)),
            sum(part.memory_usage().sum() for part in huge),
        )
        print(
            f"Large, {name}: two threads {one / two:.2f}x faster; peak "
            f"{peak_bytes(ours(small, model=model)) / 1e6:.0f} MB; ten times the rows take "
            f"{tenfold / two:.1f}x the time and {peak / frames:.2f}x the frames' memory",
            flush=True,
        )


def start(seed: int) -> None:
    """A whole script, beside the import of pandas."""
    script = "import mdcp; d = mdcp.datasets.load_nhanes(); "
    script += "mdcp.regress('bmi ~ age + sex + waist + sbp', d[:6000]).predict(d[6000:])"
    runs = [
        partial(subprocess.run, [sys.executable, "-c", code], check=True)
        for code in ("import pandas", script)
    ]
    bare, whole = np.min([[seconds(run, 0) for run in runs] for _ in range(7)], axis=0)
    print(f"import pandas {bare:.2f} s; the script {whole:.2f} s, or {whole / bare:.2f}x")


def interfaces(parts: Parts) -> Iterator[tuple[str, Callable]]:
    n, regressors = len(parts[2]), ["auto", "linear", "boosting"]
    regressors += ["quantile"] * (parts[0].size < 3e5)
    classifiers = ["auto", "boosting", "lda", "lda_mnar", "logistic"]
    for kind, models, rows, estimator, ask in [
        ("regress", regressors, parts, mdcp.ConformalRegressor, "predict_interval"),
        ("classify", classifiers, as_classes(parts, 2), mdcp.ConformalClassifier, "predict_set"),
    ]:
        call, data, new = getattr(mdcp, kind), pd.concat(rows[:2]), rows[2].drop(columns="y")
        for model in models:
            yield f"{kind} model={model}", ours(rows, call=call, model=model)
        for method in METHODS:
            if n <= MOST_ROWS.get(method, np.inf):
                yield f"{kind} method={method}", ours(rows, call=call, method=method)
        yield f"{kind} folds=5", ours(rows, call=call, folds=5)
        x, y = data.drop(columns="y"), data["y"]
        yield (
            f"{kind} estimator",
            lambda e=estimator, a=ask, x=x, y=y, t=new: getattr(e().fit(x, y), a)(t),
        )
    evaluate = partial(mdcp.evaluate, "y ~ .", pd.concat(parts[:2]), calibration=0.25)
    yield "evaluate", evaluate
    yield "evaluate, 4 methods", partial(evaluate, method=["auto", "split", "mondrian", "exact"])


def grid(seed: int) -> None:
    """Milliseconds for every model, method and interface."""
    shapes = [(200, 5, 0.1), (5_000, 10, 0.1), (2_000, 100, 0.05), (100_000, 5, 0.1)]
    table = {
        f"{n:,} x {d}": {
            name: 1e3 * seconds(work, 0.2)
            for name, work in interfaces(simulated(n, d, rate, seed, True))
        }
        for n, d, rate in shapes
    }
    print(pd.DataFrame(table).to_string(float_format="{:,.0f}".format, na_rep="-"))


def main() -> None:
    parts = {part.__name__: part for part in (hard, calls, large, start, grid)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--seed", type=int, default=2000)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in args.parts:
        print(f"\n{parts[name].__doc__}")
        parts[name](args.seed)


if __name__ == "__main__":
    main()
