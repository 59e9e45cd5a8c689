"""What a fit's variables, outcome and measures are called for a reader. Everything here is plain text."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from analysis import effects
from analysis.errors import AnalysisError
from analysis.families.links import EffectScale
from analysis.messages import listing
from analysis.model.model import Model
from analysis.presentation import formats
from analysis.presentation.formats import Style
from analysis.rows.columns import level_text

_YES = re.compile(r"1(\.0)?|(1\W?_?)?(y|yes|true)", re.IGNORECASE)
_NO = re.compile(r"0(\.0)?|-1|(0\W?_?)?(n|no|false)", re.IGNORECASE)
_UNIT = re.compile(r"(.+?) \(([^\s()-]{1,12})\)")
_CURRENCIES = ("$", "£", "€", "¥", "₩")  # units that stand before their number
_LONGEST_LEVEL = 80
_MOST_ORDERED = 12  # categories of an ordinal outcome that are all spelt out
_OTHERS = {2: "other", 3: "other two", 4: "other three", 5: "other four"}


def series(items: Iterable[str], most: int = 1000) -> str:
    """Items in a sentence: "a, b and c"."""
    return listing(items, most, quote=False)


def capital(text: str) -> str:
    """Text with a capital first letter, unless it opens with a word such as pH."""
    return text[:1].upper() + text[1:] if text.partition(" ")[0].islower() else text


def check_labels(labels: object) -> dict[str, str]:
    if labels is None:
        return {}
    if not isinstance(labels, Mapping) or not all(isinstance(each, str) and each.strip() for each in labels.values()):
        raise AnalysisError("labels= takes some words for each column, such as labels={'bwt': 'birth weight'}.")
    return {name: label.strip() for name, label in labels.items()}


def shown(level: Any) -> str:
    """A level as text, in quotes where it would otherwise be invisible or look like another."""
    text = f"{level:.12g}" if isinstance(level, float | np.floating) else level_text(level)
    text = text if len(text) <= _LONGEST_LEVEL else f"{text[: _LONGEST_LEVEL - 21]}…{text[-20:]}"
    return text if text and text == " ".join(text.split()) else f"“{text}”"


@dataclass(frozen=True)
class Measure:
    """A kind of estimate: its name, how its numbers are written, and their unit."""

    name: str
    style: Style
    unit: str = ""

    @property
    def title(self) -> str:
        return f"{self.name}, {self.unit}" if self.unit else self.name

    @property
    def suffix(self) -> str:
        """The unit as it follows a number."""
        return self.unit if self.unit in ("", "%") else f" {self.unit}"

    @property
    def plural(self) -> str:
        return re.sub(r"(?= (?:of|in) )|$", "s", self.name, count=1).replace("ys", "ies")

    @property
    def null(self) -> float:
        return float(self.style == "ratio")


POINTS = "percentage points"


@dataclass(frozen=True, eq=False)
class Words:
    model: Model
    labels: Mapping[str, str]

    def name(self, variable: str) -> str:
        """A variable in mid-sentence: its label, or its column's name, or the code that derives it."""
        if variable in self.labels:
            return self.labels[variable].removesuffix(f" ({self.units(variable)})")
        if variable not in self.model.design.factors and variable != self.model.outcome.code:
            return variable
        factor = self.model.design.factors.get(variable)
        if factor is not None and re.match(r"(C\()?pd\.q?cut\(", variable) and len(factor.expression.variables) == 1:
            return f"{self.name(factor.expression.variables[0])} group"
        bare = re.sub(r"^[IC]\((.*)\)$", r"\1", variable, flags=re.DOTALL)
        return bare if bare.count("(") == 0 or bare.index("(") < bare.index(")") else variable

    def units(self, variable: str) -> str:
        """The "years" of a number labelled "age (years)"."""
        found = _UNIT.fullmatch(self.labels.get(variable, ""))
        numeric = not self.levels(variable) and not (variable == self.model.outcome.name and self.model.outcome.trials)
        return found[2] if found and numeric else ""

    def bracketed(self, variable: str) -> str:
        """What follows a number's name in a heading: " (years)"."""
        return f" ({self.units(variable)})" if self.units(variable) else ""

    def heading(self, variable: str) -> str:
        """The same at the start of a line. A column's name keeps its case."""
        return capital(self.name(variable)) if variable in self.labels else self.name(variable)

    def names(self, variables: Iterable[str], most: int = 1000) -> str:
        return series(map(self.name, variables), most)

    def levels(self, variable: str) -> tuple[Any, ...]:
        if variable == self.model.outcome.name:
            return self.model.outcome.levels
        known = self.model.design.variables.get(variable)
        return known.levels if known else ()

    def is_flag(self, variable: str) -> bool:
        """Whether a variable has a label that names something present or absent."""
        texts = sorted(map(str, self.levels(variable)), key=lambda text: bool(_YES.fullmatch(text)))
        return (
            variable in self.labels and len(texts) == 2 and bool(_NO.fullmatch(texts[0]) and _YES.fullmatch(texts[1]))
        )

    def level(self, variable: str, level: Any) -> str:
        if self.is_flag(variable):
            return "yes" if _YES.fullmatch(str(level)) else "no"
        if not self.levels(variable) and isinstance(level, int | float | np.number):
            units = self.units(variable)
            units = units.removesuffix("s") if level == 1 and len(units) > 3 else units
            text = formats.value(float(level), 6)
            return f"{units}{text}" if units in _CURRENCIES and level >= 0 else f"{text} {units}".rstrip()
        return shown(level)

    def setting(self, variable: str, level: Any) -> str:
        """Such as "race = black"."""
        name, text = self.name(variable), self.level(variable, level)
        if re.match(rf"{re.escape(name)}(?: [<>=]|$)", text, re.IGNORECASE):  # such as the level "ESR > 20" of ESR
            return text
        name = f"({name})" if re.search("[<>=]", name) and variable not in self.labels else name
        return f"{name} = {text}"

    def settings(self, values: Mapping[str, Any]) -> str:
        return ", ".join(self.setting(*each) for each in values.items())

    def group(self, variable: str, level: Any, *, again: bool = False) -> str:
        """Such as "with smoking" or "for race = black"; once the variable has been named, "without" or "for white"."""
        if self.is_flag(variable):
            word = "with" if self.level(variable, level) == "yes" else "without"
            return word if again else f"{word} {self.name(variable)}"
        word = "for" if self.levels(variable) else "at"
        return f"{word} {self.again(variable, level) if again else self.setting(variable, level)}"

    def again(self, variable: str, level: Any) -> str:
        """A level whose variable has just been named. A bare code, such as 2, would still be a riddle."""
        text = self.level(variable, level)
        return (
            self.setting(variable, level) if self.levels(variable) and len(text) < 3 and text.lower() != "no" else text
        )

    def term(self, term: Iterable[str]) -> str:
        """A term of the formula by its variables: "smoking × race"."""
        variables = self.model.design.variables.values()
        named = (each.name for code in term for each in variables if each.listed and code in each.factors)
        return " × ".join(map(self.name, dict.fromkeys(named)))

    @property
    def variables(self) -> list[str]:
        """The predictors, in the order of the formula."""
        return [variable.name for variable in effects.variables(self.model)]

    @property
    def outcome(self) -> str:
        return self.name(self.model.outcome.name)

    @property
    def event(self) -> str:
        """What a risk is the risk of: "low birth weight", or "low = 1"."""
        name, event = self.model.outcome.name, self.model.outcome.event
        stated = name != self.name(name) and name not in self.labels and event is True  # such as I(delay > 15)
        if event is None or stated or (self.is_flag(name) and self.level(name, event) == "yes"):
            return self.outcome
        return self.setting(name, event)

    @property
    def unit(self) -> str:
        """What `nobs` counts."""
        options = self.model.options
        return "trial" if options.trials else "observation" if options.counts else "row"

    @property
    def has_risks(self) -> bool:
        return self.model.has_absolute_risks

    @property
    def mean(self) -> Measure:
        """What the model predicts."""
        if self.model.outcome.is_binary or self.model.outcome.is_multiclass:
            return Measure("risk" if self.model.outcome.is_binary else "probability", "percent", "%")
        return Measure("mean", "number", self.units(self.model.outcome.name))

    @property
    def mean_of(self) -> str:
        """Such as "risk of low birth weight", or "mean of weight"."""
        if self.model.outcome.is_multiclass:
            return f"probability of each category of {self.outcome}"
        labelled_number = self.mean.name == "mean" and self.model.outcome.name in self.labels
        return f"mean {self.outcome}" if labelled_number else f"{self.mean.name} of {self.event}"

    def others(self, variable: str) -> list[str]:
        """The adjustment set of a variable. A column and a grouping made from it do not adjust each other."""
        known = self.model.design.variables
        kin = {variable, *known[variable].factors, *(name for name in known if variable in known[name].factors)}
        return [name for name in self.variables if name not in kin]

    @property
    def the_others(self) -> str:
        """What each variable is adjusted for."""
        return f"the {_OTHERS.get(len(self.variables), 'others')}"

    def standardised_for(self, variables: list[str], most: int = 10, word: str = "standardised") -> str:
        """Such as ", standardised for race and age"; nothing where there is nothing to adjust for."""
        named = self.names(variables) if len(variables) <= most else f"{len(variables)} other variables"
        return f", {word} for {named}" if variables else ""

    @property
    def ordering(self) -> str:
        """An ordinal outcome's categories: "low < middle < high"."""
        outcome = self.model.outcome
        levels = [self.level(outcome.name, level) for level in outcome.levels]
        return " < ".join(levels if len(levels) <= _MOST_ORDERED else [*levels[:3], "…", *levels[-2:]])

    @property
    def prevalence(self) -> str:
        """The prevalence to which a fit was corrected; nothing for any other fit."""
        share = self.model.correction and self.model.correction.prevalence
        return f"{formats.value(100 * share)}%" if share else ""

    @property
    def difference(self) -> Measure:
        """A difference between predictions."""
        if self.mean.style == "percent":
            return Measure("risk difference" if self.model.outcome.is_binary else "difference", "percent", POINTS)
        return Measure("difference in means", "number", self.mean.unit)

    @property
    def ratio(self) -> Measure:
        """A ratio of predictions."""
        if self.mean.style == "percent":
            return Measure("risk ratio" if self.model.outcome.is_binary else "ratio", "ratio")
        return Measure("rate ratio" if self.model.options.offset else "ratio of means", "ratio")

    @property
    def effect(self) -> Measure:
        """A comparison on the link's own scale."""
        link = self.model.link
        measures = {
            EffectScale.MEAN: self.difference,
            EffectScale.LOG_MEAN: self.ratio,
            EffectScale.LOG_ODDS: Measure("odds ratio", "ratio"),
        }
        return measures.get(link.effect_scale, Measure(f"{link.name} difference", "number"))

    def equation(self, outcome: Any) -> str:
        """Such as "bike against car", for a model with coefficients for each outcome."""
        name, baseline = self.model.outcome.name, self.model.outcome.baseline
        return f"{self.again(name, outcome)} against {'all others' if baseline is None else self.level(name, baseline)}"

    @property
    def subject(self) -> str:
        """What a comparison on the link's scale is of."""
        if self.model.family.is_ordinal:
            return f"a higher category of {self.outcome}"
        return self.outcome if self.model.outcome.is_multiclass else self.event
