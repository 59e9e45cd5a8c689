"""Effects that people can read: level means, risks, marginal effects, a paper's two tables, and study design."""

from analysis.effects.adjustment import explain_adjustment
from analysis.effects.associations import Row, effects_table
from analysis.effects.choosing import partners, quartiles, round_step, variables
from analysis.effects.curves import effect_curve
from analysis.effects.description import describe
from analysis.effects.levels import level_contrasts, level_effects, level_means
from analysis.effects.links import compare_links
from analysis.effects.marginal import marginal_effects
from analysis.effects.prevalence import correct_for_prevalence
from analysis.effects.risks import comparisons, risk_effects, two_by_two
from analysis.effects.weighting import Propensity, propensity

__all__ = [
    "Propensity",
    "Row",
    "compare_links",
    "comparisons",
    "correct_for_prevalence",
    "describe",
    "effect_curve",
    "effects_table",
    "explain_adjustment",
    "level_contrasts",
    "level_effects",
    "level_means",
    "marginal_effects",
    "partners",
    "propensity",
    "quartiles",
    "risk_effects",
    "round_step",
    "two_by_two",
    "variables",
]
