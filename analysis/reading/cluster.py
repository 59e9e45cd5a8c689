"""A connection to a Dask scheduler."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from analysis.errors import AnalysisError, import_extra

_TIMEOUT_SECONDS = 3


@contextmanager
def connect(address: str) -> Iterator[Any]:
    """A `distributed.Client` for the scheduler at this address; Dask computes there until the block ends."""
    distributed = import_extra("distributed", "dask")
    remedy = "Start one with `dask scheduler`, and pass the address that it prints, such as tcp://127.0.0.1:8786."
    if not address:  # Dask would start a cluster of its own
        raise AnalysisError("The scheduler's address is empty.", remedy)
    try:
        client = distributed.Client(address, timeout=_TIMEOUT_SECONDS)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise AnalysisError(f"Cannot reach a Dask scheduler at {address!r}.", remedy) from error
    with client:
        try:
            client.wait_for_workers(1, timeout=_TIMEOUT_SECONDS)
        except TimeoutError as error:  # the job would otherwise wait for ever
            raise AnalysisError(
                f"The Dask scheduler at {address!r} has no workers.", f"Start one with `dask worker {address}`."
            ) from error
        yield client
