"""Case files as pytest collectors, and each case on each backend as an item."""

import contextlib
import json
import shutil
import sys
from collections import defaultdict
from collections.abc import Callable, Generator, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import pytest

from conformance.config.backend import Backend
from conformance.config.offer import Offer
from conformance.errors import InputError, Unconfirmed
from conformance.generation.bundled import load
from conformance.generation.selection import Length, fitted_cases, select
from conformance.judging.records import BackendRecord, ResultRecord
from conformance.plugin import start_recording
from conformance.plugin.setup import (
    Collected,
    Place,
    Setup,
    read_setup,
    repeat_command,
    scratch_folder,
    stable_name,
)
from conformance.plugin.steering import steered_cases
from conformance.report.messages import failure_message, printable
from conformance.running import notices
from conformance.running.lineup import Lineup
from conformance.running.processes.environments import CannotStart
from conformance.running.results import unstartable
from conformance.spec.case import STEERED, Case
from conformance.spec.files import writer
from conformance.spec.files.loader import Loaded, plain_name


class Collection:
    """Lives in each process that collects and runs items."""

    def __init__(self, config: pytest.Config) -> None:
        self.config = config
        self.counts = Collected()
        self.setup_failed = self._selected = False
        # By id, where the cases that have run on the current backend are.
        self.places: dict[str, Place] = {}
        self._announced: set[str] = set()
        self._offers: dict[str, Offer] = {}
        self._steered: dict[str, list[Case]] = {}
        self._broken: dict[str, BackendRecord] = {}
        notices.show_through(self._show)

    def _show(self, text: str) -> None:
        capture = self.config.pluginmanager.getplugin("capturemanager")
        with capture.global_and_fixture_disabled() if capture else contextlib.nullcontext():
            print(f"\n{text}", file=sys.stderr, flush=True)

    @cached_property
    def setup(self) -> Setup:
        return read_setup(self.config)

    @cached_property
    def _lineup(self) -> Lineup:
        return Lineup(self.setup.backends, self.setup.issues, self.setup.settings)

    def offer(self, backend: Backend) -> Offer:
        """A user's kernel is started, to learn what it offers and which arguments it has."""
        if backend.name not in self._offers:
            self._offers[backend.name] = backend.offer
            # A backend that cannot start says so at its first case.
            with contextlib.suppress(CannotStart):
                if not backend.built_in:
                    self._offers[backend.name] = self._lineup.runner(backend).offer
        return self._offers[backend.name]

    def steered(self, backend: Backend) -> list[Case]:
        if backend.name not in self._steered:
            self._steered[backend.name] = []
            with contextlib.suppress(CannotStart):
                if not (backend.built_in and isinstance(backend.cover, bool)):
                    runner = self._lineup.runner(backend)
                    self._steered[backend.name] = steered_cases(self.config, runner)
        return self._steered[backend.name]

    def file(self, path: Path, parent: pytest.Collector) -> "CaseFile":
        name = stable_name(path, self.config.rootpath)
        return CaseFile.from_parent(parent, path=path, nodeid=name, collection=self)

    def run(self, case: Case, backend: Backend, records: list[Any]) -> ResultRecord | None:
        """Returns None if the backend cannot start. What is to be written goes into `records`."""
        if backend.name in self._broken:
            return None
        try:
            runner = self._lineup.runner(backend)
            if backend.name not in self._announced:
                self._announced.add(backend.name)
                records.append(runner.record)
            result = runner.run(case)
        except CannotStart as error:
            self._broken[backend.name] = unstartable(backend, error)
            records.append(self._broken[backend.name])
            raise InputError(f"the backend {backend.name} cannot start: {error}") from None
        records.append(result)
        return result

    @pytest.hookimpl(wrapper=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None]:
        yield
        self._select(items)
        if self.config.option.conv_shard:
            index, shards = map(int, self.config.option.conv_shard.split("/"))
            others = self._deselect(items, lambda item: int(item.case.id, 16) % shards != index - 1)
            self.counts.other_shards = others
        # One backend after another, so that only one worker is alive at a time.
        order = {name: n for n, name in enumerate(self.config.option.conv_backend or [])}
        for item in items:
            if isinstance(item, CaseItem):
                order.setdefault(item.backend.name, len(order))
        items.sort(key=lambda item: order[item.backend.name] if isinstance(item, CaseItem) else -1)
        self._selected = True

    def _select(self, items: list[pytest.Item]) -> None:
        cases: dict[str, list[Case]] = defaultdict(list)
        for item in items:
            if isinstance(item, CaseItem):
                cases[item.backend.name].append(item.case)
        kept, quick = {}, self.config.option.conv_quick
        for backend in self.setup.backends if cases else ():
            selection = select(self.offer(backend), cases[backend.name], quick)
            kept[backend.name] = set(selection.cases)
            self.counts.outside[backend.name] = {
                why.text: n for why, n in selection.outside.items()
            }
            if selection.outside and not selection.cases:
                self.counts.empty_scopes.append(backend.name)
        self._deselect(items, lambda item: item.case not in kept[item.backend.name])

    def _deselect(self, items: list[pytest.Item], unwanted: Callable[["CaseItem"], bool]) -> int:
        dropped = {item for item in items if isinstance(item, CaseItem) and unwanted(item)}
        if dropped:
            self.config.hook.pytest_deselected(items=list(dropped))
            items[:] = [item for item in items if item not in dropped]
        return len(dropped)

    @pytest.hookimpl(trylast=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        # pytest also makes collectors for a named file's neighbours, and never opens them.
        if not self.counts.files:
            return
        if hasattr(self.config, "workeroutput"):
            self.config.workeroutput["conv_collected"] = vars(self.counts)
            return
        recorder = start_recording(self.config)
        recorder.collected = self.counts
        if self._selected and any(isinstance(item, CaseItem) for item in session.items):
            recorder.announce()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if isinstance(item, CaseItem) and call.when == "call":
            item.describe(report)
        return report

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        handled = yield
        if isinstance(item, CaseItem):
            item.release()
        return handled

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        if "_lineup" in vars(self):
            self._lineup.close()

    def pytest_unconfigure(self) -> None:
        # Local xdist workers share the folder, and the controller removes it after the last.
        gateways = getattr(self.config.option, "tx", None) or []
        if not hasattr(self.config, "workerinput") or any("popen" not in tx for tx in gateways):
            shutil.rmtree(scratch_folder(self.config), ignore_errors=True)


class CaseFile(pytest.File):
    def __init__(self, *, collection: Collection, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.collection = collection
        self.argument = stable_name(self.path, self.config.invocation_params.dir)

    def collect(self) -> Iterator["CaseItem"]:
        collection = self.collection
        if collection.setup_failed:
            return
        collection.setup_failed = True
        backends = collection.setup.backends
        collection.setup_failed = False
        loaded = self.load()
        counts = collection.counts
        counts.files += 1
        counts.dropped += loaded.dropped
        counts.slow += loaded.slow
        counts.large += loaded.large
        for backend in backends:
            for index, case in enumerate(self.cases(loaded, backend)):
                suffix = "-".join(filter(None, [case.combination, backend.name]))
                name = f"{plain_name(case.origin.name)}[{suffix}]"
                yield CaseItem.from_parent(self, name=name, case=case, index=index, backend=backend)

    def cases(self, loaded: Loaded, backend: Backend) -> list[Case]:
        if not loaded.fitted:
            return list(self.collection.offer(backend).adapt(loaded.cases))
        option = self.config.option
        length: Length = "quick" if option.conv_quick else "full" if option.conv_full else "default"
        try:
            fitted = fitted_cases(self.collection.offer(backend), length)
            return [*fitted, *self.collection.steered(backend)]
        except InputError as error:
            raise InputError(f"the backend {backend.name}: {error}") from None

    def load(self) -> Loaded:
        option = self.config.option
        return load(self.path, self.nodeid, option.conv_full, option.conv_large)

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        if isinstance(excinfo.value, InputError):
            return str(excinfo.value)
        return super().repr_failure(excinfo)


class CaseItem(pytest.Item):
    parent: CaseFile

    def __init__(self, *, case: Case, index: int, backend: Backend, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.case, self._index, self.backend = case, index, backend
        self._line = case.origin.line
        self.extra_keyword_matches.update(case.origin.tags)
        self._records: list[Any] = []
        self._result: ResultRecord | None = None

    @cached_property
    def case(self) -> Case:
        """Read again only where a plugin runs an item a second time."""
        return self.parent.cases(self.parent.load(), self.backend)[self._index]

    def release(self) -> None:
        """pytest keeps the item and its report to the end. Giving up the case makes the room."""
        vars(self).pop("case", None)

    def runtest(self) -> None:
        collection, backend = self.parent.collection, self.backend.name
        here = Place(self.parent.argument, self.name, self.case.origin.tags)
        if self.case.origin.file == STEERED:
            here = here._replace(keys=json.dumps(writer.entry(self.case.keys())))
        self._result = collection.run(self.case, self.backend, self._records)
        collection.places[self.case.id] = here
        if self._result:
            places = [*(collection.places[id] for id in self._result.needs_earlier), here]
            self._result.repeat = repeat_command(self.config, collection.setup, places, backend)

    def describe(self, report: pytest.TestReport) -> None:
        """Turn the result into pytest's outcome, and hand it over as one JSON string."""
        result, place = self._result, (str(self.path), self._line)
        report.conv_records = "".join(record.json_line() for record in self._records)  # type: ignore[attr-defined]
        self._records, self._result = [], None
        if result is None:
            if report.passed:
                report.outcome, report.longrepr = "skipped", (*place, "the backend cannot start")
            return
        if result.printed:
            report.sections.append(("Captured output of the adapter", printable(result.printed)))
        baseline = self.parent.collection.setup.baseline
        if baseline and (difference := baseline.difference(result)):
            edits = ["", "the baseline disagrees; to accept this result,", *difference.lines()]
            report.outcome, report.longrepr = "failed", "\n".join([failure_message(result), *edits])
        elif result.known_issue or (baseline and result.unexpected):
            report.outcome, report.wasxfail = "skipped", result.known_issue or "in the baseline"
            report.longrepr = failure_message(result)
        elif result.unexpected:
            report.outcome, report.longrepr = "failed", failure_message(result)
        elif result.verdict == "unsupported":
            reason = result.reason or "the adapter has none of this case's checks"
            report.outcome, report.longrepr = "skipped", (*place, f"unsupported: {reason}")
        if getattr(self.config.option, "xmlpath", None):
            facts = {"id": result.id, "verdict": result.verdict, "diagnosis": result.diagnosis}
            self.user_properties += [(key, value) for key, value in facts.items() if value]

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        if isinstance(excinfo.value, InputError | Unconfirmed):
            return str(excinfo.value)
        if isinstance(excinfo.value, MemoryError):
            return "the oracle ran out of memory on this case; the backend is not at fault"
        return super().repr_failure(excinfo, style)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, self._line - 1, self.name
