"""What a fit guarantees, in words. It follows from the same facts as each row's label."""

from mdcp import quantiles
from mdcp.frames.cells import listing
from mdcp.pipeline.calibrate import Calibration


def percent(level: float) -> str:
    return f"{100 * level:.6g}%"


def units(calibration: Calibration) -> str:
    """What a pattern's calibration rows are counted in."""
    options = calibration.options
    text = "rows" if calibration.is_survey else calibration.unit
    text += " of enough weight" * (options.weights is not None)
    return (
        text + " of that class" * bool(options.by_class) + " in that stratum" * bool(options.strata)
    )


def guarantee(calibration: Calibration) -> str:
    options, outcome, caveats = (
        calibration.options,
        calibration.blueprint.outcome,
        calibration.caveats,
    )
    cases = (
        "new rows" if calibration.unit == "rows" else "new groups' rows, each group counting once"
    )
    cases += ", in the weighted population" * (options.weights is not None)
    cases += ", within each class" * bool(options.by_class)
    if options.strata:
        cases += f", within each value of {listing(options.strata)}"
    sentences = [
        f"{outcome.covering} for {'about' if caveats else 'at least'} {percent(options.level)} of "
        f"{cases}, {options.method_class.scope(calibration.setup, units(calibration))}."
    ]
    if caveats:
        sentences.append(
            f"This is approximate, because {', and '.join(caveats)}{_floor(calibration)}."
        )
    if n_small := int((calibration.stratum_sizes < quantiles.rows_needed(options.level)).sum()):
        sentences.append(
            f"In {n_small} of the {len(calibration.stratum_sizes)} strata it is approximate, "
            "for want of calibration rows there."
        )
    return " ".join([*sentences, "It is for rows like those that had an outcome."])


def _floor(calibration: Calibration) -> str:
    """The lower level that is proved, where there is one."""
    options, method = calibration.options, calibration.options.method_class
    independent = calibration.unit == "rows" or method.needs_independent_rows
    if len(calibration.caveats) > 1 or not independent or options.level <= 0.5:
        return ""
    if folds := options.folds:
        return (
            f"; at least {percent(2 * options.level - 1)} less {2 * folds} / (n + {folds}) is "
            "proved for a row with n calibration rows"
        )
    proved = method.proved_level(options.level) if method.caveat else None
    return "" if proved is None else f"; at least {percent(proved)} is proved"
