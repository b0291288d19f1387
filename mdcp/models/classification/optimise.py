"""Maximise a penalised logistic likelihood, with a penalty that the evidence sets."""

import numpy as np

from mdcp.arrays import Floats
from mdcp.errors import ConvergenceWarning, warn
from mdcp.models.classification.lbfgs import minimise
from mdcp.models.classification.likelihood import Likelihood, centred

# The gradient at which a search stops. Its coordinates are in standard errors.
_ROUGH, _SETTLED, _EXACT = 0.3, 0.02, 1e-6
_MOST_ROUNDS, _STEPS_PER_ROUND = 30, 50
# The penalty is left alone after this many rounds, or once it moves by less than this factor.
_PENALTY_ROUNDS, _PENALTY_FACTOR = 6, 1.25
# Past this many products, all scores share one information matrix.
_MOST_PRODUCTS = 1 << 28
# The penalty's gamma prior: one more slope, of the size at which independent columns would give the
# log-odds this variance. It keeps the slopes finite when the classes are separable.
_PRIOR_VARIANCE = 3.0


class _Information:
    """Each score's information matrix on its own, in the basis that makes it diagonal."""

    def __init__(self, likelihood: Likelihood, theta: Floats) -> None:
        x, curvatures = likelihood.x, likelihood.curvatures(theta)
        if curvatures.size * x.shape[1] ** 2 > _MOST_PRODUCTS:
            curvatures = curvatures.mean(axis=0, keepdims=True)
        roots = (x * np.sqrt(row)[:, None] for row in curvatures)
        cross = np.stack([root.T @ root for root in roots])
        self.total = cross[:, -1, -1:] + 1e-8
        self.centre = cross[:, -1, :-1] / self.total
        values, self.vectors = np.linalg.eigh(
            cross[:, :-1, :-1] - cross[:, :-1, -1:] * self.centre[:, None]
        )
        self.values = np.maximum(values, 0)

    def rotate(self, slopes: Floats) -> Floats:
        return (slopes[:, None] @ self.vectors)[:, 0]

    def best_penalty(self, theta: Floats, penalty: float) -> float:
        """The fixed point of MacKay's evidence rule, in a quadratic model around a mode."""
        k, prior_square = len(theta), _PRIOR_VARIANCE / max(theta.shape[1] - 1, 1)
        pull = self.rotate(theta[:, :-1]) * (self.values + penalty)
        # Only k - 1 of k scores are free, and sharing one matrix must not lose the count.
        copies = max(k - 1, 1) / len(self.values)
        for _ in range(8):
            determined = copies * (self.values / (self.values + penalty)).sum()
            size = ((pull / (self.values + penalty)) ** 2).sum()
            penalty = float((determined + 1) / (size + prior_square))
        return penalty


def _search(
    likelihood: Likelihood, start: Floats, penalty: float, basis: _Information, tolerance: float
) -> tuple[Floats, bool]:
    """L-BFGS in whitened coordinates. Also say whether it stopped before the limit on steps."""
    scale = 1 / np.sqrt(np.hstack([basis.values + penalty + 1e-8, basis.total]))

    def unwhiten(white: Floats) -> Floats:
        step = white.reshape(start.shape) * scale
        step[:, :-1] = (basis.vectors @ step[:, :-1, None])[..., 0]
        step[:, -1] -= (step[:, :-1] * basis.centre).sum(axis=1)
        return centred(start + step)

    def objective(white: Floats) -> tuple[float, Floats]:
        theta = unwhiten(white)
        loss, gradient = likelihood(theta)
        slopes = theta[:, :-1]
        gradient[:, :-1] = basis.rotate(
            gradient[:, :-1] + penalty * slopes - gradient[:, -1:] * basis.centre
        )
        return loss + penalty / 2 * (slopes**2).sum(), (gradient * scale).ravel()

    white, settled = minimise(objective, np.zeros(start.size), tolerance, _STEPS_PER_ROUND)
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
