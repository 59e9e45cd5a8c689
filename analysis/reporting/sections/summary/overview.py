"""The answer of a report without an exposure: a line for each of the first variables of the formula."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd

from analysis import inference
from analysis.messages import counted
from analysis.presentation.formats import CI, p_equals, percent, with_limits
from analysis.presentation.labels import Measure, Words, capital
from analysis.presentation.reading_order import Block, Line, records
from analysis.reporting.results import Results, spans
from analysis.reporting.sections.summary.answers import ASSOCIATIONS, Answer, leading_outcome, range_of


def about_each_variable(results: Results, room: int) -> Answer:
    model, words = results.model, results.words
    if not words.variables:
        return Answer(_without_predictors(words))
    # Link scales that nobody can read, and ratios against a baseline outcome, give way to differences in probability.
    marginal = not results.blocks or not model.link.effect_scale.is_readable or results.blocks[0].outcome is not None
    measure, blocks = (words.difference, results.marginal) if marginal else (words.effect, results.blocks)
    names = words.variables[: max(room, 1)]
    chosen = [_lines_of([block for block in blocks if block.variable == name]) for name in names]
    items = [(words.heading(name), _item(results, own, measure)) for name, own in zip(names, chosen)]
    subject = f"{measure.plural} for {words.subject}"
    if marginal and model.outcome.is_multiclass:
        subject = f"differences in the probability of the category of {words.outcome} that differs most"
    unit = f", in {measure.unit}" if measure.unit else ""
    adjusted = f", each adjusted for {words.the_others}" * (len(words.variables) > 1)
    rest = words.variables[len(names) :]
    also = f"The model also holds {words.names(rest) if len(rest) <= room else counted(len(rest), 'more variable')}."
    listed = [line for _, lines in chosen if len(lines) <= 2 for line in lines]
    both = f"Where limits span {measure.null:g}, the data fit both directions."
    details = [also * bool(rest), both * any(spans(line.adjusted, measure.null) for line in listed), ASSOCIATIONS]
    return Answer(f"{capital(subject)}{unit}{adjusted} (95% CI):", details, items)


def _lines_of(blocks: list[Block]) -> tuple[Block, list[Line]]:
    """A variable's comparisons, for the outcome that differs most where there are several."""
    blocks = [block for block in blocks if block.second and not block.where] or blocks
    compared = [block.compared for block in blocks]
    if blocks[0].outcome is None:
        return blocks[0], [line for lines in compared for line in lines]
    outcome = leading_outcome([[line.adjusted for line in lines] for lines in compared])
    return blocks[outcome], compared[outcome]


def _item(results: Results, chosen: tuple[Block, list[Line]], measure: Measure) -> str:
    (block, lines), words = chosen, results.words
    outcome = "" if block.outcome is None else f" for {words.setting(results.model.outcome.name, block.outcome)}"
    p = results.overall_p(block.variable) if len(lines) > 2 or outcome else math.nan
    tested = "" if math.isnan(p) else f" (overall {p_equals(p)})"
    if len(lines) <= 2:
        curved = block.is_step and any(each.variable == block.variable and not each.is_step for each in results.blocks)
        average = ", on average along its curve" * curved
        found = (f"{_versus(words, line)}{average}: {results.cell(line, measure.style)}" for line in lines)
        return f", {'; '.join(found)}{outcome}{tested}"
    what = _versus(words, replace(lines[0], row=replace(lines[0].row, where={})))
    if len(block.lines) > 2:
        kind = "quartiles" if not words.levels(block.variable) else "common levels" if block.hidden else "levels"
        what = f"{len(block.lines) - 1} {kind} against {words.level(block.variable, lines[0].row.against)}"
    span = range_of(lines, replace(measure, unit="")).removeprefix("ranged ").removeprefix("was ")
    depending = f", depending on {words.names(block.where)}" * bool(block.where)
    return f", {what}: {span}{outcome}{depending}{tested}"


def _versus(words: Words, line: Line) -> str:
    """Such as "black against white", or "per 10 years"."""
    row = line.row
    text = line.label(words) if row.step else f"{line.label(words)} against {words.level(row.variable, row.against)}"
    return f"{text} where {words.settings(row.where)}" if row.where else text


def _without_predictors(words: Words) -> str:
    model = words.model
    if model.outcome.is_multiclass:
        top = int(np.argmax(model.totals.means))
        setting = words.setting(model.outcome.name, model.outcome.levels[top])
        return f"The commonest outcome was {setting}, at {percent(model.totals.means[top])}%."
    if not words.has_risks or model.options.offset:
        return "The model has no predictors, so there is nothing to compare."
    (estimate,) = records(inference.predictions(model, pd.DataFrame(index=[0])), 1)
    return f"The {words.mean_of} was {with_limits(estimate, words.mean.style, unit=words.mean.suffix, lead=CI)}."
