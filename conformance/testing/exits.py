"""Keeps a subject from ending the caller's process as if all were well."""

import contextlib
import ctypes
import os
import sys
from collections.abc import Iterator
from typing import NoReturn
from unittest import mock

_Handler = ctypes.CFUNCTYPE(None, ctypes.c_void_p)


@contextlib.contextmanager
def exits_as_failures() -> Iterator[None]:
    """`sys.exit` and `os._exit` raise. C's `exit` cannot be stopped, but it gets the status 1."""
    __tracebackhide__ = True
    process, real_exit, watching = os.getpid(), os._exit, True

    def python_exit(status: int) -> NoReturn:
        if os.getpid() == process:
            sys.exit(status)
        real_exit(status)

    def on_c_exit(_: object) -> None:
        if watching and os.getpid() == process:
            os.write(2, b"assert_conforms failed: the subject called exit()\n")
            real_exit(1)

    with contextlib.ExitStack() as stack:
        stack.enter_context(mock.patch.object(os, "_exit", python_exit))
        if os.name == "posix" and hasattr(libc := ctypes.CDLL(None), "__cxa_finalize"):
            # Unlike atexit's, this handler can be removed: finalizing its owner runs and drops it.
            handler = _Handler(on_c_exit)
            libc.__cxa_atexit(handler, None, handler)
            stack.callback(libc.__cxa_finalize, handler)
        try:
            yield
        except SystemExit as stop:
            raise AssertionError(f"the subject tried to end the process: {stop!r}") from stop
        finally:
            watching = False
