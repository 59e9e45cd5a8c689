"""The answers of the complete rows, matched with the pooled ones that a report prints."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from analysis import effects, study
from analysis.errors import AnalysisError
from analysis.model.model import Model
from analysis.model.pooling.pooled_model import PooledModel
from analysis.presentation import reading_order
from analysis.presentation.reading_order import Block, Estimate, Line
from analysis.presentation.standardised import Compared
from analysis.reporting.results import Results


class Difference(NamedTuple):
    """The standardised mean at a `value` of the exposure, less that `against` which it is compared."""

    variable: str
    value: Any
    against: Any
    pooled: Estimate
    complete: Estimate | None
    missing_information: float


@dataclass(frozen=True, eq=False)
class BesideCompleteRows:
    """Where the complete rows cannot make a comparison, as when they lack a level, it has no counterpart."""

    results: Results
    model: PooledModel

    @cached_property
    def blocks(self) -> list[Block]:
        """The exposure's pooled estimates, or without one every variable's."""
        blocks = self.results.exposure_blocks or self.results.blocks
        return [block for block in blocks if not block.has_other_reference]

    def of_line(self, line: Line) -> Estimate | None:
        for block in self.blocks:
            if line in block.lines:
                matches = (
                    each.adjusted
                    for other in self._complete_blocks[block.variable]
                    if (other.outcome, other.where, other.threshold) == (block.outcome, block.where, block.threshold)
                    for each in other.lines
                    if (each.row.value, each.row.against) == (line.row.value, line.row.against)
                )
                return next(matches, None)
        return None

    @cached_property
    def _complete_blocks(self) -> dict[str, list[Block]]:
        first_blocks = {block.variable: block for block in reversed(self.blocks)}
        return {name: self._of_complete_rows(block) for name, block in first_blocks.items()}

    def _of_complete_rows(self, block: Block) -> list[Block]:
        complete = self.model.complete_rows
        if complete is None:
            return []
        row = block.lines[0].row
        per = None if row.step is None else {block.variable: row.step}
        has_own_values = row.step is None and (
            self.results.request.values or not self.results.words.levels(row.variable)
        )
        values = [row.against, *(line.row.value for line in block.compared)] if has_own_values else None
        try:
            table = effects.effects_table.answer(complete, per, variable=block.variable, values=values)
        except AnalysisError:
            return []
        return reading_order.link_blocks(complete, table)

    def differences(self) -> list[Difference]:
        """Those of the main comparison, for a single outcome."""
        overall = self.results.overall
        if overall is None or self.model.outcome.is_multiclass:
            return []
        words = self.results.words
        if words.effect == words.difference and self.blocks and not self.results.partners:
            return []  # The model's own estimates are these very differences.
        variable = overall.means.variable
        against, *values = overall.means.values
        complete = self._compared_in_complete_rows(overall)
        assert overall.answer.missing_information is not None
        fractions = overall.answer.missing_information.reshape(len(values), -1)[:, 0]
        return [
            Difference(
                variable,
                value,
                against,
                overall.contrasts[0, 0, place, 0],
                None if complete is None else complete.contrasts[0, 0, place, 0],
                float(fractions[place]),
            )
            for place, value in enumerate(values)
        ]

    def _compared_in_complete_rows(self, overall: Compared) -> Compared | None:
        complete: Model | None = self.model.complete_rows
        if complete is None:
            return None
        try:
            if self.model.correction is not None and self.model.correction.prevalence is not None:
                complete = study.correct_for_prevalence.answer(complete, self.model.correction.prevalence)
            return Compared.of(complete, overall.means.variable, values=overall.means.values)
        except AnalysisError:
            return None
