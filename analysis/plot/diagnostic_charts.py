"""Charts of how well a model fits and predicts, each from the table of a diagnostic."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from analysis.arrays import Array
from analysis.plot.canvas import ACCENT, GREY, INK, PALE, SERIES, Chart, legend, plain, wrapped
from analysis.plot.intervals import MOST_LINES
from analysis.presentation import formats
from analysis.presentation.labels import Words, shown

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_POINTS = 1000
_GRID = 64, 32  # cells across and up; each is about as large as a marker
_SHADES = 0.45, 0.6, 0.8, 1.0
_ROC_STEPS = 400
_SQUARE = 4.2  # inches
_BALANCED = 0.1  # the usual bound on a standardised difference


def _scatter(ax: Axes, x: Array, y: Array) -> None:
    """Of many points, the first in each cell of a grid, darker for a fuller cell. Every outlier stays."""
    finite = np.isfinite(x) & np.isfinite(y)
    x, y, shades = x[finite], y[finite], np.ones(finite.sum(), int)
    if len(x) > _MOST_POINTS:
        across, up = (np.rint((v - v.min()) / (np.ptp(v) or 1) * size).astype(int) for v, size in zip((x, y), _GRID))
        cells = across * (_GRID[1] + 1) + up
        kept = pd.Series(cells).drop_duplicates().index
        fullness = np.log(np.bincount(cells)[cells[kept]])
        x, y, shades = x[kept], y[kept], np.rint(fullness / fullness.max(initial=1) * (len(_SHADES) - 1))
    for shade, alpha in enumerate(_SHADES):
        if (own := shades == shade).any():
            ax.plot(x[own], y[own], "o", color=ACCENT, markersize=3.5, markeredgewidth=0, alpha=alpha)


def thinning(table: pd.DataFrame) -> str:
    """What a caption must say of a scatter plot of these rows."""
    return " Rows that overlap are drawn as one darker point." if len(table) > _MOST_POINTS else ""


def uses_bins(words: Words) -> bool:
    """Whether single residuals would only show which value the outcome took."""
    return bool(words.model.outcome.levels)


def _fitted(words: Words) -> tuple[float, str]:
    if words.mean.style != "percent":
        return 1, f"Fitted {words.mean_of}{words.bracketed(words.model.outcome.name)}"
    where = " in this sample" if words.model.options.case_control else ""
    return 100, f"Fitted {'probability' if words.model.outcome.is_multiclass or where else words.mean_of}{where}, %"


def residual_chart(words: Words, table: pd.DataFrame) -> Chart:
    scale, title = _fitted(words)

    def paint(ax: Axes) -> None:
        ax.axhline(0, color=GREY, linewidth=0.8, linestyle="--")
        _scatter(ax, scale * table["fitted"].to_numpy(), table["deviance_residual"].to_numpy().round(10))
        gaussian = words.model.family.is_least_squares
        kind = (
            "Weighted residual"
            if words.model.options.weights
            else f"Residual of {words.outcome}{words.bracketed(words.model.outcome.name)}"
        )
        ax.set(xlabel=plain(title, 80), ylabel=wrapped(kind, 36) if gaussian else "Deviance residual")

    return Chart(paint, 2.9)


def binned_chart(words: Words, table: pd.DataFrame) -> Chart:
    scale, title = _fitted(words)

    def one_outcome(ax: Axes) -> None:
        fitted, limit = scale * table["fitted"], scale * table["limit"]
        ax.vlines(fitted, -limit, limit, color=PALE, linewidth=4)
        ax.plot(fitted, (scale * table["residual"]).round(8), "o", color=ACCENT, markersize=4)
        ax.set_ylabel("Observed − fitted,\npercentage points")

    def several(ax: Axes) -> None:
        ax.axhspan(-2, 2, color=PALE, alpha=0.6, linewidth=0)
        outcomes = words.model.outcome.levels[: len(SERIES)]
        lines = []
        for outcome, (colour, marker, _) in zip(outcomes, SERIES):
            part = table[table.index.get_level_values("outcome") == outcome]
            errors = (2 * part["residual"] / part["limit"]).round(6)
            lines += ax.plot(scale * part["fitted"], errors, marker, color=colour, markersize=3.5)
        legend(ax, lines, [words.level(words.model.outcome.name, each) for each in outcomes], words.outcome)
        ax.set_ylabel("Observed − fitted,\nin standard errors")

    def paint(ax: Axes) -> None:
        ax.axhline(0, color=GREY, linewidth=0.8, linestyle="--")
        (several if words.model.outcome.is_multiclass else one_outcome)(ax)
        ax.set_xlabel(plain(title, 80))

    return Chart(paint, 2.9)


def most_influential(table: pd.DataFrame) -> int | None:
    """The position of the first row with the largest Cook's distance, whatever the rounding among equal rows."""
    distances = np.nan_to_num(table["cooks_distance"].to_numpy(), nan=0, posinf=0)
    return int(np.argmax(distances >= distances.max() * (1 - 1e-7))) if distances.max() > 1e-15 else None


