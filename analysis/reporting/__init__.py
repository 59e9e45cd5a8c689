"""Tables to a report in markdown, HTML or Word. This layer computes no statistics."""

from analysis.presentation import formats
from analysis.reporting.contents import Report, compose, report
from analysis.reporting.output.document import Document
from analysis.reporting.output.figure_files import save_figure
from analysis.reporting.output.file_formats import check_path
from analysis.reporting.output.markdown import code_block, escape, table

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
