"""The Summary: the answer in bold and what it rests on, in at most 120 words."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from analysis import effects, inference
from analysis.errors import counted
from analysis.plot import formats
from analysis.plot.arranging import Block, Estimate, Line, records
from analysis.plot.formats import count, p_equals, percent, with_limits
from analysis.plot.words import POINTS, Measure, Words, capital, series
from analysis.reporting import notices
from analysis.reporting.associations import ordering, the_others
from analysis.reporting.comparison import interaction, standardised_for
from analysis.reporting.document import Document
from analysis.reporting.markup import escape, strong
from analysis.reporting.methods import prevalence
from analysis.reporting.performance import Performance
from analysis.reporting.results import Compared, Results, has_limits, spans

MOST_WORDS = 120
_MOST_VARIABLES = 5
_MOST_VALUES = 4  # of an exposure, that a sentence can hold
_CI = "95% CI "
_ASSOCIATIONS = "These are associations in this sample."
_BOTH_WAYS = "The data fit both directions."
_STATUS = {
    "agrees": "Two independent computations agree.",
    "not checkable": "A second computation could not check the fit; see the appendix.",
}
_REASONS = {
    "redundant": "the data cannot tell it apart from other terms of the model",
    "separation": "the data are separated",
}


@dataclass(frozen=True)
class _Answer:
    """The bold sentence, then sentences of detail or a list of (name, text)."""

    lead: str
    details: Sequence[str] = ()
    items: Sequence[tuple[str, str]] = ()

    def markdown(self) -> list[str]:
        items = "\n".join(f"- {strong(name)}{escape(text)}" for name, text in self.items)
        return [strong(self.lead), items, escape(" ".join(filter(None, self.details)))]


def withheld(document: Document, words: Words, status: str) -> None:
    document.heading("Summary")
    if status == "disagrees":
        document.add(strong("The cross-check disagrees, so this report withholds its answer."))
        document.say(
            "Two computations of the same model gave different results, so at least one is wrong; the appendix shows "
            "where. Centre and rescale extreme predictors and try again. If they still disagree, report it as a fault."
        )
    else:
        document.add(strong("The fit did not converge, so this report withholds its answer."))
    document.say(*_facts(words, status))


def summary(document: Document, results: Results, performance: Performance, status: str, doubts: str) -> None:
    for room in range(_MOST_VARIABLES, -1, -1):  # the less room, the fewer names and details
        facts = escape(" ".join(filter(None, [*_facts(results.words, status), doubts if room else ""])))
        paragraphs = [*_answer(results, performance, room).markdown(), facts]
        if len(" ".join(paragraphs).split()) < MOST_WORDS:
            break
    document.heading("Summary")
    for paragraph in paragraphs:
        document.add(paragraph)


def _answer(results: Results, performance: Performance, room: int) -> _Answer:
    exposure = results.request.exposure
    if exposure is not None and (refused := _inestimable(results, exposure)):
        return refused
    if results.request.predicts:
        return _prediction(results, performance, room)
    return _each_variable(results, room) if exposure is None else _exposure(results, exposure, room)


def _facts(words: Words, status: str) -> list[str]:
    model = words.model
    totals, read = model.totals, model.design.attrition.read
    rows = f"All {counted(model.nobs, words.unit)} were analysed"
    if round(read) != model.nobs:
        rows = f"Of {counted(read, words.unit)}, {count(model.nobs)} were analysed"
    events = totals.outcomes[0]
    if model.options.design:
        rows += f": {counted(events, 'case')} and {counted(model.nobs - events, 'control')}"
    elif model.outcome.binary:
        share = f"{percent(totals.means[0])}%{', weighted' * bool(model.options.weights)}"
        rows += f"; {count(events)} ({share}) {'were events' if model.outcome.trials else f'had {words.event}'}"
    elif model.family == "poisson" and float(events).is_integer():
        rows += f", with a total count of {count(events)}"
    corrected = f"Risks assume a prevalence of {prevalence(words)}." * bool(prevalence(words))
    titles = [notices.title(each).lower() for each in notices.of_severity(words, "warning")]
    cautions = f"See the caution{'s' * (len(titles) > 1)} below ({series(dict.fromkeys(titles), 3)})." * bool(titles)
    return [f"{rows}.", corrected, _STATUS.get(status, ""), cautions]


def _prediction(results: Results, performance: Performance, room: int) -> _Answer:
    words, (lead, *details) = results.words, performance.lead()
    size = len(words.variables)
    named = words.names(words.variables) if size <= 2 * room else counted(size, "variable")
    return _Answer(lead, [*details, f"The model uses {named or 'no predictors'}."])


def _change(estimate: Estimate, measure: Measure) -> str:
    """Such as "22.4 percentage points higher (95% CI 8.3 to 36.5)"."""
    write, (value, low, high) = (
        formats.writer(estimate, measure.style),
        (estimate[key] for key in ("estimate", "conf_low", "conf_high")),
    )
    if not math.isfinite(value):
        return formats.NOT_ESTIMABLE
    limits = f"{_CI}{write(min(abs(low), abs(high)))} to {write(max(abs(low), abs(high)))}"
    if spans(estimate, 0):
        limits = f"{_CI}{write(-low)} lower to {write(high)} higher"
    size = " ".join(filter(None, [write(abs(value)), measure.unit, "lower" if value < 0 else "higher"]))
    return f"{size} ({limits if has_limits(estimate) else 'no limits'})"


def _mean(estimate: Estimate, measure: Measure) -> str:
    if not math.isfinite(estimate["estimate"]):
        return formats.NOT_ESTIMABLE
    return formats.writer(estimate, measure.style)(estimate["estimate"]) + measure.suffix


def _exposure_lines(results: Results) -> list[Line]:
    return [line for block in results.exposure_blocks for line in block.compared]


def _is_averaged(compared: Compared | None) -> bool:
    return compared is not None and any(map(has_limits, compared.contrasts[..., 0].ravel()))


def _exposure(results: Results, exposure: str, room: int) -> _Answer:
    model, compared = results.model, results.overall
    partners = [interaction(results, exposure, each) for each in effects.partners(model, exposure)][: min(room, 2)]
    is_rate = model.family == "poisson" and model.options.offset
    if compared is None or (results.exposure_blocks and (is_rate or not _is_averaged(compared))):
        return _on_the_link(results, exposure, partners, room)
    few = len(model.outcome.levels) <= min(room, _MOST_VALUES) and len(compared.means.values) == 2
    if model.outcome.several and model.family != "ordinal" and few:
        return _every_category(results, compared, partners, room)
    return _standardised(results, compared, partners, room)


def _every_category(results: Results, compared: Compared, partners: list[str], room: int) -> _Answer:
    words, means, outcome = results.words, compared.means, results.model.outcome
    first, *rest = outcome.levels
    names = series([words.setting(outcome.name, first), *(words.level(outcome.name, each) for each in rest)])
    exposed, reference = (
        f"{series(_mean(each, words.mean) for each in means.estimates[0, :, j])} "
        + words.group(means.variable, means.values[j], again=not j)
        for j in (1, 0)
    )
    adjusted = standardised_for(words, words.others(means.variable), room)
    differences = series(with_limits(each, "percent") for each in compared.contrasts[0, :, 0, 0])
    details = [f"In percentage points, the differences (95% CI) were {differences}.", _overall(results, means.variable)]
    lead = f"The probabilities of {names} were {exposed}, against {reference}{adjusted}."
    return _Answer(lead, [*details, *partners, _ASSOCIATIONS])


def _inestimable(results: Results, exposure: str) -> _Answer | None:
    """The refusal of an answer, where no comparison of the exposure has an estimate."""
    words, lines = results.words, _exposure_lines(results)
    if not lines or any(formats.is_estimable(line.adjusted["estimate"], words.effect.style) for line in lines):
        return None
    if results.model.outcome.several and _is_averaged(results.overall):
        return None
    line, reason = lines[0], results.why_not(lines[0])
    if reason not in _REASONS:
        value = line.row.against if reason.endswith("reference") else line.row.value
        group = words.settings(({exposure: value} if words.levels(exposure) else {}) | line.row.where)
        reason = f"there are {reason.removesuffix(' in the reference')} for {group}"
    lead = f"The association of {words.name(exposure)} with {words.outcome} is not estimable"
    return _Answer(f"{lead}: {_REASONS.get(reason, reason)}.", ["This report therefore gives no answer for it."])


def _on_the_link(results: Results, exposure: str, partners: list[str], room: int) -> _Answer:
    """The answer where there are no standardised risks to give."""
    words, measure = results.words, results.words.effect
    adjusted = standardised_for(words, words.others(exposure), max(room, 1), "adjusted")
    every = _exposure_lines(results)
    lines = [line for line in every if formats.is_estimable(line.adjusted["estimate"], measure.style)] or every
    lacking = [line for line in every if line not in lines]
    if len(lines) <= max(min(room, _MOST_VALUES - 1), 1):
        text = f"was {_listed(words, lines, ' and ')}"
        details = [_BOTH_WAYS * all(spans(line.adjusted, measure.null) for line in lines)]
    else:
        ends = [end(lines, key=lambda line: round(line.adjusted["estimate"], 10)) for end in (min, max)]
        text = f"ranged from {_listed(words, ends, ' to ')}"
        if not room:
            text = f"{_range(lines, measure)} across the comparisons of {words.name(exposure)}"
        details = [_overall(results, exposure)]
    if lacking:
        details.append(f"Its other comparisons are not estimable ({results.why_not(lacking[0])}).")
    lead = f"The {measure.name} for {words.subject} {text}{adjusted}."
    return _Answer(lead, [*details, *partners, _ASSOCIATIONS])


def _listed(words: Words, lines: Sequence[Line], last: str) -> str:
    """Such as "2.75 (95% CI 1.05 to 7.23) for race = black and 2.88 (1.30 to 6.38) for other, each against white"."""
    variable, parts = lines[0].row.variable, []
    shared = len(lines) > 1 and len({line.row.against for line in lines}) == 1

    def against(line: Line) -> str:
        return "against " + words.group(variable, line.row.against, again=True).removeprefix("for ").removeprefix("at ")

    for place, line in enumerate(lines):
        estimate = with_limits(line.adjusted, words.effect.style, lead="" if place else _CI)
        group = words.group(variable, line.row.value, again=place > 0 and not words.is_flag(variable))
        where = f"where {words.settings(line.row.where)}" if line.row.where else ""
        parts.append(" ".join(filter(None, [estimate, group, "" if shared else against(line), where])))
    return last.join(filter(None, [", ".join(parts[:-1]), parts[-1]])) + f", each {against(lines[0])}" * shared


def _versus(words: Words, line: Line) -> str:
    """Such as "black against white", or "per 10 years"."""
    row = line.row
    text = line.label(words) if row.step else f"{line.label(words)} against {words.level(row.variable, row.against)}"
    return f"{text} where {words.settings(row.where)}" if row.where else text


def _range(lines: Sequence[Line], measure: Measure) -> str:
    found = [line.adjusted for line in lines if formats.is_estimable(line.adjusted["estimate"], measure.style)]
    if not found:
        return f"was {formats.NOT_ESTIMABLE}"
    ends = (each(found, key=lambda row: row["estimate"]) for each in (min, max))
    low, high = (formats.writer(row, measure.style)(row["estimate"]) for row in ends)
    where = " where estimable" * (len(found) < len(lines))
    return f"{f'ranged from {low} to {high}' if low != high else f'was {low}'}{measure.suffix}{where}"


def _overall(results: Results, variable: str) -> str:
    p = results.overall_p(variable)
    return "" if math.isnan(p) else f"Overall, {p_equals(p)} for {results.words.name(variable)}."


def _leading_outcome(differences: Sequence[Sequence[Estimate]]) -> int:
    """Of several outcomes, the one that differs most."""
    sizes = [max((abs(each["estimate"]) for each in own if has_limits(each)), default=-1) for own in differences]
    return len(sizes) - 1 - int(np.argmax(np.round(sizes, 10)[::-1]))


def _standardised(results: Results, compared: Compared, partners: list[str], room: int) -> _Answer:
    model, words, variable, values = results.model, results.words, compared.means.variable, compared.means.values
    highest = model.family == "ordinal" and any(map(has_limits, compared.contrasts[0, -1, :, 0]))
    outcome = -1 if highest else _leading_outcome(compared.contrasts[0, :, :, 0].tolist())
    means, contrasts = compared.means.estimates[0, outcome], compared.contrasts[0, outcome]
    subject, details = words.mean_of, []
    if model.outcome.several:
        subject = f"probability of {words.setting(model.outcome.name, model.outcome.levels[outcome])}"
        which = (
            "is the top of the scale"
            if highest
            else "is shown because it differs most, which exaggerates the difference"
        )
        details.append(f"Of the {len(model.outcome.levels)} categories, this one {which}.")
        details.append(_overall(results, variable) if len(values) == 2 and not highest else "")
    others = words.others(variable)
    adjusted = standardised_for(words, others, max(room, 1))

    def at(*places: int) -> list[str]:
        return [
            f"{_mean(means[j], words.mean)} {words.group(variable, values[j], again=j != places[0])}" for j in places
        ]

    if len(values) == 2:
        lead = f"The {subject} was {series(at(1, 0))}{adjusted}: {_change(contrasts[0, 0], words.difference)}."
        if contrasts.shape[1] > 1 and not model.outcome.several:
            details.append(f"The {words.ratio.name} was {with_limits(contrasts[0, 1], 'ratio')}.")
        details += [_odds_ratio(results, others, room), _BOTH_WAYS * spans(contrasts[0, 0], 0)]
        details.append(_by_group(results, outcome) if room > 2 else "")
    elif len(values) <= min(room, _MOST_VALUES):
        lead = f"The {subject} was {series(at(*range(len(values))))}{adjusted}."
        changes = (
            f"{_change(each[0], words.difference)} {words.group(variable, value, again=True)}"
            for value, each in zip(values[1:], contrasts)
        )
        first, *rest = changes
        rest = [each.replace(_CI, "").replace(POINTS, "points") for each in rest]
        details.append(f"Against {words.again(variable, values[0])}, it was {series([first, *rest])}.")
        details.append(_overall(results, variable))
    else:
        order = sorted(
            (j for j, mean in enumerate(means) if has_limits(mean)), key=lambda j: round(means[j]["estimate"], 10)
        )
        among = f" among the {len(values)} levels shown" * (len(values) < len(words.levels(variable)))
        among += " among the levels with limits" * (len(order) < len(values) and not among)
        lead = f"The {subject} ranged from {' to '.join(at(order[0], order[-1]))}{among}{adjusted}."
        details.append(_overall(results, variable))
    return _Answer(lead, [*details, *partners, _ASSOCIATIONS])


def _odds_ratio(results: Results, others: list[str], room: int) -> str:
    """The conditional odds ratio, where the model has just one for the exposure."""
    words, lines = results.words, _exposure_lines(results)
    if len(lines) != 1 or results.model.link != "logit" or not room:
        return ""
    which = ""
    if results.model.family == "ordinal":
        which = f" for a higher category ({ordering(words)})" if room > 3 else " for a higher category"
    if others:
        which += f" adjusted for {words.names(others) if len(others) <= min(room, 3) else 'the same variables'}"
    return f"The odds ratio{which} was {results.cell(lines[0], 'ratio')}."


def _by_group(results: Results, outcome: int) -> str:
    """The difference in each of a few subgroups."""
    if len(results.subgroups) != 1 or len((compared := results.subgroups[0]).means.groups) >= _MOST_VALUES:
        return ""
    words, by = results.words, str(compared.means.by)
    parts = (
        f"{with_limits(each[outcome, 0, 0], words.difference.style)} {words.group(by, group, again=place > 0)}"
        for place, (group, each) in enumerate(zip(compared.means.groups, compared.contrasts))
    )
    return f"{f'In {words.difference.unit}, the' if words.difference.unit else 'The'} difference was {series(parts)}."


def _each_variable(results: Results, room: int) -> _Answer:
    model, words = results.model, results.words
    if not words.variables:
        return _Answer(_without_predictors(words))
    # Link scales that nobody can read, and ratios against a baseline outcome, give way to differences in probability.
    marginal = not results.blocks or model.link in ("probit", "cloglog") or results.blocks[0].outcome is not None
    measure, blocks = (words.difference, results.marginal) if marginal else (words.effect, results.blocks)
    names = words.variables[: max(room, 1)]
    chosen = [_lines_of([block for block in blocks if block.variable == name]) for name in names]
    items = [(words.heading(name), _item(results, own, measure)) for name, own in zip(names, chosen)]
    subject = f"{measure.plural} for {words.subject}"
    if marginal and model.outcome.several:
        subject = f"differences in the probability of the category of {words.outcome} that differs most"
    unit = f", in {measure.unit}" if measure.unit else ""
    adjusted = f", each adjusted for {the_others(words)}" * (len(words.variables) > 1)
    rest = words.variables[len(names) :]
    also = f"The model also holds {words.names(rest) if len(rest) <= room else counted(len(rest), 'more variable')}."
    listed = [line for _, lines in chosen if len(lines) <= 2 for line in lines]
    both = f"Where limits span {measure.null:g}, the data fit both directions."
    details = [also * bool(rest), both * any(spans(line.adjusted, measure.null) for line in listed), _ASSOCIATIONS]
    return _Answer(f"{capital(subject)}{unit}{adjusted} (95% CI):", details, items)


def _lines_of(blocks: list[Block]) -> tuple[Block, list[Line]]:
    """A variable's comparisons, for the outcome that differs most where there are several."""
    blocks = [block for block in blocks if block.second and not block.where] or blocks
    compared = [block.compared for block in blocks]
    if blocks[0].outcome is None:
        return blocks[0], [line for lines in compared for line in lines]
    outcome = _leading_outcome([[line.adjusted for line in lines] for lines in compared])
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
    span = _range(lines, replace(measure, unit="")).removeprefix("ranged ").removeprefix("was ")
    depending = f", depending on {words.names(block.where)}" * bool(block.where)
    return f", {what}: {span}{outcome}{depending}{tested}"


def _without_predictors(words: Words) -> str:
    model = words.model
    if model.outcome.several:
        top = int(np.argmax(model.totals.means))
        setting = words.setting(model.outcome.name, model.outcome.levels[top])
        return f"The commonest outcome was {setting}, at {percent(model.totals.means[top])}%."
    if not words.has_risks or model.options.offset:
        return "The model has no predictors, so there is nothing to compare."
    (estimate,) = records(inference.predictions(model, pd.DataFrame(index=[0])), 1)
    return f"The {words.mean_of} was {with_limits(estimate, words.mean.style, unit=words.mean.suffix, lead=_CI)}."
