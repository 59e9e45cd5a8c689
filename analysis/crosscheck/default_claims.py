"""What `cross_check` verifies beside the coefficients, when no report says what it will publish."""

from analysis.crosscheck.claims import Claim, LikelihoodRatio
from analysis.model.model import FittedModel
from analysis.model.refitting import refit
from analysis.model.requirements import LIKELIHOOD_TESTS


def default_claims(model: FittedModel) -> list[Claim]:
    has_constant = model.problem.constant is not None or () in model.design.coding.terms
    has_null_model = has_constant and model.design.factors
    if model.options.firth or not LIKELIHOOD_TESTS.are_met(model) or not has_null_model:
        return []
    null = refit(model, model.design.with_terms([()]))
    return [LikelihoodRatio("", 2 * (model.llf - null.llf), null.design, model.design)]
