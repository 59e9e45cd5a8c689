"""The section Performance. Every figure says whether it is apparent, corrected or on new data."""

import math
import re
from dataclasses import dataclass
from functools import partial

import pandas as pd

from analysis import diagnostics, inference, prediction
from analysis.errors import AnalysisError
from analysis.messages import counted
from analysis.plot import diagnostic_charts as charts
from analysis.presentation import formats
from analysis.presentation.formats import CI, Style, count, fixed, number, percent, with_limits
from analysis.presentation.labels import series
from analysis.reporting.output.document import Document
from analysis.reporting.output.markdown import escape, strong
from analysis.reporting.request import Request
from analysis.reporting.sections import cautions

SEED = 0
_RESAMPLES, _FEW_RESAMPLES = 200, 20
_MANY_ROWS = 50_000  # optimism and its Monte Carlo error are then far below the last digit shown
_ROUNDING = 1e-6  # a mean error this small, against the typical error, is zero by the score equations
_METRICS: dict[str, tuple[str, Style]] = {
    "r2": ("R²", "auc"),
    "rmse": ("Root mean squared error", "number"),
    "mean_error": ("Mean error (observed − predicted)", "number"),
    "auc": ("AUC", "auc"),
    "brier": ("Brier score", "number"),
    "calibration_intercept": ("Calibration intercept", "auc"),
    "calibration_slope": ("Calibration slope", "auc"),
    "sensitivity": ("Sensitivity, %", "percent"),
    "specificity": ("Specificity, %", "percent"),
    "ppv": ("Positive predictive value, %", "percent"),
    "npv": ("Negative predictive value, %", "percent"),
    "accuracy": ("Accuracy, %", "percent"),
    "baseline_accuracy": ("Accuracy of always predicting the commonest outcome, %", "percent"),
}
_READING = {
    "r2": "An R² of 1 is perfect, and one of 0 is no better than always predicting the mean of those rows.",
    "auc": "An AUC of 0.5 is chance and 1 is perfect ranking.",
    "brier": "A lower Brier score is better.",
    "calibration_slope": "Good calibration has an intercept of 0 and a slope of 1; a slope under 1 means that "
    "predictions are too extreme.",
}


