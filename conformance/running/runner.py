"""Runs cases on one backend, each on an executor that no earlier case is known to have damaged."""

import functools
import os
import time
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from typing import Self

from conformance.checks.output import OUTPUT
from conformance.checks.registry import REGISTRY
from conformance.config.backend import Backend
from conformance.config.known_issues import KnownIssue
from conformance.interrupts import interruptible
from conformance.judging.intermittence import STEADY_RUNS
from conformance.judging.records import CheckRecord, ResultRecord
from conformance.judging.tolerance import Arithmetic
from conformance.judging.verdicts import BAD, FATAL
from conformance.model.replies import OUTSIDE_ANY_SCOPE
from conformance.running import memory
from conformance.running.instruction_caps import capped
from conformance.running.known_issue_matcher import KnownIssueMatcher
from conformance.running.layer_survey import require_own_kernel, with_its_causal_padding
from conformance.running.machine import machine_of
from conformance.running.notices import notice
from conformance.running.processes.executor import Executor, Launcher
from conformance.running.processes.ranks import launcher_for
from conformance.running.results import backend_record, result_record
from conformance.running.trials.answers import Answers
from conformance.running.trials.data import DenseData, data_for
from conformance.running.trials.earlier_cases import EarlierCases
from conformance.running.trials.layer_data import for_layer
from conformance.running.trials.retries import Retries
from conformance.running.trials.trial import Trial
from conformance.spec.case import OPT_IN, Case
from conformance.spec.conditions import read_condition

DEFAULT_TIMEOUT = 60.0
# Of the timeout, a case that is known only to hang gets this much.
_SHARE_FOR_A_KNOWN_HANG = 1 / 6
# After so many cases, one that may hang gets this many times the slowest call so far, and at least
# this share of the timeout.
_CASES_TO_KNOW_THE_PACE, _TIMES_THE_SLOWEST, _LEAST_SHARE = 20, 10, 1 / 20
_PRINTED_CHARACTERS = 4000
_ANNOUNCED_BYTES = 1 << 31
# Kinds of failure that no stray write explains: they concern what is refused, a result's shape or
# dtype, or the width of an accumulator.
_HARMLESS = ("scope", "one-refuses", "static", "shape", "dtype", "saturated")


