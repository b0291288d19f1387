"""The records that `mdcp.display` is given, made from a predictor and its test rows."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from mdcp import masks
from mdcp.arrays import Floats
from mdcp.assessment.grouping import CLASS, N_MISSING, PATTERN, Grouping
from mdcp.assessment.performance import Scored
from mdcp.assessment.tally import Checked, Tally
from mdcp.display import wording
from mdcp.display.records import Facts, Findings, Subgroups, Tested
from mdcp.errors import DataError, collect
from mdcp.frames import patterns
from mdcp.models.base import generator
from mdcp.outcomes import Labels, Numbers
from mdcp.pipeline import promise
from mdcp.pipeline.predictor import Predictor
from mdcp.results import checking, gains
from mdcp.results.by_row import GUARANTEES

# The cost of a variable is a mean, which a few thousand rows settle. They are predicted once per
# variable, so a wide table gets fewer.
_COST_ROWS, _COST_PREDICTIONS = (50, 2_000), 30_000


def facts(predictor: Predictor) -> Facts:
    calibration, outcome = predictor.calibration, predictor.outcome
    model, variables = predictor.trained.models[0], predictor.blueprint.variables
    complete = masks.encode(np.zeros((1, len(variables)), bool))[0]
    found = Facts(
        options=predictor.options,
        flow=predictor.flow,
        formula=predictor.blueprint.formula,
        variables=variables,
        sets_name=outcome.sets_name,
        outcome=outcome.name,
        response=outcome.response.name,
        model=model.description,
        knows_shape=model.knows_shape,
        linear_part_only=None if model.coefficients(complete) is None else model.linear_part_only,
        guarantee=promise.guarantee(calibration),
        rule=predictor.options.method_class.rule(calibration.setup, promise.units(calibration)),
        n_calibration=len(calibration.rows),
        n_calibration_units=calibration.n_units,
        by_pattern=bool(calibration.held_out.allocated.any()),
        one_row_per_group=len(calibration.sample) < len(calibration.rows),
        support=outcome.support if isinstance(outcome, Numbers) else None,
    )
    if not isinstance(outcome, Labels):
        return found
    held = np.bincount(calibration.rows.y, minlength=len(outcome.classes))
    columns = {"class": outcome.classes, "n_training": outcome.n_training, "n_calibration": held}
    return replace(found, classes=pd.DataFrame(columns), ordered=outcome.labels.ordered)


def calibration_patterns(predictor: Predictor) -> pd.DataFrame:
    """``pattern, n_missing, n, share``, the commonest first."""
    distinct, n = patterns.census(predictor.calibration.rows.masks)
    table = pd.DataFrame(patterns.describe(distinct, predictor.blueprint.variables))
    return table.assign(n=n, share=n / n.sum())


def class_coverage(predictor: Predictor) -> Floats | None:
    """The share of each class's calibration rows that is covered: NaN for a class without any."""
    rows, classes = predictor.calibration.rows, predictor.outcome.classes
    if classes is None:
        return None
    weights = rows.relative_weights()
    covered = np.bincount(rows.y, weights * predictor.calibration_coverage(), len(classes))
    with np.errstate(invalid="ignore"):
        return covered / np.bincount(rows.y, weights, len(classes))


