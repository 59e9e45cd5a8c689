"""What the sections say of a random intercept. Each function gives no sentence for a fit without one."""

from analysis.families.base import MeanKind
from analysis.families.links import EffectScale
from analysis.messages import Message, Name, Term, Text
from analysis.model.mixed.mixed_model import MixedModel
from analysis.model.model import Model
from analysis.plot.group_chart import MOST_DRAWN_GROUPS, group_effects_chart
from analysis.presentation import formats
from analysis.presentation.logged_outcome import unlogged
from analysis.presentation.wording.vocabulary import Words
from analysis.reporting.page import Page
from analysis.reporting.results import Results


def _has_two_kinds_of_effect(model: Model) -> bool:
    """Differences and ratios of means are the same within a group as in the population. Other measures are not."""
    is_collapsible = model.link.effect_scale in (EffectScale.MEAN, EffectScale.LOG_MEAN)
    return isinstance(model, MixedModel) and model.group_sd > 0 and not is_collapsible


def in_summary(words: Words) -> list[Text]:
    model = words.model
    if not isinstance(model, MixedModel):
        return []
    sentences: list[Text] = []
    if _has_two_kinds_of_effect(model) and words.variables and model.link.effect_scale.is_ratio:
        sentences.append(
            Message("Odds ratios are within a group, and {means} average over groups.", means=words.mean.plural)
        )
    return sentences


def in_data(model: Model) -> Text | None:
    if not isinstance(model, MixedModel):
        return None
    sizes = model.grouping.sizes
    fields = {"count": len(sizes), "name": Name(model.grouping.column), "least": sizes.min(), "most": sizes.max()}
    if sizes.min() == sizes.max():
        return Message("They form {count:,} groups by {name}, with {most:,.0f} in each.", **fields)
    return Message("They form {count:,} groups by {name}, with {least:,.0f} to {most:,.0f} in each.", **fields)


def in_comparison(words: Words) -> Text | None:
    if not isinstance(words.model, MixedModel):
        return None
    return Message(
        "These {means} average over the variation between groups, so they and their comparisons are the population's.",
        means=words.mean.plural,
    )


def in_associations(words: Words) -> Text | None:
    if not _has_two_kinds_of_effect(words.model):
        return None
    return Message(
        "Every {measure} here is within a group: it compares {subjects} whose groups have the same intercept. It is "
        "usually farther from no difference than the population's, which the standardised {means} give.",
        measure=words.effect.name,
        subjects=words.subjects,
        means=words.mean.plural,
    )


def in_methods(model: MixedModel) -> list[Text]:
    intercept = Message(
        "Each value of {name} had a normally distributed random intercept.", name=Name(model.grouping.column)
    )
    if model.family.is_least_squares:
        return [intercept, Message("Estimation was by REML, and likelihoods were compared at their ordinary maxima.")]
    return [intercept, Message("Estimation was by maximum likelihood, with adaptive quadrature.")]


def in_appendix(model: Model) -> Text | None:
    if not isinstance(model, MixedModel):
        return None
    return Message(
        "That is for a group whose intercept is 0. A known group adds its own, and for any other the prediction is "
        "averaged over a normal intercept with the standard deviation {sd}.",
        sd=formats.number(model.group_sd, 5),
    )


def variation(page: Page, results: Results) -> None:
    """The section Variation between groups."""
    model = results.model
    if not isinstance(model, MixedModel):
        return
    name = Name(model.grouping.column)
    page.heading(Message("Variation between groups"))
    if model.group_sd == 0:
        page.say(Message("The groups by {name} differ no more than chance would make them.", name=name))
        return
    page.say(_low_and_high(results), _correlation(model))
    subject = Message("Each group by {name} against a typical one", name=name)
    caption: list[Text] = [
        results.words.figure_caption(subject),
        Message("A group with little information is drawn towards the typical one."),
    ]
    if len(model.grouping.levels) > MOST_DRAWN_GROUPS:
        caption.append(Message("Only {count} groups are drawn, at even steps of rank.", count=MOST_DRAWN_GROUPS))
    page.figure("groups", group_effects_chart(results.words, results.group_effects), caption, subject)


def _low_and_high(results: Results) -> Text:
    words = results.words
    found = results.range_of_groups
    mean: Text = words.mean_of
    if words.model.outcome.is_multiclass:
        mean = Message("{mean} of {category}", mean=words.mean.name, category=words.category(found.outcome))
    write = formats.percent if words.mean.is_percentage else lambda value: formats.number(value * words.mean.scale)
    return Message(
        "For the same {subjects}, the model puts the {mean} at {low} in a low group and {high} in a high one. One "
        "group in ten is lower than the first, and one in ten higher than the second.",
        subjects=words.subjects,
        mean=mean,
        low=words.mean.with_unit(write(unlogged(words.model, found.low))),
        high=words.mean.with_unit(write(unlogged(words.model, found.high))),
    )


def _correlation(model: MixedModel) -> Text:
    fields = {"share": formats.percent(model.icc), "sd": formats.number(model.group_sd), "link": Term(model.link.name)}
    if model.family.is_least_squares:
        return Message(
            "Of the variation that the predictors leave, {share}% lies between groups (the intraclass correlation). "
            "Their standard deviation is {sd}.",
            **fields,
        )
    if model.family.mean_kind is MeanKind.COUNT:
        return Message(
            "At the mean count, {share}% of the variation that the predictors leave lies between groups (the "
            "intraclass correlation). Their standard deviation is {sd} on the log scale.",
            **fields,
        )
    return Message(
        "On the {link} scale the groups have a standard deviation of {sd}, and account for {share}% of the variation "
        "that the predictors leave (the intraclass correlation).",
        **fields,
    )
