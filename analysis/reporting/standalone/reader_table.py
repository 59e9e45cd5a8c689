"""A table as a reader gets it, whatever the format of the file: plain text in rows, with a caption and notes."""

import enum
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from analysis.messages import Wording
from analysis.presentation.wording.labels import capital, shown


class Number(NamedTuple):
    """A cell that holds one number, which a workbook keeps in full behind its rounded text."""

    text: str
    value: float

    def __str__(self) -> str:
        return self.text


Cell: TypeAlias = str | Number


class Rank(enum.Enum):
    """A row's place in the outline of a table."""

    PLAIN = enum.auto()
    HEADING = enum.auto()  # Its first cell is in bold.
    LEVEL = enum.auto()  # It stands below a heading, and is indented.


class ReaderRow(NamedTuple):
    cells: Sequence[Cell]
    rank: Rank = Rank.PLAIN


@dataclass(frozen=True)
class ReaderTable:
    """The first `left` columns hold words, and the rest align to the right. A row may end before the last column."""

    header: Sequence[str]
    rows: Sequence[ReaderRow]
    left: int = 1
    caption: str = ""
    notes: Sequence[str] = ()


@dataclass(frozen=True, eq=False)
class TableWording(Wording):
    """Calls variables by the user's labels, and keeps count of the variables that it was asked about."""

    labels: Mapping[str, str]
    seen: set[str] = field(default_factory=set)

    def name(self, variable: str) -> str:
        self.seen.add(variable)
        return self.labels.get(variable, variable)

    def level(self, variable: str, level: Any) -> str:
        return f"{self.name(variable)} = {shown(level)}"

    def heading(self, variable: str) -> str:
        """A variable at the start of a cell. A column's own name keeps its case."""
        name = self.name(variable)
        return capital(name) if variable in self.labels else name
