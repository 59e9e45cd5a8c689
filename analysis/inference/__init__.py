"""Estimates, limits and tests of a fit. Each function returns a table or one test, and prints nothing."""

from analysis.inference.aliasing import is_estimable, minimum_norm, null_space
from analysis.inference.codings import compare_codings, linearity_test
from analysis.inference.comparing import compare_estimates, compare_models, lr_test
from analysis.inference.goodness import fit_statistics
from analysis.inference.hypotheses import choose_interval, coefficients, contrast, linear_table, wald_test
from analysis.inference.predicted import predictions
from analysis.inference.terms import anova, joint_test
from analysis.inference.thresholds import proportional_odds_test
from analysis.inference.tracing import iteration_trace

__all__ = [
    "anova",
    "choose_interval",
    "coefficients",
    "compare_codings",
    "compare_estimates",
    "compare_models",
    "contrast",
    "fit_statistics",
    "is_estimable",
    "iteration_trace",
    "joint_test",
    "linear_table",
    "linearity_test",
    "lr_test",
    "minimum_norm",
    "null_space",
    "predictions",
    "proportional_odds_test",
    "wald_test",
]
