"""Keeps one case's damage from being blamed on the next, with as few fresh workers as it can."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from conformance.judging.diagnosis import UNSTABLE, VAGUE
from conformance.judging.intermittence import STEADY_RUNS
from conformance.judging.records import ResultRecord
from conformance.judging.symptoms import Symptom
from conformance.judging.verdicts import BAD, FATAL
from conformance.running.processes.environments import CannotStart
from conformance.running.results import diagnosis_of
from conformance.running.trials.data import DenseData
from conformance.running.trials.earlier_cases import needed, preceded
from conformance.spec.case import Case

if TYPE_CHECKING:
    from conformance.running.runner import Runner

# After this many failures of one kind have recurred alone, further ones are believed.
_CONFIRMATIONS = 3
_CANARY_MULTIPLICATIONS = 1_000_000
# Bisecting a history takes a dozen fresh workers, so only this many failures get it.
_SEARCHES = 5


class Retries:
    def __init__(self, runner: "Runner") -> None:
        self._runner = runner
        self._confirmed: Counter[object] = Counter()
        self._searches = 0
        # A small case that has passed.
        self._canary: tuple[Case, DenseData] | None = None

    def follow_up(
        self, case: Case, data: DenseData, result: ResultRecord, listed_intermittent: bool
    ) -> None:
        """Confirm a bad result, and leave no damaged executor behind. `listed_intermittent` is
        what a baseline says of the case."""
        bad = [check for check in result.checks.values() if check.verdict in BAD]
        small = case.multiplications < _CANARY_MULTIPLICATIONS
        try:
            if result.unexpected and any(check.kind != "scope" for check in bad):
                self._second_opinion(case, data, result, listed_intermittent)
            elif bad and (result.known_intermittent or listed_intermittent):
                self._mark_steady(case, data, result, fresh=True)
                self._runner.discard_executor()
            elif self._runner.may_be_damaged(case, result):
                self._runner.discard_executor()
            elif result.verdict == "pass" and small and not case.may_be_refused:
                self._canary = case, data
        except CannotStart:
            # The first verdict stands, and the next case reports the backend.
            return

    def _mark_steady(self, case: Case, data: DenseData, result: ResultRecord, fresh: bool) -> None:
        """Repeat a case, to find the checks that go wrong every time."""
        steady = {name for name, check in result.checks.items() if check.verdict in BAD}
        # Each hang takes a whole timeout.
        for _ in range(1 if result.verdict == "timeout" else STEADY_RUNS - 1):
            if fresh:
                self._runner.discard_executor()
            trial = self._runner.attempt(case, data)
            passed = {name for name, check in trial.checks.items() if check.verdict not in BAD}
            # A hang in place of another failure is a change too, and more would take minutes.
            now_hangs = trial.verdict == "timeout" and result.verdict != "timeout"
            steady = steady - passed if trial.verdict in BAD and not now_hangs else set()
            if not steady:
                break
        for name, check in result.checks.items():
            check.steady = name in steady
            result.intermittent |= check.verdict in BAD and not (check.steady or check.known)

    def _second_opinion(
        self, case: Case, data: DenseData, result: ResultRecord, listed_intermittent: bool
    ) -> None:
        runner, earlier = self._runner, self._runner.earlier_cases.before_the_last()
        bad = frozenset(Symptom.of(n, c) for n, c in result.checks.items() if c.verdict in BAD)
        kind = bad, bool(case.after)
        intermittent = listed_intermittent or result.known_intermittent
        if self._confirmed[kind] >= _CONFIRMATIONS and not intermittent and self._still_sound():
            partly_known = any(check.known for check in result.checks.values())
            if partly_known or runner.known_issues.may_overrun(case):
                runner.discard_executor()
            return

        def fails(variant: Case) -> bool:
            runner.discard_executor()
            return runner.result(runner.attempt(variant, data)).unexpected

        def recurs(first: Sequence[Case]) -> bool:
            return fails(preceded(case, first))

        if not runner.isolated or fails(replace(case, after=())):
            # Each crash takes a fresh worker, so only an intermittent case gets more of them.
            if intermittent or result.verdict not in FATAL:
                self._mark_steady(case, data, result, fresh=False)
            self._confirmed[kind] += not result.intermittent
        elif case.after and fails(case):
            _blame_history(result, "the call that `after` names")
        elif found := needed(case, earlier, recurs, self._searches < _SEARCHES):
            self._searches += 1
            result.needs_earlier = [one.id for one in found]
            _blame_history(result, found[0].name if len(found) == 1 else f"{len(found)} cases")
        else:
            self._searches += 1
            result.intermittent = True
        runner.discard_executor()

    def _still_sound(self) -> bool:
        """Whether a case that passed earlier still does: far cheaper than a fresh worker."""
        if not (self._canary and self._runner.alive and self._runner.isolated):
            return True
        return self._runner.attempt(*self._canary).verdict == "pass"


def _blame_history(result: ResultRecord, first: str) -> None:
    text = f"it depends on the previous call: right alone, and wrong after {first}"
    for check in result.checks.values():
        if check.verdict in BAD and not check.known:
            telling = check.diagnosis and check.kind not in (*VAGUE, UNSTABLE.kind)
            check.diagnosis = f"{text}; {check.diagnosis}" if telling else text
            check.kind = "history"
    result.diagnosis = diagnosis_of(result.checks)
