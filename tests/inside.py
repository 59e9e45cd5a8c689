"""For the few tests that look inside a fit, or put a fault into one."""

from dataclasses import replace

from analysis import Fit
from analysis.model.question import model_of


def inner(fit):
    return model_of(fit, "The test")


def altered(fit, **changes):
    """A fit with some parts of its model replaced."""
    return Fit(replace(inner(fit), **changes))
