"""An adapter's exception as text."""

from __future__ import annotations

import os
import re
import traceback

from conformance.model.adapter import NotChecked
from conformance.model.replies import OUT_OF_MEMORY

# TensorFlow puts the stack of a traced op before the message.
_GRAPH_STACK = re.compile(
    r"Graph execution error:.*?call last\):\n(\s*(File |<stack).*?\n+)+", re.S
)
# What the frameworks raise when an allocation fails.
_NO_MEMORY = re.compile(
    r"MemoryError|bad_alloc|can't allocate memory|[Oo]ut of memory|RESOURCE_EXHAUSTED"
    r"|ResourceExhausted"
)


def kind_of(error: BaseException) -> str:
    return OUT_OF_MEMORY if _NO_MEMORY.search(message(error)) else type(error).__name__


def message(error: BaseException) -> str:
    return f"{type(error).__name__}: {_GRAPH_STACK.sub('', str(error)).strip()}"


def explain(error: BaseException) -> str:
    """The exception and the innermost line of Python that it came through."""
    if isinstance(error, NotChecked):
        return str(error)
    text = message(error)[:2000]
    for frame in traceback.extract_tb(error.__traceback__)[-1:]:
        text += f"\n(raised at {os.path.basename(frame.filename)}:{frame.lineno})"
    return text.encode(errors="replace").decode()
