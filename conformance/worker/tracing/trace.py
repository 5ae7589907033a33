"""What a traced call has shown."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Sequence, Tuple

# Its site, its operator, its two sides, and the modulus of the left side or 0. Each side is one or
# more whole numbers. The operator is `==`, `<`, `<=`, or one of these:
# compiled code does not tell the operator;
UNKNOWN_OPERATOR = "?"
# a jump on something that is no number. The left side is 1 if it was taken.
JUMP = "jump"
Compared = Tuple[str, str, Sequence[int], Sequence[int], int]


@dataclass
class Trace:
    # The names of the branches and the lines that have run.
    ran: set[str] = field(default_factory=set)
    # In the order in which they were made.
    compared: list[Compared] = field(default_factory=list)
    # Of code that is entered for the first time: its branches, and by name each line's file and
    # number.
    branches: list[str] = field(default_factory=list)
    lines: dict[str, tuple[str, int]] = field(default_factory=dict)
    # The sites that turned out to count through a loop.
    loops: list[str] = field(default_factory=list)

    def facts(self) -> dict[str, Any]:
        return {**vars(self), "ran": sorted(self.ran)}
