"""A document's markdown as one HTML file that needs nothing else: no script, no link, and the figures inside it."""

import base64
import html
import itertools
import re
from collections.abc import Mapping
from typing import Any

_STYLE = """
body { font: 11pt/1.5 "Segoe UI", Helvetica, Arial, sans-serif; color: #1a1a1a; background: #fff;
  max-width: 52em; margin: 2em auto; padding: 0 1.2em; overflow-wrap: break-word; }
h1 { font-size: 1.7em; line-height: 1.25; }
h2 { font-size: 1.25em; margin-top: 1.8em; border-bottom: 1px solid #d9d9d9; }
h3 { font-size: 1.05em; margin-top: 1.5em; }
table { border-collapse: collapse; margin: 0.6em 0 1em; font-size: 0.9em; font-variant-numeric: tabular-nums;
  border-top: 1.5px solid #1a1a1a; border-bottom: 1.5px solid #1a1a1a; }
th, td { padding: 0.25em 0.7em; text-align: left; vertical-align: top; }
th { border-bottom: 1px solid #1a1a1a; vertical-align: bottom; }
td { border-top: 1px solid #ececec; }
td[style], th span { white-space: nowrap; }
tr:has(em > strong) { background: #f0f0f0; }
.wide { font-size: 0.8em; }
.wide th, .wide td { padding: 0.25em 0.4em; white-space: normal; }
td:first-child { overflow-wrap: anywhere; min-width: 7em; }
li { margin-bottom: 0.4em; }
img { max-width: 100%; height: auto; }
code { font-size: 0.9em; }
pre { background: #f5f5f5; padding: 0.7em; white-space: pre-wrap; overflow-wrap: anywhere; }
@media screen { table { display: block; width: fit-content; max-width: 100%; overflow-x: auto; } }
@page { margin: 18mm; }
@media print {
  body { font-size: 10pt; max-width: none; margin: 0; padding: 0; }
  th, td { padding: 0.2em 0.45em; }
  h1, h2, h3, p:has(+ table), p:has(> img) { break-after: avoid; }
  tr, img, pre { break-inside: avoid; }
}
"""
_WIDEST = 80  # characters of numbers, side by side, that fit a printed page beside their labels
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def _table_open(renderer: Any, tokens: Any, place: int, options: Any, env: Any) -> str:
    """Numbers stay on one line, unless that would make their table wider than the page."""
    widths: dict[int, int] = {}
    column = 0
    for token, following in itertools.pairwise(tokens[place:]):
        if token.type == "table_close":
            break
        column = 0 if token.type == "tr_open" else column + (token.type in ("td_open", "th_open"))
        if token.attrGet("style"):  # aligned to the right; a heading may break between its words
            parts = following.content.split() if token.type == "th_open" else [following.content]
            widths[column] = max([widths.get(column, 0), *(len(part) + 2 for part in parts)])
    return '<table class="wide">\n' if sum(widths.values()) > _WIDEST else "<table>\n"


def as_page(title: str, markdown: str, images: Mapping[str, bytes]) -> str:
    """`images` holds the SVG for each address that the markdown shows as a figure."""
    from markdown_it import MarkdownIt

    def image(renderer: Any, tokens: Any, place: int, options: Any, env: Any) -> str:
        token = tokens[place]
        alt = "".join(child.content for child in token.children or ())
        data = base64.b64encode(images[token.attrGet("src")]).decode()
        return f'<img src="data:image/svg+xml;base64,{data}" alt="{html.escape(alt)}">'

    converter = MarkdownIt("commonmark", {"html": False}).enable("table").disable(["autolink"])
    converter.add_render_rule("image", image)
    converter.add_render_rule("table_open", _table_open)
    body = re.sub(r"(\((?:95% CI|n = [\d,]+)\))</th>", r"<span>\1</span></th>", converter.render(markdown))
    return (
        '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">\n'
        f"<title>{html.escape(title)}</title>\n<style>{_STYLE}</style>\n</head>\n<body>\n"
        f"{body}</body>\n</html>\n"
    )
