"""How well predicted risks rank events and match their frequency, for all groups at once."""

import numpy as np
from scipy.special import expit, logit

from mdcp import masks
from mdcp.arrays import Bools, Floats
from mdcp.assessment.uncertainty import Estimate, Sample, as_share

# Newton's method has converged when no row's log-odds move by more than this.
_TOLERANCE = 1e-8
_MOST_STEPS = 100


def clipped(risk: Floats) -> Floats:
    """Risks with finite logarithms and log-odds, by the rule of scikit-learn's ``log_loss``."""
    least = np.finfo(float).eps
    return risk.clip(least, 1 - least)


def auc(sample: Sample, events: Bools, risks: Floats) -> Estimate:
    """The mean area under the ROC curves of the (n, k) columns, with DeLong's variance.

    In each group, the mean is over the columns that have both events and other rows.
    """
    influence = np.zeros(len(events))
    total, count, largest_error, unseen_variance = np.zeros((4, sample.n_groups))
    for event, risk in zip(events.T, risks.T, strict=True):
        placement, mass = _placements(sample, event, risk)
        area = sample.total(placement * event) / sample.total(event)
        defined = np.isfinite(area)
        influence += np.where(defined[sample.group], (placement - area[sample.group]) / mass, 0)
        rarer = np.minimum(sample.effective_units(event), sample.effective_units(~event))
        total += np.where(defined, area, 0)
        count += defined
        largest_error += np.where(defined, rarer**-0.5, 0)
        unseen_variance += np.where(defined, rarer**-2, 0)
    # An area A from m events has a variance of at most A (1 - A) / m, and the sample can hide an
    # m-th of that. So it is worth between m and m² trials.
    fewest, most = (count / largest_error) ** 2, count**2 / unseen_variance
    return as_share(total / count, sample.margin(influence / count[sample.group]), fewest, most)


def _placements(sample: Sample, event: Bools, risk: Floats) -> tuple[Floats, Floats]:
    """Each row's share of the other class that it is ranked rightly against, ties counting half.

    Also return the weight of the row's own class in its group.
    """
    order = np.argsort(risk)
    by_group, bounds = masks.arrange(sample.group[order], sample.n_groups)
    order = order[by_group]
    group, risk, event = sample.group[order], risk[order], event[order]
    starts = np.r_[True, (risk[1:] != risk[:-1]) | (group[1:] != group[:-1])][: len(order)]
    tie, tie_bounds = np.cumsum(starts) - 1, np.r_[np.flatnonzero(starts), len(order)]

    def share_below(among: Bools) -> tuple[Floats, Floats]:
        running = np.r_[0, np.cumsum(sample.weight[order] * among)]
        before, mass = running[bounds[:-1]][group], np.diff(running[bounds])[group]
        middle = (running[tie_bounds[:-1]] + running[tie_bounds[1:]])[tie] / 2
        return (middle - before) / mass, mass

    (events_below, events), (others_below, others) = share_below(event), share_below(~event)
    back = masks.inverse(order)
    placement = np.where(event, others_below, 1 - events_below)
    return placement[back], np.where(event, events, others)[back]


def calibration_intercept(sample: Sample, event: Bools, risk: Floats) -> Estimate:
    """What must be added to the log-odds for the mean risk to equal the share of events."""
    share = sample.mean(event)
    return _logistic(sample, event, logit(clipped(risk)), None, (share > 0) & (share < 1))


def calibration_slope(sample: Sample, event: Bools, risk: Floats) -> Estimate:
    """The slope of a logistic regression on the log-odds. It exists if the classes overlap."""
    odds = logit(clipped(risk))
    overlap = np.ones(sample.n_groups, bool)
    for side in (event, ~event):
        highest = sample.largest(np.where(side, odds, -np.inf))
        overlap &= highest > -sample.largest(np.where(side, -np.inf, -odds))
    return _logistic(sample, event, np.zeros(len(odds)), odds, overlap)


def _logistic(
    sample: Sample, event: Bools, offset: Floats, x: Floats | None, exists: Bools
) -> Estimate:
    """Each group's slope in a logistic regression on ``x``, or without ``x`` its intercept."""
    group, odds, estimate = sample.group, offset.copy(), np.zeros(sample.n_groups)
    influence, leverage = np.zeros((2, len(odds)))
    moving = exists
    for _ in range(_MOST_STEPS):
        if not len(rows := np.flatnonzero(moving[group])):
            break
        part = sample.take(rows)
        fitted = expit(odds[rows])
        residual, variance = event[rows] - fitted, fitted * (1 - fitted)
        terms = [np.ones(len(rows))]
        if x is not None:
            # Centred like this, x is orthogonal to the intercept, and each takes its own step.
            centre = part.total(variance * x[rows]) / part.total(variance)
            terms.append(x[rows] - centre[part.group])
        change, hat = np.zeros((2, len(rows)))
        for term in terms:
            scaled = term / part.total(variance * term**2)[part.group]
            step = part.total(scaled * residual)
            change += term * step[part.group]
            hat += term * scaled
        influence[rows], leverage[rows] = scaled * residual, part.weight * variance * hat
        # A step that is shortened so always raises the likelihood, however far the start.
        reach = part.largest(np.abs(change))
        moving = reach > _TOLERANCE
        length = np.where(moving, np.log1p(reach) / reach, 0)
        odds[rows] += change * length[part.group]
        estimate += np.where(moving, step * length, 0)
    estimate[~exists | moving] = np.nan
    margin = sample.margin(influence, leverage)
    return Estimate(estimate, estimate - margin, estimate + margin)
