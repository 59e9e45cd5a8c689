"""Few scenarios in place of many, for a factor with many levels.

Setting a variable that interacts with nothing adds one shift to everybody's linear predictor. Every average is then
a smooth function of that shift, which a polynomial through Chebyshev points gives to about twelve digits. So a
thousand levels cost about as much as twenty.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import chebyshev

from analysis.arrays import Array
from analysis.design.matrix.rank import ALIASED
from analysis.effects.standardisation.counterfactuals import Counterfactual
from analysis.families.links import EffectScale
from analysis.model.predictor import Predictor

_REACH = 4.0  # on the logit scale: shifts farther than this from the median are computed directly
_LEAST_POINTS = 8
_POINTS_PER_UNIT = 7  # each point divides the error by π/h + √(1 + π²/h²), for a half-width h


@dataclass(frozen=True, eq=False)
class Shortcut:
    """The constant `columns` to compute: first the points that give the `near` scenarios, then the `others`."""

    columns: Array
    near: Array
    others: Array
    mixing: Array

    def restore(self, found: Array) -> Array:
        """Averages for the scenarios wanted, from those computed. Scenarios run along the third axis."""
        found, count = np.moveaxis(found, 2, 0), self.mixing.shape[1]
        result = np.empty((len(self.near) + len(self.others), *found.shape[1:]))
        result[self.near], result[self.others] = np.tensordot(self.mixing, found[:count], 1), found[count:]
        return np.moveaxis(result, 0, 2)


def _alike(predictor: Predictor, change: Counterfactual, columns: Array) -> Array:
    """The scenarios that aliasing and separation treat as they treat most."""
    loose = np.vstack([predictor.diverging[:, 0], *([] if predictor.aliased is None else [predictor.aliased])])
    kinds = columns @ (np.random.default_rng(0).uniform(1, 2, len(loose)) @ loose)[change.part.places]
    return np.abs(kinds - np.sort(kinds)[len(kinds) // 2]) < ALIASED


def find_shortcut(predictor: Predictor, change: Counterfactual) -> Shortcut | None:
    columns, link = change.constant, predictor.family.link
    if columns is None or len(columns) <= _LEAST_POINTS or len(predictor.beta) > 1:
        return None
    shifts = columns @ predictor.beta[0, change.part.places] * link.steepness
    alike, straight = _alike(predictor, change, columns), link.effect_scale is EffectScale.MEAN
    near = np.flatnonzero(alike & (straight | (np.abs(shifts - np.median(shifts[alike])) < _REACH)))
    if len(near) <= _LEAST_POINTS:
        return None
    low, high = near[shifts[near].argmin()], near[shifts[near].argmax()]
    half = (shifts[high] - shifts[low]) / 2
    count = 2 if straight else _LEAST_POINTS + math.ceil(_POINTS_PER_UNIT * half)
    if not half > 0 or count >= len(near):
        return None
    points, others = chebyshev.chebpts1(count), np.setdiff1d(np.arange(len(columns)), near)
    wanted = chebyshev.chebvander((shifts[near] - shifts[low]) / half - 1, count - 1)
    mixing = np.linalg.solve(chebyshev.chebvander(points, count - 1).T, wanted.T).T
    between = columns[low] + (points[:, None] + 1) / 2 * (columns[high] - columns[low])
    return Shortcut(np.vstack([between, columns[others]]), near, others, mixing)
