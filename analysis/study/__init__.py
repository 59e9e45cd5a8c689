"""Who is in the study and how they came to be there: Table 1, balance, propensity scores, case-control samples."""

from analysis.study.case_control import correct_for_prevalence
from analysis.study.description import describe
from analysis.study.propensity_scores import Propensity, propensity
from analysis.study.subgroup_effects import Subgroups, subgroups
from analysis.study.table_one import Description

__all__ = ["Description", "Propensity", "Subgroups", "correct_for_prevalence", "describe", "propensity", "subgroups"]
