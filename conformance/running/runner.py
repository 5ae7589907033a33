"""Runs cases on one backend, and keeps one case's damage from being blamed on the next."""

import os
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from conformance.judging.known import disproved, excused, issues_of
from conformance.judging.records import BackendRecord, CheckRecord, ResultRecord
from conformance.judging.verdicts import BAD, FATAL, worst
from conformance.oracle.cache import solve_once
from conformance.oracle.tolerance import Arithmetic
from conformance.oracle.truth import Solution
from conformance.running.environments import CannotStart
from conformance.running.launcher import Launcher
from conformance.running.machine import this_machine
from conformance.running.process import Worker
from conformance.running.trial import Trial, left_out
from conformance.spec.case import Case
from conformance.spec.config import Backend, KnownIssue

DEFAULT_TIMEOUT = 60.0
_CONFIRMATIONS = 3
_SMALL = 1_000_000
# Inherited variables that choose kernels, and so belong in a result.
_SWITCHES = re.compile(
    r"(OMP|MKL)_NUM_THREADS|(ONEDNN|DNNL)_\w+|ATEN_CPU_CAPABILITY|(TF_)?XLA_FLAGS"
)


@dataclass(frozen=True)
class Settings:
    timeout: float = DEFAULT_TIMEOUT
    oracle_full: bool = False
    oracle_cache: Path | None = None


class Runner:
    def __init__(self, backend: Backend, issues: Iterable[KnownIssue], settings: Settings) -> None:
        """Starts the backend. Raises CannotStart."""
        self.backend, self._settings = backend, settings
        self._launcher = Launcher(backend)
        try:
            self._worker = Worker(self._launcher, settings.timeout)
        except BaseException:
            self._launcher.close()
            raise
        self.python, about = self._launcher.python, self._worker.about
        inherited = {name: value for name, value in os.environ.items() if _SWITCHES.fullmatch(name)}
        self.record = BackendRecord(
            name=backend.name,
            versions=about.versions,
            device=about.device,
            threads=about.threads,
            env=inherited | dict(backend.env),
            left_out=left_out(about.methods),
        )
        self._issues = issues_of(issues, backend, about.versions, this_machine().flags)
        self._confirmed: Counter[object] = Counter()
        self._canary: tuple[Case, Solution] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """End every process. A further case starts the backend anew."""
        self._worker.close()
        self._launcher.close()

    def discard_worker(self) -> None:
        """The next case gets a fresh one."""
        self._worker.close()

    def attempt(self, case: Case, solution: Solution | None = None, runs: int = 1) -> Trial:
        """Run a case, at least `runs` times unless it goes bad, with no second opinion."""
        solution = solution or self._solve(case)
        if not self._worker.alive:
            self._worker = Worker(self._launcher, self._settings.timeout)
        declared = declared_arithmetic(self.backend, case)
        trial = Trial(case, solution, self._worker, declared).run(max(runs, case.repeat))
        for check in trial.checks.values() if self.backend.scope else ():
            if check.verdict == "unsupported":
                check.verdict, check.kind = "fail", "scope"
                check.detail = f"unsupported inside the backend's scope: {check.detail}"
        return trial

    def run(self, case: Case) -> ResultRecord:
        solution = self._solve(case)
        result = self.result(self.attempt(case, solution), solution.method)
        if result.unexpected and any(c.kind != "scope" for c in _bad(result)):
            self._second_opinion(case, solution, result)
        elif self.may_be_damaged(case, result):
            self.discard_worker()
        elif result.verdict == "pass" and case.multiplications < _SMALL and not case.may_be_refused:
            self._canary = case, solution
        return result

    def covering(self, case: Case) -> list[KnownIssue]:
        return [issue for issue in self._issues if issue.when.holds(case)]

    def may_be_damaged(self, case: Case, result: ResultRecord) -> bool:
        """Wrong values may come from a stray write, and a known overrun may leave no trace."""
        wrong = (c for c in _bad(result) if c.verdict == "fail" and c.kind != "scope")
        return any(wrong) or (result.verdict != "unsupported" and self._may_overrun(case))

    def result(self, trial: Trial, oracle: str = "") -> ResultRecord:
        case, checks = trial.case, trial.checks
        covered_by, texts = {}, []
        for issue in self.covering(case):
            names = excused(issue, checks)
            for name in names:
                checks[name].known = True
            texts += [issue.text] * bool(names)
            if names or disproved(issue, checks):
                covered_by[issue.text] = bool(names)
        bad = {name: check for name, check in checks.items() if check.verdict in BAD}
        diagnoses = [f"{name}: {check.diagnosis}" for name, check in bad.items() if check.diagnosis]
        return ResultRecord(
            id=case.id,
            file=case.origin.file,
            line=case.origin.line,
            name=case.name,
            backend=self.backend.name,
            case=case.keys(),
            verdict=worst(check.verdict for check in checks.values()),
            checks=checks,
            diagnosis="; ".join(diagnoses) or None,
            known_issue="; ".join(dict.fromkeys(texts))
            if bad and all(c.known for c in bad.values())
            else None,
            covered_by=covered_by,
            description=case.origin.description,
            source=case.origin.source,
            call=trial.call,
            oracle=oracle,
            custom_rule=trial.custom_rule,
        )

    def _solve(self, case: Case) -> Solution:
        return solve_once(case, self._settings.oracle_full, self._settings.oracle_cache)

    def _second_opinion(self, case: Case, solution: Solution, result: ResultRecord) -> None:
        kind = frozenset((name, c.verdict) for name, c in result.checks.items() if c.verdict in BAD)
        if self._confirmed[kind] >= _CONFIRMATIONS and self._still_sound():
            if any(check.known for check in _bad(result)) or self._may_overrun(case):
                self.discard_worker()
            return
        self.discard_worker()
        try:
            again = self.result(self.attempt(case, solution))
        except CannotStart:
            # The first verdict stands, and the next case reports the backend.
            return
        result.intermittent = not again.unexpected
        self._confirmed[kind] += again.unexpected
        if again.verdict in BAD or self._may_overrun(case):
            self.discard_worker()

    def _may_overrun(self, case: Case) -> bool:
        return any(i.intermittent and FATAL & set(i.verdicts) for i in self.covering(case))

    def _still_sound(self) -> bool:
        """Whether a case that passed earlier still does: far cheaper than a fresh worker."""
        if not (self._canary and self._worker.alive):
            return True
        return self.attempt(*self._canary).verdict == "pass"


def declared_arithmetic(backend: Backend, case: Case) -> Arithmetic:
    fast = backend.fast_algorithms
    return Arithmetic(backend.precision, bool(fast and fast.holds(case)))


def _bad(result: ResultRecord) -> list[CheckRecord]:
    return [check for check in result.checks.values() if check.verdict in BAD]


def unstartable(backend: Backend, error: CannotStart) -> BackendRecord:
    return BackendRecord(name=backend.name, env=dict(backend.env), error=str(error))
