"""Runs cases on one subject in this process, which is shielded from what the subject may do."""

import contextlib
import os
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace

from conformance.config.backend import Backend, on_device
from conformance.config.configuration import load_config
from conformance.config.known_issues import built_in_findings
from conformance.errors import InputError
from conformance.judging.records import ResultRecord
from conformance.model.adapter import Adapter
from conformance.running.processes.environments import CannotStart
from conformance.running.processes.executor import ExecutorInfo
from conformance.running.runner import Runner, Settings
from conformance.spec.case import Case
from conformance.steering.steered import steer
from conformance.testing.crash_guard import CrashGuard
from conformance.testing.isolation import Isolation


class Session:
    def __init__(
        self, adapter: Adapter, backend: Backend, settings: Settings, stack: contextlib.ExitStack
    ) -> None:
        self._guard = CrashGuard(adapter)
        backend = _with_settings_of_device(backend, self._guard.info)
        unset = {name: value for name, value in backend.env.items() if name not in os.environ}
        os.environ.update(unset)
        for name in unset:
            stack.callback(os.environ.pop, name, None)
        self._isolation = Isolation(adapter, backend, stack)
        if backend.ranks:
            try:
                self.runner = self._isolation.child_runner(settings)
            except CannotStart as error:
                raise InputError(f"it cannot be sent to the ranks of a split: {error}") from None
        else:
            self.runner = Runner(backend, built_in_findings(), settings, self._guard)
            self._guard.watch(self.runner.known_issues.fatal_underneath, stack)

    def run(self, case: Case) -> ResultRecord:
        self._announce(case)
        return self._isolation.completed(case, self.runner.run(case))

    def steered(self, cases: Sequence[Case], quick: bool) -> list[Case]:
        return steer(self.runner, cases, quick, self._announce)

    def _announce(self, case: Case) -> None:
        self._guard.case = case


@contextlib.contextmanager
def started(adapter: Adapter, backend: Backend, settings: Settings) -> Iterator[Session]:
    __tracebackhide__ = True
    with warnings.catch_warnings(), contextlib.ExitStack() as stack:
        # Turned into errors, a framework's warnings would count against the subject.
        warnings.simplefilter("default")
        yield Session(adapter, backend, settings, stack)


def _with_settings_of_device(backend: Backend, info: ExecutorInfo) -> Backend:
    """On CUDA, a subject gets what the built-in backend of its framework has there."""
    if not (info.underneath and info.facts["device"] == "cuda"):
        return backend
    built_in = on_device(load_config().backends, info.underneath[0], "cuda")
    fast = backend.fast_algorithms or built_in.fast_algorithms
    return replace(backend, fast_algorithms=fast, env=built_in.env)