@dataclass(frozen=True)
class Settings:
    timeout: float = DEFAULT_TIMEOUT
    oracle_full: bool = False
    answers: Answers = field(default_factory=Answers)
    # By id and backend, the cases that a baseline marks as intermittent. They are repeated.
    listed_intermittent: Collection[tuple[str, str]] = ()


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
        self._launcher = launcher or launcher_for(backend, settings.timeout)
        try:
            self._executor = self._started()
        except BaseException:
            self._launcher.close()
            raise
        self.python, self.isolated = self._launcher.python, self._launcher.isolated
        self.record = backend_record(backend, self._executor.info)
        # A built-in backend's cases are chosen before it starts, by its entry alone.
        self.offer = backend.offer if backend.built_in else self._executor.info.offer(backend)
        is_xla = "jaxlib" in self.record.versions
        machine = capped(machine_of(backend.processor), {**os.environ, **backend.env}, is_xla)
        self.known_issues = KnownIssueMatcher(issues, backend, self._executor.info, machine)
        self.earlier_cases = EarlierCases()
        self._retries = Retries(self)
        self._passes, self._slowest_call = 0, 0.0
        # Whether a layer has been asked which kernel it uses, as it is at its first wrong output.
        self._is_surveyed = not self._executor.info.is_layer
        if (
            backend.pads_itself
            and backend.scope
            and backend.scope.keys & {"padding", "padding_style"}
        ):
            self.offer = with_its_causal_padding(self, self.offer)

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
            self._executor = self._started()
            self.earlier_cases = EarlierCases()
        return self._executor

    def _started(self) -> Executor:
        executor = self._launcher.start()
        executor.info = executor.info.declared_as(self.backend)
        return executor

    def discard_executor(self) -> None:
        """End the executor, so that the next case gets a fresh one."""
        self._executor.close()

    @interruptible()
    def run(self, case: Case) -> ResultRecord:
        """Run a case, and get a second opinion if it fails unexpectedly."""
        data = self.data_for(case)
        self.executor().printed()
        listed_intermittent = (case.id, self.record.name) in self._settings.listed_intermittent
        for _ in range(STEADY_RUNS if listed_intermittent else 1):
            if (trial := self.attempt(case, data)).verdict in BAD:
                break
        result = self.result(trial)
        output = result.checks.get(OUTPUT.name)
        if output and output.wrong and not (self._is_surveyed or data.is_derived):
            self._is_surveyed = require_own_kernel(self, case)
        if result.unexpected:
            result.printed = self._executor.printed(wait=True)[-_PRINTED_CHARACTERS:]
        self._retries.follow_up(case, data, result, listed_intermittent)
        return result

    @interruptible()
    def attempt(self, case: Case, data: DenseData | None = None, runs: int = 1) -> Trial:
        """Run a case, at least `runs` times unless it goes bad, with no second opinion."""
        trial = Trial(case, data or self.data_for(case), self.executor(), self.may_run_beside)
        if not memory.is_heavy(case):
            trial.timeouts *= self._share_of_timeout(case)
        with memory.room_for(case) as shortage:
            if shortage:
                trial.skip(shortage)
                return trial
            if (size := memory.own_bytes(case)) > _ANNOUNCED_BYTES:
                notice(f"{case.name} on {self.backend.name}: {memory.gigabytes(size)}")
            start = time.monotonic()
            trial.run(max(runs, case.repeat))
            self.earlier_cases.add(
                case if trial.data.allows_after else None, time.monotonic() - start
            )
            if trial.verdict == "pass":
                self._passes += 1
                self._slowest_call = max(self._slowest_call, trial.slowest_call)
            promised = self.backend.promises_autocast
            if case.conv.autocast and OPT_IN in case.origin.tags and not promised:
                self._forgive_autocast(trial)
            if self.backend.whole_scope:
                _hold_to_scope(trial, bool(trial.data.info.underneath))
            if memory.is_heavy(case):
                # A framework keeps what it has freed, and the next case may need it.
                self.discard_executor()
        return trial

    def _share_of_timeout(self, case: Case) -> float:
        verdicts = self.known_issues.verdicts(case)
        if "timeout" not in verdicts:
            return 1
        share = 1 if "fail" in verdicts else _SHARE_FOR_A_KNOWN_HANG
        if self._passes < _CASES_TO_KNOW_THE_PACE:
            return share
        paced = _TIMES_THE_SLOWEST * self._slowest_call / self._settings.timeout
        return min(share, max(paced, _LEAST_SHARE))

    @property
    def is_steerable(self) -> bool:
        """A framework's own code is watched only where `cover` names it."""
        cover = self.backend.cover
        is_wanted = bool(cover) and not (self.backend.built_in and cover is True)
        return is_wanted and self._executor.info.traceable

    def may_be_probed(self, case: Case) -> bool:
        return not (case.separable or memory.is_heavy(case) or self.known_issues.concerns(case))

    def may_run_beside(self, other: Case) -> bool:
        """A known fault on other sizes would be blamed on the case that they are run for."""
        return self.offer.is_made(other) and not self.known_issues.concerns(other)

    def _forgive_autocast(self, trial: Trial) -> None:
        """Errors and wrong dtypes are forgiven if they go away without autocast. So is a known
        fault of the framework, which the subject would not have met without it."""
        case, checks = trial.case, trial.checks.items()
        if known := self.known_issues.apply(case, trial.checks).resembled:
            reason = f"under autocast it meets a known fault of the framework: {known[0].id}"
            for name in [name for name, check in checks if check.verdict in BAD]:
                trial.withdraw(name, reason)
            return
        blamed = {name: check for name, check in checks if _may_be_of_autocast(check)}
        if not blamed:
            return
        case = replace(case, conv=replace(case.conv, autocast=None), after=())
        plain = Trial(case, self.data_for(case), self.executor()).run()
        if not any(_may_be_of_autocast(c) for name, c in plain.checks.items() if name in blamed):
            reason = f"it does not follow autocast: {next(iter(blamed.values())).detail}"
            for name in blamed:
                trial.withdraw(name, reason)
            trial.skip(reason)

    def data_for(self, case: Case) -> DenseData:
        info, settings, fast = self._executor.info, self._settings, self.backend.fast_algorithms
        by_build = info.fast_algorithms and read_condition(info.fast_algorithms).holds(case)
        precision = self.backend.precision or info.precision
        declared = Arithmetic(precision, bool(by_build or (fast and fast.holds(case, info.facts))))
        solver = functools.partial(settings.answers.solve, full=settings.oracle_full)
        data = data_for(case, declared, info, solver)
        return for_layer(data, self.executor()) if info.is_layer else data

    def result(self, trial: Trial) -> ResultRecord:
        return result_record(trial, self.backend.name, self.known_issues)

    def may_be_damaged(self, case: Case, result: ResultRecord) -> bool:
        """Wrong values may come from a stray write, and a known overrun may leave no trace."""
        if case.conv.split and result.known_issue and result.verdict not in FATAL:
            # Its parts were put together wrongly, and fresh ranks take long to start.
            return False
        if any(c.verdict == "fail" and c.kind not in _HARMLESS for c in result.checks.values()):
            return True
        return result.verdict != "unsupported" and self.known_issues.may_overrun(case)


def _may_be_of_autocast(check: CheckRecord) -> bool:
    return check.verdict == "error" or check.kind == "dtype"


def _hold_to_scope(trial: Trial, in_framework: bool) -> None:
    for name, record in trial.checks.items():
        check = REGISTRY[name]
        # An op need have no rule for further derivatives.
        binds = check.default if in_framework else check.binds_scope
        if record.verdict != "unsupported" or not binds or record.kind in OUTSIDE_ANY_SCOPE:
            continue
        if not trial.base_refuses(check.operation):
            record.verdict, record.kind = "fail", "scope"
            record.detail = f"unsupported inside the backend's scope: {record.detail}"
