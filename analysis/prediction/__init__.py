"""How well a fit predicts: performance, calibration and validation."""

from analysis.prediction.metrics import performance
from analysis.prediction.performance_curves import calibration_curve, roc_curve
from analysis.prediction.recalibration import recalibrate
from analysis.prediction.validation import validate

__all__ = ["calibration_curve", "performance", "recalibrate", "roc_curve", "validate"]
