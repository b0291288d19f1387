"""How well predictions match outcomes: the usual metrics by group, with confidence limits."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from mdcp.arrays import Floats, Ints, Words
from mdcp.assessment import risks
from mdcp.assessment.grouping import Grouping, Groups, concatenated
from mdcp.assessment.uncertainty import Estimate, Sample
from mdcp.frames import patterns

# The CRPS is twice the mean pinball loss of the quantiles at these probabilities.
PROBABILITIES = np.arange(1, 20) / 20
COLUMNS = ("metric", *Estimate._fields, "n")

# By what share of its width a normal outcome misses a 90% interval, on average, when it does.
_TYPICAL_MISS = 1 / 8


@dataclass(frozen=True)
class NumberScores:
    """For each row, its outcome, its prediction and two losses, on the outcome's own scale.

    ``miss_cost`` is what a typical miss would add to the row's interval score.
    """

    y: Floats
    prediction: Floats
    interval_score: Floats
    miss_cost: Floats
    crps: Floats

    @classmethod
    def of(
        cls,
        y: Floats,
        prediction: Floats,
        lower: Floats,
        upper: Floats,
        level: float,
        quantiles: Floats,
    ) -> Self:
        """``quantiles`` has shape (len(PROBABILITIES), n)."""
        outside = np.maximum(lower - y, y - upper).clip(0)
        pinball = sum(
            (y - quantile) * (probability - (y < quantile))
            for probability, quantile in zip(PROBABILITIES, quantiles, strict=True)
        )
        width, penalty = upper - lower, 2 / (1 - level)
        crps = 2 * np.asarray(pinball) / len(PROBABILITIES)
        return cls(y, prediction, width + penalty * outside, penalty * _TYPICAL_MISS * width, crps)

    def metrics(self, sample: Sample) -> dict[str, Estimate]:
        errors = self.y - self.prediction
        rmse, error_influence = _root_mean_square(sample, errors)
        # Measured from one of the group's own outcomes, equal outcomes have a spread of exactly 0.
        y = self.y - sample.largest(self.y)[sample.group]
        spread, spread_influence = _root_mean_square(sample, y - sample.mean(y)[sample.group])
        ratio = np.where(spread > 0, rmse / spread, np.nan)
        ratio, low, high = _positive(sample, ratio, error_influence - spread_influence)
        return {
            "rmse": _positive(sample, rmse, error_influence),
            "mae": _mean_loss(sample, np.abs(errors)),
            "r2": Estimate(1 - ratio**2, 1 - high**2, 1 - low**2),
            "interval_score": _mean_loss(sample, self.interval_score, sample.mean(self.miss_cost)),
            "crps": _mean_loss(sample, self.crps),
        }


@dataclass(frozen=True)
class LabelScores:
    """Each row's class, or -1 if the fit never saw it, and its (n, classes) probabilities."""

    y: Ints
    probabilities: Floats

    def metrics(self, sample: Sample) -> dict[str, Estimate]:
        y, p = self.y, self.probabilities
        is_class = y[:, None] == np.arange(p.shape[1])
        is_right = p.argmax(axis=1) == y
        # An unseen label is one more class, whose probability is 0.
        brier = ((p - is_class) ** 2).sum(axis=1) + (y < 0)
        log_loss = -np.log(risks.clipped((p * is_class).sum(axis=1)))
        surprise = -np.log(risks.clipped(1 - sample.mean(p.max(axis=1))))
        if p.shape[1] == 2:
            event, risk, worst = is_class[:, 1], p[:, 1], 1
            auc, brier = risks.auc(sample, is_class[:, 1:], p[:, 1:]), brier / 2
        else:
            event, risk, worst = is_right, p.max(axis=1), 2
            auc = risks.auc(sample, is_class, p)
        found = {
            "auc": auc,
            "brier": Estimate(*np.minimum(_mean_loss(sample, brier, worst), worst)),
            "log_loss": _mean_loss(sample, log_loss, surprise),
            "accuracy": sample.share(is_right),
            "calibration_intercept": risks.calibration_intercept(sample, event, risk),
            "calibration_slope": risks.calibration_slope(sample, event, risk),
        }
        # Ranks and likeliest labels would hide a row that has no probabilities.
        unknown = np.isnan(sample.total(brier))
        return {name: Estimate(*np.where(unknown, np.nan, each)) for name, each in found.items()}


Scores = NumberScores | LabelScores


@dataclass(frozen=True)
class Scored:
    """Rows with their scores, masks and keys. Every weight must be positive."""

    scores: Scores
    masks: Words
    grouping: Grouping

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """The rows of all the parts, in order."""
        return cls(
            concatenated([part.scores for part in parts]),
            np.concatenate([part.masks for part in parts]),
            Grouping.join([part.grouping for part in parts]),
        )

    def metrics(self, groups: Groups) -> dict[str, Estimate]:
        # What a group cannot tell, such as the AUC of one class, comes out as NaN.
        with np.errstate(all="ignore"):
            return self.scores.metrics(Sample.of(groups.ids, len(groups), self.grouping))

    def table(self, variables: Sequence[str]) -> pd.DataFrame:
        """One row for each group and metric: the keys, then ``COLUMNS``."""
        groups = self.grouping.groups(self.masks, variables)
        metrics = self.metrics(groups)
        group, metric = np.divmod(np.arange(len(groups) * len(metrics)), len(metrics))
        values = np.array(list(metrics.values()))[metric, :, group]
        columns: dict[Hashable, object] = {
            "metric": patterns.text_column(list(metrics), metric),
            **dict(zip(Estimate._fields, values.T, strict=True)),
            "n": np.bincount(groups.ids)[group],
        }
        keys = pd.DataFrame(groups.keys, range(len(groups))).take(group).reset_index(drop=True)
        return pd.concat([keys, pd.DataFrame(columns)], axis=1)


def _positive(sample: Sample, estimate: Floats, influence: Floats) -> Estimate:
    """Limits from the influence on the estimate's logarithm, which is far less skewed."""
    factor = np.exp(sample.margin(influence))
    return Estimate(estimate, estimate / factor, estimate * factor)


def _mean_loss(sample: Sample, loss: Floats, rare_cost: Floats | float = 0) -> Estimate:
    """The upper limit leaves room for an event of ``rare_cost`` that the rows may not show."""
    mean = sample.mean(loss)
    _, low, high = _positive(sample, mean, loss / mean[sample.group] - 1)
    return Estimate(mean, low, np.maximum(high, mean + rare_cost * sample.unseen_share()))


def _root_mean_square(sample: Sample, values: Floats) -> tuple[Floats, Floats]:
    """The root mean square, and each row's influence on its logarithm."""
    # Values past 1e154 cannot be squared as they are.
    scale = sample.mean(np.abs(values))
    squares = (values / np.where(scale > 0, scale, 1)[sample.group]) ** 2
    mean = sample.mean(squares)
    return scale * np.sqrt(mean), (squares / mean[sample.group] - 1) / 2
