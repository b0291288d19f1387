"""Maximise a penalised logistic likelihood, with a penalty that the evidence sets."""

import numpy as np

from mdcp.arrays import Floats
from mdcp.errors import ConvergenceWarning, warn
from mdcp.gaussian.covariance import principal_axes
from mdcp.models.classification.lbfgs import minimise
from mdcp.models.classification.likelihood import Likelihood, centred

# The gradient at which a search stops. Its coordinates are in standard errors.
_ROUGH, _SETTLED, _EXACT = 0.3, 0.02, 1e-6
_MOST_ROUNDS, _STEPS_PER_ROUND = 30, 50
# The penalty is left alone after this many rounds, or once it moves by less than this factor.
_PENALTY_ROUNDS, _PENALTY_FACTOR = 6, 1.25
# Past this many products, the information is taken to be diagonal.
_MOST_PRODUCTS = 1 << 30
# The penalty's gamma prior: one more slope, of the size at which independent columns would give the
# log-odds this variance. It keeps the slopes finite when the classes are separable.
_PRIOR_VARIANCE = 3.0


class _Information:
    """Each score's information matrix on its own, in a basis that makes it diagonal.

    Columns are taken about their ``centre``, which parts the slopes from the intercept.
    """

    def __init__(self, likelihood: Likelihood, theta: Floats) -> None:
        x, curvatures = likelihood.x[:, :-1], likelihood.curvatures(theta)
        (n, p), self.total = x.shape, curvatures.sum(axis=1, keepdims=True) + 1e-8
        self.centre = curvatures @ x / self.total
        self.vectors: Floats | None = None
        if curvatures.size * p * min(n, p) > _MOST_PRODUCTS:
            self.values = (curvatures @ x**2 - self.total * self.centre**2).clip(0)
        else:
            roots = (x - self.centre[:, None]) * np.sqrt(curvatures)[..., None]
            self.values, self.vectors = principal_axes(roots)

    def rotate(self, slopes: Floats) -> Floats:
        return slopes if self.vectors is None else (slopes[:, None] @ self.vectors)[:, 0]

    def rotate_back(self, slopes: Floats) -> Floats:
        return slopes if self.vectors is None else (self.vectors @ slopes[..., None])[..., 0]

    def best_penalty(self, theta: Floats, penalty: float) -> float:
        """The fixed point of MacKay's evidence rule, in a quadratic model around a mode."""
        k, prior_square = len(theta), _PRIOR_VARIANCE / max(theta.shape[1] - 1, 1)
        values = self.values.ravel()
        pull = self.rotate(theta[:, :-1]).ravel() * (values + penalty)
        for _ in range(8):
            variances = 1 / (values + penalty)
            slopes = pull * variances
            # Only k - 1 of k scores are free.
            determined = max(k - 1, 1) / k * (values @ variances)
            penalty = float((determined + 1) / (slopes @ slopes + prior_square))
        return penalty


def _search(
    likelihood: Likelihood, start: Floats, penalty: float, basis: _Information, tolerance: float
) -> tuple[Floats, bool]:
    """L-BFGS in whitened coordinates. Also say whether it stopped before the limit on steps."""
    scale = 1 / np.sqrt(np.hstack([basis.values + penalty + 1e-8, basis.total]))

    def unwhiten(white: Floats) -> Floats:
        step = white.reshape(scale.shape) * scale
        slopes = basis.rotate_back(step[:, :-1])
        intercepts = step[:, -1:] - (slopes * basis.centre).sum(axis=1, keepdims=True)
        return centred(start + np.concatenate([slopes, intercepts], axis=1))

    def objective(white: Floats) -> tuple[float, Floats]:
        theta = unwhiten(white)
        loss, gradient = likelihood(theta)
        slopes, of_intercepts = theta[:, :-1], gradient[:, -1:]
        of_slopes = basis.rotate(gradient[:, :-1] + penalty * slopes - of_intercepts * basis.centre)
        gradient = np.concatenate([of_slopes, of_intercepts], axis=1) * scale
        return loss + penalty / 2 * float(np.vdot(slopes, slopes)), gradient.ravel()

    white, settled = minimise(objective, np.zeros(scale.size), tolerance, _STEPS_PER_ROUND)
    return unwhiten(white), settled


def maximise(likelihood: Likelihood, penalty: float | None, exact: bool) -> tuple[Floats, float]:
    """The parameters, and the penalty on half their slopes' sum of squares."""
    counts = likelihood.counts
    theta = np.zeros((len(likelihood.truth), likelihood.x.shape[1]))
    theta[:, -1] = np.diff(np.log(counts)) if len(counts) == 2 else np.log(counts)
    basis, tolerance = _Information(likelihood, theta), _EXACT if exact else _SETTLED
    if penalty is None:
        penalty = max(np.sqrt(theta.shape[1]) / 2, 1.0)
        for _ in range(_PENALTY_ROUNDS):
            theta, _ = _search(likelihood, theta, penalty, basis, _ROUGH)
            basis = _Information(likelihood, theta)
            previous, penalty = penalty, basis.best_penalty(theta, penalty)
            if 1 / _PENALTY_FACTOR < penalty / previous < _PENALTY_FACTOR:
                break
    for _ in range(_MOST_ROUNDS):
        theta, settled = _search(likelihood, theta, penalty, basis, tolerance)
        if settled:
            return theta, penalty
        basis = _Information(likelihood, theta)
    warn(
        f"Logistic regression had not converged after {_MOST_ROUNDS * _STEPS_PER_ROUND} steps, "
        f"with a penalty of {penalty:g}. The classes may be separable: use a larger penalty.",
        ConvergenceWarning,
    )
    return theta, penalty
