"""The words of a command to `Arguments`."""

import argparse
import re
from dataclasses import dataclass
from typing import Any, NoReturn

from analysis.cli.flags import COMMANDS, FITTING, FLAGS, NEGATIVE_NUMBER, Flag, Group
from analysis.errors import AnalysisError, suggestion
from analysis.messages import listing
from analysis.version import VERSION

_TITLES: dict[Group, str] = {
    "output": "output",
    "model": "the model",
    "report": "the report",
    "scoring": "the predictions",
    "rows": "the rows",
    "reading": "reading the file",
}
_FILE_HELP = "CSV, TSV, Excel, ODS, Parquet, Stata, SPSS or SAS; or a folder or quoted glob of Parquet files"
_FORMULA_HELP = 'a patsy formula in quotes, such as "y ~ city + age"'
_MODEL_HELP = "a model that analysis fit --save wrote"
_EPILOG = """examples:
  analysis fit births.csv "low ~ smoke + race + age" --reference race=white
  analysis report births.csv "low ~ smoke + race + age" --exposure smoke -o births.md
  analysis predict births.json next_month.csv --keep id -o scored.csv

exit status: 0 on success, 2 for bad input, 3 when the cross-check disagrees"""


@dataclass(frozen=True)
class Arguments:
    """A parsed command. `words` holds each given option as it was typed, and `options` its value."""

    command: str
    file: str
    formula: str
    words: dict[str, Any]
    options: dict[str, Any]
    model: str = ""  # the file of a saved model, which `analysis predict` takes in place of a formula

    def of(self, group: Group) -> dict[str, Any]:
        """The given options of one group, as keyword arguments."""
        return {keyword: value for keyword, value in self.options.items() if FLAGS[keyword].group == group}


def parse_arguments(argv: list[str]) -> Arguments:
    """Parse the words after the program's name. Asked for help or the version, print it and raise SystemExit.

    >>> parse_arguments(["fit", "pain.csv", "pain ~ arm", "--order", "low,mid,high"]).options
    {'order': ['low', 'mid', 'high']}
    """
    try:
        parsed, unexpected = _build_parser(greedy=True).parse_known_args(argv)
    except AnalysisError:  # in `--na 99 FILE FORMULA` the flag has taken all three
        parsed, unexpected = _build_parser(greedy=False).parse_known_args(argv)
    if unexpected:
        raise _refusal_of(unexpected, parsed.command)
    words = {}
    options = {}
    for flag in _flags_of(parsed.command):
        given = getattr(parsed, flag.keyword)
        if given is None:
            continue
        if not flag.is_switch and not flag.is_path:
            given = [_decoded(word) for word in given]
        words[flag.keyword] = given
        options[flag.keyword] = given if flag.is_switch else flag.value(given)
    return Arguments(parsed.command, parsed.file, _decoded(parsed.formula), words, options, parsed.model)


class _Parser(argparse.ArgumentParser):
    """A parser that raises our own errors, and whose help lists the choices that the library has."""

    def __init__(self, **options: Any) -> None:
        formatter = argparse.RawDescriptionHelpFormatter
        super().__init__(epilog=_EPILOG, allow_abbrev=False, formatter_class=formatter, **options)
        self._negative_number_matcher = NEGATIVE_NUMBER  # as from Python 3.14, so that -9,-8 is a value
        self.flag_actions: dict[str, argparse.Action] = {}

    def error(self, message: str) -> NoReturn:
        raise AnalysisError(f"{message[0].upper()}{message[1:]}.", f"See `{self.prog} --help`.")

    def format_help(self) -> str:
        for keyword, action in self.flag_actions.items():
            action.help = _help_with_choices(FLAGS[keyword])
        return super().format_help()


def _help_with_choices(flag: Flag) -> str:
    """The registry is imported only for the help, since it brings the numerical libraries with it."""
    from analysis.model.options import CHOICES, Options

    if flag.keyword not in CHOICES:
        return flag.help
    default = getattr(Options(), flag.keyword)
    choices = [f"{choice} (default)" if choice == default else choice for choice in CHOICES[flag.keyword] if choice]
    return f"{flag.help}: {', '.join(choices)}"


def _flags_of(command: str) -> list[Flag]:
    return [flag for flag in FLAGS.values() if flag.belongs_to(command)]


def _build_parser(*, greedy: bool) -> _Parser:
    """A flag of several values takes all the words that follow it if `greedy`, and otherwise one each time."""
    parser = _Parser(prog="analysis", description="Regression with categorical predictors and outcomes.")
    parser.add_argument("--version", action="version", version=f"analysis {VERSION}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True, prog="analysis")
    for name, about in COMMANDS.items():
        command = commands.add_parser(name, help=about, description=about)
        _add_operands(command, name)
        groups = {group: command.add_argument_group(title) for group, title in _TITLES.items()}
        for flag in _flags_of(name):
            settings = {"dest": flag.keyword, "default": None, **_how_to_parse(flag, greedy=greedy)}
            names = [flag.name]
            if not flag.name.startswith("--"):  # the help shows a single letter beside the long form
                names.append(flag.keyword_name)
            command.flag_actions[flag.keyword] = groups[flag.group].add_argument(*names, **settings)
            if flag.keyword_name not in names:
                command.add_argument(flag.keyword_name, help=argparse.SUPPRESS, **settings)
    return parser


def _add_operands(command: _Parser, name: str) -> None:
    command.set_defaults(model="", formula="")
    if name in FITTING:
        command.usage = '%(prog)s FILE "FORMULA" [options]'
        command.add_argument("file", metavar="FILE", help=_FILE_HELP)
        command.add_argument("formula", metavar="FORMULA", help=_FORMULA_HELP)
    else:
        command.usage = "%(prog)s MODEL FILE -o OUT [options]"
        command.add_argument("model", metavar="MODEL", help=_MODEL_HELP)
        command.add_argument("file", metavar="FILE", help=_FILE_HELP)


def _how_to_parse(flag: Flag, *, greedy: bool) -> dict[str, Any]:
    if flag.is_switch:
        return {"action": argparse.BooleanOptionalAction if flag.negatable else "store_true"}
    return {"action": "extend", "nargs": "+" if flag.several and greedy else 1, "metavar": flag.metavar}


def _decoded(word: str) -> str:
    """Under an ASCII locale, Python leaves the bytes of other letters undecoded. Paths must stay so; text must not."""
    return word.encode(errors="surrogateescape").decode(errors="replace")


def _refusal_of(unexpected: list[str], command: str) -> AnalysisError:
    """The error for words that no flag took."""
    long_flags = [word.partition("=")[0] for word in unexpected if word.startswith("--")]
    short_flags = [word for word in unexpected if re.fullmatch(r"-[A-Za-z]", word)]
    if not long_flags and not short_flags:
        operands = '"sales/*.parquet" "y ~ a + b"' if command in FITTING else 'model.json "sales/*.parquet"'
        return AnalysisError(
            f"Too many arguments: {listing(unexpected)}.",
            f"Put quotes around the formula, a glob, and any value with spaces, as in: analysis {command} {operands}",
        )
    name = (long_flags + short_flags)[0]
    for other in COMMANDS:
        if other != command and any(name in (flag.name, flag.keyword_name) for flag in _flags_of(other)):
            return AnalysisError(f"{name} is an option of `analysis {other}`, not of `analysis {command}`.")
    nearest = suggestion(name, [flag.name for flag in _flags_of(command)])
    return AnalysisError(f"There is no option {name}.{nearest}", f"See `analysis {command} --help`.")
