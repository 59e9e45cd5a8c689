"""Which question applies to which kind of fit. Refusals and the report's choice of sections both read this table."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Any, TypeVar, cast

from analysis.engines.boundary import is_bounded
from analysis.errors import AnalysisError
from analysis.rows.threads import computing

if TYPE_CHECKING:
    from analysis.model.fitted import Fit

Function = TypeVar("Function", bound=Callable[..., Any])

# A trait of a fit: how to tell, and why it stands in the way.
_TRAITS: dict[str, tuple[Callable[[Fit], Any], str]] = {
    "case-control": (
        lambda m: m.options.case_control and m.correction is None,
        "it depends on absolute risk, which a case-control sample does not show. Give the population's prevalence "
        "to correct_for_prevalence (--prevalence) first",
    ),
    "sampled by outcome": (lambda m: m.options.case_control, "the rows were sampled by outcome, not from a population"),
    "weights": (lambda m: m.options.weights, "sampling weights give no true likelihood. Use Wald tests and limits"),
    "robust": (
        lambda m: m.covariance.kind != "model",
        "it rests on the likelihood, which ignores the robust or clustered errors of this fit. Use Wald tests and "
        'limits (wald_test, anova), or refit with cov="model"',
    ),
    "ridge": (lambda m: m.options.ridge, "it does not hold under a ridge penalty. Refit without ridge="),
    "firth": (lambda m: m.options.firth, "it does not hold under Firth's penalty. Refit without penalty="),
    "corrected": (
        lambda m: m.correction,
        "a corrected fit no longer maximises a likelihood. Ask the fit from before the correction",
    ),
    "recalibrated": (
        lambda m: m.correction and m.correction.prevalence is None,
        "a recalibrated fit only predicts. Ask the fit from before the recalibration",
    ),
    "one-vs-rest": (
        lambda m: m.family == "one-vs-rest",
        'separate logits have no joint likelihood. Use Wald tests, or family="multinomial"',
    ),
    "several": (lambda m: m.outcome.is_multiclass, "it needs a model with one linear predictor, not several outcomes"),
    "numeric": (
        lambda m: not m.outcome.levels and not m.outcome.trials,
        "the outcome is a number, which has no risk. Use level_means, level_contrasts or marginal_effects",
    ),
    "not binomial": (lambda m: m.family != "binomial", 'it needs an outcome with two values and family="binomial"'),
    "not categorical": (
        lambda m: m.family in ("gaussian", "poisson"),
        "it needs a binomial model, or one of several outcomes. See fit_statistics for this fit",
    ),
    "categorical": (
        lambda m: m.family not in ("gaussian", "poisson"),
        "it needs a gaussian or poisson model. See performance for this fit",
    ),
    "not logit": (lambda m: m.link != "logit", "it is about odds, so it needs the logit link. Refit without link="),
    "bounded link": (lambda m: is_bounded(m.problem), "it needs the logit, probit or cloglog link"),
    "gaussian": (lambda m: m.family == "gaussian", "least squares is unbiased at any sample size"),
    "not ordinal": (
        lambda m: m.family != "ordinal" or len(m.outcome.levels) < 3,
        "it needs an ordinal model of three or more outcomes",
    ),
    "partitioned": (
        lambda m: m.design.rows.partitioned,
        "it needs all the rows in one place, and these are the partitions of a Dask DataFrame. Fit a pandas "
        "DataFrame for it, such as data.sample(frac=0.01).compute()",
    ),
}

_LIKELIHOOD = ("corrected", "weights", "ridge", "one-vs-rest")
# The traits that rule out each question. One that is not listed applies to every fit.
_RULED_OUT_BY: dict[str, tuple[str, ...]] = {
    "AIC": (*_LIKELIHOOD, "firth"),
    "lr_test": (*_LIKELIHOOD, "robust"),
    "a profile interval": (*_LIKELIHOOD, "robust"),
    "anova": ("corrected",),
    "linearity_test": ("corrected",),
    "compare_codings": ("corrected",),
    "compare_links": ("not binomial", "sampled by outcome", "corrected"),
    "predict": ("case-control",),
    "predictions": ("case-control",),
    "level_means": ("case-control",),
    "level_contrasts": ("case-control",),
    "marginal_effects": ("case-control",),
    "risk_effects": ("numeric", "case-control"),
    "explain_adjustment": ("not binomial", "not logit", "case-control", "recalibrated"),
    "effects_table": ("recalibrated",),
    "correct_for_prevalence": ("not binomial", "not logit", "corrected"),
    "propensity": ("not binomial", "sampled by outcome", "corrected", "partitioned"),
    "performance": ("not categorical",),
    "prediction_errors": ("categorical",),
    "apparent performance": ("partitioned",),
    "roc_curve": ("not binomial",),
    "calibration_curve": ("not binomial", "case-control"),
    "recalibrate": ("not binomial", "bounded link"),
    "validate": ("not binomial", "corrected", "partitioned"),
    "influence": ("several", "corrected", "partitioned"),
    "residuals": ("several", "corrected"),
    "binned_residuals": ("corrected",),
    "collinearity": ("recalibrated",),
    "proportional_odds_test": ("not ordinal", "ridge"),
    "simulate_bias": ("several", "gaussian", "bounded link", "corrected", "weights", "ridge", "partitioned"),
    "iteration_trace": ("corrected",),
    "to_statsmodels": ("corrected", "ridge", "firth", "partitioned"),
}


def refusal(model: Fit, question: str) -> str | None:
    """Why a question does not apply to a fit, or None if it does."""
    for trait in _RULED_OUT_BY.get(question, ()):
        holds, reason = _TRAITS[trait]
        if holds(model):
            return f"{question} does not apply to this fit: {reason}."
    return None


def require(model: Fit, question: str) -> None:
    if not hasattr(model, "solution"):
        raise AnalysisError(f"{question} takes the result of analysis.fit first, not a {type(model).__name__}.")
    if reason := refusal(model, question):
        raise AnalysisError(reason)


def question(function: Function) -> Function:
    """Make a function of a fit a public question: refused where the table says so, and run under `computing`."""

    @wraps(function)
    def ask(model: Fit, *args: Any, **kwargs: Any) -> Any:
        require(model, function.__name__)
        with computing():
            return function(model, *args, **kwargs)

    return cast(Function, ask)