def influence_chart(table: pd.DataFrame) -> Chart:
    def paint(ax: Axes) -> None:
        leverage, distance = table["leverage"].to_numpy().round(14), table["cooks_distance"].to_numpy().round(16)
        _scatter(ax, leverage, distance)
        ax.update_datalim([(0, 0)])
        ax.margins(0.05, 0.1)
        if (top := most_influential(table)) is not None:
            side = -1 if leverage[top] > np.nanmax(leverage) / 2 else 1
            name = plain(f"row {shown(table.index[top])}", 30)
            place = (leverage[top], distance[top])
            ax.annotate(name, place, (5 * side, 2), textcoords="offset points", ha="left" if side > 0 else "right")
        ax.set(xlabel="Leverage", ylabel="Cook's distance")
        ax.locator_params(nbins=6)

    return Chart(paint, 2.9)


def calibration_chart(words: Words, table: pd.DataFrame) -> Chart:
    def paint(ax: Axes) -> None:
        predicted, observed, low, high = 100 * table[["predicted", "observed", "conf_low", "conf_high"]].to_numpy().T
        edges, shares = map(np.array, table.attrs["histogram"])
        reached = max(100 * edges[1:][shares > 0].max(), np.nanmax([*observed, *high, 0]))
        top = min(100, 10 * np.ceil(reached / 10))
        strip = 0.14 * top  # the distribution of predictions stands below zero
        ax.stairs(strip * (0.9 * shares / shares.max() - 1), 100 * edges, baseline=-strip, fill=True, color=GREY)
        ax.plot([0, top], [0, top], color=GREY, linewidth=0.8, linestyle="--")
        if table.attrs["smooth"]:
            ax.fill_between(predicted, low, high, color=ACCENT, alpha=0.18, linewidth=0)
            ax.plot(predicted, observed, color=ACCENT)
        else:
            ax.vlines(predicted, low, high, color=ACCENT, linewidth=1)
            ax.plot(predicted, observed, "o", color=ACCENT, markersize=4, clip_on=False)
        ticks = np.arange(0, top + 1, 20 if top > 60 else 10 if top > 20 else top / 5)
        ax.set(xlim=(0, top), ylim=(-strip, top), xticks=ticks, yticks=ticks, ylabel="Observed risk, %")
        ax.set_xlabel(wrapped(f"Predicted risk of {words.event}, %", 56))

    return Chart(paint, _SQUARE + 0.2, _SQUARE)


def roc_chart(words: Words, table: pd.DataFrame) -> Chart:
    def paint(ax: Axes) -> None:
        x, y = 100 * (1 - table["specificity"].to_numpy()), 100 * table["sensitivity"].to_numpy()
        step = np.floor((x + y) * _ROC_STEPS / 200 + 1e-6)
        moved = np.diff(step) > 0
        kept = np.append(True, moved) | np.append(moved, True)  # both ends of every visible step
        ax.plot([0, 100], [0, 100], color=GREY, linewidth=0.8, linestyle="--")
        ax.plot(x[kept], y[kept], color=ACCENT, clip_on=False)
        ax.text(97, 4, f"AUC {formats.fixed(table.attrs['auc'], 2)}, {table.attrs['basis']}", ha="right")
        ax.set(
            xlim=(0, 100),
            ylim=(0, 100),
            xlabel="100 − specificity, %",
            ylabel=wrapped(f"Sensitivity for {words.event}, %", 56),
        )

    return Chart(paint, _SQUARE, _SQUARE)


def balance_chart(table: pd.DataFrame, names: list[str]) -> Chart:
    """Of many rows, those furthest from balance before or after weighting."""
    worst = table[["before", "after"]].abs().max(axis=1).to_numpy()
    kept = np.sort(np.argsort(-worst, kind="stable")[:MOST_LINES])

    def paint(ax: Axes) -> None:
        places, shown_rows = np.arange(len(kept)), table.iloc[kept]
        ax.axvspan(-_BALANCED, _BALANCED, color=PALE, alpha=0.6, linewidth=0)
        ax.axvline(0, color=GREY, linewidth=0.8, linestyle="--")
        lines = ax.plot(shown_rows["before"], places, "o", color=INK, markerfacecolor="white", markersize=5)
        lines += ax.plot(shown_rows["after"], places, "o", color=ACCENT, markersize=5)
        legend(ax, lines, ["before", "after"], "Weighting")
        ax.set_yticks(places, [plain(names[j], 38) for j in kept])
        ax.tick_params(axis="y", length=0)
        some = f" (the {len(kept)} largest of {len(table):,})" if len(kept) < len(table) else ""
        ax.set(ylim=(len(kept) - 0.4, -0.6), xlabel=f"Standardised difference{some}")

    return Chart(paint, 0.75 + 0.19 * max(len(kept), 4))
