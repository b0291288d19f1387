"""Factor analysis of rows with gaps: a covariance for tables that are too wide for a dense one."""

import numpy as np

from mdcp import masks
from mdcp.arrays import Bools, Floats, Words
from mdcp.gaussian import shrinkage
from mdcp.gaussian.available import class_means, totals
from mdcp.gaussian.covariance import LowRank, principal_axes
from mdcp.gaussian.projection import Gaussian, Projection
from mdcp.gaussian.sample import Joint, Sample

# More factors follow more of the correlations, and a mask costs the square of their number.
_MOST_FACTORS = 32
# Factors must not be so many that they leave the rows no noise.
_ROWS_PER_FACTOR = 4
# A factor is kept if it is this many times as strong as the strongest that noise gives.
_MARGIN = 1.25
# Loadings are learned from at most this many rows. More would change them little.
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
    seen, k = (~np.isnan(sample.matrix))[blocks.rows], sample.n_classes
    means = np.zeros((k, x.shape[1]))
    if k > 1:
        means = class_means(x, seen, classes, k, weights)
        x -= means[classes] * seen

    some = np.random.default_rng(0).permutation(len(x))[:_MOST_ROWS]
    structure = _factors(x[some], seen[some], sample.row_masks[blocks.rows[some]], weights[some])
    Gaussian(scaler, means, structure, sample.sources).fill(x, blocks.masks, blocks.offsets)
    # If the rows that lack a column are imputed high, those that have it were low by as much.
    having = np.maximum(totals(seen, classes, k, weights), sample.counts[:, None] / 4 + 1e-300)
    shifts = totals(x, classes, k, weights) / having
    gaussian = Gaussian.centred(scaler, means + shifts, sample.counts, structure, sample.sources)
    if outcome is None:
        return Joint(gaussian, 0.0, np.zeros(x.shape[1]), 0.0)

    intercept, roots = float(np.average(outcome, weights=sample.weights)), np.sqrt(weights)
    np.subtract(x, shifts, out=x, where=seen)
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


def _spectral_start(x: Floats, shares_seen: Floats) -> Floats:
    """Loadings along the leading principal components of the zero-filled rows."""
    n, p = x.shape
    scaled = x / np.sqrt(n * shares_seen)
    # Subspace iteration finds them in time that is linear in both sizes.
    count = max(min(_MOST_FACTORS, n // _ROWS_PER_FACTOR, p), 1)
    basis = np.random.default_rng(0).normal(size=(p, count))
    for _ in range(3):
        basis = np.linalg.qr(scaled.T @ (scaled @ basis))[0]
    values, vectors = principal_axes(scaled @ basis)
    return (basis @ vectors * np.sqrt(values)).T


def _strong(loadings: Floats, noise: Floats, n: float) -> Floats:
    """The factors, at least one, that n rows of independent columns would not show by chance."""
    strengths, rotation = np.linalg.eigh(loadings / noise @ loadings.T)
    # The Marchenko-Pastur law bounds the eigenvalues of pure noise.
    by_chance = (1 + np.sqrt(len(noise) / n)) ** 2 - 1
    return rotation[:, strengths >= min(_MARGIN * by_chance, strengths[-1])].T @ loadings


def _factors(x: Floats, observed: Bools, row_masks: Words, weights: Floats) -> LowRank:
    """EM for centred rows of unit variance, with zero in each gap."""
    weights = (weights + 1e-12) / (weights.mean() + 1e-12)
    pattern, first = masks.number(row_masks)
    seen, squares = observed[first].astype(float), weights @ x**2
    seen_rows = np.bincount(pattern, weights) @ seen
    effective_rows = max(seen_rows.mean() / (weights**2).mean(), 1)
    loadings = _spectral_start(x * np.sqrt(weights)[:, None], (seen_rows + 1) / (len(x) + 1))
    noise = np.maximum(1 - (loadings**2).sum(axis=0), 0.1)
    for _ in range(_STEPS):
        # Each row's factors, given its observed columns.
        r, p = loadings.shape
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
        root = np.linalg.cholesky(moments.sum(axis=0).reshape(r, r) / len(x))
        loadings = _strong((slopes @ root).T, noise, effective_rows)
    # A rare value that these rows lack still counts in its column's variance.
    return LowRank(loadings, noise + np.maximum(1 - squares / np.maximum(seen_rows, 1e-300), 0))
