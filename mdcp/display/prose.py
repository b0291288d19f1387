"""The lines of a printed fit, and the sentences that the summary and the report share."""

from mdcp.assessment.coverage import Excerpt
from mdcp.display import wording
from mdcp.display.records import Facts
from mdcp.frames.cells import listing

SEEN = (
    "These rows include ones that the fit was made from, so the figures flatter it and are no test "
    "of it."
)

# With fewer rows than this, one split wastes enough of them for folds to be worth suggesting.
_SMALL_TABLE = 1_000
# A class is rare below this share of an equal one: under 20% with two classes.
_RARE_CLASS = 0.4


def title(facts: Facts) -> str:
    return f"mdcp {facts.sets_name}"


def fields(facts: Facts) -> dict[str, str]:
    """The lines of a printed fit, by their labels."""
    options = facts.options
    lines = {
        "Formula": facts.formula,
        "Model": facts.model,
        "Method": f"{options.method}, level {options.level:g}",
        "Rows": _rows(facts),
    }
    if marks := facts.flow.marks:
        found = (f"{sum(n.values()):,} in {name} ({listing(n)})" for name, n in marks.items())
        lines["Gaps"] = f"read from marks: {'; '.join(found)}"
    if facts.classes is not None:
        lines["Method"] += f", {options.score} score" + ", by class" * bool(options.by_class)
        lines["Classes"] = listing(facts.classes["class"].tolist())
        for part in ("training", "calibration"):
            if absent := facts.classes["class"][facts.classes[f"n_{part}"] == 0].tolist():
                lines["Classes"] += f"; absent from {part}: {listing(absent)}"
    lines["Guarantee"] = facts.guarantee
    if advice := [note for note in (rare_classes(facts), _few_rows(facts)) if note]:
        lines["Note"] = " ".join(advice)
    return lines


def left_out(facts: Facts) -> dict[str, int]:
    """The rows that neither train nor calibrate, by reason."""
    flow = facts.flow
    counts = {
        "without an outcome": flow.n_without_outcome,
        "with zero weight": flow.n_zero_weight,
        "as totals": flow.n_totals,
        "as copies of calibration rows": flow.n_repeated,
    }
    return {why: n for why, n in counts.items() if n}


def _rows(facts: Facts) -> str:
    options, flow, n_training = facts.options, facts.flow, facts.flow.n_training
    if options.folds is None:
        text = f"{n_training:,} training, "
        text += f"{flow.n_adjusting:,} adjusting, " * bool(flow.n_adjusting)
        text += f"{facts.n_calibration:,} {'recalibration' if flow.recalibrated else 'calibration'}"
    else:
        text = f"{n_training:,} train and calibrate, in {options.folds} folds"
    if options.groups is not None:
        text += f" ({facts.n_calibration_units:,} groups by {options.groups})"
    if options.weights is not None:
        text += f", weighted by {options.weights}"
    return text + "".join(f"; {n:,} left out {why}" for why, n in left_out(facts).items())


def rare_classes(facts: Facts) -> str | None:
    """A caution where the level over all classes says little about the rarest."""
    if facts.classes is None or facts.options.by_class:
        return None
    counts = facts.classes["n_training"].to_numpy()
    shares = counts / counts.sum()
    if not (n_rare := int((shares < _RARE_CLASS / len(shares)).sum())):
        return None
    label = listing([facts.classes["class"].tolist()[shares.argmin()]])
    others = f", and so {'is' if n_rare == 2 else 'are'} {n_rare - 1:,} more" * (n_rare > 1)
    return (
        f"The class {label} is rare ({wording.share(shares.min())} of the training rows){others}. "
        f"Sets favour the common {'class' if len(shares) == 2 else 'classes'}, so a rare one may "
        "be covered far less often. Use by_class=True to cover each class, or "
        f"probability(data, of={label}) for risks."
    )


def _few_rows(facts: Facts) -> str | None:
    options, n = facts.options, facts.flow.n_training + facts.n_calibration
    if options.folds or options.separate or options.method == "weighted" or n >= _SMALL_TABLE:
        return None
    return "With so few rows, folds=5 gives tighter and steadier answers, for a weaker guarantee."


def class_promise(facts: Facts) -> str:
    if facts.options.by_class:
        return "The level is held within each class."
    return "The level is held over all classes together; by_class=True holds it within each."


def verdicts(excerpt: Excerpt, noun: str) -> str:
    """The verdicts of a table. A group that could not have been flagged is no pass."""
    flagged, judged = excerpt.n_flagged, excerpt.n_judged
    if not judged:
        return f"No {noun} has enough rows to be judged."
    short = f"{flagged or 'none'} {'falls' if flagged <= 1 else 'fall'} short by more than chance"
    if not (others := excerpt.n_groups - judged):
        return f"Of {wording.counted(judged, noun)}, {short} explains."
    return (
        f"Of {wording.counted(judged, noun)} large enough to be judged, {short} explains. Another "
        f"{others:,} {'has' if others == 1 else 'have'} too few rows."
    )
