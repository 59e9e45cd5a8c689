"""A fit computed a second way, and the verdict on whether the two agree."""

from analysis.crosscheck.verdict import CrossCheck, cross_check

__all__ = ["CrossCheck", "cross_check"]
