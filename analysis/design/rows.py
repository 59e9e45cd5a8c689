"""The rows of a model, and the three ways to visit them.

A `Table` is a list of parts, each a `Rows`. Nearly every computation is `table.total(function)`: the sum of what
the function returns for each cache-sized chunk. A pandas table is one part whose chunks run on a thread pool; a
Dask table (`partitions`) runs the same function on each partition.
"""

import contextlib
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, fields
from functools import cache
from threading import Lock, local
from typing import Any, Protocol

import numpy as np
import pandas as pd
from threadpoolctl import ThreadpoolController

from analysis.design.columns import Array, Coded, Values, encode
from analysis.errors import AnalysisError

CHUNK_ROWS = 32_768  # long enough to hide Python's overhead, short enough to stay in the processor's cache
SAMPLE_ROWS = 200_000  # drawn from a partitioned table, for quantiles and figures
WORKERS = min(8, len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1)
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


class _Threads:
    """A thread pool, and a hold on BLAS's own threads, which would otherwise fight it for the cores."""

    def __init__(self) -> None:
        self.inside = local()
        self.pool = ThreadPoolExecutor(WORKERS, "analysis", lambda: setattr(self.inside, "pool", True))
        self.blas = ThreadpoolController().select(user_api="blas")
        self.lock, self.holders = Lock(), 0

    @contextlib.contextmanager
    def pinned(self) -> Iterator[None]:
        with self.lock:
            if self.holders == 0:
                self.limits = self.blas.limit(limits=1)
            self.holders += 1
        try:
            yield
        finally:
            with self.lock:
                self.holders -= 1
                if self.holders == 0:
                    self.limits.restore_original_limits()


@cache
def _threads(process: int) -> _Threads:  # a forked child must not use its parent's pool
    return _Threads()


@contextlib.contextmanager
def computing() -> Iterator[None]:
    """The setting for all arithmetic: BLAS on one thread, and infinities and NaN as values, not warnings."""
    with _threads(os.getpid()).pinned(), np.errstate(all="ignore"):
        yield


def in_parallel(function: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[Any]:
    """`map` on the thread pool, in order."""
    threads = _threads(os.getpid())
    if len(items) < 2 or WORKERS < 2 or hasattr(threads.inside, "pool"):
        return map(function, items)

    def run(item: Any) -> Any:
        with np.errstate(all="ignore"):
            return function(item)

    return threads.pool.map(run, items)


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


def whole(table: Table, purpose: str) -> Rows:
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


def at_hand(table: Table, size: int = SAMPLE_ROWS) -> Rows:
    """All the rows; or of a partitioned table, which is never put in one place, a sample of about `size`."""
    return sample(table, size) if table.partitioned else whole(table, "This")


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
