"""Sees to it that Ctrl-C is never lost.

Python raises KeyboardInterrupt in whatever code is running, and some code drops it. pydantic does
while it asks whether a value is a mapping, and so does a kernel with a bare `except`.
"""

import contextlib
import signal
import threading
from collections.abc import Iterator

_pending = False


def _on_interrupt(*_: object) -> None:
    global _pending
    _pending = True
    raise KeyboardInterrupt


@contextlib.contextmanager
def interruptible() -> Iterator[None]:
    """An interrupt that was dropped is raised again where this block ends, or one inside it."""
    global _pending
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    outermost = signal.getsignal(signal.SIGINT) is signal.default_int_handler
    try:
        if outermost:
            signal.signal(signal.SIGINT, _on_interrupt)
        yield
    except KeyboardInterrupt:
        _pending = False
        raise
    finally:
        # A debugger may have put its own handler in the place of ours.
        if outermost and signal.getsignal(signal.SIGINT) is _on_interrupt:
            signal.signal(signal.SIGINT, signal.default_int_handler)
        if _pending:
            _pending = False
            raise KeyboardInterrupt
