"""What some candidates that share a trained model do on one fold."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from mdcp import frames, masks
from mdcp.arrays import Bools
from mdcp.assessment.performance import LabelScores, NumberScores, Scores
from mdcp.assessment.tally import Checked
from mdcp.calibration import Guarantee
from mdcp.errors import DataError, DataWarning, warn
from mdcp.evaluation.candidates import COMPLETE_CASE, Candidate
from mdcp.evaluation.folds import Problem
from mdcp.pipeline.options import Options
from mdcp.pipeline.predictor import Predictor
from mdcp.results.checking import Examined, examine


def run_fold(problem: Problem, team: Sequence[Candidate], k: int) -> list[Examined]:
    training, test = problem.rows(k)
    if team[0].method == COMPLETE_CASE:
        return [_complete_case(problem, team[0].options, training, test)]
    options = [candidate.options for candidate in team]
    predictors = problem.fit(training, problem.options.get("calibration"), options)
    return _examine(problem, predictors, test)


def _examine(problem: Problem, predictors: list[Predictor], test: pd.DataFrame) -> list[Examined]:
    """With labels scored among all the classes, and not only those that this fit knows."""
    found = examine(predictors, test, predictors[0].options.level, crps=False)
    outcome = predictors[0].outcome
    if (labels := problem.labels) is None:
        return found
    own = found[0].scores  # the same for all methods
    assert isinstance(own, LabelScores)
    probabilities = np.zeros((len(test), len(labels.classes)))
    probabilities[:, labels.encode(outcome.classes)] = own.probabilities
    scores = LabelScores(labels.encode(outcome.response.labels(test)), probabilities)
    return [Examined(checked, scores) for checked, _ in found]


def _complete_case(
    problem: Problem, options: Options, training: pd.DataFrame, test: pd.DataFrame
) -> Examined:
    """Split conformal prediction on complete rows, which has no answer for any other row."""

    def complete(frame: pd.DataFrame) -> pd.DataFrame:
        return frame[~frames.gaps_in(frame, problem.variables).any(axis=1)]

    found = _unanswered(problem, frames.gaps_in(test, problem.variables))
    calibration = complete(problem.options["calibration"]) if options.separate else None
    try:
        predictors = problem.fit(complete(training), calibration, [options])
    except DataError as error:
        warn(
            f"Complete-case analysis answers no row of a fold, for want of complete rows. {error}",
            DataWarning,
        )
        return found
    answered = ~found.checked.masks.any(axis=1)
    for whole, part in zip(found, _examine(problem, predictors, test[answered])[0], strict=True):
        for name, values in vars(part).items():
            vars(whole)[name][answered] = values
    return found


def _unanswered(problem: Problem, gaps: Bools) -> Examined:
    """No answer rules nothing out: it is the whole line, or every label. It has no prediction."""
    n, labels = len(gaps), problem.labels
    scores: Scores
    if labels is None:
        size, scores = np.inf, NumberScores(*np.full((5, n), np.nan))
        scores.interval_score[:] = np.inf
    else:
        size = len(labels.classes)
        scores = LabelScores(np.zeros(n, np.intp), np.full((n, size), np.nan))
    checked = Checked(
        masks=masks.encode(gaps),
        covered=np.ones(n, bool),
        size=np.full(n, size, float),
        infinite=np.ones(n, bool),
        n_behind=np.full(n, np.inf),
        n_shared=np.full(n, np.inf),
        guarantee=np.full(n, Guarantee.PATTERN, np.int8),
    )
    return Examined(checked, scores)
