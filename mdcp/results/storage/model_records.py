"""Format 1: the records of the built-in models. Names, kinds and meanings here never change.

Kernels check no bounds, so each shape and index that they rely on is stated here. ``p`` is the
number of columns that a record's owner gives it, and ``q`` the number of its outputs.
"""

import numpy as np

from mdcp.gaussian import Gaussian, Projection, Scaler
from mdcp.gaussian.covariance import Dense, LowRank, is_positive_definite
from mdcp.models import imputation
from mdcp.models.adjusted import AdjustedLabels, AdjustedNumbers, Averaged
from mdcp.models.band import Band
from mdcp.models.classification.blend import Blend
from mdcp.models.classification.boosting import Boosting, Trees
from mdcp.models.classification.lda import LDA
from mdcp.models.classification.lda_mnar import InformativeLDA
from mdcp.models.classification.logistic import Logistic
from mdcp.models.levels import Category, CompactDesign
from mdcp.models.quantile import Quantile
from mdcp.models.regression import (
    ensemble,
    linear,
    mean,
    moments,
    neighbours,
    noise,
    outcome,
    scaled,
)
from mdcp.models.training_set import BinnedDesign
from mdcp.results.storage.kinds import (
    COUNT,
    LIMIT,
    NUMBER,
    POSITIVE,
    SHARE,
    SIZE,
    TEXT,
    TINY,
    Array,
    Derived,
    Entries,
    Many,
    Maybe,
    Number,
    One,
    Record,
    Rule,
    Scope,
    Whole,
    floats,
    indices,
    masks,
    truths,
)  # fmt: skip
from mdcp.trees import Bins, Forest

_FOR_NUMBERS = {"the outcome is a number": Rule(lambda s: s["k"] == 0)}


def _rising(name: str) -> Rule:
    return Rule(lambda s: (s[name][..., 1:] >= s[name][..., :-1]).all())


# Gaussians

SCALER = Record("scaler", Scaler, {"centre": floats("p"), "factor": floats("p", least=0)})

DENSE = Record("dense", Dense, {
    "matrix": floats("p", "p"),
    "it is positive definite": Rule(lambda s: not s["p"] or is_positive_definite(s["matrix"])),
})  # fmt: skip

LOW_RANK = Record("low_rank", LowRank, {
    "loadings": floats("rank", "p"),
    "noise": floats("p", least=TINY),
    "the rank is from 1 to p + k": Rule(lambda s: 0 < s["rank"] <= s["p"] + s["k"]),
})  # fmt: skip

GAUSSIAN = Record("gaussian", Gaussian, {
    "scaler": One(SCALER),
    "means": floats("n_means", "p"),
    "structure": One(DENSE, LOW_RANK),
    "sources": masks("p"),
})  # fmt: skip

PROJECTION = Record("projection", Projection, {
    "gaussian": One(GAUSSIAN),
    "forms": floats("q", "p"),
})  # fmt: skip

# Trees

BINS = Record("bins", Bins, {
    "edges": floats("p", 64, also="inf"),
    "each column's edges rise": _rising("edges"),
})  # fmt: skip

BINNED_DESIGN = Record("binned_design", BinnedDesign, {"bins": One(BINS), "sources": masks("p")})

FOREST = Record("forest", Forest, {
    "splits": Array("int32", ("n_trees", "depth", 3), least=0),
    "a leaf's number fits in a byte": Rule(lambda s: s["depth"] <= 8),
    "a split is a column, a shift of 0 or 1, and a byte": Rule(
        lambda s: (s["splits"] < [s["p"], 2, 256]).all()
    ),
    "leaves": Derived(lambda s: 2 ** s["depth"]),
    "values": Array("float32", ("n_trees", "leaves", "q")),
})  # fmt: skip

CATEGORY = Record("category", Category, {"start": COUNT, "effects": floats("levels")})


def _covers_design(s: Scope) -> bool:
    spans = {(each.span.start, each.span.stop) for each in s["categories"]}
    if not all(start < stop <= s["p"] for start, stop in spans):
        return False
    columns = np.concatenate([s["kept"], *(np.arange(*span) for span in spans)])
    return np.array_equal(np.sort(columns), np.arange(s["p"]))


