"""What a fit with a random intercept notices about its groups."""

from collections.abc import Iterator

from analysis.findings import Finding, Topic
from analysis.messages import Message, Name
from analysis.model.findings.variance import dispersion, overdispersion_finding
from analysis.model.mixed.mixed_model import MixedModel

ZERO_VARIANCE = Topic("zero-variance", Message("No variation between groups"))
FEW_GROUPS = Topic("few-groups", Message("Few groups"))

_ENOUGH_GROUPS = 10  # the fewest with which the limits are known to hold
_TOO_FEW_GROUPS = 5


def zero_variance(model: MixedModel) -> Iterator[Finding]:
    if model.group_sd == 0:
        statement = Message(
            "The values of {column} differ no more than chance would make them, so the standard deviation between "
            "groups is estimated as 0, and the estimates are those of a model without the random intercept.",
            column=Name(model.grouping.column),
        )
        remedy = Message("Keep the random intercept: the limits still allow for the number of groups.")
        yield ZERO_VARIANCE.found(statement, remedy, terms=(model.grouping.column,), serious=False)


def few_groups(model: MixedModel) -> Iterator[Finding]:
    groups = len(model.grouping.levels)
    if groups < _ENOUGH_GROUPS:
        statement = Message(
            "{column} has only {groups} values, so the variation between groups is poorly known, and the limits of "
            "means and of comparisons between groups are rough.",
            column=Name(model.grouping.column),
            groups=groups,
        )
        remedy = Message("If only these very groups matter, enter them as an ordinary factor with C().")
        yield FEW_GROUPS.found(statement, remedy, terms=(model.grouping.column,), serious=groups < _TOO_FEW_GROUPS)


def overdispersed(model: MixedModel) -> Iterator[Finding]:
    remedy = Message("For comparisons within groups, leave the random intercept out and use {cluster=}.")
    yield from overdispersion_finding(model, dispersion(model), remedy)
