"""Stops a subject from making a framework call that is known to crash or hang this process."""

import contextlib
import functools
import json
from collections.abc import Callable, Collection, Sequence
from typing import Any

from conformance.capture.hooks import Keys, Unstatable, Watcher, hooks_of
from conformance.config.known_issues import KnownIssue
from conformance.model.adapter import Adapter
from conformance.model.conv import Conv
from conformance.model.replies import LEFT_OUT, Reply
from conformance.oracle.definition import Array
from conformance.running.processes.in_process import InProcess
from conformance.spec import spelling
from conformance.spec.case import Case
from conformance.spec.problems import Problem
from conformance.spec.resolve import resolve

# The known issue by which the framework may crash or hang while it computes these checks, if any.
FatalIssue = Callable[[Case, Collection[str]], KnownIssue | None]


class _Stopped(Exception):
    pass


class CrashGuard(InProcess, Watcher):
    """An executor in this process that answers `unsupported` in place of such a call."""

    def __init__(self, adapter: Adapter) -> None:
        InProcess.__init__(self, adapter)
        Watcher.__init__(self)
        self._fatal: FatalIssue = lambda case, checks: None
        # By a call and its checks.
        self._verdicts: dict[tuple[object, ...], KnownIssue | None] = {}
        self._stopped: KnownIssue | None = None
        # The case that is running. It stands in for the calls that the hooks cannot state or see.
        self.case: Case | None = None
        self._blind = False

    def watch(self, fatal: FatalIssue, stack: contextlib.ExitStack) -> None:
        self._fatal = fatal
        for backend in self.info.underneath[:1]:
            hooks_of(backend.partition("-")[0]).watch_kernels(self, stack)

    def call(
        self, request: str, conv: Conv, arrays: Sequence[Array | None] = (), **details: Any
    ) -> Reply:
        issue = self._stopped = None
        if self._blind and self.case and arrays:
            issue = self._fatal(self.case, self.case.checks)
        if not issue:
            reply = super().call(request, conv, arrays, **details)
            # TorchScript and others turn the exception into one of their own.
            if reply.ok or not (issue := self._stopped):
                return reply
        text = f"it makes a call on which the framework may crash or hang: {issue.id}"
        return Reply("unsupported", text, LEFT_OUT)

    def cannot_see(self, what: str) -> None:
        self._blind = True

    def computing(self, keys: Keys, checks: Collection[str]) -> None:
        # The hooks do not see how a call is split.
        call = self.case if self.case and self.case.conv.split else _stated(keys) or self.case
        if (call, *checks) not in self._verdicts:
            self._verdicts[call, *checks] = self._fatal(call, checks) if call else None
        if issue := self._verdicts[call, *checks]:
            self._stopped = issue
            raise _Stopped(issue.id)


def _stated(keys: Keys) -> Case | None:
    try:
        return _resolved(json.dumps(keys()))
    except (Problem, Unstatable, ArithmeticError, LookupError, TypeError, ValueError):
        # An invalid request must reach the framework, whose refusal is what is checked.
        return None


@functools.lru_cache(maxsize=256)
def _resolved(keys: str) -> Case:
    return resolve(spelling.keys(json.loads(keys)))
