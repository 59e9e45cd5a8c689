"""Estimates as points with their limits, one to a line, and in words beside them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from analysis.arrays import Array
from analysis.plot.canvas import ACCENT, GREY, INK, PALE, Chart, wrapped
from analysis.presentation import formats
from analysis.presentation.labels import Measure

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis

MOST_LINES = 48  # what fits on a printed page
_LINE = 0.19  # inches
_LABEL_COLUMNS = 36


@dataclass(frozen=True, eq=False)
class Mark:
    """One line: a `row` of a table of estimates, a `reference` level, or with neither a heading."""

    label: str
    row: Any = None
    reference: bool = False
    bold: bool = False


def scale_of(measure: Measure) -> float:
    return 100.0 if measure.style == "percent" else 1.0


def ratio_ticks(axis: Axis, low: float, high: float) -> None:
    """Label a logarithmic axis with a few round ratios."""
    from matplotlib.ticker import MaxNLocator

    ticks = [tick for tick in MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(low, high) if low <= tick <= high]
    if high / low > 5:
        for steps in ((1, 2, 5), (1, 3), (1,)):
            every = [step * 10.0**power for power in range(-3, 4) for step in steps]
            if len(ticks := [tick for tick in every if low <= tick <= high]) <= 7:
                break
    axis.set_ticks(ticks, [f"{tick:,.6g}" for tick in ticks])
    axis.set_ticks([], minor=True)


def _is_drawn(value: float, measure: Measure) -> bool:
    if measure.style == "ratio":
        return 1 / formats.LARGEST_RATIO <= value <= formats.LARGEST_RATIO
    return math.isfinite(value)


def _span(values: list[float], measure: Measure, *, from_zero: bool) -> tuple[float, float]:
    if measure.style == "ratio":
        low, high = np.log(min(values)), np.log(max(values))
        margin = 0.06 * (high - low) or 0.5
        return float(np.exp(low - margin)), float(np.exp(high + margin))
    low, high = min(values), max(values)
    margin = 0.06 * (high - low) or abs(high) / 10 or 1.0
    return (0.0 if from_zero and low == 0 else low - margin), high + margin


def intervals(marks: Sequence[Mark], measure: Measure, title: str, *, compared: bool, from_zero: bool = False) -> Chart:
    """`compared` draws the null line. The lines past `MOST_LINES` are counted in a last one."""
    if len(marks) > MOST_LINES:
        kept = MOST_LINES - 1
        while marks[kept - 1].row is None and not marks[kept - 1].reference:
            kept -= 1
        left_out = sum(mark.row is not None for mark in marks[kept:])
        marks = [*marks[:kept], Mark(f"{left_out:,} more are not drawn")]
    scale, labels = scale_of(measure), [wrapped(mark.label, _LABEL_COLUMNS) for mark in marks]
    heights = np.array([1 + 0.8 * label.count("\n") for label in labels])
    places = np.cumsum(heights) - (heights + 1) / 2
    drawn = {
        place: [scale * mark.row[column] for column in ("estimate", "conf_low", "conf_high")]
        for place, mark in zip(places, marks)
        if mark.row is not None and _is_drawn(mark.row["estimate"], measure)
    }
    values = [value for each in drawn.values() for value in each if _is_drawn(value, measure)]
    values += [measure.null] * (compared or from_zero or not values)
    low, high = _span(values, measure, from_zero=from_zero)

    def paint(ax: Axes) -> None:
        if measure.style == "ratio":
            ax.set_xscale("log")
            ratio_ticks(ax.xaxis, low, high)
        else:
            ax.locator_params(axis="x", nbins=5)
        if compared:
            ax.axvline(measure.null, color=GREY, linewidth=0.8, linestyle="--")
        estimates, lows, highs = np.clip(np.reshape(list(drawn.values()), (-1, 3)).T, low, high)
        ax.hlines(list(drawn), lows, highs, color=ACCENT, linewidth=1.4)
        ax.plot(estimates, list(drawn), "o", color=ACCENT, markersize=4.5, clip_on=False)
        for ends, edge, arrow in ((lows, low, "<"), (highs, high, ">")):
            if (cut := np.array(list(drawn))[ends == edge]).size and edge != 0:
                ax.plot([edge] * len(cut), cut, arrow, color=ACCENT, markersize=4, clip_on=False)
        references = [place for place, mark in zip(places, marks) if mark.reference]
        ax.plot([measure.null] * len(references), references, "s", color=GREY, markerfacecolor="white", markersize=4)
        ax.set(xlim=(low, high), ylim=(heights.sum() - 0.4, -0.6), xlabel=wrapped(title, 64))
        ax.grid(axis="x", color=PALE, linewidth=0.5)
        ax.set_yticks(places, labels)
        _label(ax, marks, places, measure)

    return Chart(paint, height=0.75 + _LINE * max(heights.sum(), 4))


def _label(ax: Axes, marks: Sequence[Mark], places: Array, measure: Measure) -> None:
    ax.tick_params(axis="y", length=0, pad=7)
    ax.spines["left"].set_visible(False)
    for place, mark, label in zip(places, marks, ax.get_yticklabels()):
        label.set_fontweight("bold" if mark.bold else "normal")
        if mark.reference or mark.row is not None:
            text = "reference" if mark.reference else formats.with_limits(mark.row, measure.style)
            ax.annotate(
                text, (1, place), (8, 0), ax.get_yaxis_transform(), "offset points", va="center", color=INK, size=8
            )
