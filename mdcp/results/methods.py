"""The methods paragraph of a report, for the options in use, with its references."""

from collections.abc import Hashable

from mdcp.assessment.uncertainty import CONFIDENCE
from mdcp.assessment.verdict import FALSE_ALARMS
from mdcp.calibration import common_rows
from mdcp.results import wording
from mdcp.results.predicting import Predicting

_REFERENCES = {
    "vovk": "Vovk V, Gammerman A, Shafer G. Algorithmic Learning in a Random World. Springer, "
    "2005.",
    "zaffran": "Zaffran M, Dieuleveut A, Josse J, Romano Y. Conformal prediction with missing "
    "values. International Conference on Machine Learning, 2023. arXiv:2306.02732.",
    "zaffran_star": "Zaffran M, Josse J, Romano Y, Dieuleveut A. Predictive uncertainty "
    "quantification with missing covariates. 2024. arXiv:2405.15641.",
    "cqr": "Romano Y, Patterson E, Candès E. Conformalized quantile regression. Advances in Neural "
    "Information Processing Systems 32, 2019.",
    "folds": "Barber RF, Candès EJ, Ramdas A, Tibshirani RJ. Predictive inference with the "
    "jackknife+. Annals of Statistics 2021;49(1):486–507.",
    "weights": "Tibshirani RJ, Barber RF, Candès E, Ramdas A. Conformal prediction under covariate "
    "shift. Advances in Neural Information Processing Systems, 2019. arXiv:1904.06019.",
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

    def __call__(self, key: str) -> str:
        if _REFERENCES[key] not in self:
            self.append(_REFERENCES[key])
        return f"[{self.index(_REFERENCES[key]) + 1}]"


def describe(
    fit: Predicting, n_test: int, clustered: bool, weights: Hashable | None
) -> tuple[list[str], list[str]]:
    """The paragraphs, and the references that they cite."""
    cite = _Citations()
    paragraphs = [
        _model(fit, cite),
        _calibration(fit, cite),
        _checks(fit, cite, n_test, clustered, weights),
    ]
    return [" ".join(sentences) for sentences in paragraphs], list(cite)


def _model(fit: Predicting, cite: _Citations) -> list[str]:
    predictor = fit.predictor
    settings, counts = predictor.settings, predictor.counts
    text = [
        f"The outcome, {fit._outcome_name}, was predicted from "
        f"{wording.counted(len(fit.variables), 'variable')}, with this model: "
        f"{predictor.models[0].description}. No row was left out for a missing predictor."
    ]
    if fit.formula.response.name != fit._outcome_name:
        text.append(
            f"Intervals were made for {fit.formula.response.name}, and mapped "
            f"back to {fit._outcome_name}."
        )
    if settings.folds is not None:
        text.append(
            f"The {counts.n_training:,} rows were dealt at random into {settings.folds} folds, and "
            f"each fold calibrated a model trained on the others (CV+) {cite('folds')}."
        )
    else:
        how = "supplied separately" if settings.share is None else "held out at random"
        text.append(
            f"The model was trained on {counts.n_training:,} rows, and calibrated on "
            f"{counts.n_calibration:,} others that were {how}."
        )
    if fit.groups is not None:
        text.append(
            f"Rows with the same {fit.groups} stayed on one side of every split, and each of the "
            f"{counts.n_calibration_groups:,} calibration groups counted as one unit."
        )
    if fit.weights is not None:
        text.append(f"Training and calibration were weighted by {fit.weights} {cite('weights')}.")
    return text


def _calibration(fit: Predicting, cite: _Citations) -> list[str]:
    settings = fit.predictor.settings
    text = [
        f"{'Label sets' if settings.classify else 'Intervals'} with a target coverage of "
        f"{wording.percent(fit.level)} were made by conformal prediction {cite('vovk')}."
    ]
    if settings.classify:
        text.append(
            f"{_SCORES[settings.score]} {cite(settings.score)}, and the likeliest label was always "
            "kept."
        )
    elif settings.model == "quantile" or len(settings.estimators) == 2:
        text.append(f"They widen or narrow the model's two quantiles {cite('cqr')}.")
    text.append(_rule(fit, cite))
    if settings.by_class:
        text.append("This was done for each label on the calibration rows of that class.")
    if settings.bounds is not None:
        low, high = settings.limits
        text.append(f"Results were cut to the outcome's possible range, {low:g} to {high:g}.")
    return text


def _rule(fit: Predicting, cite: _Citations) -> str:
    settings = fit.predictor.settings
    match settings.method:
        case "split":
            return "One threshold, from all calibration rows, served every pattern of gaps."
        case "mondrian":
            return "Each pattern of gaps was calibrated on the rows with exactly that pattern."
        case "exact" | "weighted":
            exact = (
                "Each pattern of gaps was calibrated on the rows that lacked no other variable, "
                f"after hiding the same variables in them (CP-MDA-Exact) {cite('zaffran')}."
            )
            if settings.method == "exact":
                return exact
            return (
                f"{exact} These rows were weighted by an estimate, made on the training rows, of "
                f"their chance of having that pattern {cite('weights')}."
            )
        case "nested":
            return (
                "A new row was compared with every calibration row, after hiding in both the "
                f"variables that either lacked (CP-MDA-Nested) {cite('zaffran')}."
            )
        case "nested_star":
            return (
                "A new row was compared with the calibration rows that lacked at most "
                f"{wording.counted(settings.max_extra, 'further variable')}, after hiding in both "
                f"the variables that either lacked (CP-MDA-Nested*) {cite('zaffran_star')}."
            )
    units = "rows" if fit.groups is None else "groups"
    units += " of enough weight" * (fit.weights is not None)
    return (
        f"A pattern of gaps with at least {common_rows(fit.level)} calibration "
        f"{units} was calibrated on these alone. A rarer pattern borrowed the rows of other "
        "patterns, with the same variables hidden in them and in the new row (missing-data "
        f"augmentation) {cite('zaffran')}, and its result was widened where the rare patterns' own "
        "rows, pooled, called for more."
    )


def _checks(
    fit: Predicting, cite: _Citations, n_test: int, clustered: bool, weights: Hashable | None
) -> list[str]:
    text = [
        f"Coverage was measured on {wording.counted(n_test, 'test row')}, with "
        f"{wording.percent(CONFIDENCE)} Clopper–Pearson confidence intervals {cite('limits')}."
    ]
    if clustered:
        text.append(f"Rows with the same {fit.groups} counted as one trial.")
    if weights is not None:
        text.append(f"Test rows were weighted by {weights}, with an effective sample size.")
    elif fit.weights is not None:
        text.append("Test rows were not weighted.")
    text.append(
        "A group was marked as falling short when a one-sided beta-binomial test, which allows for "
        "chance in both the test and the calibration rows, rejected the target at "
        f"{wording.percent(FALSE_ALARMS)} divided by the number of groups in its table that "
        "were large enough to be rejected."
    )
    return text
