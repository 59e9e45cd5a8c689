"""The command that a report records: one standard form, which can be run again and names no folder of this machine."""

import os
from pathlib import Path

from analysis.cli.arguments import Arguments
from analysis.cli.flags import FLAGS
from analysis.reading import is_partitioned
from analysis.writing.destination import is_same_file, real_path

_NOT_RECORDED = ("scheduler", "json")  # neither changes the report


def recorded_command(arguments: Arguments) -> list[str]:
    """The words of a command that writes the same report."""
    paths = [path for keyword, path in arguments.options.items() if FLAGS[keyword].is_path]
    portable = _portable_paths([arguments.file, *paths])
    flags: list[str] = []
    for keyword, words in arguments.words.items():
        flag = FLAGS[keyword]
        if keyword in _NOT_RECORDED:
            continue
        if flag.is_switch:
            flags.append(flag.switched(words))
        elif flag.is_path:
            flags += flag.with_words([portable[words[0]]])
        else:
            flags += flag.with_words(words if flag.several else words[:1])
    operands = [portable[arguments.file], arguments.formula]
    if arguments.formula.startswith("-"):  # it would be taken for a flag
        return ["analysis", arguments.command, *flags, "--", *operands]
    return ["analysis", arguments.command, *operands, *flags]


def _portable_paths(paths: list[str]) -> dict[str, str]:
    """For each path, the shortest relative form that cannot be taken for another file."""
    forms = {path: _relative_forms(path) for path in paths}
    portable = {}
    for path in paths:
        others = [other for other in paths if real_path(other) != real_path(path)]
        taken = {_comparable(form) for other in others for form in forms[other]}
        distinct = [form for form in forms[path] if _comparable(form) not in taken and not _leads_elsewhere(form, path)]
        portable[path] = distinct[0] if distinct else forms[path][-1]
    return portable


def _relative_forms(name: str) -> list[str]:
    """The ways to record a path, shortest first.

    One that is relative, or lies under the working folder, has one form. Any other is recorded by its end: `data.csv`,
    `train/data.csv`, and so on, or as a last resort by the way there from the working folder.
    """
    path = Path(os.path.expanduser(name))
    if not path.is_absolute():
        forms = [name]
    elif path.is_relative_to(Path.cwd()):
        forms = [path.relative_to(Path.cwd()).as_posix()]
    else:
        forms = ["/".join(path.parts[start:]) for start in range(_first_part_needed(path), 0, -1)]
        if path.anchor == Path.cwd().anchor:  # on Windows no way leads from one drive to another
            forms.append(Path(os.path.relpath(path)).as_posix())
    # A leading dash would be read as a flag, and a leading tilde as a home folder.
    return [f"./{form}" if form.startswith(("-", "~")) else form for form in forms]


def _first_part_needed(path: Path) -> int:
    """The position of the file's name among the parts of its path; for a glob, that of the first pattern."""
    last = len(path.parts) - 1
    if not is_partitioned(path):
        return last
    nearest_folder = next(folder for folder in path.parents if os.path.isdir(folder))
    return min(len(nearest_folder.parts), last)


def _comparable(form: str) -> str:
    return os.path.normpath(form).casefold()


def _leads_elsewhere(form: str, path: str) -> bool:
    """Whether the form, in the working folder, names some file other than the one that was meant."""
    return os.path.exists(form) and not is_same_file(form, path)
