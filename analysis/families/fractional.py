"""Fractional responses (Papke and Wooldridge, 1996): the mean of an outcome that lies between 0 and 1.

The binomial score estimates that mean whatever the outcome's distribution, so the arithmetic is the binomial's. But a
fraction has no events, and what is maximised is no likelihood. Its variance is at most μ(1 − μ), and usually far less.
"""

from dataclasses import dataclass

from analysis.arrays import Array
from analysis.families.base import InvalidOutcome, MeanKind, OutcomeType
from analysis.families.binomial import Binomial
from analysis.families.links import Link
from analysis.messages import Message


@dataclass(frozen=True)
class Fractional(Binomial):
    """Users ask for it as the binomial family, and the outcome's values then choose it."""

    outcome_type = OutcomeType.NUMBER
    mean_kind = MeanKind.FRACTION
    options = frozenset({"offset"})
    is_quasi_likelihood = True

    @classmethod
    def takes(cls, link: Link) -> bool:
        return not link.is_bounded

    @classmethod
    def described(cls) -> str:
        return "a fraction under the binomial family"

    @property
    def regression(self) -> Message:
        return Message("fractional {regression}", regression=self.link.regression)

    def check_outcome(self, y: Array, *, robust: bool) -> InvalidOutcome | None:
        outside = (y < 0) | (y > 1)
        if not outside.any():
            return None
        remedy = Message("Correct it. If the column holds percentages, divide it by 100.")
        return InvalidOutcome(int(outside.argmax()), Message("fractions from 0 to 1"), remedy)
