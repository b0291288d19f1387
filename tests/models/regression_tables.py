"""Frames in, means and knots out, for the built-in regression models without any calibration."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import ndtr

from mdcp import distribution, masks
from mdcp.distribution import Support
from mdcp.frames import PlainEncoding
from mdcp.models import Rows, Task, train


class Fitted:
    """A model of the column ``y`` on all the others."""

    def __init__(self, name, frame, weights=None, groups=None, folded=False):
        self.encoding = PlainEncoding.learn(frame.drop(columns="y"))
        y = frame["y"].to_numpy(float)
        self.support = Support.learn(y)
        self.task = Task(self.encoding, support=self.support, folded=folded)
        self.training = replace(self.rows(frame), y=y, weights=weights, groups=groups)
        self.model = train(name, "auto", self.training, self.task)

    def rows(self, frame):
        table = self.encoding.read(frame)
        matrix, gaps = self.encoding.build(table)
        return Rows(matrix, masks.encode(gaps), self.encoding.values(table))

    def outputs(self, frame):
        rows = self.rows(frame)
        return self.model.predict_rows(self.model.prepare(rows), masks.group(rows.masks))

    def mean(self, frame):
        return self.outputs(frame)[0]

    def quantiles(self, frame, *scores):
        knots, scores = self.outputs(frame)[1:], np.array(scores)[:, None]
        return self.support.outcomes(distribution.quantiles(self.model.grid, knots, scores))

    def band(self, frame):
        """The model's own 5% and 95% quantiles."""
        return self.quantiles(frame, -1.645, 1.645)

    def chance_below(self, frame, latent):
        values, knots = np.full(len(frame), float(latent)), self.outputs(frame)[1:]
        return ndtr(distribution.normal_scores(self.model.grid, knots, values))


def uniform(n, d, seed):
    """A frame of d columns between -2 and 2, its columns as arrays, and the generator."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(-2, 2, (n, d))
    return pd.DataFrame(x).add_prefix("x"), x.T, rng


def interval_score(band, y):
    low, high = band
    return np.mean(high - low + 20 * np.maximum(low - y, y - high).clip(0))
