"""Keeps the terminal readable: progress on a long run, and one report for each cause."""

from collections.abc import Generator
from functools import cached_property

import pytest

from conformance.judging.records import ResultRecord
from conformance.report.groups import Alike, Group, Grouping
from conformance.report.overview import counted, group_lines
from conformance.running.progress import Progress

_GROUPS_LISTED = 30


class Digest:
    def __init__(self, config: pytest.Config, grouping: Grouping) -> None:
        self._config = config
        self._grouping = grouping
        self._progress = Progress()
        # By node id, each failing item's like and the id of its case.
        self._members: dict[str, tuple[Alike, str]] = {}

    @cached_property
    def _groups(self) -> list[Group]:
        """Once the run is over."""
        return self._grouping.groups()

    def add(self, report: pytest.TestReport, result: ResultRecord, alike: Alike | None) -> None:
        if alike:
            self._members[report.nodeid] = alike, result.id
        plugin = self._config.pluginmanager.getplugin
        terminal, session = plugin("terminalreporter"), plugin("session")
        if terminal and session and self._config.get_verbosity() == 0:  # noqa: SIM102
            if line := self._progress.step(report.failed, session.testscollected):
                # Under xdist, pytest does not end its line of dots.
                terminal.ensure_newline()
                open_line = self._config.get_terminal_writer().width_of_current_line
                terminal.write_line("\n" * bool(open_line) + line)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> Generator[None]:
        stats = terminalreporter.stats
        if "failed" not in stats or self._config.get_verbosity() > 0:
            return (yield)
        failed = stats["failed"]
        stats["failed"] = [report for report in failed if self._is_shown(report)]
        try:
            return (yield)
        finally:
            stats["failed"] = failed

    def _is_shown(self, report: pytest.TestReport) -> bool:
        if report.nodeid not in self._members:
            return True
        alike, case = self._members[report.nodeid]
        return any(g.example.id == case and alike in g.members for g in self._groups)

    def lines(self) -> list[str]:
        groups = self._groups
        if len(self._members) == len(groups):
            return []
        lines = [f"{len(self._members):,} failures in {counted(len(groups), 'group')}"]
        if self._config.get_verbosity() <= 0:
            lines[0] += "; above is the smallest case of each, and -v shows all"
        lines += [line for group in groups[:_GROUPS_LISTED] for line in group_lines(group)]
        return lines
