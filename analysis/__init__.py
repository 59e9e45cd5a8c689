"""Regression with categorical predictors and categorical outcomes."""

from analysis.errors import AnalysisError, AnalysisWarning
from analysis.model.fitting import fit
