"""The controller's part: the header, results.jsonl, the summary and the exit status."""

import contextlib
import shutil
import sys
from collections.abc import Generator
from pathlib import Path

import pytest

from conformance import __version__
from conformance.errors import InputError
from conformance.interrupts import interruptible
from conformance.judging.records import (
    RECORD,
    BackendRecord,
    EndRecord,
    Record,
    ResultRecord,
    backend_name,
)
from conformance.plugin import is_case
from conformance.plugin.digest import Digest
from conformance.plugin.setup import Collected, read_setup, scratch_folder
from conformance.report.new_faults import new_fault_advice
from conformance.report.results_file import ResultsWriter
from conformance.report.summary import Summary
from conformance.running.machine import this_machine

_EDITS_SHOWN = 40


class Recorder:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._summary = Summary(sharded=bool(config.option.conv_shard))
        self._tally = self._summary.tally
        self._digest = Digest(config, self._summary.grouping)
        config.pluginmanager.register(self._digest)
        self._writer: ResultsWriter | None = None
        self._announced = self._bad_input = self._interrupted = False
        self._problems: list[str] = []
        self.collected = Collected()
        self._written: Path | None = None
        self._failed_cases = 0

    def reject_input(self, problem: str | None = None) -> None:
        self._bad_input = True
        self._problems += [problem] if problem else []
        # Under xdist the other files would run, where a serial run stops.
        plugin = self._config.pluginmanager.getplugin
        session = plugin("dsession") or (problem and plugin("session"))
        if session and (problem or not self._config.option.continue_on_collection_errors):
            session.shouldstop = "results cannot be written" if problem else "bad input"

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
        self._summary.baseline = setup.baseline
        # A part of the cases need not meet every value.
        for backend in () if option.conv_shard or option.keyword else setup.backends:
            self._summary.expect_values(backend_name(backend.name), backend.offer)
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
        if is_case(report.nodeid) and report.failed and isinstance(report.longrepr, str):
            report.longrepr = _for_the_console(report.longrepr)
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

    @interruptible()
    def _record(self, report: pytest.TestReport, lines: str) -> None:
        records = [RECORD.validate_json(line) for line in lines.split("\n")[:-1]]
        if report.failed and all(isinstance(r, BackendRecord) and not r.error for r in records):
            self._problems.append(f"{report.nodeid} got no verdict")
        for record in records:
            if isinstance(record, ResultRecord):
                self._digest.add(report, record, self._summary.add(record))
                self._failed_cases += report.failed
            elif isinstance(record, BackendRecord):
                if self._tally.backends.get(record.name) == record:
                    continue
                self._tally.backends[record.name] = record
            self._write(record)

    def _write_baseline(self) -> None:
        try:
            path = self._config.option.conv_write_baseline
            if path and self._writer and not (self._bad_input or self._tally.broken):
                self._summary.write_baseline(Path(path))
                self._written = path
        except InputError as error:
            self.reject_input(str(error))

    def pytest_keyboard_interrupt(self) -> None:
        self._interrupted = True

    @pytest.hookimpl(optionalhook=True)
    def pytest_handlecrashitem(self) -> None:
        self._interrupted = True

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self.collected.other_shards and session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED:
            # An empty shard is still one of the parts that a merge waits for.
            self.announce()
            session.exitstatus = pytest.ExitCode.OK
        self._summary.outside = {backend_name(k): n for k, n in self.collected.outside.items()}
        if not self._config.option.collectonly:
            self._tally.out_of_scope = set(map(backend_name, self.collected.empty_scopes))
        if not (self._interrupted or self._problems or session.shouldfail or session.shouldstop):
            outside = sorted(self._tally.out_of_scope)
            self._write(EndRecord(counts=dict(self._tally.total), out_of_scope=outside))
            self._write_baseline()
        self._problems += [] if self._interrupted else self._summary.unmet_values()
        if self._writer:
            self._writer.close()
        shutil.rmtree(scratch_folder(self._config), ignore_errors=True)
        if (
            self._written
            and not self._summary.baseline
            and session.testsfailed == self._failed_cases > 0
        ):
            # The failures are accepted now, and a set-up script can go on.
            session.exitstatus = pytest.ExitCode.OK
        if self._bad_input or self._problems or self._tally.broken:
            session.exitstatus = 2
        elif self._tally.unchecked and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = 1

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        lines = [*self._digest.lines(), *self._summary.lines(), *self._notes()]
        lines += [f"error: {problem}" for problem in self._problems]
        if self._writer and not self._writer.begun:
            lines.append(f"there is no new result, so {self._writer.path} is kept as it was")
        elif self._writer:
            with contextlib.suppress(ValueError):
                self._writer.path = self._writer.path.relative_to(Path.cwd())
            lines.append(f"results: {self._writer.path}")
        lines += new_fault_advice(self._summary)
        if lines:
            terminalreporter.section("conv-conformance")
            terminalreporter.write_line(_for_the_console("\n".join(lines)))

    def _notes(self) -> Generator[str]:
        yield from self._summary.complaints(self._config.option.conv_baseline, _EDITS_SHOWN)
        if self._written:
            yield f"wrote the baseline {self._written}"
        if dropped := self.collected.dropped:
            yield f"matrix combinations dropped, as they have no meaning: {dropped:,}"
        if slow := self.collected.slow:
            yield f"{slow:,} entries tagged slow are kept for a full run (--full, --conv-full)"
        if large := self.collected.large:
            yield f"{large:,} entries tagged large have a run of their own (--large, --conv-large)"


def _for_the_console(text: str) -> str:
    """At one character that the console lacks, pytest would escape a whole text, newlines too."""
    encoding = getattr(sys.__stdout__, "encoding", None) or "utf-8"
    for sign, letters in ("→", "->"), ("×", "x"), ("≤", "<="):
        text = text if sign.encode(encoding, "ignore") else text.replace(sign, letters)
    return text.encode(encoding, "backslashreplace").decode(encoding)