@dataclass(frozen=True, eq=False)
class Performance:
    """The tables of `performance` and `validate` that apply, and why there is no corrected one."""

    request: Request
    apparent: pd.DataFrame | None
    corrected: pd.DataFrame | None
    new: pd.DataFrame | None
    uncorrected: str

    @classmethod
    def of(cls, request: Request) -> "Performance":
        model, threshold = request.model, request.threshold
        apparent = corrected = new = None
        numeric = diagnostics.prediction_errors.applies_to(model)
        judge = diagnostics.prediction_errors if numeric else partial(prediction.performance, threshold=threshold)
        if request.test_data is not None:
            new = judge(model, request.test_data)
        if not model.design.rows.partitioned and (request.predicts or not numeric):
            apparent = judge(model, None)
        uncorrected = ""
        if request.predicts:
            resamples = _RESAMPLES if model.design.size <= _MANY_ROWS else _FEW_RESAMPLES
            try:
                corrected = prediction.validate(model, resamples, SEED, threshold)
            except AnalysisError as error:
                reason = cautions.reason(error) if model.family.is_binary else "it is for binomial models only"
                uncorrected = re.sub("^it ", "the bootstrap ", reason[0].lower() + reason[1:])
        return cls(request, apparent, corrected, new, uncorrected)

    def lead(self) -> list[str]:
        """For the summary: the most honest figures that there are. The first sentence is the answer."""
        words = self.request.words
        target = words.event if words.model.outcome.is_binary else words.outcome
        about = f"the model of {target}"
        if self.new is not None:
            figures = self._figures(self.new)
            size = counted(self.new.attrs["n"], words.unit)
            return [f"On new data ({size}), {about} had {figures}.", _drift(self.new)]
        if self.corrected is not None and self.apparent is not None:
            figures = self._figures(self.corrected)
            apparent = with_limits(self.apparent.loc["auc"], "auc", lead=CI)
            return [f"Corrected for optimism, {about} had {figures}.", f"The apparent AUC was {apparent}."]
        if sentence := self._apparent():
            return [sentence, "That is not corrected for optimism, so expect less on new data."]
        return [f"The performance of {about} was not measured.", "It needs test data that fit in memory."]

    def _commonest(self, table: pd.DataFrame) -> str:
        """The outcome that the baseline always predicts."""
        model = self.request.model
        if not model.outcome.is_multiclass and model.outcome.levels and not (model.options.weights or model.correction):
            level = model.outcome.levels[int(2 * table.attrs["events"] > table.attrs["n"])]
            return self.request.words.again(model.outcome.name, level)
        return "the commonest outcome"

    def _apparent(self) -> str:
        model, words = self.request.model, self.request.words
        if self.apparent is not None and not model.family.is_least_squares:
            return f"The apparent {self._line(self.apparent)}."
        statistics = inference.fit_statistics(model)
        if model.family.is_least_squares:
            adjusted = statistics["adjusted_r2"]
            beside = f" (adjusted R² {fixed(adjusted, 3)})" if math.isfinite(adjusted) else ""
            share = f"{percent(statistics['r2'])}% of the variance of {words.outcome}"
            return f"The apparent R² was {fixed(statistics['r2'], 3)}{beside}: the model accounts for {share}."
        if math.isfinite(statistics["mcfadden_r2"]) and not model.options.case_control:
            return f"The apparent McFadden's R² was {fixed(statistics['mcfadden_r2'], 3)}."
        return ""

    def _line(self, table: pd.DataFrame) -> str:
        estimates = table["estimate"]
        if "r2" in estimates:
            return f"R² was {_cell(table, 'r2', 'auc', CI)} and the root mean squared error {self._rmse(table)}"
        auc = f"AUC was {with_limits(table.loc['auc'], 'auc', lead=CI)}" if "auc" in estimates else ""
        if "accuracy" not in estimates:
            return auc
        accuracy = f"accuracy was {_accuracy(estimates, self._commonest(table))}"
        if not auc:
            return accuracy
        return (
            f"{auc} and the Brier score {number(estimates['brier'])}; at a threshold of {self._threshold}, {accuracy}"
        )

    def _rmse(self, table: pd.DataFrame) -> str:
        mean = self.request.words.mean
        return number(table.loc["rmse", "estimate"]) + ("" if mean.style == "percent" else mean.suffix)

    def _figures(self, table: pd.DataFrame) -> str:
        """The headline figures of a table of `performance`, `prediction_errors` or `validate`."""
        estimates = table["corrected" if "corrected" in table else "estimate"]
        if "r2" in estimates:
            return f"an R² of {_cell(table, 'r2', 'auc', CI)} and a root mean squared error of {self._rmse(table)}"
        if "auc" not in estimates:
            return f"an accuracy of {_accuracy(estimates, self._commonest(table))}"
        parts = [f"an AUC of {_cell(table, 'auc', 'auc', CI)}"]
        if math.isfinite(estimates.get("calibration_slope", math.nan)):
            parts.append(f"a calibration slope of {fixed(estimates['calibration_slope'], 2)}")
        if "brier" in estimates:
            parts.append(f"a Brier score of {number(estimates['brier'])}")
        return series(parts)

    @property
    def _threshold(self) -> str:
        return f"{formats.value(100 * self.request.threshold)}%"

    def section(self, document: Document) -> None:
        if self.request.predicts and (self.apparent is not None or self.new is not None):
            document.heading("Performance")
            self._table(document)
            self._curves(document)
            return
        if not self.request.words.variables:
            return
        new = "" if self.new is None else f"On new data, the {self._line(self.new)}."
        if (apparent := self._apparent()) or new:
            document.heading("Performance")
            document.say(apparent, new, self._why_uncorrected())

    def _why_uncorrected(self) -> str:
        return f"There are no corrected figures: {self.uncorrected}." if self.uncorrected else ""

    def _table(self, document: Document) -> None:
        words = self.request.words
        given = {"Apparent (95% CI)": self.apparent, "Corrected": self.corrected, "On new data (95% CI)": self.new}
        columns = {name: table for name, table in given.items() if table is not None}
        rows = []
        for metric, (name, style) in _METRICS.items():
            if metric == "sensitivity" and any(metric in table.index for table in columns.values()):
                rows.append([strong(f"At a threshold of {self._threshold}")])
            if any(cells := [_cell(table, metric, style) for table in columns.values()]):
                units = words.bracketed(words.model.outcome.name) if metric == "rmse" else ""
                rows.append([escape(name + units), *cells])
        document.table(escape(f"How well the model predicts {words.outcome}."), ["Measure", *columns], rows)
        notes = ["Apparent figures come from the rows that were fitted, and flatter the model."]
        notes *= self.apparent is not None
        if self.corrected is not None:
            notes += ["Corrected figures subtract the optimism seen in the bootstrap.", *_troubles(self.corrected)]
        if self.new is not None:
            attrs = self.new.attrs
            events = f" with {counted(attrs['events'], 'event')}" if "events" in attrs else ""
            dropped = f"; {count(attrs['dropped'])} more lacked a value or a prediction" if attrs["dropped"] else ""
            notes.append(f"The new data are {counted(attrs['n'], words.unit)}{events}{dropped}.")
        notes += [text for metric, text in _READING.items() if any(metric in each.index for each in columns.values())]
        document.say(*notes, self._why_uncorrected())

    def _curves(self, document: Document) -> None:
        model, words, data = self.request.model, self.request.words, self.request.test_data
        table = self.apparent if self.new is None else self.new
        if table is None or "auc" not in table.index:
            return
        basis = "on new data" if data is not None else "apparent, on the fitted rows"
        if "brier" in table.index and prediction.calibration_curve.applies_to(model):
            curve = prediction.calibration_curve(model, data)
            caption = (
                f"Calibration ({basis}): the observed risk of {words.event} against the predicted risk, with 95% "
                "limits. The dashed line is perfect calibration; the bars below show where the predictions lie."
            )
            alt = "Calibration curve, with the distribution of predicted risks"
            document.figure("calibration", charts.calibration_chart(words, curve).detached, escape(caption), alt)
        caption = f"ROC curve for {words.event} ({basis}), over all thresholds. The dashed line is chance."
        chart = charts.roc_chart(words, prediction.roc_curve(model, data))
        document.figure("roc", chart.detached, escape(caption), "ROC curve: sensitivity against specificity")


