"""Keeps a result that was never written from passing for zeros."""

from __future__ import annotations

import contextlib
import ctypes
import os
import platform
from typing import Iterator

_M_PERTURB = -6
# glibc fills what it hands out with the complement, 0x5a: 203 in float16, and huge in the others.
_PATTERN = 0xA5


@contextlib.contextmanager
def nonzero_memory() -> Iterator[None]:
    """Within it, malloc returns memory that is not zero. Only glibc offers that."""
    if platform.libc_ver()[0] != "glibc" or "MALLOC_PERTURB_" in os.environ:
        yield
        return
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(_M_PERTURB, _PATTERN)
    try:
        yield
    finally:
        mallopt(_M_PERTURB, 0)
