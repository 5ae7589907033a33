"""`assert_conforms`: the suite as one call."""

import contextlib
import os
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from conformance.errors import InputError
from conformance.judging.records import ResultRecord, backend_name
from conformance.model.adapter import Adapter
from conformance.model.dtypes import PRECISIONS
from conformance.report import baseline as baselines
from conformance.report.summary import Summary
from conformance.running.notices import notice
from conformance.running.progress import Progress
from conformance.running.runner import Runner, Settings
from conformance.spec import writer
from conformance.spec.backend import Backend
from conformance.spec.case import Case
from conformance.spec.conditions import read_condition, read_scope
from conformance.spec.config import load_config
from conformance.spec.known_issues import built_in_findings
from conformance.spec.likes import LIKES
from conformance.spec.loader import as_yaml
from conformance.spec.selection import fitted_cases, reach_of, select
from conformance.spec.source import Problem
from conformance.testing.crash_guard import CrashGuard
from conformance.testing.exits import exits_as_failures
from conformance.testing.names import baseline_name, other_names
from conformance.testing.reporting import failure_report
from conformance.testing.subjects import CaseSource, adapter_for, cases_from, name_of_like
from conformance.worker.loading import function_name

_EDITS_SHOWN = 10
Conditions = Mapping[str, Any] | Sequence[Mapping[str, Any]]


def assert_conforms(
    subject: Callable[..., Any] | Adapter,
    *,
    like: Callable[..., Any] | str | None = None,
    scope: Conditions | None = None,
    cases: CaseSource | Iterable[CaseSource] | None = None,
    baseline: str | os.PathLike[str] | None = None,
    write_baseline: bool = False,
    name: str | None = None,
    quick: bool = False,
    device: str | None = None,
    precision: str | int | None = None,
    fast_algorithms: bool = False,
) -> list[ResultRecord]:
    """Check a convolution against the exact oracle, in this process, and return the results.

    subject          a function, or an `Adapter`
    like             the framework's function that it stands in for, and whose arguments it takes
    scope            the cases that it is meant to compute, such as {"groups": 1}
    cases            paths, or mappings of case keys; by default bundled and fitted cases
    baseline         a file of the failures that are expected, as `--write-baseline` writes it
    write_baseline   update that file, and do not hold the results against it
    name             what the baseline calls the subject; by default its module and name
    quick            only the 150 cases that cover the most
    device           where a function's tensors lie, such as "cuda"
    precision        what it rounds its operands to, if that is less than their dtype
    fast_algorithms  whether it uses Winograd or FFT

    Raises AssertionError if it is wrong, and ValueError or TypeError for a bad argument.
    """
    __tracebackhide__ = True
    try:
        like_name = "" if like is None else name_of_like(like)
        with exits_as_failures():
            adapter = adapter_for(subject, like_name, device)
        kernel = subject if like_name else adapter
        short = function_name(subject if like_name else type(adapter))
        expected = _expected(baseline, write_baseline)
        aliases = other_names(kernel, expected.backends) if expected and not name else set()
        known_as = name or baseline_name(kernel)
        if write_baseline and not known_as:
            raise ValueError("a baseline needs a name for this subject; give it with name=")
        # The lines that `run` wrote keep the name under which `run` looks for them.
        known_as = min(aliases - {short}, default=known_as or short)
        expected = expected and expected.renamed(aliases, known_as)
        backend = _backend(known_as, like_name, scope, precision, fast_algorithms)
        reach = reach_of(backend, adapter._introduction().get("lacking", {}))
        given = cases_from(cases) + (fitted_cases(reach, quick) if cases is None else [])
    except (InputError, Problem) as error:
        raise ValueError(str(error)) from None
    if not given:
        raise ValueError(f"cases={cases!r} holds no case")
    selection = select(reach, given, quick)
    if not selection.cases:
        entries = " and ".join(f"{{{entry}}}" for entry in selection.outside)
        raise ValueError(f"the scope of {short} matches no case, as they do not meet {entries}")

    summary = Summary(None if write_baseline else expected)
    summary.outside[backend_name(known_as)] = selection.outside
    first = short if like_name else f"{short}({getattr(adapter, 'options', None) or ''})"
    declared = {"like": like_name, "device": like_name and device, "precision": precision}
    declared["fast_algorithms"] = fast_algorithms
    call = [first, *(f"{key}={value!r}" for key, value in declared.items() if value)]
    settings = Settings(doubted=expected.doubted if expected else ())
    results = _run(adapter, backend, selection.cases, settings, summary, call)
    notice("\n".join(summary.lines()))
    if baseline and write_baseline:
        summary.write_baseline(Path(baseline), aliases)
    lines = [] if write_baseline else failure_report(short, summary)
    lines += summary.complaints(baseline, _EDITS_SHOWN)
    if summary.edits and expected and expected.backends and known_as not in expected.backends:
        others = ", ".join(sorted(expected.backends))
        lines.append(f"its lines are for {others}; if that is this kernel, say so with name=")
    if lines:
        raise AssertionError("\n".join(lines))
    return results


def _expected(path: str | os.PathLike[str] | None, writing: bool) -> baselines.Baseline | None:
    if path is None and writing:
        raise ValueError("write_baseline needs baseline, the file to write")
    if path is None:
        return None
    if not (writing or os.path.exists(path)):
        raise ValueError(f"there is no baseline {path}; write_baseline=True makes one")
    return (baselines.earlier_baseline if writing else baselines.read_baseline)(Path(path))


def _repeat_line(result: ResultRecord, call: list[str]) -> str:
    scope = ["scope={}"] if any(c.kind == "scope" for c in result.checks.values()) else []
    return f"assert_conforms({', '.join([*call, *scope])}, cases=[{writer.entry(result.case)}])"


def _backend(
    name: str,
    like: str,
    scope: Conditions | None,
    precision: str | int | None,
    fast: bool,
) -> Backend:
    if precision not in (None, *PRECISIONS, *range(2, 54)):
        raise ValueError(f"precision={precision!r}: give {', '.join(PRECISIONS)} or 2 to 53 bits")
    return Backend(
        name,
        like=like,
        interface=load_config().backend(LIKES[like].backend).interface if like else None,
        scope=None if scope is None else read_scope(as_yaml(scope)),
        precision=precision,
        fast_algorithms=read_condition({}) if fast else None,
    )


def _run(
    adapter: Adapter,
    backend: Backend,
    cases: list[Case],
    settings: Settings,
    summary: Summary,
    call: list[str],
) -> list[ResultRecord]:
    __tracebackhide__ = True
    results, progress = [], Progress()
    with exits_as_failures(), warnings.catch_warnings(), contextlib.ExitStack() as stack:
        # Turned into errors, a framework's warnings would count against the subject.
        warnings.simplefilter("default")
        guard = CrashGuard(adapter)
        runner = Runner(backend, built_in_findings(), settings, guard)
        guard.watch(runner.known_issues.fatal_underneath, stack)
        summary.tally.backends[runner.record.name] = runner.record
        for case in cases:
            guard.case = case
            results.append(result := runner.run(case))
            result.repeat = _repeat_line(result, call) if result.unexpected else ""
            if line := progress.step(bool(summary.add(result)), len(cases)):
                notice(f"{backend.name}: {line}")
    return results
