"""The entries that a catalogue needs, and its update."""

from datetime import UTC, datetime
from pathlib import Path

from babel.messages import Catalog, Message, pofile

from analysis.families.registry import FAMILIES, LINKS
from analysis.messages import TERM
from analysis.presentation.language import ENDINGS, FORM_MARK, GRAMMAR, LABEL_FORMS
from translation.templates import for_readers

_RULES = {
    ENDINGS: "A line 'a c: pattern' says that {a/b} is a and {c/d} is c after text that ends so. See language.py.",
    LABEL_FORMS: "A line '@form: pattern' says that a label loses this ending in that form. See language.py.",
}
_NO_DATE = datetime(2000, 1, 1, tzinfo=UTC)  # The same source must give the same file.


def needed(code: str) -> Catalog:
    """An entry without a translation for each rule, each name of a family or a link, and each template."""
    catalogue = Catalog(
        code,
        project="analysis",
        version="",
        header_comment="# The text of a report. Update this file with `make translations`.",
        msgid_bugs_address="none",
        last_translator="none",
        language_team="none",
        creation_date=_NO_DATE,
        revision_date=_NO_DATE,
        fuzzy=False,
    )
    for rule, comment in _RULES.items():
        catalogue.add(rule, context=GRAMMAR, auto_comments=[comment])
    for name in [*FAMILIES, *LINKS]:
        catalogue.add(name, context=TERM)
    for template in for_readers():
        forms = template.forms if len(template.forms) > 1 else template.forms[0]
        catalogue.add(forms, context=template.context, locations=[(template.file, 0)])
    return catalogue


def read(path: Path) -> Catalog:
    with path.open("rb") as file:
        return pofile.read_po(file, abort_invalid=True)


def is_translated(entry: Message) -> bool:
    return all(entry.string) if entry.pluralizable and entry.string else bool(entry.string)


def update(path: Path) -> Catalog:
    """Keep the translations, and the grammatical forms, of the templates that the source still has."""
    catalogue = needed(path.stem)
    templates = {entry.id for entry in catalogue}
    earlier = read(path) if path.exists() else []
    for entry in earlier:
        kept = catalogue.get(entry.id, entry.context)
        if kept is not None:
            kept.string = entry.string
            kept.user_comments = entry.user_comments
        elif entry.id in templates and (entry.context or "").startswith(FORM_MARK):
            catalogue.add(entry.id, entry.string, context=entry.context, user_comments=entry.user_comments)
    write(catalogue, path)
    return catalogue


def write(catalogue: Catalog, path: Path) -> None:
    for entry in catalogue:
        entry.flags.clear()  # Babel's guesses at the kind of format string would make editors refuse the choices.
    with path.open("wb") as file:
        pofile.write_po(file, catalogue, width=0, include_lineno=False)
