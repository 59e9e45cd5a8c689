"""Text values: invisible differences, the spellings of missing, and spellings of one word."""

import re
import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from analysis.messages import listing

# Among numbers or dates, in any letter case.
MISSING_NUMBERS = (
    *("", "na", "n/a", "n.a.", "n.a", "nan", "-nan", "nat", "null", "none", "nil", "missing", "#n/a", "#na", "<na>"),
    *("#null!", "(null)", "\\n", ".", "..", "...", "-", "--", "---", "–", "—", "?"),
)
# Among words, exactly so: `None`, `Missing`, `Na` and `Nan` can all be meant.
MISSING_WORDS = ("", "NA", "na", "N/A", "n/a", "N.A.", "n.a.", "NaN", "nan", "NULL", "null", "#N/A", "<NA>", "\\N")
MISSING_SIGNS = (".", "?", "-", "--", "–", "—")

_PAIRS = ({"yes", "no"}, {"y", "n"}, {"t", "f"})
_PADDING = " \t\r\n\v\f\0\x1a\ufeff\u200b\u200e\u200f\u2009\u3000"
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}


def tidy(text: str) -> str:
    """Text without the differences that cannot be seen: padding, no-break spaces and detached accents.

    >>> tidy(" Sa\\u0303o\\xa0Paulo ") == "São Paulo"
    True
    """
    return unicodedata.normalize("NFC", text).replace("\xa0", " ").replace("\u202f", " ").strip(_PADDING)


def tidy_all(values: pa.Array) -> pa.Array:
    """`tidy` for an array; plain ASCII, the usual case, needs only trimming."""
    if pc.all(pc.string_is_ascii(values), min_count=0).as_py():
        return pc.utf8_trim(values, _PADDING)
    return pa.array([tidy(value) for value in values.to_pylist()], values.type)


def narrow(text: str) -> str:
    """Full-width letters and digits, as East Asian keyboards type them, in their usual form."""
    return text.translate(_FULL_WIDTH)


def among(values: pa.Array, choices: object) -> np.ndarray:
    """Which values are among the choices."""
    return np.asarray(pc.is_in(values, pa.array(choices, values.type)))


def matches(values: pa.Array, pattern: str) -> np.ndarray:
    """Which values match a regular expression from end to end."""
    return np.asarray(pc.match_substring_regex(values, f"^(?:{pattern})$"))


def missing_words(values: pa.Array) -> np.ndarray:
    """Which of a text column's values mean missing. Beside other signs, such as `+`, a `-` is a category."""
    missing, signs = among(values, MISSING_WORDS), among(values, MISSING_SIGNS)
    if signs.any() and not matches(values.filter(~missing & ~signs), r"[^\pL\pN]+").any():
        return missing | signs
    return missing


def merge_spellings(name: str, values: pa.Array, counts: np.ndarray) -> tuple[pa.Array, str | None]:
    """Give each word its commonest spelling, and say what was changed. `values` are distinct."""
    keys = pc.utf8_rtrim(values, ".")
    if pc.all(pc.string_is_ascii(keys), min_count=0).as_py():
        keys = pc.ascii_lower(keys)
    else:
        keys = pa.array([narrow(key).lower() for key in keys.to_pylist()], keys.type)
    encoded = keys.dictionary_encode()
    if len(encoded.dictionary) == len(values):
        return values, None
    words, spellings = encoded.dictionary.to_pylist(), values.to_pylist()
    present = set(words)
    answers = {word for pair in _PAIRS if pair == present or (pair <= present and "yes" in pair) for word in pair}
    groups: dict[str, list[int]] = {}
    for index, key in enumerate(keys.to_pylist()):
        groups.setdefault(key, []).append(index)
    changes = []
    for word, group in groups.items():
        if len(group) > 1 and (len(re.findall(r"[^\W\d_]", word)) >= 3 or word in answers):
            # Among equally common spellings, `Seoul` before `SEOUL`, whatever the order of the rows.
            best, *others = sorted(group, key=lambda i: (-counts[i], spellings[i].isupper(), spellings[i]))
            changes.append(f"{listing(spellings[other] for other in others)} as {listing([spellings[best]])}")
            for other in others:
                spellings[other] = spellings[best]
    if not changes:
        return values, None
    return pa.array(spellings, values.type), (
        f"Column {name!r} spells the same word in several ways, and was read with {listing(changes, 5, quote=False)}. "
        "Pass keep_case=True (--keep-case) to keep them apart."
    )
