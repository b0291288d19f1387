"""What every group of a fit's methods starts from."""

from dataclasses import dataclass

from pandas.api.types import is_list_like

from mdcp.arguments import check_levels
from mdcp.errors import OptionError
from mdcp.pipeline.predictor import Predictor


@dataclass(frozen=True, eq=False, repr=False)
class FitBase:
    predictor: Predictor

    @property
    def level(self) -> float:
        """The target coverage that the fit was made for."""
        return self.predictor.options.level

    @property
    def variables(self) -> tuple[str, ...]:
        """The predictors' source columns, in formula order."""
        return self.predictor.blueprint.variables


def one_level(predictor: Predictor, level: float | None) -> float:
    """The level of a call that takes only one."""
    if is_list_like(level):
        raise OptionError("This call takes one level. Make it once for each level.")
    return predictor.options.level if level is None else check_levels(level)[0]
