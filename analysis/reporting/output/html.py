"""A document's markdown as one HTML file that needs nothing else: no script, no link, and the figures inside it."""

import base64
import html
import itertools
import re
from collections.abc import Iterator, Mapping
from typing import Any

_STYLE = """
body { font: 11pt/1.5 "Segoe UI", Helvetica, Arial, sans-serif; color: #1a1a1a; background: #fff;
  max-width: 52em; margin: 2em auto; padding: 0 1.2em; overflow-wrap: break-word; }
h1 { font-size: 1.7em; line-height: 1.25; }
h2 { font-size: 1.25em; margin-top: 1.8em; border-bottom: 1px solid #d9d9d9; }
h3 { font-size: 1.05em; margin-top: 1.5em; }
table { border-collapse: collapse; margin: 0.6em 0 1em; font-size: 0.9em; font-variant-numeric: tabular-nums;
  border-top: 1.5px solid #1a1a1a; border-bottom: 1.5px solid #1a1a1a; }
tr, th, td { border: 0; }
th, td { padding: 0.25em 0.7em; text-align: left; vertical-align: top; }
th { border-bottom: 1px solid #1a1a1a; vertical-align: bottom; }
td { border-top: 1px solid #ececec; }
td[style], table span { white-space: nowrap; }
tr:has(strong) ~ tr > td:first-child:not(:has(strong)) { padding-left: 1.6em; }
tr:has(em > strong) { background: #f0f0f0; }
.wide { font-size: 0.8em; }
.wide th, .wide td { padding: 0.25em 0.4em; white-space: normal; }
td:first-child { overflow-wrap: anywhere; min-width: 7em; }
li { margin-bottom: 0.4em; }
img { max-width: 100%; height: auto; margin-top: 0.8em; }
td p, th p { font-size: 9pt; line-height: 1.15; margin: 0; }
code { font-size: 0.9em; }
pre { background: #f5f5f5; padding: 0.7em; white-space: pre-wrap; overflow-wrap: anywhere; }
@media screen { table { display: block; width: fit-content; max-width: 100%; overflow-x: auto; } }
@page { margin: 18mm; }
@media print {
  body { font-size: 10pt; max-width: none; margin: 0; padding: 0; }
  th, td { padding: 0.2em 0.45em; }
  h1, h2, h3, p:has(+ table), p:has(> img) { break-after: avoid; }
  img { max-height: 23cm; object-fit: contain; object-position: left; }
  tr, img, pre { break-inside: avoid; }
}
"""
_WIDEST = 80  # characters of numbers, side by side, that fit a printed page beside their labels
_RULES = 'border="1" frame="hsides" rules="rows" cellpadding="3"'  # word processors ignore a style sheet's borders
# What ends a cell and stays on one line: "(95% CI)", "(n = 12)", "(p = 0.017)", "at most 1.2".
_UNBROKEN = re.compile(r"(?:\((?:95% CI|[np] [^ ]+ [\d,.]+)\)|at most [\d.]+)(?=</t[dh]>)")
_WIDE_TABLE = re.compile(r'<table class="wide".*?</table>', re.DOTALL)
_LIMITS = re.compile(r"\([^ ()<>]+ to [^ ()<>]+\)(?=</td>)")  # in a wide table a cell breaks before these
_HEADING_ROW = re.compile(r"(?<=<tr>\n)<td>((?:<em>)?<strong>.*)</td>((?:\n<td[^>]*></td>)+)(?=\n(?:</tr>|.*\n</tr>))")
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def _rows(tokens: Any) -> Iterator[list[tuple[Any, str]]]:
    """For the table that `tokens` open with, each row's cells: the token that opens one, and its markdown."""
    cells: list[tuple[Any, str]] = []
    for token, following in itertools.pairwise(tokens):
        if token.type in ("td_open", "th_open"):
            cells.append((token, following.content))
        elif token.type == "tr_close":
            yield cells
            cells = []
        elif token.type == "table_close":
            return


def _table_open(renderer: Any, tokens: Any, place: int, options: Any, env: Any) -> str:
    """Numbers stay on one line, unless that would make their table wider than the page."""
    header, *rows = _rows(tokens[place:])
    width = 0
    for (token, heading), *cells in zip(header, *rows):
        if token.attrGet("style"):  # aligned to the right; a heading may break between its words
            width += 2 + max(map(len, [*heading.split(), *(text for _, text in cells)]), default=0)
    return f'<table class="wide" {_RULES}>\n' if width > _WIDEST else f"<table {_RULES}>\n"


def _spanned(found: re.Match[str]) -> str:
    """A heading within a table takes the empty cells beside it, and so need not wrap."""
    return f'<td colspan="{1 + found[2].count("<td")}">{found[1]}</td>'


def _size(svg: bytes) -> str:
    """Attributes in pixels, without which a word processor shows an SVG as a thumbnail."""
    sides = re.findall(r'(width|height)="([\d.]+)pt"', svg.partition(b">")[0].decode())
    return "".join(f' {side}="{round(float(points) * 96 / 72)}"' for side, points in sides)


def as_page(title: str, markdown: str, images: Mapping[str, bytes]) -> str:
    """`images` holds the SVG for each address that the markdown shows as a figure."""
    from markdown_it import MarkdownIt

    def image(renderer: Any, tokens: Any, place: int, options: Any, env: Any) -> str:
        token = tokens[place]
        alt = "".join(child.content for child in token.children or ())
        svg = images[token.attrGet("src")]
        data = base64.b64encode(svg).decode()
        return f'<img src="data:image/svg+xml;base64,{data}" alt="{html.escape(alt)}"{_size(svg)}>'

    converter = MarkdownIt("commonmark", {"html": False}).enable("table").disable(["autolink"])
    converter.add_render_rule("image", image)
    converter.add_render_rule("table_open", _table_open)
    body = _UNBROKEN.sub(r"<span>\g<0></span>", converter.render(markdown))
    body = _WIDE_TABLE.sub(lambda table: _LIMITS.sub(r"<span>\g<0></span>", table[0]), body)
    body = _HEADING_ROW.sub(_spanned, body)
    return (
        '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">\n'
        f"<title>{html.escape(title)}</title>\n<style>{_STYLE}</style>\n</head>\n<body>\n"
        f"{body}</body>\n</html>\n"
    )
