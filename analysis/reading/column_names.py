"""The names that were asked for, matched to those in a file's header."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

from analysis.errors import AnalysisError, suggestion, warn
from analysis.messages import listing
from analysis.reading.read_options import Options, as_list
from analysis.reading.types.column import Request
from analysis.reading.types.words import tidy


def fold(name: object) -> str:
    """A name without regard to case, surrounding spaces, or a space for an underscore.

    >>> fold(" Birth  Weight") == fold("birth_weight")
    True
    """
    return re.sub(r"[\s_]+", " ", unicodedata.normalize("NFKC", tidy(str(name))).casefold())


def match(names: Iterable[str], header: Sequence[str]) -> dict[str, list[int]]:
    """The positions in the header that each name stands for. Exact matches win, and no column is claimed twice."""
    names = list(dict.fromkeys(names))
    found: dict[str, list[int]] = {}
    for key in (str, fold):
        claimed = {position for positions in found.values() for position in positions}
        free: dict[str, list[int]] = {}
        for position, title in enumerate(header):
            if position not in claimed:
                free.setdefault(key(title), []).append(position)
        # Lower case goes first, so that a column is not taken by patsy's `C`.
        for name in sorted(set(names) - set(found), key=str, reverse=True):
            if key(name) in free:
                found[name] = free.pop(key(name))
    return {name: found[name] for name in names if name in found}


def distinct_names(header: Sequence[str]) -> list[str]:
    """The header with a name for each blank, and with every repeat of a name numbered: `age.1`, `age.2`."""
    counts, taken, names = Counter(header), set(header), []
    for position, title in enumerate(header):
        name, number = title or f"Unnamed: {position}", 0
        while name in taken and (name != title or counts[title] > 1):
            number += 1
            name = f"{title}.{number}"
        taken.add(name)
        names.append(name)
    return names


def no_such_column(name: object, header: Sequence[str], asker: str = "The file has") -> AnalysisError:
    """The error for a name that is not in the header."""
    return AnalysisError(
        f"{asker} no column {name!r}.{suggestion(name, header)} The columns are {listing(header, 20)}."
    )


def requests(header: Sequence[str], options: Options) -> list[Request]:
    """The columns to read, in the order in which they were asked for."""
    distinct = distinct_names(header)
    if options.names is None:
        wanted = {name: position for position, name in enumerate(distinct)}
        if repeated := [title for title, count in Counter(header).items() if title and count > 1]:
            renamed = [name for name, title in zip(distinct, header) if title in repeated]
            warn(f"The header repeats {listing(repeated)}, so these columns are named {listing(renamed)}.")
    else:
        wanted = _locate(options.names, header, distinct, "The file has" if options.required else None)
    by_column = options.codes_by_column
    coded = _locate(by_column, header, distinct, "For na_values (--na), the file has")
    codes = {position: as_list(by_column[name]) for name, position in coded.items()}
    as_text = _locate(as_list(options.text), header, distinct, "For text (--text), the file has").values()
    return [
        Request(
            position,
            name,
            missing=[tidy(str(code)) for code in codes.get(position, options.codes_for_all)],
            as_text=position in as_text,
            options=options,
        )
        for name, position in wanted.items()
    ]


def _locate(names: Iterable[str], header: Sequence[str], distinct: list[str], asker: str | None) -> dict[str, int]:
    """One position for each name. An unknown name is an error that begins with `asker`, or without one is skipped."""
    found, positions = match(names, header) | match(names, distinct), {}
    for name in names:
        if name not in found:
            if asker:
                raise no_such_column(name, distinct, asker)
        elif len(found[name]) > 1:
            raise AnalysisError(
                f"Columns {listing(position + 1 for position in found[name])} of the file are all named {name!r}. "
                f"Rename them there, or ask for one of {listing(distinct[position] for position in found[name])}."
            )
        else:
            positions[name] = found[name][0]
    return positions
