"""The options of `fit`, checked against each other once."""

import math
import numbers
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

from analysis.design.model_frame import SpecialColumns
from analysis.errors import AnalysisError, check_choice
from analysis.families.base import Family, OutcomeType
from analysis.families.glm import GLM
from analysis.families.links import EffectScale, Link
from analysis.families.registry import FAMILIES, LINKS, families_with, links_of
from analysis.messages import listing

# The values of each option that takes one of a few. Families and links that are registered later appear here too.
CHOICES: dict[str, Collection[str]] = {
    "family": FAMILIES,
    "link": LINKS,
    "cov": ("model", "HC0", "HC1", "HC2", "HC3"),
    "penalty": ("firth",),
    "design": ("case-control",),
    "missing": ("drop", "raise"),
    "engine": ("auto", "irls", "statsmodels"),
}
_FAMILY_OPTIONS = ("event", "baseline", "order", "trials", "offset", "penalty")  # Only some families take these.


@dataclass(frozen=True)
class Options:
    """The options as the user gave them; see `fit`."""

    family: str | None = None
    link: str | None = None
    event: Any = None
    baseline: Any = None
    order: Sequence[Any] | None = None
    reference: Mapping[str, Any] | None = None
    counts: str | None = None
    trials: str | None = None
    weights: str | None = None
    offset: str | None = None
    cov: str | None = None
    cluster: str | None = None
    penalty: str | None = None
    ridge: float = 0.0
    design: str | None = None
    missing: str = "drop"
    engine: str = "auto"

    @property
    def special_columns(self) -> SpecialColumns:
        return SpecialColumns(self.counts, self.trials, self.weights, self.offset, self.cluster)

    @property
    def firth(self) -> bool:
        """Whether the likelihood carries Firth's penalty."""
        return self.penalty == "firth"

    @property
    def case_control(self) -> bool:
        """Whether the rows were sampled by outcome."""
        return self.design == "case-control"

    def given(self) -> dict[str, Any]:
        """Those that differ from their defaults."""
        values = ((each.name, getattr(self, each.name), each.default) for each in fields(self))
        return {name: value for name, value, default in values if value is not None and value != default}

    def check(self) -> None:
        """What can be checked before the outcome is seen."""
        for option, choices in CHOICES.items():
            if getattr(self, option) != getattr(Options, option):
                check_choice(option, getattr(self, option), choices)
        for role, name in self.special_columns.named().items():
            if not isinstance(name, str):
                raise AnalysisError(
                    f'{role}= takes the name of a column, such as {role}="w". Add it to the data first.'
                )
        if not isinstance(self.ridge, numbers.Real) or not 0 <= self.ridge < math.inf:
            raise AnalysisError(f"ridge must be a number that is not negative, such as ridge=1.0; got {self.ridge!r}.")
        conflicts = [
            (
                self.cov == "model" and self.weights,
                'Model-based standard errors are wrong under sampling weights. Leave out cov="model", or pass '
                "numbers of identical rows as counts=.",
            ),
            (self.cov and self.cluster, "cov= and cluster= each choose the standard errors. Keep one of them."),
            (self.penalty and self.ridge, "penalty= and ridge= are two different penalties. Keep one of them."),
            (
                self.penalty and self.weights,
                "Firth's penalty needs a true likelihood, which sampling weights do not give. Use counts= or ridge=.",
            ),
            (
                (self.penalty or self.ridge) and self.engine == "statsmodels",
                'statsmodels has no penalised fit with standard errors. Use engine="auto" with penalty= or ridge=.',
            ),
        ]
        for conflict, message in conflicts:
            if conflict:
                raise AnalysisError(message)

    def check_family(self, kind: type[Family]) -> Link:
        """The link, once the options are known to suit the family."""
        family = kind.name
        links = links_of(kind)
        guessed = "" if self.family else " (chosen from the outcome's values)"
        if self.link is not None and self.link not in links:
            raise AnalysisError(
                f"link={self.link!r} does not suit the {family} family{guessed}, which takes {listing(links)}. "
                "Change link= or family=."
            )
        link = LINKS[self.link] if self.link else kind.default_link
        for option in _FAMILY_OPTIONS:
            if getattr(self, option) is not None and option not in kind.options:
                raise AnalysisError(
                    f"{option}= does not apply to the {family} family{guessed}, only to "
                    f"{listing(families_with(option), quote=False)}. Leave it out, or change family=."
                )
        if self.penalty and kind.outcome_type is OutcomeType.BINARY and link.is_bounded:
            raise AnalysisError(
                f"Under the {link.name} link Firth's penalty grows without bound at the edge of [0, 1], so it has no "
                "maximum. Use the logit, probit or cloglog link, or ridge=."
            )
        if self.case_control and not (
            kind.outcome_type is OutcomeType.BINARY and link.effect_scale is EffectScale.LOG_ODDS
        ):
            raise AnalysisError(
                f'design="case-control" needs a binomial model with the logit link, not {family} with {link.name}: '
                "only odds ratios survive sampling by outcome. Leave out family= and link=."
            )
        if self.cov in ("HC2", "HC3") and not issubclass(kind, GLM):
            raise AnalysisError(
                f'cov={self.cov!r} needs leverages, which the {family} family lacks. Use "HC0" or "HC1".'
            )
        return link
