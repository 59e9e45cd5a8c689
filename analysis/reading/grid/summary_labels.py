"""The words with which spreadsheet programs and statistical offices label totals and means.

The patterns are in lower case, and in the syntax that Python's and Arrow's regular expressions share.
"""

import re
from dataclasses import dataclass

# The plain words are hardly ever levels. The others often are, and so need more evidence.
_PLAIN_SUMS = (
    "(?:grand |sub-? ?|sous-)?total(?:s|e|es|t)?|total g[eé]n[eé]ral|(?:eind|sub)?totaal|sum|(?:zwischen|gesamt)?summe|"
    "gesamt(?:ergebnis)?|insgesamt|yhteensä|összesen|итого|всего|[합총소] *계|총합계?|[合小総总總] *[計计]"
)
_PLAIN_MEANS = "mean|median|mittelwert|moyenne|promedio|평균|平均值?"
_OTHER_SUMS = "all|overall|count|ergebnis|somme|suma|soma|summa|razem|celkem|toplam|итог|계|요약|전체|전국|集計|計|汇总"
_OTHER_MEANS = "average|avg|durchschnitt|m[eé]dia|среднее"
_WORD = f"{_PLAIN_SUMS}|{_PLAIN_MEANS}|{_OTHER_SUMS}|{_OTHER_MEANS}"
_UNSPACED_WORD = "[합총소]계|[合小総总總集][計计]|汇总"  # East Asian writing puts no space before these

# Finds every label, and much else, in one pass over the cells of a column or the text of a file.
MENTION = rf"(?i)(?:^|[\x00-@|])(?:{_WORD})(?:$|[\x00-@|])|{_UNSPACED_WORD}"

_FORMS = {
    "alone": rf"(?P<word>{_WORD}) ?:?(?:\(.*\))?",
    "last": rf"(?P<group>.*?)(?:[ :(-]+|(?={_UNSPACED_WORD}))(?P<word>{_WORD})[:)]?",
    "first": rf"(?P<word>{_WORD})[ :(-]+(?P<group>.*?)\)?",
}
_OTHER_STATISTICS = (
    r"n|count|s\.?d\.?|s\.?e\.?m?|std|std?\.? ?(?:dev|err)\w*\.?|standard (?:deviation|error)|var(?:iance)?|"
    r"min(?:imum)?|max(?:imum)?|range|iqr|\d\d%|표준 ?편차|최[소솟대댓]값?|중앙값"
)


@dataclass(frozen=True)
class Keyword:
    """A word for a summary, and its place in a label: "alone", "first" or "last"."""

    word: str
    place: str

    @property
    def is_plain(self) -> bool:
        return re.fullmatch(f"{_PLAIN_SUMS}|{_PLAIN_MEANS}", self.word) is not None

    @property
    def is_mean(self) -> bool:
        return re.fullmatch(f"{_PLAIN_MEANS}|{_OTHER_MEANS}", self.word) is not None


@dataclass(frozen=True)
class Label:
    """A cell that could label a summary, and the rest of its text, which may name the group that is summarised."""

    keyword: Keyword
    group: str


def read_label(cell: str) -> Label | None:
    """The cell as the label of a summary, if it could be one.

    >>> read_label("North Total")
    Label(keyword=Keyword(word='total', place='last'), group='north')
    """
    for place, form in _FORMS.items():
        parts = re.fullmatch(form, cell.lower().strip("* "))
        if parts:
            return Label(Keyword(parts["word"], place), parts.groupdict().get("group", ""))
    return None


def names_other_statistic(cell: str) -> bool:
    """Whether the cell is a word such as SD or Max, which is just as often a state or a name."""
    return re.fullmatch(f"(?:{_OTHER_STATISTICS}):?", cell.lower()) is not None
