"""Users' scikit-learn estimators as models. Importing this imports scikit-learn."""

from mdcp.models.external.checks import check_own
from mdcp.models.external.models import fit_own
from mdcp.models.external.parts import is_frozen

__all__ = ["check_own", "fit_own", "is_frozen"]
