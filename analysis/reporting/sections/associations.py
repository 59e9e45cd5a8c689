"""The section Associations: the effects table, the forest plot, curves, and average marginal effects."""

import itertools
import math
from collections.abc import Callable, Iterable, Sequence

from analysis import effects
from analysis.families.base import MeanKind
from analysis.families.links import EffectScale
from analysis.inference.linear_combinations import choose_interval
from analysis.plot import estimate_charts as charts
from analysis.plot.canvas import SERIES
from analysis.presentation import formats
from analysis.presentation.formats import count, p_equals, p_value, percent, with_limits
from analysis.presentation.labels import Measure, Words, capital
from analysis.presentation.reading_order import COMMONEST, MOST_LEVELS, Block, Estimate, Line, Means
from analysis.reporting.output.document import Document
from analysis.reporting.output.markdown import escape, strong
from analysis.reporting.results import Results, has_limits

_MOST_CURVES = 6
_MOST_NAMED = 5
_MOST_COLUMNS = 8  # outcomes side by side
_MOST_OUTCOMES = 12  # with a block each


def column(measure: Measure, kind: str = "") -> str:
    return escape(capital(f"{kind} {measure.title} (95% CI)".strip()))


def associations(document: Document, results: Results) -> None:
    words = results.words
    if not results.blocks:
        return
    document.heading("Associations")
    if words.model.outcome.is_multiclass:
        _probabilities(document, results)
    effects_table(document, results, results.blocks)
    document.say(*_notes(results), *map(str, effects.related_columns(words.model)))
    adjusted = f", each variable adjusted for {words.the_others}" * _adjusts(words, results.blocks)
    caption = f"{capital(words.effect.plural)} for {words.subject}{adjusted}, with 95% limits."
    caption += f" The dashed line, at {words.effect.null:g}, marks no difference."
    caption += " A factor with very many levels shows only its commonest." * any(each.hidden for each in results.blocks)
    chart = charts.forest_chart(words, results.blocks)
    document.figure("forest", chart.detached, escape(caption), f"Forest plot of {words.effect.plural}")
    _curves(document, results)
    _marginal(document, results)


def _rows(
    words: Words,
    blocks: Sequence[Block],
    cells: Callable[[Line], list[str]],
    outcome_heading: Callable[[object], str],
    heading_cells: Callable[[Block], list[str]] = lambda block: [],
) -> list[list[str]]:
    rows = []
    grouped = [(outcome, list(own)) for outcome, own in itertools.groupby(blocks, lambda block: block.outcome)]
    for outcome, own in grouped[:_MOST_OUTCOMES]:
        rows += [] if outcome is None else [[f"*{strong(outcome_heading(outcome))}*"]]
        for block in own:
            heading = strong(words.heading(block.variable)) + escape(block.qualifier(words))
            rows.append([heading, *(cells(block.lines[0]) if block.is_step else heading_cells(block))])
            rows += [] if block.is_step else [[escape(line.label(words)), *cells(line)] for line in block.lines]
            rows += [[f"*{count(block.hidden)} rarer levels*"]] if block.hidden else []
    more = len(grouped) - _MOST_OUTCOMES
    return rows + ([[f"*{count(more)} more outcomes*"]] if more > 0 else [])


def effects_table(document: Document, results: Results, blocks: Sequence[Block]) -> None:
    model, words, measure = results.model, results.words, results.words.effect
    adjusts = _adjusts(words, blocks)
    counted, sizes = _counts(words)
    grouped = any(_is_group(words, block.lines[0]) for block in blocks)
    header = ["Variable", *[counted] * grouped, *[column(measure, "crude")] * adjusts]
    header += [column(measure, "adjusted" * adjusts), "p"]

    def cells(line: Line) -> list[str]:
        assert line.crude is not None
        own_group = _is_group(words, line)
        crude = "reference" if line.is_reference else with_limits(line.crude, measure.style)
        crude = crude if formats.is_estimable(line.crude["estimate"], measure.style) else formats.NOT_ESTIMABLE
        size = sizes(line.adjusted["n"], line.adjusted["events"]) if own_group else ""
        found = [results.cell(line, measure.style), p_value(line.adjusted["p_value"])]
        return [*[size] * grouped, *[crude] * adjusts, *found]

    def overall(block: Block) -> list[str]:
        tested = len(block.lines) > 2 and not (block.where or block.second) and block.outcome is None
        return [*[""] * (len(header) - 2), p_value(results.overall_p(block.variable))] if tested else []

    caption = f"{capital(measure.plural)} for {words.subject}"
    if model.family.is_ordinal:
        caption += f" ({words.ordering})"
    document.table(escape(caption + "."), header, _rows(words, blocks, cells, words.equation, overall))


