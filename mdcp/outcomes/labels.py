"""A categorical outcome, whose sets hold labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from mdcp import frames, models
from mdcp.arrays import Bools, Floats, Ints
from mdcp.calibration import Compared, Comparison, Query, Scorer, Side
from mdcp.errors import DataWarning, warn
from mdcp.formula import Response
from mdcp.frames.cells import listing
from mdcp.models import Model, Task
from mdcp.outcomes.base import Outcome, Part
from mdcp.outcomes.label_scores import LabelScore, LabelScorer, candidate_scores

# A label that the fit never saw is in no set. The share of rows whose class occurs once estimates
# how often that happens (Good–Turing), and past this share no level is claimed.
_MOST_UNSEEN = 0.01


@dataclass(frozen=True)
class Labels(Outcome):
    """Sets are (classes, rows) booleans.

    ``n_training`` counts each class's training rows, and ``unseen_share`` estimates the share of
    new rows whose class the fit does not know.
    """

    response: Response
    labels: frames.Labels
    score: LabelScore
    by_class: bool
    n_training: Ints
    unseen_share: float = 0.0

    call, sets_name, size_column = "classify", "label sets", "mean_set_size"
    covering, when_unbounded = "Sets hold the true label", "some labels cannot be ruled out"
    models = models.CLASSIFIERS

    @classmethod
    def learn(
        cls, response: Response, training: Part, others: Sequence[Part], **options: Any
    ) -> Self:
        given = [response.labels(part.frame).iloc[part.rows] for part in (training, *others)]
        labels = frames.Labels.learn(joined := pd.concat(given))
        y, held = np.split(labels.encode(joined), [len(training)])
        trained = np.bincount(y, minlength=len(labels.classes))
        return cls(response, labels, options["score"], options["by_class"], trained).beside(held)

    def beside(self, held: Ints) -> Self:
        """With what the classes of the rows that did not train tell, if there are any such rows."""
        trained, n_held = self.n_training, np.bincount(held, minlength=len(self.classes))
        _warn_absent(self.classes, trained, n_held if len(held) else trained)
        counts = trained + n_held
        return replace(self, unseen_share=float(np.count_nonzero(counts == 1) / counts.sum()))

    @property
    def name(self) -> str:
        return self.response.name

    @property
    def classes(self) -> pd.Index:
        return self.labels.classes

    @property
    def n_separate(self) -> int:
        return len(self.classes) if self.by_class else 0

    @property
    def caveat(self) -> str | None:
        if self.unseen_share <= _MOST_UNSEEN:
            return None
        return (
            f"classes are so rare that about {self.unseen_share:.0%} of new rows may have one that "
            "the fit never saw, and that no set holds"
        )

    def read(self, frame: pd.DataFrame) -> Ints:
        """-1 for a gap, and -2 for a label that the fit never saw."""
        return self.labels.encode(self.response.labels(frame))

    def shown(self, frame: pd.DataFrame) -> pd.Series:
        """Labels that the fit never saw keep their own spelling."""
        given = self.response.labels(frame)
        y = self.labels.encode(given)
        known = pd.Series(self.classes.array.take(y.clip(0)))
        if (y >= 0).all():
            return known
        return known.astype(object).where(y >= 0, given.to_numpy(object)).infer_objects()

    def describe(self, task: Task) -> Task:
        return replace(task, classes=self.classes)

    def scorer(self, y: Ints, model: Model, seed: int) -> Scorer:
        return LabelScorer(self.score, y, len(self.classes))

    def point(self, query: Query) -> Floats:
        return query.mean_outputs

    def sets(self, compared: Compared, level: float, side: Side) -> tuple[Bools, Bools]:
        def margins(comparison: Comparison, label: int | None) -> Floats:
            thresholds = comparison.thresholds(level)
            scores = candidate_scores(self.score, comparison.outputs, label)
            if comparison.one_view:
                return thresholds - scores
            kept = np.where(comparison.p_values(scores) > 1 - level, 1.0, -1.0)
            return np.where(np.isposinf(thresholds), np.inf, kept)

        found = compared.read(margins, len(self.classes))
        members, best = found >= 0, compared.query.mean_outputs.argmax(axis=0)
        # By class, a rare label's set would hardly ever be without the common label if that were
        # always added.
        rows = np.flatnonzero(~members.any(axis=0)) if self.by_class else np.arange(len(best))
        members[best[rows], rows] = True
        if self.labels.ordered:
            members = np.maximum.accumulate(members) & np.maximum.accumulate(members[::-1])[::-1]
        return members, found.max(axis=0) == np.inf

    def p_values(self, compared: Compared, y: np.ndarray) -> Floats:
        def read(comparison: Comparison, label: int | None) -> Floats:
            return comparison.p_values(candidate_scores(self.score, comparison.outputs, label))

        return compared.read(read, len(self.classes))

    def risks(self, compared: Compared, label: int) -> Floats:
        """(3, rows): the model's probability held within its Venn–Abers pair, and that pair."""
        low, high = compared.read(lambda each, _: each.venn_abers(label), 2, extras=False)
        return np.array([compared.query.mean_outputs[label].clip(low, high), low, high])

    def own_sizes(self, model: Model, outputs: Floats, level: float) -> Floats:
        """The likeliest labels that hold ``level`` of the probability, with a share of the last."""
        ranked = -np.sort(-outputs, axis=0)
        wanted = level - (np.cumsum(ranked, axis=0) - ranked)
        return np.maximum(sum((wanted / np.maximum(ranked, 1e-300)).clip(0, 1)), 1)

    def columns(self, point: Floats, sets: Bools) -> dict[str, Any]:
        classes = self.classes
        columns = {
            "prediction": classes.array.take(point.argmax(axis=0)),
            **{f"prob_{label}": row for label, row in zip(classes, point, strict=True)},
            **{f"in_set_{label}": row for label, row in zip(classes, sets, strict=True)},
            "set_size": sets.sum(axis=0),
        }
        if self.labels.ordered:
            columns["lower"] = classes.array.take(sets.argmax(axis=0))
            columns["upper"] = classes.array.take(len(sets) - 1 - sets[::-1].argmax(axis=0))
        return columns

    def sizes(self, sets: Bools) -> Floats:
        return sets.sum(axis=0, dtype=float)

    def covers(self, sets: Bools, y: Ints) -> Bools:
        return sets[y.clip(0), np.arange(len(y))] & (y >= 0)

    def shifts(self, first: Floats, second: Floats) -> Floats:
        return np.abs(first - second).sum(axis=0) / 2


def _warn_absent(classes: pd.Index, n_training: Ints, n_calibration: Ints) -> None:
    notes = [
        f"No {part} row has the classes {listing(list(classes[n == 0]))}, {effect}."
        for part, n, effect in [
            ("training", n_training, "so the model gives them no probability"),
            ("calibration", n_calibration, "so only by_class=True guarantees their coverage"),
        ]
        if not n.all()
    ]
    if notes:
        warn(" ".join([*notes, "Merge rare classes, add rows, or use folds=5."]), DataWarning)
