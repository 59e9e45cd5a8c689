"""The answer of a report with an exposure: its standardised comparison where there is one, or else its ratio."""

import math
from collections.abc import Sequence

from analysis import effects
from analysis.families.base import MeanKind
from analysis.families.links import EffectScale
from analysis.presentation import formats
from analysis.presentation.formats import CI, p_equals, with_limits
from analysis.presentation.labels import POINTS, Measure, series
from analysis.presentation.reading_order import Estimate, Line
from analysis.reporting.results import Compared, Results, has_limits, spans
from analysis.reporting.sections.comparison import interaction
from analysis.reporting.sections.summary.answers import ASSOCIATIONS, Answer, leading_outcome, range_of

_MOST_VALUES = 4  # of an exposure, that a sentence can hold
_BOTH_WAYS = "The data fit both directions."
_REASONS = {
    "redundant": "the data cannot tell it apart from other terms of the model",
    "separation": "the data are separated",
}


def inestimable(results: Results, exposure: str) -> Answer | None:
    """The refusal of an answer, where no comparison of the exposure has an estimate."""
    words, lines = results.words, _exposure_lines(results)
    if not lines or any(formats.is_estimable(line.adjusted["estimate"], words.effect.style) for line in lines):
        return None
    if results.model.outcome.is_multiclass and _is_averaged(results.overall):
        return None
    line, reason = lines[0], results.why_not(lines[0])
    if reason not in _REASONS:
        value = line.row.against if reason.endswith("reference") else line.row.value
        group = words.settings(({exposure: value} if words.levels(exposure) else {}) | line.row.where)
        reason = f"there are {reason.removesuffix(' in the reference')} for {group}"
    lead = f"The association of {words.name(exposure)} with {words.outcome} is not estimable"
    return Answer(f"{lead}: {_REASONS.get(reason, reason)}.", ["This report therefore gives no answer for it."])


def about_exposure(results: Results, exposure: str, room: int) -> Answer:
    model, compared = results.model, results.overall
    partners = [interaction(results, exposure, each) for each in effects.partners(model, exposure)][: min(room, 2)]
    is_rate = model.family.mean_kind is MeanKind.COUNT and model.options.offset
    if compared is None or (results.exposure_blocks and (is_rate or not _is_averaged(compared))):
        return _on_the_link(results, exposure, partners, room)
    few = len(model.outcome.levels) <= min(room, _MOST_VALUES) and len(compared.means.values) == 2
    if model.outcome.is_multiclass and not model.family.is_ordinal and few:
        return _every_category(results, compared, partners, room)
    return _standardised(results, compared, partners, room)


def _exposure_lines(results: Results) -> list[Line]:
    return [line for block in results.exposure_blocks for line in block.compared]


def _is_averaged(compared: Compared | None) -> bool:
    return compared is not None and any(map(has_limits, compared.contrasts[..., 0].ravel()))


def _change(estimate: Estimate, measure: Measure) -> str:
    """Such as "22.4 percentage points higher (95% CI 8.3 to 36.5)"."""
    write, (value, low, high) = (
        formats.writer(estimate, measure.style),
        (estimate[key] for key in ("estimate", "conf_low", "conf_high")),
    )
    if not math.isfinite(value):
        return formats.NOT_ESTIMABLE
    limits = f"{CI}{write(min(abs(low), abs(high)))} to {write(max(abs(low), abs(high)))}"
    if spans(estimate, 0):
        limits = f"{CI}{write(-low)} lower to {write(high)} higher"
    size = " ".join(filter(None, [write(abs(value)), measure.unit, "lower" if value < 0 else "higher"]))
    return f"{size} ({limits if has_limits(estimate) else 'no limits'})"


def _mean(estimate: Estimate, measure: Measure) -> str:
    if not math.isfinite(estimate["estimate"]):
        return formats.NOT_ESTIMABLE
    return formats.writer(estimate, measure.style)(estimate["estimate"]) + measure.suffix


def _overall(results: Results, variable: str) -> str:
    p = results.overall_p(variable)
    return "" if math.isnan(p) else f"Overall, {p_equals(p)} for {results.words.name(variable)}."


def _every_category(results: Results, compared: Compared, partners: list[str], room: int) -> Answer:
    words, means, outcome = results.words, compared.means, results.model.outcome
    first, *rest = outcome.levels
    names = series([words.setting(outcome.name, first), *(words.level(outcome.name, each) for each in rest)])
    exposed, reference = (
        f"{series(_mean(each, words.mean) for each in means.estimates[0, :, j])} "
        + words.group(means.variable, means.values[j], again=not j)
        for j in (1, 0)
    )
    adjusted = words.standardised_for(words.others(means.variable), room)
    differences = series(with_limits(each, "percent") for each in compared.contrasts[0, :, 0, 0])
    details = [f"In percentage points, the differences (95% CI) were {differences}.", _overall(results, means.variable)]
    lead = f"The probabilities of {names} were {exposed}, against {reference}{adjusted}."
    return Answer(lead, [*details, *partners, ASSOCIATIONS])


