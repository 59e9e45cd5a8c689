"""What a report was asked for, checked once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import pandas as pd

from analysis.errors import AnalysisError, check_choice, check_fraction, suggestion, warn
from analysis.model.abilities import require
from analysis.model.fitted import Fit
from analysis.plot.words import Words, check_labels


@dataclass(frozen=True, eq=False)
class Request:
    """A fit and the options of `report`. `command` is the command line that asked, if one did."""

    model: Fit
    command: Sequence[str] | None = None
    exposure: str | None = None
    purpose: str = "explain"
    labels: Mapping[str, str] | None = None
    per: Mapping[str, float] | None = None
    by: str | None = None
    values: Sequence[Any] | None = None
    threshold: float = 0.5
    test_data: pd.DataFrame | None = None

    @cached_property
    def words(self) -> Words:
        return Words(self.model, check_labels(self.labels))

    @property
    def predicts(self) -> bool:
        return self.purpose == "predict"

    def given(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        values = ((each.name, getattr(self, each.name), each.default) for each in fields(self)[2:])
        return {name: value for name, value, usual in values if value is not None and (usual is None or value != usual)}

    def check(self) -> None:
        require(self.model, "report")
        check_choice("purpose", self.purpose, ("explain", "predict"))
        check_fraction("threshold", self.threshold, 0.2)
        design = self.model.design
        for variable in (self.exposure, self.by):
            if variable is not None:
                design.variable(variable)
        for option in ("by", "values"):
            if getattr(self, option) is not None and self.exposure is None:
                raise AnalysisError(f"{option}= belongs to the main comparison. Name its variable with exposure=.")
        if self.by is not None and self.by == self.exposure:
            raise AnalysisError(f"exposure= and by= are both {self.by!r}. Give by= the variable that forms the groups.")
        if self.test_data is not None:
            require(self.model, "performance")
        # One set of labels may serve many models, so only a near miss for a column without a label is a slip.
        known = [*design.variables, self.model.outcome.name, *design.outcome.variables, *design.roles.named().values()]
        unlabelled = [name for name in known if name not in self.words.labels]
        for name in self.words.labels:
            if name not in known and (hint := suggestion(name, unlabelled)):
                warn(f"labels= names {name!r}, which the model does not use.{hint}")
