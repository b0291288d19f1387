"""The likelihood of a logistic model whose missing columns are integrated out.

Given the observed columns, the class scores are Gaussian. With two classes the chance of the
second is close to σ(a / √(1 + πv/8)), for the log-odds' conditional mean a and variance v. With
more, the scores go through a softmax at the same temperature, and v is the mean over pairs of
classes of the variance of their log-odds.

Parameters are one array with a row per score: the slopes, then the intercept. Two classes have one
score, the log-odds. More classes have one each.
"""

import numpy as np

from mdcp import masks, threads
from mdcp.arrays import Floats
from mdcp.gaussian import Gaussian, Projection
from mdcp.models.base import Rows
from mdcp.models.classification.base import Targets

_CELLS_AT_ONCE = 1 << 20


def centred(theta: Floats) -> Floats:
    """The same model with scores that sum to zero. A lone log-odds stays as it is."""
    return theta - theta.mean(axis=0) if len(theta) > 1 else theta


def _variance_factor(n_scores: int) -> float:
    # Over k centred scores, the mean variance of a pair's difference is 2 / (k - 1) of their total.
    return np.pi / 8 * (2 / (n_scores - 1) if n_scores > 1 else 1)


def damping(variances: Floats) -> Floats:
    """1 / √(1 + πv/8), from the conditional variances of centred scores, (blocks, scores)."""
    return 1 / np.sqrt(1 + _variance_factor(variances.shape[1]) * sum(variances.T))


class Likelihood:
    """The weighted negative log-likelihood of some rows, with its exact gradient."""

    def __init__(self, model: Gaussian, rows: Rows, targets: Targets) -> None:
        self.gaussian, self.counts = model, targets.counts
        self.blocks = masks.group(rows.masks)
        order, k = self.blocks.rows, len(targets.counts)
        imputed = model.scaler(rows.matrix, order)
        model.fill(imputed, self.blocks.masks, self.blocks.offsets)
        self.x = np.column_stack([imputed, np.ones(len(rows))])
        self.weights = targets.weights[order]
        self.truth = (np.arange(k)[int(k == 2) :, None] == targets.y[order]).astype(float)
        self._sizes = self.blocks.sizes
        self._seen = ~np.isnan(rows.matrix[order[self.blocks.offsets[:-1]]])

    def _forward(self, theta: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """Each block's damping, and each row's scores, chances and log of their normaliser."""
        damp = damping(Projection(self.gaussian, theta[:, :-1]).variances(self.blocks.masks))
        scores = theta @ self.x.T
        scores *= np.repeat(damp, self._sizes)
        binary = len(theta) == 1
        top = np.maximum(scores[0], 0) if binary else scores.max(axis=0)
        chances = np.exp(scores - top)
        total = chances[0] + np.exp(-top) if binary else chances.sum(axis=0)
        chances /= total
        return damp, scores, chances, top + np.log(total)

    def __call__(self, theta: Floats) -> tuple[float, Floats]:
        theta = centred(theta)
        damp, scores, errors, normaliser = self._forward(theta)
        loss = self.weights @ (normaliser - (self.truth * scores).sum(axis=0))
        errors -= self.truth
        errors *= self.weights
        by_block = np.add.reduceat((errors * scores).sum(axis=0), self.blocks.offsets[:-1])
        gradient = (errors * np.repeat(damp, self._sizes)) @ self.x
        hidden = self._hidden_covariance(theta[:, :-1], by_block * damp**2)
        gradient[:, :-1] -= _variance_factor(len(theta)) * hidden
        return float(loss), gradient

    def _hidden_covariance(self, forms: Floats, weights: Floats) -> Floats:
        """The forms' covariance with the columns, given the observed ones, summed over blocks."""
        # It is the part of their covariance that its own observed cells do not predict.
        covaried = self.gaussian.structure.times(forms)
        total = weights.sum() * covaried
        for span in threads.spans(len(weights), _CELLS_AT_ONCE // max(forms.size, 1)):
            predicted = self._seen[span, None] * covaried
            offsets = np.arange(len(predicted) + 1) * len(forms)
            rows = predicted.reshape(offsets[-1], forms.shape[1])
            self.gaussian.fill(rows, self.blocks.masks[span], offsets)
            total -= (weights[span] @ predicted.reshape(len(predicted), -1)).reshape(forms.shape)
        return total

    def curvatures(self, theta: Floats) -> Floats:
        """Each row's weight in the information about each score's parameters, (scores, rows)."""
        damp, _, chances, _ = self._forward(centred(theta))
        return chances * (1 - chances) * (self.weights * np.repeat(damp**2, self._sizes))
