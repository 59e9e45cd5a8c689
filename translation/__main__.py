"""Update every catalogue from the source, and begin one for each language code that is given."""

import sys

from analysis.presentation.language import CATALOGUES
from translation.catalogues import is_translated, update

for code in sorted({*sys.argv[1:], *(path.stem for path in CATALOGUES.glob("*.po"))}):
    path = CATALOGUES / f"{code}.po"
    lacking = [entry for entry in update(path) if entry.id and not is_translated(entry)]
    print(f"{path.name}: {len(lacking):,} entries to translate")
