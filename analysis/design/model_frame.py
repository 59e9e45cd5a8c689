"""The columns that a model uses, checked and copied, with incomplete rows counted and left out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from analysis.arrays import Array
from analysis.design.formula.names import no_column
from analysis.errors import AnalysisError
from analysis.messages import listing
from analysis.reading.types.column import check_usable
from analysis.rows.columns import Coded, Values, read_column
from analysis.rows.rows import Rows, is_ones, ones
from analysis.rows.table import CHUNK_ROWS
from analysis.rows.threads import in_parallel


@dataclass(frozen=True)
class SpecialColumns:
    """The columns that options name."""

    counts: str | None = None
    trials: str | None = None
    weights: str | None = None
    offset: str | None = None
    cluster: str | None = None

    def named(self) -> dict[str, str]:
        return {role: name for role, name in vars(self).items() if name is not None}


@dataclass(frozen=True)
class DroppedRows:
    """How many subjects were `read`, how many were `dropped`, and how many lacked each variable."""

    read: float = 0
    dropped: float = 0
    missing: dict[str, float] = field(default_factory=dict)

    def __add__(self, other: "DroppedRows") -> "DroppedRows":
        missing = {
            name: self.missing.get(name, 0) + other.missing.get(name, 0) for name in self.missing | other.missing
        }
        return DroppedRows(self.read + other.read, self.dropped + other.dropped, missing)


@dataclass(frozen=True, eq=False)
class ModelFrame:
    """Complete rows, and their `positions` in the frame (None for all)."""

    rows: Rows
    dropped_rows: DroppedRows
    positions: Array | None

    def __sizeof__(self) -> int:
        return self.rows.__sizeof__()


def check_columns(data: Any, names: Sequence[str]) -> None:
    """Refuse a column that is absent, stands twice, or was marked unusable by `read_table`."""
    columns = data.columns
    for name in names:
        if name not in columns:
            raise no_column(name, data)
        if not columns.is_unique and (columns == name).sum() > 1:
            raise AnalysisError(f"The data have more than one column named {name!r}. Rename or drop one.")
    check_usable(data, names)


def row_label(index: pd.Index | None, position: Any) -> str:
    return "a row" if index is None else f"row {listing(index[[int(position)]].tolist())}"


def check_finite(name: str, values: Values, index: pd.Index | None) -> None:
    if isinstance(values, Coded) or values.dtype.kind != "f" or np.isfinite(values.sum()):
        return
    if len(places := np.nonzero(np.isinf(values))[0]):
        raise AnalysisError(
            f"{name!r} is infinite in {row_label(index, places[0])}"
            + (f" and {len(places) - 1:,} more" if len(places) > 1 else "")
            + ". Correct those values or make them missing; the logarithm of zero is a common cause."
        )


def _role_values(role: str, name: str, index: pd.Index, values: Values, absent: Array | None) -> Array:
    if isinstance(values, Coded) or values.dtype.kind in "Mm":
        if not len(values) or (absent is not None and absent.all()):
            return np.ones(len(values))
        raise AnalysisError(f"Column {name!r}, given as {role}=, must hold numbers. Convert it with pd.to_numeric.")
    numbers = values.astype(float, copy=False)
    if role == "offset":
        return numbers
    numbers = numbers if absent is None else np.where(absent, 1.0, numbers)
    fractional = role != "weights" and numbers != np.floor(numbers)
    if (bad := (numbers < 0) | fractional).any():
        place = int(bad.argmax())
        remedy = "Correct it." if numbers[place] < 0 else "Correct it, or pass sampling weights as weights=."
        raise AnalysisError(
            f"Column {name!r}, given as {role}=, has {numbers[place]:g} in {row_label(index, place)}; {role} must be "
            f"{'numbers' if role == 'weights' else 'whole numbers'} that are not negative. {remedy}"
        )
    return numbers


def _product(first: Array, second: Array | None) -> Array:
    return first if second is None else second if is_ones(first) else first * second


def read_model_frame(
    frame: pd.DataFrame, names: Sequence[str], special_columns: SpecialColumns, successes: str | None = None
) -> ModelFrame:
    """Copy the named columns and those of `special_columns`. Rows with a missing value or no weight are left out."""
    names = list(dict.fromkeys([*names, *special_columns.named().values()]))
    columns = [(frame[name], name) for name in names]
    visit: Any = in_parallel if len(frame) > CHUNK_ROWS else map
    read = dict(zip(names, visit(lambda pair: _read_finite(*pair), columns)))
    given: Mapping[str, Array] = {
        role: _role_values(role, name, frame.index, *read[name])
        for role, name in special_columns.named().items()
        if role != "cluster"
    }
    count = _product(ones(len(frame)), given.get("counts"))
    subjects = _product(count, given.get("trials"))
    weight = _product(subjects, given.get("weights"))
    variables = {name: values for name, (values, _) in read.items()}
    rows = Rows(weight, subjects, count, variables, offset=given.get("offset"), index=frame.index)
    if successes is not None and "trials" in given:
        trials = np.where(frame[special_columns.trials].isna(), np.inf, given["trials"])
        check_successes(successes, variables[successes], trials, frame.index)
    wanted = None if is_ones(weight) else weight > 0
    counted = subjects if wanted is None else subjects * wanted
    absent = {name: mask for name, (_, mask) in read.items() if mask is not None}
    dropped_rows = DroppedRows(len(frame) if wanted is None else counted.sum())
    if absent:
        incomplete = np.logical_or.reduce(list(absent.values()))
        wanted = ~incomplete if wanted is None else wanted & ~incomplete
        missing = {name: size for name, mask in absent.items() if (size := counted[mask].sum())}
        dropped_rows = replace(dropped_rows, dropped=counted[incomplete].sum(), missing=missing)
    if wanted is None or wanted.all():
        return ModelFrame(rows, dropped_rows, None)
    positions = np.flatnonzero(wanted)
    return ModelFrame(rows[positions], dropped_rows, positions)


def _read_finite(column: pd.Series, name: str) -> tuple[Values, Array | None]:
    values, absent = read_column(column, name)
    check_finite(name, values, column.index)
    return values, absent


def check_successes(name: str, successes: Values, trials: Array, index: pd.Index | None) -> None:
    if isinstance(successes, Coded):
        raise AnalysisError(f"With trials=, the outcome {name!r} must be a number of successes, but it holds text.")
    numbers = successes.astype(float)
    if (bad := (numbers > trials) | (numbers < 0) | (numbers - np.floor(numbers) > 0)).any():
        place = int(bad.argmax())
        raise AnalysisError(
            f"The outcome {name!r} has {numbers[place]:g} successes out of {trials[place]:g} trials in "
            f"{row_label(index, place)}. Successes must be whole numbers from 0 to the number of trials: "
            "correct the row, and give trials= the total, not the failures."
        )
