"""Small corrections to a model's outputs, learned from a few rows.

Everywhere here, the rows' weights sum to the number of independent rows that they are worth.
"""

import numpy as np
from scipy.special import ndtr

from mdcp.arrays import Floats, Ints, softmax
from mdcp.distribution import Support

# The spreads that are tried, as multiples of a first guess from the errors' size.
_SPREADS = np.exp(np.linspace(-3, 3, 61))
# The standard deviations that the intercepts of log-odds may have. The evidence chooses one.
_INTERCEPT_PRIORS = (0.15, 0.5, 1.5, 4.0)
# That of their slope, around 1. A wider one follows the noise of a few rows.
_SLOPE_PRIOR = 0.25
_NEWTON_STEPS, _HALVINGS, _SETTLED = 50, 30, 1e-8


def line(x: Floats, y: Floats, weights: Floats) -> tuple[float, float]:
    """The intercept and slope of y on x. The slope leaves 1 by what chance does not explain."""
    shares, n = weights / weights.sum(), weights.sum()
    x_mean, y_mean = float(shares @ x), float(shares @ y)
    # In this unit the squares neither overflow nor vanish.
    unit = max(np.abs(x - x_mean).max(), np.abs(y - y_mean).max()) or 1.0
    x, errors = (x - x_mean) / unit, (y - y_mean) / unit - (x - x_mean) / unit
    slope, variance = 1.0, shares @ x**2
    if variance > np.finfo(float).eps:
        change = shares @ (x * errors) / variance
        # Errors may be larger where x is, so each row brings its own.
        noise = shares @ (x * (errors - change * x)) ** 2 / variance**2 / max(n - 2, 1)
        slope += float(change - noise / change) if change**2 > noise else 0.0
    return y_mean - slope * x_mean, slope


def spread(
    grid: Floats, centre: Floats, around: Floats, y: Floats, weights: Floats, support: Support
) -> float:
    """The factor on knots that lie ``around`` a centre which gives the least pinball loss."""
    shares, chances = weights / weights.sum(), ndtr(grid)[:, None]

    def knots(factor: float) -> Floats:
        return (centre + factor * around).clip(support.floor, support.ceiling)

    def loss(factor: float) -> float:
        misses = y - knots(factor)
        return float((misses * (chances - (misses < 0))).sum(axis=0) @ shares)

    error = shares @ np.abs(y - centre)
    expected = shares @ np.ptp(knots(1.0), axis=0) / np.ptp(grid)
    if not (error > 0 and expected > 0):
        return 1.0
    return float(min(_SPREADS * error / expected, key=loss))


def log_odds(scores: Floats, y: Ints, weights: Floats) -> tuple[Floats, float]:
    """An intercept for each class and one slope, for (classes, rows) log-probabilities."""
    fits = [_posterior(scores, y, weights, prior) for prior in _INTERCEPT_PRIORS]
    change = max(fits, key=lambda fit: fit[0])[1]
    return change[:-1].copy(), 1 + float(change[-1])


def _posterior(scores: Floats, y: Ints, weights: Floats, prior: float) -> tuple[float, Floats]:
    """Laplace's log evidence, and the likeliest intercepts followed by the change in the slope."""
    k, rows = len(scores), np.arange(len(y))
    precision = np.append(np.full(k, prior**-2), _SLOPE_PRIOR**-2)
    observed = np.append(np.bincount(y, weights, k), scores[y, rows] @ weights)

    def evaluate(change: Floats) -> tuple[float, Floats]:
        chances = softmax(change[:-1, None] + (1 + change[-1]) * scores)
        fit = np.log(chances[y, rows] + 1e-300) @ weights
        return float(fit - precision @ change**2 / 2), chances

    change = np.zeros(k + 1)
    value, chances = evaluate(change)
    for _ in range(_NEWTON_STEPS):
        means = np.vstack([chances, (chances * scores).sum(axis=0)])
        second = np.diag(np.append(chances @ weights, (chances * scores**2).sum(axis=0) @ weights))
        second[-1, :-1] = second[:-1, -1] = (chances * scores) @ weights
        curvature = second - (means * weights) @ means.T + np.diag(precision)
        gradient = observed - means @ weights - precision * change
        step = np.linalg.solve(curvature, gradient)
        if gradient @ step < _SETTLED:
            break
        for _ in range(_HALVINGS):
            if (tried := evaluate(change + step))[0] > value:
                change, (value, chances) = change + step, tried
                break
            step /= 2
    return value + (np.log(precision).sum() - np.linalg.slogdet(curvature)[1]) / 2, change
