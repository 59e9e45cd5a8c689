"""Whether a fit can be trusted: its arithmetic, its influential rows, and how well it predicts."""

from analysis.diagnostics.checking import CrossCheck, cross_check
from analysis.diagnostics.curves import calibration_curve, roc_curve
from analysis.diagnostics.inflation import collinearity
from analysis.diagnostics.leverage import binned_residuals, influence, residuals
from analysis.diagnostics.metrics import performance
from analysis.diagnostics.numeric import prediction_errors
from analysis.diagnostics.simulation import simulate_bias
from analysis.diagnostics.updating import recalibrate
from analysis.diagnostics.validation import validate

__all__ = [
    "CrossCheck",
    "binned_residuals",
    "calibration_curve",
    "collinearity",
    "cross_check",
    "influence",
    "performance",
    "prediction_errors",
    "recalibrate",
    "residuals",
    "roc_curve",
    "simulate_bias",
    "validate",
]
