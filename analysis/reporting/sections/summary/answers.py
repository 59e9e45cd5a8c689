"""What the answers of a summary share. Each takes its `room`: the less of it, the fewer names and details."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from analysis.presentation import formats
from analysis.presentation.labels import Measure
from analysis.presentation.reading_order import Estimate, Line
from analysis.reporting.output.markdown import escape, strong
from analysis.reporting.results import has_limits

ASSOCIATIONS = "These are associations in this sample."


@dataclass(frozen=True)
class Answer:
    """The bold sentence, then sentences of detail or a list of (name, text)."""

    lead: str
    details: Sequence[str] = ()
    items: Sequence[tuple[str, str]] = ()

    def markdown(self) -> list[str]:
        items = "\n".join(f"- {strong(name)}{escape(text)}" for name, text in self.items)
        return [strong(self.lead), items, escape(" ".join(filter(None, self.details)))]


def range_of(lines: Sequence[Line], measure: Measure) -> str:
    found = [line.adjusted for line in lines if formats.is_estimable(line.adjusted["estimate"], measure.style)]
    if not found:
        return f"was {formats.NOT_ESTIMABLE}"
    ends = (each(found, key=lambda row: row["estimate"]) for each in (min, max))
    low, high = (formats.writer(row, measure.style)(row["estimate"]) for row in ends)
    where = " where estimable" * (len(found) < len(lines))
    return f"{f'ranged from {low} to {high}' if low != high else f'was {low}'}{measure.suffix}{where}"


def leading_outcome(differences: Sequence[Sequence[Estimate]]) -> int:
    """Of several outcomes, the one that differs most."""
    sizes = [max((abs(each["estimate"]) for each in own if has_limits(each)), default=-1) for own in differences]
    return len(sizes) - 1 - int(np.argmax(np.round(sizes, 10)[::-1]))
