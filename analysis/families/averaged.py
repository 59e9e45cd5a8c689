"""The mean of a population whose groups have normal intercepts: E μ(η + σz), where z is standard normal.

That is again a function of η alone, so it is the inverse of a link. A family under that link gives the population's
means and slopes by its usual code. Such a link serves only for means, and no model is ever fitted under it.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NoReturn

import numpy as np

from analysis.arrays import Array
from analysis.families.base import Family
from analysis.families.links import FAR, EffectScale, Link

# The trapezoidal rule in z has about eight digits with steps of this length, in z and on the scale of the logit alike.
_STEP = 0.8
_TAIL = 6.0  # the last z, beyond which lies a billionth of the groups
_MOST_TILT = 3.0  # A rare event happens mostly in groups about z = σ, so the rule goes up to this much farther.


@dataclass(frozen=True)
class _Average:
    """The averages of a link's inverse and of its derivatives."""

    link: Link
    sd: float

    @cached_property
    def _rule(self) -> tuple[Array, Array]:
        step = _STEP / max(1.0, self.sd * self.link.steepness)
        each_side = np.ceil((_TAIL + min(self.sd, _MOST_TILT)) / step)
        z = step * np.arange(-each_side, each_side + 1)
        density = np.exp(-(z**2) / 2)
        return self.sd * z, density / density.sum()

    def of(self, function: Callable[[Array], Array], eta: Array) -> Array:
        if self.link.effect_scale is EffectScale.LOG_MEAN:
            return function(eta + self.sd**2 / 2)
        total = np.zeros(np.shape(eta))
        for intercept, share in zip(*self._rule):
            total += share * function(eta + intercept)
        is_at_limit = np.abs(eta) > FAR / 2  # Separation has put it there, in every group alike.
        return np.where(is_at_limit, function(eta), total) if is_at_limit.any() else total

    def mean(self, eta: Array) -> Array:
        return self.of(self.link.mean, eta)

    def slope(self, eta: Array) -> Array:
        return self.of(self.link.slope, eta)

    def relative_curvature(self, eta: Array) -> Array:
        slope = self.slope(eta)
        curvature = self.of(lambda shifted: self.link.slope(shifted) * self.link.relative_curvature(shifted), eta)
        return curvature / np.where(slope > 0, slope, 1)


def _only_for_means(values: Any) -> NoReturn:
    raise NotImplementedError("An averaged link gives means and their derivatives, and no likelihood.")


def averaged_over_groups(family: Family, sd: float) -> Family:
    """The family whose means are this one's, averaged over intercepts with this standard deviation."""
    link = family.link
    if sd == 0 or link.effect_scale is EffectScale.MEAN:
        return family
    average = _Average(link, sd)
    averaged = replace(
        link,
        mean=average.mean,
        slope=average.slope,
        relative_curvature=average.relative_curvature,
        function=_only_for_means,
        relative_curvature_slope=_only_for_means,
        logs=_only_for_means,
        effect_scale=EffectScale.LATENT,  # Odds ratios within groups are not those of the population.
    )
    return replace(family, link=averaged)  # type: ignore[type-var]
