"""What an executor answers to one request."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Mapping, Sequence

if TYPE_CHECKING:
    from conformance.model.adapter import Array


# Where buffers are named by role, this stands for all that a call allocates.
FRESH = "fresh memory"


@dataclass(frozen=True)
class Reply:
    """`status` is one of these, and `text` says why if it is not `ok`.

    ok            the results are in `arrays`, or in `shape`
    unsupported   the API cannot express the request, or has not implemented it
    raised        the kernel's own call refused the request
    broken        the adapter or its reply is at fault, which never counts as a refusal
    fault         the adapter saw the framework break a promise, such as a documented dtype
    crash         the executor died in this call
    timeout       it did not answer in time
    gone          it had died before this call
    """

    status: str
    text: str = ""
    arrays: Sequence[Array | None] = ()
    shape: Sequence[int] | None = None
    # The arguments whose values the call changed.
    changed: Sequence[str] = ()
    # Each access outside a buffer, as in "wrote 1 element past the end of the input". None if the
    # call had no guards.
    trespasses: Sequence[str] | None = None
    # The answer to a request that is no operation, such as `describe`.
    facts: Mapping[str, Any] = field(default_factory=dict)

    @property
    def ok(self) -> bool:
        return self.status == "ok"
