"""The runners of one run, which takes its backends one after another."""

import contextlib
import itertools
from collections.abc import Iterable, Sequence

from conformance.config.backend import Backend
from conformance.config.known_issues import KnownIssue
from conformance.running.processes.environments import CannotStart, own_environment
from conformance.running.processes.spawning import may_fork
from conformance.running.processes.worker_process import WorkerLauncher
from conformance.running.runner import Runner, Settings


class Lineup:
    """One worker is alive at a time. Meanwhile the next backend's framework is imported."""

    def __init__(
        self, backends: Sequence[Backend], issues: Iterable[KnownIssue], settings: Settings
    ) -> None:
        self._next = {one.name: other for one, other in itertools.pairwise(backends)}
        self._issues = tuple(issues)
        self._settings = settings
        self._runners: dict[str, Runner] = {}
        self._prepared: dict[str, WorkerLauncher] = {}
        self._errors: dict[str, CannotStart] = {}

    def runner(self, backend: Backend) -> Runner:
        """Raises CannotStart."""
        for name, runner in self._runners.items():
            if name != backend.name:
                runner.close()
        if backend.name in self._errors:
            raise self._errors[backend.name]
        if backend.name not in self._runners:
            launcher = self._prepared.pop(backend.name, None)
            if backend.name in self._next:
                self._prepare(self._next[backend.name])
            try:
                runner = Runner(backend, self._issues, self._settings, launcher)
            except CannotStart as error:
                self._errors[backend.name] = error
                raise
            self._runners[backend.name] = runner
        return self._runners[backend.name]

    def close(self) -> None:
        for runner in self._runners.values():
            runner.close()
        for launcher in self._prepared.values():
            launcher.close()

    def _prepare(self, backend: Backend) -> None:
        # An environment of its own may have to be built first, which cannot be done on the side.
        begun = backend.name in (*self._runners, *self._prepared)
        if may_fork(backend) and not (own_environment(backend) or begun or backend.ranks):
            # A backend that cannot start says so when its turn comes.
            with contextlib.suppress(CannotStart):
                launcher = WorkerLauncher(backend, self._settings.timeout)
                launcher.prepare()
                self._prepared[backend.name] = launcher
