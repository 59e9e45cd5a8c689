"""Whether a fit suits its data: residuals, influential rows, collinearity, bias and the size of its errors."""

from analysis.diagnostics.bias import simulate_bias
from analysis.diagnostics.leverage import influence, residuals
from analysis.diagnostics.residual_bins import binned_residuals
from analysis.diagnostics.vif import collinearity
from analysis.prediction.numeric_errors import prediction_errors

__all__ = ["binned_residuals", "collinearity", "influence", "prediction_errors", "residuals", "simulate_bias"]
