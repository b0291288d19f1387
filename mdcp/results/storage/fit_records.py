"""Format 1: the records of a fit. Names, kinds and meanings here never change.

The sizes are ``d`` variables, ``words`` to a mask, ``p`` design columns, ``k`` classes (0 for a
numeric outcome) and ``n`` calibration rows.
"""

import math
from typing import Any

from mdcp import frames
from mdcp.calibration.methods.weighted import Propensity
from mdcp.distribution import Support
from mdcp.formula import Design, Response, Scale
from mdcp.frames.levels import Levels
from mdcp.frames.ranges import Ranges
from mdcp.models import Rows
from mdcp.outcomes import Labels, Numbers
from mdcp.pipeline.blueprint import Blueprint
from mdcp.pipeline.calibrate import Calibration
from mdcp.pipeline.options import Options
from mdcp.pipeline.predictor import Predictor
from mdcp.pipeline.strata import MAX_STRATA, Strata
from mdcp.pipeline.study import Flow, HeldOut
from mdcp.pipeline.train import Trained
from mdcp.results.storage import rows
from mdcp.results.storage.kinds import (
    COUNT,
    LABEL,
    LIMIT,
    POSITIVE,
    SHARE,
    SIZE,
    TEXT,
    TINY,
    TRUTH,
    Array,
    Converted,
    Derived,
    Many,
    Maybe,
    One,
    Record,
    Rule,
    Scope,
    Stateful,
    Whole,
    floats,
    indices,
    truths,
)  # fmt: skip
from mdcp.results.storage.model_records import MODEL

_KINDS = {"regress": Numbers, "classify": Labels}


def _option(name: str) -> Derived:
    return Derived(lambda s: getattr(s["options"], name))


def _there_with(option: str, name: str) -> Rule:
    return Rule(lambda s: (s[name] is None) == (getattr(s["options"], option) in (None, ())))


OPTIONS = Record("options", Options, {
    "kind": Converted(TEXT, lambda kind, _: kind.call, lambda call, _: _KINDS[call]),
    "model": TEXT,
    "method": TEXT,
    "level": SHARE,
    "share": Maybe(SHARE),
    "separate": TRUTH,
    "folds": Maybe(COUNT),
    "imputer": Maybe(TEXT),
    "groups": LABEL,
    "weights": LABEL,
    "strata": Many(LABEL),
    "bounds": Maybe(Many(Maybe(LIMIT), Maybe(LIMIT))),
    "score": TEXT,
    "by_class": TRUTH,
    "max_extra": COUNT,
    "random_state": Whole(0, math.inf),
    "n_jobs": Maybe(Whole(-math.inf)),
})  # fmt: skip

_RESPONSE = Stateful("response", lambda state, s: Response.from_state(state, s["functions"]))

SUPPORT = Record("support", Support, {
    "least": LIMIT,
    "most": LIMIT,
    "whole": TRUTH,
    "floor": LIMIT,
    "ceiling": LIMIT,
    "the limits are in order": Rule(lambda s: s["least"] < s["most"] and s["floor"] < s["ceiling"]),
    "transform": Derived(lambda s: None if s["scale"].name == s["response"].name else s["scale"]),
})  # fmt: skip

NUMBERS = Record("numbers", Numbers, {
    "response": _RESPONSE,
    "scale": Stateful("scale", lambda state, s: Scale.from_state(state, s["functions"])),
    "support": One(SUPPORT),
    "bounds": Derived(lambda s: s["options"].limits or (-math.inf, math.inf)),
    "span": Many(LIMIT, LIMIT),
    "resolution": SIZE,
})  # fmt: skip

LABELS = Record("labels", Labels, {
    "response": _RESPONSE,
    "labels": Stateful("classes", lambda state, _: frames.Labels.from_state(state)),
    "k": Derived(lambda s: len(s["labels"].classes)),
    "score": _option("score"),
    "by_class": _option("by_class"),
    "n_training": indices("k", below=2**48),
    "some row trained": Rule(lambda s: s["n_training"].any()),
    "unseen_share": SHARE,
})  # fmt: skip

RANGES = Record("ranges", Ranges, {
    "names": Derived(lambda s: s["design"].variables),
    "kinds": Derived(lambda s: s["design"].schema.kinds),
    "d": Derived(lambda s: len(s["names"])),
    "sane": floats(2, "d", also="inf or NaN"),
    "fences": floats(2, "d", also="inf"),
})  # fmt: skip

STRATA = Record("strata", Strata, {
    "names": _option("strata"),
    "levels": Many(Stateful("levels", lambda state, _: Levels.from_state(state))),
    "known": Array("uint64", ("n_strata", "n_names")),
    "each name has its levels and its codes": Rule(
        lambda s: len(s["names"]) == len(s["levels"]) == s["n_names"]
    ),
    f"there are at most {MAX_STRATA} strata": Rule(lambda s: s["n_strata"] <= MAX_STRATA),
})  # fmt: skip

BLUEPRINT = Record("blueprint", Blueprint, {
    "formula": TEXT,
    "design": Stateful("design", lambda state, s: Design.from_state(state, s["functions"])),
    "outcome": One(NUMBERS, LABELS),
    "the outcome is of the options' kind": Rule(lambda s: type(s["outcome"]) is s["options"].kind),
    "ranges": One(RANGES),
    "groups": _option("groups"),
    "weights": _option("weights"),
    "strata": Maybe(One(STRATA)),
    "strata go with that option": _there_with("strata", "strata"),
    "large_weight": POSITIVE,
    "other_columns": Many(TEXT),
})  # fmt: skip

