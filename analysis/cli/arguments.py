"""The words of a command to `Arguments`."""

import argparse
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NoReturn

from analysis.cli.flags import FLAGS, Flag, Group
from analysis.errors import AnalysisError, suggestion
from analysis.messages import listing
from analysis.version import VERSION

_COMMANDS = {
    "fit": "Fit a model and print its coefficients and findings.",
    "report": "Fit a model, cross-check it, and write a report with figures.",
}
_TITLES: dict[Group, str] = {
    "output": "output",
    "model": "the model",
    "report": "the report",
    "rows": "the rows",
    "reading": "reading the file",
}
PATH_OPTIONS = ("test_data", "output")
_EPILOG = """examples:
  analysis fit births.csv "low ~ smoke + race + age" --reference race=white
  analysis report births.csv "low ~ smoke + race + age" --exposure smoke -o births.md

exit status: 0 on success, 2 for bad input, 3 when the cross-check disagrees"""


@dataclass(frozen=True)
class Arguments:
    """A parsed command. `words` holds each given option as it was typed, and `options` its value."""

    command: str
    file: str
    formula: str
    words: dict[str, Any]
    options: dict[str, Any]

    def of(self, group: Group) -> dict[str, Any]:
        return {keyword: value for keyword, value in self.options.items() if FLAGS[keyword].group == group}


def flag_words(flag: Flag, words: list[str]) -> Iterator[str]:
    """A flag with its values, in a form that is parsed back to them."""
    if any(re.match(r"-(?!\.?\d)", word) for word in words):  # it would be taken for another flag
        yield from (f"{flag.names[-1]}={word}" for word in words)
    else:
        yield from (flag.name, *words)


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        formatter = argparse.RawDescriptionHelpFormatter
        super().__init__(epilog=_EPILOG, allow_abbrev=False, formatter_class=formatter, **options)
        self._negative_number_matcher = re.compile(r"-\.?\d")  # as from Python 3.14, so that -9,-8 is a value

    def error(self, message: str) -> NoReturn:
        raise AnalysisError(f"{message[0].upper()}{message[1:]}. See `{self.prog} --help`.")


def _flags_of(command: str) -> list[Flag]:
    if command == "fit":
        return [flag for flag in FLAGS.values() if flag.group != "report" and flag.keyword != "output"]
    return [flag for flag in FLAGS.values() if flag.keyword != "cross_check"]


def _parser(words_a_flag: Any) -> _Parser:
    parser = _Parser(prog="analysis", description="Regression with categorical predictors and outcomes.")
    parser.add_argument("--version", action="version", version=f"analysis {VERSION}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True, prog="analysis")
    for name, about in _COMMANDS.items():
        command = commands.add_parser(name, help=about, description=about, usage='%(prog)s FILE "FORMULA" [options]')
        formats = "CSV, TSV, Excel, Parquet, Stata, SPSS or SAS; or a folder or quoted glob of Parquet files"
        command.add_argument("file", metavar="FILE", help=formats)
        command.add_argument("formula", metavar="FORMULA", help='a patsy formula in quotes, such as "y ~ city + age"')
        groups = {group: command.add_argument_group(title) for group, title in _TITLES.items()}
        for flag in _flags_of(name):
            how: dict[str, Any] = {"action": "extend", "nargs": words_a_flag if flag.several else 1}
            if flag.metavar is None:
                how = {"action": argparse.BooleanOptionalAction if flag.keyword == "dayfirst" else "store_true"}
            else:
                how["metavar"] = flag.metavar
            shown = flag.names if flag.keyword == "output" else flag.names[:1]
            groups[flag.group].add_argument(*shown, dest=flag.keyword, default=None, help=flag.help, **how)
            for alias in flag.names[len(shown) :]:
                command.add_argument(alias, dest=flag.keyword, default=None, help=argparse.SUPPRESS, **how)
    return parser


def parse_arguments(argv: list[str]) -> Arguments:
    """Parse the words after the program's name. Asked for help or the version, print it and raise SystemExit.

    >>> parse_arguments(["fit", "pain.csv", "pain ~ arm", "--order", "low,mid,high"]).options
    {'order': ['low', 'mid', 'high']}
    """
    try:
        parsed, extra = _parser("+").parse_known_args(argv)
    except AnalysisError:  # in `--na 99 FILE FORMULA` the flag has taken all three
        parsed, extra = _parser(1).parse_known_args(argv)
    if extra:
        raise AnalysisError(_unexpected(parsed.command, extra))
    words = {keyword: given for keyword in FLAGS if (given := getattr(parsed, keyword, None)) is not None}
    for keyword in words:
        if FLAGS[keyword].metavar and keyword not in PATH_OPTIONS:
            words[keyword] = list(map(_as_typed, words[keyword]))
    options = {key: FLAGS[key].value(given) if FLAGS[key].metavar else given for key, given in words.items()}
    return Arguments(parsed.command, parsed.file, _as_typed(parsed.formula), words, options)


def _as_typed(word: str) -> str:
    """Under an ASCII locale, Python leaves the bytes of other letters undecoded. Paths must stay so; text must not."""
    return word.encode(errors="surrogateescape").decode(errors="replace")


def _unexpected(command: str, extra: list[str]) -> str:
    name = next((word.partition("=")[0] for word in extra if word.startswith("--")), None)
    name = name or next((word for word in extra if re.fullmatch(r"-[A-Za-z]", word)), None)
    if name is None:
        return (
            f"Too many arguments: {listing(extra)}. Put quotes around the formula, a glob, and any value with spaces, "
            f'as in: analysis {command} "sales/*.parquet" "y ~ a + b"'
        )
    other = "report" if command == "fit" else "fit"
    if any(name in flag.names for flag in _flags_of(other)):
        return f"{name} is an option of `analysis {other}`, not of `analysis {command}`."
    nearest = suggestion(name, [flag.name for flag in _flags_of(command)])
    return f"There is no option {name}.{nearest} See `analysis {command} --help`."
