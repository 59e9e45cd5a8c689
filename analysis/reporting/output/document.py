"""A document under construction: markdown with numbered tables and figures."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from analysis.messages import Message
from analysis.plot.canvas import house_style, one_line
from analysis.presentation.language import TranslatedWording
from analysis.reporting.output import markdown as markup
from analysis.reporting.output.file_formats import check_path, write_document
from analysis.reporting.output.finished import Caption, Contents
from analysis.reporting.output.markdown import escape
from analysis.writing import PathLike


@dataclass(frozen=True)
class _Figure:
    file: str
    draw: Callable[[], Any]
    caption: str
    alt: str

    def drawn(self) -> Any:
        with house_style():
            return self.draw()


class MarkdownText(str):
    """Markdown, which a notebook renders. In every other way it is a `str`."""

    def _repr_markdown_(self) -> str:
        return str(self)


class Document:
    """Titles, headings and `say` take plain text. `add`, captions and cells take markdown: see `escape`.

    >>> document = Document("Prices")
    >>> document.say("From $5.")
    >>> print(document.text())
    # Prices
    <BLANKLINE>
    From \\$5.
    <BLANKLINE>
    """

    def __init__(self, title: str, wording: TranslatedWording | None = None) -> None:
        self._wording = wording or TranslatedWording()
        self.title = one_line(title)
        self._blocks: list[str | _Figure] = []
        self._figures: list[_Figure] = []
        self._captions: dict[str, Caption] = {}
        self._table_count = 0
        self.heading(title, 1)

    def add(self, markdown: str) -> None:
        """A block of markdown, unless it is blank."""
        if markdown.strip():
            self._blocks.append(markdown.strip("\n"))

    def say(self, *sentences: str) -> None:
        """A paragraph of those sentences that are not empty."""
        self.add(escape(" ".join(filter(None, sentences))))

    def heading(self, text: str, level: int = 2) -> None:
        self.add(f"{'#' * level} {escape(text)}")

    def table(self, caption: str, header: Sequence[str], rows: Sequence[Sequence[str]], left: int = 1) -> None:
        """A numbered table. The first `left` columns hold words, and the rest align to the right."""
        self._table_count += 1
        numbered = self._numbered(Message("Table {number}.", number=self._table_count), caption)
        self._captions[numbered.strip()] = Caption("Table", self._table_count)
        self.add(numbered)
        self.add(markup.table(header, rows, left=left))

    def figure(self, name: str, draw: Callable[[], Any], caption: str, alt: str) -> None:
        """`draw` gives a Figure or Axes, and is called only when files are written. `name` goes into the file's."""
        number = len(self._figures) + 1
        file = f"{number}-{re.sub('[^a-z0-9]+', '-', name.lower())}.svg"
        figure = _Figure(file, draw, self._numbered(Message("Figure {number}.", number=number), caption), alt)
        self._captions[figure.caption.strip()] = Caption("Figure", number)
        self._figures.append(figure)
        self._blocks.append(figure)

    def text(self, folder: str | None = None) -> str:
        """The markdown, with links to the figures in `folder`; without one, the figures are left out."""
        if folder is None:
            return self._markdown({})
        return self._markdown({figure.file: f"{quote(folder)}/{figure.file}" for figure in self._figures})

    def write(self, path: PathLike) -> str:
        """Write `NAME.md` with its figures in `NAME-figures`, `NAME.html` or `NAME.docx`. Returns the markdown."""
        checked = check_path(path)
        figures = {figure.file: figure.drawn for figure in self._figures}
        return write_document(
            Contents(self.title, figures, self._markdown, self._captions, self._wording.language.code), checked
        )

    def _numbered(self, number: Message, caption: str) -> str:
        return f"{markup.strong(self._wording.text(number))} {caption}"

    def _markdown(self, addresses: Mapping[str, str]) -> str:
        """The text, with those figures whose file has an address."""
        parts = []
        for block in self._blocks:
            if isinstance(block, str):
                parts.append(block)
            elif block.file in addresses:
                parts.append(f"![{escape(block.alt)}]({addresses[block.file]})")
                parts.append(block.caption)
        return MarkdownText("\n\n".join(parts) + "\n")
