"""What calamine does not tell about a workbook, from the XML in its archive.

calamine gives each cell's stored value. That hides a formula that was never calculated, the zeros that a format puts in
front of a code, and the last digits of a long identifier. Parsing the XML again is slow, so a sheet is parsed only if a
search of its bytes shows a sign of one of these. Names are matched without their namespace, which differs between
ordinary and strict workbooks.
"""

import io
import posixpath
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from analysis import limits
from analysis.errors import AnalysisError
from analysis.reading.types.cells import UNCALCULATED

_EXCEL_BOOK = "xl/workbook.xml"
_OPEN_DOCUMENT = "content.xml"
_EMPTY_RESULT = re.compile(rb"f(?:>| [^<>]*/>)\s*(?:</(?:\w+:)?c>|<(?:\w+:)?v(?: ?/>|></))")
_ZERO_RESULT = re.compile(rb"f(?:>| [^<>]*/>)\s*<(?:\w+:)?v>0(?:\.0)?<")
_FLOAT_DIGITS = 15  # that a float always holds exactly
_LONG_INTEGER = re.compile(rb"v>\d{%d}\d+<" % _FLOAT_DIGITS)
_CHILDLESS_FORMULA = re.compile(rb'<table:table-cell [^<>]*table:formula="([^"]*)"[^<>]*(?:/>|></table:table-cell>)')
_CALCULATION_PUT_OFF = re.compile(rb'fullCalcOnLoad="(?:1|true)"|calcOnSave="(?:0|false)"')
_STATED_AREA = re.compile(rb'dimension ref="(?:\w+:)?([A-Z]+)(\d+)"')
_HEAD_BYTES = 4096  # of a sheet, within which it states its area


@dataclass(frozen=True)
class _Cell:
    """A cell of an Excel sheet. Rows and columns count from 0."""

    row: int
    column: int
    style: int
    kind: str  # "n" for a number, "str" for a formula's text
    has_formula: bool
    value: str | None  # None where none is stored


def is_archive(path: Path) -> bool:
    """Whether the workbook is a zip archive, as all but .xls files are."""
    with path.open("rb") as file:
        return file.read(2) == b"PK"


def check_archive(path: Path) -> None:
    """Refuse a workbook that would not fit in memory."""
    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
        if size > limits.WORKBOOK_BYTES:
            raise AnalysisError(
                f"The workbook unpacks to {size / 2**20:,.0f} MB, and the limit is "
                f"{limits.WORKBOOK_BYTES / 2**20:,.0f} MB.",
                "Save the sheet as CSV or Parquet.",
            )
        if _EXCEL_BOOK in archive.namelist():
            for title, member in _sheet_members(archive).items():
                _check_area(archive, title, member)


def _check_area(archive: zipfile.ZipFile, title: str, member: str) -> None:
    """calamine holds the whole rectangle that a sheet's values span. The stated area is often larger than that."""
    with archive.open(member) as file:
        stated = _STATED_AREA.search(file.read(_HEAD_BYTES))
    if not stated or (_column_index(stated[1].decode()) + 1) * int(stated[2]) <= limits.SHEET_CELLS:
        return
    height = 0
    width = 0
    for cell in _cells(archive.read(member)):
        if cell.value is not None or cell.kind == "inlineStr":
            height = max(height, cell.row + 1)
            width = max(width, cell.column + 1)
    if height * width > limits.SHEET_CELLS:
        raise AnalysisError(
            f"The sheet {title!r} spans {height:,} rows and {width:,} columns, and the limit is "
            f"{limits.SHEET_CELLS:,} cells.",
            "Delete the stray cells far from the table, or save the table as CSV.",
        )


def corrections(path: Path, title: str) -> dict[tuple[int, int], str]:
    """The text of each cell, by (row, column), that is not what calamine gives for it."""
    with zipfile.ZipFile(path) as archive:
        if _OPEN_DOCUMENT in archive.namelist():
            _refuse_uncalculated(archive.read(_OPEN_DOCUMENT))
            return {}
        sheet = archive.read(_sheet_members(archive)[title])
        paddings = _padded_styles(archive)
        # Programs that cannot calculate store 0 for each result, and ask for a calculation when the file is opened.
        awaits_calculation = _CALCULATION_PUT_OFF.search(archive.read(_EXCEL_BOOK)) is not None
    has_placeholders = awaits_calculation and _ZERO_RESULT.search(sheet)
    if not (paddings or has_placeholders or _EMPTY_RESULT.search(sheet) or _LONG_INTEGER.search(sheet)):
        return {}

    texts = {}
    formulas = defaultdict(list)
    for cell in _cells(sheet):
        if cell.has_formula:
            formulas[cell.column].append(cell)
        digits = cell.value or ""
        if cell.kind == "n" and digits.isdecimal() and (cell.style in paddings or len(digits) > _FLOAT_DIGITS):
            texts[cell.row, cell.column] = _padded(digits, paddings.get(cell.style, ""))
    for column in formulas.values():
        texts |= {(cell.row, cell.column): UNCALCULATED for cell in _uncalculated(column, awaits_calculation)}
    return texts