def _on_the_link(results: Results, exposure: str, partners: list[str], room: int) -> Answer:
    """The answer where there are no standardised risks to give."""
    words, measure = results.words, results.words.effect
    adjusted = words.standardised_for(words.others(exposure), max(room, 1), "adjusted")
    every = _exposure_lines(results)
    lines = [line for line in every if formats.is_estimable(line.adjusted["estimate"], measure.style)] or every
    lacking = [line for line in every if line not in lines]
    if len(lines) <= max(min(room, _MOST_VALUES - 1), 1):
        text = f"was {_listed(results, lines, ' and ')}"
        details = [_BOTH_WAYS * all(spans(line.adjusted, measure.null) for line in lines)]
    else:
        ends = [end(lines, key=lambda line: round(line.adjusted["estimate"], 10)) for end in (min, max)]
        text = f"ranged from {_listed(results, ends, ' to ')}"
        if not room:
            text = f"{range_of(lines, measure)} across the comparisons of {words.name(exposure)}"
        details = [_overall(results, exposure)]
    if lacking:
        details.append(f"Its other comparisons are not estimable ({results.why_not(lacking[0])}).")
    lead = f"The {measure.name} for {words.subject} {text}{adjusted}."
    return Answer(lead, [*details, *partners, ASSOCIATIONS])


def _listed(results: Results, lines: Sequence[Line], last: str) -> str:
    """Such as "2.75 (95% CI 1.05 to 7.23) for race = black and 2.88 (1.30 to 6.38) for other, each against white"."""
    words, variable, parts = results.words, lines[0].row.variable, []
    outcomes = {line: block.outcome for block in results.exposure_blocks for line in block.lines}
    shared = len(lines) > 1 and len({line.row.against for line in lines}) == 1

    def against(line: Line) -> str:
        return "against " + words.group(variable, line.row.against, again=True).removeprefix("for ").removeprefix("at ")

    for place, line in enumerate(lines):
        estimate = with_limits(line.adjusted, words.effect.style, lead="" if place else CI)
        group = words.group(variable, line.row.value, again=place > 0 and not words.is_flag(variable))
        where = f"where {words.settings(line.row.where)}" if line.row.where else ""
        outcome = "" if outcomes[line] is None else f"({words.equation(outcomes[line])})"
        parts.append(" ".join(filter(None, [estimate, group, "" if shared else against(line), where, outcome])))
    return last.join(filter(None, [", ".join(parts[:-1]), parts[-1]])) + f", each {against(lines[0])}" * shared


def _standardised(results: Results, compared: Compared, partners: list[str], room: int) -> Answer:
    model, words, variable, values = results.model, results.words, compared.means.variable, compared.means.values
    highest = model.family.is_ordinal and any(map(has_limits, compared.contrasts[0, -1, :, 0]))
    outcome = -1 if highest else leading_outcome(compared.contrasts[0, :, :, 0].tolist())
    means, contrasts = compared.means.estimates[0, outcome], compared.contrasts[0, outcome]
    subject, details = words.mean_of, []
    if model.outcome.is_multiclass:
        subject = f"probability of {words.setting(model.outcome.name, model.outcome.levels[outcome])}"
        which = (
            "is the top of the scale"
            if highest
            else "is shown because it differs most, which exaggerates the difference"
        )
        details.append(f"Of the {len(model.outcome.levels)} categories, this one {which}.")
        details.append(_overall(results, variable) if len(values) == 2 and not highest else "")
    others = words.others(variable)
    adjusted = words.standardised_for(others, max(room, 1))

    def at(*places: int) -> list[str]:
        return [
            f"{_mean(means[j], words.mean)} {words.group(variable, values[j], again=j != places[0])}" for j in places
        ]

    if len(values) == 2:
        lead = f"The {subject} was {series(at(1, 0))}{adjusted}: {_change(contrasts[0, 0], words.difference)}."
        if contrasts.shape[1] > 1 and not model.outcome.is_multiclass:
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
        rest = [each.replace(CI, "").replace(POINTS, "points") for each in rest]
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
    return Answer(lead, [*details, *partners, ASSOCIATIONS])


def _odds_ratio(results: Results, others: list[str], room: int) -> str:
    """The conditional odds ratio, where the model has just one for the exposure."""
    words, lines = results.words, _exposure_lines(results)
    if len(lines) != 1 or results.model.link.effect_scale is not EffectScale.LOG_ODDS or not room:
        return ""
    which = ""
    if results.model.family.is_ordinal:
        which = f" for a higher category ({words.ordering})" if room > 3 else " for a higher category"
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
