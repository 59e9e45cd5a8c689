"""The outcome: which family it calls for, and its values as numbers."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from analysis import limits
from analysis.arrays import Array
from analysis.design.factor_levels import check_not_numbers
from analysis.design.model_design import Design
from analysis.design.model_frame import check_successes, row_label
from analysis.errors import AnalysisError
from analysis.families.base import Family, MeanKind, OutcomeType
from analysis.families.binomial import Binomial
from analysis.families.gaussian import Gaussian
from analysis.families.multinomial import Multinomial
from analysis.families.ordinal import Ordinal
from analysis.families.registry import FAMILIES
from analysis.messages import Message, listing
from analysis.model.options import Options
from analysis.rows.columns import Coded, Values, as_coded, encode, find_level
from analysis.rows.rows import Rows
from analysis.rows.summaries import level_counts

_EVENTS = {("0", "1"), ("-1", "1"), ("no", "yes"), ("n", "y"), ("false", "true"), ("f", "t")}
_CATEGORIES = (OutcomeType.NOMINAL, OutcomeType.ORDERED)
_FEW_OUTCOMES = 10  # up to here an outcome is never taken for an identifier


class NotBinary(AnalysisError):
    """The outcome has more than the two values that were asked of it."""


@dataclass(frozen=True, eq=False)
class Outcome:
    """`levels` is empty for a number. For a binary outcome it is the other value and then the `event`."""

    name: str
    code: str
    family: Family
    levels: tuple[Any, ...] = ()
    trials: bool = False

    @property
    def is_multiclass(self) -> bool:
        return self.family.is_multiclass

    @property
    def is_binary(self) -> bool:
        """Whether the mean is a risk: also for the linear probability model and the Poisson model of a 0/1 outcome."""
        return self.trials or (bool(self.levels) and not self.is_multiclass)

    @property
    def mean_kind(self) -> MeanKind:
        """What the model's mean is: a risk for any categorical outcome, and otherwise what the family says."""
        return MeanKind.RISK if self.is_binary else self.family.mean_kind

    @property
    def event(self) -> Any:
        return self.levels[1] if self.levels and not self.is_multiclass else None

    @property
    def baseline(self) -> Any:
        """The category against which the equations of the others are, if there is one."""
        own = self.family.equation_categories
        return next((level for category, level in enumerate(self.levels) if own and category not in own), None)

    def attach(self, rows: Rows) -> Rows:
        """The rows with `y`: the number, the share of events, or the position among several outcomes."""
        if not len(rows):
            return rows
        factors = dict(rows.factors)
        return replace(rows, y=self._coded(factors.pop(self.code), rows), factors=factors)

    def _coded(self, values: Values, rows: Rows) -> Array:
        if self.trials:
            trials = rows.subjects / rows.count
            check_successes(self.name, values, trials, rows.index)
            assert not isinstance(values, Coded)
            return values / trials
        if not self.levels:
            if isinstance(values, Coded):
                raise AnalysisError(f"The outcome {self.name!r} must hold numbers. Convert it with pd.to_numeric.")
            return values.astype(float, copy=False)
        if self.levels == (0, 1) and not self.is_multiclass and not isinstance(values, Coded) and _is_zero_one(values):
            return values.astype(float, copy=False)
        codes = encode(values, self.levels)
        if codes.min() < 0:
            coded, place = as_coded(values), codes.argmin()
            raise AnalysisError(
                f"The outcome {self.name!r} is {listing([coded.levels[coded.codes[place]]])} in "
                f"{row_label(rows.index, place)}, but the model knows only {listing(self.levels)}. Recode or drop it."
            )
        return codes if self.is_multiclass else codes.astype(float)


def _is_zero_one(values: Array) -> bool:
    return np.count_nonzero(values == 1) + np.count_nonzero(values == 0) == len(values)


def _values_in_use(design: Design, example: Values, categorical: bool) -> tuple[Any, ...]:
    """The outcome's distinct values; of a number that is not meant as categories, only if there are at most two."""
    code = design.outcome.code
    if not isinstance(example, Coded) and not categorical:
        spans = design.rows.gather(lambda part: _extremes(part.factors[code]) if len(part) else set())
        found = set().union(*spans)
        return tuple(sorted(found)) if len(found) <= 2 else ()
    return tuple(level_counts(design.rows, lambda part: part.factors[code] if len(part) else example))


def _extremes(values: Array) -> set[Any]:
    """The least and greatest value, and None if there are others."""
    low, high = values.min(), values.max()
    others = low != high and np.count_nonzero(values == low) + np.count_nonzero(values == high) < len(values)
    return {low.item(), high.item(), *([None] if others else [])}


