"""EM for class means and one dense covariance, from rows with gaps."""

from collections.abc import Callable
from typing import Any

import numpy as np

from mdcp import _gaussian, threads
from mdcp.arrays import Floats
from mdcp.errors import ConvergenceWarning, warn
from mdcp.gaussian import shrinkage
from mdcp.gaussian.covariance import Dense, is_positive_definite, whitener
from mdcp.gaussian.projection import Gaussian
from mdcp.gaussian.sample import Joint, Sample

MAX_ITERATIONS = 500
# EM stops when a step is this small a part of the sampling error of a fit to at most so many rows.
_TOLERANCE, _EXACT_TOLERANCE, _TOLERANCE_ROWS = 0.02, 0.0005, 1_500
_FLOPS_PER_TASK = 1 << 19, 1 << 29
# Each task holds a matrix of sums until its round ends.
_TASKS_AT_ONCE = 8
_BLOCK_ROWS, _PRODUCT_ROWS = 512, 10_000


def fit(sample: Sample, outcome: Floats | None, shrink: bool) -> Joint:
    """The outcome, if there is one, is a last column that informs the E-step."""
    p, k = sample.matrix.shape[1], sample.n_classes
    theta = _solve(_Step(sample, outcome, shrink), _TOLERANCE if shrink else _EXACT_TOLERANCE)
    means, joint = theta[:k], theta[k:]
    structure = Dense(joint[:p, :p].copy())
    gaussian = Gaussian.centred(
        sample.scaler, means[:, :p], sample.counts, structure, sample.sources
    )
    if outcome is None:
        return Joint(gaussian, 0.0, np.zeros(p), 0.0)
    whiten = whitener(structure.matrix)
    white = whiten @ joint[:p, p]
    noise = max(float(joint[p, p] - white @ white), 1e-10)
    return Joint(gaussian, float(means[0, p]), white @ whiten, noise)


def _add_up(work: Callable[[slice], tuple[Floats, Floats]], spans: list[slice]) -> tuple[Any, Any]:
    """The totals of each span's two arrays, added in order."""
    first: Any = 0.0
    second: Any = 0.0
    for start in range(0, len(spans), _TASKS_AT_ONCE):
        for more in threads.run(work, spans[start : start + _TASKS_AT_ONCE]):
            first, second = first + more[0], second + more[1]
    return first, second


