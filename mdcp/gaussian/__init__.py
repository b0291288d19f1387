"""The Gaussian core behind linear regression, LDA, logistic regression and imputation."""

from mdcp.gaussian.covariance import Dense, LowRank
from mdcp.gaussian.fitting import fit
from mdcp.gaussian.projection import Gaussian, Projection
from mdcp.gaussian.sample import Joint, Sample
from mdcp.gaussian.scaler import Scaler

__all__ = ["Dense", "Gaussian", "Joint", "LowRank", "Projection", "Sample", "Scaler", "fit"]
