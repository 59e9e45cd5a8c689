"""The library's messages in the spelling of the command line: `--event yes` for `event='yes'`.

Quoted values, pieces of formulas and the indented lines that underline a fault are the user's text, and are kept.
"""

import ast
import re
import shlex
from typing import Any

from analysis.cli.flags import FLAGS, Flag

_QUOTED = r"""(?:'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*")"""
_INSIDE = rf"(?:{_QUOTED}|[^'\"\n])*?"
_LITERAL = rf"{_QUOTED}|\[{_INSIDE}\]|\{{{_INSIDE}\}}|\({_INSIDE}\)|-?\d+(?:\.\d+)?(?:e[-+]?\d+)?|True|False"
_CALL = r"[\w.]+\((?:[^()\n]|\([^()\n]*\))*\)"
_ECHO = r"(?: \(--[^()]*\))?"  # some messages already give the flag, in brackets
# Remedies that only a program could follow.
_PHRASES = {
    "Convert it with pd.to_numeric.": "Correct its values in the file.",
    "Convert it with pd.to_numeric(…, errors='coerce')": "Correct the file",
    "Fit a pandas DataFrame for it, such as data.sample(frac=0.01).compute()": "Use one file, such as a sample",
    "the partitions of a Dask DataFrame": "read a part at a time",
    "With a Dask DataFrame": "With many Parquet files",
    "coefficients() gives": "--json and a report give",
    "to correct_for_prevalence (--prevalence)": "with --prevalence",
    "na_values (--na)": "--na",
    "text (--text)": "--text",
}
_TOKEN = re.compile(
    rf"(?P<phrase>{'|'.join(map(re.escape, _PHRASES))})"
    rf"|^    .*|(?<!\w){_QUOTED}|(?<![\w.]){_CALL}"
    rf"|(?<![\w.-])(?P<keyword>{'|'.join(FLAGS)})=(?!=)(?P<value>{_LITERAL})?{_ECHO}",
    re.MULTILINE,
)


def with_flags(message: str) -> str:
    """Rewrite each keyword argument in a message as a flag that can be pasted into a shell.

    >>> with_flags("Choose one, for example event='very ill', or change family=.")
    "Choose one, for example --event 'very ill', or change --family."
    """
    return _TOKEN.sub(_respell, message)


def _respell(token: re.Match[str]) -> str:
    if token["phrase"]:
        return _PHRASES[token["phrase"]]
    if not token["keyword"]:
        return token[0]
    flag = FLAGS[token["keyword"]]
    if token["value"] is None:
        return flag.name
    try:
        value = ast.literal_eval(token["value"])
    except (ValueError, SyntaxError):
        return f"{flag.name} {token['value']}"
    if flag.is_switch:
        return flag.switched(value)
    return shlex.join(flag.with_words(_words(flag, value)))


def _words(flag: Flag, value: Any) -> list[str]:
    if flag.keyword == "header" and value is False:
        return ["none"]
    if isinstance(value, dict):
        return [
            f"{name}={','.join(map(_listed, each)) if isinstance(each, list) else each}" for name, each in value.items()
        ]
    if isinstance(value, list | tuple):
        return [_listed(value[0])] if len(value) == 1 else list(map(str, value))
    return [str(value)]


def _listed(value: Any) -> str:
    """A value as it is written in a list between commas."""
    text = str(value)
    return '"{}"'.format(text.replace('"', '""')) if "," in text or text.startswith('"') else text
