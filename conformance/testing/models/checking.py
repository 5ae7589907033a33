"""`assert_model_conforms`: the layers and the calls that a program has run, each in turn."""

import contextlib
import importlib
import os
import random
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from conformance.capture.capturing import Captured, capturing, within_limits
from conformance.capture.hooks import Meeting, Source, Unstatable
from conformance.config.backend import Backend
from conformance.config.configuration import load_config
from conformance.errors import InputError
from conformance.judging.records import ResultRecord
from conformance.model.adapter import Adapter, NotChecked, WrongSignature
from conformance.report.messages import printable
from conformance.report.overview import counted
from conformance.report.summary import Summary
from conformance.running.notices import notice
from conformance.running.progress import Progress
from conformance.running.runner import Settings
from conformance.spec.case import Case, Origin
from conformance.spec.files import writer
from conformance.spec.files.loader import load_mapping
from conformance.spec.problems import Problem
from conformance.testing.exits import exits_as_failures
from conformance.testing.models.stated import Stated
from conformance.testing.reporting import EDITS_SHOWN, failure_report
from conformance.testing.session import started
from conformance.testing.subjects import (
    adapter_for,
    as_errors_of_the_call,
    backend_for,
    expected_failures,
)
from conformance.worker.loading import load_object

_FRAMEWORKS = ("keras", "torch")
_NAMES_SHOWN = 8


class ModelResults(list[ResultRecord]):
    """Each result's `backend` is the path of its layer."""

    # A sentence for each thing that could not be checked.
    left_out: list[str]


def assert_model_conforms(
    model: Any,
    *inputs: Any,
    baseline: str | os.PathLike[str] | None = None,
    write_baseline: bool = False,
    precision: str | int | None = None,
    fast_algorithms: bool = False,
    forward_only: bool = False,
) -> ModelResults:
    """Run a PyTorch or Keras model once, and check each of its convolutions on what it met.

    The other arguments are those of `assert_conforms`. The model and the random state stay as they
    are. Raises AssertionError if a layer is wrong, and ValueError or TypeError for a bad argument.
    """
    __tracebackhide__ = True
    own = next((module for module in _imported() if module.is_model(model)), None)
    if not own or not inputs:
        raise TypeError("give a model of PyTorch or Keras, and then an example of each input")
    declared = _Declared(precision, fast_algorithms, forward_only)
    with _kept_random_state(), capturing(None, layers=True) as seen:
        own.run(model, inputs)
    name = getattr(model, "name", None)
    name = name if isinstance(name, str) else type(model).__name__
    return check_captured(name, seen, declared, baseline, write_baseline)


@dataclass(frozen=True)
class _Declared:
    precision: str | int | None = None
    fast_algorithms: bool = False
    forward_only: bool = False

    def backend(
        self, name: str, like: str = "", scope: Any = None, activation: Any = None
    ) -> Backend:
        fused = {"activation": activation, "forward_only": self.forward_only}
        backend = backend_for(like, scope, self.precision, self.fast_algorithms, fused)
        return replace(backend, name=name, cover=False, pads_itself=bool(like))


def check_captured(
    name: str,
    seen: Captured,
    declared: _Declared = _Declared(),
    baseline: str | os.PathLike[str] | None = None,
    write_baseline: bool = False,
) -> ModelResults:
    __tracebackhide__ = True
    with (
        as_errors_of_the_call(),
        exits_as_failures(),
        _kept_random_state(),
        contextlib.ExitStack() as stack,
    ):
        for module in _imported():
            stack.enter_context(module.plain_state())
        expected = expected_failures(baseline, write_baseline)
        settings = Settings(listed_intermittent=expected.listed_intermittent if expected else ())
        check = _Check(declared, settings, Summary(None if write_baseline else expected))
        check.left_out += seen.left_out
        progress = Progress()
        for path, meeting in seen.meetings:
            check.layer(path, meeting)
            if line := progress.step(check.has_failed(path), len(seen.meetings)):
                notice(f"{name}: {line}")
        for entry, source in zip(seen.cases, seen.sources, strict=True):
            if id(source.layer) not in check.layers:
                check.call(entry, source)
    summary, results = check.summary, check.results
    results.left_out = check.left_out
    if not (summary.tally.unexpected or any(map(summary.tally.compared, summary.tally.backends))):
        reasons = "".join(f"\n  {line}" for line in check.left_out)
        raise ValueError(printable(f"{name} ran no convolution that can be checked{reasons}"))
    notice(printable("\n".join(check.lines(name))))
    if baseline and write_baseline:
        summary.write_baseline(Path(baseline))
    wrong = list(dict.fromkeys(group.backend for group in summary.grouping.groups()))
    wrong.sort(key=list(summary.tally.backends).index)
    listed = ", ".join(wrong[:_NAMES_SHOWN]) + ", …" * (len(wrong) > _NAMES_SHOWN)
    headline = f"{name} has {counted(len(wrong), 'wrong convolution')}: {listed}"
    lines = [] if write_baseline else failure_report(name, summary, headline)
    if lines := lines + summary.needed_edits(baseline, EDITS_SHOWN):
        raise AssertionError("\n".join(lines))
    return results


