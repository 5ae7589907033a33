"""What a check, or a case on a backend, came to."""

from collections.abc import Iterable
from typing import Literal, get_args

Verdict = Literal["crash", "timeout", "error", "fail", "unsupported", "pass"]
WORST_FIRST: tuple[Verdict, ...] = get_args(Verdict)
BAD = frozenset(WORST_FIRST[:4])
# These end the worker, and with it every check that the call was computing.
FATAL = frozenset(WORST_FIRST[:2])


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    """Where nothing was checked, nothing has passed."""
    return min(verdicts, key=WORST_FIRST.index, default="unsupported")
