"""Estimates, limits and tests of a fit. Each function returns a table or one test, and prints nothing."""

from analysis.inference.aliasing import is_estimable, minimum_norm, null_space
from analysis.inference.codings import compare_codings, linearity_test
from analysis.inference.iterations import iteration_trace
from analysis.inference.linear_combinations import choose_interval, coefficients, contrast, linear_table, wald_test
from analysis.inference.model_comparison import compare_estimates, compare_models, lr_test
from analysis.inference.prediction_intervals import predictions
from analysis.inference.proportional_odds import proportional_odds_test
from analysis.inference.statistics import fit_statistics
from analysis.inference.term_tests import anova, joint_test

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
