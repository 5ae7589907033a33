"""Counts over a run's results, kept without keeping the results."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from conformance.judging.records import BackendRecord, ResultRecord

OUTCOMES = ("pass", "known", "unsupported", "fail", "error", "timeout", "crash")


def outcome(result: ResultRecord) -> str:
    """The verdict, or `known` where a known issue makes it expected."""
    return "known" if result.known_issue else result.verdict


@dataclass
class Tally:
    backends: dict[str, BackendRecord] = field(default_factory=dict)
    outcomes: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    # Backends on which some check reached a verdict other than unsupported.
    checked: set[str] = field(default_factory=set)
    unexpected: int = 0
    _shown: dict[tuple[str, str], bool] = field(default_factory=dict)

    def add(self, result: ResultRecord) -> None:
        self.outcomes[result.backend][outcome(result)] += 1
        self.unexpected += result.unexpected
        if any(check.verdict != "unsupported" for check in result.checks.values()):
            self.checked.add(result.backend)
        for issue, shown in result.covered_by.items():
            key = result.backend, issue
            self._shown[key] = shown or self._shown.get(key, False)

    @property
    def total(self) -> Counter[str]:
        return sum(self.outcomes.values(), Counter())

    @property
    def stale(self) -> list[tuple[str, str]]:
        """Each backend and known issue whose cases ran there and all passed."""
        return [key for key, shown in self._shown.items() if not shown]

    @property
    def unchecked(self) -> list[str]:
        return [name for name in self.outcomes if name not in self.checked]

    @property
    def broken(self) -> list[BackendRecord]:
        return [backend for backend in self.backends.values() if backend.error]


def counts_line(counts: Counter[str]) -> str:
    return ", ".join(f"{counts[name]:,} {name}" for name in OUTCOMES if counts[name]) or "no cases"
