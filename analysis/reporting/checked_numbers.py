"""The tests and standardised means that a report prints, as claims for the cross-check to verify before it writes."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from analysis.crosscheck.claims import (
    F_STATISTIC,
    LIKELIHOOD_RATIO,
    STANDARDISED_DIFFERENCE,
    STANDARDISED_LOG_RATIO,
    STANDARDISED_MEAN,
    Claim,
    Unchecked,
)
from analysis.crosscheck.comparisons import Comparison
from analysis.crosscheck.published import NO_SEPARATE_SLOPES, OVERALL, claims_of_means, claims_of_test
from analysis.crosscheck.verdict import CrossCheck, check_claims
from analysis.diagnostics.assumptions import EqualSlopes, Linearity
from analysis.messages import Joined, Message, Name
from analysis.model.mixed.mixed_model import MixedModel
from analysis.presentation.subgroup_lines import SubgroupLines
from analysis.reporting.results import Results

_OF_ANOTHER_FIT = Message("They were not tested on the pooled fit.")

_OF_SUBGROUPS = (LIKELIHOOD_RATIO, F_STATISTIC, STANDARDISED_DIFFERENCE, STANDARDISED_LOG_RATIO)


def check_report(results: Results) -> CrossCheck:
    """The cross-check of the model, and of each further one from which subgroups come."""
    check = check_claims(results.model, claims_of(results))
    if check.status != "agrees":
        return check
    for variable in results.subgroup_lines:
        comparisons, unchecked = _check_subgroups(variable)
        check = replace(check, comparisons=(*check.comparisons, *comparisons), unchecked=(*check.unchecked, *unchecked))
    return check


def _check_subgroups(variable: SubgroupLines) -> tuple[Sequence[Comparison], Sequence[Unchecked]]:
    """The model's coefficients are not published, so they are listed only where they disagree."""
    part = variable.part
    crossed = variable.words.crossed([variable.exposure, part.variable])
    claims = [
        *claims_of_means(part.model, part.comparisons, variable.exposure, part.variable),
        *claims_of_test(part.model, crossed, part.test),
    ]
    check = check_claims(part.model, claims)
    if check.status == "not checkable":
        label = Message("the subgroups of {name}", name=Name(part.variable))
        reason = Joined(check.sentences)
        return [], [Unchecked(STANDARDISED_MEAN, label, reason), Unchecked(LIKELIHOOD_RATIO, crossed, reason)]
    return [each for each in check.comparisons if each.quantity in _OF_SUBGROUPS or not each.agrees], check.unchecked


def claims_of(results: Results) -> Iterator[Claim | Unchecked]:
    """The most important come first. Each is computed only when it is asked for, so none is if the fit itself fails."""
    model = results.model
    for compared in results.standardised:
        means = compared.means
        yield from claims_of_means(model, means.answer, means.variable, means.by)
        yield from claims_of_means(model, compared.answer, means.variable, means.by)

    if isinstance(model, MixedModel) and model.group_sd > 0:
        reason = Message("Of the groups, only their standard deviation is computed a second way.")
        yield Unchecked("groups", Message("the estimates for low, high and single groups"), reason)

    statistics = results.statistics
    if not math.isnan(statistics.values.get("lr_p_value", 0.0)):  # The appendix leaves out one that is no test.
        yield from claims_of_test(model, OVERALL, statistics.against_null)
    for variable in sorted(results.variable_tests, key=lambda name: name != results.request.exposure):
        yield from claims_of_test(model, Name(variable), results.variable_tests[variable])
    for pair in results.interactions:
        yield from claims_of_test(model, results.words.crossed(pair), results.interaction_tests.get(frozenset(pair)))
    if results.for_checks is not results:
        yield Unchecked(LIKELIHOOD_RATIO, Message("the assumptions"), _OF_ANOTHER_FIT)
        return
    for variable, linearity in results.assumptions.linearity.items():
        if isinstance(linearity, Linearity):
            label = Message("linearity of {variable}", variable=Name(variable))
            yield from claims_of_test(model, label, linearity.test)
    if isinstance(results.assumptions.equal_slopes, EqualSlopes):
        yield Unchecked(LIKELIHOOD_RATIO, Message("equal slopes at every threshold"), NO_SEPARATE_SLOPES)
