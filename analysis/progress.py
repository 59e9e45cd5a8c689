"""A progress bar for long work, shown on a terminal or in a notebook and nowhere else."""

import sys
import time
from collections.abc import Iterator, Sequence
from typing import TypeVar

Item = TypeVar("Item")

_SECONDS_BEFORE_BAR = 1.0  # quicker work shows nothing, and does not pay for importing tqdm


def progress(items: Sequence[Item], description: str) -> Iterator[Item]:
    """Iterate over `items`; once that has taken a while, under a bar."""
    in_notebook = "ipykernel" in sys.modules
    on_terminal = sys.stderr is not None and sys.stderr.isatty()
    start = time.monotonic()
    for done, item in enumerate(items):
        if (in_notebook or on_terminal) and time.monotonic() - start > _SECONDS_BEFORE_BAR:
            from tqdm import tqdm

            yield from tqdm(items[done:], desc=description, initial=done, total=len(items), leave=False)
            return
        yield item
