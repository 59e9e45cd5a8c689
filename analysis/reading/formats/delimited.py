"""CSV, TSV and their kin.

A regular file goes straight to Arrow. One with rows of unequal length or loose quotes is first repacked, row by row,
with the `csv` module, which also knows the line numbers.
"""

import bz2
import contextlib
import csv
import gzip
import io
import lzma
import re
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from analysis.errors import AnalysisError
from analysis.messages import listing
from analysis.reading.formats.textual import Parsed, read_grid
from analysis.reading.grid.body import Columns
from analysis.reading.grid.header import PREVIEW_ROWS
from analysis.reading.grid.text_grid import Grid, Record, Top, pack, read_top
from analysis.reading.read_options import Options
from analysis.reading.types.column import Source

_LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n)")
# R's write.table quotes its row names, and leaves them out of the header.
_ROW_NAMES = re.compile(rb'"[^\r\n]*\r?\n"[^\r\n]*[^\s;|]\r?\n')
_ENCODINGS = (
    'Pass the encoding that it was saved in: encoding="cp949" (--encoding cp949) for Korean Excel, "cp1252" for '
    'Western European Excel, or "utf-16" for Excel\'s "Unicode Text".'
)


def _unzip(data: bytes) -> bytes:
    archive = zipfile.ZipFile(io.BytesIO(data))
    files = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")]
    if len(files) != 1:
        raise AnalysisError(f"The archive holds {listing(files) or 'no file'}, not one table. Unpack it first.")
    return archive.read(files[0])


def _unzstd(data: bytes) -> bytes:
    return pa.input_stream(pa.py_buffer(data), compression="zstd").read()


DECOMPRESSORS: dict[str, Callable[[bytes], bytes]] = {
    ".gz": gzip.decompress,
    ".bz2": bz2.decompress,
    ".xz": lzma.decompress,
    ".zip": _unzip,
    ".zst": _unzstd,
}


def read_delimited(path: Path, options: Options) -> Parsed:
    """Read delimited text."""
    data = _as_utf8(DECOMPRESSORS.get(path.suffix.lower(), bytes)(path.read_bytes()), options.encoding)
    csv.field_size_limit(max(csv.field_size_limit(), 2**30))
    hint = re.match(rb'"?sep=([^\r\n\w"])"?[,;\t]*[\r\n]', data)  # a first line that tells Excel the separator
    separator = options.sep or (hint[1].decode() if hint else _find_separator(data, path, options))
    top, records = read_top(islice(_records(data, separator), 1 if hint else 0, None), options)
    if "\0" in "".join(top.header) or b"\0" in data[:4]:
        raise AnalysisError(f"The file is not UTF-8 text. {_ENCODINGS}")
    if separator != "," and top.width == len(top.header) + 1 and _ROW_NAMES.match(data):
        top = replace(top, header=["", *top.header])

    def parse(positions: list[int]) -> tuple[Grid, Columns]:
        if grid := _as_it_stands(data, separator, top):
            with contextlib.suppress(pa.ArrowInvalid):  # a row of another length
                return grid, grid.columns(positions)
        grid = pack(records, top.header)
        return grid, grid.columns(positions)

    return read_grid(parse, top.header, options, Source(separator=separator, decimal=top.decimal), "line")


def _as_utf8(data: bytes, encoding: str | None) -> bytes:
    try:
        return data.decode(encoding or "utf-8").removeprefix("\ufeff").encode()
    except LookupError as error:
        raise AnalysisError(f"Unknown encoding={encoding!r}. {_ENCODINGS}") from error
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise AnalysisError(f"The file is not {encoding or 'UTF-8'} text (line {line}). {_ENCODINGS}") from error


def _lines(data: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")


def _find_separator(data: bytes, path: Path, options: Options) -> str:
    """The separator that splits the most of the first lines alike. A comma may be a decimal mark, so it loses ties."""
    above = options.header or 0
    lines = [line for line in islice(_lines(data), above, above + PREVIEW_ROWS) if line.strip()]

    def regularity(separator: str) -> int:
        widths = Counter(map(len, csv.reader(lines, delimiter=separator, skipinitialspace=True)))
        return max((count for width, count in widths.items() if width > 1), default=0)

    scores = {separator: regularity(separator) for separator in "\t;|,"}
    best = max(scores, key=scores.__getitem__)
    if scores[best] and 3 * scores[best] >= len(lines):
        return best
    spaced = not scores[best] and ".csv" not in path.name.lower() and regularity(" ") >= max(len(lines) - 1, 2)
    return " " if spaced else ","


def _records(data: bytes, separator: str) -> Iterator[Record]:
    """Each row with its line. A quote that is never closed would swallow the rows below it, and is refused."""
    raw: list[str] = []

    def lines() -> Iterator[str]:
        for line in _lines(data):
            raw.append(line)
            yield line
        raw.append("")  # a row that asks for more than the file has ends inside a quote

    number = 1
    for row in csv.reader(lines(), delimiter=separator, skipinitialspace=True):
        if len(raw) > 1:
            try:
                unpadded = (re.sub(rf'" +(?={re.escape(separator)}|\r|$)', '"', line) for line in raw)
                list(csv.reader(unpadded, delimiter=separator, skipinitialspace=True, strict=True))
            except csv.Error as error:
                raise AnalysisError(
                    f'A value on line {number} opens a quote (") that is not closed where the value ends. Remove the '
                    'quote, or put the value in quotes and write those inside it twice ("").'
                ) from error
        yield number, row
        number += len(raw)
        raw.clear()


def _as_it_stands(data: bytes, separator: str, top: Top) -> Grid | None:
    """The file's own bytes as a grid, if Arrow will split them as the `csv` module does."""
    if top.width != len(top.header) or separator == " ":
        return None
    start = max((line.end() for line in islice(_LINE.finditer(data), top.first_line - 1)), default=0)
    end = len(data) - len(data[-64:]) + len(data[-64:].rstrip(b"\r\n"))
    body = pa.py_buffer(data)[start:end]
    quoted = data.find(b'"', start) >= 0
    if quoted:
        mark = rf"\x{ord(separator):02x}"
        cell = rf'(?:"(?:[^"]|"")*"|[^"{mark}\r\n]*)'
        offsets = pa.array([0, body.size], pa.int64()).buffers()[1]
        whole = pa.Array.from_buffers(pa.large_binary(), 1, [None, offsets, body])
        if not pc.match_substring_regex(whole, rf"\A{cell}(?:[{mark}\r\n]{cell})*\z")[0].as_py():
            return None

    @cache
    def lines() -> list[int]:
        return [line for line, _ in _records(data, separator) if line >= top.first_line]

    return Grid(body, separator, top.width, lambda index: lines()[index] if quoted else top.first_line + index)
