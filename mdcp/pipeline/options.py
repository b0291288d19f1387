"""The options of a fit, checked once. No option is silently ignored."""

from collections.abc import Hashable
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Literal, get_args

import numpy as np

from mdcp.arguments import check_choice, check_flag, check_integer, check_levels, is_a, read_names
from mdcp.calibration import METHODS, Method
from mdcp.errors import InputTypeError, OptionError
from mdcp.models import imputation
from mdcp.outcomes import Labels, Numbers, Outcome
from mdcp.outcomes.label_scores import LabelScore

MethodName = Literal["auto", "split", "mondrian", "exact", "nested", "nested_star", "weighted"]
Bounds = tuple[float | None, float | None]

DEFAULT_SHARE = 0.25
DEFAULT_MAX_EXTRA = 2


@dataclass(frozen=True)
class Options:
    """See ``mdcp.regress`` and ``mdcp.classify``.

    ``kind`` is the kind of outcome. ``share`` is the user's share of calibration rows, if any,
    and ``separate`` says that those rows come in a frame of their own.
    """

    kind: type[Outcome]
    model: Any = "auto"
    method: MethodName = "auto"
    level: float = 0.9
    share: float | None = None
    separate: bool = False
    folds: int | None = None
    imputer: Any = "auto"
    groups: Hashable | None = None
    weights: Hashable | None = None
    strata: Any = ()
    bounds: Bounds | None = None
    score: LabelScore = "lac"
    by_class: bool = False
    max_extra: int = DEFAULT_MAX_EXTRA
    random_state: int | None = 0
    n_jobs: int | None = None

    @classmethod
    def of(cls, kind: type[Outcome], calibration: Any = None, **options: Any) -> "Options":
        """From the arguments of a call, where ``calibration`` is a share or a frame."""
        if hasattr(type(calibration), "columns"):
            return cls(kind, separate=True, **options)
        if not (calibration is None or isinstance(calibration, Real)):
            raise InputTypeError(
                "calibration must be a share of the rows, such as 0.25, or a DataFrame of "
                f"calibration rows, not {type(calibration).__name__}."
            )
        return cls(kind, share=calibration, **options)  # type: ignore[arg-type]

    def __post_init__(self) -> None:
        if np.ndim(self.level):
            raise OptionError(
                "A fit takes one level. For several, pass the list to predict(data, level=[...])."
            )
        object.__setattr__(self, "level", check_levels(self.level)[0])
        object.__setattr__(self, "strata", tuple(read_names("strata", self.strata)))
        if self.random_state is None:
            object.__setattr__(self, "random_state", int(np.random.default_rng().integers(2**31)))
        check_integer("random_state", self.random_state, 0)
        if self.n_jobs is not None and (not is_a(self.n_jobs, Integral) or self.n_jobs == 0):
            raise OptionError(
                f"n_jobs must be a number of threads, or None for all cores, not {self.n_jobs!r}."
            )
        for option in ("groups", "weights"):
            if not isinstance(name := getattr(self, option), Hashable):
                raise InputTypeError(
                    f"{option} must be the name of a column, not a {type(name).__name__}. Add the "
                    "values to the data as a column."
                )
        self._check_model()
        self._check_method()
        self._check_split()
        self._check_bounds()

    @property
    def seed(self) -> int:
        assert self.random_state is not None
        return int(self.random_state) % 2**32

    @property
    def method_class(self) -> type[Method]:
        return METHODS[self.method]

    @property
    def limits(self) -> tuple[float, float] | None:
        """``bounds``, with ±inf for an open end."""
        if self.bounds is None:
            return None
        low, high = self.bounds
        return -np.inf if low is None else float(low), np.inf if high is None else float(high)

    @property
    def roles(self) -> list[Hashable]:
        """The columns that say how rows were sampled, which ``.`` leaves out."""
        return [name for name in (self.groups, self.weights) if name is not None]

    @property
    def unit(self) -> str:
        """What counts as one independent case."""
        return "rows" if self.groups is None else "groups"

    @property
    def is_built_in(self) -> bool:
        return isinstance(self.model, str)

    @property
    def splits_by_pattern(self) -> bool:
        """Whether the split may treat patterns differently: see docs/methods.md."""
        chosen = self.separate or self.share is not None or self.folds is not None
        plain = self.by_class or bool(self.roles)
        return self.method_class.splits_by_pattern and not chosen and not plain

    def _check_model(self) -> None:
        model, imputer = self.model, self.imputer
        if self.is_built_in:
            check_choice("model", model, self.kind.models)
        if isinstance(imputer, str):
            check_choice("imputer", imputer, ("auto", *imputation.NAMES))
        if not (self.is_built_in and isinstance(imputer, str | None)):
            # Only a user's own estimator brings in scikit-learn, which is slow to import.
            from mdcp.models import external

            external.check_own(model, imputer, self.kind is Labels)
            if external.is_frozen(model):
                self._check_frozen()
        if not self.is_built_in or imputer == "auto":
            return
        if model == "quantile" and imputer is None:
            raise OptionError('model="quantile" needs an imputer, so imputer=None cannot be used.')
        if model != "quantile" and imputer is not None:
            raise OptionError(
                f"imputer={imputer!r} cannot be used with model={model!r}, which takes "
                "missing values as they are. Leave imputer out, or pass an estimator as the model."
            )

    def _check_frozen(self) -> None:
        if self.folds is not None:
            raise OptionError(
                "folds= cannot be used with a FrozenEstimator, which cannot be fitted again for "
                "each fold. Pass the rows it has not seen as calibration=."
            )
        if not self.separate:
            raise OptionError(
                "A FrozenEstimator may have been fitted on these rows, and calibrating on them "
                "would cover too little. Pass a frame of rows that it has not seen as calibration= "
                "(X_calibration for an estimator)."
            )

    def _check_method(self) -> None:
        check_choice("method", self.method, METHODS)
        check_choice("score", self.score, get_args(LabelScore))
        check_flag("by_class", self.by_class)
        if self.kind is not Labels and (self.score != "lac" or self.by_class):
            raise OptionError("score= and by_class= apply to mdcp.classify. Leave them out.")
        check_integer("max_extra", self.max_extra, 0)
        if self.max_extra != DEFAULT_MAX_EXTRA and self.method != "nested_star":
            raise OptionError(
                f'max_extra applies to method="nested_star", not to method={self.method!r}.'
            )

    def _check_split(self) -> None:
        if self.share is not None and not (is_a(self.share, Real) and 0 < self.share < 1):
            raise OptionError(
                "calibration must be a share of the rows strictly between 0 and 1, or a DataFrame "
                f"of calibration rows, not {self.share!r}."
            )
        if self.folds is None:
            return
        check_integer("folds", self.folds, 2)
        if self.separate or self.share not in (None, DEFAULT_SHARE):
            raise OptionError(
                "folds= cannot be used with calibration=: with folds, every row calibrates. "
                "Leave one of them out."
            )
        if self.method == "weighted":
            raise OptionError(
                'folds= cannot be used with method="weighted", whose weights must be learned on '
                "rows that do not calibrate. Leave folds out, or choose another method."
            )

    def _check_bounds(self) -> None:
        if self.bounds is None:
            return
        if self.kind is not Numbers:
            raise OptionError("bounds= applies to mdcp.regress. Leave it out.")
        is_pair = isinstance(self.bounds, tuple | list) and len(self.bounds) == 2
        are_numbers = is_pair and all(end is None or is_a(end, Real) for end in self.bounds)
        if not (are_numbers and (limits := self.limits) and limits[0] < limits[1]):
            raise OptionError(
                "bounds must be (lowest, highest), with None for an open end, such as (0, None). "
                f"It is {self.bounds!r}."
            )
