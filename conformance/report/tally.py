"""Counts over a run's results, kept without keeping the results."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from conformance.checks import gradients
from conformance.checks.output import OUTPUT
from conformance.checks.parameters import PARAMETERS
from conformance.checks.registry import REGISTRY
from conformance.config.configuration import load_config
from conformance.judging.records import BackendRecord, ResultRecord

OUTCOMES = ("pass", "known", "unsupported", "fail", "error", "timeout", "crash")
_GRADIENTS = {check.name for check in (*gradients.CHECKS, PARAMETERS)}


def outcome(result: ResultRecord) -> str:
    """The verdict, or `known` where a known issue makes it expected."""
    return "known" if result.known_issue else result.verdict


@dataclass
class _Coverage:
    """By name, the checks that one backend was asked and those that it answered."""

    # Whether any check reached a verdict, if only by an allowed refusal.
    judged: bool = False
    # These count only the cases that have values to compare.
    asked: set[str] = field(default_factory=set)
    compared: Counter[str] = field(default_factory=Counter)
    refused: set[str] = field(default_factory=set)

    def add(self, result: ResultRecord) -> None:
        judged = {name for name, check in result.checks.items() if check.verdict != "unsupported"}
        self.judged |= bool(judged)
        if _has_values(result):
            self.asked |= set(filter(_compares, result.case["checks"]))
            self.refused |= result.checks.keys() - judged
            for name in filter(_compares, judged):
                if not (check := result.checks[name]).refused:
                    # A crash is a verdict, though no value came of it.
                    self.compared[name] += check.verdict in ("pass", "fail")


def _compares(check: str) -> bool:
    return check not in REGISTRY or REGISTRY[check].compares_values


def _has_values(result: ResultRecord) -> bool:
    output = result.checks.get(OUTPUT.name)
    empty = result.case["batch"] == 0 or bool(output and output.elements == 0)
    return not (empty or result.refused or result.case.get("expect") == "rejected")


@dataclass
class Tally:
    backends: dict[str, BackendRecord] = field(default_factory=dict)
    outcomes: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    # On each backend, the passes that were allowed refusals.
    refusals: Counter[str] = field(default_factory=Counter)
    # On each backend, the `unsupported` cases in which the other checks compared values and passed.
    partly: Counter[str] = field(default_factory=Counter)
    # Backends whose scope left them no case.
    out_of_scope: set[str] = field(default_factory=set)
    unexpected: int = 0
    _coverage: dict[str, _Coverage] = field(default_factory=lambda: defaultdict(_Coverage))
    _shown: dict[tuple[str, str], bool] = field(default_factory=dict)

    def add(self, result: ResultRecord) -> None:
        self.outcomes[result.backend][outcome(result)] += 1
        self.refusals[result.backend] += result.refused
        self.partly[result.backend] += result.verdict == "unsupported" and any(
            check.verdict == "pass" and _compares(name) and not check.refused
            for name, check in result.checks.items()
        )
        self.unexpected += result.unexpected
        self._coverage[result.backend].add(result)
        for issue, shown in result.covered_by.items():
            key = result.backend, issue
            self._shown[key] = shown or self._shown.get(key, False)

    @property
    def total(self) -> Counter[str]:
        return sum(self.outcomes.values(), Counter())

    def compared(self, backend: str) -> dict[str, int]:
        """For each check that compares values, in how many cases it did."""
        counts = self._coverage.get(backend, _Coverage()).compared
        return {name: counts[name] for name in REGISTRY if counts[name]}

    @property
    def stale(self) -> list[tuple[str, str]]:
        """Each backend and known issue whose cases ran there and all passed."""
        return [key for key, shown in self._shown.items() if not shown]

    @property
    def unchecked(self) -> dict[str, str]:
        """Each backend that cannot be called green, with a sentence that says why."""
        found = {
            name: f"nothing was checked on {name}: every case is out of its scope"
            for name in sorted(self.out_of_scope - self._coverage.keys())
        }
        for name, seen in self._coverage.items():
            if not seen.judged or (seen.asked and not seen.compared):
                found[name] = f"nothing was checked on {name}: no value was compared"
            elif PARAMETERS.name in seen.refused and not seen.compared[PARAMETERS.name]:
                found[name] = f"on {name}, no case could judge the gradient of every parameter"
            elif self._withheld_gradients(name, seen):
                found[name] = (
                    f"no gradient was checked on {name}: its adapter refused every one. "
                    "If it is forward only, leave its backward pass out"
                )
        return found

    def _withheld_gradients(self, name: str, seen: _Coverage) -> bool:
        """A framework may lack them for the cases chosen, but a user's adapter says what it has."""
        about = self.backends.get(name)
        if not about or about.forward_only or seen.compared.keys() & _GRADIENTS:
            return False
        built_in = name in load_config().backends if about.built_in is None else about.built_in
        return not built_in and bool(seen.refused & _GRADIENTS)

    @property
    def broken(self) -> list[BackendRecord]:
        return [backend for backend in self.backends.values() if backend.error]

    def line(self, backend: str | None = None) -> str:
        """The counts of one backend, or of all."""
        counts = self.outcomes[backend] if backend else self.total
        refusals = self.refusals[backend] if backend else self.refusals.total()
        parts = {name: f"{counts[name]:,} {name}" for name in OUTCOMES if counts[name]}
        if refusals:
            parts["pass"] += f" ({counts['pass'] - refusals:,} compared, {refusals:,} refused)"
        if partly := self.partly[backend] if backend else self.partly.total():
            wholly = counts["unsupported"] - partly
            parts["unsupported"] = f"{partly:,} pass in part" + f", {wholly:,} unsupported" * bool(
                wholly
            )
        return ", ".join(parts.values()) or "no cases"
