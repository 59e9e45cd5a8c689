"""A progress bar for long work, shown on a terminal or in a notebook and nowhere else."""

import sys
import time
from collections.abc import Iterator, Sequence
from typing import TypeVar

Item = TypeVar("Item")

PATIENCE = 1.0  # seconds of work before a bar appears


def progress(items: Sequence[Item], description: str) -> Iterator[Item]:
    """Iterate over `items`; once that has taken a while, under a bar."""
    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    start = time.monotonic()
    for done, item in enumerate(items):
        if watched and time.monotonic() - start > PATIENCE:
            from tqdm import tqdm

            yield from tqdm(items[done:], desc=description, initial=done, total=len(items), leave=False)
            return
        yield item