def _uncalculated(formulas: list[_Cell], awaits_calculation: bool) -> list[_Cell]:
    """Those of a column's formulas that have no result. Empty text is a result, and so is 0 beside other numbers."""
    if awaits_calculation and all(cell.value in (None, "", "0", "0.0") for cell in formulas):
        return formulas
    return [cell for cell in formulas if cell.value is None or (not cell.value and cell.kind != "str")]


def _refuse_uncalculated(content: bytes) -> None:
    """In an OpenDocument file a calculated formula has its result as a paragraph inside the cell, or as a value."""
    for cell in _CHILDLESS_FORMULA.finditer(content):
        if not re.search(rb'value="(?!0?")', cell[0]):
            raise AnalysisError(
                f"The workbook has a formula that was never calculated ({cell[1].decode()!r}).",
                "Open it in a spreadsheet program, recalculate it, and save it.",
            )


def _sheet_members(archive: zipfile.ZipFile) -> dict[str, str]:
    """The name in the archive of each sheet, by its title."""
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.attrib["Id"]: link.attrib["Target"] for link in links}
    members = {}
    for sheet in ElementTree.fromstring(archive.read(_EXCEL_BOOK)).iterfind("{*}sheets/{*}sheet"):
        link = next((value for name, value in sheet.items() if name.endswith("}id")), None)
        if link in targets:
            members[sheet.attrib["name"]] = posixpath.normpath(posixpath.join("/xl", targets[link])).lstrip("/")
    return members


def _padded_styles(archive: zipfile.ZipFile) -> dict[int, str]:
    """The format of each style that pads a number with zeros, such as 00000 or 000-0000."""
    if "xl/styles.xml" not in archive.namelist():
        return {}
    styles = ElementTree.fromstring(archive.read("xl/styles.xml"))
    codes = {entry.get("numFmtId"): entry.get("formatCode", "") for entry in styles.iterfind("{*}numFmts/{*}numFmt")}
    formats = [codes.get(style.get("numFmtId"), "") for style in styles.iterfind("{*}cellXfs/{*}xf")]
    # The part before a semicolon is that for positive numbers, and a hyphen may be escaped or quoted.
    formats = [re.sub(r';.*|[\\"]', "", code) for code in formats]
    return {style: code for style, code in enumerate(formats) if re.fullmatch("0[-0]*0", code)}


def _padded(digits: str, padding: str) -> str:
    """A whole number as a format of zeros shows it.

    >>> _padded("2134", "000-000")
    '002-134'
    """
    places = padding.count("0")
    digits = digits.zfill(places)
    surplus = len(digits) - places
    return digits[:surplus] + padding.replace("0", "{}").format(*digits[surplus:])


def _cells(sheet: bytes) -> Iterator[_Cell]:
    """Every cell of a sheet. A row or cell that does not state its place follows the one before it."""
    row = -1
    for _, element in ElementTree.iterparse(io.BytesIO(sheet)):
        if not element.tag.endswith("}row"):
            continue
        namespace = element.tag.removesuffix("row")
        row = int(element.get("r", row + 2)) - 1
        column = -1
        for cell in element:
            letters = cell.get("r", "").rstrip("0123456789")
            column = _column_index(letters) if letters else column + 1
            has_formula = cell.find(f"{namespace}f") is not None
            yield _Cell(
                row, column, int(cell.get("s", 0)), cell.get("t", "n"), has_formula, cell.findtext(f"{namespace}v")
            )
        element.clear()


def _column_index(letters: str) -> int:
    """The position of a column from its letters.

    >>> _column_index("A"), _column_index("AB")
    (0, 27)
    """
    number = 0
    for letter in letters:
        number = 26 * number + ord(letter) - ord("A") + 1
    return number - 1
