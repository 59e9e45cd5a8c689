"""The library's messages in the spelling of the command line: `--event yes` for `event='yes'`."""

import shlex
from collections.abc import Mapping
from typing import Any

from analysis.cli.flags import FLAGS
from analysis.messages import ByInterface, Option, Text, Unset, Wording


class CommandLineWording(Wording):
    """Options are flags that can be pasted into a shell, and advice is that for the command line.

    >>> from analysis.messages import Message
    >>> COMMAND_LINE.text(Message("Choose one, for example {event='very ill'}, or change {family=}."))
    "Choose one, for example --event 'very ill', or change --family."
    """

    def option(self, option: Option) -> str:
        flag = FLAGS.get(option.keyword)
        if flag is None:  # an argument of a function in the formula, such as knots=, is typed as it stands
            return super().option(option)
        if option.value is Unset.UNSET or option.value is None:
            return flag.name
        if flag.is_switch:
            return flag.switched(option.value)
        return shlex.join(flag.with_words(_words_for(option.value)))

    def choose(self, advice: ByInterface) -> Text:
        return advice.command_line


COMMAND_LINE = CommandLineWording()


def _words_for(value: Any) -> list[str]:
    """The words from which `flag_values` makes this value."""
    if value is False:  # as in --header none
        return ["none"]
    if isinstance(value, Mapping):
        return [f"{column}={_one_word_for(each)}" for column, each in value.items()]
    if isinstance(value, list | tuple) and len(value) > 1:
        return [str(each) for each in value]
    return [_one_word_for(value)]


def _one_word_for(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ",".join(_between_commas(str(each)) for each in value)
    return str(value)


def _between_commas(text: str) -> str:
    """A value as CSV writes it."""
    if "," not in text and not text.startswith('"'):
        return text
    doubled = text.replace('"', '""')
    return f'"{doubled}"'
