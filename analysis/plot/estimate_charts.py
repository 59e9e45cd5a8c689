"""Charts of estimates: standardised means, the forest plot and curves along a number."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from analysis.families.base import MeanKind
from analysis.plot.canvas import GREY, INK, SERIES, Chart, legend, plain, wrapped
from analysis.plot.intervals import Mark, intervals, ratio_ticks, scale_of
from analysis.presentation import formats
from analysis.presentation.labels import Measure, Words, capital
from analysis.presentation.reading_order import Block, Means, outcomes_of
from analysis.rows.table import sample

if TYPE_CHECKING:
    from matplotlib.axes import Axes

RUG_ROWS = 400
_LONGEST_UPRIGHT = 38  # characters that fit along the side of a curve's Axes


def _titled(name: str, measure: Measure) -> str:
    return capital(f"{name}, {measure.unit}" if measure.unit else name)


def mean_title(words: Words) -> str:
    name = "probability" if words.model.outcome.is_multiclass else words.mean_of
    return _titled(f"standardised {name}" if len(words.variables) > 1 else name, words.mean)


def _mean_intervals(words: Words, marks: list[Mark]) -> Chart:
    from_zero = not words.model.family.is_least_squares or words.model.outcome.is_binary
    return intervals(marks, words.mean, f"{mean_title(words)} (95% CI)", compared=False, from_zero=from_zero)


def means_chart(words: Words, means: Means) -> Chart:
    marks = []
    for group, outcome in itertools.product(means.shown_groups(words.model), range(means.estimates.shape[1])):
        heading = means.heading(words, group, outcome)
        marks.append(Mark(heading or words.heading(means.variable), bold=True))
        label = words.setting if heading else words.level
        marks += [Mark(label(means.variable, v), row) for v, row in zip(means.values, means.estimates[group, outcome])]
    return _mean_intervals(words, marks)


def levels_chart(words: Words, blocks: Sequence[Block]) -> Chart:
    """The standardised means of the levels of several factors."""
    marks = []
    for block in blocks:
        marks.append(Mark(words.heading(block.variable), bold=True))
        marks += [Mark(line.label(words), line.mean) for line in block.lines]
    return _mean_intervals(words, marks)


def forest_chart(words: Words, blocks: Sequence[Block]) -> Chart:
    marks = []
    for outcome, own in itertools.groupby(blocks, lambda block: block.outcome):
        marks += [] if outcome is None else [Mark(words.equation(outcome), bold=True)]
        for block in own:
            heading = words.heading(block.variable) + block.qualifier(words)
            if block.is_step:
                marks.append(Mark(heading, block.lines[0].adjusted, bold=outcome is None))
                continue
            headed = outcome is None or bool(block.qualifier(words))  # an outcome's heading is enough
            marks += [Mark(heading, bold=outcome is None)] * headed
            for line in block.lines:
                label = line.label(words) if headed else words.setting(block.variable, line.row.value)
                marks.append(Mark(label, None if line.is_reference else line.adjusted, line.is_reference))
    name = f"{'adjusted ' * (len(words.variables) > 1)}{words.effect.name}"
    return intervals(marks, words.effect, f"{_titled(name, words.effect)} (95% CI)", compared=True)


def curve_names(words: Words, table: pd.DataFrame, by: str | None) -> list[str]:
    """A name for each curve of an `effect_curve`; one empty name where there is one curve."""
    outcome = words.model.outcome.name
    groups = [words.level(by, group) for group in table.index.unique(0)] if by else [""]
    outcomes = ["" if each is None else words.level(outcome, each) for each in outcomes_of(words.model)]
    return [": ".join(filter(None, pair)) for pair in itertools.product(groups, outcomes)]


def curve_chart(words: Words, variable: str, table: pd.DataFrame, by: str | None) -> Chart:
    model, names, is_ratio = words.model, curve_names(words, table, by), table.attrs["ratio"]
    x = np.array(table.index.get_level_values(-1)[: len(table) // len(names)], dtype=float)
    curves = table[["estimate", "conf_low", "conf_high"]].to_numpy().reshape(len(names), -1, 3)[: len(SERIES)]
    curves = np.where(np.isfinite(curves), curves, np.nan) * (1 if is_ratio else scale_of(words.mean))
    if is_ratio:
        curves = np.where(curves > 0, curves.clip(1 / formats.LARGEST_RATIO, formats.LARGEST_RATIO), np.nan)

    def paint(ax: Axes) -> None:
        lines = []
        for (estimate, low, high), (colour, _, dashes) in zip(curves.transpose(0, 2, 1), SERIES):
            ax.fill_between(x, low, high, color=colour, alpha=0.18 if len(curves) < 3 else 0.1, linewidth=0)
            lines += ax.plot(x, estimate, color=colour, linestyle=dashes)
        seen: Any = model.design.variables[variable].values(sample(model.design.rows, RUG_ROWS))
        seen = np.unique(seen[(seen >= x[0]) & (seen <= x[-1])]).astype(float)
        rug = np.column_stack([seen, seen, seen]).ravel(), np.tile([0, 0.03, np.nan], len(seen))
        ax.plot(*rug, color=INK, linewidth=0.5, alpha=0.6, transform=ax.get_xaxis_transform())
        if np.isnan(curves[..., 0]).all():
            ax.text(0.5, 0.5, formats.NOT_ESTIMABLE, ha="center", transform=ax.transAxes)
        elif is_ratio:
            ax.axhline(1, color=GREY, linewidth=0.8, linestyle="--")
            ax.set_yscale("log")
            ratio_ticks(ax.yaxis, *ax.get_ylim())
        elif words.mean.style == "percent" or model.family.mean_kind is MeanKind.COUNT:
            ax.set_ylim(bottom=min(0, np.nanmin(curves)))
        if len(names) > 1:
            keys = ([words.name(by)] if by else []) + [words.outcome] * model.outcome.is_multiclass
            legend(ax, lines, names, ": ".join(keys))
        measure = f"Odds ratio against {words.level(variable, table.attrs['against'])}" if is_ratio else None
        name = words.mean_of if len(words.mean_of) <= _LONGEST_UPRIGHT - 6 else words.mean.name
        ax.set_ylabel(wrapped(measure or _titled(name, words.mean), _LONGEST_UPRIGHT))
        ax.set_xlabel(plain(words.heading(variable) + words.bracketed(variable), 80))

    return Chart(paint, 3.0)
