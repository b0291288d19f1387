"""Rows dealt into folds, and the fits that leave one out, which may run on another machine."""

import inspect
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from mdcp import api, frames
from mdcp.arguments import check_integer
from mdcp.arrays import Ints
from mdcp.errors import DataError, DataWarning, OptionError, warn
from mdcp.formula import Formula, Response, parse
from mdcp.frames.lookup import column_name
from mdcp.models.base import shuffled_units
from mdcp.outcomes import Labels, Numbers, Outcome
from mdcp.pipeline.options import Options
from mdcp.pipeline.predictor import Predictor
from mdcp.pipeline.study import Source, prepare
from mdcp.pipeline.train import train


class _UsedNames(Mapping[str, Any]):
    """A namespace that notes what is looked up in it, so that only this need travel."""

    def __init__(self, names: Mapping[str, Any]) -> None:
        self._names = names
        self.used: dict[str, Any] = {}

    def __getitem__(self, name: str) -> Any:
        return self.used.setdefault(name, self._names[name])

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


@dataclass(frozen=True)
class Problem:
    """
    Attributes
    ----------
    formula, names, unused
        The text, the caller's names in it, and the columns that ``.`` leaves out. A parsed formula
        would not travel if it used a lambda or a nested function.
    source, fold
        The rows that are tested, and the fold of each.
    labels
        The classes of all the rows, of which a fold's fit may know only some. None in regression.
    options
        The arguments of ``regress`` or ``classify`` that all fits share.
    """

    formula: str
    names: dict[str, Any]
    unused: list[Hashable]
    variables: tuple[str, ...]
    source: Source
    fold: Ints
    n_folds: int
    labels: frames.Labels | None
    options: dict[str, Any]

    @classmethod
    def read(cls, formula: str, data: Any, cv: int, **options: Any) -> Self:
        """``options`` must have the keys groups, weights, random_state and n_jobs."""
        # The threads are shared out among the fits, and are no option of each.
        shared = Options(
            Numbers,
            n_jobs=options.pop("n_jobs"),
            **{name: options[name] for name in ("groups", "weights", "random_state")},
        )
        options["random_state"] = shared.random_state
        frame, scope = frames.as_frame(data), _UsedNames(api.callers_names())
        parsed = parse(formula, frame, scope, shared.roles)
        response, variables = parsed.response, parsed.variables
        source = Source.read(frame, response, variables, shared.groups, shared.weights)
        fold = _deal(source, cv, shared)
        if Options.of(Numbers, options.get("calibration")).separate:
            options["calibration"] = frames.as_frame(options["calibration"], "calibration")
        labels = _learn_labels(response, source, options.get("calibration"))
        _check_names(options, Numbers if labels is None else Labels)
        unused = [*shared.roles, *(c for c in frame.columns if column_name(c) not in variables)]
        return cls(formula, scope.used, unused, variables, source, fold, int(cv), labels, options)

    @property
    def kind(self) -> type[Outcome]:
        return Numbers if self.labels is None else Labels

    def parse(self) -> Formula:
        return parse(self.formula, self.source.frame, self.names, self.unused)

    def rows(self, k: int) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The rows outside a fold, and those in it."""
        frame, rows = self.source.frame, self.source.rows
        return frame.take(rows[self.fold != k]), frame.take(rows[self.fold == k])

    def fit(
        self, frame: pd.DataFrame, calibration: Any, team: Sequence[Options]
    ) -> list[Predictor]:
        """A predictor for each of several methods that split the rows alike, with one training."""
        try:
            study = prepare(self.parse(), frame, calibration, team[0])
            trained = train(study, team[0], [options.method for options in team])
            return [Predictor.of(study, trained, options) for options in team]
        except DataError as error:
            raise DataError(
                f"In a fit to {len(frame):,} of the {len(self.source):,} rows, with one fold left "
                f"out: {error}"
            ) from error


def _deal(source: Source, cv: Any, options: Options) -> Ints:
    """A group stays in one fold, and so do the copies of a row."""
    check_integer("cv", cv, 2)
    n_units, unit = len(source.numbered()[1]), options.unit
    if cv > n_units:
        raise DataError(
            f"cv={cv} is more than the {n_units} {unit} with an outcome. Add {unit}, or lower cv."
        )
    return shuffled_units(len(source), source.units, options.seed, "outer folds") % int(cv)


def _learn_labels(response: Response, source: Source, calibration: Any) -> frames.Labels | None:
    """None if the outcome is a number."""
    frame = source.frame.take(source.rows)
    if response.is_categorical(frame):
        given = [frame, calibration] if isinstance(calibration, pd.DataFrame) else [frame]
        return frames.Labels.learn(pd.concat([response.labels(each) for each in given]))
    if len(values := np.unique(response.learn(frame).read(frame))) == 2:
        warn(
            f"The outcome {response.name!r} is a number, so this is regression, but its only "
            f"values are {values[0]:g} and {values[1]:g}. For classification, write "
            f"C({response.name}) ~ ...",
            DataWarning,
        )
    return None


def _check_names(options: dict[str, Any], kind: type[Outcome]) -> None:
    known = inspect.signature(getattr(api, kind.call)).parameters
    for name in options:
        if name not in known:
            hint = " For numbers that stand for classes, write C(y) ~ ..." * (kind is Numbers)
            raise OptionError(
                f"{name}= is not an option of this call or of mdcp.{kind.call}, which fits this "
                f"outcome. Correct it, or leave it out.{hint}"
            )
