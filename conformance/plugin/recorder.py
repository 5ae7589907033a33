"""The controller's part: the header, results.jsonl, the summary and the exit status."""

import contextlib
import shutil
from collections import Counter
from collections.abc import Generator
from pathlib import Path

import pytest

from conformance import __version__
from conformance.errors import InputError
from conformance.judging.records import RECORD, BackendRecord, EndRecord, Record, ResultRecord
from conformance.plugin import is_case
from conformance.plugin.setup import read_setup, scratch_folder
from conformance.report.tally import Tally, counts_line
from conformance.report.writer import ResultsWriter
from conformance.running.machine import this_machine


class Recorder:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._tally = Tally()
        self._writer: ResultsWriter | None = None
        self._announced = self._bad_input = self._interrupted = False
        self._problems: list[str] = []
        self.collected: dict[str, int] = {}

    def reject_input(self, problem: str | None = None) -> None:
        self._bad_input = True
        self._problems += [problem] if problem else []
        # Under xdist the other files would run, where a serial run stops.
        distribution = self._config.pluginmanager.getplugin("dsession")
        session = self._config.pluginmanager.getplugin("session")
        if problem or not self._config.option.continue_on_collection_errors:
            if distribution:
                distribution.shouldstop = "bad input"
            elif problem and session:
                session.shouldstop = "results cannot be written"

    def announce(self) -> None:
        """Print the header and claim the report folder, once there are cases to run."""
        if self._announced or self._bad_input or self._config.option.collectonly:
            return
        self._announced = True
        setup, machine = read_setup(self._config), this_machine()
        names = [backend.name for backend in setup.backends]
        lines = [
            f"conv-conformance {__version__} on {machine.processor}",
            f"backends: {', '.join(names)}",
            *(f"left out: {name} is {advice}" for name, advice in setup.left_out.items()),
        ]
        if terminal := self._config.pluginmanager.getplugin("terminalreporter"):
            terminal.write_line("\n".join(lines))
        option = self._config.option
        folder = Path(option.conv_report or self._config.rootpath / "reports" / "latest")
        try:
            self._writer = ResultsWriter(folder, option.conv_shard, names)
        except InputError as error:
            self.reject_input(str(error))

    def _write(self, record: Record) -> None:
        try:
            if self._writer:
                self._writer.write(record)
        except InputError as error:
            self._writer = None
            self.reject_input(str(error))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> Generator[None]:
        # pytest keeps every report to the end, so the results come off it.
        if (lines := vars(report).pop("conv_records", None)) is not None:
            self._record(report, lines)
        yield
        if is_case(report.nodeid) and report.passed:
            self._lighten(report)

    def _lighten(self, report: pytest.TestReport) -> None:
        """A case has no fixtures, so only the progress style `times` uses its set-up report."""
        terminal = self._config.pluginmanager.getplugin("terminalreporter")
        if not terminal or self._config.getini("console_output_style") == "times":
            return
        if (silent := terminal.stats.get("")) and silent[-1] is report:
            silent.pop()

    def _record(self, report: pytest.TestReport, lines: str) -> None:
        records = [RECORD.validate_json(line) for line in lines.split("\n")[:-1]]
        if report.failed and all(isinstance(r, BackendRecord) and not r.error for r in records):
            self._problems.append(f"{report.nodeid} got no verdict")
        for record in records:
            if isinstance(record, ResultRecord):
                self._tally.add(record)
            elif isinstance(record, BackendRecord):
                if self._tally.backends.get(record.name) == record:
                    continue
                self._tally.backends[record.name] = record
            self._write(record)

    def pytest_keyboard_interrupt(self) -> None:
        self._interrupted = True

    @pytest.hookimpl(optionalhook=True)
    def pytest_handlecrashitem(self) -> None:
        self._interrupted = True

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if (
            self.collected.get("other shards")
            and session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED
        ):
            # An empty shard is still one of the parts that a merge waits for.
            self.announce()
            session.exitstatus = pytest.ExitCode.OK
        if not (self._interrupted or self._problems or session.shouldfail or session.shouldstop):
            self._write(EndRecord(counts=dict(self._tally.total)))
        if self._writer:
            self._writer.close()
        shutil.rmtree(scratch_folder(self._config), ignore_errors=True)
        if self._bad_input or self._problems or self._tally.broken:
            session.exitstatus = 2
        elif self._unchecked() and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = 1

    def _unchecked(self) -> list[str]:
        if self._config.option.conv_shard or self._config.option.collectonly:
            return []
        counts = Counter(self.collected)
        outside = [key.partition(":")[2] for key in counts if key.startswith("out of scope:")]
        return self._tally.unchecked + [name for name in outside if not counts[f"in scope:{name}"]]

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        lines = [*self._backend_lines(), *self._notes(), *(f"error: {p}" for p in self._problems)]
        if self._writer:
            with contextlib.suppress(ValueError):
                self._writer.path = self._writer.path.relative_to(Path.cwd())
            lines.append(f"results: {self._writer.path}")
        if lines:
            terminalreporter.section("conv-conformance")
            terminalreporter.write_line("\n".join(lines))

    def _backend_lines(self) -> Generator[str]:
        for name, backend in self._tally.backends.items():
            if backend.error:
                yield f"{name} cannot start: {backend.error}"
                continue
            yield f"{name}{backend.label}: {counts_line(self._tally.outcomes[name])}"
            switches = [f"{key}={value}" for key, value in backend.env.items()]
            facts = [backend.packages, backend.device, f"{backend.threads} threads", *switches]
            yield "    " + ", ".join(facts)
            if backend.left_out:
                yield f"    left out, as the adapter lacks them: {', '.join(backend.left_out)}"

    def _notes(self) -> Generator[str]:
        for name in self._unchecked():
            yield f"nothing was checked on {name}: every case was unsupported or out of its scope"
        for name, issue in self._tally.stale:
            yield f"stale known issue on {name}, which no longer shows: {issue}"
        if dropped := self.collected.get("dropped"):
            yield f"{dropped:,} matrix combinations were dropped, as they have no meaning"
        if slow := self.collected.get("slow"):
            yield f"{slow:,} entries tagged slow are kept for a full run (--full, --conv-full)"
