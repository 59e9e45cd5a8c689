"""The estimates and tests behind a report, each asked for once and shared by its sections."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pandas as pd

from analysis import effects, inference
from analysis.arrays import Array
from analysis.design.formula.expansion import Term
from analysis.errors import AnalysisError
from analysis.families.links import EffectScale
from analysis.model.model import Model
from analysis.model.refitting import refit
from analysis.presentation import formats, reading_order
from analysis.presentation.formats import NOT_ESTIMABLE, Style
from analysis.presentation.labels import Words
from analysis.presentation.reading_order import Block, Estimate, Line, Means
from analysis.reporting.request import Request
from analysis.rows.threads import computing


@dataclass(frozen=True, eq=False)
class Compared:
    """Standardised means, and `contrasts[group, outcome, value - 1]`: the difference, then any ratios."""

    means: Means
    contrasts: Array

    @classmethod
    def of(cls, model: Model, variable: str, by: str | None, values: Any) -> "Compared":
        means = Means.of(model, variable, by, values)
        table = effects.comparisons(model, variable, by, means.values)
        return cls(means, reading_order.records(table, *means.estimates.shape[:2], len(means.values) - 1, -1))


@dataclass(frozen=True, eq=False)
class Results:
    request: Request
    tests: dict[tuple[Term, ...], pd.Series | None] = field(default_factory=dict)

    @property
    def model(self) -> Model:
        return self.request.model

    @property
    def words(self) -> Words:
        return self.request.words

    @cached_property
    def steps(self) -> dict[str, Any]:
        return reading_order.steps(self.model, self.request.per)

    @cached_property
    def blocks(self) -> list[Block]:
        """Every variable on the link's scale."""
        if effects.effects_table.refusal(self.model):
            return []
        return reading_order.link_blocks(self.model, effects.effects_table(self.model, self.steps))

    @cached_property
    def marginal(self) -> list[Block]:
        """Every variable on the outcome's scale."""
        if effects.marginal_effects.refusal(self.model) or not self.words.variables:
            return []
        return reading_order.marginal_blocks(self.model, self.steps)

    @cached_property
    def overall(self) -> Compared | None:
        """The exposure's standardised comparison, unless the design hides absolute risks."""
        exposure = self.request.exposure
        if exposure is None or not self.words.has_risks:
            return None
        return Compared.of(self.model, exposure, None, self.request.values)

    @cached_property
    def subgroups(self) -> list[Compared]:
        """The same within the groups of `by`, or else of each factor with which the exposure interacts."""
        exposure, by = self.request.exposure, self.request.by
        if exposure is None or self.overall is None:
            return []
        names = [by] if by else [name for name in effects.partners(self.model, exposure) if self.words.levels(name)]
        return [Compared.of(self.model, exposure, name, self.overall.means.values) for name in names]

    @cached_property
    def exposure_blocks(self) -> list[Block]:
        """The exposure on the link's scale, between the values of the main comparison."""
        exposure, values = self.request.exposure, self.request.values
        if exposure is None or effects.effects_table.refusal(self.model):
            return []
        if values is None and self.words.levels(exposure) and exposure in self.words.variables:
            return [block for block in self.blocks if block.variable == exposure]
        if values is None and not self.words.levels(exposure):
            low, *_, high = effects.quartiles(self.model, exposure)
            values = low, high
        return reading_order.link_blocks(
            self.model, effects.effects_table(self.model, variable=exposure, values=values)
        )

    def _terms(self, variable: str) -> list[Term]:
        own = set(self.model.design.variables[variable].factors)
        return [term for term in self.model.design.coding.terms if own & set(term)]

    def _p_value(self, terms: list[Term], missing: Sequence[Term] = ()) -> float:
        """`missing` are terms that those tested span, and that must stay when they go."""
        if (key := (*terms, *missing)) not in self.tests:
            try:
                model = self.model
                if missing:
                    with computing():
                        model = refit(model, model.design.with_terms([*missing, *model.design.coding.terms]))
                same = model.problem.size == self.model.problem.size
                self.tests[key] = inference.joint_test(model, terms) if same else None
            except AnalysisError:
                self.tests[key] = None
        test = self.tests[key]
        return math.nan if test is None else float(test["p_value"])

    def overall_p(self, variable: str) -> float:
        """Of all the terms of a variable together."""
        return self._p_value(self._terms(variable))

    def interaction_p(self, variable: str, partner: str) -> float:
        """Of the terms that two variables share, beside each one's own, even where the formula nests them.

        One factor made of both, such as `I(x / z)`, has no such test.
        """
        own, other = (set(self.model.design.variables[name].factors) for name in (variable, partner))
        shared = [term for term in self._terms(variable) if other & set(term)]
        present = {frozenset(term) for term in self.model.design.coding.terms}
        apart = {tuple(code for code in term if code not in codes) for term in shared for codes in (own, other)}
        missing = sorted(term for term in apart if frozenset(term) not in present)
        return math.nan if own & other or (missing and self.model.options.ridge) else self._p_value(shared, missing)

    @property
    def test_method(self) -> str:
        """The name of the overall tests; nothing if none was made."""
        test = next((each for each in self.tests.values() if each is not None), None)
        return "" if test is None else test.attrs["test"].replace("likelihood ratio", "likelihood-ratio")

    def why_not(self, line: Line) -> str:
        """Why a comparison on the link's scale is not estimable."""
        row, model = line.row, self.model
        block = next((each for each in (*self.blocks, *self.exposure_blocks) if line in each.lines), None)
        reference = next((each for each in block.lines if each.is_reference), None) if block else None
        for each, whose in ((line, ""), (reference, " in the reference")):
            size, events = (each.adjusted.get(key, math.nan) for key in ("n", "events")) if each else (math.nan,) * 2
            if size == 0:
                return f"no rows{whose}"
            if model.maximum.separation is not None and events == 0:
                return f"no events{whose}"
            if (
                model.maximum.separation is not None
                and events == size
                and model.link.effect_scale is EffectScale.LOG_ODDS
            ):
                return f"only events{whose}"
        undetermined = math.isnan(line.adjusted["estimate"]) and row.variable in self._aliased
        return "redundant" if undetermined or model.maximum.separation is None else "separation"

    @cached_property
    def _aliased(self) -> set[str]:
        """The variables that have a part in some redundancy."""
        rank, design = self.model.problem.rank, self.model.design
        codes = {code for term, place in design.coding.terms.items() if rank.null[:, place].any() for code in term}
        return {name for name, variable in design.variables.items() if codes & set(variable.factors)}

    def cell(self, line: Line, style: Style) -> str:
        """A line's adjusted estimate with its limits, or the words that stand in their place."""
        if line.is_reference:
            return "reference"
        if formats.is_estimable(line.adjusted["estimate"], style):
            return formats.with_limits(line.adjusted, style)
        return f"{NOT_ESTIMABLE} ({self.why_not(line)})"


def has_limits(estimate: Estimate) -> bool:
    return math.isfinite(estimate["estimate"]) and not (
        math.isnan(estimate["conf_low"]) or math.isnan(estimate["conf_high"])
    )


def spans(estimate: Estimate, null: float) -> bool:
    return estimate["conf_low"] < null < estimate["conf_high"]
