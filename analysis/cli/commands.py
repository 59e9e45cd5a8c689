"""`analysis fit` and `analysis report`."""

import contextlib
import re
import warnings
from dataclasses import dataclass, replace
from functools import partial

import analysis
from analysis.cli.arguments import Arguments
from analysis.cli.json import as_json
from analysis.cli.loading import load, source_files
from analysis.cli.recording import recorded_command
from analysis.cli.spelling import with_flags
from analysis.errors import AnalysisError, AnalysisWarning, check_fraction, warn
from analysis.model.options import Options
from analysis.model.public import Fit
from analysis.model.question import model_of
from analysis.reading import connect


@dataclass(frozen=True)
class Result:
    """What to print, and whether a cross-check found a disagreement."""

    text: str
    disagrees: bool


def run(arguments: Arguments, warned: list[str]) -> Result:
    """Carry out a command. `warned` fills with the warnings that are printed meanwhile."""
    _check(arguments)
    scheduler = arguments.options.get("scheduler")
    with contextlib.nullcontext() if scheduler is None else connect(scheduler):
        model = _fit(arguments)
        text, status = _report(model, arguments) if arguments.command == "report" else _summary(model, arguments)
        if "json" in arguments.options:
            text = as_json(model, warned, status)
    return Result(text, status == "disagrees")


def _check(arguments: Arguments) -> None:
    """Refuse what is plainly wrong before a large file is read."""
    options, model = arguments.options, arguments.of("model")
    if "~" not in arguments.formula and "~" in arguments.file[1:]:
        raise AnalysisError(f'The file comes first, then the formula: analysis {arguments.command} FILE "y ~ x".')
    if "prevalence" in model:
        check_fraction("prevalence", model.pop("prevalence"), 0.05)
    Options(**model).check()
    for word in arguments.words.get("na_values", []) if options.get("decimal") == "," else []:
        if re.search(r"\d,\d", word) and '"' not in word:
            raise AnalysisError(
                f"With a decimal comma, --na {word!r} could be one code or two. Give two as --na 98 99, and one as "
                """--na '"99,9"'."""
            )
    if "test_where" in options and "test_data" not in options:
        raise AnalysisError("--test-where chooses rows of the test data. Name that file with --test-data.")
    if arguments.command == "report" and "json" in options and "output" not in options:
        raise AnalysisError("--json takes the place of the printed report. Name a file for the report with -o.")
    if "output" in options:
        from analysis.reporting import check_path

        check_path(options["output"], sources=source_files(arguments))


def _fit(arguments: Arguments) -> Fit:
    options = arguments.of("model")
    prevalence = options.pop("prevalence", None)
    data = load(arguments.file, arguments, arguments.options.get("where"), on_cluster="scheduler" in arguments.options)
    with warnings.catch_warnings(record=True) as caught:
        # A formula can reach its caller's names, so it is called from a frame that has none.
        model = eval("_()", {"_": partial(analysis.fit, arguments.formula, data, **options)})
    under_the_table = model.findings if arguments.command == "fit" and "json" not in arguments.options else ()
    for message in (str(each.message.message) for each in caught if isinstance(each.message, AnalysisWarning)):
        if all(message != finding.message for finding in under_the_table):
            warn(message)
    if prevalence is not None:
        model = analysis.correct_for_prevalence(model, prevalence)
    findings = tuple(replace(each, message=with_flags(each.message)) for each in model.findings)
    return Fit(replace(model_of(model, "fit"), findings=findings))


def _summary(model: Fit, arguments: Arguments) -> tuple[str, str | None]:
    heading, rest = str(model).removeprefix(model.formula).split("\n\n", 1)
    text = f"{model.formula}{with_flags(heading)}\n\n{rest}\n"
    if "cross_check" not in arguments.options:
        return text, None
    check = analysis.cross_check(model)
    return f"{text}\nCross-check: {check.status}. {check.method}\n", check.status


def _report(model: Fit, arguments: Arguments) -> tuple[str, str | None]:
    from analysis.reporting import compose

    options = arguments.of("report")
    query = options.pop("test_where", arguments.options.get("where"))
    if "test_data" in options:
        options["test_data"] = load(options["test_data"], arguments, query)
    report = compose(model, command=recorded_command(arguments), **options)
    if (path := arguments.options.get("output")) is None:
        return report.markdown, report.status
    report.write(path)
    return f"Wrote {path}. Cross-check: {report.status}.\n", report.status