COMPACT_DESIGN = Record("compact_design", CompactDesign, {
    "kept": indices("n_kept", below="p"),
    "categories": Many(One(CATEGORY)),
    "it has at most p columns": Rule(lambda s: s["n_kept"] + len(s["categories"]) <= s["p"]),
    "each design column is kept, or else in the span of one variable": Rule(_covers_design),
})  # fmt: skip

# From here on in a model, p is the number of compact columns.
_COLUMNS: Entries = {
    "columns": One(COMPACT_DESIGN),
    "p": Derived(lambda s: len(s["columns"].kept) + len(s["columns"].categories)),
}

# Regression

UNITS = Record("units", outcome.Units, {"origin": NUMBER, "size": SIZE})

LINEAR_PART = Record("linear_part", linear.LinearPart, {
    "projection": One(PROJECTION),
    "it has one form or two": Rule(lambda s: len(s["projection"].forms) in (1, 2)),
    "intercept": NUMBER,
    "noise_variance": SIZE,
})  # fmt: skip

LOG_SCALE = Record("log_scale", noise.LogScale, {
    "slopes": floats("terms"),
    "least": NUMBER,
    "most": NUMBER,
})  # fmt: skip

_SHAPE: Entries = {"shape": floats(11), "the shape rises": _rising("shape")}

LINEAR = Record("linear", linear.Linear, {
    **_FOR_NUMBERS,
    "units": One(UNITS),
    "part": One(LINEAR_PART),
    "per_gap": floats("d"),
    "log_scale": One(LOG_SCALE),
    **_SHAPE,
    "floor": LIMIT,
    "ceiling": LIMIT,
})  # fmt: skip

ROOT = Record("root", outcome.Root, {
    "count": Whole(0, 2),
    "top": SIZE,
    "centre": NUMBER,
    "spread": POSITIVE,
})  # fmt: skip

SCALED_NOISE = Record("scaled_noise", scaled.ScaledNoise, {
    "root": One(ROOT),
    "log_scale": One(LOG_SCALE),
    **_SHAPE,
    "reach": SIZE,
})  # fmt: skip

NEIGHBOURS = Record("neighbours", neighbours.Neighbours, {
    "thresholds": floats("q", also="inf"),
    "there are 3 to 64 thresholds, and only an end is infinite": Rule(
        lambda s: 3 <= s["q"] <= 64 and np.isfinite(s["thresholds"][1:-1]).all()
    ),
    "the thresholds rise": _rising("thresholds"),
    "forest": One(FOREST, p="p+2"),
    "shares": floats(11, least=TINY, below=1),
    "the shares rise": _rising("shares"),
    "weight": SHARE,
})  # fmt: skip

KNOT_BLEND = Record("knot_blend", ensemble.Blend, {
    "neighbours": Maybe(One(NEIGHBOURS)),
    "terms": Derived(lambda s: 3 if s["neighbours"] is None else 4),
    "scaled": One(SCALED_NOISE),
})  # fmt: skip

MOMENTS = Record("moments", moments.Moments, {
    "design": One(BINNED_DESIGN),
    "linear": Maybe(One(LINEAR_PART)),
    "linear_share": NUMBER,
    "centre_trees": One(FOREST, q=1),
    "summary_bins": One(BINS, p=2),
    "spread_trees": One(FOREST, p="p+2", q=1),
})  # fmt: skip

MEAN = Record("mean", mean.Mean, {
    "floor": LIMIT,
    "first": LIMIT,
    "last": LIMIT,
    "ceiling": LIMIT,
    "factor": NUMBER,
    "shift": NUMBER,
})  # fmt: skip

ENSEMBLE = Record("ensemble", ensemble.Ensemble, {
    **_FOR_NUMBERS,
    "units": One(UNITS),
    "linear_units": One(UNITS),
    **_COLUMNS,
    "moments": One(MOMENTS),
    "blend": One(KNOT_BLEND),
    "mean": One(MEAN),
})  # fmt: skip

_FILL = One(
    Record("constant_fill", imputation.ConstantFill, {"name": TEXT, "constants": floats("p")}),
    Record("gaussian_fill", imputation.GaussianFill, {"gaussian": One(GAUSSIAN)}),
    Record("iterative_fill", imputation.IterativeFill, {
        "means": floats("p"),
        "targets": indices("steps", below="p"),
        "slopes": floats("steps", "p"),
        "intercepts": floats("steps"),
    }),
)  # fmt: skip

