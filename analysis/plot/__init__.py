"""The figures of the report. Each function takes `ax=` and returns matplotlib Axes."""

from analysis.plot.canvas import new_axes, plain

__all__ = ["new_axes", "plain"]