def _adjusts(words: Words, blocks: Sequence[Block]) -> bool:
    """Whether crude estimates differ from adjusted ones. They hold a variable's partners too, so in `a * b` none do."""
    return any(set(words.variables) - {block.variable, *block.where} for block in blocks)


def _is_group(words: Words, line: Line) -> bool:
    """Whether a line is about a group of rows that can be counted, and not about a value of a number."""
    names = [*line.row.where, *[line.row.variable] * (not line.row.step)]
    return bool(names) and all(map(words.levels, names))


def _counts(words: Words) -> tuple[str, Callable[[float, float], str]]:
    """The heading of the column of counts, and how to write a group's size and events in it."""
    model = words.model
    if model.options.case_control:
        return "Cases/controls", lambda size, events: f"{count(events)}/{count(size - events)}"
    if model.family.mean_kind is MeanKind.COUNT and not model.outcome.is_binary:
        return f"Total count ({words.unit}s)", lambda size, events: f"{count(events)} ({count(size)})"
    if model.family.is_ordinal or words.mean.style != "percent":
        return "n", lambda size, events: count(size)
    counted = "This outcome/total" if model.outcome.is_multiclass else "Events/total"
    if model.options.weights:
        return counted, lambda size, events: f"{count(events)}/{count(size)}"

    def share(size: float, events: float) -> str:
        return f"{count(events)}/{count(size)}" + (f" ({percent(events / size)})" if size else "")

    return f"{counted} (%)", share


def _notes(results: Results) -> list[str]:
    model, words, blocks, exposure = results.model, results.words, results.blocks, results.request.exposure
    notes = []
    if adjusts := _adjusts(words, blocks):
        notes.append(f"Each variable is adjusted for {words.the_others}; crude estimates use the same rows.")
    if any(block.where for block in blocks):
        crude = ", in the crude model too" * adjusts
        notes.append(f"A variable that interacts is shown at named values of its partners{crude}.")
    if not model.link.effect_scale.is_readable:
        notes.append(
            f"A {words.effect.name} is on the link's scale, where only its sign is easily read; the average marginal "
            "effects give its size."
        )
    if any(block.second for block in blocks):
        notes.append("Where nothing can be compared with the reference, the other levels are compared with each other.")
    if any(not words.levels(block.variable) and not block.is_step for block in blocks):
        notes.append("A number fitted as a curve is compared at its quartiles.")
    place = {name: j for j, name in enumerate(words.variables)}
    interacting = dict.fromkeys(block.variable for block in blocks if block.where)
    pairs = [(a, b) for a in interacting for b in effects.partners(model, a) if place[a] < place[b]]
    tests = [(f"{words.name(a)} × {words.name(b)}", results.interaction_p(a, b)) for a, b in pairs[:_MOST_OUTCOMES]]
    notes.append(_tests("Interaction", tests))
    if blocks[0].outcome is not None:
        tests = [(words.name(name), results.overall_p(name)) for name in words.variables[:MOST_LEVELS]]
        notes.append(_tests("Across all outcomes", tests))
    notes.append(_methods(results))
    if any(len(words.levels(name)) > MOST_LEVELS for name in words.variables):
        notes.append(f"Of over {MOST_LEVELS} levels, the {COMMONEST} commonest are shown; the appendix has them all.")
    if exposure is not None and (others := words.others(exposure)):
        named = words.names(others) if len(others) <= _MOST_NAMED else "the other variables"
        which = "they are adjustment variables" if others[1:] else "it is an adjustment variable"
        notes.append(f"Do not read the rows of {named} as effects: {which}.")
    return notes


def _methods(results: Results) -> str:
    source = "the t distribution" if results.model.family.is_least_squares else ""
    source = "the penalised profile likelihood" if choose_interval(results.model) == "profile" else source
    if not source and results.test_method == "Wald":
        return "Limits, p-values and overall tests are Wald."
    overall = f"; overall tests are {results.test_method} tests" * bool(results.test_method)
    return f"Limits and p-values {f'come from {source}' if source else 'are Wald'}{overall}."


def _tests(kind: str, tests: list[tuple[str, float]]) -> str:
    made = [f"{name}, {p_equals(p)}" for name, p in tests if not math.isnan(p)]
    return f"{kind}: {'; '.join(made)}." if made else ""