IMPUTED_DESIGN = Record("imputed_design", imputation.ImputedDesign, {
    "fill": _FILL,
    "incidence": Derived(lambda s: s["incidence"]),
})  # fmt: skip

BAND = Record("band", Band, {"edge": Number(TINY, 10), "spread": POSITIVE, "inward": SIZE})

QUANTILE = Record("quantile", Quantile, {
    **_FOR_NUMBERS,
    "features": One(IMPUTED_DESIGN),
    "scaler": One(SCALER, p="p+d"),
    "planes": floats(2, "p+d+1"),
    "band": One(BAND),
})  # fmt: skip

# Classification. Of the k classes, m had training rows. Two of them share one score.

_CLASSES: Entries = {
    "present": truths("k"),
    "m": Derived(lambda s: int(s["present"].sum())),
    "some class is present": Rule(lambda s: s["m"] > 0),
    "n_scores": Derived(lambda s: 1 if s["m"] == 2 else s["m"]),
}

_DISCRIMINANTS: Entries = {
    **_CLASSES,
    "projection": One(PROJECTION, q="m", n_means="m"),
    "priors": floats("m", least=TINY),
}

LDA_RULE = Record("lda", LDA, _DISCRIMINANTS)

INFORMATIVE_LDA = Record("informative_lda", InformativeLDA, {
    **_DISCRIMINANTS,
    "patterns": masks("n_patterns"),
    "slopes": floats("subclasses", "p"),
    "there is a last row of slopes": Rule(lambda s: s["subclasses"] > 0),
    "subclass": indices("n_patterns+1", "m", least=-1, below="subclasses"),
    "shifts": floats("n_patterns+1", "m"),
})  # fmt: skip

LOGISTIC = Record("logistic", Logistic, {
    **_CLASSES,
    "projection": One(PROJECTION, q="n_scores"),
    "intercepts": floats("n_scores"),
    "penalty": SIZE,
})  # fmt: skip

TREES = Record("trees", Trees, {"design": One(BINNED_DESIGN), "forest": One(FOREST, q="n_scores")})

_BOOSTED: Entries = {**_CLASSES, **_COLUMNS, "log_priors": floats("m"), "trees": One(TREES)}

BOOSTING = Record("boosting", Boosting, _BOOSTED)

BLEND = Record("blend", Blend, {
    **_BOOSTED,
    "lda": One(LDA_RULE),
    "LDA has the same classes": Rule(lambda s: (s["lda"].present == s["present"]).all()),
    "lda_weight": NUMBER,
    "tree_weight": NUMBER,
})  # fmt: skip

# Recalibration

_TRAINED = (LINEAR, ENSEMBLE, QUANTILE, LDA_RULE, INFORMATIVE_LDA, LOGISTIC, BOOSTING, BLEND)

AVERAGED = Record("averaged", Averaged, {
    "model": One(*_TRAINED),
    "others": Many(One(*_TRAINED)),
    "the models share a grid": Rule(
        lambda s: s["k"] or all(np.array_equal(m.grid, s["model"].grid) for m in s["others"])
    ),
})  # fmt: skip

ADJUSTED_NUMBERS = Record("adjusted_numbers", AdjustedNumbers, {
    **_FOR_NUMBERS,
    "model": One(*_TRAINED, AVERAGED),
    "intercept": NUMBER,
    "slope": NUMBER,
    "spread": POSITIVE,
})  # fmt: skip

ADJUSTED_LABELS = Record("adjusted_labels", AdjustedLabels, {
    "n_classes": Derived(lambda s: s["k"]),
    "places": indices("known", below="k"),
    "the places are distinct, and some": Rule(lambda s: 0 < len(set(s["places"])) == s["known"]),
    "model": One(*_TRAINED, AVERAGED, k="known"),
    "intercepts": Maybe(floats("k")),
    "slope": NUMBER,
})  # fmt: skip

MODEL = One(*_TRAINED, AVERAGED, ADJUSTED_NUMBERS, ADJUSTED_LABELS)
