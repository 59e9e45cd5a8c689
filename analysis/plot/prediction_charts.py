"""Charts of how well a model predicts risks: calibration and the ROC curve. Their axes are in percent."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from analysis.messages import Message
from analysis.plot.canvas import ACCENT, GREY, NULL_LINE, Chart, wrapped
from analysis.prediction.performance_curves import CalibrationCurve, RocCurve
from analysis.presentation import formats
from analysis.presentation.vocabulary import Words

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SQUARE = 4.2  # inches
_TITLE_COLUMNS = 56
_HISTOGRAM_HEIGHT = 0.14  # against that of the curve, below which it stands
_ROC_STEPS = 400  # along the curve; a finer step could not be seen
_ROUNDING = 1e-6  # so that a point at the very end of a step falls to the same side on every machine


def _tick_step(top: float) -> float:
    if top > 60:
        return 20
    return 10 if top > 20 else top / 5


def calibration_chart(words: Words, curve: CalibrationCurve) -> Chart:
    """Observed against predicted risk, above a histogram of the predictions."""

    def paint(ax: Axes) -> None:
        predicted, observed, low, high = 100 * np.array(curve.points)
        edges = 100 * np.array(curve.histogram.edges)
        shares = np.array(curve.histogram.shares)
        highest = max(edges[1:][shares > 0].max(), np.nanmax([*observed, *high, 0]))
        top = min(100, 10 * np.ceil(highest / 10))
        depth = _HISTOGRAM_HEIGHT * top
        ax.stairs(depth * (0.9 * shares / shares.max() - 1), edges, baseline=-depth, fill=True, color=GREY)
        ax.plot([0, top], [0, top], **NULL_LINE)
        if curve.is_smooth:
            ax.fill_between(predicted, low, high, color=ACCENT, alpha=0.18, linewidth=0)
            ax.plot(predicted, observed, color=ACCENT)
        else:
            ax.vlines(predicted, low, high, color=ACCENT, linewidth=1)
            ax.plot(predicted, observed, "o", color=ACCENT, markersize=4, clip_on=False)
        ticks = np.arange(0, top + 1, _tick_step(top))
        ax.set(xlim=(0, top), ylim=(-depth, top), xticks=ticks, yticks=ticks)
        ax.set_ylabel(words.text(Message("Observed risk, %")))
        ax.set_xlabel(wrapped(words.text(Message("Predicted risk of {event}, %", event=words.event)), _TITLE_COLUMNS))

    return Chart(paint, _SQUARE + 0.2, _SQUARE)


def roc_chart(words: Words, curve: RocCurve) -> Chart:
    """Sensitivity against one less the specificity, with the area under the curve."""
    auc = formats.fixed(curve.auc, 2)
    remark = (
        Message("AUC {auc}, on new data", auc=auc)
        if curve.sample.is_new_data
        else Message("AUC {auc}, apparent", auc=auc)
    )

    def paint(ax: Axes) -> None:
        x = 100 * (1 - curve.specificity)
        y = 100 * curve.sensitivity
        step = np.floor((x + y) / 200 * _ROC_STEPS + _ROUNDING)
        moves = np.diff(step) > 0
        kept = np.append(True, moves) | np.append(moves, True)  # both ends of every step that can be seen
        ax.plot([0, 100], [0, 100], **NULL_LINE)
        ax.plot(x[kept], y[kept], color=ACCENT, clip_on=False)
        ax.text(97, 4, words.text(remark), ha="right")
        ax.set(xlim=(0, 100), ylim=(0, 100), xlabel=words.text(Message("100 − specificity, %")))
        ax.set_ylabel(wrapped(words.text(Message("Sensitivity for {event}, %", event=words.event)), _TITLE_COLUMNS))

    return Chart(paint, _SQUARE, _SQUARE)
