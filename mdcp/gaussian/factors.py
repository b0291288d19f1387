"""Factor analysis of rows with gaps: a covariance for tables that are too wide for a dense one."""

import numpy as np

from mdcp import masks
from mdcp.arrays import Floats, Words
from mdcp.gaussian import shrinkage
from mdcp.gaussian.available import class_means, totals
from mdcp.gaussian.covariance import LowRank, principal_axes
from mdcp.gaussian.projection import Gaussian, Projection
from mdcp.gaussian.sample import Joint, Sample

# More factors follow more of the correlations, and a mask costs the square of their number.
MOST_FACTORS = 32
# Loadings are learned from this many rows. More would change them little.
_MOST_ROWS = 2_000
# From a spectral start, further steps of EM no longer improve the imputations.
_STEPS = 4
# The weight, in rows, of the prior that a column is all noise.
_PRIOR_ROWS = 3.0
# However much the gaps seem to explain, this share of the residual variance is left to noise.
_LEAST_NOISE = 0.05


def fit(sample: Sample, outcome: Floats | None) -> Joint:
    """Class means, a low-rank covariance, and the outcome's ridge regression on imputed columns."""
    blocks, scaler = sample.patterns, sample.scaler
    classes, weights = sample.classes[blocks.rows], sample.weights[blocks.rows]
    x = scaler(sample.matrix, blocks.rows)
    means = np.zeros((sample.n_classes, x.shape[1]))
    if sample.n_classes > 1:
        seen = (~np.isnan(sample.matrix))[blocks.rows]
        means = class_means(x, seen, classes, sample.n_classes, weights)
        x -= means[classes] * seen

    some = np.random.default_rng(0).permutation(len(x))[:_MOST_ROWS]
    rows = blocks.rows[some]
    structure = _factors(
        x[some], ~np.isnan(sample.matrix[rows]), sample.row_masks[rows], weights[some]
    )
    Gaussian(scaler, means, structure, sample.sources).fill(x, blocks.masks, blocks.offsets)
    # The imputed cells correct the means where gaps depend on the observed columns.
    shifts = totals(x, classes, sample.n_classes, weights) / sample.counts.clip(1e-300)[:, None]
    gaussian = Gaussian.centred(scaler, means + shifts, sample.counts, structure, sample.sources)
    if outcome is None:
        return Joint(gaussian, 0.0, np.zeros(x.shape[1]), 0.0)

    intercept, roots = float(np.average(outcome, weights=sample.weights)), np.sqrt(weights)
    x -= shifts[0]
    x *= roots[:, None]
    slopes, variance = _ridge(x, (outcome[blocks.rows] - intercept) * roots)
    of_gaps = Projection(gaussian, slopes[None]).variances(blocks.masks)[:, 0]
    noise = variance - float(np.average(of_gaps.repeat(blocks.sizes), weights=weights))
    return Joint(gaussian, intercept, slopes, max(noise, _LEAST_NOISE * variance))


def _ridge(x: Floats, y: Floats) -> tuple[Floats, float]:
    """Slopes for centred rows, and their squared error by generalised cross-validation."""
    freedom = max(len(x) - 1, 1)
    values, vectors = principal_axes(x)
    rotated = y @ x @ vectors
    widened = values + shrinkage.ridge_penalty(values, rotated, float(y @ y), freedom)
    slopes = vectors @ (rotated / widened)
    # Among many columns the fitted rows' own residuals are far smaller than a new row's.
    unspent = max(1 - (values / widened).sum() / freedom, 1 / freedom)
    return slopes, max(float(((y - x @ slopes) ** 2).mean() / unspent**2), 1e-10)


def _spectral_start(x: Floats, seen: Floats, weights: Floats) -> Floats:
    """Loadings along those principal components of the zero-filled rows that exceed noise."""
    n, p = x.shape
    scaled = x * np.sqrt(weights / weights.sum())[:, None]
    spread = np.sqrt((scaled**2).sum(axis=0))
    scaled /= np.where(spread > 0, spread, 1)
    # Subspace iteration finds the leading components in time that is linear in both sizes.
    basis = np.random.default_rng(0).normal(size=(p, min(MOST_FACTORS + 8, n, p)))
    for _ in range(4):
        basis = np.linalg.qr(scaled.T @ (scaled @ basis))[0]
    projected = scaled @ basis
    values, vectors = np.linalg.eigh(projected.T @ projected)
    # Independent columns have no eigenvalue above the Marchenko-Pastur edge.
    effective_rows = weights.sum() ** 2 / (weights @ weights)
    edge = (1 + np.sqrt(p / effective_rows)) ** 2
    count = 1
    while count < min(MOST_FACTORS, len(values)):
        # The components found so far leave less variance for the noise.
        if values[-count - 1] <= edge * max(1 - values[-count:].sum() / p, 1e-6):
            break
        count += 1
    sizes = np.sqrt(np.maximum(values[-count:], 0))
    return (basis @ vectors[:, -count:] * sizes).T / np.sqrt(seen.mean(axis=0).clip(0.05))


def _factors(x: Floats, observed: np.ndarray, row_masks: Words, weights: Floats) -> LowRank:
    """EM for centred rows of unit variance, with zero in each gap."""
    seen, weights = observed.astype(float), weights + 1e-12
    loadings = _spectral_start(x, seen, weights)
    r, p = loadings.shape
    noise = np.maximum(1 - (loadings**2).sum(axis=0), 0.1)
    pattern, first = masks.number(row_masks)
    seen_rows, squares, seen = weights @ seen, weights @ x**2, seen[first]
    for _ in range(_STEPS):
        # Each row's factors, given its observed columns.
        pairs = (loadings[:, None] * (loadings / noise)).reshape(r * r, p)
        spreads = np.linalg.inv(np.eye(r) + (seen @ pairs.T).reshape(-1, r, r))[pattern]
        z = (spreads @ (x @ (loadings / noise).T)[..., None])[..., 0]
        spreads += z[:, None] * z[..., None]
        moments = totals(spreads.reshape(-1, r * r), pattern, len(first), weights)
        # Each column's regression on the factors, in the rows that have it.
        cross = x.T @ (z * weights[:, None])
        grams = (seen.T @ moments).reshape(p, r, r) + _PRIOR_ROWS * np.eye(r)
        slopes = np.linalg.solve(grams, cross[..., None])[..., 0]
        noise = (squares - (slopes * cross).sum(axis=1) + _PRIOR_ROWS) / (seen_rows + _PRIOR_ROWS)
        # Folding the factors' own covariance into the loadings makes EM converge in a few steps.
        loadings = (
            slopes @ np.linalg.cholesky(moments.sum(axis=0).reshape(r, r) / weights.sum())
        ).T
    found = LowRank(np.ascontiguousarray(loadings), noise)
    return found.scaled(1 / np.sqrt(found.variances))
