"""What an executor answers to one request."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal, Mapping, NamedTuple, Sequence

# Where buffers are named by role, this stands for all that a call allocates.
FRESH = "fresh memory"
Status = Literal["ok", "unsupported", "raised", "broken", "fault", "crash", "timeout", "gone"]

# Kinds of `unsupported` that are not the kernel's choice, and so lie outside any scope:
# our own interface cannot put the case to the kernel;
INEXPRESSIBLE = "inexpressible"
# the call was not made, as it might have ended the caller's process;
LEFT_OUT = "left-out"
# the result cannot be judged, or there was no room for it.
UNJUDGED = "unjudged"
OUTSIDE_ANY_SCOPE = (INEXPRESSIBLE, LEFT_OUT, UNJUDGED)
# The kind of an error or a crash for want of memory.
OUT_OF_MEMORY = "out-of-memory"


class Access(NamedTuple):
    """A read or a write outside a buffer."""

    verb: str
    # Such as "1 element, 1 past the end of the input".
    where: str

    def __str__(self) -> str:
        return f"{self.verb} {self.where}"


@dataclass(frozen=True)
class Reply:
    """`status` is one of these. If it is not `ok`, `text` says why, and `kind` in a word.

    ok            the results are in `arrays`, or in `shape`
    unsupported   the API cannot express the request, or has not implemented it
    raised        the kernel's own call refused the request
    broken        the adapter or its reply is at fault, which never counts as a refusal
    fault         the adapter saw the framework break a promise, such as a documented dtype
    crash         the executor died in this call
    timeout       it did not answer in time
    gone          it had died before this call
    """

    status: Status
    text: str = ""
    kind: str = ""
    arrays: Sequence[Any] = ()
    # Of a split convolution: the results once more for each device whose own differ from those.
    copies: Sequence[Sequence[Any]] = ()
    shape: Sequence[int] | None = None
    # The arguments whose values the call changed.
    changed: Sequence[str] = ()
    out_of_bounds: Sequence[Access] = ()
    # The answer to a request that is no operation, such as `describe`; or more about a call.
    facts: Mapping[str, Any] = field(default_factory=dict)

    @property
    def ok(self) -> bool:
        return self.status == "ok"
