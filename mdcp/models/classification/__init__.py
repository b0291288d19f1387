"""The built-in classifiers: frozen records of fitted arrays, each made by a function."""

from mdcp.models.classification.base import LinearClassifier
from mdcp.models.classification.blend import fit_auto
from mdcp.models.classification.boosting import fit_boosting
from mdcp.models.classification.lda import LDA, fit_lda
from mdcp.models.classification.lda_mnar import fit_informative_lda
from mdcp.models.classification.logistic import Logistic, fit_logistic

__all__ = [
    "LDA",
    "LinearClassifier",
    "Logistic",
    "fit_auto",
    "fit_boosting",
    "fit_informative_lda",
    "fit_lda",
    "fit_logistic",
]
