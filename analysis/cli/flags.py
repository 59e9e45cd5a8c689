"""The table of options: for each keyword of the library, its flag and how the flag's words become its value.

The parser, the calls, the command that a report records and the wording of messages all read this one table.
"""

import csv
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from analysis.errors import AnalysisError

Group = Literal["model", "rows", "reading", "report", "output"]


def _text(words: list[str]) -> str:
    return words[-1]


def _number(word: str) -> float:
    try:
        return float(word)
    except ValueError:
        raise ValueError(f"{word!r} is not a number") from None


def _one_number(words: list[str]) -> float:
    return _number(words[-1])


def _split(word: str) -> list[str]:
    """Values between commas, with double quotes around one that holds a comma."""
    return [value.strip() for value in next(csv.reader([word.replace("\n", " ")], skipinitialspace=True), [])]


def _list(words: list[str]) -> list[str]:
    return _split(words[0]) if len(words) == 1 else words


def _values(words: list[str]) -> tuple[Any, ...]:
    """Numbers where they read as numbers; a code such as 007 stays a level."""

    def value(word: str) -> Any:
        try:
            return word if word[:1] == "0" and word[1:2].isdigit() else float(word)
        except ValueError:
            return word

    return tuple(map(value, _list(words)))


def _pairs(words: list[str]) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for word in words:
        name, equals, value = word.partition("=")
        if not (name and equals):
            raise ValueError(f"{word!r} does not begin with a column's name and =")
        if pairs.setdefault(name, value) != value:
            raise ValueError(f"{name!r} is given twice")
    return pairs


def _steps(words: list[str]) -> dict[str, float]:
    return {name: _number(step) for name, step in _pairs(words).items()}


def _codes(words: list[str]) -> dict[str, list[str]]:
    """Codes by column; those under the empty name hold for every column."""
    codes: dict[str, list[str]] = {}
    for word in words:
        name, _, listed = word.partition("=") if "=" in word else ("", "", word)
        codes.setdefault(name, []).extend(_split(listed))
    return codes


def _header(words: list[str]) -> int:
    if words[-1].lower() in ("none", "false"):
        return False
    if not words[-1].isdecimal():
        raise ValueError(f"{words[-1]!r} is neither a number of lines nor 'none'")
    return int(words[-1])


@dataclass(frozen=True)
class Flag:
    """One option. Without a `metavar` it is a switch; with `several` it takes many words, and may be repeated."""

    keyword: str
    group: Group
    metavar: str | None
    help: str
    convert: Callable[[list[str]], Any] = _text
    several: bool = False
    spelt: tuple[str, ...] = ()

    @property
    def names(self) -> tuple[str, ...]:
        """The usual spelling first; the keyword itself always works."""
        return tuple(dict.fromkeys([*self.spelt, "--" + self.keyword.replace("_", "-")]))

    @property
    def name(self) -> str:
        return self.names[0]

    def value(self, words: list[str]) -> Any:
        if not self.several and len(set(words)) > 1:
            raise AnalysisError(f"{self.name} is given twice, as {words[0]!r} and {words[-1]!r}. Keep one.")
        try:
            return self.convert(words)
        except (ValueError, csv.Error) as error:
            raise AnalysisError(f"{self.name} takes {self.metavar}, and {error}.") from None


_FLAGS = (
    Flag("family", "model", "NAME", "gaussian, binomial, poisson, multinomial, ordinal or one-vs-rest "
         "(default: chosen from the outcome's values)"),
    Flag("link", "model", "NAME", "logit (default), probit, cloglog, log or identity"),
    Flag("event", "model", "VALUE", "the outcome whose probability is modelled; not needed for 0/1 or yes/no"),
    Flag("baseline", "model", "VALUE", "the reference outcome of a multinomial model"),
    Flag("order", "model", "VALUE", "the outcomes of an ordinal model, from low to high", _list, several=True),
    Flag("reference", "model", "COLUMN=LEVEL", "a factor's reference level", _pairs, several=True),
    Flag("counts", "model", "COLUMN", "how many identical rows each row stands for"),
    Flag("trials", "model", "COLUMN", "the total of which the outcome is the number of successes"),
    Flag("weights", "model", "COLUMN", "sampling weights"),
    Flag("offset", "model", "COLUMN", "added to the linear predictor"),
    Flag("cov", "model", "KIND", "standard errors: model, HC0, HC1, HC2 or HC3"),
    Flag("cluster", "model", "COLUMN", "cluster the standard errors by this column"),
    Flag("penalty", "model", "firth", "Firth's penalised likelihood"),
    Flag("ridge", "model", "LAMBDA", "a ridge penalty of this size", _one_number),
    Flag("design", "model", "case-control", "the rows were sampled by outcome"),
    Flag("prevalence", "model", "P", "correct a case-control fit to this share of events", _one_number),
    Flag("missing", "model", "ACTION", "for incomplete rows: drop (default) or raise"),
    Flag("engine", "model", "NAME", "auto (default), statsmodels or irls"),
    Flag("where", "rows", "QUERY", "use only these rows, such as \"age >= 18 and city == 'Seoul'\""),
    Flag("scheduler", "rows", "ADDRESS", "fit Parquet files on this Dask cluster"),
    Flag("na_values", "reading", "[COLUMN=]CODE", "further codes for missing, such as 99 or age=98,99", _codes,
         several=True, spelt=("--na",)),
    Flag("text", "reading", "COLUMN", "keep these columns as written", _list, several=True),
    Flag("keep_case", "reading", None, "keep Seoul and SEOUL apart"),
    Flag("sep", "reading", "CHARACTER", "between values, such as ';' or tab"),
    Flag("decimal", "reading", "MARK", "the decimal mark, '.' or ','"),
    Flag("header", "reading", "LINES", "the number of lines above the column names, or none", _header),
    Flag("sheet", "reading", "NAME", "a worksheet's name, or its position from 0"),
    Flag("encoding", "reading", "NAME", "of a file not in UTF-8, such as cp949, cp1252 or utf-16"),
    Flag("dayfirst", "reading", None, "whether 01/02/2024 is the first of February"),
    Flag("columns", "reading", "COLUMN", "read only these (default: those that the job names)", _list, several=True),
    Flag("exposure", "report", "COLUMN", "the variable that the report is about"),
    Flag("purpose", "report", "NAME", "explain (default) or predict"),
    Flag("labels", "report", "COLUMN=WORDS", "what the reader sees for a column", _pairs, several=True,
         spelt=("--label",)),
    Flag("per", "report", "COLUMN=STEP", "give a number's effect per this step", _steps, several=True),
    Flag("by", "report", "COLUMN", "compare within each group of this variable"),
    Flag("values", "report", "VALUE", "the two values of the exposure to compare", _values, several=True),
    Flag("threshold", "report", "P", "the risk from which an event is predicted (default: 0.5)", _one_number),
    Flag("test_data", "report", "FILE", "judge the predictions on this file, read with the same options"),
    Flag("test_where", "report", "QUERY", "the rows of the test data (default: as --where)"),
    Flag("output", "output", "OUT", "the report, OUT.md or OUT.html (default: print the markdown)", spelt=("-o",)),
    Flag("json", "output", None, "print the fit as JSON"),
    Flag("cross_check", "output", None, "check the fit against a second computation, as a report always does"),
)  # fmt: skip
FLAGS = {flag.keyword: flag for flag in _FLAGS}
