"""The methods section of a report, for the options in use, with its references."""

import math

from mdcp.assessment.uncertainty import CONFIDENCE
from mdcp.assessment.verdict import FALSE_ALARMS
from mdcp.calibration.methods.weighted import WEIGHTED_QUANTILES
from mdcp.display import prose, wording
from mdcp.display.records import Facts, Tested
from mdcp.distribution import Support

_REFERENCES = {
    "vovk": "Vovk V, Gammerman A, Shafer G. Algorithmic Learning in a Random World. Springer, "
    "2005.",
    "cqr": "Romano Y, Patterson E, Candès E. Conformalized quantile regression. Advances in Neural "
    "Information Processing Systems 32, 2019.",
    "folds": "Barber RF, Candès EJ, Ramdas A, Tibshirani RJ. Predictive inference with the "
    "jackknife+. Annals of Statistics 2021;49(1):486–507.",
    "weights": WEIGHTED_QUANTILES,
    "lac": "Sadinle M, Lei J, Wasserman L. Least ambiguous set-valued classifiers with bounded "
    "error levels. Journal of the American Statistical Association 2019;114(525):223–234.",
    "aps": "Romano Y, Sesia M, Candès EJ. Classification with valid and adaptive coverage. "
    "Advances in Neural Information Processing Systems 33, 2020.",
    "raps": "Angelopoulos AN, Bates S, Jordan M, Malik J. Uncertainty sets for image classifiers "
    "using conformal prediction. International Conference on Learning Representations, 2021.",
    "limits": "Clopper CJ, Pearson ES. The use of confidence or fiducial limits illustrated in the "
    "case of the binomial. Biometrika 1934;26(4):404–413.",
}

_SCORES = {
    "lac": "Labels were scored by one minus their predicted probability",
    "aps": "Labels were scored by the total probability of all likelier labels",
    "raps": "Labels were scored by the total probability of all likelier labels, with a penalty "
    "for low rank",
}


class _Citations(list[str]):
    """Numbers the references in the order in which they are cited."""

    def __call__(self, *references: str) -> str:
        """The mark to put after a word. A reference is a key of the table above, or is in full."""
        texts = [_REFERENCES.get(reference, reference) for reference in references]
        self.extend(text for text in dict.fromkeys(texts) if text not in self)
        return "".join(f" [{self.index(text) + 1}]" for text in texts)


def describe(facts: Facts, tested: Tested) -> tuple[list[str], list[str]]:
    """The paragraphs, and the references that they cite."""
    cite = _Citations()
    paragraphs = [
        [*_model(facts), *_split(facts, cite)],
        [*_scores(facts, cite), *_comparison(facts, cite)],
        _checks(facts, tested, cite),
    ]
    return [" ".join(sentences) for sentences in paragraphs], list(cite)


def _model(facts: Facts) -> list[str]:
    text = [
        f"The outcome, {facts.outcome}, was predicted from "
        f"{wording.counted(len(facts.variables), 'variable')}, with this model: {facts.model}."
    ]
    if facts.response != facts.outcome:
        text.append(f"It was fitted to {facts.response}, and its results were mapped back.")
    if left_out := [f"{n:,} {why}" for why, n in prose.left_out(facts).items()]:
        text.append(
            f"Of {facts.flow.n_rows:,} rows, some were left out: {wording.joined(left_out)}."
        )
    text.append("No row was left out for a missing predictor.")
    if facts.options.is_built_in:
        text.append(
            "In training and calibration, a value far outside the range of the others counted as "
            "missing."
        )
    return text


