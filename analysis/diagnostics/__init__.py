"""Whether a fit can be trusted: its arithmetic, its influential rows, and how well it predicts."""

from analysis.diagnostics.checking import CrossCheck, cross_check
from analysis.diagnostics.inflation import collinearity
from analysis.diagnostics.leverage import binned_residuals, influence, residuals
from analysis.diagnostics.metrics import performance

__all__ = ["CrossCheck", "binned_residuals", "collinearity", "cross_check", "influence", "performance", "residuals"]