def learn_outcome(design: Design, options: Options) -> Outcome:
    expression = design.outcome
    name, code = expression.column or expression.code, expression.code
    example = next(each for each in design.rows.gather(lambda part: part[:0].factors.get(code)) if each is not None)
    text = isinstance(example, Coded)
    if not isinstance(example, Coded) and (example.ndim > 1 or example.dtype.kind in "Mm"):
        raise AnalysisError(f"The outcome {name!r} must be one column of numbers or categories. Derive one from it.")
    named = None if options.family is None else FAMILIES[options.family]
    several = (
        (named is not None and named.outcome_type in _CATEGORIES)
        or options.order is not None
        or options.baseline is not None
    )
    values = _values_in_use(design, example, several or expression.categorical)
    family = named or _guess_family(options, example, values, text or expression.categorical)
    if family.outcome_type in _CATEGORIES:
        _check_categories(name, values, design)
    if len(values) == 1 and not options.trials:
        raise AnalysisError(
            f"The outcome {name!r} is {listing(values)} in every row used, so there is nothing to model. "
            "Check the column, and which rows were dropped or selected."
        )
    if options.event is not None and len(values) != 2 and not options.trials:
        raise NotBinary(
            f"event= needs an outcome with two values, and {name!r} has more. To model one value against the rest, "
            f"write I({code} == {options.event!r}) left of '~'."
        )
    link = options.check_family(family)
    if family.outcome_type in _CATEGORIES:
        levels = _order(name, values, example, options) if family.outcome_type is OutcomeType.ORDERED else values
        baseline = levels[0] if options.baseline is None else find_level(levels, options.baseline, "baseline=", name)
        return Outcome(name, code, family.under(link, len(levels), levels.index(baseline)), levels)
    chosen = family.under(link, 0, 0)
    if options.trials:
        if options.event is not None:
            raise AnalysisError("With trials= the outcome is already the number of events. Leave out event=.")
        return Outcome(name, code, chosen, trials=True)
    if len(values) == 2 and (chosen.is_binary or text or values == (0, 1) or options.event is not None):
        return Outcome(name, code, chosen, _event_last(name, values, options.event))
    if text:
        check_not_numbers(name, values, "leave out family=")
    if chosen.is_binary or text:
        raise _unsuited(name, chosen, values)
    robust = bool(options.cluster or options.weights or options.cov not in (None, "model"))
    _check_numbers(design, name, chosen, robust=robust)
    return Outcome(name, code, chosen)


def _guess_family(options: Options, example: Values, values: tuple[Any, ...], categorical: bool) -> type[Family]:
    if options.order is not None or options.baseline is not None:
        return Ordinal if options.order is not None else Multinomial
    if options.trials or len(values) in (1, 2):
        return Binomial
    if not categorical:
        return Gaussian
    ordered = isinstance(example, Coded) and example.dtype is not None and example.dtype.ordered
    return Ordinal if ordered else Multinomial


def _unsuited(name: str, family: Family, values: tuple[Any, ...]) -> AnalysisError:
    if not family.is_binary:
        return AnalysisError(
            f"The {family.name} family needs numbers, but the outcome {name!r} holds {listing(values)}. "
            'Use family="multinomial" or "ordinal", or convert it to numbers.'
        )
    held = f"holds {listing(values)}" if values else "has more"
    return NotBinary(
        f"The {family.name} family needs an outcome with two values, but {name!r} {held}. For successes out of a "
        'total give trials=; for categories use family="multinomial" or "ordinal"; for counts, family="poisson".'
    )


def _check_categories(name: str, values: tuple[Any, ...], design: Design) -> None:
    size = design.dropped_rows.read - design.dropped_rows.dropped
    if len(values) > _FEW_OUTCOMES and isinstance(values[0], str):
        check_not_numbers(name, values, "recode them if they are categories")
    if len(values) > limits.OUTCOME_LEVELS or len(values) > max(_FEW_OUTCOMES, size / 2):
        raise AnalysisError(
            f"The outcome {name!r} has {len(values):,} different values in {size:,.0f} rows, like an identifier, free "
            f"text or a measurement. A categorical outcome may have up to {limits.OUTCOME_LEVELS} values, each in "
            "several rows: group them, or choose another outcome."
        )


def _event_last(name: str, values: tuple[Any, ...], event: Any) -> tuple[Any, Any]:
    if event is not None:
        event = find_level(values, event, "event=", name)
        return values if values[1] == event else values[::-1]
    words = tuple(f"{value:g}" if isinstance(value, float) else str(value).strip().casefold() for value in values)
    if words in _EVENTS or words[::-1] in _EVENTS:
        return values if words in _EVENTS else values[::-1]
    raise AnalysisError(
        f"The outcome {name!r} holds {listing(values)}, and either could be the event. "
        f"Choose one, for example event={values[1]!r}."
    )


def _order(name: str, values: tuple[Any, ...], example: Values, options: Options) -> tuple[Any, ...]:
    if options.order is None:
        if isinstance(example, Coded) and not (example.dtype is not None and example.dtype.ordered):
            raise AnalysisError(
                f"The order of the outcome {name!r} is not known. Give its values from low to high in order=; "
                f"they are {listing(values, limits.OUTCOME_LEVELS)}."
            )
        return values
    declared = example.levels if isinstance(example, Coded) else values
    order = [find_level(declared, level, "order=", name) for level in options.order]
    if len(set(order)) < len(order):
        raise AnalysisError(f"order= names a value of {name!r} twice. Give each once, from low to high.")
    if omitted := [value for value in values if value not in order]:
        raise AnalysisError(f"order= omits {listing(omitted)} of the outcome {name!r}. List every value, low to high.")
    return tuple(level for level in order if level in values)


def _check_numbers(design: Design, name: str, family: Family, *, robust: bool) -> None:
    """Refuse a value that the family cannot have, such as a negative count."""
    code = design.outcome.code

    def check(part: Rows) -> None:
        if len(part) and (invalid := family.check_outcome(part.factors[code], robust=robust)):
            cause = Message(
                "The {family} family needs {needs}, but the outcome {name!r} is {value:g} in {row}.",
                family=family.name,
                needs=invalid.needs,
                name=name,
                value=part.factors[code][invalid.row],
                row=row_label(part.index, invalid.row),
            )
            raise AnalysisError(cause, invalid.remedy)

    design.rows.gather(check)
