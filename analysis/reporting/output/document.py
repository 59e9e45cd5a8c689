"""A document under construction: markdown with numbered tables and figures, and its two forms on disk."""

import contextlib
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from analysis.plot.canvas import as_svg, house_style, one_line
from analysis.reporting.output import markdown as markup
from analysis.reporting.output.files import HTML, PathLike, check_path, write_together
from analysis.reporting.output.html import as_page
from analysis.reporting.output.markdown import escape


@dataclass(frozen=True)
class _Figure:
    file: str
    draw: Callable[[], Any]
    caption: str
    alt: str

    def svg(self) -> bytes:
        with house_style():
            return as_svg(self.draw())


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

    def __init__(self, title: str) -> None:
        self.title = one_line(title)
        self._blocks: list[str | _Figure] = []
        self._figures: list[_Figure] = []
        self._tables = 0
        self.heading(title, 1)

    def add(self, markdown: str) -> None:
        if markdown.strip():
            self._blocks.append(markdown.strip("\n"))

    def say(self, *sentences: str) -> None:
        """A paragraph of those sentences that are not empty."""
        self.add(escape(" ".join(filter(None, sentences))))

    def heading(self, text: str, level: int = 2) -> None:
        self.add(f"{'#' * level} {escape(text)}")

    def table(self, caption: str, header: Sequence[str], rows: Sequence[Sequence[str]], left: int = 1) -> None:
        self._tables += 1
        self.add(f"**Table {self._tables}.** {caption}")
        self.add(markup.table(header, rows, left=left))

    def figure(self, name: str, draw: Callable[[], Any], caption: str, alt: str) -> None:
        """`draw` gives a Figure or Axes, and is called only when files are written. `name` goes into the file's."""
        number = len(self._figures) + 1
        file = f"{number}-{re.sub('[^a-z0-9]+', '-', name.lower())}.svg"
        self._figures.append(_Figure(file, draw, f"**Figure {number}.** {caption}", alt))
        self._blocks.append(self._figures[-1])

    def text(self, folder: str | None = None) -> str:
        """The markdown, with links to the figures in `folder`; without one, the figures are left out."""
        parts = []
        for block in self._blocks:
            if isinstance(block, str):
                parts.append(block)
            elif folder is not None:
                parts += [f"![{escape(block.alt)}]({_address(folder)}/{block.file})", block.caption]
        return "\n\n".join(parts) + "\n"

    def write(self, path: PathLike) -> str:
        """Write `NAME.md` with its figures in `NAME-figures`, or one `NAME.html`. Returns the markdown."""
        target = check_path(path)
        images = {figure.file: figure.svg() for figure in self._figures}
        if target.suffix.lower() in HTML:
            page = as_page(self.title, self.text("."), {f"./{file}": svg for file, svg in images.items()})
            write_together(target, _encoded(page), {})
            return self.text()
        folder = target.with_name(f"{target.stem}-figures")
        text = self.text(folder.name)
        files = dict.fromkeys(_figures_of(target, folder)) | {folder / file: svg for file, svg in images.items()}
        write_together(target, _encoded(text), files)
        if files and not images:
            with contextlib.suppress(OSError):  # the folder may hold files of the user's
                folder.rmdir()
        return text


def _encoded(text: str) -> bytes:
    return text.encode(errors="replace")


def _address(folder: str) -> str:
    return quote(folder, errors="replace")


def _figures_of(earlier: Path, folder: Path) -> list[Path]:
    """The figures that an earlier document shows. Only these may be removed from the folder."""
    try:
        text = earlier.read_text("utf-8", "replace") if earlier.is_file() else ""
    except OSError:
        return []
    files = re.findall(rf"\]\({re.escape(_address(folder.name))}/(\d+-[a-z0-9-]*\.svg)\)", text)
    return [folder / file for file in files if (folder / file).is_file()]
