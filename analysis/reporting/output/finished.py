"""A finished document, as each form on disk is given it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from analysis.plot.canvas import as_svg


@dataclass(frozen=True)
class Caption:
    """Marks a paragraph as a caption. `sequence` is Word's name for its series, "Table" or "Figure"."""

    sequence: str
    number: int | None = None


@dataclass(frozen=True)
class Contents:
    """`figures` holds, by each figure's file name, the function that draws it.

    `markdown` gives the text, given the address to which each of those names should link; figures without an address
    are left out. `captions` holds the markdown of those paragraphs that are captions.
    """

    title: str
    figures: Mapping[str, Callable[[], Any]]
    markdown: Callable[[Mapping[str, str]], str]
    captions: Mapping[str, Caption]
    language: str = "en"

    def svg_figures(self) -> dict[str, bytes]:
        return {name: as_svg(draw()) for name, draw in self.figures.items()}
