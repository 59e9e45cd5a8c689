"""The typed answers of the questions about standardised means.

Their rows run over the groups of `by`, then over the outcomes, then over the question's own labels. So any column
can be reshaped to `(len(groups), len(outcomes), -1)`.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from analysis.arrays import Array
from analysis.model.estimates import Estimates, Inference


@dataclass(frozen=True, eq=False, kw_only=True)
class Standardised(Estimates):
    """Estimates that are averages over the rows."""

    groups: tuple[Any, ...]  # the levels of `by`, or one None
    outcomes: tuple[Any, ...]  # those that have a probability each, or one None
    score_inference: Inference | None = None  # for rows with few or no events, and NaN in those that use Wald's

    @property
    def has_score_limits(self) -> Array:
        """Which rows have Wilson's or Newcombe's limits."""
        if self.score_inference is None:
            return np.zeros(len(self.values), bool)
        return ~np.isnan(self.score_inference.p_value)

    def inference(self) -> Inference:
        wald = super().inference()
        if self.score_inference is None:
            return wald
        return Inference(*np.where(self.has_score_limits, self.score_inference, wald))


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
