"""The models and methods to compare, with a name and checked options for each pair."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from mdcp import api
from mdcp.errors import OptionError
from mdcp.pipeline.settings import METHODS, Settings, check_choice

COMPLETE_CASE = "complete_case"


@dataclass(frozen=True)
class Candidate:
    """``options`` are the keyword arguments of ``regress`` or ``classify``."""

    model: str
    method: str
    options: dict[str, Any]

    def with_threads(self, n_jobs: int) -> "Candidate":
        return Candidate(self.model, self.method, {**self.options, "n_jobs": n_jobs})


def candidates(model: Any, method: Any, options: dict[str, Any], classify: bool) -> list[Candidate]:
    """Every pair. ``imputer`` and ``max_extra`` go only to those that use them, if any do."""
    models = _named(model)
    methods = list(method) if isinstance(method, list | tuple) else [method]
    if not models or not methods:
        raise OptionError("model and method must each have at least one entry.")
    for name in methods:
        check_choice("method", name, (*METHODS, COMPLETE_CASE))
    _check_names(options, classify)
    imputing = [k for k, m in models.items() if not isinstance(m, str) or m == "quantile"]
    found = []
    for label, each in models.items():
        for name in dict.fromkeys(methods):
            own = {**options, "model": each, "method": "split" if name == COMPLETE_CASE else name}
            if imputing and label not in imputing:
                own.pop("imputer", None)
            if "nested_star" in methods and name != "nested_star":
                own.pop("max_extra", None)
            # A mistake in the last pair is reported before the first is fitted.
            Settings(classify, **{f.name: own[f.name] for f in fields(Settings) if f.name in own})
            found.append(Candidate(label, name, own))
    return found


def _check_names(options: dict[str, Any], classify: bool) -> None:
    call = api.classify if classify else api.regress
    for name in options:
        if name not in inspect.signature(call).parameters:
            other = "" if classify else " For numbers that stand for classes, write C(y) ~ ..."
            raise OptionError(
                f"{name}= is not an option of evaluate or of mdcp.{call.__name__}, which fits "
                f"this outcome. Correct it, or leave it out.{other}"
            )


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
