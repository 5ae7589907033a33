"""Runs cases on one backend, each on an executor that no earlier case is known to have damaged."""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from conformance.checks.base import Request
from conformance.checks.registry import REGISTRY
from conformance.checks.solving import Solution
from conformance.checks.values import UNJUDGED
from conformance.judging.records import ResultRecord
from conformance.judging.tolerance import Arithmetic
from conformance.model.operations import FORWARD
from conformance.running.answers import solve_once
from conformance.running.excuses import Excuses
from conformance.running.executor import Executor, Launcher
from conformance.running.history import History
from conformance.running.machine import this_machine
from conformance.running.process import WorkerLauncher
from conformance.running.requests import arguments, perform
from conformance.running.results import backend_record, result_record
from conformance.running.retries import Retries
from conformance.running.trial import Trial
from conformance.spec.backend import Backend
from conformance.spec.case import Case
from conformance.spec.known_issues import KnownIssue

DEFAULT_TIMEOUT = 60.0
_PRINTED_CHARACTERS = 4000


@dataclass(frozen=True)
class Settings:
    timeout: float = DEFAULT_TIMEOUT
    oracle_full: bool = False
    oracle_cache: Path | None = None


class Runner:
    def __init__(
        self,
        backend: Backend,
        issues: Iterable[KnownIssue],
        settings: Settings,
        launcher: Launcher | None = None,
    ) -> None:
        """Starts the backend, by default in a worker process. Raises CannotStart."""
        self.backend = backend
        self._settings = settings
        self._launcher = launcher or WorkerLauncher(backend, settings.timeout)
        try:
            self._executor = self._launcher.start()
        except BaseException:
            self._launcher.close()
            raise
        self.python = self._launcher.python
        self.record = backend_record(backend, self._executor.about)
        self.excuses = Excuses(issues, backend, self._executor.about, this_machine().flags)
        self.history = History()
        self._retries = Retries(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """End every process. A further case starts the backend anew."""
        self._executor.close()
        self._launcher.close()

    @property
    def alive(self) -> bool:
        return self._executor.alive

    def executor(self) -> Executor:
        """The current one, or a fresh one if that has gone."""
        if not self._executor.alive:
            self._executor = self._launcher.start()
            self.history = History()
        return self._executor

    def discard_executor(self) -> None:
        """End the executor, so that the next case gets a fresh one."""
        self._executor.close()

    def run(self, case: Case) -> ResultRecord:
        """Run a case, and get a second opinion if it fails unexpectedly."""
        solution = self.solve(case)
        self._executor.printed()
        result = self.result(self.attempt(case, solution), solution.method)
        if result.unexpected:
            result.printed = self._executor.printed(wait=True)[-_PRINTED_CHARACTERS:]
        if self._launcher.isolated:
            self._retries.follow_up(case, solution, result)
        return result

    def attempt(self, case: Case, solution: Solution | None = None, runs: int = 1) -> Trial:
        """Run a case, at least `runs` times unless it goes bad, with no second opinion."""
        declared = declared_arithmetic(self.backend, case)
        trial = Trial(case, solution or self.solve(case), self.executor(), declared)
        start = time.monotonic()
        trial.run(max(runs, case.repeat))
        self.history.add(case, time.monotonic() - start)
        if self.backend.whole_scope:
            _hold_to_scope(trial, self.backend, self._executor)
        return trial

    def solve(self, case: Case) -> Solution:
        return solve_once(case, self._settings.oracle_full, self._settings.oracle_cache)

    def result(self, trial: Trial, oracle: str = "") -> ResultRecord:
        return result_record(trial, self.backend.name, self.excuses, oracle)

    def may_be_damaged(self, case: Case, result: ResultRecord) -> bool:
        """Wrong values may come from a stray write, and a known overrun may leave no trace."""
        if any(c.verdict == "fail" and c.kind != "scope" for c in result.checks.values()):
            return True
        return result.verdict != "unsupported" and self.excuses.may_overrun(case)


def _hold_to_scope(trial: Trial, backend: Backend, executor: Executor) -> None:
    for name, record in trial.checks.items():
        check = REGISTRY[name]
        # A bare function has no way to say that it lacks further derivatives.
        binds = check.default if backend.like else check.binds_scope
        if record.verdict != "unsupported" or not binds or record.kind == UNJUDGED:
            continue
        refused = [r for r in trial.unsupported if r.operation in (check.operation, FORWARD)]
        if not (refused and all(_base_refuses(executor, request) for request in refused)):
            record.verdict, record.kind = "fail", "scope"
            record.detail = f"unsupported inside the backend's scope: {record.detail}"


def _base_refuses(executor: Executor, request: Request) -> bool:
    """What the built-in adapter under a user's cannot express is outside any scope."""
    if not executor.about.underneath:
        return False
    reply = perform(executor, request.operation, request.conv, arguments(request), base=True)
    return reply.status == "unsupported"


def declared_arithmetic(backend: Backend, case: Case) -> Arithmetic:
    fast = backend.fast_algorithms
    return Arithmetic(backend.precision, bool(fast and fast.holds(case)))
