"""How well a model fits: its likelihood beside that of the model without predictors, and what follows from the two."""

import numpy as np
import pandas as pd

from analysis.design.matrix.blocks import Block
from analysis.design.model_design import Design
from analysis.inference.nested_tests import likelihood_ratio, tester
from analysis.inference.wald import denominator_df
from analysis.model.estimates import p_value
from analysis.model.findings.sample_size import events_per_parameter
from analysis.model.model import Model
from analysis.model.question import question
from analysis.model.refitting import greatest_loglik
from analysis.model.requirements import ALSO_CORRECTED, INFORMATION_CRITERIA, LIKELIHOOD_TESTS
from analysis.rows.rows import Rows
from analysis.rows.summaries import moments


def _has_constant(model: Model) -> bool:
    return model.problem.constant is not None


def _null_design(model: Model) -> Design:
    """The intercept alone; or nothing at all, if the model cannot give everyone the same value."""
    return model.design.with_terms([()] if _has_constant(model) else [])


def _slopes(model: Model) -> int:
    count = model.family.parameters.thresholds or model.family.parameters.equations
    return model.problem.size - count * _has_constant(model)


def _null_likelihood(model: Model) -> float:
    if model.options.offset or not _has_constant(model):
        value, _ = greatest_loglik(model, _null_design(model), penalised=False)
        return value + model.source.likelihood_constant if np.isfinite(value) else np.nan
    return model.totals.weight * model.family.null_loglik(model.totals.means) + model.source.likelihood_constant


def _tjur(model: Model) -> float:
    """The mean fitted risk of the events, less that of the others."""
    if model.options.case_control or model.correction:
        return np.nan
    share = model.totals.means[0]

    def lean(block: Block, rows: Rows) -> float:
        return (model.fitted_mean(block, rows) * rows.weight) @ (rows.y - share)

    return model.problem.matrix.total(lean) / (model.totals.weight * share * (1 - share))


def _least_squares(model: Model) -> dict[str, float]:
    spread = moments(
        model.design.rows,
        lambda rows: rows.y if rows.offset is None else rows.y - rows.offset,
        lambda rows: rows.weight,
    )
    tss = spread.size * (spread.variance + (0 if _has_constant(model) else spread.mean**2))
    rss, slopes = np.float64(model.source.rss), _slopes(model)
    residual = rss / model.df_resid if model.df_resid > 0 and not model.options.ridge else np.nan
    statistic = max(tss - rss, 0) / slopes / residual if slopes else np.nan
    if model.covariance.is_robust and slopes and not model.options.ridge:
        statistic, _ = tester(model)(_null_design(model), model.design)
    return {
        "r2": 1 - rss / tss,
        "adjusted_r2": 1 - residual / tss * (model.nobs - _has_constant(model)),
        "f_statistic": statistic,
        "f_p_value": p_value(statistic, slopes, denominator_df(model)),
        "tss": tss,
        "ess": tss - rss,
        "rss": rss,
    }


def _against_null(model: Model, llf: float, llnull: float) -> dict[str, float]:
    slopes, testable = _slopes(model), LIKELIHOOD_TESTS.are_met(model)
    statistic = np.nan
    if INFORMATION_CRITERIA.are_met(model):
        statistic = likelihood_ratio(llf, llnull, slopes)[0] if slopes else 0.0
    elif testable:
        statistic = tester(model)(_null_design(model), model.design)[0] if slopes else 0.0
    return {
        "lr_statistic": statistic,
        "lr_df": slopes,
        "lr_p_value": p_value(statistic, slopes) if testable else np.nan,
        "mcfadden_r2": 1 - np.divide(llf, llnull),
    }


def _binomial(model: Model, llf: float, llnull: float) -> dict[str, float]:
    rarer, slopes = events_per_parameter(model)
    return {
        "events": model.totals.outcomes[0].round(),
        "events_per_parameter": rarer / slopes if slopes else np.nan,
        "nagelkerke_r2": np.expm1(2 * (llnull - llf) / model.nobs) / np.expm1(2 * llnull / model.nobs),
        "tjur_r2": _tjur(model),
    }


@question(serves=ALSO_CORRECTED)
def fit_statistics(model: Model) -> pd.Series:
    """The size of the data and of the model, its likelihood, and the share of variation that it explains.

    - Every fit: `nobs, parameters, llf, llnull, aic, bic`. As in R, the gaussian variance counts in AIC and BIC.
    - Gaussian: `r2, adjusted_r2, f_statistic, f_p_value, tss, ess, rss`. F is Wald's under a robust covariance.
    - Other families: `lr_statistic, lr_df, lr_p_value, mcfadden_r2`, against the model without predictors.
    - Binomial: `events, events_per_parameter` (of the rarer outcome), `nagelkerke_r2, tjur_r2`.

    The model without predictors keeps the offset, and has an intercept if the fit's columns span one. What does not
    hold for the fit is NaN: all likelihood figures under sampling weights or after a correction, AIC and BIC under
    a penalty, and `lr_p_value` under a robust covariance. Under Firth's penalty `lr_statistic` is the penalised one.

    >>> from analysis import fit
    >>> data = pd.DataFrame({"city": list("aabbcc"), "y": [1, 2, 4, 5, 9, 10]})
    >>> fit_statistics(fit("y ~ city", data))[["nobs", "r2", "rss"]].round(3).to_dict()
    {'nobs': 6.0, 'r2': 0.978, 'rss': 1.5}
    """
    size, gaussian = model.problem.size, model.family.is_least_squares
    llf = llnull = np.nan
    own = _least_squares(model) if gaussian else {}
    if not model.options.weights and not model.correction:
        llf = model.source.llf
        llnull = (
            -model.nobs / 2 * (np.log(2 * np.pi * own["tss"] / model.nobs) + 1) if gaussian else _null_likelihood(model)
        )
    if not gaussian:
        own = _against_null(model, llf, llnull) | (_binomial(model, llf, llnull) if model.family.is_binary else {})
    spent = np.nan if not INFORMATION_CRITERIA.are_met(model) else size + len(model.family.extra_parameters)
    criteria = {"aic": 2 * spent - 2 * llf, "bic": np.log(model.nobs) * spent - 2 * llf}
    values = {"nobs": model.nobs, "parameters": size, "llf": llf, "llnull": llnull} | criteria | own
    return pd.Series(list(values.values()), pd.Index(list(values), name="statistic"), dtype=float)
