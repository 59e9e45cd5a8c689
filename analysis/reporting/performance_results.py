"""How well a model predicts: apparently, after correction by the bootstrap, and on new data."""

import math
from dataclasses import dataclass
from functools import cached_property

from analysis import diagnostics, prediction
from analysis.errors import AnalysisError
from analysis.messages import Message, Text
from analysis.prediction.performance_curves import CalibrationCurve, RocCurve
from analysis.prediction.scored_rows import JudgedSample
from analysis.prediction.validation import Validation
from analysis.presentation.reading_order import Estimate
from analysis.reporting.request import Request

SEED = 0
_RESAMPLES = 200
_FEW_RESAMPLES = 20
_MANY_ROWS = 50_000  # Optimism and its Monte Carlo error are then far below the last digit shown.


@dataclass(frozen=True)
class Metrics:
    """Each metric by its name. Those that were corrected for optimism have no limits, and no `sample`."""

    estimates: dict[str, Estimate]
    sample: JudgedSample | None = None

    def __contains__(self, metric: str) -> bool:
        return metric in self.estimates

    def value(self, metric: str) -> float:
        return self.estimates[metric]["estimate"] if metric in self.estimates else math.nan


@dataclass(frozen=True, eq=False)
class Performance:
    """Whatever does not apply to the request is None."""

    request: Request
    apparent: Metrics | None
    new: Metrics | None
    validation: Validation | None = None
    why_uncorrected: Text | None = None  # a sentence

    @classmethod
    def of(cls, request: Request) -> "Performance":
        model = request.model
        is_asked_for = request.predicts or request.test_data is not None
        if not is_asked_for and not prediction.performance.applies_to(model):
            return cls(request, None, None)
        new = None if request.test_data is None else _measure(request, on_new_data=True)
        # An explanatory model of a number is described by its fit statistics.
        is_wanted = request.predicts or not diagnostics.prediction_errors.applies_to(model)
        apparent = _measure(request, on_new_data=False) if is_wanted and not model.design.rows.partitioned else None
        if not request.predicts:
            return cls(request, apparent, new)
        if not model.family.is_binary:
            return cls(request, apparent, new, why_uncorrected=Message("It is for binomial models only."))
        resamples = _RESAMPLES if model.design.size <= _MANY_ROWS else _FEW_RESAMPLES
        try:
            return cls(request, apparent, new, prediction.validate.answer(model, resamples, SEED, request.threshold))
        except AnalysisError as error:
            return cls(request, apparent, new, why_uncorrected=error.cause)

    @cached_property
    def corrected(self) -> Metrics | None:
        if self.validation is None:
            return None
        values = zip(self.validation.index, self.validation.corrected.tolist())
        return Metrics(
            {name: {"estimate": value, "conf_low": math.nan, "conf_high": math.nan} for name, value in values}
        )

    @cached_property
    def roc(self) -> RocCurve | None:
        """On the new data if there are any, as is the `calibration`."""
        if not self._has("auc"):
            return None
        return prediction.roc_curve.answer(self.request.model, self.request.test_data)

    @cached_property
    def calibration(self) -> CalibrationCurve | None:
        model = self.request.model
        if not (self._has("auc") and self._has("brier") and prediction.calibration_curve.applies_to(model)):
            return None
        return prediction.calibration_curve.answer(model, self.request.test_data)

    def _has(self, metric: str) -> bool:
        metrics = self.new or self.apparent
        return metrics is not None and metric in metrics


def _measure(request: Request, *, on_new_data: bool) -> Metrics:
    model = request.model
    data = request.test_data if on_new_data else None
    if diagnostics.prediction_errors.applies_to(model):
        errors = diagnostics.prediction_errors.answer(model, data)
        return Metrics(errors.table().to_dict("index"), errors.sample)
    measures = prediction.performance.answer(model, data, request.threshold)
    return Metrics(measures.table().to_dict("index"), measures.sample)
