"""Installed fonts for the letters that a figure's own font lacks, such as Hangul.

matplotlib takes each letter from the first of a text's fonts that has it, but looks no further than that list.
"""

import contextlib
import functools
from dataclasses import replace
from typing import Any

# The usual fonts for Hangul on Windows, macOS and Linux. They are tried before all others.
_PREFERRED = ("Malgun Gothic", "Apple SD Gothic Neo", "Noto Sans CJK KR", "Noto Sans KR", "NanumGothic")
_WEIGHTS = (400, 700)  # normal and bold


def add_missing_fonts(drawing: Any) -> None:
    """Let the texts of a Figure or of some Axes fall back on fonts that have their letters."""
    from matplotlib.font_manager import findfont
    from matplotlib.text import Text

    texts = drawing.findobj(Text)
    missing: set[str] = set()
    for text in texts:
        if not text.get_text().isascii():
            missing |= _lacking(findfont(text.get_fontproperties()), set(text.get_text()) - {"\n"})
    families = _families_for(frozenset(missing)) if missing else []
    if families:
        for text in texts:
            text.set_fontfamily(list(dict.fromkeys([*text.get_fontfamily(), *families])))


def _lacking(font_file: str, letters: set[str]) -> set[str]:
    from matplotlib.font_manager import get_font

    font = get_font(font_file)
    return {letter for letter in letters if not font.get_char_index(ord(letter))}


@functools.lru_cache
def _families_for(letters: frozenset[str]) -> list[str]:
    """Some families that between them have as many of these letters as can be had."""
    families = []
    missing = set(letters)
    for family, font_file in _installed_fonts().items():
        with contextlib.suppress(OSError, RuntimeError):  # The font was removed, or is damaged.
            still_missing = _lacking(font_file, missing)
            if still_missing != missing:
                families.append(family)
                _complete_weights(family)
                missing = still_missing
        if not missing:
            break
    return families


def _complete_weights(family: str) -> None:
    """List a family's nearest face as normal or bold where it has none, or matplotlib would log a warning."""
    from matplotlib.font_manager import fontManager, weight_dict

    faces = {
        weight_dict.get(str(font.weight), font.weight): font for font in fontManager.ttflist if font.name == family
    }
    for weight in _WEIGHTS:
        if weight not in faces:
            nearest = min(faces, key=lambda own: abs(int(own) - weight))
            fontManager.ttflist.append(replace(faces[nearest], weight=weight))


@functools.cache
def _installed_fonts() -> dict[str, str]:
    """A file of each family, with the preferred families first."""
    from matplotlib import font_manager

    # matplotlib lists the fonts when it is first used, and would never see one that was installed later.
    manager = font_manager.fontManager
    for font_file in sorted(set(font_manager.findSystemFonts()) - {font.fname for font in manager.ttflist}):
        with contextlib.suppress(OSError, RuntimeError):  # matplotlib cannot use it, as with a font of bitmaps.
            manager.addfont(font_file)
    files = {font.name: font.fname for font in sorted(manager.ttflist, key=lambda font: (font.name, font.fname))}
    preferred = {family: files[family] for family in _PREFERRED if family in files}
    # A "last resort" font has every letter, but each only as a box.
    return preferred | {family: file for family, file in files.items() if "LastResort" not in family.replace(" ", "")}
