"""Plain text to markdown. Whatever a level or a label holds, it is shown and never obeyed."""

import re
from collections.abc import Sequence

from analysis.plot.canvas import one_line

_ACTIVE = re.compile(
    r"""[\\`*\[\]|$~#^@]                  # markup, mathematics and mentions, anywhere
    | (?<![^\W_])_ | _(?![^\W_])          # an underscore inside a word is no emphasis
    | :(?=//) | (?<=www)\.                # addresses that a git host would make into links
    | ^> | ^[-+=](?=[-+=\s]|$)            # a quotation, list or rule, at the start of a line
    """,
    re.VERBOSE,
)


def escape(text: object) -> str:
    r"""Markdown that shows this text, on one line.

    >>> print(escape("a|b, **x**, $5, <b>, birth_weight < 2"))
    a\|b, \*\*x\*\*, \$5, &lt;b>, birth_weight < 2
    """
    line = _ACTIVE.sub(r"\\\g<0>", one_line(text).strip())
    line = re.sub(r"^(\d+)([.)])(?=\s|$)", r"\1\\\2", line)
    return re.sub(r"<(?![\d =])", "&lt;", re.sub(r"&(?=\w+;)", "&amp;", line))


def strong(text: object) -> str:
    return f"**{escape(text)}**"


def _fence(text: str, least: int) -> str:
    return "`" * max(least, 1 + max(map(len, re.findall("`+", text)), default=0))


def code(text: object) -> str:
    """A code span, for use outside tables."""
    line = one_line(text)
    space = " " if "`" in line else ""
    return f"{_fence(line, 1)}{space}{line}{space}{_fence(line, 1)}"


def code_block(text: str, language: str = "") -> str:
    return f"{_fence(text, 3)}{language}\n{text}\n{_fence(text, 3)}"


def table(header: Sequence[str], rows: Sequence[Sequence[str]], *, left: int = 1) -> str:
    """A table of cells that are markdown already. The first `left` columns are words; the rest align to the right.

    >>> print(table(["City", "n"], [["Seoul", "287"]]))
    |City|n|
    |---|--:|
    |Seoul|287|
    """
    rule = ["---" if column < left else "--:" for column in range(len(header))]
    padded = ([*cells, *[""] * (len(header) - len(cells))] for cells in (header, rule, *rows))
    # A cell that ends in an escaped backslash would otherwise seem to escape the bar after it.
    return "\n".join("|" + "".join(f"{cell}{' ' * cell.endswith(chr(92))}|" for cell in cells) for cells in padded)
