"""Keeps one case's damage from being blamed on the next, with as few fresh workers as it can."""

from collections import Counter
from typing import TYPE_CHECKING

from conformance.checks.solving import Solution
from conformance.judging.records import ResultRecord
from conformance.judging.verdicts import BAD
from conformance.running.environments import CannotStart
from conformance.spec.case import Case

if TYPE_CHECKING:
    from conformance.running.runner import Runner

# After this many failures of one kind have recurred alone, further ones are believed.
_CONFIRMATIONS = 3
_CANARY_MULTIPLICATIONS = 1_000_000


class Retries:
    def __init__(self, runner: "Runner") -> None:
        self._runner = runner
        self._confirmed: Counter[object] = Counter()
        # A small case that has passed.
        self._canary: tuple[Case, Solution] | None = None

    def follow_up(self, case: Case, solution: Solution, result: ResultRecord) -> None:
        """Confirm an unexpected result, and leave no damaged executor behind."""
        bad = [check for check in result.checks.values() if check.verdict in BAD]
        small = case.multiplications < _CANARY_MULTIPLICATIONS
        if result.unexpected and any(check.kind != "scope" for check in bad):
            self._second_opinion(case, solution, result)
        elif self._runner.may_be_damaged(case, result):
            self._runner.discard_executor()
        elif result.verdict == "pass" and small and not case.may_be_refused:
            self._canary = case, solution

    def _second_opinion(self, case: Case, solution: Solution, result: ResultRecord) -> None:
        runner = self._runner
        kind = frozenset((name, c.verdict) for name, c in result.checks.items() if c.verdict in BAD)
        if self._confirmed[kind] >= _CONFIRMATIONS and self._still_sound():
            partly_known = any(check.known for check in result.checks.values())
            if partly_known or runner.excuses.may_overrun(case):
                runner.discard_executor()
            return
        runner.discard_executor()
        try:
            again = runner.result(runner.attempt(case, solution))
        except CannotStart:
            # The first verdict stands, and the next case reports the backend.
            return
        if again.unexpected:
            self._confirmed[kind] += 1
        else:
            result.intermittent = True
        if again.verdict in BAD or runner.excuses.may_overrun(case):
            runner.discard_executor()

    def _still_sound(self) -> bool:
        """Whether a case that passed earlier still does: far cheaper than a fresh worker."""
        if not (self._canary and self._runner.alive):
            return True
        return self._runner.attempt(*self._canary).verdict == "pass"
