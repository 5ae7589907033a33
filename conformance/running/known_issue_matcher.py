"""Decides which of one backend's bad verdicts a known issue makes expected."""

import functools
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

from conformance.checks.registry import REGISTRY
from conformance.config.backend import Backend
from conformance.config.known_issues import Finding, KnownIssue, Rule
from conformance.judging.records import CheckRecord
from conformance.judging.verdicts import BAD, FATAL
from conformance.running.machine import Machine
from conformance.running.processes.executor import ExecutorInfo
from conformance.spec.case import Case

Checks = Mapping[str, CheckRecord]
Rules = list[tuple[KnownIssue, Rule]]


@dataclass
class Matches:
    """What the known issues make of one trial."""

    checks: set[str] = field(default_factory=set)
    issues: list[KnownIssue] = field(default_factory=list)
    # Issues that this case should have shown, and did not.
    disproved: list[KnownIssue] = field(default_factory=list)
    # Findings of the framework under a user's adapter that match, and excuse nothing.
    resembled: list[KnownIssue] = field(default_factory=list)


class KnownIssueMatcher:
    def __init__(
        self, issues: Iterable[KnownIssue], backend: Backend, info: ExecutorInfo, machine: Machine
    ) -> None:
        self._backend = backend
        self._facts = info.facts
        self._cpu_known = bool(machine.flags)
        self._covered: tuple[Case | None, Rules] = None, []
        self._own, self._underneath = _relevant(
            tuple(issues),
            backend.built_in,
            backend.lineage,
            tuple(info.underneath),
            tuple(info.versions.items()),
            info.device,
            machine,
        )
        self._fatal = [pair for pair in self._underneath if not FATAL.isdisjoint(pair[1].verdicts)]

    def covering(self, case: Case) -> Rules:
        """A known crash in a call that comes first, by `after`, ends the case too."""

        def covers(rule: Rule) -> bool:
            calls = (case, *case.after) if set(rule.verdicts) <= FATAL else (case,)
            return any(rule.when.holds(call, self._facts) for call in calls)

        # It is asked several times of each case.
        if self._covered[0] is not case:
            self._covered = case, [(issue, rule) for issue, rule in self._own if covers(rule)]
        return self._covered[1]

    def concerns(self, case: Case) -> bool:
        """Whether any issue covers the case, of this backend or of the framework under it."""
        rules = (*self._own, *self._underneath)
        return any(rule.when.holds(case, self._facts) for _, rule in rules)

    def intermittent(self, case: Case) -> bool:
        return any(issue.intermittent for issue, _ in self.covering(case))

    def verdicts(self, case: Case) -> set[str]:
        """Those that the known issues excuse in this case."""
        return {verdict for _, rule in self.covering(case) for verdict in rule.verdicts}

    def may_kill(self, case: Case) -> bool:
        return any(FATAL & set(rule.verdicts) for _, rule in self.covering(case))

    def fatal_underneath(self, call: Case, checks: Collection[str]) -> KnownIssue | None:
        """A finding by which the framework under a user's adapter may crash or hang while it
        computes what these checks compare."""
        for issue, rule in self._fatal:
            named = rule.checks is None or not set(checks).isdisjoint(rule.checks)
            if named and rule.when.holds(call, self._facts):
                return issue
        return None

    def may_overrun(self, case: Case) -> bool:
        """Whether a known fault may damage the process on this case and leave no trace."""
        return any(i.intermittent and FATAL & set(r.verdicts) for i, r in self.covering(case))

    def apply(self, case: Case, checks: Checks) -> Matches:
        matches = Matches()
        for issue, rule in self.covering(case):
            if names := _matched(issue, rule, checks):
                matches.checks |= names
                matches.issues.append(issue)
            elif self._should_show(issue, rule, case) and _passed(rule, checks):
                matches.disproved.append(issue)
        explained: set[str] = set()
        has_failed = any(check.verdict in BAD for check in checks.values())
        for issue, rule in self._underneath if has_failed else ():
            if (names := _matched(issue, rule, checks)) and rule.when.holds(case, self._facts):
                explained |= names
                matches.resembled.append(issue)
        # A kernel that is wrong in more than the framework's faults explain has one of its own.
        if any(check.verdict in BAD for name, check in checks.items() if name not in explained):
            matches.resembled.clear()
        return matches

    def _should_show(self, issue: KnownIssue, rule: Rule, case: Case) -> bool:
        """A finding may cover more than fails, so only its witness can disprove it."""
        if (rule.cpu or rule.cpu_without) and not self._cpu_known:
            return False
        if isinstance(issue, Finding):
            witnessed = case.id == issue.witness.id
            if not (witnessed and issue.witness_backend in self._backend.lineage):
                return False
        return not issue.intermittent


@functools.lru_cache(maxsize=8)
def _relevant(
    issues: tuple[KnownIssue, ...],
    bundled: bool,
    lineage: tuple[str, ...],
    underneath: tuple[str, ...],
    versions: tuple[tuple[str, str], ...],
    device: str,
    machine: Machine,
) -> tuple[Rules, Rules]:
    """The rules for a backend itself, and those for the framework under a user's adapter.
    Comparing releases takes longer than a small case, so the answer is kept."""
    own, under = [], []
    for issue in issues:
        if not issue.holds_for(dict(versions), device):
            continue
        rules = [
            (issue, rule) for rule in issue.rules if rule.fits(machine.flags, machine.architecture)
        ]
        if bundled or not isinstance(issue, Finding):
            own += [pair for pair in rules if pair[1].names(lineage)]
        else:
            under += [pair for pair in rules if pair[1].names(underneath)]
    return own, under


def _named(rule: Rule, checks: Checks) -> Checks:
    return {name: c for name, c in checks.items() if rule.checks is None or name in rule.checks}


def _matched(issue: KnownIssue, rule: Rule, checks: Checks) -> set[str]:
    matching = {
        name: check
        for name, check in checks.items()
        if check.verdict in rule.verdicts
        and rule.message in f"{check.detail}\n{check.diagnosis or ''}"
    }
    named = dict(_named(rule, matching))
    # Some checks make the plain calls again, so a fault that comes and goes may show only there.
    if issue.intermittent and _named(rule, checks):
        named |= {name: check for name, check in matching.items() if REGISTRY[name].repeats_calls}
    # One call computes several gradients, and nobody can tell which of them killed it.
    if any(check.verdict in FATAL for check in named.values()):
        return set(named) | {name for name, check in matching.items() if check.verdict in FATAL}
    return set(named)


def _passed(rule: Rule, checks: Checks) -> bool:
    verdicts = {check.verdict for check in _named(rule, checks).values()}
    return "pass" in verdicts and not verdicts & BAD
