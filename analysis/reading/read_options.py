"""The options of `read_table`, checked once."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from analysis.errors import AnalysisError, check_choice


@dataclass(frozen=True)
class Options:
    """What to read and how. `names` are the wanted columns (None for all), which must exist if `required`."""

    names: list[str] | None = None
    required: bool = False
    encoding: str | None = None
    sheet: str | int | None = None
    na_values: Any = None
    sep: str | None = None
    decimal: str | None = None
    header: int | None = None
    dayfirst: bool | None = None
    keep_case: bool = False
    text: Any = None

    def __post_init__(self) -> None:
        check_choice("decimal", self.decimal, [None, ".", ","])
        if self.sep in ("\\t", "tab"):  # a tab is hard to type in a shell
            object.__setattr__(self, "sep", "\t")
        if self.sep is not None and not (isinstance(self.sep, str) and len(self.sep.encode()) == 1):
            raise AnalysisError(f'sep must be one ASCII character, such as sep=";" or sep="tab"; got {self.sep!r}.')
        if self.sep in ('"', "\n", "\r", "\0"):
            raise AnalysisError(f"sep={self.sep!r} cannot separate values. The usual ones are ',', ';' and 'tab'.")
        if not (self.header is None or self.header is False or (type(self.header) is int and self.header >= 0)):
            raise AnalysisError(
                "header must be the number of lines above the column names (0 if they come first), "
                f"or False for a file without names; got {self.header!r}."
            )
        if self.dayfirst not in (None, True, False):
            raise AnalysisError(f"dayfirst must be True or False; got {self.dayfirst!r}.")
        if self.required and not self.names:
            raise AnalysisError("columns is empty. Name at least one column, or leave it out to read them all.")

    @property
    def codes_by_column(self) -> Mapping[Any, Any]:
        """The codes for missing that belong to one column each."""
        return self.na_values if isinstance(self.na_values, Mapping) else {}

    @property
    def codes_for_all(self) -> list[Any]:
        """The codes for missing that hold in every column."""
        return [] if isinstance(self.na_values, Mapping) else as_list(self.na_values)


def as_list(value: Any) -> list[Any]:
    """None, one value or several, as a list.

    >>> as_list(None), as_list("age"), as_list((98, 99))
    ([], ['age'], [98, 99])
    """
    if value is None:
        return []
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
