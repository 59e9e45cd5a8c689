"""Plain text to markdown. Whatever a level or a label holds, it is shown and never obeyed."""

import re
from collections.abc import Sequence
from typing import Any

from analysis.plot.canvas import one_line

_ACTIVE = re.compile(
    r"""[\\`*\[\]|$~#^@]                  # markup, mathematics and mentions, anywhere
    | (?<![^\W_])_ | _(?![^\W_])          # an underscore inside a word is no emphasis
    | :(?=//) | (?<=www)\.                # addresses that a git host would make into links
    | ^> | ^[-+=](?=[-+=\s]|$)            # a quotation, list or rule, at the start of a line
    """,
    re.VERBOSE,
)
_LIST_NUMBER = re.compile(r"^(\d+)([.)])(?=\s|$)")
_ENTITY_START = re.compile(r"&(?=\w+;)")
_TAG_START = re.compile(r"<(?![\d =])")  # "<0.001" and "a < b" open no tag, and stay readable


def parser() -> Any:
    """The markdown-it parser from whose tokens the other forms are made. It takes no HTML, and finds no links."""
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark", {"html": False}).enable("table").disable(["autolink"])


def escape(text: object) -> str:
    r"""Markdown that shows this text, on one line.

    >>> print(escape("a|b, **x**, $5, <b>, birth_weight < 2"))
    a\|b, \*\*x\*\*, \$5, &lt;b>, birth_weight < 2
    """
    line = _ACTIVE.sub(r"\\\g<0>", one_line(text).strip())
    line = _LIST_NUMBER.sub(r"\1\\\2", line)
    line = _ENTITY_START.sub("&amp;", line)
    return _TAG_START.sub("&lt;", line)


def strong(text: object) -> str:
    return f"**{escape(text)}**"


def _fence(text: str, least: int) -> str:
    """At least so many backticks, and more than any run of them in the text."""
    longest_run = max((len(run) for run in re.findall("`+", text)), default=0)
    return "`" * max(least, longest_run + 1)


def code(text: object) -> str:
    """A code span, for use outside tables."""
    line = one_line(text)
    fence = _fence(line, least=1)
    if "`" in line:  # one at either end would join the fence; markdown drops these spaces again
        line = f" {line} "
    return f"{fence}{line}{fence}"


def code_block(text: str, language: str = "") -> str:
    fence = _fence(text, least=3)
    return f"{fence}{language}\n{text}\n{fence}"


def table(header: Sequence[str], rows: Sequence[Sequence[str]], *, left: int = 1) -> str:
    """A table of cells that are markdown already. The first `left` columns are words; the rest align to the right.

    >>> print(table(["City", "n"], [["Seoul", "287"]]))
    |City|n|
    |---|--:|
    |Seoul|287|
    """
    rule = ["---" if column < left else "--:" for column in range(len(header))]
    return "\n".join(_table_row(cells, len(header)) for cells in (header, rule, *rows))


def _table_row(cells: Sequence[str], columns: int) -> str:
    # A cell that ends in an escaped backslash would otherwise seem to escape the bar after it.
    written = [f"{cell} " if cell.endswith("\\") else cell for cell in cells]
    empty = [""] * (columns - len(cells))
    return f"|{'|'.join(written + empty)}|"
