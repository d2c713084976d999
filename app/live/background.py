"""Repeats work, such as saving, on a thread of its own, so that a slow or full disk holds up no label."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ...protocol.errors import OnscreenError


@contextmanager
def repeating(
    work: Callable[[], object], every_s: float, complain: Callable[[str], object]
) -> Iterator[None]:
    """Does the work now and then, until the block ends. Each new cause of failure is complained of once."""
    stopping = threading.Event()

    def repeat() -> None:
        complaint = ""
        while not stopping.wait(every_s):
            try:
                work()
                complaint = ""
            except Exception as error:  # Any: nothing else would tell of this thread's death.
                cause = str(error) if isinstance(error, OnscreenError | OSError) else repr(error)
                if cause != complaint:
                    complain(complaint := cause)

    thread = threading.Thread(target=repeat, name="repeating", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()