class _Step:
    """One EM step. Parameters are one array: the class means stacked on the covariance."""

    def __init__(self, data: Sample, outcome: Floats | None, shrink: bool) -> None:
        self.blocks, _ = data.patterns.cut(_BLOCK_ROWS)
        order = self.blocks.rows
        self.p = data.matrix.shape[1]
        self.x = data.scaler(data.matrix, order, spare=int(outcome is not None))
        self.sources = data.sources
        if outcome is not None:
            self.x[:, -1] = outcome[order]
            self.sources = np.vstack([data.sources, np.zeros_like(data.row_masks[:1])])
        self.classes, self.weights = data.classes[order], data.weights[order]
        self.counts = data.counts
        self.n = max(self.counts.sum(), 1.0)
        self.freedom = max(self.n - np.count_nonzero(self.counts), 1.0)
        self.constant = np.flatnonzero(data.scaler.factor == 0)
        self.prior = shrinkage.CovariancePrior(self.freedom, self.p) if shrink else None

        def observed(span: slice) -> tuple[Floats, Floats]:
            x, weights = self.x[span], self.weights[span]
            sums = _gaussian.totals(x, self.classes[span], data.n_classes, weights)
            return x.T @ (x if (weights == 1).all() else x * weights[:, None]), sums

        self.cross, self.sums = _add_up(observed, threads.spans(len(order), _PRODUCT_ROWS))

        self.hidden = np.isnan(data.matrix[order[self.blocks.offsets[:-1]]])
        gaps = self.hidden.sum(axis=1)
        self.has_gaps = bool(gaps.any())
        solve = np.minimum(gaps**3, (self.p - gaps) * self.p**2)
        costs = gaps * (self.blocks.sizes + 2) * (self.p + 20) + solve
        budget = np.clip(costs.sum() / _TASKS_AT_ONCE, *_FLOPS_PER_TASK)
        self.spans = threads.spans_by_cost(costs, budget)

    def start(self) -> Floats:
        """A first guess: the available cases' moments, unless they contradict each other."""
        seen = np.ones((len(self.blocks), self.x.shape[1]))
        seen[:, : self.p] = ~self.hidden
        masses = np.add.reduceat(self.weights, self.blocks.offsets[:-1])
        shares = np.maximum(seen.T @ (seen * masses[:, None]), 1) / self.n
        guess = self.maximise(self.cross / shares, self.sums / shares.diagonal())
        k = len(self.counts)
        if not is_positive_definite(guess[k:] - np.eye(len(shares)) / self.n):
            guess[:k], guess[k:] = 0, np.eye(len(shares))
        return guess

    def __call__(self, theta: Floats, whiten: Floats) -> Floats:
        covariance, precision = theta[len(self.counts) :], whiten.T @ whiten
        pulls = theta[: len(self.counts)] @ precision

        def expect(span: slice) -> tuple[Floats, Floats]:
            cross, sums = np.zeros_like(self.cross), np.zeros_like(self.sums)
            _gaussian.complete(
                covariance, precision, pulls, self.sources, self.x, self.classes, self.weights,
                self.blocks.masks[span], self.blocks.offsets[span.start : span.stop + 1],
                cross, sums,
            )  # fmt: skip
            return cross, sums

        cross, sums = _add_up(expect, self.spans)
        return self.maximise(self.cross + cross + cross.T, self.sums + sums)

    def maximise(self, cross: Floats, sums: Floats) -> Floats:
        p = self.p
        means = sums / np.maximum(self.counts, 1e-300)[:, None]
        means[self.counts == 0] = sums.sum(axis=0) / self.n
        scatter = cross - sums.T @ means
        # A constant column is made independent of the rest, with unit variance.
        for j in self.constant:
            means[:, j] = scatter[j] = scatter[:, j] = 0
            scatter[j, j] = self.n
        eigenvalues, eigenvectors = np.linalg.eigh(scatter[:p, :p])
        eigenvalues = np.maximum(eigenvalues, 0)
        rows = 1e-10 * self.n if self.prior is None else self.prior.rows(eigenvalues)
        covariance = (scatter + rows * np.eye(len(scatter))) / (self.n + rows)
        if len(scatter) > p:
            slopes, noise = shrinkage.ridge(
                eigenvalues, eigenvectors, scatter[:p, p], float(scatter[p, p]), self.freedom
            )
            covariance[p, :p] = covariance[:p, p] = covariance[:p, :p] @ slopes
            explained = float(covariance[p, :p] @ slopes)
            covariance[p, p] = explained + max(noise, 1e-10 * explained)
        return np.vstack([means, covariance])


def _solve(step: _Step, tolerance: float) -> Floats:
    """The fixed point. Every second step is extrapolated (SQUAREM, Varadhan and Roland 2008)."""
    k, width = step.sums.shape
    if not step.has_gaps:
        return step.maximise(step.cross, step.sums)
    theta = step.start()
    unit = tolerance * max(width, 1) / min(step.n, _TOLERANCE_ROWS)

    def size(change: Floats, whiten: Floats) -> float:
        # Twice the Kullback-Leibler divergence, to second order.
        white = change @ whiten.T
        of_means = step.counts @ (white[:k] ** 2).sum(axis=1) / step.n
        return float(of_means + ((whiten @ white[k:]) ** 2).sum() / 2)

    whiten, longest, previous = whitener(theta[k:]), 2.0, np.inf
    for _ in range(0, MAX_ITERATIONS, 2):
        once = step(theta, whiten)
        whiten = whitener(once[k:])
        moved = size(once - theta, whiten)
        if moved <= unit:
            return once
        twice = step(once, whiten)
        if size(twice - once, whiten) <= unit:
            return twice
        bend = twice - 2 * once + theta
        longest = min(2 * longest, 64.0) if moved < previous else max(longest / 4, 1.0)
        stride = min(max((moved / max(size(bend, whiten), 1e-300)) ** 0.5, 1.0), longest)
        leap, previous = theta + 2 * stride * (once - theta) + stride**2 * bend, moved
        # A leap may not take away more than 3/4 of the variance in any direction.
        if not is_positive_definite(leap[k:] - twice[k:] / 4):
            leap, longest = twice, max(longest / 4, 1.0)
        theta, whiten = leap, whitener(leap[k:])
    warn(
        f"EM for the Gaussian model had not converged after {MAX_ITERATIONS} iterations. "
        "Coverage guarantees still hold, but predictions may be less sharp. Variables that are "
        "almost never observed together are the usual cause: leave some of them out.",
        ConvergenceWarning,
    )
    return once
