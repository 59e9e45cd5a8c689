"""Messages name flags. That works only for an option that is a field of a `Message`, so the source is searched too."""

import ast
import re
import shlex
import string
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import analysis
from analysis.cli.arguments import parse_arguments
from analysis.cli.flags import FLAGS
from analysis.cli.recording import recorded_command
from analysis.cli.spelling import COMMAND_LINE
from analysis.messages import ByInterface, Joined, Message, Option


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        (Message("Firth's needs {ridge=1}, not the fit's."), "Firth's needs --ridge 1, not the fit's."),
        (Message("{dayfirst=True} or {dayfirst=False}"), "--dayfirst or --no-dayfirst"),
        (Message("{header=False} or {header=0}"), "--header none or --header 0"),
        (Option("na_values", {"age": [98, "no, never"]}), """--na 'age=98,"no, never"'"""),
        (Message("Give {df=} or {knots=}."), "Give df= or knots=."),
        (Message("Column {name!r} is empty.", name="link=log"), "Column 'link=log' is empty."),
        (ByInterface("Use pd.to_numeric.", Message("Use {na_values=}.")), "Use --na."),
    ],
)
def test_wording(message, expected):
    assert COMMAND_LINE.text(message) == expected


words = st.text(st.sampled_from("ab-9 ,='\"$`\\()[]{}서"), min_size=1, max_size=6).filter(lambda word: word != "--")


@settings(max_examples=100)
@given(words, st.lists(words, min_size=2, max_size=3), words)
def test_suggested_and_recorded_flags_parse_back_to_their_values(event, order, level):
    options = {"event": event, "order": order, "reference": {"ward": level}}
    flags = COMMAND_LINE.text(Joined([Option(keyword, value) for keyword, value in options.items()]))
    arguments = parse_arguments(["report", "a.csv", "y ~ x", *shlex.split(flags)])
    assert arguments.options == options
    assert parse_arguments(recorded_command(arguments)[1:]) == arguments


def test_printed_fit_and_json_findings_name_flags(run, clinic):
    clinic.assign(ill=clinic["ill"].where(clinic["ward"] != "west", 0)).to_csv("a.csv")
    assert "--penalty firth" in " ".join(run("fit", "a.csv", "ill ~ ward").out.split())
    fit = run("fit", "a.csv", "ill ~ ward", "--json").json
    assert "--penalty firth" in fit["findings"][0]["message"]
    assert fit["warnings"] == []
    assert "coefficients()" not in run("fit", "a.csv", "ill ~ ward", "--penalty", "firth").out


KEYWORD = re.compile(rf"(?<![\w.-])(?:{'|'.join(FLAGS)})=(?!=)")
COMPUTED_KEYWORD = re.compile(r"(?<![\w.-])\0=(?!=)")  # as in f"{option}= does not apply"
CALL = re.compile(r"[\w.]+\([^()]*\)")  # Treatment(reference='a') is a piece of a formula, and stays as it is
SPEAKERS = {"AnalysisError", "warn", "found"}
TEMPLATES = {"Message": 1, "Plural": 2}  # how many of the first arguments are templates


def options_in_plain_text(node, *, is_message=False):
    """The line and text of each string under `node` that spells an option, other than a docstring.

    Every string is searched, and not only those passed to an error, since a message is often put together beforehand.
    """
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
        return
    if isinstance(node, ast.JoinedStr):
        text = "".join(part.value if isinstance(part, ast.Constant) else "\0" for part in node.values)
        yield from spelt_options(node, text, is_message)
        children = [part for part in node.values if not isinstance(part, ast.Constant)]
    elif isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield from spelt_options(node, node.value, is_message)
        children = []
    elif isinstance(node, ast.Call):
        name = getattr(node.func, "id", getattr(node.func, "attr", None))
        is_message = is_message or name in SPEAKERS or name in TEMPLATES
        children = [node.func, *node.args, *node.keywords]
        if name == "ByInterface":  # its first text is for Python alone
            children = [*node.args[1:], *(each for each in node.keywords if each.arg != "python")]
        for template in node.args[: TEMPLATES.get(name, 0)]:
            if isinstance(template, ast.Constant):
                pieces = string.Formatter().parse(template.value)
                text = "".join(literal + ("" if field is None else "\0") for literal, field, *_ in pieces)
                yield from spelt_options(template, text, is_message)
                children.remove(template)
    else:
        children = ast.iter_child_nodes(node)
    for child in children:
        yield from options_in_plain_text(child, is_message=is_message)


def spelt_options(node, text, is_message):
    outside_calls = CALL.sub("", text)
    # A template that is kept under a name, or chosen by a condition, has its options in braces.
    outside_fields = re.sub(r"\{\w+=[^}]*\}", "", outside_calls)
    if KEYWORD.search(outside_fields) or (is_message and COMPUTED_KEYWORD.search(outside_fields)):
        yield node.lineno, text.replace("\0", "{}")


@pytest.mark.parametrize(
    ("source", "is_fault"),
    [
        ("raise AnalysisError('Choose one with event=.')", True),
        ("warn(f'Use link={link!r}.')", True),
        ("raise AnalysisError(cause, f'Leave out {option}=.')", True),
        ("advice = 'Add a small ridge=.'", True),
        ("warn(Message('Use {event=} or family=.'))", True),
        ("warn(ByInterface('Use event=.', 'Use event=.'))", True),
        ("warn(Message('Use {event=} or {link=\"log\"}.'))", False),
        ("warn(ByInterface('Use event=.', 'Use --event.'))", False),
        ("warn('Write C(x, Treatment(reference=1)), give knots=, or test by==3.')", False),
    ],
)
def test_search_of_the_source_finds_what_it_should(source, is_fault):
    assert bool(list(options_in_plain_text(ast.parse(source)))) == is_fault


def test_no_plain_string_spells_an_option():
    package = Path(analysis.__file__).parent
    faults = [
        f"{file.relative_to(package)}:{line}: {text}"
        for file in sorted(package.rglob("*.py"))
        for line, text in options_in_plain_text(ast.parse(file.read_text("utf-8")))
    ]
    assert not faults, "Make each a Message, with the option as a field such as {event=}:\n" + "\n".join(faults)
