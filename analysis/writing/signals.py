"""Putting off Ctrl-C and `kill` for the moment in which files are half changed."""

import contextlib
import signal
import threading
from collections.abc import Iterator

# The requests to stop that a program can catch. Each system has only some of them.
_STOP_SIGNALS = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGBREAK") if hasattr(signal, name)
]


@contextlib.contextmanager
def stopping_postponed() -> Iterator[None]:
    """Note any request to stop that arrives during the block, and pass it to its usual handler afterwards.

    Python lets only the main thread set handlers, so on another thread this does nothing.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    received: set[int] = set()

    def pass_on(number: int) -> None:
        if number in received:
            signal.raise_signal(number)

    # The stack unwinds in reverse: first every handler is put back, and then the signals are passed on.
    with contextlib.ExitStack() as afterwards:
        for number in _STOP_SIGNALS:
            afterwards.callback(pass_on, number)
        for number in _STOP_SIGNALS:
            if signal.getsignal(number) is not None:  # a handler that was set outside Python could not be put back
                usual_handler = signal.signal(number, lambda arrived, frame: received.add(arrived))
                afterwards.callback(signal.signal, number, usual_handler)
        yield
