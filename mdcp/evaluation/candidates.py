"""The models and methods to compare, with a name and checked options for each pair."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from mdcp.arguments import check_choice
from mdcp.calibration import METHODS
from mdcp.errors import OptionError
from mdcp.evaluation.folds import Problem
from mdcp.pipeline.options import Options

COMPLETE_CASE = "complete_case"


@dataclass(frozen=True)
class Candidate:
    model: str
    method: str
    options: Options

    @property
    def training(self) -> tuple[str, bool, bool]:
        """Candidates that agree in this train the same model on the same rows."""
        return self.model, self.method == COMPLETE_CASE, self.options.splits_by_pattern


def candidates(problem: Problem, model: Any, method: Any) -> list[Candidate]:
    """Every pair. ``imputer`` and ``max_extra`` go only to those that use them, if any do."""
    models = _named(model)
    methods = list(method) if isinstance(method, list | tuple) else [method]
    if not models or not methods:
        raise OptionError("model and method must each have at least one entry.")
    for name in methods:
        check_choice("method", name, (*METHODS, COMPLETE_CASE))
    imputing = [k for k, m in models.items() if not isinstance(m, str) or m == "quantile"]
    found = []
    for label, each in models.items():
        for name in dict.fromkeys(methods):
            own = problem.options | {
                "model": each,
                "method": "split" if name == COMPLETE_CASE else name,
            }
            if imputing and label not in imputing:
                own.pop("imputer", None)
            if "nested_star" in methods and name != "nested_star":
                own.pop("max_extra", None)
            found.append(Candidate(label, name, Options.of(problem.kind, **own)))
    return found


def _named(model: Any) -> dict[str, Any]:
    if isinstance(model, Mapping):
        return {str(label): each for label, each in model.items()}
    # A tuple of two estimators is one model: the lower and the upper quantile.
    is_pair = isinstance(model, tuple) and len(model) == 2 and all(hasattr(m, "fit") for m in model)
    named: dict[str, Any] = {}
    for each in model if isinstance(model, list | tuple) and not is_pair else [model]:
        label = stem = _label(each)
        count = 1
        while label in named:
            count += 1
            label = f"{stem} ({count})"
        named[label] = each
    return named


def _label(model: Any) -> str:
    if isinstance(model, list | tuple):
        return "+".join(dict.fromkeys(map(_label, model)))
    return model if isinstance(model, str) else type(model).__name__