def _probabilities(document: Document, results: Results) -> None:
    """Each outcome's standardised probability, side by side."""
    model, words, outcomes = results.model, results.words, results.model.outcome.levels
    if len(outcomes) > _MOST_COLUMNS:
        return
    rows = []
    for name in words.variables:
        means = Means.of(model, name, None, None)
        rows.append([strong(words.heading(name))])
        for value, row in zip(means.values, means.estimates[0].T):
            rows.append([escape(words.level(name, value)), *(percent(each["estimate"]) for each in row)])
    standardised = f", standardised for {words.the_others}" * (len(words.variables) > 1)
    quartiles = " A number is set to its lower and upper quartile." * (not all(map(words.levels, words.variables)))
    caption = f"{capital(words.mean_of)}, in %, for each variable{standardised}.{quartiles}"
    header = ["Variable", *(escape(words.level(model.outcome.name, each)) for each in outcomes)]
    document.table(escape(caption), header, rows)


def _curves(document: Document, results: Results) -> None:
    model, words, request = results.model, results.words, results.request
    curved = [block.variable for block in results.blocks if not block.is_step]
    names = [name for name in dict.fromkeys([request.exposure, *curved]) if name and not words.levels(name)]
    for name in names[:_MOST_CURVES]:
        groups = [each for each in effects.partners(model, name) if 0 < len(words.levels(each)) <= len(SERIES)]
        by = request.by if name == request.exposure and request.by else next(iter(groups), None)
        by = None if model.outcome.is_multiclass else by
        table = effects.effect_curve(model, name, by)
        what = f"odds ratio for {words.event}" if table.attrs["ratio"] else words.mean_of
        caption = alt = f"The {what} by {words.names([name, by] if by else [name])}"
        if others := [each for each in words.others(name) if each != by]:
            caption += f", {'adjusted' if table.attrs['ratio'] else 'standardised'} for {words.names(others, 5)}"
        sampled = f"a random sample of {charts.RUG_ROWS} rows" if model.design.size > charts.RUG_ROWS else "the data"
        caption += f", with a 95% band. The ticks mark the values in {sampled}."
        if len(charts.curve_names(words, table, by)) > len(SERIES):
            caption += f" The first {len(SERIES)} curves are shown."
        chart = charts.curve_chart(words, name, table, by)
        document.figure("curve", chart.detached, escape(caption), alt)


def _marginal(document: Document, results: Results) -> None:
    model, words, blocks = results.model, results.words, results.marginal
    factors = [block for block in blocks if not block.is_step]
    repeats = model.link.effect_scale is EffectScale.MEAN and all(
        block.is_step and not block.where for block in results.blocks
    )
    if not blocks or repeats or (words.variables == [results.request.exposure] and factors):
        return
    adjusts = len(words.variables) > 1
    header = ["Variable", *[column(words.mean, "standardised" * adjusts)] * bool(factors), column(words.difference)]

    def cells(line: Line) -> list[str]:
        mean = "" if line.mean is None else with_limits(line.mean, words.mean.style)
        return [*[mean] * bool(factors), results.cell(line, words.difference.style)]

    document.heading("Average marginal effects", 3)
    caption = f"Differences in the {words.mean_of}, averaged over the {words.unit}s analysed."
    rows = _rows(words, blocks, cells, lambda outcome: words.setting(model.outcome.name, outcome))
    document.table(escape(caption), header, rows)
    document.say(
        "For a number, the difference is its average slope times the step shown." * (len(factors) < len(blocks)),
        at_offsets(words),
        no_limits(line.mean for block in blocks for line in block.lines),
    )
    if factors and results.request.exposure is None and not model.outcome.is_multiclass:
        standardised = f", standardised for {words.the_others}" * adjusts
        caption = f"The {words.mean_of} at each level of each factor{standardised}, with 95% limits."
        chart = charts.levels_chart(words, factors)
        document.figure("levels", chart.detached, escape(caption), f"The {words.mean_of} by level")


def at_offsets(words: Words) -> str:
    """What the means of a model of rates are."""
    offset = words.model.options.offset
    if not offset or words.model.family.mean_kind is not MeanKind.COUNT or words.mean.name != "mean":
        return ""
    return f"Means are expected counts per row, with each row's own offset ({words.name(offset)})."


def no_limits(means: Iterable[Estimate | None]) -> str:
    """The reason for any mean without limits."""
    lacking = [mean for mean in means if mean is not None and not has_limits(mean)]
    if any(math.isnan(mean["estimate"]) for mean in lacking):
        return "An average is not estimable where it needs a combination of values about which the data say nothing."
    return "An estimate at the edge of its range, and any comparison with it, has no limits." * bool(lacking)
