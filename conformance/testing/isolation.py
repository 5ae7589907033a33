"""Runs a case in a child process, where a call on which the framework may crash can be made."""

import contextlib
import copy
import os
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import cloudpickle

from conformance.config.backend import Backend
from conformance.config.known_issues import built_in_findings
from conformance.judging.records import ResultRecord
from conformance.model.adapter import Adapter
from conformance.model.replies import LEFT_OUT
from conformance.running.processes.environments import CannotStart
from conformance.running.runner import Runner, Settings
from conformance.spec.case import Case
from conformance.worker.pickled import Pickled

# A known hang should not hold up the caller for the usual minute.
_TIMEOUT = 20.0


class Isolation:
    """The child is started when the first case needs it, and ends with the stack."""

    def __init__(self, adapter: Adapter, backend: Backend, stack: contextlib.ExitStack) -> None:
        self._adapter, self._backend, self._stack = adapter, backend, stack
        self._runner: Runner | None = None
        # Why there can be no child, once that is known.
        self._obstacle = ""

    def completed(self, case: Case, result: ResultRecord) -> ResultRecord:
        """The result, or the child's if this process had to leave out one of its calls."""
        stopped = [check for check in result.checks.values() if check.kind == LEFT_OUT]
        if not stopped:
            return result
        if runner := self._started(case):
            result = runner.result(runner.attempt(case))
            if runner.may_be_damaged(case, result):
                runner.discard_executor()
            return result
        for check in stopped:
            check.verdict, result.verdict = "error", "error"
            check.detail += (
                f"\nIt cannot run in a child process either: {self._obstacle}"
                "\nName it in conformance.yaml and use `conv-conformance run`, or narrow the scope"
            )
        return result

    def _started(self, case: Case) -> Runner | None:
        if not (self._runner or self._obstacle):
            try:
                self._runner = self.child_runner(Settings(_TIMEOUT), case)
            except CannotStart as error:
                self._obstacle = str(error).partition("\n")[0]
        return self._runner

    def child_runner(self, settings: Settings, case: Case | None = None) -> Runner:
        """Raises CannotStart."""
        folder = self._stack.enter_context(tempfile.TemporaryDirectory())
        file = Path(folder, "subject.pickle")
        try:
            file.write_bytes(self._pickled(case))
        except Exception as error:
            # What cannot be pickled raises whatever its own code does.
            raise CannotStart(f"{type(error).__name__}: {error}") from None
        backend = replace(
            self._backend,
            adapter=f"{Pickled.__module__}:{Pickled.__name__}",
            options={"file": str(file)},
            env={"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
            folder=None,
            preloaded=type(self._adapter).__module__ if self._backend.like else "",
        )
        return self._stack.enter_context(Runner(backend, built_in_findings(), settings))

    def _pickled(self, case: Case | None) -> bytes:
        """With the statements that set the framework's switches as they are here."""
        adapter = copy.copy(self._adapter)
        for name in adapter._transient:
            vars(adapter).pop(name, None)
        preamble = adapter.preamble(case.conv) if case and hasattr(adapter, "preamble") else []
        return bytes(cloudpickle.dumps((preamble, adapter)))
