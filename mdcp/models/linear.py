"""Linear regression for every pattern at once, from one joint Gaussian."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import fdtrc

from mdcp import gaussian, masks
from mdcp.arrays import Floats, Words
from mdcp.gaussian import Projection, shrinkage
from mdcp.masks import Blocks
from mdcp.models.base import Model, Rows, Task
from mdcp.models.outcome import BAND_GRID, Tails, representative, standardise

# The scale and the tails have few parameters, so this many rows settle them.
_SCALE_ROWS = 8_000
# A family of scale terms enters only if it is significant at this level.
_SIGNIFICANCE = 0.005


@dataclass(frozen=True)
class _LogScale:
    """log(spread / Gaussian spread), linear in the imputed columns and in the mask."""

    slopes: Floats
    per_gap: Floats
    limits: tuple[float, float]


class Linear(Model):
    """The conditional mean and spread of y given the observed columns."""

    description = "linear (joint Gaussian, projected on each pattern)"
    grid = BAND_GRID

    def __init__(self, rows: Rows, task: Task) -> None:
        y, self.centre, self.spread = standardise(rows.y)
        joint = gaussian.fit(rows.matrix, rows.masks, task.sources, outcome=y, weights=rows.weights)
        self.gaussian, self.intercept = joint.gaussian, joint.intercept
        self.slopes, self.noise_variance = joint.slopes, joint.noise_variance
        self.n_variables = task.n_variables
        self.projection = Projection(self.gaussian, self.slopes[None])
        self.log_scale: _LogScale | None = None

        sample = replace(rows, y=y).sample(_SCALE_ROWS)
        blocks = masks.group(sample.masks)
        x, y = self.prepare(sample), sample.y[blocks.rows]
        mean, scale = self.moments(x, blocks)
        imputed = self.gaussian.impute(sample.matrix, sample.masks)[blocks.rows]
        gaps = masks.decode(sample.masks[blocks.rows], self.n_variables)
        self.log_scale = _fit_log_scale(np.abs(y - mean) / scale, imputed, gaps, self.slopes)
        if self.log_scale is not None:
            forms = np.stack([self.slopes, self.log_scale.slopes])
            self.projection = Projection(self.gaussian, forms)
            mean, scale = self.moments(x, blocks)
        typical = representative(blocks.rows, sample.weights)
        noise = ((y - mean) / scale)[masks.inverse(blocks.rows)]
        self.tails = Tails.learn(noise[typical], task.level)

    def prepare(self, rows: Rows) -> Floats:
        return self.gaussian.scaler(rows.matrix)

    def moments(self, prepared: Floats, blocks: Blocks) -> tuple[Floats, Floats]:
        """The mean and spread of the standardised outcome."""
        means, variances = self.projection(prepared, blocks)
        sizes = blocks.sizes
        scale = np.repeat(np.sqrt(self.noise_variance + variances[:, 0]), sizes)
        if self.log_scale is not None:
            of_gaps = (masks.decode(blocks.masks, self.n_variables) * self.log_scale.per_gap).sum(1)
            scale *= np.exp(np.clip(means[1] + np.repeat(of_gaps, sizes), *self.log_scale.limits))
        return means[0] + self.intercept, scale

    def predict(self, prepared: Floats, blocks: Blocks) -> Floats:
        mean, scale = self.moments(prepared, blocks)
        return self.tails.outputs(self.centre + self.spread * mean, self.spread * scale)

    def coefficients(self, mask: Words) -> tuple[Floats, Floats]:
        scaler = self.gaussian.scaler
        slopes = self.projection.slopes(mask)[:1] * scaler.factor * self.spread
        return self.centre + self.spread * self.intercept - slopes @ scaler.centre, slopes


def _fit_log_scale(
    size: Floats, imputed: Floats, gaps: np.ndarray, mean_slopes: Floats
) -> _LogScale | None:
    """A gamma regression of the residuals' sizes, one family of terms after another."""
    n = len(size)
    size = np.minimum(size, np.quantile(size, 0.995))
    if n < 20 or not size.any():
        return None
    size = size / size.mean()
    log_scale = np.zeros(n)
    families = [(imputed @ mean_slopes)[:, None], gaps.astype(float), imputed]
    along_mean, per_gap, slopes = found = [np.zeros(terms.shape[1]) for terms in families]
    for terms, coefficients in zip(families, found, strict=True):
        centred = terms - terms.mean(axis=0)
        eigenvalues, eigenvectors = np.linalg.eigh(centred.T @ centred)
        used = eigenvalues > 1e-8 * n
        eigenvalues, eigenvectors = eigenvalues[used], eigenvectors[:, used]
        if not 0 < len(eigenvalues) < n - 2:
            continue
        for iteration in range(4):
            own = centred @ coefficients
            relative = size * np.exp(-log_scale - own)
            working = own + np.minimum(relative / relative.mean(), 10) - 1
            working -= working.mean()
            xy, yy = working @ centred, working @ working
            if iteration == 0 and not _significant(xy @ eigenvectors, eigenvalues, yy, n):
                break
            coefficients[:] = shrinkage.ridge(eigenvalues, eigenvectors, xy, yy, n)[0]
        log_scale += terms @ coefficients
    if not log_scale.any():
        return None
    low, high = np.quantile(log_scale, [0.002, 0.998])
    return _LogScale(slopes + along_mean * mean_slopes, per_gap, (low, high))


def _significant(rotated: Floats, eigenvalues: Floats, total: float, n: int) -> bool:
    k = len(eigenvalues)
    explained = (rotated**2 / eigenvalues).sum()
    ratio = explained / k / max((total - explained) / (n - k - 1), 1e-12)
    return bool(fdtrc(k, n - k - 1, ratio) < _SIGNIFICANCE)
