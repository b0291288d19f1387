"""Arrays in, probabilities out, for the models behind "lda", "lda_mnar" and "logistic"."""

import numpy as np
import pandas as pd
from scipy.special import softmax

from mdcp import masks
from mdcp.frames import PlainEncoding
from mdcp.models import Rows, Task


class Table:
    """Labelled rows in which each column is a variable of its own."""

    def __init__(self, x, y, n_classes, weights=None):
        p = x.shape[1]
        self.x, self.y = x, y
        self.rows = Rows(np.ascontiguousarray(x), masks.encode(np.isnan(x)), x, y, weights)
        encoding = PlainEncoding.learn(pd.DataFrame(np.zeros((1, p))).add_prefix("x"))
        self.task = Task(encoding, classes=pd.RangeIndex(n_classes))

    @classmethod
    def draw(cls, n, p, n_classes, missing=0.3, seed=0):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=(n, p)) + rng.normal(size=(n, 1))
        chances = softmax(x @ rng.normal(size=(p, n_classes)), axis=1)
        y = (chances.cumsum(axis=1) < rng.random((n, 1))).sum(axis=1)
        x = x * rng.uniform(0.5, 20, p) + rng.normal(0, 30, p)
        x[rng.random(x.shape) < missing] = np.nan
        return cls(x, y, n_classes)

    def fit(self, model, **options):
        return model(self.rows, self.task, **options)

    def probabilities(self, model):
        """(rows, classes)"""
        return model.predict_rows(model.prepare(self.rows), masks.group(self.rows.masks)).T
