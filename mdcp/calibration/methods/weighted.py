"""CP-MDA-Exact with the borrowed rows weighted by how likely they were to have the new pattern.

For a mask m, P(M = m | x_obs, y, M ⊆ m) is estimated as the product, over the variables in m, of
a logistic model for that variable's gap. Each model sees the outcome through its *category*: the
band in which its score falls, and its label or the side of the prediction that it is on.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import chdtrc, expit, log_expit

from mdcp import masks
from mdcp.arrays import Floats, Ints
from mdcp.calibration.comparison import Comparison
from mdcp.calibration.method import Choice, Guarantee, Setup
from mdcp.calibration.methods.exact import Exact
from mdcp.calibration.remasked import Batch
from mdcp.calibration.sample import Query, Sample, Scorer
from mdcp.masks import Blocks

# The shares of the training rows at which scores and predictions are cut into bands.
_SCORE_EDGES = (0.4, 0.6, 0.75, 0.87)
_FORECAST_EDGES = (0.2, 0.4, 0.6, 0.8)
_N_BANDS = len(_SCORE_EDGES) + 1
# A variable's gaps are taken as MCAR unless a test rejects that at this level, shared over them.
_SIGNIFICANCE = 0.05
# A variable needs this many rows with it and without it. Gaps this correlated are one event.
_LEAST_ROWS, _SAME_EVENT = 5, 0.9
# The ridge penalty of the logistic models, and their iterations.
_PENALTY, _NEWTON_STEPS = 2.0, 25
# More training rows than this hardly change so few parameters.
_TRAINING_ROWS = 20_000

WEIGHTED_QUANTILES = (
    "Tibshirani RJ, Barber RF, Candès E, Ramdas A. Conformal prediction under covariate shift. "
    "Advances in Neural Information Processing Systems, 2019. arXiv:1904.06019."
)


@dataclass(frozen=True)
class Propensity:
    """``tables`` is (variables, forecast bands, categories): the log-chances of each one's gap."""

    variables: Ints
    score_edges: Floats
    forecast_edges: Floats
    tables: Floats

    def categories(self, scorer: Scorer, outputs: Floats, rows: Ints) -> Ints:
        bands = np.searchsorted(self.score_edges, scorer(outputs, rows))
        return scorer.kinds(outputs, rows) * _N_BANDS + bands

    def forecasts(self, outputs: Floats) -> Ints:
        return np.searchsorted(self.forecast_edges, outputs[0])


def fit_propensity(training: Sample) -> Propensity:
    scorer, own, d = training.scorer, training.own_outputs, training.n_variables
    gaps = masks.decode(training.masks, d)
    candidates = np.flatnonzero(np.minimum(gaps.sum(axis=0), (~gaps).sum(axis=0)) >= _LEAST_ROWS)
    if len(candidates) > 1:
        together = np.corrcoef(gaps[:, candidates].T) > _SAME_EVENT
        candidates = candidates[~np.triu(together, 1).any(axis=0)]
    bands = Propensity(
        candidates[:0],
        np.quantile(scorer(own, training.position), _SCORE_EDGES),
        np.quantile(own[0], _FORECAST_EDGES),
        np.empty((0, len(_FORECAST_EDGES) + 1, scorer.n_kinds * _N_BANDS)),
    )
    tables = {}
    for v in candidates.tolist():
        hidden = masks.group(training.masks | masks.encode(np.eye(1, d, v, dtype=bool)))
        outputs = training.outputs(hidden)
        table = _fit_gap(
            bands.categories(scorer, outputs, hidden.rows),
            bands.forecasts(outputs),
            gaps[hidden.rows, v],
            scorer.n_kinds,
            _SIGNIFICANCE / len(candidates),
        )
        if table is not None:
            tables[v] = table
    stacked = np.reshape(list(tables.values()), (-1, *bands.tables.shape[1:]))
    return replace(bands, variables=np.array(list(tables), np.intp), tables=stacked)


