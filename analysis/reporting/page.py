"""What the sections write on: a `Document` that takes messages, and puts them into the report's words and markdown."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

from analysis.messages import Joined, Text
from analysis.plot.canvas import Chart
from analysis.presentation.language import ENGLISH, TranslatedWording
from analysis.reporting.output.document import Document
from analysis.reporting.output.markdown import escape, strong


@dataclass(frozen=True)
class Bold:
    """Text in bold, which ordinary text may follow."""

    text: Text
    rest: Text | None = None
    separator: str = ", "


@dataclass(frozen=True)
class Italic:
    """A remark among the rows of a table."""

    text: Text


@dataclass(frozen=True)
class Divider:
    """A heading above several groups of rows, such as those of one outcome."""

    text: Text


@dataclass(frozen=True)
class Markdown:
    """Text that is markdown already, so whatever it holds of the user's must have been escaped."""

    text: Text


Cell: TypeAlias = Text | Bold | Italic | Divider | Markdown
TableRow: TypeAlias = list[Cell]


class Page:
    """Wherever a method takes several sentences, those that are None are passed over."""

    def __init__(self, title: Text, wording: TranslatedWording) -> None:
        self.wording = wording
        self.document = Document(wording.text(title), wording)

    def heading(self, text: Text, level: int = 2) -> None:
        self.document.heading(self.wording.text(text), level)

    def say(self, *sentences: Text | None) -> None:
        """Add a paragraph."""
        self.add(Joined(sentences))

    def add(self, paragraph: Cell) -> None:
        self.document.add(self._markdown(paragraph))

    def bullets(self, items: Iterable[Cell]) -> None:
        self.document.add("\n".join(f"- {self._markdown(item)}" for item in items))

    def table(self, caption: Cell, header: Sequence[Cell], rows: Iterable[Sequence[Cell]], left: int = 1) -> None:
        """Add a numbered table. The first `left` columns hold words, and the rest hold numbers."""

        def written(cells: Sequence[Cell]) -> list[str]:
            return [*map(self._markdown, cells[:left]), *map(self._number, cells[left:])]

        self.document.table(self._markdown(caption), written(header), [written(row) for row in rows], left)

    def figure(self, name: str, chart: Chart, caption: Sequence[Text | None], alt: Text) -> None:
        """Add a numbered figure, whose caption is these sentences. `name` goes into that of its file."""
        self.document.figure(name, chart.detached, self._markdown(Joined(caption)), self.wording.text(alt))

    def count_words(self, paragraphs: Iterable[Cell]) -> int:
        """The length in English, so that a limit on it leaves the same content in every language."""
        english = Page("", replace(self.wording, language=ENGLISH))
        return sum(len(english._markdown(paragraph).split()) for paragraph in paragraphs)

    def _markdown(self, cell: Cell) -> str:
        text = self.wording.text
        if isinstance(cell, Bold):
            rest = "" if cell.rest is None else cell.separator + escape(text(cell.rest))
            return strong(text(cell.text)) + rest
        if isinstance(cell, Italic):
            return f"*{escape(text(cell.text))}*"
        if isinstance(cell, Divider):
            return f"*{strong(text(cell.text))}*"
        if isinstance(cell, Markdown):
            return text(cell.text)
        return escape(text(cell))

    def _number(self, cell: Cell) -> str:
        """Inside a table the ">" of ">0.99" opens no quotation, so it need not be escaped."""
        markdown = self._markdown(cell)
        return markdown[1:] if markdown.startswith("\\>") else markdown
