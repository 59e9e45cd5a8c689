"""Which curves a report draws. A number that interacts has a figure for each partner, so that none is averaged away."""

from collections.abc import Sequence
from typing import NamedTuple

from analysis import effects
from analysis.effects import Curve
from analysis.presentation.reading_order import Block, shown_levels
from analysis.reporting.request import Request

MOST_CURVE_FIGURES = 6


class _Wanted(NamedTuple):
    number: str
    by: str | None  # the variable in which the curves of one figure differ


class CurveResult(NamedTuple):
    variable: str
    answer: Curve


class Curves(NamedTuple):
    drawn: list[CurveResult]
    undrawn: list[str]  # the numbers whose figures are beyond the most

    @classmethod
    def of(cls, request: Request, blocks: Sequence[Block]) -> "Curves":
        wanted = _wanted(request, blocks)
        drawn = [CurveResult(each.number, _curve(request, each)) for each in wanted[:MOST_CURVE_FIGURES]]
        return cls(drawn, list(dict.fromkeys(each.number for each in wanted[MOST_CURVE_FIGURES:])))


def _wanted(request: Request, blocks: Sequence[Block]) -> list[_Wanted]:
    """The curves that show the exposure; without one, those of each number that bends or interacts."""
    model = request.model
    levels = request.words.levels
    exposure = request.exposure
    if exposure is not None and levels(exposure):
        return [_Wanted(partner, exposure) for partner in effects.partners(model, exposure) if not levels(partner)]
    if exposure is not None:
        numbers = [exposure]
    else:
        uneven = dict.fromkeys(block.variable for block in blocks if not block.is_step or block.where)
        numbers = [name for name in uneven if not levels(name)]
    wanted = []
    for number in numbers:
        partners = effects.partners(model, number)
        if request.by:
            partners = list(dict.fromkeys([request.by, *partners]))
        wanted += [_Wanted(number, partner) for partner in partners] or [_Wanted(number, None)]
    return wanted


def _curve(request: Request, wanted: _Wanted) -> Curve:
    """The exposure is set for everyone, as in the main comparison, and so is a number. Other factors form groups."""
    model = request.model
    number, by = wanted
    if by is not None and by == request.exposure:
        values = shown_levels(model, by) if request.values is None else request.values
        return effects.effect_curve.answer(model, number, at={by: list(values)})
    if by is None or by == request.by or request.words.levels(by):
        return effects.effect_curve.answer(model, number, by)
    return effects.effect_curve.answer(model, number, at={by: list(effects.quartiles(model, by))})