def _fit_gap(
    category: Ints, forecast: Ints, gap: np.ndarray, n_kinds: int, significance: float
) -> Floats | None:
    """A penalised logistic regression on the table of counts; None if it explains nothing."""
    n_forecasts, n_categories = len(_FORECAST_EDGES) + 1, n_kinds * _N_BANDS
    size = n_forecasts * n_categories
    key = forecast * n_categories + category
    trials, hits = np.bincount(key, minlength=size), np.bincount(key, gap, size)
    f, c = np.divmod(np.arange(size), n_categories)
    kind, band = np.divmod(c, _N_BANDS)
    # Steps that build on each other shrink neighbouring bands together.
    steps = band[:, None] >= np.arange(1, _N_BANDS)
    terms = [np.ones((size, 1)), steps, f[:, None] >= np.arange(1, n_forecasts)]
    terms.append(kind[:, None] == np.arange(n_kinds))
    if n_kinds == 2:
        terms.append(steps * (kind[:, None] - 0.5))
    x = np.hstack(terms)
    penalty = np.r_[0, np.full(x.shape[1] - 1, _PENALTY)]
    beta = np.zeros(x.shape[1])
    beta[0] = null = np.log(gap.sum() / (~gap).sum())
    for _ in range(_NEWTON_STEPS):
        chance = expit(x @ beta)
        curvature = (x.T * (trials * chance * (1 - chance))) @ x + np.diag(penalty)
        step = np.linalg.solve(curvature, (hits - trials * chance) @ x - penalty * beta)
        beta += step / max(1, np.abs(step).max())

    def log_likelihood(logit: Floats) -> float:
        return float((hits * log_expit(logit) + (trials - hits) * log_expit(-logit)).sum())

    gain = log_likelihood(x @ beta) - log_likelihood(np.full(size, null))
    if chdtrc(x.shape[1] - 2, max(2 * gain, 0)) > significance:
        return None
    return log_expit(x @ beta).reshape(n_forecasts, n_categories)


class Weighted(Exact):
    guarantee = Guarantee.PATTERN
    caveat = "the cause of the gaps is estimated"
    citations = (*Exact.citations, WEIGHTED_QUANTILES)

    @classmethod
    def learn(cls, training: Callable[[int], Sample], shape: tuple[int, int]) -> Propensity:
        return fit_propensity(training(_TRAINING_ROWS))

    @classmethod
    def rule(cls, setup: Setup, units: str) -> str:
        return (
            f"{super().rule(setup, units)} These rows were weighted by an estimate, made on the "
            "training rows, of their chance of having that pattern."
        )

    def choose(self, query: Query, patterns: Blocks, level: float) -> Choice:
        choice = super().choose(query, patterns, level)
        return replace(choice, batches=[partial(self._weigh, query, b) for b in choice.batches])

    def _weigh(self, query: Query, batch: Batch) -> Comparison:
        model, comparison = self.setup.learned, batch()
        reference = comparison.reference
        firsts = comparison.tests[np.flatnonzero(np.diff(comparison.sets, prepend=-1))]
        gaps = masks.decode(query.rows.masks[firsts], self.sample.n_variables)[:, model.variables]
        table = np.einsum("pv,vfc->pfc", gaps, model.tables)
        table = np.exp(table - table.max(axis=(1, 2), keepdims=True))
        weights = table[
            np.repeat(np.arange(len(firsts)), reference.sizes),
            model.forecasts(reference.outputs),
            model.categories(self.sample.scorer, reference.outputs, reference.rows),
        ]
        if reference.weights is not None:
            weights *= reference.weights
        # A new row's category depends on its outcome, so it gets the largest weight of any.
        own = table.max(axis=2)[comparison.sets, model.forecasts(comparison.outputs)]
        reference = replace(reference, weights=weights)
        return replace(comparison, reference=reference, own_weights=comparison.own_weights * own)
