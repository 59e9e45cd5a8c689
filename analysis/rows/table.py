"""The rows of a model, and the three ways to visit them.

A `Table` is a list of parts, each a `Rows`. Nearly every computation is `table.total(function)`: the sum of what
the function returns for each cache-sized chunk. A pandas table is one part whose chunks run on a thread pool; a
Dask table (`partitions`) runs the same function on each partition.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, fields
from typing import Any, Protocol

import numpy as np
import pandas as pd

from analysis.errors import AnalysisError
from analysis.rows.columns import Coded, encode
from analysis.rows.rows import Rows
from analysis.rows.threads import in_parallel

CHUNK_ROWS = 32_768  # long enough to hide Python's overhead, short enough to stay in the processor's cache
SAMPLE_ROWS = 200_000  # drawn from a partitioned table, for quantiles and figures


def add(first: Any, second: Any) -> Any:
    """Sum two results: tuples item by item, dictionaries key by key, lists end to end. None is nothing."""
    if first is None or second is None:
        return second if first is None else first
    if isinstance(first, tuple):
        return tuple(map(add, first, second))
    if isinstance(first, dict):
        return {key: add(first.get(key), second.get(key)) for key in first | second}
    return first + second


def add_up(results: Iterable[Any]) -> Any:
    total = None
    for result in results:
        total = add(total, result)
    return total


class Table(Protocol):
    @property
    def partitioned(self) -> bool:
        """Whether the rows came as a Dask DataFrame, and so are never put in one place."""

    def map(self, function: Callable[[Any], Any]) -> "Table":
        """A table with each part replaced."""

    def gather(self, function: Callable[[Any], Any]) -> list[Any]:
        """A small result for each part."""

    def total(self, function: Callable[[Rows], Any], chunk: int = CHUNK_ROWS) -> Any:
        """The sum of a result over chunks of at most `chunk` rows."""


@dataclass(frozen=True, eq=False)
class Local:
    """A table whose parts are in this process's memory."""

    parts: Sequence[Any]
    partitioned: bool = False

    def map(self, function: Callable[[Any], Any]) -> "Local":
        return Local(self.gather(function), self.partitioned)

    def gather(self, function: Callable[[Any], Any]) -> list[Any]:
        return list(in_parallel(function, self.parts))

    def total(self, function: Callable[[Rows], Any], chunk: int = CHUNK_ROWS) -> Any:
        return add_up(in_parallel(function, [piece for part in self.parts for piece in part.chunks(chunk)]))


def all_rows(table: Table, purpose: str) -> Rows:
    """All the rows at once, for the few computations that are not sums."""
    if not isinstance(table, Local) or table.partitioned:
        raise AnalysisError(
            f"{purpose} needs all the rows in one place, and these are the partitions of a Dask DataFrame. "
            "Fit a pandas DataFrame for it, such as data.sample(frac=0.01).compute()."
        )
    return table.parts[0]


def sample(table: Table, size: int) -> Rows:
    """About `size` rows drawn at random, the same ones every time; all the rows where there are no more."""
    share = size / sum(table.gather(len))

    def draw(part: Rows) -> Rows:
        if share >= 1:
            return part
        rng = np.random.default_rng(len(part))
        return part[np.sort(rng.choice(len(part), int(np.ceil(share * len(part))), replace=False))]

    return _join([part for part in table.gather(draw) if len(part)])


def all_rows_or_sample(table: Table, size: int = SAMPLE_ROWS) -> Rows:
    """All the rows; or of a partitioned table, which is never put in one place, a sample of about `size`."""
    return sample(table, size) if table.partitioned else all_rows(table, "This")


def _join(parts: list[Any]) -> Any:
    first = parts[0]
    if len(parts) == 1 or first is None:
        return first
    if isinstance(first, Rows):
        return Rows(*(_join([getattr(part, each.name) for part in parts]) for each in fields(Rows)))
    if isinstance(first, dict):
        return {name: _join([part[name] for part in parts]) for name in first}
    if isinstance(first, Coded):
        levels = tuple(dict.fromkeys(level for part in parts for level in part.levels))
        return Coded(np.concatenate([encode(part, levels) for part in parts]), levels)
    return first.append(parts[1:]) if isinstance(first, pd.Index) else np.concatenate(parts)
