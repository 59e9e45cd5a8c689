"""Tables to a markdown or HTML report. This layer computes no statistics."""

from analysis.plot import formats
from analysis.reporting.composing import Report, compose, report
from analysis.reporting.document import Document
from analysis.reporting.files import check_path, save_figure
from analysis.reporting.markup import code_block, escape, table

__all__ = [
    "Document",
    "Report",
    "check_path",
    "code_block",
    "compose",
    "escape",
    "formats",
    "report",
    "save_figure",
    "table",
]
