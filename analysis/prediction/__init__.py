"""How well a fit predicts: performance, calibration, validation, and whom to act on."""

from analysis.prediction.decisions import decision_curve, gains
from analysis.prediction.metrics import observed_to_expected, performance
from analysis.prediction.performance_curves import calibration_curve, roc_curve
from analysis.prediction.recalibration import recalibrate
from analysis.prediction.resampling.validation import validate

__all__ = [
    "calibration_curve",
    "decision_curve",
    "gains",
    "observed_to_expected",
    "performance",
    "recalibrate",
    "roc_curve",
    "validate",
]
