"""Calibration: trained models, the rows that they did not see, and a method."""

import functools
from dataclasses import dataclass, field

import numpy as np

from mdcp import quantiles
from mdcp.arrays import Bools, Floats, Ints
from mdcp.caching import cached
from mdcp.calibration import Choice, Compared, Guarantee, Method, Prepared, Query, Sample, Setup
from mdcp.models import Rows
from mdcp.outcomes import Numbers
from mdcp.outcomes.estimates import Correction
from mdcp.pipeline.blueprint import Blueprint
from mdcp.pipeline.options import Options
from mdcp.pipeline.split import check_enough
from mdcp.pipeline.study import HeldOut
from mdcp.pipeline.train import Trained, without_wild


@dataclass(frozen=True)
class Calibration:
    """Only the four fields are state. All else is derived from them when it is first needed."""

    blueprint: Blueprint
    trained: Trained
    held_out: HeldOut
    options: Options
    _methods: dict[tuple[int, int | None], Method] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        remedy = f"Add {self.unit} with an outcome, or lower the level."
        check_enough(self.n_units, self.unit, self.options.level, remedy)

    def __reduce__(self) -> tuple[object, ...]:
        return Calibration, (self.blueprint, self.trained, self.held_out, self.options)

    @property
    def rows(self) -> Rows:
        return self.held_out.rows

    @property
    def unit(self) -> str:
        """What counts as one independent case."""
        return "rows" if self.rows.groups is None else "groups"

    @cached
    def n_units(self) -> int:
        return len(self.rows) if self.rows.groups is None else len(np.unique(self.rows.groups))

    @cached
    def caveats(self) -> list[str]:
        """Why the level is not proved, if it is not. Every row is then labelled approximate."""
        options = self.options
        found = [
            options.method_class.caveat,
            "each row both trains and calibrates" if options.folds else None,
            "the model learned from some of the calibration rows" if self.held_out.reused else None,
            None if options.weights is None else "it rests on the weights being right",
            self.blueprint.outcome.caveat,
        ]
        return [caveat for caveat in found if caveat is not None]

    @property
    def is_survey(self) -> bool:
        """Whether rows have both groups and weights.

        A few dozen clusters, one row each, are outweighed by a single heavy row. No level is proved
        under weights anyway, so all their rows are used, and a new row weighs as one of them.
        """
        return self.rows.groups is not None and self.rows.weights is not None

    @cached
    def sample(self) -> Sample:
        """The rows that the method may use."""
        held, models, options = self.held_out, self.trained.models, self.options
        rows = without_wild(held.rows, self.blueprint) if options.is_built_in else held.rows
        scorer = self.blueprint.outcome.scorer(rows.y, models[0], options.seed)
        sample = Sample.of(models, rows, scorer, held.fold, held.allocated, held.prevalence)
        if options.method_class.needs_independent_rows and not self.is_survey:
            return sample.one_row_per_group(options.seed)
        return sample

    @cached
    def setup(self) -> Setup:
        options, large = self.options, np.array(self.blueprint.large_weight)
        learned = self.trained.learned[options.method]
        return Setup(options.level, options.max_extra, learned, float(self._own_weights(large)))

    def _own_weights(self, weights: Floats) -> Floats:
        if not self.is_survey:
            return weights
        return np.minimum(weights, self.blueprint.large_weight) * self.n_units / len(self.rows)

    @cached
    def correction(self) -> Correction:
        """For estimates of a numeric outcome's distribution."""
        outcome = self.blueprint.outcome
        assert isinstance(outcome, Numbers)
        return Correction.of(self.sample, outcome.support)

    @cached
    def stratum_sizes(self) -> Ints:
        """The independent calibration rows in each stratum."""
        strata, sample = self.blueprint.strata, self.sample
        if strata is None or sample.rows.strata is None:
            return np.zeros(0, np.intp)
        own = sample.rows.strata[sample.position]
        if sample.by_group and sample.rows.groups is not None:
            own = np.unique([own, sample.rows.groups[sample.position]], axis=1)[0]
        return np.bincount(own[own >= 0], minlength=len(strata.known))

    def method(self, stratum: int = -1, label: int | None = None) -> Method:
        """The method on the rows of one stratum (-1 for all), and of one class."""
        if (method := self._methods.get((stratum, label))) is None:
            sample, rows = self.sample, self.sample.rows
            kept = np.ones(len(rows), bool) if label is None else rows.y == label
            if stratum >= 0:
                kept &= rows.strata == stratum
            chosen = sample.take(np.flatnonzero(kept[sample.position]))
            method = self._methods[stratum, label] = self.options.method_class(chosen, self.setup)
        return method

    def query(self, rows: Rows, prepared: Prepared | None = None) -> Query:
        """New rows with the models' outputs under their own masks."""
        weights = None if rows.weights is None else self._own_weights(rows.weights)
        return Query(prepared or Prepared.of(self.trained.models, rows), rows, weights)

    def compare(self, query: Query, level: float | None = None, by_class: bool = True) -> Compared:
        """Choose the calibration rows for each new row, for sets at a level up to ``level``.

        Without ``by_class``, rows of all classes are compared together whatever the options say.
        """
        level, rows = level or self.options.level, query.rows
        remedy = "Lower the level, or fit again with more of them."
        check_enough(self.n_units, self.unit, level, remedy)
        labels: list[int | None] = [*range(self.blueprint.outcome.n_separate * by_class)] or [None]
        choices: list[tuple[Choice, int | None]] = []
        # Per pattern, the least over the labels of each figure that `_behind` gives.
        found = np.empty((4, len(query.patterns)))
        for stratum, chosen in self._by_stratum(query, level):
            patterns, figures = query.patterns.where(chosen), []
            for label in labels:
                method = self.method(stratum, label)
                choices.append((choice := method.choose(query, patterns, level), label))
                figures.append(_behind(choice, method))
            found[:, chosen] = functools.reduce(np.minimum, figures)
            if stratum < 0 and rows.strata is not None:
                found[1, chosen] = Guarantee.APPROXIMATE
        n_rows, guarantee, n_behind, n_shared = found.take(query.pattern_of, axis=1)
        guarantee = self._weakened(guarantee.astype(np.int8), rows)
        return Compared(query, choices, n_rows.astype(np.intp), guarantee, n_behind, n_shared)

    def _by_stratum(self, query: Query, level: float) -> list[tuple[int, Bools]]:
        """Each stratum, with the query's patterns that are in it.

        One with too few calibration rows falls back on all the rows, which is stratum -1.
        """
        if query.rows.strata is None:
            return [(-1, np.ones(len(query.patterns), bool))]
        strata = query.rows.strata[query.firsts]
        strata[np.append(self.stratum_sizes, 0)[strata] < quantiles.rows_needed(level)] = -1
        return [(stratum, strata == stratum) for stratum in np.unique(strata).tolist()]

    def _weakened(self, guarantee: np.ndarray, rows: Rows) -> np.ndarray:
        """A label is never stronger than its proof."""
        if rows.unseen is not None:
            guarantee[rows.unseen] = np.minimum(guarantee[rows.unseen], Guarantee.MARGINAL)
        if rows.outlying is not None:
            guarantee[rows.outlying] = Guarantee.APPROXIMATE
        if self.caveats:
            guarantee[:] = Guarantee.APPROXIMATE
        return guarantee


def _behind(choice: Choice, method: Method) -> Floats:
    """(4, patterns): ``n_calibration, guarantee, n_behind, n_shared``, as in `Compared`."""
    figures = np.empty((4, len(choice.n_rows)))
    figures[0] = figures[2] = choice.n_rows
    figures[1] = int(method.guarantee) if choice.guarantee is None else choice.guarantee
    figures[3] = choice.n_rows if choice.n_shared is None else choice.n_shared
    figures[2:] *= method.sample.units_per_row
    return figures
