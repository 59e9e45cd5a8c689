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
from analysis.rows.table import CHUNK_ROWS, Local, Table, add_up, concatenate
from analysis.rows.threads import WORKERS, computing

KEPT_BYTES = 2**29  # without a cluster, compact partitions stay in memory up to this size and are re-read beyond it
_SUMS_PER_TASK = 4  # partial sums are added in a tree, so that no worker has to hold them all
_PARTITIONS_PER_READ = 2 * WORKERS  # enough to keep the threads busy while we learn whether all will fit in memory


def _cluster_gone() -> AnalysisError:
    return AnalysisError(
        "The rows of this fit were held by a Dask cluster that is no longer connected.",
        "Ask questions while the client is open, or fit again.",
    )


def _on_cluster() -> bool:
    """Whether a `distributed.Client` is open, in which case Dask computes there."""
    distributed = sys.modules.get("distributed")
    if distributed is None:
        return False
    try:
        distributed.default_client()
    except ValueError:
        return False
    return True


@dataclass(frozen=True, eq=False)
class _Task:
    """Hides a function and what it closes over from Dask, which would search and hash them for each partition."""

    function: Callable[[Any], Any]
    __name__ = "analysis"  # what Dask's dashboard calls these tasks

    def __reduce__(self) -> tuple[Any, ...]:
        import cloudpickle  # the functions are closures, which pickle refuses

        return _unpickle_task, (cloudpickle.dumps(self.function),)

    def __call__(self, part: Any) -> Any:
        with computing():
            return self.function(part)


def _unpickle_task(function: bytes) -> _Task:
    return _Task(pickle.loads(function))


@dataclass(frozen=True, eq=False)
class Partitions:
    """A table whose parts are Dask's delayed values. A cluster's workers hold them, and rebuild any that are lost."""

    parts: Sequence[Any]
    held_by_cluster: bool = False
    partitioned: bool = True

    def tasks(self, function: Callable[[Any], Any]) -> list[Any]:
        """The function's result for each part, as a delayed value."""
        import dask

        if self.held_by_cluster and not _on_cluster():
            raise _cluster_gone()
        task = dask.delayed(_Task(function), pure=False, traverse=False)
        return [task(part) for part in self.parts]

    def map(self, function: Callable[[Any], Any]) -> "Partitions":
        import dask

        parts = self.tasks(function)
        return Partitions(dask.persist(*parts), held_by_cluster=True) if _on_cluster() else Partitions(parts)

    def gather(self, function: Callable[[Any], Any]) -> list[Any]:
        return _compute(self.tasks(function))

    def total(self, function: Callable[[Rows], Any], chunk: int = CHUNK_ROWS) -> Any:
        import dask

        sums = self.tasks(lambda part: add_up(map(function, part.chunks(chunk))))
        while len(sums) > 1:
            sums = [dask.delayed(add_up)(batch) for batch in _batches(sums, _SUMS_PER_TASK)]
        return _compute(sums)[0]


def _batches(items: Sequence[Any], size: int) -> list[Sequence[Any]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def _compute(tasks: list[Any]) -> list[Any]:
    import dask

    try:
        return list(dask.compute(*tasks))
    except CancelledError as error:
        raise _cluster_gone() from error


def read_partitions(data: Any, read: Callable[[pd.DataFrame], Any]) -> Table:
    """Apply `read` to each partition, and keep the results where there is room."""
    table = Partitions(data.to_delayed()).map(read)
    if _on_cluster():
        return table
    kept: list[Any] = []
    kept_bytes = 0
    for batch in _batches(table.parts, _PARTITIONS_PER_READ):
        parts = Partitions(batch).gather(lambda part: part)
        kept += parts
        kept_bytes += sum(map(sys.getsizeof, parts))
        expected_bytes = kept_bytes / len(kept) * len(table.parts)
        if expected_bytes > KEPT_BYTES:
            return table
    return Local(kept, partitioned=True)


def shuffle(table: Table, split: Callable[[Rows], list[Rows]], n_parts: int, finish: Callable[[Rows], Rows]) -> Table:
    """A table of `n_parts` new parts. Each old part is `split` into a piece for each, and no new part may be empty.

    The result is held in memory, by the workers if there is a cluster, since every new part needs all the old ones.
    """

    def join(pieces: Sequence[Rows]) -> Rows:
        return finish(concatenate([piece for piece in pieces if len(piece)]))

    if not isinstance(table, Partitions) or not table.held_by_cluster:
        return Local(list(zip(*table.gather(split))), table.partitioned).map(join)
    pieces = table.tasks(split)
    return Partitions([[of_part[new] for of_part in pieces] for new in range(n_parts)]).map(join)


def lazily(table: Table, function: Callable[[Any], Any], like: pd.Series | pd.DataFrame) -> Any:
    """A Dask collection of a result for each row, computed when the user asks. `like` shows its columns."""
    import dask
    import dask.dataframe

    parts = table.parts
    if isinstance(table, Local):
        parts = [dask.delayed(part, traverse=False) for part in parts]
    return dask.dataframe.from_delayed(Partitions(parts).tasks(function), meta=like.iloc[:0], verify_meta=False)
