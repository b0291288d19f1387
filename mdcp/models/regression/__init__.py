"""The built-in regression models. Each gives a whole conditional distribution under any mask."""

from mdcp.models.regression.ensemble import Ensemble, fit_auto, fit_boosting
from mdcp.models.regression.linear import Linear, fit_linear

__all__ = ["Ensemble", "Linear", "fit_auto", "fit_boosting", "fit_linear"]
