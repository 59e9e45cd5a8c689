"""The options of `fit`, checked against each other once."""

import math
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

from analysis.design.model_frame import SpecialColumns
from analysis.errors import AnalysisError, check_choice
from analysis.messages import listing

# The links that each family allows; the first is the default.
FAMILY_LINKS = {
    "gaussian": ("identity",),
    "binomial": ("logit", "probit", "cloglog", "log", "identity"),
    "poisson": ("log",),
    "multinomial": ("logit",),
    "ordinal": ("logit", "probit"),
    "one-vs-rest": ("logit",),
}
SEVERAL = ("multinomial", "ordinal", "one-vs-rest")
CHOICES: dict[str, tuple[str | None, ...]] = {
    "family": (None, *FAMILY_LINKS),
    "link": (None, *FAMILY_LINKS["binomial"]),
    "cov": (None, "model", "HC0", "HC1", "HC2", "HC3"),
    "penalty": (None, "firth"),
    "design": (None, "case-control"),
    "missing": ("drop", "raise"),
    "engine": ("auto", "irls", "statsmodels"),
}
# Options that only some families take.
_FAMILIES_OF = {
    "event": ("binomial", "gaussian", "poisson"),
    "baseline": ("multinomial",),
    "order": ("ordinal",),
    "trials": ("binomial",),
    "offset": ("gaussian", "binomial", "poisson", "ordinal"),
    "penalty": ("binomial", "poisson"),
}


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

    def link_for(self, family: str) -> str:
        """The link, once the options are known to suit the family."""
        links = FAMILY_LINKS[family]
        guessed = "" if self.family else " (chosen from the outcome's values)"
        if self.link is not None and self.link not in links:
            raise AnalysisError(
                f"link={self.link!r} does not suit the {family} family{guessed}, which takes {listing(links)}. "
                "Change link= or family=."
            )
        link = self.link or links[0]
        for option, families in _FAMILIES_OF.items():
            if getattr(self, option) is not None and family not in families:
                raise AnalysisError(
                    f"{option}= does not apply to the {family} family{guessed}, only to "
                    f"{listing(families, quote=False)}. Leave it out, or change family=."
                )
        if self.penalty and family == "binomial" and link in ("log", "identity"):
            raise AnalysisError(
                f"Under the {link} link Firth's penalty grows without bound at the edge of [0, 1], so it has no "
                "maximum. Use the logit, probit or cloglog link, or ridge=."
            )
        if self.design and (family, link) != ("binomial", "logit"):
            raise AnalysisError(
                f'design="case-control" needs a binomial model with the logit link, not {family} with {link}: only '
                "odds ratios survive sampling by outcome. Leave out family= and link=."
            )
        if self.cov in ("HC2", "HC3") and family in SEVERAL:
            raise AnalysisError(
                f'cov={self.cov!r} needs leverages, which the {family} family lacks. Use "HC0" or "HC1".'
            )
        return link
