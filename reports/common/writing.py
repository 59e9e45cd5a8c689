"""What the scripts share: where files are, and short ways to put prose, tables and panels in a document."""

import inspect
import re
import warnings
from pathlib import Path

import analysis
from analysis.reporting import Document, escape, formats

BLUE, ORANGE, GREY, PALE = "#1f4e79", "#c55a11", "#6b6b6b", "#d9d9d9"


class Study(Document):
    def prose(self, markdown):
        """Paragraphs and lists written as an indented string, each of which becomes one line."""
        self.add(re.sub(r"(?<!\n)\n(?!\n|- |\d\. ) *", " ", inspect.cleandoc(markdown)))

    def rows(self, caption, header, rows, decimals=3, left=1):
        """A table whose floats get these decimals: one number, or one for each column."""
        places = [decimals] * len(header) if isinstance(decimals, int) else decimals
        cells = [[_cell(value, digits) for value, digits in zip(row, places, strict=True)] for row in rows]
        self.table(caption, header, cells, left)


def _cell(value, decimals):
    return escape(value) if isinstance(value, str) else num(value, 0 if isinstance(value, int) else decimals)


def num(value, decimals=3):
    return formats.fixed(value, decimals)


def pct(share):
    return f"{formats.percent(share)}%"


def panels(count, height=3.0, **shared):
    """Axes side by side."""
    figure = analysis.plot.new_axes(height=height).figure
    figure.clear()
    return figure.subplots(1, count, **shared)


def publish(write, script):
    """Write a script's report beside it. The reports discuss their own warnings, so none is printed."""
    with warnings.catch_warnings(action="ignore", category=analysis.AnalysisWarning):
        write(Path(script).with_suffix(".md"))
