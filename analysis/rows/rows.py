"""`Rows`: some rows of a model, with their variables, outcome and weights."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from analysis.arrays import Array
from analysis.rows.columns import Values
from analysis.rows.threads import WORKERS

_ONES = np.broadcast_to(1.0, (2**40,))


def ones(size: int) -> Array:
    """A vector of ones that takes no memory."""
    return _ONES[:size]


def is_ones(values: Array) -> bool:
    return values.strides == (0,)


@dataclass(frozen=True, eq=False)
class Rows:
    """Some rows of a model.

    `variables` are columns of the data. `factors` are the formula's expressions evaluated on them: integer codes,
    or numbers of shape (rows,) or (rows, columns). `weight` multiplies a row's log-likelihood: it is the product of
    counts, trials and sampling weights. `subjects` leaves out the sampling weights, and `count` the trials too.
    """

    weight: Array
    subjects: Array
    count: Array
    variables: dict[str, Values] = field(default_factory=dict)
    factors: dict[str, Any] = field(default_factory=dict)
    y: Array = field(default_factory=lambda: np.empty(0))
    offset: Array | None = None
    cluster: Array | None = None
    index: pd.Index | None = None

    def __len__(self) -> int:
        return len(self.weight)

    def __getitem__(self, rows: Any) -> "Rows":
        """The rows at a slice or an array of positions."""
        unit = ones(len(range(len(self))[rows]) if isinstance(rows, slice) else len(rows))
        taken: dict[int, Any] = {}  # a bare column is both a variable and a factor, and is taken once

        def take(values: Any) -> Any:
            if values is None or len(values) == 0:
                return values
            if (found := taken.get(id(values))) is None:
                found = taken[id(values)] = unit if _constant(values) else values[rows]
            return found

        variables = {name: take(each) for name, each in self.variables.items()}
        factors = {code: take(each) for code, each in self.factors.items()}
        weights, rest = (self.weight, self.subjects, self.count), (self.y, self.offset, self.cluster, self.index)
        return Rows(*map(take, weights), variables, factors, *map(take, rest))  # type: ignore[call-arg]

    def __sizeof__(self) -> int:
        arrays = [self.y, self.weight, self.offset, self.index, *self.variables.values(), *self.factors.values()]
        return sum({id(each): getattr(each, "nbytes", 0) for each in arrays}.values())

    def __reduce__(self) -> tuple[Any, ...]:
        state = {name: None if _constant(value) else value for name, value in vars(self).items()}
        return _restore, (len(self), state)

    def chunks(self, most: int) -> list["Rows"]:
        """Slices of equal length, as many as keep every worker busy."""
        if len(self) <= most:
            return [self] if len(self) else []
        pieces = -(-len(self) // (most * WORKERS)) * WORKERS
        step = -(-len(self) // pieces)
        return [self[start : start + step] for start in range(0, len(self), step)]


def _constant(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.size > 0 and is_ones(value)


def _restore(size: int, state: dict[str, Any]) -> Rows:
    state.update({name: ones(size) for name in ("weight", "subjects", "count") if state[name] is None})
    return Rows(**state)