@dataclass(frozen=True)
class Trial:
    """A predictor with at least one row to test it on."""

    predictor: Predictor
    frame: pd.DataFrame
    tested: Tested

    @classmethod
    def of(cls, predictor: Predictor, given: pd.DataFrame, weights: Hashable | None) -> Self:
        labelled = predictor.blueprint.with_outcome(given)
        frame, seen = checking.rows_to_test(predictor, labelled, weights)
        if not len(frame):
            lacking = f"a value of {predictor.outcome.name!r}" + " and some weight" * bool(
                len(labelled)
            )
            raise DataError(
                f"No row of the data has {lacking}, so the fit cannot be checked. Pass rows with "
                "an outcome that it has not seen."
            )
        tested = Tested(
            n_given=len(given),
            n_without_outcome=len(given) - len(labelled),
            n=len(frame),
            weights=weights,
            clustered=checking.grouping(predictor, frame, [], None).clusters is not None,
            seen=seen,
        )
        return cls(predictor, frame, tested)

    def grouping(self, names: list[Hashable]) -> Grouping:
        return checking.grouping(self.predictor, self.frame, names, self.tested.weights)

    def tallies(self, checked: Checked) -> dict[str | None, Tally]:
        """For all rows under None, by pattern, and by the true class if there are classes."""
        outcome, whole = self.predictor.outcome, self.grouping([])
        keys: dict[str, pd.Series | None] = {PATTERN: None}
        if outcome.classes is not None:
            keys[CLASS] = outcome.shown(self.frame)
        return {
            None: Tally.of(checked, whole),
            **{name: _tally(checked, whole, name, column) for name, column in keys.items()},
        }

    def reliability(self, names: list[Hashable], most: int) -> tuple[dict[str, pd.DataFrame], int]:
        """The calibration tables of the largest groups, by name; and the number of groups."""
        predictor, blueprint = self.predictor, self.predictor.blueprint
        groups = self.grouping(names).groups(blueprint.rows(self.frame).masks, blueprint.variables)
        labels = wording.keys(pd.DataFrame(groups.keys, range(len(groups))), names)
        tables = {
            labels[k]: checking.calibration_table(
                predictor, self.frame[groups.ids == k], self.tested.weights
            )
            for k in np.sort(np.argsort(-np.bincount(groups.ids), kind="stable")[:most])
        }
        return tables, len(groups)

    def findings(self, names: list[Hashable], most: int) -> Findings:
        """A report's tables, each of at most ``most`` groups. ``names`` give the subgroups."""
        predictor, frame, variables = self.predictor, self.frame, self.predictor.blueprint.variables
        whole, chosen, tables = self.grouping([]), self.grouping(names), checking.tables(predictor)
        ((checked, scores),) = checking.examine([predictor], frame, tables.level)
        tallies, subgroups, single = self.tallies(checked), None, None
        if names:
            coverage = tables.excerpt(Tally.of(checked, chosen), most)
            performance = Scored(scores, checked.masks, chosen).table(variables)
            subgroups = Subgroups(names, coverage, performance)
        if CLASS in tallies and (is_single := checked.size == 1).any():
            single = tables.full(_tally(checked, whole, "single", pd.Series(is_single))).iloc[-1]
        gaps = masks.decode(checked.masks, len(variables))
        costs, n_cost_rows = self._costs()
        missing = costs["variable"].map(dict(zip(variables, gaps.mean(axis=0), strict=True)))
        shares = np.bincount(checked.guarantee, minlength=len(GUARANTEES)) / len(frame)
        return Findings(
            tested=self.tested,
            overall=tables.full(tallies[None]),
            by_pattern=tables.excerpt(tallies[PATTERN], most),
            by_n_missing=tables.excerpt(_tally(checked, whole, N_MISSING, None), most),
            by_class=tables.excerpt(tallies[CLASS], most) if CLASS in tallies else None,
            subgroups=subgroups,
            single=single,
            guarantees=dict(zip(GUARANTEES, shares, strict=True)),
            performance=Scored(scores, checked.masks, whole).table(variables),
            reliability=checking.calibration_table(predictor, frame, self.tested.weights),
            costs=costs.assign(missing=missing),
            n_cost_rows=n_cost_rows,
            incomplete=float(gaps.any(axis=1).mean()),
        )

    def _costs(self) -> tuple[pd.DataFrame, int]:
        n, d = len(self.frame), len(self.predictor.blueprint.variables)
        most = int(np.clip(_COST_PREDICTIONS // max(d, 1), *_COST_ROWS))
        rows = np.sort(generator(0, "rows to cost").choice(n, min(n, most), replace=False))
        # Its warnings are about these same rows, or about calibrated widths that are not shown.
        with collect():
            return gains.missing_cost(self.predictor, self.frame.iloc[rows]), len(rows)


def _tally(checked: Checked, whole: Grouping, name: str, column: pd.Series | None) -> Tally:
    """By a key of our own, which a column of that name in the user's frame must not replace."""
    return Tally.of(checked, replace(whole, names=[name], columns=[column]))
