"""`assert_conforms`: the suite as one call."""

import os
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from conformance.errors import InputError
from conformance.judging.records import CheckRecord, ResultRecord
from conformance.model.adapter import Adapter
from conformance.model.dtypes import PRECISIONS
from conformance.report import baseline as baselines
from conformance.report.tally import Tally
from conformance.running.in_process import InProcess
from conformance.running.notices import notice
from conformance.running.progress import Progress
from conformance.running.runner import Runner, Settings
from conformance.spec import writer
from conformance.spec.backend import Backend
from conformance.spec.case import Case
from conformance.spec.conditions import read_condition, read_scope
from conformance.spec.known_issues import built_in_records
from conformance.spec.loader import as_yaml
from conformance.spec.quick import quick as quick_choice
from conformance.spec.source import Problem
from conformance.testing.reporting import LEFT_OUT, baseline_report, failure_report, is_left_out
from conformance.testing.subjects import CaseSource, adapter_for, cases_from, name_of_like
from conformance.worker.loading import function_name

Conditions = Mapping[str, Any] | Sequence[Mapping[str, Any]]


def assert_conforms(
    subject: Callable[..., Any] | Adapter,
    *,
    like: Callable[..., Any] | str | None = None,
    scope: Conditions | None = None,
    cases: CaseSource | Iterable[CaseSource] | None = None,
    baseline: str | os.PathLike[str] | None = None,
    write_baseline: bool = False,
    quick: bool = False,
    device: str | None = None,
    precision: str | int | None = None,
    fast_algorithms: bool = False,
) -> list[ResultRecord]:
    """Check a convolution against the exact oracle, in this process, and return the results.

    subject          a function, or an `Adapter`
    like             the framework's function that it stands in for, and whose arguments it takes
    scope            the cases that it is meant to compute, such as {"groups": 1}
    cases            paths, or mappings of case keys; by default the bundled cases
    baseline         a file of the failures that are expected, as `--write-baseline` writes it
    write_baseline   update that file, and do not hold the results against it
    quick            only the 150 cases that cover the most
    device           where a function's tensors lie, such as "cuda"
    precision        what it rounds its operands to, if that is less than their dtype
    fast_algorithms  whether it uses Winograd or FFT

    Raises AssertionError if it is wrong, and ValueError or TypeError for a bad argument.
    """
    __tracebackhide__ = True
    try:
        like_name = "" if like is None else name_of_like(like)
        adapter = adapter_for(subject, like_name, device)
        name = function_name(subject if like_name else type(adapter))
        expected = _expected(baseline, write_baseline)
        listed = expected.backends if expected else set()
        # A baseline that `run` wrote calls the subject by its name in the configuration.
        known_as = listed.pop() if len(listed) == 1 and not write_baseline else name
        backend = _backend(known_as, like_name, scope, precision, fast_algorithms)
        chosen = [case for case in cases_from(cases) if backend.covers(case)]
    except (InputError, Problem) as error:
        raise ValueError(str(error)) from None
    if not chosen:
        raise ValueError(f"scope={scope!r} matches no case of {like_name or name}")

    results, tally = _run(adapter, backend, quick_choice(chosen) if quick else chosen)
    first = name if like_name else f"{name}({adapter.options or ''})"
    declared = {"like": like_name, "device": like_name and device, "precision": precision}
    _set_repeat_lines(results, first, declared | {"fast_algorithms": fast_algorithms})
    ran = [result for result in results if not is_left_out(result)]
    if expected and baseline and write_baseline:
        for result in ran:
            expected.update(result)
        baselines.write_baseline(Path(baseline), expected)
    failures = [r for r in ran if r.unexpected and (not expected or expected.difference(r))]
    lines = failure_report(name, results, failures) if failures else []
    if expected:
        lines += baseline_report(str(baseline), list(map(expected.difference, ran)))
    if lines := lines or list(tally.unchecked.values()):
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


def _set_repeat_lines(results: list[ResultRecord], subject: str, keywords: dict[str, Any]) -> None:
    words = [subject, *(f"{key}={value!r}" for key, value in keywords.items() if value)]
    for result in results:
        if result.unexpected:
            scope = ["scope={}"] if any(c.kind == "scope" for c in result.checks.values()) else []
            case = f"cases=[{writer.entry(result.case)}]"
            result.repeat = f"assert_conforms({', '.join([*words, *scope, case])})"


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
        scope=None if scope is None else read_scope(as_yaml(scope)),
        precision=precision,
        fast_algorithms=read_condition({}) if fast else None,
    )


def _run(adapter: Adapter, backend: Backend, cases: list[Case]) -> tuple[list[ResultRecord], Tally]:
    results, tally, progress = [], Tally(), Progress()
    runner = Runner(backend, built_in_records(), Settings(), InProcess(adapter))
    tally.backends[backend.name] = runner.record
    with warnings.catch_warnings():
        # Turned into errors, a framework's warnings would count against the subject.
        warnings.simplefilter("default")
        for case in cases:
            results.append(_left_out(runner, case) or runner.run(case))
            tally.add(results[-1])
            if line := progress.step(results[-1].unexpected, len(cases)):
                notice(f"{backend.name}: {line}")
    return results, tally


def _left_out(runner: Runner, case: Case) -> ResultRecord | None:
    """A crash or a hang would take the caller's process with it."""
    issue = runner.excuses.fatal_underneath(case)
    if issue is None:
        return None
    detail = f"left out, as the framework's known fault {issue.id} may crash this process"
    record = CheckRecord(verdict="unsupported", kind=LEFT_OUT, detail=detail)
    return ResultRecord(
        id=case.id,
        name=case.name,
        backend=runner.backend.name,
        case=case.keys(),
        verdict="unsupported",
        checks=dict.fromkeys(case.checks, record),
    )
