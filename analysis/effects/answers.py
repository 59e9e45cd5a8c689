"""The typed answers of the questions about standardised means.

Their rows run over the groups of `by`, then over the outcomes, then over the question's own labels. So any column
can be reshaped to `(len(groups), len(outcomes), -1)`.
"""

from dataclasses import dataclass
from typing import Any

from analysis.model.estimates import Estimates


@dataclass(frozen=True, eq=False, kw_only=True)
class Standardised(Estimates):
    """Estimates that are averages over the rows."""

    groups: tuple[Any, ...]  # the levels of `by`, or one None
    outcomes: tuple[Any, ...]  # those that have a probability each, or one None


@dataclass(frozen=True, eq=False, kw_only=True)
class LevelMeans(Standardised):
    """A mean for each value that the variable was set `at`."""

    at: tuple[Any, ...]

    def attrs(self) -> dict[str, Any]:
        return {"values": self.at}


@dataclass(frozen=True, eq=False, kw_only=True)
class Comparisons(Standardised):
    """Each of the `measures`, for each later value that the variable was set `at` against the first."""

    at: tuple[Any, ...]
    measures: tuple[str, ...]

    def attrs(self) -> dict[str, Any]:
        return {"values": self.at}


@dataclass(frozen=True, eq=False, kw_only=True)
class Curve(Standardised):
    """Means `at` many values of a number; or where `is_ratio`, odds ratios `against` one value."""

    at: tuple[float, ...]
    against: float | None = None

    def attrs(self) -> dict[str, Any]:
        return {"ratio": self.is_ratio, "against": self.against}
