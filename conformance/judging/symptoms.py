"""Decides when two failures are the same: for groups, retries, shrinking and `hunt` alike."""

import re
from dataclasses import dataclass

from conformance.judging.diagnosis import UNSTABLE, VAGUE
from conformance.judging.records import CheckRecord
from conformance.judging.verdicts import FATAL

# The cause of wrong values that have no diagnosis of their own.
VALUES = "values"
# In a small case, any local error makes all values zero.
_UNDIAGNOSED = (*VAGUE, UNSTABLE.kind, "zero", "")
_MESSAGE_LENGTH = 120


@dataclass(frozen=True)
class Symptom:
    """How one check went wrong, in words that do not change with the size of the case."""

    check: str
    verdict: str
    # The kind of a wrong result, or an error's message without its numbers.
    cause: str

    @classmethod
    def of(cls, check: str, record: CheckRecord) -> "Symptom":
        if record.verdict == "fail":
            return cls(check, "fail", VALUES if record.kind in _UNDIAGNOSED else record.kind)
        message = re.sub(r"0x\w+|[-\d\s,.x×]+", "", record.detail.partition("\n")[0])
        return cls(check, record.verdict, message[:_MESSAGE_LENGTH])

    def may_be_overrun_like(self, other: "Symptom") -> bool:
        """One stray write shows as wrong values, a crash or a hang by turns."""
        return self.check == other.check and {self.verdict, other.verdict} <= {"fail", *FATAL}