def _accuracy(estimates: pd.Series, commonest: str) -> str:
    baseline = percent(estimates["baseline_accuracy"])
    return f"{percent(estimates['accuracy'])}%, against {baseline}% for always predicting {commonest}"


def _drift(new: pd.DataFrame) -> str:
    """Whether the predictions for new data were too high or too low overall, which neither AUC nor slope shows."""
    for metric, name in (("calibration_intercept", "calibration intercept"), ("mean_error", "mean error")):
        if metric in new.index and new.loc[metric, "conf_low"] * new.loc[metric, "conf_high"] > 0:
            side = "low" if new.loc[metric, "estimate"] > 0 else "high"
            return (
                f"Its predictions were too {side} on average: the {name} was {_cell(new, metric, _METRICS[metric][1])}."
            )
    return ""


def _cell(table: pd.DataFrame, metric: str, style: Style, lead: str = "") -> str:
    if metric not in table.index:
        return ""
    row = table.loc[metric]
    if metric == "mean_error" and abs(row["estimate"]) < _ROUNDING * table.loc["rmse", "estimate"]:
        return "0"
    estimate = row["corrected" if "corrected" in row else "estimate"]
    if math.isnan(estimate) and metric in ("ppv", "npv"):
        return f"{formats.NOT_ESTIMABLE} (no such prediction)"
    maximised = metric == "r2" and table.attrs["basis"] == "apparent"  # so limits for fixed predictions do not hold
    if "corrected" in row or maximised or math.isnan(row["conf_low"]):
        return fixed(estimate, 2) if style == "auc" else percent(estimate) if style == "percent" else number(estimate)
    return with_limits(row, style, lead=lead)


def _troubles(corrected: pd.DataFrame) -> list[str]:
    kinds = {"lost_level": "lost a level", "separated": "had separation", "failed": "could not be fitted"}
    seen = [f"{count(corrected.attrs[key])} {what}" for key, what in kinds.items() if corrected.attrs[key]]
    return [f"Of the resamples, {series(seen)}."] if seen else []
