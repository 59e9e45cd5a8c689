"""The tests and standardised means that a report prints, as claims for the cross-check to verify before it writes."""

import math
from collections.abc import Iterator

from analysis.crosscheck.claims import LIKELIHOOD_RATIO, Claim, Unchecked
from analysis.crosscheck.published import NO_SEPARATE_SLOPES, OVERALL, claims_of_means, claims_of_test
from analysis.diagnostics.assumptions import EqualSlopes, Linearity
from analysis.messages import Message, Name
from analysis.model.mixed.mixed_model import MixedModel
from analysis.reporting.results import Results

_OF_ANOTHER_FIT = Message("They were not tested on the pooled fit.")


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
