"""Two ways to hold a covariance, with the same operations."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

from mdcp import _gaussian, _low_rank
from mdcp.arrays import Floats, Ints, Words
from mdcp.caching import cached
from mdcp.masks import Blocks


def whitener(covariance: Floats) -> Floats:
    """W with W Σ W' = I. Raises LinAlgError unless Σ is positive definite."""
    if not len(covariance):
        return covariance
    lower, failed = dpotrf(covariance, lower=True)
    if failed:
        raise np.linalg.LinAlgError
    return np.ascontiguousarray(dtrtri(lower, lower=True)[0])


def is_positive_definite(matrix: Floats) -> bool:
    return not dpotrf(matrix, lower=True)[1]


def principal_axes(x: Floats) -> tuple[Floats, Floats]:
    """The eigenvalues of x'x and their eigenvectors, as columns: at most as many as x has rows.

    ``x`` may be a stack of matrices. Among fewer rows than columns, a null vector is left zero.
    """
    turned = x.swapaxes(-1, -2)
    if x.shape[-2] >= x.shape[-1]:
        values, vectors = np.linalg.eigh(turned @ x)
        return np.maximum(values, 0), vectors
    values, vectors = np.linalg.eigh(x @ turned)
    values[values <= 1e-10 * values[..., -1:]] = 0
    return values, turned @ (vectors / np.sqrt(np.where(values > 0, values, np.inf))[..., None, :])


@dataclass(frozen=True)
class Dense:
    """Any positive definite matrix, (p, p). A mask with k gaps costs about k³."""

    matrix: Floats

    @cached
    def precision(self) -> Floats:
        whiten = whitener(self.matrix)
        return whiten.T @ whiten

    @property
    def variances(self) -> Floats:
        return self.matrix.diagonal()

    def times(self, rows: Floats) -> Floats:
        """``rows`` times the covariance."""
        return rows @ self.matrix

    def solve(self, rows: Floats) -> Floats:
        """``rows`` times the inverse of the covariance."""
        return rows @ self.precision

    def scaled(self, factor: float) -> "Dense":
        return Dense(self.matrix * factor)

    def fill(self, x: Floats, sources: Words, patterns: Words, offsets: Ints) -> None:
        """Replace the zero in each gap by its conditional mean. Rows are in block order."""
        _gaussian.complete(
            self.matrix, self.precision, np.zeros((1, x.shape[1])), sources, x,
            np.zeros(len(x), np.intp), np.ones(len(x)), patterns, offsets, None, None,
        )  # fmt: skip

    def project(
        self, forms: Floats, covaried: Floats, sources: Words, x: Floats, blocks: Blocks,
        means: Floats, variances: Floats,
    ) -> None:  # fmt: skip
        """Set the forms' conditional moments. ``covaried`` is ``times(forms)``."""
        _gaussian.project(
            self.matrix, self.precision, forms, covaried, sources, x,
            blocks.masks, blocks.offsets, blocks.rows, means, variances,
        )  # fmt: skip


@dataclass(frozen=True)
class LowRank:
    """``loadings.T @ loadings``, (r, p), plus independent ``noise``. A mask costs about k r²."""

    loadings: Floats
    noise: Floats

    @cached
    def _weights(self) -> Floats:
        return self.loadings / self.noise

    @cached
    def _information(self) -> Floats:
        """The precision of the factors, given a complete row."""
        return np.eye(len(self.loadings)) + self._weights @ self.loadings.T

    @property
    def matrix(self) -> Floats:
        return self.loadings.T @ self.loadings + np.diag(self.noise)

    @property
    def variances(self) -> Floats:
        return (self.loadings**2).sum(axis=0) + self.noise

    def times(self, rows: Floats) -> Floats:
        return rows @ self.loadings.T @ self.loadings + rows * self.noise

    def solve(self, rows: Floats) -> Floats:
        # Woodbury's identity.
        factors = np.linalg.solve(self._information, self._weights @ rows.T)
        return rows / self.noise - factors.T @ self._weights

    def scaled(self, factor: float) -> "LowRank":
        return LowRank(self.loadings * factor**0.5, self.noise * factor)

    def fill(self, x: Floats, sources: Words, patterns: Words, offsets: Ints) -> None:
        _low_rank.fill(
            self.loadings, self.noise, self._weights, self._information, sources, x,
            patterns, offsets,
        )  # fmt: skip

    def project(
        self, forms: Floats, covaried: Floats, sources: Words, x: Floats, blocks: Blocks,
        means: Floats, variances: Floats,
    ) -> None:  # fmt: skip
        _low_rank.project(
            self.loadings, self.noise, self._weights, self._information, forms, sources, x,
            blocks.masks, blocks.offsets, blocks.rows, means, variances,
        )  # fmt: skip
