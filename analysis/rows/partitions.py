"""A Dask DataFrame as a `Table`. Dask schedules the work; the functions are those that run in memory."""

import pickle
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass
from typing import Any

import pandas as pd

from analysis.errors import AnalysisError
from analysis.rows.rows import Rows
from analysis.rows.table import CHUNK_ROWS, Local, Table, add_up
from analysis.rows.threads import WORKERS, computing

KEPT_BYTES = 2**29  # without a cluster, compact partitions stay in memory up to this size and are re-read beyond it
FAN_IN = 4  # partial sums added by one task
_CLUSTER_GONE = (
    "The rows of this fit were held by a Dask cluster that is no longer connected. Ask questions while the client is "
    "open, or fit again."
)


def _on_cluster() -> bool:
    try:
        return "distributed" in sys.modules and sys.modules["distributed"].default_client() is not None
    except ValueError:
        return False


@dataclass(frozen=True, eq=False)
class _Task:
    """Hides a function and what it closes over from Dask, which would search and hash them for each partition."""

    function: Callable[[Any], Any]
    __name__ = "analysis"  # what Dask's dashboard calls these tasks

    def __reduce__(self) -> tuple[Any, ...]:
        import cloudpickle  # the functions are closures, which pickle refuses

        return _unpickle, (cloudpickle.dumps(self.function),)

    def __call__(self, part: Any) -> Any:
        with computing():
            return self.function(part)


def _unpickle(function: bytes) -> _Task:
    return _Task(pickle.loads(function))


@dataclass(frozen=True, eq=False)
class Partitions:
    """A table whose parts are Dask's delayed values. On a cluster they are `held` by workers, who rebuild lost ones."""

    parts: Sequence[Any]
    held: bool = False
    partitioned: bool = True

    def _apply(self, function: Callable[[Any], Any]) -> list[Any]:
        import dask

        if self.held and not _on_cluster():
            raise AnalysisError(_CLUSTER_GONE)
        task = dask.delayed(_Task(function), pure=False, traverse=False)
        return [task(part) for part in self.parts]

    def map(self, function: Callable[[Any], Any]) -> "Partitions":
        import dask

        parts = self._apply(function)
        return Partitions(dask.persist(*parts), held=True) if _on_cluster() else Partitions(parts)

    def gather(self, function: Callable[[Any], Any]) -> list[Any]:
        return _compute(self._apply(function))

    def total(self, function: Callable[[Rows], Any], chunk: int = CHUNK_ROWS) -> Any:
        import dask

        sums = self._apply(lambda part: add_up(map(function, part.chunks(chunk))))
        while len(sums) > 1:
            sums = [dask.delayed(add_up)(sums[start : start + FAN_IN]) for start in range(0, len(sums), FAN_IN)]
        return _compute(sums)[0]


def _compute(tasks: list[Any]) -> list[Any]:
    import dask

    try:
        return list(dask.compute(*tasks))
    except CancelledError as error:
        raise AnalysisError(_CLUSTER_GONE) from error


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
