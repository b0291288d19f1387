"""The work on one fold, which may run in another thread, process or machine."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mdcp import api, frames, masks
from mdcp.arrays import Bools
from mdcp.assessment.tally import Checked
from mdcp.calibration import Guarantee
from mdcp.errors import DataError, DataWarning, MdcpWarning, warn
from mdcp.evaluation.candidates import COMPLETE_CASE, Candidate
from mdcp.results import notices
from mdcp.results.fit import Fit


class UsedNames(Mapping[str, Any]):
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
    """``names`` are the caller's that the formula uses. ``n_classes`` is 0 in regression."""

    formula: str
    names: dict[str, Any]
    variables: tuple[str, ...]
    n_classes: int

    def fit(self, frame: pd.DataFrame, options: dict[str, Any]) -> Fit:
        with api.scope(self.names):
            return (api.classify if self.n_classes else api.regress)(self.formula, frame, **options)

    def gaps(self, frame: pd.DataFrame) -> Bools:
        columns = [frames.is_missing(frames.column(frame, name)) for name in self.variables]
        return np.array(columns, bool).reshape(len(columns), len(frame)).T

    def complete(self, frame: pd.DataFrame) -> pd.DataFrame:
        return frame[~self.gaps(frame).any(axis=1)]


def run_fold(
    problem: Problem, candidate: Candidate, frame: pd.DataFrame, held_out: Bools
) -> tuple[Checked, list[MdcpWarning]]:
    """Fit on the other rows and check on these. Warnings are returned, to be given only once."""
    training, test = frame[~held_out], frame[held_out]
    with notices.collect() as held:
        if candidate.method == COMPLETE_CASE:
            return _complete_case(problem, candidate.options, training, test), held
        try:
            fit = problem.fit(training, candidate.options)
        except DataError as error:
            raise DataError(
                f"In a fit to {len(training):,} of the {len(frame):,} rows, with one fold left "
                f"out: {error}"
            ) from error
        return fit._check(test), held


def _complete_case(
    problem: Problem, options: dict[str, Any], training: pd.DataFrame, test: pd.DataFrame
) -> Checked:
    """Split conformal prediction on complete rows, which has no answer for any other row."""
    gaps = problem.gaps(test)
    answered = ~gaps.any(axis=1)
    if hasattr(options.get("calibration"), "columns"):
        calibration = problem.complete(frames.as_frame(options["calibration"], "calibration"))
        options = {**options, "calibration": calibration}
    training = problem.complete(training)
    try:
        fit = problem.fit(training, options)
    except DataError as error:
        warn(
            f"Complete-case analysis answers no row of a fold that leaves it {len(training):,} "
            f"complete rows to learn from: {error}",
            DataWarning,
        )
        return _unanswered(problem, gaps)
    checked = fit._check(test[answered])
    rows = [np.flatnonzero(answered), np.flatnonzero(~answered)]
    return Checked.gather([checked, _unanswered(problem, gaps[~answered])], rows)


def _unanswered(problem: Problem, gaps: Bools) -> Checked:
    """No answer rules nothing out: it is the whole line, or every label."""
    n = len(gaps)
    return Checked(
        masks=masks.encode(gaps),
        covered=np.ones(n, bool),
        size=np.full(n, problem.n_classes or np.inf, float),
        infinite=np.ones(n, bool),
        n_behind=np.full(n, np.inf),
        guarantee=np.full(n, Guarantee.PATTERN, np.int8),
        interval_score=None if problem.n_classes else np.full(n, np.inf),
    )
