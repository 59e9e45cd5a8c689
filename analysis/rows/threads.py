"""The thread pool that visits chunks of rows, and the setting in which all arithmetic runs."""

import contextlib
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from threading import Lock, local
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

WORKERS = min(8, len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1)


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
