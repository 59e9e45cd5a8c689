"""The figures of the report. Each function returns matplotlib Axes, and takes `ax=` and the report's `labels=`.

Without `ax=` it draws on a new pyplot figure, which a notebook or `plt.show()` displays.
"""

from analysis.plot.canvas import new_axes, plain
from analysis.plot.figures import (
    balance,
    calibration,
    decision_curve,
    effect_curve,
    forest,
    gains,
    group_effects,
    influence,
    level_means,
    residuals,
    roc,
    subgroups,
)

__all__ = [
    "balance",
    "calibration",
    "decision_curve",
    "effect_curve",
    "forest",
    "gains",
    "group_effects",
    "influence",
    "level_means",
    "new_axes",
    "plain",
    "residuals",
    "roc",
    "subgroups",
]