@dataclass
class _Check:
    declared: _Declared
    settings: Settings
    summary: Summary
    results: ModelResults = field(default_factory=ModelResults)
    left_out: list[str] = field(default_factory=list)
    # The ids of the layers whose own code was checked, and the number of the other calls.
    layers: set[int] = field(default_factory=set)
    calls: int = 0
    # By case and options, the result of one of the framework's own layers.
    _stock: dict[str, ResultRecord] = field(default_factory=dict)

    def layer(self, path: str, meeting: Meeting) -> None:
        try:
            with _module(meeting.source.framework).stated(path, meeting) as stated:
                self._stated_layer(path, stated)
            self.layers.add(id(meeting.source.layer))
        except (InputError, NotChecked, Problem, Unstatable) as reason:
            line = f"{path}: the layer's own code, as {reason}"
            self.left_out += [line] * (line not in self.left_out)

    def _stated_layer(self, path: str, stated: Stated) -> None:
        case, note = within_limits(dict(stated.keys) | {"magnitude": {}})
        checks = (*case.checks, "reuse")
        case = replace(case, checks=checks, origin=Origin(name=path, description=note))
        # A layer that pads by itself may do so for this size alone.
        scope = {"input": [list(case.conv.input)], "autocast": case.conv.autocast or "none"}
        backend = self.declared.backend(path, stated.like, scope, stated.keys.get("activation"))
        key = f"{case.id} {stated.like} {stated.options}"
        if stated.is_stock and key in self._stock:
            first = self._stock[key]
            record = self.summary.tally.backends[first.backend].model_copy(update={"name": path})
            self.summary.tally.backends[path] = record
            result = first.model_copy(update={"backend": path, "name": path})
        else:
            result = self._run(
                adapter_for(stated.subject, backend, None, stated.options), backend, case
            )
            self._stock |= {key: result} if stated.is_stock else {}
        self._add(result, stated.repeat)

    def call(self, entry: Mapping[str, Any], source: Source) -> None:
        """A call outside any layer that was checked goes to the framework's own function."""
        name = "keras-tensorflow" if source.framework == "keras" else source.framework
        kind = load_object(load_config().backend(name).adapter)
        options = {"device": source.device} if source.device not in ("", "cpu") else {}
        (case,) = load_mapping(entry, 1)
        result = self._run(kind(options), self.declared.backend(entry["name"]), case)
        cases = writer.entry(result.case)
        self._add(result, f"assert_conforms({kind.__name__}({options or ''}), cases=[{cases}])")
        self.calls += 1

    def _run(self, adapter: Adapter, backend: Backend, case: Case) -> ResultRecord:
        with started(adapter, backend, self.settings) as session:
            result = session.run(session.runner.offer.adapted(case))
        for check in result.checks.values():
            if check.kind == WrongSignature.__name__:
                raise WrongSignature(check.detail)
        self.summary.tally.backends[session.runner.record.name] = session.runner.record
        return result

    def _add(self, result: ResultRecord, repeat: str) -> None:
        result.repeat = repeat if result.unexpected else ""
        self.results.append(result)
        self.summary.add(result)
        if skipped := [name for name, c in result.checks.items() if c.verdict == "unsupported"]:
            reason = result.checks[skipped[0]].detail.partition("\n")[0]
            self.left_out.append(f"{result.backend}: {', '.join(skipped)}, as {reason}")

    def has_failed(self, path: str) -> bool:
        return any(result.unexpected for result in self.results[-1:] if result.backend == path)

    def lines(self, name: str) -> Iterator[str]:
        tally = self.summary.tally
        what = [counted(len(self.layers), "layer"), counted(self.calls, "further call")]
        yield f"{name}: compared {' and '.join(what[: 1 + bool(self.calls)])}: {tally.line()}"
        first = next(iter(tally.backends.values()))
        yield "    " + ", ".join(filter(None, [first.packages, first.device, *first.device_facts]))
        if smaller := sum(bool(result.description) for result in self.results):
            yield f"    {counted(smaller, 'case')} with a smaller batch than the model's"
        yield from (f"    not checked: {line}" for line in self.left_out)


def _module(framework: str) -> ModuleType:
    return importlib.import_module(f"conformance.testing.models.{framework}_models")


def _imported() -> list[ModuleType]:
    return [_module(name) for name in _FRAMEWORKS if name in sys.modules]


@contextlib.contextmanager
def _kept_random_state() -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state())
        for module in _imported():
            stack.enter_context(module.kept_random_state())
        yield
