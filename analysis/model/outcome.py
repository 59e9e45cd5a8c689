"""`Outcome`: what a model is of, and how that column is coded as the numbers `y` that its family sees."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from analysis.arrays import Array
from analysis.design.model_frame import check_successes, row_label
from analysis.errors import AnalysisError
from analysis.families.base import Family, MeanKind
from analysis.messages import ByInterface, listing
from analysis.rows.columns import Coded, Values, as_coded, encode
from analysis.rows.rows import Rows


@dataclass(frozen=True, eq=False)
class Outcome:
    name: str  # the column, or the code where it is more than a column
    code: str  # the left side of the formula
    family: Family
    levels: tuple[Any, ...] = ()  # none for a number; for a binary outcome, the other value and then the event
    trials: bool = False  # whether it counts successes out of a total
    is_rate: bool = False  # whether it counts events in a time at risk, even if no row has more than one
    is_offset_count: bool = False  # whether it is an event fitted as a count with an offset, whose mean is no risk

    @property
    def is_multiclass(self) -> bool:
        return self.family.is_multiclass

    @property
    def is_binary(self) -> bool:
        """Whether the mean is the risk of one event, as it also is in a linear or Poisson model of a 0/1 outcome."""
        return self.trials or (self.has_two_values and not self.is_rate and not self.is_offset_count)

    @property
    def has_two_values(self) -> bool:
        """Whether each row has the event or does not, and is coded as 1 or 0."""
        return bool(self.levels) and not self.is_multiclass

    @property
    def is_count(self) -> bool:
        """Whether a row can have any number of events, with or without a time at risk."""
        return self.family.mean_kind is MeanKind.COUNT and not self.has_two_values

    @property
    def mean_kind(self) -> MeanKind:
        """What the model's mean is: a rate, a risk for any categorical outcome, or else what the family says."""
        if self.is_rate:
            return MeanKind.RATE
        return MeanKind.RISK if self.is_binary else self.family.mean_kind

    @property
    def event(self) -> Any:
        """The value whose risk is modelled, if there is one."""
        return self.levels[1] if self.has_two_values else None

    @property
    def baseline(self) -> Any:
        """The category against which the equations of the others are, if there is one."""
        own = self.family.equation_categories
        others = [level for category, level in enumerate(self.levels) if category not in own]
        return others[0] if own and others else None

    def attach(self, rows: Rows) -> Rows:
        """The rows with `y`: the number, the share of events, or the position among several outcomes."""
        if not len(rows):
            return rows
        factors = dict(rows.factors)
        values = factors.pop(self.code)
        return replace(rows, y=self._coded(values, rows), factors=factors)

    def _coded(self, values: Values, rows: Rows) -> Array:
        if self.trials:
            trials = rows.subjects / rows.count
            check_successes(self.name, values, trials, rows.index)
            assert not isinstance(values, Coded)
            return values / trials
        if self.levels:
            return self._positions(values, rows)
        if isinstance(values, Coded):
            remedy = ByInterface("Convert it with pd.to_numeric.", "Correct its values in the file.")
            raise AnalysisError(f"The outcome {self.name!r} must hold numbers.", remedy)
        return values.astype(float, copy=False)

    def _positions(self, values: Values, rows: Rows) -> Array:
        if self.has_two_values and self.levels == (0, 1) and not isinstance(values, Coded) and _is_zero_or_one(values):
            return values.astype(float, copy=False)
        positions = encode(values, self.levels)
        if positions.min() < 0:
            coded = as_coded(values)
            row = positions.argmin()
            raise AnalysisError(
                f"The outcome {self.name!r} is {listing([coded.levels[coded.codes[row]]])} in "
                f"{row_label(rows.index, row)}, but the model knows only {listing(self.levels)}.",
                "Recode or drop it.",
            )
        return positions if self.is_multiclass else positions.astype(float)


def _is_zero_or_one(values: Array) -> bool:
    return np.count_nonzero(values == 1) + np.count_nonzero(values == 0) == len(values)
