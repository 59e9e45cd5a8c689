"""A Dask DataFrame as a `Table`. Dask schedules the work; the functions are those that run in memory."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from analysis.design.rows import CHUNK_ROWS, WORKERS, Local, Rows, Table, add_up, computing

KEPT_BYTES = 2**29  # without a cluster, compact partitions stay in memory up to this size and are re-read beyond it
FAN_IN = 4  # partial sums added by one task


def is_dask(data: object) -> bool:
    return "dask.dataframe" in sys.modules and isinstance(data, sys.modules["dask.dataframe"].DataFrame)


def _on_cluster() -> bool:
    try:
        return "distributed" in sys.modules and sys.modules["distributed"].default_client() is not None
    except ValueError:
        return False


@dataclass(frozen=True, eq=False)
class _Task:
    """Hides a function and what it closes over from Dask, which would search and hash them for each partition."""

    function: Callable[[Any], Any]

    def __call__(self, part: Any) -> Any:
        with computing():
            return self.function(part)


@dataclass(frozen=True, eq=False)
class Partitions:
    """A table whose parts are Dask's delayed values. On a cluster the workers hold them, and rebuild lost ones."""

    parts: Sequence[Any]
    partitioned: bool = True

    def _apply(self, function: Callable[[Any], Any]) -> list[Any]:
        import dask

        task = dask.delayed(_Task(function), pure=False, traverse=False)
        return [task(part) for part in self.parts]

    def map(self, function: Callable[[Any], Any]) -> "Partitions":
        import dask

        parts = self._apply(function)
        return Partitions(dask.persist(*parts) if _on_cluster() else parts)

    def gather(self, function: Callable[[Any], Any]) -> list[Any]:
        import dask

        return list(dask.compute(*self._apply(function)))

    def total(self, function: Callable[[Rows], Any], chunk: int = CHUNK_ROWS) -> Any:
        import dask

        sums = self._apply(lambda part: add_up(map(function, part.chunks(chunk))))
        while len(sums) > 1:
            sums = [dask.delayed(add_up)(sums[start : start + FAN_IN]) for start in range(0, len(sums), FAN_IN)]
        return sums[0].compute()


def read_partitions(data: Any, read: Callable[[pd.DataFrame], Any]) -> Table:
    """Apply `read` to each partition, and keep the results where there is room."""
    table = Partitions(data.to_delayed()).map(read)
    if _on_cluster():
        return table
    kept: list[Any] = []
    size = 0
    for start in range(0, len(table.parts), 2 * WORKERS):
        kept += Partitions(table.parts[start : start + 2 * WORKERS]).gather(lambda part: part)
        size += sum(map(sys.getsizeof, kept[start:]))
        if size * len(table.parts) > KEPT_BYTES * len(kept):
            return table
    return Local(kept, partitioned=True)


def lazily(table: Table, function: Callable[[Any], Any], like: pd.Series | pd.DataFrame) -> Any:
    """A Dask collection of a result for each row, computed when the user asks."""
    import dask
    import dask.dataframe

    parts = table.parts  # type: ignore[attr-defined]
    if isinstance(table, Local):
        parts = [dask.delayed(part, traverse=False) for part in parts]
    return dask.dataframe.from_delayed(Partitions(parts)._apply(function), meta=like.iloc[:0], verify_meta=False)
