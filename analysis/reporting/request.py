"""What a report was asked for, checked once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import pandas as pd

from analysis import effects
from analysis.errors import AnalysisError, check_choice, check_fraction, suggestion, warn
from analysis.messages import listing
from analysis.model.model import Model
from analysis.model.requirements import ABSOLUTE_RISKS, ALSO_CORRECTED, Requirements
from analysis.presentation.labels import Words, check_labels


@dataclass(frozen=True, eq=False)
class Request:
    """A fit and the options of `report`. `command` is the command line that asked, if one did."""

    model: Model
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

    def checked(self) -> "Request":
        """The request once it is known to be sound, with its variables named as tables name them."""
        check_choice("purpose", self.purpose, ("explain", "predict"))
        check_fraction("threshold", self.threshold, 0.2)
        design = self.model.design
        exposure, by = (None if name is None else _listed(self.model, name) for name in (self.exposure, self.by))
        for option in ("by", "values"):
            if getattr(self, option) is not None and self.exposure is None:
                raise AnalysisError(f"{option}= belongs to the main comparison. Name its variable with exposure=.")
        if by is not None and by == exposure:
            raise AnalysisError(f"exposure= and by= are both {self.by!r}. Give by= the variable that forms the groups.")
        if exposure is not None:
            if not self.words.levels(exposure) and len(effects.quartiles(self.model, exposure)) < 2:
                raise AnalysisError(f"{exposure!r} has one value in the rows used. Choose another exposure=.")
            if by is not None and by not in effects.partners(self.model, exposure):
                Requirements("level_means", (ABSOLUTE_RISKS,), ALSO_CORRECTED).check(self.model)
            elif by is not None and not self.words.levels(by):  # a number that interacts is shown at its quartiles
                by = None
        # One set of labels may serve many models, so only a near miss for a column without a label is a slip.
        known = [
            *design.variables,
            self.model.outcome.name,
            *design.outcome.variables,
            *design.special_columns.named().values(),
        ]
        unlabelled = [name for name in known if name not in self.words.labels]
        for name in self.words.labels:
            if name not in known and (hint := suggestion(name, unlabelled)):
                warn(f"labels= names {name!r}, which the model does not use.{hint}")
        return replace(self, exposure=exposure, by=by)


def _listed(model: Model, name: str) -> str:
    """A variable; or for a column that enters only through something made from it, such as `I(age > 40)`, that."""
    variable = model.design.variable(name)
    if variable.listed:
        return name
    derived = [each.name for each in effects.variables(model) if each.name in variable.factors]
    if len(derived) != 1:
        remedy = f"Name one of {listing(derived)}." if derived else "Derive a column from it, and refit."
        raise AnalysisError(f"{name!r} enters the model only through terms made from it. {remedy}")
    return derived[0]
