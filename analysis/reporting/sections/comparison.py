"""The section Main comparison: the exposure's standardised risks, overall and in subgroups."""

import itertools
import math

from analysis import effects
from analysis.plot import estimate_charts as charts
from analysis.presentation.formats import p_equals, p_value, ratio, with_limits
from analysis.presentation.labels import capital
from analysis.presentation.reading_order import records
from analysis.reporting.output.document import Document
from analysis.reporting.output.markdown import escape, strong
from analysis.reporting.results import Compared, Results
from analysis.reporting.sections.associations import at_offsets, column, effects_table, no_limits

_MOST_BLOCKS = 24  # of groups and outcomes in one table


def main_comparison(document: Document, results: Results) -> None:
    exposure, words = results.request.exposure, results.words
    if exposure is None:
        return
    document.heading("Main comparison")
    values = (
        results.overall.means.values
        if results.overall
        else [each.row.value for each in results.exposure_blocks[0].lines]
    )
    if not words.levels(exposure) and results.request.values is None:
        low, high = (words.level(exposure, each) for each in (values[0], values[-1]))
        ends = "the quartiles" if len(effects.quartiles(words.model, exposure)) > 2 else "two values"
        document.say(f"The comparison is between {ends} of {words.name(exposure)}, {high} against {low}.")
    if results.overall is not None:
        _standardised(document, results, results.overall)
        document.say(*_reading(results, results.overall), _adjustment(results, results.overall))
    for compared in results.subgroups:
        _standardised(document, results, compared)
    partners = effects.partners(words.model, exposure)
    if results.exposure_blocks and (results.overall is None or not all(map(words.levels, partners))):
        effects_table(document, results, results.exposure_blocks)
    if results.overall is None:
        adjusted = f"The adjustment is for {words.names(words.others(exposure), 10)}." * bool(words.others(exposure))
        document.say(adjusted, "The rows were sampled by outcome, so they show odds ratios and no risks.")
    document.say(*(interaction(results, exposure, partner) for partner in partners), _imposed(results, partners))


def _standardised(document: Document, results: Results, compared: Compared) -> None:
    words, means = results.words, compared.means
    measures = [words.difference, words.ratio][: compared.contrasts.shape[-1]]
    others = [name for name in words.others(means.variable) if name != means.by]
    header = [escape(words.heading(means.variable)), column(words.mean, "standardised" * bool(others))]
    header += [*map(column, measures), "p"]
    rows = []
    parts = list(itertools.product(means.shown_groups(words.model), range(means.estimates.shape[1])))
    for group, outcome in parts[:_MOST_BLOCKS]:
        rows += [[strong(heading)]] if (heading := means.heading(words, group, outcome)) else []
        for place, (value, mean) in enumerate(zip(means.values, means.estimates[group, outcome])):
            cells = ["reference"] * len(measures)
            if place:
                contrasts = compared.contrasts[group, outcome, place - 1]
                cells = [with_limits(each, measure.style) for each, measure in zip(contrasts, measures)]
                cells.append(p_value(contrasts[0]["p_value"]))
            rows.append([escape(words.level(means.variable, value)), with_limits(mean, words.mean.style), *cells])
    if left_out := means.estimates[..., 0].size - len(parts[:_MOST_BLOCKS]):
        rows.append([f"*{left_out:,} more groups*"])
    if results.request.values is None and (hidden := len(words.levels(means.variable)) - len(means.values)) > 0:
        rows.append([f"*{hidden:,} rarer levels*"])
    within = f" within each group of {words.name(means.by)}" if means.by else ""
    subject = f"{words.mean_of} by {words.name(means.variable)}{within}{words.standardised_for(others)}"
    document.table(
        escape(f"{capital(subject)}." + " The p-value is that of the difference." * (len(measures) > 1)), header, rows
    )
    if means.by is not None:
        document.say(no_limits(means.estimates.ravel()))
    if compared is next(iter(results.subgroups), results.overall):
        chart = charts.means_chart(words, means)
        document.figure("comparison", chart.detached, escape(f"{capital(subject)}, with 95% limits."), capital(subject))


def _reading(results: Results, compared: Compared) -> list[str]:
    words, means = results.words, compared.means
    population = (
        "the population at the stated prevalence" if results.model.options.case_control else f"all {words.unit}s"
    )
    return [
        f"A standardised {words.mean.name} is the model's average prediction for {population} with "
        f"{words.name(means.variable)} set to that value and the other variables as observed."
        * bool(words.others(means.variable)),
        at_offsets(words),
        no_limits(means.estimates.ravel()),
    ]


def _adjustment(results: Results, compared: Compared) -> str:
    """One sentence on the crude against the adjusted odds ratio, for the first comparison that has both."""
    model, words, means = results.model, results.words, compared.means
    others = words.others(means.variable)
    if not others or effects.explain_adjustment.refusal(model):
        return ""
    table = effects.explain_adjustment(model, means.variable, means.values)
    for value, quantities in zip(means.values[1:], records(table, len(means.values) - 1, -1)):
        crude, marginal, conditional = (each["estimate"] for each in quantities[:3])
        if all(abs(each) < 700 for each in (crude, marginal, conditional)):
            against = f"{words.setting(means.variable, value)} against {words.level(means.variable, means.values[0])}"
            averaged = " on average" * bool(effects.partners(model, means.variable))
            return (
                f"{f'For {against}, the' if len(means.values) > 2 else 'The'} crude odds ratio was "
                f"{ratio(math.exp(crude))}, the marginal one (from the standardised risks) {ratio(math.exp(marginal))} "
                f"and the conditional one (the adjusted odds ratio{averaged}) {ratio(math.exp(conditional))}: the "
                f"first step is confounding by {words.names(others, 5)}, and the second is noncollapsibility, which "
                "odds ratios show even without confounding."
            )
    return ""


def interaction(results: Results, exposure: str, partner: str) -> str:
    p, words = results.interaction_p(exposure, partner), results.words
    if math.isnan(p):
        return f"The comparison depends on {words.name(partner)}."
    test = f"{p_equals(p)} for the interaction"
    return f"The model lets the {words.effect.name} vary with {words.name(partner)} ({test})."


def _imposed(results: Results, partners: list[str]) -> str:
    by, words = results.request.by, results.words
    if by is None or by in partners:
        return ""
    return (
        f"The model has no interaction with {words.name(by)}, so it assumes one {words.effect.name} in all its "
        "groups; the table is no test of that."
    )