PROPENSITY = Record("propensity", Propensity, {
    "variables": indices("modelled", below="d"),
    "score_edges": floats(4),
    "forecast_edges": floats(4),
    "categories": Derived(lambda s: 5 * (s["k"] or 2)),
    "tables": floats("modelled", 5, "categories"),
})  # fmt: skip


def _learned(s: Scope) -> dict[str, Any]:
    return {s["options"].method: s["propensity"] if s["worth"] is None else s["worth"]}


def _suits_method(s: Scope) -> bool:
    method, kept = s["options"].method, {"auto": s["worth"], "weighted": s["propensity"]}
    has_own = all((value is not None) == (name == method) for name, value in kept.items())
    return has_own and s["learned"][method] is kept.get(method)


TRAINED = Record("trained", Trained, {
    "models": Many(MODEL),
    "n_models": Derived(lambda s: len(s["models"])),
    "each fold has a model": Rule(lambda s: s["n_models"] == (s["options"].folds or 1)),
    "the models share a grid": Rule(
        lambda s: s["k"] or len({model.grid.tobytes() for model in s["models"]}) == 1
    ),
    "worth": Maybe(floats("d", least=0)),
    "propensity": Maybe(One(PROPENSITY)),
    "learned": Derived(_learned),
    "auto has worth, weighted has propensity, and other methods have nothing": Rule(_suits_method),
}, extra={
    "worth": lambda trained, _: trained.learned.get("auto"),
    "propensity": lambda trained, _: trained.learned.get("weighted"),
})  # fmt: skip

ROWS = Record("rows", Rows, {
    "values": floats("n", "d", also="NaN"),
    f"over all folds, the design and the outputs have at most {rows.MAX_CELLS:,} cells": Rule(
        lambda s: s["n"] * (s["p"] + s["k"] + 1) * len(s["trained"].models) <= rows.MAX_CELLS
    ),
    "matrix": Derived(lambda s: rows.matrix_of(s["values"], s["blueprint"].design)),
    "masks": Derived(lambda s: rows.masks_of(s["values"])),
    "y": Converted(
        floats("n"), lambda y, _: y, lambda y, s: rows.codes(y, s["k"]) if s["k"] else y
    ),
    "term_sizes": floats("p+1", least=0, also="inf"),
    "the terms compute what they did": Rule(
        lambda s: rows.check_terms(s["term_sizes"], s["matrix"], s["y"], s["blueprint"])
    ),
    "weights": Maybe(floats("n", least=TINY)),
    "weights go with that option": _there_with("weights", "weights"),
    "groups": Maybe(indices("n", below="n")),
    "groups go with that option": _there_with("groups", "groups"),
    "n_strata": Derived(lambda s: len(getattr(s["blueprint"].strata, "known", ()))),
    "strata": Maybe(indices("n", least=-1, below="n_strata")),
    "strata go with that option": _there_with("strata", "strata"),
    "unseen": Maybe(truths("n")),
    "outlying": Derived(lambda _: None),
}, extra={
    "term_sizes": lambda held, s: rows.term_sizes(held.matrix, held.y, s["blueprint"]),
})  # fmt: skip

HELD_OUT = Record("held_out", HeldOut, {
    "rows": One(ROWS),
    "n": Derived(lambda s: len(s["rows"])),
    "n_models": Derived(lambda s: len(s["trained"].models)),
    "fold": indices("n", below="n_models"),
    "allocated": truths("n"),
    "prevalence": floats("n", least=0, below=2**48),
    "reused": TRUTH,
})  # fmt: skip

CALIBRATION = Record("calibration", Calibration, {
    "options": One(OPTIONS),
    "blueprint": One(BLUEPRINT),
    "incidence": Derived(lambda s: s["blueprint"].design.incidence),
    "d": Derived(lambda s: s["incidence"].shape[0]),
    "p": Derived(lambda s: s["incidence"].shape[1]),
    "words": Derived(lambda s: max(1, math.ceil(s["d"] / 64))),
    "k": Derived(lambda s: len(getattr(s["blueprint"].outcome, "n_training", ()))),
    "trained": One(TRAINED),
    "held_out": One(HELD_OUT),
})  # fmt: skip


def _listed(marks: dict[str, dict[Any, int]], _: Scope) -> list[Any]:
    return [(name, list(counts.items())) for name, counts in marks.items()]


FLOW = Record("flow", Flow, {
    "n_rows": COUNT,
    "n_without_outcome": COUNT,
    "n_zero_weight": COUNT,
    "n_totals": COUNT,
    "n_repeated": COUNT,
    "n_training": COUNT,
    "marks": Converted(
        Many(Many(TEXT, Many(Many(LABEL, COUNT)))),
        _listed,
        lambda listed, _: {name: dict(counts) for name, counts in listed},
    ),
    "recalibrated": TRUTH,
    "n_adjusting": COUNT,
})  # fmt: skip

FIT = One(Record("fit", Predictor, {
    "calibration": One(CALIBRATION),
    "flow": One(FLOW),
    "fingerprints": Derived(lambda s: rows.fingerprints(s["calibration"])),
}))  # fmt: skip