def _split(facts: Facts, cite: _Citations) -> list[str]:
    options, flow = facts.options, facts.flow
    if options.folds is not None:
        text = [
            f"The {flow.n_training:,} rows were dealt at random into {options.folds} folds, and "
            f"each fold calibrated a model trained on the others (CV+){cite('folds')}."
        ]
    else:
        how = "supplied separately" if options.separate else "held out at random"
        verb, how = ("recalibrated", "supplied later") if flow.recalibrated else ("calibrated", how)
        text = [
            f"The model was trained on {flow.n_training:,} rows, and {verb} on "
            f"{facts.n_calibration:,} others that were {how}."
        ]
    if flow.n_adjusting:
        text.append(
            f"Before that, {flow.n_adjusting:,} further rows corrected the level and the slope of "
            "its predictions."
        )
    if facts.by_pattern:
        text.append(
            f"Each common pattern of gaps{' in each stratum' * bool(options.strata)} gave a number "
            "of calibration rows that was set from the patterns' sizes alone, so that smaller "
            "patterns gave a larger share."
        )
    if options.groups is not None:
        text.append(f"Rows with the same {options.groups} stayed on one side of every split.")
        groups = f"each of the {facts.n_calibration_units:,} calibration groups"
        if facts.one_row_per_group:
            text.append(f"So that each counted once, one row was drawn at random from {groups}.")
        else:
            text.append(f"The rows of {groups} shared its weight, so that it counted once.")
    if options.weights is not None:
        text.append(
            f"Training and calibration were weighted by {options.weights}{cite('weights')}."
        )
    return text


def _scores(facts: Facts, cite: _Citations) -> list[str]:
    options = facts.options
    text = [
        f"{facts.sets_name.capitalize()} with a target coverage of "
        f"{wording.percent(options.level)} were made by conformal prediction{cite('vovk')}."
    ]
    if facts.support is None:
        kept = (
            "was added to a set that would have been empty"
            if options.by_class
            else "was always kept"
        )
        text.append(
            f"{_SCORES[options.score]}{cite(options.score)}, and the likeliest label {kept}."
        )
        return (
            text
            + ["A set also holds every label between its lowest and its highest."] * facts.ordered
        )
    if facts.knows_shape:
        text.append(
            "The model gave each row a distribution, and its interval ran between two quantiles "
            "equally far into the tails. Calibration set how far."
        )
    elif options.model == "quantile" or isinstance(options.model, tuple | list):
        text.append(f"Calibration widened or narrowed the model's two quantiles{cite('cqr')}.")
    else:
        text.append("Calibration set how far an interval extends around the model's prediction.")
    return text + _support(facts.support, options.bounds is not None)


def _support(support: Support, given: bool) -> list[str]:
    ends = {"at least": support.least, "at most": support.most}
    text = []
    if limits := [f"{side} {end:g}" for side, end in ends.items() if math.isfinite(end)]:
        kept = f"Intervals were kept to values of {wording.joined(limits)}"
        learned = "the training outcomes suggested, unless many calibration outcomes lay outside"
        text.append(f"{kept}, as {'was specified' if given else learned}.")
    if support.whole:
        text.append("Their ends are whole numbers, as all the training outcomes were.")
    return text


def _comparison(facts: Facts, cite: _Citations) -> list[str]:
    options = facts.options
    text = [f"{facts.rule.removesuffix('.')}{cite(*options.method_class.citations)}."]
    if options.by_class:
        text.append("This was done for each label on the calibration rows of that class.")
    if options.strata:
        text.append(
            f"It was done within each stratum of {wording.joined(options.strata)}; a stratum with "
            "too few calibration rows used those of all strata."
        )
    return text


def _checks(facts: Facts, tested: Tested, cite: _Citations) -> list[str]:
    confidence = wording.percent(CONFIDENCE)
    text = [
        f"Coverage was measured on {wording.counted(tested.n, 'test row')}, with {confidence} "
        f"Clopper–Pearson confidence intervals{cite('limits')}."
    ]
    if tested.seen:
        text.append(prose.SEEN)
    if tested.clustered:
        text.append(f"Rows with the same {facts.options.groups} counted as one trial.")
    elif facts.options.groups is not None:
        text.append(f"They lacked the column {facts.options.groups}, and counted as independent.")
    if tested.weights is not None:
        text.append(f"Test rows were weighted by {tested.weights}, with an effective sample size.")
    elif facts.options.weights is not None:
        text.append("Test rows were not weighted.")
    return [
        *text,
        "A group was marked as falling short when a one-sided beta-binomial test, which allows for "
        "chance in both the test and the calibration rows, rejected the target at "
        f"{wording.percent(FALSE_ALARMS)} divided by the number of groups in its table that were "
        "large enough to be rejected. The others were not judged.",
        f"The {confidence} intervals for performance rest on sandwich estimates of variance. They "
        "are for this fit, and leave out how it would vary with other training rows.",
    ]
